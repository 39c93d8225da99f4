"""SMILE and the MI-SVMs as anyone would write them: loops over scikit-learn's SVC, which is LIBSVM.

They share no code with milcli, so the tests use them as oracles too. Bags are matrices, and `positive` says
which of them are positive. Each returns the last SVC.
"""

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC


def weighted_svc(points, positive_costs, negative_costs, gamma, tol=1e-3):
    """A point with both costs appears twice."""
    plus, minus = np.flatnonzero(positive_costs), np.flatnonzero(negative_costs)
    signs = np.repeat([1, -1], [len(plus), len(minus)])
    weights = np.concatenate([positive_costs[plus], negative_costs[minus]])
    return SVC(gamma=gamma, cache_size=1000, tol=tol).fit(points[np.concatenate([plus, minus])], signs, weights)


def decision(svc, points):
    """As `svc.decision_function`, but by one matrix product, which is many times faster."""
    return rbf_kernel(points, svc.support_vectors_, gamma=svc.gamma) @ svc.dual_coef_[0] + svc.intercept_[0]


def dual_objective(svc):
    coefficients = svc.dual_coef_[0]
    return np.abs(coefficients).sum() - coefficients @ (decision(svc, svc.support_vectors_) - svc.intercept_) / 2


def bag_scores(svc, bags):
    starts = np.cumsum([0, *map(len, bags)])[:-1]
    return np.maximum.reduceat(decision(svc, np.vstack(bags)), starts)


def _split(bags, positive):
    inside = [bag for bag, chosen in zip(bags, positive, strict=True) if chosen]
    outside = [bag for bag, chosen in zip(bags, positive, strict=True) if not chosen]
    rows = np.split(np.arange(sum(map(len, inside))), np.cumsum([len(bag) for bag in inside])[:-1])
    return np.vstack(inside), np.vstack(outside), rows


def smile(bags, positive, gamma, cost, negative_cost):
    """The costs are the paper's c1 = c2, and c3 = c4."""
    plus, minus, rows = _split(bags, positive)
    similar = np.exp(2 * rbf_kernel(plus, gamma=gamma) - 2)
    to_negatives = np.exp(2 * rbf_kernel(plus, minus, gamma=gamma) - 2).mean(axis=1)
    contrast = similar.mean(axis=1) - to_negatives
    chosen = np.array([bag[contrast[bag].argmax()] for bag in rows])
    last = np.inf
    while True:
        weights = (similar[:, chosen].mean(axis=1) + 1 - to_negatives) / 2
        weights[chosen] = 1
        weights = np.concatenate([weights, np.zeros(len(minus))])
        svc = weighted_svc(np.vstack([plus, minus]), cost * weights, negative_cost * (1 - weights), gamma)
        objective = dual_objective(svc)
        if objective >= 0.99 * last:
            return svc
        last, before, scores = objective, chosen.copy(), decision(svc, plus)
        as_positive, as_negative = cost * np.maximum(0, 1 - scores), negative_cost * np.maximum(0, 1 + scores)
        for number, bag in enumerate(rows):
            others = np.delete(chosen, number)
            options = ((similar[others].sum(axis=0) + similar[bag]) / len(chosen) + 1 - to_negatives) / 2
            options[:, others] = options[np.arange(len(bag)), bag] = 1
            chosen[number] = bag[(options @ as_positive + (1 - options) @ as_negative).argmin()]
        if (chosen == before).all():
            return svc


def mi_svm_instance(bags, positive, gamma, cost):
    plus, minus, rows = _split(bags, positive)
    labels, seen = np.ones(len(plus), bool), set()
    while labels.tobytes() not in seen:
        seen.add(labels.tobytes())
        signs = np.concatenate([labels, np.zeros(len(minus), bool)])
        svc = weighted_svc(np.vstack([plus, minus]), cost * signs, cost * ~signs, gamma)
        scores = decision(svc, plus)
        labels = scores > 0
        labels[[bag[scores[bag].argmax()] for bag in rows]] = True
    return svc


def mi_svm_bag(bags, positive, gamma, cost):
    """SVC cannot share a slack, so each negative instance has its own: a near relative of the true problem."""
    plus, minus, rows = _split(bags, positive)
    witnesses, seen = np.array([plus[bag].mean(axis=0) for bag in rows]), set()
    signs = np.arange(len(rows) + len(minus)) < len(rows)
    while witnesses.tobytes() not in seen:
        seen.add(witnesses.tobytes())
        svc = weighted_svc(np.vstack([witnesses, minus]), cost * signs, cost * ~signs, gamma)
        scores = decision(svc, plus)
        witnesses = plus[[bag[scores[bag].argmax()] for bag in rows]]
    return svc
