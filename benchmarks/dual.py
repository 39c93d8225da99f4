"""One SMILE dual on our solver against the faster of LIBSVM's two modes, with the kernel's time on both sides.

    OPENBLAS_NUM_THREADS=1 python -m benchmarks.dual [SET...]

The dual is SMILE's first, with its default costs and the paper's start. Our time includes merging equal rows.
"""

import csv
import gzip
import sys
import time
from typing import NamedTuple

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC

from benchmarks.common import WIDE, available, path_of
from milcli.model.kernels import EVERY, Kernel, KernelMap
from milcli.qp.cache import RowCache
from milcli.qp.dual import Dual
from milcli.qp.gram import ExactGram, MergedGram

NOT_FEATURES = {"bag", "instance", "group", "label"}
LARGEST_EXACT = 8192  # distinct rows
COST, GAMMA = 8.0, 3.0  # SMILE's defaults; gamma is relative to 1 / the mean squared distance
MEMORY = 2**28  # for our kernel rows: the share of the default --memory that they get
AGREEMENT = 1e-4  # of the dual objectives
SECONDS = 1.0  # for which the sides take turns on each set


class Problem(NamedTuple):
    points: np.ndarray  # (instances, features)
    gamma: float
    dual: Dual


def load(name):
    """The instances with each feature scaled to [0, 1], the bag of each, and whether that bag is positive."""
    with gzip.open(path_of(name), "rt") as file:
        header, *rows = csv.reader(file)
    features = [place for place, column in enumerate(header) if column not in NOT_FEATURES]
    points = np.array([[float(row[place]) for place in features] for row in rows])
    _, bag_of = np.unique([row[header.index("bag")] for row in rows], return_inverse=True)
    positive = np.array([row[header.index("label")] == "1" for row in rows])
    return minmax_scale(points), bag_of, positive


def first_dual(points, bag_of, positive):
    """Candidates by SMILE's rule (5), weights by (6) and (7), and the costs of (8)."""
    gamma = GAMMA / (2 * points.var(axis=0).sum())

    def closeness(members):
        parts = np.array_split(points[positive], 20)
        return np.concatenate([np.exp(2 * rbf_kernel(part, members, gamma=gamma) - 2).mean(axis=1) for part in parts])

    to_negatives = closeness(points[~positive])
    contrast = np.zeros(len(points))
    contrast[positive] = closeness(points[positive]) - to_negatives
    bags = [np.flatnonzero(bag_of == bag) for bag in np.unique(bag_of[positive])]
    candidates = [bag[contrast[bag].argmax()] for bag in bags]
    weights = np.zeros(len(points))
    weights[positive] = (closeness(points[candidates]) + 1 - to_negatives) / 2
    weights[candidates] = 1
    size = np.bincount(bag_of).mean()
    odds = len(bags) / (bag_of.max() + 1 - len(bags))
    costs = np.where(positive, COST / size, COST * odds / np.sqrt(size))
    costs[candidates] = COST
    return Problem(points, gamma, Dual(costs * weights, costs * (1 - weights)))


def distinct_rows(points):
    """Where each distinct row first stands, and the number of the distinct row that each row equals."""
    digests = np.vecdot(points, np.random.default_rng(0).standard_normal(points.shape[1]))
    _, firsts, point_of = np.unique(digests, return_index=True, return_inverse=True)
    return firsts, point_of


def ours(problem):
    """Each side returns a function that gives its dual objective, so that checking is not timed."""
    firsts, point_of = distinct_rows(problem.points)
    merging = len(firsts) < len(point_of)
    points = (problem.points[firsts] if merging else problem.points).astype(np.float32)
    evaluate = KernelMap((Kernel("rbf", problem.gamma),), points, np.float32)

    def rows_of(rows, columns=EVERY):
        return evaluate(points[rows], columns)

    gram = ExactGram(RowCache(rows_of, len(points), MEMORY).fill(rows_of))
    solution = (MergedGram(gram, point_of) if merging else gram).solve(problem.dual)
    return lambda: _objective(problem, solution.beta, problem.dual.gain(solution.beta))


