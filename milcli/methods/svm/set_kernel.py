"""The normalised set kernel (Gärtner, Flach, Kowalczyk and Smola, 2002): a bag is the mean of its instances.

K(A, B) = sum_ij w_i w_j K(a_i, b_j),   with each bag's weights scaled so that K(A, A) = 1
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import ClassVar

import numpy as np

from milcli.data.arrays import Array, Matrix, blocks, offsets_of, segment_rows, size_of
from milcli.data.bags import Bags
from milcli.methods.svm.bag_level import BagKernel, BagLevel, biases, linear_gram, linear_weights
from milcli.methods.svm.machine import for_scoring
from milcli.methods.svm.space import Space, precision_for
from milcli.methods.training_data import TrainingData
from milcli.model.kernel_machine import ANCHORS, KernelMachine
from milcli.model.pooling import WEIGHTINGS, set_weights
from milcli.options import choice
from milcli.qp.dual import Solution
from milcli.qp.gram import Gram

LOW_RANK_ANCHORS = 256


@dataclass(kw_only=True, eq=False)
class SetKernel(BagLevel):
    """An SVM on the normalised set kernel."""

    name: ClassVar[str] = "set-kernel"

    weighting: str = choice("density", "How near-duplicates in a bag are weighted down, if at all.", *WEIGHTINGS)

    def shape(self) -> tuple[str, ...]:
        return (self.weighting,)

    def bag_kernel(self, data: TrainingData, space: Space) -> BagKernel:
        kernels = (self.base_kernel(space.geometry),)
        blank = KernelMachine.blank(self.weighting, space.geometry.scaling, kernels, space.points)
        return _Exact(blank, data.bags, space) if space.rank is None else _LowRank(blank, data, space)


class _Exact:
    rank = None

    def __init__(self, blank: KernelMachine, bags: Bags, space: Space) -> None:
        self._blank, self._sizes = blank, bags.sizes
        self._weights = set_weights(blank.kernels, bags.holding(space.points), blank.pooling, ANCHORS)
        count = len(bags)
        between = partial(_between_bags, space.rows_of(blank.kernels), self._weights, bags.offsets)
        self._gram = space.exact(between, count, precision_for(blank.kernels))
        self._variance = float(1 - self._gram.cache.combine(np.arange(count), np.full((count, 1), 1 / count)).mean())
        self.nbytes = 2 * size_of(space.points) + int(min(8 * count**2, space.memory / 4))

    def gram(self, included: Array) -> tuple[Gram, float]:
        return self._gram, self._variance

    def scorer(self, included: Array, solutions: list[Solution]) -> KernelMachine:
        of_bags = np.column_stack([solution.beta for solution in solutions])
        coefficients = np.repeat(of_bags, self._sizes, axis=0) * self._weights[:, None]
        return replace(self._blank, coefficients=coefficients, bias=biases(solutions))


def _between_bags(rows_of: Callable[[Array], Array], weights: Array, offsets: Array, bags: Array) -> Array:
    """These bags' rows of the kernel matrix between bags."""
    rows, inner = segment_rows(offsets, bags), offsets_of(np.diff(offsets)[bags])
    between = np.zeros((len(bags), len(offsets) - 1))
    for part in blocks(len(rows), len(weights)):
        owners = np.searchsorted(inner, np.arange(part.start, part.stop), side="right") - 1
        touched = slice(owners[0], owners[-1] + 1)
        values = rows_of(rows[part])
        shares = (owners == np.arange(touched.start, touched.stop)[:, None]) * weights[rows[part]]
        between[touched] += np.add.reduceat(shares.astype(values.dtype) @ values * weights, offsets[:-1], axis=1)
    return between


class _LowRank:
    """A bag's features are the weighted mean of its instances' Nyström features."""

    def __init__(self, blank: KernelMachine, data: TrainingData, space: Space) -> None:
        landmarks = space.landmarks(blank.kernels)
        points: Matrix = for_scoring(space.points[landmarks.points], blank.kernels, space.geometry, data)
        self._blank = replace(blank, points=points, anchors=LOW_RANK_ANCHORS)
        self._mixing = landmarks.mixing
        means = data.each_chunk(partial(_mean_features, self._blank, self._mixing), "Averaging bags")
        self._features = np.concatenate(list(means))
        self._variance = float(self._features.var(axis=0, dtype=float).sum())
        self._gram = linear_gram(self._features, space.solver, space.memory, exact=False)
        self.rank, self.nbytes = space.rank, 3 * self._features.nbytes

    def gram(self, included: Array) -> tuple[Gram, float]:
        return self._gram, self._variance

    def scorer(self, included: Array, solutions: list[Solution]) -> KernelMachine:
        coefficients = self._mixing @ linear_weights(self._features, solutions)
        return replace(self._blank, coefficients=coefficients, bias=biases(solutions))


def _mean_features(machine: KernelMachine, mixing: Array, bags: Bags) -> Array:
    points = machine.scaled(bags)
    weights = set_weights(machine.kernels, points, machine.pooling, machine.anchors)
    means = np.zeros((len(bags), machine.to_points.width))
    for block in points.blocks(machine.to_points.width):
        values = machine.to_points(block.values)
        own = weights[block.rows].astype(values.dtype)
        for bag, (start, stop) in enumerate(pairwise(block.offsets), block.bags.start):
            means[bag] += own[start:stop] @ values[start:stop]
    return (means @ mixing).astype(np.float32)
