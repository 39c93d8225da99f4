"""The features of rows: where they wait while they are read, and where they end up, in memory or in files."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from milcli.data.arrays import Array, blocks, stack
from milcli.data.dataset import Dataset
from milcli.data.instances import InFiles, InMemory, Instances, SideBySide
from milcli.data.spool import Spool
from milcli.errors import InputError
from milcli.io.arrays import StoredArray
from milcli.io.cells import Texts
from milcli.io.dates import is_named_like_dates
from milcli.io.kinds import Cells, Verdicts
from milcli.io.layout import Reading
from milcli.io.numbers import Notation, is_clean
from milcli.io.runs import Runs
from milcli.io.tables import Rows
from milcli.preprocessing.matching import spread
from milcli.progress import track

_HELD_ONCE = 1 << 23  # bytes of values that may be held when they are to be read only once
_MOST_BUCKETS = 200  # each is an open file


class SparseFeatures(list[Rows]):
    """They stay in memory, and their columns are sorted by name."""

    def dataset(self, runs: Runs, source: str) -> Dataset:
        names = tuple(sorted({name for rows in self for name in rows.features.titles}))
        if not names:
            raise InputError(f"{source}: no instance has any feature. Check the step that wrote the file.")
        matrix = stack([spread(rows.values, rows.features.titles, names) for rows in self])
        return Dataset(InMemory(matrix[runs.order].sorted_indices()), runs.offsets, runs.ids, names)


class DenseFeatures:
    """Numbers go to a spool, and arrays stay in their files. A column's kind is judged once all its cells are in."""

    def __init__(self, first: Rows, reading: Reading) -> None:
        self._features, self._reading = first.features, reading
        self._memory = min(reading.memory, _HELD_ONCE) if reading.once else reading.memory
        self._parts: list[tuple[StoredArray | Spool, np.dtype[Any]]] = []
        self._count = self._spooled = 0  # rows, and bytes
        self._others: defaultdict[int, list[tuple[int, Texts | Array]]] = defaultdict(list)  # words and dates
        self._notations: dict[int, Notation] = {}
        self._gaps = np.zeros(len(first.features.titles), np.int64)  # how many cells of each column are no number
        self._first_gaps: dict[int, int] = {}

    def append(self, rows: Rows) -> None:
        if isinstance(rows.values, StoredArray):
            self._parts.append((rows.values, rows.values.dtype))
        else:
            self._spool(rows.values)
        for feature, cells in rows.others.items():
            self._others[feature].append((self._count, cells))
            self._notations.setdefault(feature, rows.notation)
        self._count += len(rows)

    def _spool(self, values: Array) -> None:
        spool, dtype = self._parts[-1] if self._parts else (None, values.dtype)
        if not isinstance(spool, Spool) or values.dtype > dtype:
            spool, dtype = Spool(values.shape[1], values.dtype.type, self._memory - self._spooled), values.dtype
            self._parts.append((spool, dtype))
        spool.append(values)
        self._spooled += values.size * dtype.itemsize
        if not is_clean(values):
            gaps = np.isnan(values)
            counts = np.count_nonzero(gaps, axis=0)
            for feature in np.flatnonzero((counts > 0) & (self._gaps == 0)).tolist():
                self._first_gaps[feature] = self._count + int(gaps[:, feature].argmax())
            self._gaps += counts

    def dataset(self, runs: Runs, source: str) -> Dataset:
        names, values = self._features.names_or_numbers, self._as_read()
        special = {*self._others, *(at for at, kind in self._features.kinds.items() if kind != "number")}
        special.update(at for at, name in enumerate(names) if is_named_like_dates(name))
        verdicts = Verdicts(self._reading, self._features.titles)
        verdicts.gaps = {at: runs.log.place(row) for at, row in self._first_gaps.items() if at not in special}
        empty = [at for at in verdicts.gaps if self._gaps[at] == self._count]
        for feature in sorted(special):
            verdicts.judge(feature, self._cells(feature, values, runs))
        verdicts.conclude(source, empty)
        if special:
            moved = {feature: len(names) + number for number, feature in enumerate(verdicts.numbers)}
            kept = np.array([moved.get(at, at) for at in range(len(names)) if at in moved or at not in special], int)
            values = SideBySide([values, *(InMemory(each[:, None]) for each in verdicts.numbers.values())], kept)
        features = tuple(name for at, name in enumerate(names) if at not in verdicts.ids)
        columns = {name: column.take(runs.order) for name, column in verdicts.columns.items()}
        instances = self._in_bag_order(values, runs)
        return Dataset(instances, runs.offsets, runs.ids, features, columns=columns, spellings=verdicts.spellings)

    def _cells(self, feature: int, values: Instances, runs: Runs) -> Cells:
        numbers, dates, words = np.full(self._count, np.nan), None, []
        if self._gaps[feature] < self._count:
            numbers = np.concatenate([block[:, feature].copy() for _, block in values.blocks()])
        for start, piece in self._others[feature]:
            if isinstance(piece, Texts):
                words.append((start, piece))
            else:
                dates = np.full(self._count, "NaT", "M8[us]") if dates is None else dates
                dates[start : start + len(piece)] = piece
        name, schema = self._features.names_or_numbers[feature], self._reading.schema
        cells = numbers, Texts.joined(words, self._count), runs.log.place, runs.bags_of_input
        known = self._features.kinds.get(feature), schema.features[feature].spelling if schema else ""
        return Cells(name, *cells, self._notations.get(feature, Notation()), self._reading, dates, *known)

    def _as_read(self) -> Instances:
        """In input order. Arrays that memory cannot hold are checked now, so that no later read has to."""
        parts = [part.instances() if isinstance(part, Spool) else part for part, _ in self._parts]
        if len(parts) == 1 and isinstance(parts[0], Instances):
            return parts[0]
        dtypes = {dtype for _, dtype in self._parts}
        dtype = np.result_type(*dtypes)
        if not self._reading.once and self._count * len(self._gaps) * dtype.itemsize > self._memory:
            checked = track(parts, "Checking", len(parts))
            parts = [part.verified() if isinstance(part, StoredArray) else part for part in checked]
        joined = InFiles(parts, len(self._gaps))
        return joined if len(dtypes) == 1 else joined.mapped(partial(np.asarray, dtype=dtype))

    def _in_bag_order(self, values: Instances, runs: Runs) -> Instances:
        """In memory if they fit, and otherwise where they are quick to read."""
        if not values.shape[1]:
            return InMemory(np.zeros(values.shape))
        view = values if isinstance(runs.order, slice) else values.segments(runs.starts, runs.sizes)
        dtype = view.read(0, 1).dtype
        fits = not self._reading.once and math.prod(view.shape) * dtype.itemsize <= self._memory
        if isinstance(runs.order, np.ndarray) and self._spooled > self._memory:
            pieces = _sorted_on_disk(values, runs.order, self._memory)
        elif fits and not isinstance(view, InMemory):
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
        rows = order[start : start + size]
        yield buckets.popleft().instances().matrix()[np.searchsorted(np.sort(rows), rows)]