def libsvm_rbf(problem):
    rows, signs, costs = _hinges(problem.dual)
    svc = SVC(gamma=problem.gamma, cache_size=1000).fit(problem.points[rows], signs, costs)
    return lambda: _libsvm_objective(problem, rows, svc)


def libsvm_precomputed(problem):
    """As a careful user would: one single-precision product, and the rest in place."""
    rows, signs, costs = _hinges(problem.dual)
    points = problem.points[rows].astype(np.float32)
    norms = np.vecdot(points, points)
    kernel = points @ points.T
    kernel *= 2
    kernel -= norms
    kernel -= norms[:, None]
    kernel *= np.float32(problem.gamma)
    np.exp(kernel, out=kernel)
    svc = SVC(kernel="precomputed", cache_size=1000).fit(kernel, signs, costs)
    return lambda: _libsvm_objective(problem, rows, svc)


def _hinges(dual):
    """LIBSVM has one cost a point, so a point with both appears twice."""
    plus = np.flatnonzero(dual.positive)
    minus = np.flatnonzero(dual.negative)
    signs = np.repeat([1, -1], [len(plus), len(minus)])
    return np.concatenate([plus, minus]), signs, np.concatenate([dual.positive[plus], dual.negative[minus]])


def _libsvm_objective(problem, rows, svc):
    beta = np.bincount(rows[svc.support_], svc.dual_coef_[0], len(problem.points))
    return _objective(problem, beta, np.abs(svc.dual_coef_).sum())


def _objective(problem, beta, gain):
    """On scikit-learn's kernel in double precision, whoever found `beta`."""
    support = np.flatnonzero(beta)
    squared_norm = 0.0
    for part in np.array_split(support, 20):
        kernel = rbf_kernel(problem.points[part], problem.points[support], gamma=problem.gamma)
        squared_norm += beta[part] @ kernel @ beta[support]
    return gain - squared_norm / 2


def _timed(side, problem):
    began = time.process_time()
    objective = side(problem)
    return time.process_time() - began, objective


def compare(problem):
    """The best processor time of each side, and how far the objectives differ. The answers are checked first."""
    sides = [libsvm_rbf, libsvm_precomputed, ours]
    best = {}
    objectives = []
    for side in sides:
        best[side], objective = _timed(side, problem)
        objectives.append(objective())
    difference = np.ptp(objectives) / max(objectives)
    assert difference < AGREEMENT, f"the objectives are {objectives}"
    # A mode that is far behind the other cannot become the faster one, and would use up the turns.
    faster = min(best[libsvm_rbf], best[libsvm_precomputed])
    running = [side for side in sides if side is ours or best[side] < 2 * faster]
    began = time.process_time()
    while time.process_time() - began < SECONDS:
        for side in running:
            seconds, _ = _timed(side, problem)
            best[side] = min(best[side], seconds)
    return list(best.values()), difference


def main(names):
    print("| Set | Rows | Distinct | LIBSVM rbf, ms | Precomputed, ms | Ours, ms | Speed-up | Objectives differ by |")
    print("|---" * 8 + "|")
    speed_ups = []
    skipped = []
    for name in names:
        points, bag_of, positive = load(name)
        distinct = len(distinct_rows(points)[0])
        if distinct > LARGEST_EXACT:
            skipped.append(name)
            continue
        seconds, difference = compare(first_dual(points, bag_of, positive))
        speed_ups.append(min(seconds[:2]) / seconds[2])
        times = [f"{1000 * each:.1f}" for each in seconds]
        cells = [name, len(points), distinct, *times, f"{speed_ups[-1]:.2f}", f"{difference:.0e}"]
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    if speed_ups:
        print(f"\nGeometric mean {np.exp(np.log(speed_ups).mean()):.2f}, least {min(speed_ups):.2f}.")
    if skipped:
        print(f"Not on the exact path: {', '.join(skipped)}.")


if __name__ == "__main__":
    main(available(sys.argv[1:] or WIDE))
