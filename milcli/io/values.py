"""Where the values of rows wait while they are read, and where they end up: in memory, a spool, or their own files."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from milcli.data.arrays import Array, Matrix, blocks, stack
from milcli.data.instances import InFiles, InMemory, Instances, Part
from milcli.data.spool import Spool
from milcli.errors import InputError
from milcli.io.encoder import Encoder
from milcli.io.rows import Rows
from milcli.io.runs import Runs
from milcli.io.stored import StoredArray
from milcli.preprocessing.matching import spread
from milcli.progress import track


@dataclass(frozen=True)
class _Stretch:
    """Consecutive rows of other instances, as a `Part`."""

    instances: Instances
    start: int
    size: int
    dtype: np.dtype[Any]

    def __len__(self) -> int:
        return self.size

    def read(self, start: int, stop: int) -> Array:
        return np.asarray(self.instances.take(np.arange(start, stop) + self.start), self.dtype)


class DenseValues:
    """Parsed rows go to a spool of their precision, and arrays stay in their files."""

    def __init__(self, memory: float) -> None:
        self._memory = memory
        self._spools: dict[np.dtype[Any], Spool] = {}
        self._batches: list[StoredArray | tuple[np.dtype[Any], int]] = []  # or the type and the number of spooled rows
        self._width = 0
        self._spooled_bytes = 0

    def add(self, values: Array | StoredArray) -> None:
        self._width = values.shape[1]
        if isinstance(values, StoredArray):
            self._batches.append(values)
            return
        if values.dtype not in self._spools:
            self._spools[values.dtype] = Spool(self._width, values.dtype.type, self._free_memory)
        self._spools[values.dtype].append(values)
        self._batches.append((values.dtype, len(values)))
        self._spooled_bytes += values.nbytes

    def as_read(self) -> Instances:
        """In input order."""
        spooled = {dtype: spool.instances() for dtype, spool in self._spools.items()}
        if len(spooled) == 1 and not self._stored:
            return next(iter(spooled.values()))
        common = np.result_type(*spooled, *{array.dtype for array in self._stored})
        ends = dict.fromkeys(spooled, 0)
        parts: list[Part] = []
        for batch in self._batches:
            if isinstance(batch, StoredArray):
                parts.append(replace(batch, dtype=common))
            else:
                dtype, size = batch
                parts.append(_Stretch(spooled[dtype], ends[dtype], size, common))
                ends[dtype] += size
        return InFiles(parts, self._width)

    def arranged(self, runs: Runs, encoder: Encoder, verify: bool) -> Instances:
        """In bag order, and encoded. Arrays that stay in their files are checked now if `verify`, or else as read."""
        count, width = int(runs.offsets[-1]), len(encoder.encoding.columns)
        fits = count * width * encoder.dtype.itemsize <= self._free_memory
        stays = bool(self._stored) and not fits and not encoder.rules
        if stays and verify:
            batches = track(self._batches, "Checking", len(self._batches))
            self._batches = [each.verified() if isinstance(each, StoredArray) else each for each in batches]
        values = self.as_read()
        if stays:
            return values if runs.in_order else values.segments(runs.starts, runs.sizes.astype(np.int64))
        if runs.in_order and not encoder.rules and not self._stored and len(self._spools) == 1:
            return values
        if fits and len(self._stored) == len(self._batches) == 1 and not encoder.rules:
            return InMemory(self._stored[0].read(0, count))
        spool = Spool(width, encoder.dtype.type, self._free_memory if fits else 0)
        start = 0
        for block in self._in_bag_order(values, runs):
            for rows in blocks(len(block), width):
                bags = np.searchsorted(runs.offsets, start + np.arange(rows.start, rows.stop), side="right") - 1
                spool.append(encoder.encode(block[rows], bags) if encoder.rules else block[rows])
            start += len(block)
        return spool.instances()

    def _in_bag_order(self, values: Instances, runs: Runs) -> Iterator[Array]:
        if not runs.in_order:
            if self._spooled_bytes > self._memory:
                return _sorted_on_disk(values, runs.arranged(np.arange(len(values))), self._memory)
            values = values.segments(runs.starts, runs.sizes.astype(np.int64))
        pieces = list(blocks(*values.shape))
        return (values.take(np.arange(rows.start, rows.stop)) for rows in track(pieces, "Loading", len(pieces)))

    @property
    def _stored(self) -> list[StoredArray]:
        return [batch for batch in self._batches if isinstance(batch, StoredArray)]

    @property
    def _free_memory(self) -> float:
        """A spool that has gone to its file holds none."""
        return self._memory - self._spooled_bytes if self._spooled_bytes <= self._memory else self._memory


def _sorted_on_disk(values: Instances, order: Array, memory: float) -> Iterator[Array]:
    """The rows `order` of a large file, in blocks. To fetch them one by one would read it over and over.

    One pass deals the rows out to files that each fit in memory, and each of those is then sorted by itself.
    """
    count, width = values.shape
    size = max(int(memory / 32 / width), math.isqrt(count)) + 1  # rows in a bucket
    bucket_of = np.empty(count, np.int32)
    bucket_of[order] = np.arange(count) // size
    dtype = values.take(np.arange(1)).dtype.type
    buckets = deque(Spool(width, dtype, 0) for _ in range(0, count, size))
    for start in range(0, count, size):
        block = values.take(np.arange(start, min(start + size, count)))
        numbers = bucket_of[start : start + size]
        for number in np.unique(numbers).tolist():
            buckets[number].append(block[numbers == number])
    for start in range(0, count, size):
        wanted = order[start : start + size]
        yield buckets.popleft().instances().matrix()[np.searchsorted(np.sort(wanted), wanted)]


class SparseValues:
    """Sparse rows stay in memory, and any dense rows that come with them become sparse too."""

    def __init__(self) -> None:
        self._batches: list[tuple[int, Matrix, tuple[str, ...]]] = []  # the first row, the values, and their names

    def __bool__(self) -> bool:
        return bool(self._batches)

    def add(self, start: int, rows: Rows) -> None:
        self._batches.append((start, rows.values, rows.features.names_or_numbers))

    def arranged(
        self, runs: Runs, dense: tuple[Matrix, tuple[str, ...]] | None, wanted: tuple[str, ...], source: str
    ) -> tuple[Instances, tuple[str, ...]]:
        """In bag order, and the names of the columns. `dense` has all the other rows, in input order."""
        batches = [(values, names) for _, values, names in self._batches] + ([dense] if dense else [])
        features = wanted or tuple(sorted({name for _, names in batches for name in names}))
        if not features:
            raise InputError(f"{source}: no instance has any feature. Check the step that wrote the file.")
        matrix = stack([values if names == features else spread(values, names, features) for values, names in batches])
        if dense or not runs.in_order:
            is_dense = np.ones(matrix.shape[0], bool)
            for start, values, _ in self._batches:
                is_dense[start : start + values.shape[0]] = False
            stacked_rows = np.argsort(np.argsort(is_dense, kind="stable"))
            matrix = matrix[runs.arranged(stacked_rows)]
        matrix.sort_indices()
        return InMemory(matrix), features
