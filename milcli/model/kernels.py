"""Kernels, and weighted sums of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from milcli.data.arrays import Array, Matrix, dense, is_sparse, squared_norms

EVERY = slice(None)
COMMON = 0.1  # the share of sparse points that have a value in a column, from which on it is treated as dense


class Measure(NamedTuple):
    """What a kernel needs to know of two points. Kernels that need the same share the work."""

    distance: bool  # their squared distance, or else their dot product
    columns: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Kernel:
    """`rbf` is exp(-gamma |x - z|^2), `linear` is gamma x.z, and `poly` is (gamma x.z + 1)^degree."""

    family: str
    gamma: float
    degree: int = 1
    columns: tuple[int, ...] | None = None  # None for all of them
    group: str | None = None  # the user's name for those columns
    weight: float = 1.0

    @property
    def measure(self) -> Measure:
        return Measure(self.family == "rbf", self.columns)

    @property
    def name(self) -> str:
        shape = f"poly{self.degree}" if self.family == "poly" else self.family
        return f"{shape} gamma={self.gamma:.3g}" + (f" on {self.group}" if self.group else "")

    def of(self, measured: Array) -> Array:
        """The kernel, without its weight, as a new array."""
        if self.family == "rbf":
            values: Array = measured * -float(self.gamma)  # a NumPy scalar would raise the precision
            # The floor keeps out subnormal numbers, on which processors are many times slower.
            values.clip(-60.0, 0.0, out=values)
            np.exp(values, out=values)
        elif self.family == "poly":
            values = (measured * self.gamma + 1) ** self.degree
        else:
            values = measured * self.gamma
        return values


def weighted_sum(kernels: Sequence[Kernel], measured: Callable[[Measure], Array]) -> Array:
    measures = {measure: measured(measure) for measure in {kernel.measure for kernel in kernels}}
    first, *others = kernels
    total = first.of(measures[first.measure])
    if first.weight != 1:
        total *= first.weight
    for kernel in others:
        total += kernel.weight * kernel.of(measures[kernel.measure])
    return total


def self_values(kernels: Sequence[Kernel], points: Matrix) -> Array:
    """K(x, x) for each point."""

    def measured(measure: Measure) -> Array:
        return np.zeros(points.shape[0]) if measure.distance else squared_norms(_select(points, measure))

    return weighted_sum(kernels, measured)


class Pairwise:
    """Takes one measure from any rows to fixed points, in one matrix product.

    The product is in single precision if both the points and the rows are.
    """

    def __init__(self, measure: Measure, points: Matrix) -> None:
        self._measure = measure
        self._single = points.dtype == np.float32
        points = _select(points, measure).astype(float)
        self._padded = measure.distance and not is_sparse(points)
        if self._padded:
            # |x - z|^2 = [x, |x|^2, 1] . [-2 z, 1, |z|^2], about the centre so that little cancels.
            self._centre = points.mean(axis=0)
            points -= self._centre
            self._varying = np.flatnonzero(points.any(axis=0))
            norms = squared_norms(points)
            points *= -2
            points = np.column_stack([self._varying_of(points), np.ones(len(points)), norms])
        elif measure.distance:
            self._norms = squared_norms(points)
        self._common = np.zeros(0, int)
        if is_sparse(points):
            # A dense product is far faster for the few columns that most of the work lies in, such as common words.
            is_common = np.bincount(points.indices, minlength=points.shape[1]) > COMMON * points.shape[0]
            self._common = np.flatnonzero(is_common)
            self._of_common = points[:, self._common].toarray().T
            points = points.multiply(~is_common).tocsr()
            points.eliminate_zeros()
        self._transposed = points.T.tocsr() if is_sparse(points) else points.T

    def __call__(self, rows: Matrix, among: slice = EVERY) -> Array:
        """(rows, points), or only for a slice of the points."""
        rows = _select(rows, self._measure)
        single = self._single and rows.dtype == np.float32
        transposed = self._transposed_single if single else self._transposed
        if among != EVERY:
            transposed = transposed[:, among]
        if self._padded:
            return self._pad(dense(rows), transposed.dtype) @ transposed
        measured = dense(rows @ transposed)
        if len(self._common):
            measured += dense(rows[:, self._common]) @ self._of_common[:, among]
        if self._measure.distance:
            measured *= -2
            measured += squared_norms(rows)[:, None]
            measured += self._norms[among]
        return measured

    def _pad(self, rows: Array, precision: np.dtype[np.floating]) -> Array:
        centred = rows - self._centre.astype(precision)
        padded = np.ones((len(rows), len(self._varying) + 2), precision)
        padded[:, :-2] = self._varying_of(centred)
        padded[:, -2] = squared_norms(centred)
        return padded

    def _varying_of(self, values: Array) -> Array:
        return values if len(self._varying) == values.shape[1] else values.take(self._varying, axis=1)

    @cached_property
    def _transposed_single(self) -> Matrix:
        return self._transposed.astype(np.float32)


class KernelMap:
    """Evaluates a sum of kernels between any rows and fixed points. `precision` is that of the result."""

    def __init__(self, kernels: Sequence[Kernel], points: Matrix, precision: type | None = None) -> None:
        self.width: int = points.shape[0]
        self._kernels = kernels
        self._precision = precision
        self._pairwise = {measure: Pairwise(measure, points) for measure in {kernel.measure for kernel in kernels}}

    def __call__(self, rows: Matrix, among: slice = EVERY) -> Array:
        """(rows, points), or only for a slice of the points."""

        def measured(measure: Measure) -> Array:
            values = self._pairwise[measure](rows, among)
            return values.astype(self._precision or values.dtype, copy=False)

        return weighted_sum(self._kernels, measured)


def _select(points: Matrix, measure: Measure) -> Matrix:
    return points if measure.columns is None else points[:, list(measure.columns)]
