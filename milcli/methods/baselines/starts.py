"""Where the searches for a rectangle or a concept start: at instances of the positive bags."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from milcli.data.arrays import Array, blocks
from milcli.methods.baselines.baseline import Baseline, LabelledBags
from milcli.methods.grids import Grid
from milcli.options import option, whole

FULLEST = 2  # instances for each positive bag, among which the starts are chosen where features are counts
NEAREST = 1e-4  # is added to every distance, so that a negative instance at the very point has a finite loss
MOST_CANDIDATES = 1024  # instances, among which the starts are chosen


class Start(NamedTuple):
    row: int
    scales: Array  # (columns,); at these, an instance as far away as the average bag has the probability 1/2


@dataclass(kw_only=True, eq=False)
class Search(Baseline):
    """A method that searches from several instances."""

    default_grid: ClassVar[Grid] = {"scale": ["auto", "range"], "starts": [5, 20]}

    starts: int = option(20, "How many instances the search starts from, one per bag.", whole(1), "N")

    def starts_in(self, bags: LabelledBags) -> list[Start]:
        """The best instance of each of the best positive bags, by the likelihood of the labels; the best first."""
        of_positive_bags = np.flatnonzero(bags.spread(bags.positive))
        rows = np.random.default_rng(self.seed).permutation(of_positive_bags)
        if bags.blank is not None:  # nearly empty instances are alike in all bags
            fullest = np.argsort(-np.linalg.norm(bags.values[rows] - bags.blank, axis=1), kind="stable")
            rows = rows[fullest[: FULLEST * np.count_nonzero(bags.positive)]]
        rows = rows[:MOST_CANDIDATES]
        focus = _focus(bags, bags.values[rows])
        nearest = _nearest_distances(bags, bags.values[rows], focus)
        average = np.average(nearest, axis=0, weights=bags.weights)
        relevance = np.log(2) / np.maximum(average, NEAREST)
        if_positive = nearest * relevance + NEAREST
        if_negative = -np.log(-np.expm1(-if_positive))
        losses = bags.weights @ np.where(bags.positive[:, None], if_positive, if_negative)

        ranked = np.argsort(losses, kind="stable")
        _, first_of_each_bag = np.unique(bags.owners[rows[ranked]], return_index=True)
        best = ranked[np.sort(first_of_each_bag)[: self.starts]]
        return [Start(int(rows[at]), np.sqrt(relevance[at] * focus[at])) for at in best]


def _focus(bags: LabelledBags, points: Array) -> Array:
    """How much each feature counts at first in the distance to each point, (points, columns).

    Among counts, such as words, the nearest instance to anything is the emptiest one. So there, a point minds only
    its largest count.
    """
    if bags.blank is None:
        return np.ones_like(points)
    largest: Array = np.arange(points.shape[1]) == np.abs(points - bags.blank).argmax(axis=1)[:, None]
    return largest.astype(points.dtype)


def _nearest_distances(bags: LabelledBags, points: Array, focus: Array) -> Array:
    """The squared distance from each bag's nearest instance to each point, (bags, points)."""
    squares = (bags.values**2).sum(axis=1, keepdims=True) if bags.blank is None else bags.values**2
    nearest = np.empty((len(points), len(bags.sizes)))
    for part in blocks(len(points), len(squares) // 4):
        partial_distances = (
            focus[part, : squares.shape[1]] @ squares.T - 2 * (focus[part] * points[part]) @ bags.values.T
        )
        nearest[part] = np.minimum.reduceat(partial_distances, bags.offsets[:-1], axis=1)
    return np.maximum(nearest.T + np.vecdot(focus, points**2), 0)
