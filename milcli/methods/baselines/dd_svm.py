"""DD-SVM (Chen and Wang, 2004): an SVM on each bag's least distances to the maxima of diverse density."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from milcli.data.arrays import Array, blocks, segments_in
from milcli.methods.baselines.baseline import LabelledBags, Learned
from milcli.methods.baselines.density import Likelihood, Maximum, climb
from milcli.methods.baselines.starts import Search
from milcli.methods.grids import Grid
from milcli.methods.svm.machine import absolute_gamma, bandwidth
from milcli.model.concept import squared_distances
from milcli.model.prototypes import PrototypeMachine, gaussian_kernel
from milcli.options import option, positive
from milcli.preprocessing.scaling import Scaling
from milcli.qp.cache import RowCache
from milcli.qp.dual import Dual
from milcli.qp.gram import ExactGram

COST, GAMMA = 4.0, "1x"
ALIKE = 0.05  # maxima that differ by less than this share are one prototype


@dataclass(kw_only=True, eq=False)
class DdSvm(Search):
    """An SVM on each bag's distances to the maxima of diverse density."""

    name: ClassVar[str] = "dd-svm"
    default_grid: ClassVar[Grid] = {"gamma": ["0.25x", "1x"], "C": [1, 4, 32]}
    most_bags: ClassVar[int] = 10_000

    gamma: float | str = option(
        "auto", "The kernel's bandwidth: absolute, or like 2x for 2 / mean squared distance.", bandwidth, "auto|NUMBER"
    )
    C: float | None = option(None, "The cost of an error on a bag.  [default: 4]", positive, "NUMBER", flag="-C")

    def learn(self, bags: LabelledBags, scaling: Scaling) -> Learned:
        # Among counts, a word that negative bags have says nothing: positive bags have the same background.
        sides = [bags, replace(bags, positive=~bags.positive)] if bags.blank is None else [bags]
        concepts = np.array([concept for side in sides for concept in self._prototypes(side)])
        features = _least_distances(bags, concepts)
        mean_distance = 2 * float(features.var(axis=0).sum()) or 1.0
        gamma = absolute_gamma(GAMMA if self.gamma == "auto" else self.gamma, mean_distance)
        cost = self.C or COST

        def kernel_rows(rows: Array) -> Array:
            return gaussian_kernel(features[rows], features, gamma)

        gram = ExactGram(RowCache(kernel_rows, len(features), self.memory_bytes / 8, np.float64))
        costs = cost * bags.weights
        solution = gram.solve(Dual(costs * bags.positive, costs * ~bags.positive))
        support = np.flatnonzero(solution.beta)
        points, scales = np.hsplit(concepts, 2)
        bias = float(solution.bias[0])
        machine = PrototypeMachine(scaling, points, scales, features[support], solution.beta[support], bias, gamma)
        return Learned(machine, {"gamma": gamma, "C": cost})

    def _prototypes(self, bags: LabelledBags) -> list[Array]:
        """Of the positive class."""
        likelihood = Likelihood(bags)
        return _distinct([climb(likelihood, start) for start in self.starts_in(bags)])


def _distinct(maxima: list[Maximum]) -> list[Array]:
    """The best maxima first, without those that repeat a better one."""
    kept: list[Array] = []
    for maximum in sorted(maxima, key=lambda each: each.loss):
        if not any(_alike(better, maximum.concept) for better in kept):
            kept.append(maximum.concept)
    return kept


def _alike(one: Array, other: Array) -> bool:
    difference = np.linalg.norm(_signature(one) - _signature(other))
    return bool(difference < ALIKE * np.linalg.norm(_signature(one)))


def _signature(concept: Array) -> Array:
    """Without what no distance depends on: the scales' signs, and the point where a scale is 0."""
    point, scales = concept.reshape(2, -1)
    return np.concatenate([point * np.abs(scales), np.abs(scales)])


def _least_distances(bags: LabelledBags, concepts: Array) -> Array:
    """(bags, concepts)"""
    points, scales = np.hsplit(concepts, 2)
    least = np.full((len(bags.sizes), len(concepts)), np.inf)
    for rows in blocks(len(bags.values), max(points.shape)):
        touched, offsets = segments_in(bags.offsets, rows)
        distances = squared_distances(bags.values[rows].astype(float), points, scales)
        least[touched] = np.minimum(least[touched], np.minimum.reduceat(distances, offsets[:-1]))
    return np.sqrt(least)
