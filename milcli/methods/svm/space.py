"""Scaled training instances, and the kernel matrices over them that many fits share."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from milcli.data.arrays import Array, Matrix, blocks, is_sparse, size_of
from milcli.errors import InputError
from milcli.model.kernels import EVERY, Kernel, KernelMap, Measure, Pairwise, self_values, weighted_sum
from milcli.preprocessing.scaling import Scaling
from milcli.qp.cache import RowCache
from milcli.qp.gram import ExactGram, FeatureGram, Gram, KernelSource, Landmarks, MergedGram, nystrom, pick_landmarks

T = TypeVar("T")

DISTANCES = Measure(distance=True)
WIDEST_LINEAR = 1024  # up to this many features, a linear machine is solved for w directly
NARROWEST_SINGLE = 8.0  # gamma, relative; in a narrower kernel the rounding of a single-precision distance shows


class Basis(NamedTuple):
    """A kernel matrix, and the points on which its solutions are expanded."""

    gram: Gram
    points: Matrix


@dataclass(frozen=True, eq=False)
class Geometry:
    """What bandwidths and costs are relative to."""

    scaling: Scaling
    variances: Array  # (columns,): of the scaled features
    means: Array  # (columns,): the same
    features: tuple[str, ...]
    bag_size: float  # the mean

    def mean_distance(self, columns: tuple[int, ...] | None = None) -> float:
        """The mean squared distance between two instances."""
        return float(2 * (self.variances if columns is None else self.variances[list(columns)]).sum() or 1)

    def mean_squared_length(self, columns: tuple[int, ...] | None = None) -> float:
        squares = self.variances + self.means**2
        return float((squares if columns is None else squares[list(columns)]).sum() or 1)


@dataclass(eq=False)
class Space:
    """A fit on some of its bags scores the others for free. An eighth of `memory` goes to each of its matrices."""

    points: Matrix  # (distinct points, columns)
    point_of: Array | None  # (size,): each row's point; None where every row is a point of its own
    offsets: Array  # cut the rows into bags; any rows after the last are the bags' means
    masses: Array  # (instances,): how many instances each row stands for
    geometry: Geometry
    rank: int | None  # None on the exact path
    solver: str
    memory: float
    seed: int
    many_kernels: bool = False  # then the distances are kept, and each kernel's rows are made only on demand
    _latest: dict[str, tuple[Hashable, Any]] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return self.count if self.point_of is None else len(self.point_of)

    @property
    def count(self) -> int:
        """Of the distinct points."""
        return int(self.points.shape[0])

    @property
    def has_bag_means(self) -> bool:
        return bool(self.size > self.offsets[-1])

    @property
    def fits_whole(self) -> bool:
        return 8 * self.count**2 <= self.memory / 4

    @property
    def nbytes(self) -> int:
        """With a kernel matrix and a method's own, once they are built."""
        return size_of(self.points) + 8 * self.count * (self.rank or self.count)

    def rows(self, rows: Array) -> Matrix:
        return self.points[rows if self.point_of is None else self.point_of[rows]]

    def sample(self, rows: Array) -> "Space":
        """These rows alone, on the exact path, and no longer in bags."""
        return replace(self, points=self.rows(rows), point_of=None, rank=None, _latest={})

    def latest(self, role: str, key: Hashable, build: Callable[[], T]) -> T:
        """Remember the latest thing built for each role."""
        if role not in self._latest or self._latest[role][0] != key:
            self._latest.pop(role, None)  # first, so that the two are never in memory together
            self._latest[role] = key, build()
        return self._latest[role][1]

    def basis(self, kernels: tuple[Kernel, ...]) -> Basis:
        """Over all rows."""
        gram, points = self.distinct_basis(kernels)
        return Basis(self.over_rows(gram), points)

    def over_rows(self, gram: ExactGram | FeatureGram) -> Gram:
        return gram if self.point_of is None else MergedGram(gram, self.point_of)

    def distinct_basis(self, kernels: tuple[Kernel, ...]) -> tuple[ExactGram | FeatureGram, Matrix]:
        return self.latest("kernel", kernels, lambda: self._distinct_basis(kernels))

    def _distinct_basis(self, kernels: tuple[Kernel, ...]) -> tuple[ExactGram | FeatureGram, Matrix]:
        width = self.points.shape[1]
        plain_linear = kernels == (Kernel("linear", 1.0),) and not is_sparse(self.points)
        if plain_linear and width <= WIDEST_LINEAR and self.solver == "decomposition":
            return FeatureGram(self.points, np.eye(width)), np.eye(width)
        if self.rank is not None:
            landmarks = self.landmarks(kernels)
            return nystrom(self.source(kernels), landmarks, self.count), self.points[landmarks.points]
        rows_of = self.rows_of(kernels)
        gram = self.exact(rows_of, self.count, precision_for(kernels))
        if not self.many_kernels:
            # The last bits of a row depend on the rows computed with it, and a result must not depend on
            # which fits came before.
            gram.cache.fill(rows_of)
        return gram, self.points

    def exact(self, compute: Callable[[Array], Array], size: int, precision: type) -> ExactGram:
        budget = self.memory / 8 * np.dtype(precision).itemsize / 4
        return ExactGram(RowCache(compute, size, budget, precision), self.solver, self.memory)

    def landmarks(self, kernels: tuple[Kernel, ...]) -> Landmarks:
        assert self.rank is not None
        return pick_landmarks(self.source(kernels), self.diagonal(kernels), self.rank, self.seed)

    def diagonal(self, kernels: tuple[Kernel, ...]) -> Array:
        with np.errstate(over="ignore"):
            diagonal = self_values(kernels, self.points)
        if not diagonal.max() < 1e30:
            raise InputError("The kernel's values are too large to compute with. Use --scale range, or lower --degree.")
        return diagonal

    def source(self, kernels: tuple[Kernel, ...]) -> KernelSource:
        def against(columns: Array) -> Callable[[Array], Array]:
            evaluate = KernelMap(kernels, self.points[columns])
            return lambda rows: evaluate(self.points[rows])

        return against

    def rows_of(self, kernels: tuple[Kernel, ...]) -> Callable[..., Array]:
        """A function that gives rows of the exact kernel matrix: whole, or in a slice of the columns."""
        self.diagonal(kernels)
        if self.many_kernels and self.fits_whole and all(kernel.measure == DISTANCES for kernel in kernels):
            distances = self._distances(kernels)
            return lambda rows: weighted_sum(kernels, lambda _: distances.rows(rows))
        points = self._points_for(kernels)
        evaluate = KernelMap(kernels, points, precision_for(kernels))
        return lambda rows, columns=EVERY: evaluate(points[rows], columns)

    def measured(self, measure: Measure, rows: Array) -> Iterator[tuple[slice, Array]]:
        """The square of this measure between some rows, a few of them at a time."""
        points = rows if self.point_of is None else self.point_of[rows]
        if measure == DISTANCES and "distances" in self._latest:
            distances = self._latest["distances"][1]
            return ((part, distances.rows(points[part])[:, points]) for part in blocks(len(rows), self.count))
        values = self.points[points]
        pairwise = Pairwise(measure, values)
        return ((part, pairwise(values[part])) for part in blocks(len(rows), 8 * len(rows)))

    def _distances(self, kernels: tuple[Kernel, ...]) -> RowCache:
        def build() -> RowCache:
            points = self._points_for(kernels)
            pairwise = Pairwise(DISTANCES, points)
            cache = RowCache(lambda rows: pairwise(points[rows]), self.count, np.inf)
            return cache.fill(lambda rows, columns: pairwise(points[rows], columns))

        return self.latest("distances", None, build)

    def _points_for(self, kernels: tuple[Kernel, ...]) -> Matrix:
        if suits_single(kernels, self.geometry) and not is_sparse(self.points):
            return (self.points - self.points.mean(axis=0)).astype(np.float32)
        return self.points


def precision_for(kernels: tuple[Kernel, ...]) -> type:
    """Single precision is ample for values between 0 and 1, and halves the memory and the time."""
    return np.float32 if all(kernel.family == "rbf" for kernel in kernels) else np.float64


def suits_single(kernels: tuple[Kernel, ...], geometry: Geometry) -> bool:
    """Whether even the distances may be taken in single precision."""
    widths = (kernel.gamma * geometry.mean_distance(kernel.columns) for kernel in kernels)
    return precision_for(kernels) is np.float32 and all(
        1 / NARROWEST_SINGLE <= each <= NARROWEST_SINGLE for each in widths
    )
