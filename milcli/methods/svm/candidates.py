"""SMILE's candidates, and the costs that they give every instance. Numbers are the paper's equations.

Two classes are the case K = 2 of the multiclass formulas, in which every instance of a negative bag is
certain of its class, as a candidate is.
"""

from copy import copy
from dataclasses import dataclass

import numpy as np

from milcli.data.arrays import Array, offsets_of, segment_argmax, segment_rows
from milcli.qp.gram import Gram


def class_weights(closeness: Array) -> Array:
    """m(x), one column per class, from R(x, S) for each class's set: (6), (7) and (34)."""
    classes = closeness.shape[1]
    weights: Array = _contrast(closeness) + 1 / classes
    return np.clip(weights, 0, 1)


def _contrast(values: Array) -> Array:
    classes = values.shape[1]
    return values @ ((classes * np.eye(classes) - 1) / (classes * (classes - 1)))


@dataclass(frozen=True, eq=False)
class Costs:
    """What a unit of slack costs, for each class that an instance may be held to."""

    certain: Array  # (c4, c1)
    ambiguous: Array  # (c3, c2), before the similarity weights
    scale: Array  # for each instance; 0 where it is held out
    masses: Array  # for each instance, how many it stands for; a candidate stands only for itself
    background: float = 0.0  # c4 of the joint machine


class Candidates:
    """One candidate in each open bag. The other instances of open bags are ambiguous."""

    def __init__(
        self, similarity: Gram, own: Array, offsets: Array, open_bags: Array, classes: Array, costs: Costs
    ) -> None:
        self._similarity, self._own, self._costs = similarity, own, costs
        self._classes = classes  # of each instance's bag
        self._one_hot = np.eye(len(costs.certain))
        self._open = segment_rows(offsets, open_bags)
        self._bags = [np.arange(offsets[bag], offsets[bag + 1]) for bag in open_bags]
        self._closed = np.setdiff1d(np.flatnonzero(costs.scale), self._open, assume_unique=True)
        members = self._members(self._closed, costs.masses[self._closed])
        self._closed_counts = members.sum(axis=0)
        # Similarities are only ever needed for the instances of open bags, so no other rows are computed.
        self._closed_sums = np.zeros((len(classes), len(costs.certain)))
        self._closed_sums[self._open] = similarity.between(self._open, self._closed, members)
        self.chosen = np.zeros(0, int)

    def most_similar(self) -> "Candidates":
        """The instances most like their own class's bags and least like the others: (5) and (33)."""
        contrast = _contrast(self._closeness(self._open, self._open, self._costs.masses[self._open]))
        merit = np.zeros(len(self._classes))
        merit[self._open] = contrast[np.arange(len(contrast)), self._classes[self._open]]
        return self.highest(merit)

    def highest(self, merit: Array) -> "Candidates":
        """`merit` is (instances,)."""
        offsets = offsets_of([len(bag) for bag in self._bags])
        return self._choosing(self._open[segment_argmax(merit[self._open], offsets)])

    def at_random(self, seed: int) -> "Candidates":
        random = np.random.default_rng(seed)
        return self._choosing(np.array([random.choice(bag) for bag in self._bags]))

    def _choosing(self, chosen: Array) -> "Candidates":
        other = copy(self)
        other.chosen = chosen
        return other

    def costs(self, prune: bool) -> Array:
        """The cost of each instance's slack, one column per class: the coefficients of (8) and (35)."""
        units, ambiguous = self._costs, self._ambiguous()
        costs = np.zeros((len(self._classes), len(units.certain)))
        if len(ambiguous):
            weights = class_weights(self._closeness(ambiguous, self.chosen))
            if prune:
                weights *= weights >= weights.mean(axis=0)  # (39)
            costs[ambiguous] = weights * units.ambiguous * units.masses[ambiguous, None]
        costs[self._closed] = self._members(self._closed, units.masses[self._closed]) * units.certain
        costs[self.chosen] = self._members(self.chosen) * units.certain
        return costs * units.scale[:, None]

    def background_costs(self) -> Array:
        """The cost of each instance's looking more like each class than like the background, (instances, classes)."""
        units = self._costs
        return units.background * (units.scale * units.masses)[:, None] * (1 - self._one_hot[self._classes])

    def update(self, losses: Array) -> bool:
        """Bag by bag, take the candidate that gives the lowest objective under a fixed decision function.

        `losses[x, k]` is the slack that x needs if it is held to class k. A new candidate pays the certain cost
        in place of the ambiguous one, and moves the weights of every ambiguous instance. The objective is linear
        in those weights, so one running sum accounts for that move for all of them. Returns whether any changed.
        """
        similarity, units = self._similarity, self._costs
        own_class = self._one_hot[self._classes]
        counts = self._closed_counts + own_class[self.chosen].sum(axis=0)
        shares = own_class / counts  # what each instance would add to the class means, as a candidate
        losses = losses * units.scale[:, None]
        charges = losses * units.ambiguous * units.masses[:, None]
        sensitivity = _contrast(charges)  # of an ambiguous instance's charge to R(x, S) of each class
        own_sensitivity = np.vecdot(sensitivity, shares)
        ambiguous = self._ambiguous()
        pressure = similarity.embed(ambiguous, sensitivity[ambiguous])
        # The objective with x as its bag's candidate is `fixed[x]`, plus `factors[x]` times x's product with `sums`,
        # plus a term in its similarity to the old candidate. Taking x adds `effects[x]` to the weights of `sums`.
        fixed = np.vecdot(losses, own_class * units.certain) - charges.mean(axis=1) - own_sensitivity * self._own
        fixed -= np.vecdot(sensitivity, self._closed_sums / counts)
        sums = np.hstack([similarity.embed(self.chosen, shares[self.chosen]), pressure])
        factors = np.hstack([-sensitivity, shares])
        effects = np.hstack([shares, -sensitivity])
        rounding = 1e-5 * units.certain
        one = np.ones((1, 1))
        before = self.chosen.copy()
        for number, (bag, old) in enumerate(zip(self._bags, before.tolist(), strict=True)):
            if len(bag) == 1:
                continue
            rows = slice(bag[0], bag[-1] + 1)
            to_old = similarity.product(bag, similarity.embed(before[number : number + 1], one))[:, 0]
            totals = fixed[rows] + np.vecdot(factors[rows], similarity.product(bag, sums))
            totals += to_old * (own_sensitivity[rows] + own_sensitivity[old])
            best = totals.argmin()
            if totals[best] < totals[old - rows.start] - rounding[self._classes[old]]:
                new = self.chosen[number] = bag[best]
                sums += similarity.embed(np.array([new, old]), np.array([effects[new], -effects[old]]))
        return bool((self.chosen != before).any())

    def _ambiguous(self) -> Array:
        return self._open[~np.isin(self._open, self.chosen, kind="table")]

    def _members(self, rows: Array, masses: Array | None = None) -> Array:
        """How much each of these rows adds to each class's set: (rows, classes)."""
        members: Array = self._one_hot[self._classes[rows]]
        return members if masses is None else members * masses[:, None]

    def _closeness(self, rows: Array, others: Array, masses: Array | None = None) -> Array:
        """R(x, S) of (3) for these rows, where each class's set has its share of `others` and of the closed bags."""
        members = self._members(others, masses)
        sums = self._closed_sums[rows] + self._similarity.product(rows, self._similarity.embed(others, members))
        return sums / (self._closed_counts + members.sum(axis=0))
