"""Where the values of instances live: in a matrix, in files, or behind a view of either."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np

from milcli.data.arrays import Array, Matrix, blocks, is_sparse, offsets_of, size_of, stack, widened


class Instances(ABC):
    """A matrix with one row per instance, which need not fit in memory. NaN is a missing value."""

    shape: tuple[int, int]  # (instances, columns)
    sparse: bool = False

    @abstractmethod
    def take(self, rows: Array) -> Matrix:
        """These rows, in this order, at their own precision: (len(rows), columns). The caller must not change them."""

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def nbytes(self) -> int:
        """The memory that it holds itself, which a view or a file does not."""
        return 0

    def blocks(self, width: int = 0) -> Iterator[tuple[slice, Matrix]]:
        """All rows in order, in at least single precision, a few at a time.

        `width` is how many numbers the caller will make of each row, which makes the blocks smaller.
        """
        read_width = 1 if self.sparse else self.shape[1]
        for read in blocks(len(self), read_width // 8):
            values = self.take(np.arange(read.start, read.stop))
            for part in blocks(read.stop - read.start, max(4 * read_width, width)):
                yield slice(read.start + part.start, read.start + part.stop), widened(values[part])

    def matrix(self) -> Matrix:
        """All rows at once."""
        return self.take(np.arange(len(self)))

    def read(self, start: int, stop: int) -> Matrix:
        """The rows from `start` up to `stop`. With this, dense instances can be a `Part` of others."""
        return self.take(np.arange(start, stop))

    def picked(self, rows: Array) -> "Instances":
        """A view of these rows, in this order."""
        firsts = np.flatnonzero(np.diff(rows, prepend=-2) != 1)
        return self.segments(rows[firsts], np.diff(firsts, append=len(rows)))

    @property
    def is_held(self) -> bool:
        """Whether its values lie in memory, and not in files."""
        return False

    def segments(self, starts: Array, sizes: Array) -> "Instances":
        """A view of the runs of rows that start at `starts`, one after another."""
        return _Segments(self, starts, offsets_of(sizes))

    def mapped(self, change: Callable[[Matrix], Matrix], width: int | None = None) -> "Instances":
        """A view in which `change` has been applied to any rows. It gives `width` columns, and must pickle."""
        return _Mapped(self, change, width or self.shape[1])


class InMemory(Instances):
    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self.shape = matrix.shape
        self.sparse = is_sparse(matrix)

    def take(self, rows: Array) -> Matrix:
        return self._matrix[rows[0] : rows[-1] + 1] if _is_a_run(rows) else self._matrix[rows]

    @property
    def nbytes(self) -> int:
        return size_of(self._matrix)

    @property
    def is_held(self) -> bool:
        return True

    def matrix(self) -> Matrix:
        return self._matrix


class Part(Protocol):
    """Consecutive instances in a file. It holds no open handle, so that it can be sent to a worker."""

    def __len__(self) -> int: ...

    def read(self, start: int, stop: int) -> Array:
        """Its rows from `start` up to `stop`, at their own precision."""


class InFiles(Instances):
    """Dense rows that are read whenever they are needed."""

    def __init__(self, parts: Sequence[Part], width: int) -> None:
        self._parts = parts
        self._offsets = offsets_of([len(part) for part in parts])
        self.shape = int(self._offsets[-1]), width

    def take(self, rows: Array) -> Matrix:
        if not len(rows):
            return np.zeros((0, self.shape[1]))
        if _is_a_run(rows):
            return self._take_sorted(rows)
        order = np.argsort(rows, kind="stable")
        return self._take_sorted(rows[order])[np.argsort(order)]

    def _take_sorted(self, rows: Array) -> Array:
        """Rows that lie close together in a part are read at one go, with those between them."""
        part_of = np.searchsorted(self._offsets, rows, side="right") - 1
        inner = rows - self._offsets[part_of]
        windows = inner * self.shape[1] >> 22
        far = np.diff(inner) * self.shape[1] > 1 << 16
        cuts = np.flatnonzero((np.diff(part_of) > 0) | (np.diff(windows) > 0) | far) + 1
        pieces = []
        for first, end in pairwise([0, *cuts, len(rows)]):
            chosen = inner[first:end]
            values = self._parts[part_of[first]].read(int(chosen[0]), int(chosen[-1]) + 1)
            pieces.append(values if _is_a_run(chosen) else values[chosen - chosen[0]])
        return pieces[0] if len(pieces) == 1 else stack(pieces)


@dataclass(eq=False)
class _Segments(Instances):
    base: Instances
    starts: Array
    offsets: Array

    def __post_init__(self) -> None:
        self.shape = int(self.offsets[-1]), self.base.shape[1]
        self.sparse = self.base.sparse

    @property
    def is_held(self) -> bool:
        return self.base.is_held

    def take(self, rows: Array) -> Matrix:
        segment = np.searchsorted(self.offsets, rows, side="right") - 1
        return self.base.take(self.starts[segment] + rows - self.offsets[segment])


@dataclass(eq=False)
class _Mapped(Instances):
    base: Instances
    change: Callable[[Matrix], Matrix]
    width: int

    def __post_init__(self) -> None:
        self.shape = len(self.base), self.width
        self.sparse = self.base.sparse

    def take(self, rows: Array) -> Matrix:
        return self.change(self.base.take(rows))


@dataclass(eq=False)
class SideBySide(Instances):
    """The columns of several parts with the same rows. It is sparse if any of them is."""

    parts: Sequence[Instances]
    columns: Array  # positions among the columns of all the parts

    def __post_init__(self) -> None:
        self.shape = len(self.parts[0]), len(self.columns)
        self.sparse = any(part.sparse for part in self.parts)

    def take(self, rows: Array) -> Matrix:
        joined = side_by_side([part.take(rows) for part in self.parts])
        if self.sparse:
            return joined[:, self.columns].sorted_indices()
        return joined.take(self.columns, axis=1).astype(joined.dtype if joined.dtype.kind == "f" else float, copy=False)


def side_by_side(matrices: Sequence[Matrix]) -> Matrix:
    """Join columns. The result is sparse if any part is."""
    if len(matrices) == 1:
        return matrices[0]
    if not any(map(is_sparse, matrices)):
        return np.hstack(matrices)
    from scipy import sparse

    return sparse.hstack([sparse.csr_array(widened(matrix)) for matrix in matrices], format="csr")


def _is_a_run(rows: Array) -> bool:
    return len(rows) > 0 and bool((np.diff(rows) == 1).all())
