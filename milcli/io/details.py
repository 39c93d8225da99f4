"""The columns that describe instances and are not features: ids, labels and coordinates."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from milcli.data.arrays import Array, dense, offsets_of
from milcli.data.spool import Spool
from milcli.errors import InputError, quoted
from milcli.io.bag_labels import Spellings
from milcli.io.rows import Rows, Texts, numbering, texts
from milcli.io.runs import Runs


class Details:
    """Collects them in input order, and gives them back in bag order, each as (instances,) or None."""

    def __init__(self, keep: bool) -> None:
        self._keep = keep
        self._count = 0
        self._ids: dict[int, Array] = {}  # by a batch's first row; only their hashes, unless they are kept
        self._labels: dict[int, Array] = {}  # likewise, as their numbers in `_label_numbers`
        self._label_numbers = numbering()
        self._label_numbers[""]
        self._coordinates: _Coordinates | None = None

    def add(self, rows: Rows) -> None:
        ids, labels = rows.text.get("instance"), rows.text.get("instance_label")
        if ids and any(ids.distinct):
            self._ids[self._count] = ids.array() if self._keep else _hashes(ids.distinct)[ids.codes]
        if self._keep and labels and any(labels.distinct):
            numbers = np.fromiter(map(self._label_numbers.__getitem__, labels.distinct), np.int32)
            self._labels[self._count] = numbers[labels.codes]
        if self._keep and rows.coordinates is not None:
            self._coordinates = self._coordinates or _Coordinates()
            self._coordinates.add(self._count, rows.coordinates)
        self._count += len(rows)

    def refuse_repeats(self, runs: Runs) -> None:
        """An instance that two files give to one bag shows that they mean two bags."""
        if not self._ids or not runs.origins.has_several_tables:
            return
        ids = self._joined(self._ids, "" if self._keep else hash(""))
        rows = runs.arranged(np.arange(self._count))
        tables = runs.origins.tables(rows)
        spanning = np.minimum.reduceat(tables, runs.offsets[:-1]) < np.maximum.reduceat(tables, runs.offsets[:-1])
        for bag in np.flatnonzero(spanning):
            firsts: dict[object, int] = {}
            for position in range(runs.offsets[bag], runs.offsets[bag + 1]):
                name = ids[rows[position]]
                first = firsts.setdefault(name, position)
                if name and tables[first] != tables[position]:
                    instance = quoted(name) if self._keep else "of this id"
                    raise InputError(
                        f"{runs.origins.place(rows[position])}: bag {quoted(runs.ids[bag])} already has an instance "
                        f"{instance} in {runs.origins.place(rows[first])}. Give different bags different ids."
                    )

    def ids(self, runs: Runs) -> Array | None:
        """An instance with no id gets its position. In merged bags the part's id comes first, as in `P1-DX0:17`."""
        parts = runs.cells.get("part")
        if not self._keep or not (self._ids or parts):
            return None
        ids = runs.arranged(self._joined(self._ids, ""))
        firsts = np.flatnonzero(np.diff(parts.codes if parts else runs.bags, prepend=-1))
        offsets = offsets_of(np.add.reduceat(runs.sizes, firsts))
        unnamed = np.flatnonzero(ids == "")
        positions = unnamed - offsets[np.searchsorted(offsets, unnamed, side="right") - 1]
        ids[unnamed] = texts(map(str, range(positions.max(initial=0) + 1)))[positions]
        return ids if parts is None else parts.mapped("{}:".format).array().repeat(runs.sizes) + ids

    def labels(self, runs: Runs, spellings: Spellings) -> Array | None:
        if not self._labels:
            return None
        cells = Texts(list(self._label_numbers), self._joined(self._labels, 0))
        labels = spellings.unified(cells, runs.origins.place)
        return runs.arranged(labels.array()) if any(labels.distinct) else None

    def coordinates(self, runs: Runs) -> Array | None:
        return None if self._coordinates is None else runs.arranged(self._coordinates.array(self._count))

    def _joined(self, batches: dict[int, Array], blank: str | int) -> Array:
        column = np.full(self._count, blank, next((batch.dtype for batch in batches.values()), object))
        for start, batch in batches.items():
            column[start : start + len(batch)] = batch
        return column


def _hashes(cells: Sequence[str]) -> Array:
    return np.fromiter(map(hash, cells), np.int64)


class _Coordinates:
    """Pairs in one buffer of the smallest type that holds them. Rows that have none get NaN."""

    def __init__(self) -> None:
        self._dtype: np.dtype[Any] = np.dtype(np.int32)
        self._spool = Spool(2, np.int32, math.inf)
        self._count = 0

    def add(self, start: int, pairs: Array) -> None:
        self._pad(start)
        with np.errstate(invalid="ignore", over="ignore"):
            exact = (dtype for dtype in (np.int32, np.float32) if np.array_equal(pairs.astype(dtype), pairs, True))
            self._append(pairs.astype(next(exact, np.float64)))

    def array(self, count: int) -> Array:
        self._pad(count)
        return dense(self._spool.instances().matrix())

    def _pad(self, count: int) -> None:
        if count > self._count:
            self._append(np.full((count - self._count, 2), np.nan, np.float32))

    def _append(self, pairs: Array) -> None:
        dtype = pairs.dtype if not self._count else np.promote_types(self._dtype, pairs.dtype)
        if self._dtype == np.float32 and np.array_equal(pairs.astype(np.float32), pairs, True):
            dtype = self._dtype
        if dtype != self._dtype:
            earlier = self._spool.instances().matrix()
            self._dtype, self._spool = dtype, Spool(2, dtype.type, math.inf)
            if self._count:
                self._spool.append(earlier)
        self._spool.append(pairs)
        self._count += len(pairs)
