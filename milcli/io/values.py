"""Where the numbers of rows wait while they are read, and where they end up: in memory, a spool, or their own files."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from milcli.data.arrays import Array, blocks, stack
from milcli.data.instances import InFiles, InMemory, Instances
from milcli.data.spool import Spool
from milcli.errors import InputError
from milcli.io.arrays import StoredArray
from milcli.io.runs import Runs
from milcli.io.tables import Rows
from milcli.preprocessing.matching import spread
from milcli.progress import track

_MOST_BUCKETS = 200  # each is an open file


class DenseValues:
    """Parsed rows go to a spool, and arrays stay in their files."""

    def __init__(self, memory: float) -> None:
        self._memory = memory
        self._parts: list[StoredArray | Spool] = []
        self._dtypes: list[np.dtype[Any]] = []  # one a part
        self._spooled = 0  # bytes

    def add(self, values: Array | StoredArray) -> None:
        last = self._parts[-1] if self._parts else None
        if isinstance(values, StoredArray):
            self._parts.append(values)
            self._dtypes.append(values.dtype)
            return
        if not isinstance(last, Spool) or values.dtype > self._dtypes[-1]:
            self._parts.append(last := Spool(values.shape[1], values.dtype.type, self._memory - self._spooled))
            self._dtypes.append(values.dtype)
        last.append(values)
        self._spooled += values.size * self._dtypes[-1].itemsize

    def as_read(self, width: int, verify: bool) -> Instances:
        """In input order. Arrays that memory cannot hold are checked now if `verify`, or else as they are read."""
        parts = [part.instances() if isinstance(part, Spool) else part for part in self._parts]
        dtype = np.result_type(*set(self._dtypes))
        if len(parts) == 1 and isinstance(parts[0], Instances):
            return parts[0]
        if verify and sum(map(len, parts)) * width * dtype.itemsize > self._memory:
            parts = [
                part.verified() if isinstance(part, StoredArray) else part
                for part in track(parts, "Checking", len(parts))
            ]
        joined = InFiles(parts, width)
        return joined if len(set(self._dtypes)) == 1 else joined.mapped(partial(np.asarray, dtype=dtype))

    def arranged(self, values: Instances, runs: Runs, may_load: bool) -> Instances:
        """These rows of the input in bag order: in memory if they fit, and otherwise where they are quick to read."""
        is_sorted = isinstance(runs.order, slice)
        if not values.shape[1]:
            return InMemory(np.zeros(values.shape))
        if is_sorted and isinstance(values, InMemory):
            return values
        view = values if is_sorted else values.segments(runs.starts, runs.sizes)
        dtype = view.read(0, 1).dtype
        fits = may_load and math.prod(view.shape) * dtype.itemsize <= self._memory
        if isinstance(runs.order, np.ndarray) and self._spooled > self._memory:
            pieces = _sorted_on_disk(values, runs.order, self._memory)
        elif fits:
            slices = list(blocks(*view.shape))
            pieces = (view.read(rows.start, rows.stop) for rows in track(slices, "Loading", len(slices)))
        else:
            return view
        spool = Spool(view.shape[1], dtype.type, self._memory if fits else 0)
        for piece in pieces:
            spool.append(piece)
        return spool.instances()


def _sorted_on_disk(values: Instances, order: Array, memory: float) -> Iterator[Array]:
    """The rows `order` of a large file, in blocks. To fetch them one by one would read it over and over.

    One pass deals the rows out to files that each fit in memory, and each of those is then sorted by itself.
    """
    count, width = values.shape
    size = max(int(memory / 32 / width), count // _MOST_BUCKETS) + 1  # rows in a bucket
    bucket_of = np.argsort(order) // size
    buckets = deque(Spool(width, values.read(0, 1).dtype.type, 0) for _ in range(0, count, size))
    for start in range(0, count, size):
        block, numbers = values.read(start, min(start + size, count)), bucket_of[start : start + size]
        for number in np.unique(numbers).tolist():
            buckets[number].append(block[numbers == number])
    for start in range(0, count, size):
        wanted = order[start : start + size]
        yield buckets.popleft().instances().matrix()[np.searchsorted(np.sort(wanted), wanted)]


def sparse_values(batches: Sequence[Rows], runs: Runs, source: str) -> tuple[Instances, tuple[str, ...]]:
    """In memory and in bag order, and the names of the columns, which are sorted."""
    features = tuple(sorted({name for rows in batches for name in rows.features.titles}))
    if not features:
        raise InputError(f"{source}: no instance has any feature. Check the step that wrote the file.")
    matrix = stack([spread(rows.values, rows.features.titles, features) for rows in batches])
    return InMemory(matrix[runs.order].sorted_indices()), features
