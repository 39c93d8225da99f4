"""Where the searches for a rectangle or a concept start: at instances of the positive bags."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from milcli.data.arrays import Array, blocks, squared_norms
from milcli.methods.baselines.baseline import Baseline, LabelledBags
from milcli.methods.grids import Grid
from milcli.options import option, whole

NEAREST = 1e-4  # is added to every distance, so that a negative instance at the very point has a finite loss
MOST_CANDIDATES = 1024  # instances, among which the starts are chosen


class Start(NamedTuple):
    row: int
    scale: float  # for all features; at this, an instance as far away as the average bag has the probability 1/2


@dataclass(kw_only=True, eq=False)
class Search(Baseline):
    """A method that searches from several instances."""

    default_grid: ClassVar[Grid] = {"scale": ["standard", "range"], "starts": [5, 20]}

    starts: int = option(20, "How many instances the search starts from, one a bag.", whole(1), "N")

    def starts_in(self, bags: LabelledBags) -> list[Start]:
        """The best instance of each of the best positive bags, by the likelihood of the labels; the best first."""
        of_positive_bags = np.flatnonzero(bags.spread(bags.positive))
        rows = np.random.default_rng(self.seed).permutation(of_positive_bags)[:MOST_CANDIDATES]
        nearest = _nearest_distances(bags, bags.values[rows])
        average = np.average(nearest, axis=0, weights=bags.weights)
        relevance = np.log(2) / np.maximum(average, NEAREST)
        if_positive = nearest * relevance + NEAREST
        if_negative = -np.log(-np.expm1(-if_positive))
        losses = bags.weights @ np.where(bags.positive[:, None], if_positive, if_negative)

        ranked = np.argsort(losses, kind="stable")
        _, first_of_each_bag = np.unique(bags.owners[rows[ranked]], return_index=True)
        best = ranked[np.sort(first_of_each_bag)[: self.starts]]
        return [Start(int(rows[at]), float(np.sqrt(relevance[at]))) for at in best]


def _nearest_distances(bags: LabelledBags, points: Array) -> Array:
    """Squared: (bags, points)."""
    norms = squared_norms(bags.values)
    nearest = np.empty((len(points), len(bags.sizes)))
    for part in blocks(len(points), len(norms) // 4):
        partial_distances = norms - 2 * points[part] @ bags.values.T
        nearest[part] = np.minimum.reduceat(partial_distances, bags.offsets[:-1], axis=1)
    distances: Array = np.maximum(nearest.T + squared_norms(points), 0)
    return distances
