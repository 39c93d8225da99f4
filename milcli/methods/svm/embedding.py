"""The embedding of MILES (Chen, Bi and Wang, 2006): a bag is its greatest similarity to each prototype.

The prototypes are the training instances, or on the low-rank path the landmarks. MILES fits a 1-norm SVM on
these features; this is the ordinary linear one.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from milcli.data.arrays import Array, blocks, segments_in, size_of, squared_norms
from milcli.data.bags import Bags
from milcli.data.statistics import Statistics
from milcli.errors import InputError
from milcli.methods.method import CLASSES_AND_LABELS
from milcli.methods.svm.bag_level import BagKernel, BagLevel, biases, linear_gram, linear_weights
from milcli.methods.svm.machine import for_scoring
from milcli.methods.svm.space import Space
from milcli.methods.training_data import TrainingData
from milcli.model.kernel_machine import KernelMachine
from milcli.model.pooling import raise_peaks
from milcli.qp.dual import Solution
from milcli.qp.gram import Gram

MOST_PRODUCTS = 2e9  # in the kernel matrix between bags, which each fold makes anew
BYTES_PER_FEATURE = 16  # of one bag: as kept, and a fold's copies in single and in double precision


@dataclass(kw_only=True, eq=False)
class Embedding(BagLevel):
    """An SVM on each bag's greatest similarity to the training instances."""

    name: ClassVar[str] = "embedding"
    tasks: ClassVar[tuple[str, ...]] = (*CLASSES_AND_LABELS, "regression")

    def adapted(self, statistics: Statistics) -> Self:
        # Among sparse counts the nearest instance to anything is the emptiest one, which says nothing.
        overlap = self.kernel == "auto" and self.gamma == "auto" and statistics.look_like_counts
        return BagLevel.adapted(replace(self, kernel="linear") if overlap else self, statistics)

    def goes_exact(self, data: TrainingData, points: int) -> bool:
        needed = BYTES_PER_FEATURE * len(data.bags) * points
        if self.path == "exact" and needed > data.memory:
            raise InputError(
                f"The embedding of {len(data.bags)} bags does not fit --memory. Raise it, or use --path low-rank."
            )
        cheap = len(data.bags) ** 2 * points <= MOST_PRODUCTS
        forced = self.path == "exact" or self.solver != "decomposition"
        return (forced or (needed <= data.memory / 2 and cheap)) and super().goes_exact(data, points)

    def bag_kernel(self, data: TrainingData, space: Space) -> BagKernel:
        kernels = (self.base_kernel(space.geometry),)
        blank = KernelMachine.blank("nearest", space.geometry.scaling, kernels, space.points)
        if space.rank is None:
            owners = np.repeat(np.arange(len(data.bags)), data.bags.sizes)
            return _Embedded(blank, _exact_peaks(space, blank), owners, space)
        landmarks = space.landmarks(kernels).points
        blank = replace(blank, points=for_scoring(space.points[landmarks], kernels, space.geometry, data))
        peaks = np.concatenate(list(data.each_chunk(partial(_peaks, blank), "Embedding bags")))
        return _Embedded(blank, peaks, data.sample.bag_of(self.landmark_candidates(data)[landmarks]), space)


class _Embedded:
    def __init__(self, blank: KernelMachine, peaks: Array, owners: Array, space: Space) -> None:
        """`peaks` is (bags, prototypes), and `owners` says which bag each prototype is from."""
        self._blank, self._owners = blank, owners
        self._solver, self._memory = space.solver, space.memory
        self._centre = peaks.mean(axis=0)
        self._features = np.subtract(peaks, self._centre, out=peaks)
        self.rank, self.nbytes = space.rank, peaks.nbytes + size_of(blank.points)

    def gram(self, included: Array) -> tuple[Gram, float]:
        """A held-out bag must not meet its own instances among the prototypes."""
        features = self._features * included[self._owners]
        gram = linear_gram(features, self._solver, self._memory, exact=self.rank is None)
        return gram, float(squared_norms(features).mean())

    def scorer(self, included: Array, solutions: list[Solution]) -> KernelMachine:
        coefficients = linear_weights(self._features, solutions) * included[self._owners, None]
        return replace(self._blank, coefficients=coefficients, bias=biases(solutions) - self._centre @ coefficients)


def _exact_peaks(space: Space, machine: KernelMachine) -> Array:
    peaks = np.full((len(space.offsets) - 1, space.count), -np.inf, np.float32)
    rows_of = space.rows_of(machine.kernels)
    for rows in blocks(space.count, space.count):
        bags, offsets = segments_in(space.offsets, rows)
        raise_peaks(peaks[bags], rows_of(np.arange(rows.start, rows.stop)), offsets)
    return peaks


def _peaks(machine: KernelMachine, bags: Bags) -> Array:
    peaks = np.full((len(bags), machine.to_points.width), -np.inf, np.float32)
    for block in machine.scaled(bags).blocks(machine.to_points.width):
        raise_peaks(peaks[block.bags], machine.to_points(block.values), block.offsets)
    return peaks
