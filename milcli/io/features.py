"""Converts the features of a table to their kinds, and sorts their rows by bag."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from milcli.data.arrays import Array, blocks, stack, texts
from milcli.data.dataset import Column
from milcli.data.instances import InFiles, InMemory, Instances, SideBySide
from milcli.data.schema import FEATURE_ROLES
from milcli.data.spool import Spool
from milcli.errors import InputError, quoted
from milcli.io.layout import Reading
from milcli.io.table import Table
from milcli.progress import track

MOST_BUCKETS = 200  # each is an open file


@dataclass(frozen=True, eq=False)
class Features:
    numbers: Instances
    columns: dict[str, Column]

    @classmethod
    def of(cls, table: Table, reading: Reading) -> "Features":
        """Convert the features, and note their spellings in the table's fields. One error names all bad columns."""
        slots, faults = [], []
        extra: list[Instances] = []
        columns = {}
        for at in table.having(*FEATURE_ROLES):
            field = table.fields[at]
            if field.kind == "number" and at not in table.special and field.spelling != "%":
                slots.append(table.slots[at])
                continue
            try:
                values, spelling = _typed(table, at, reading)
            except InputError as fault:
                faults.append(fault if reading.schema else _with_advice(fault, table.cells(at).name))
                continue
            if not reading.schema:
                table.fields[at] = field._replace(spelling=spelling)
            if isinstance(values, Column):
                columns[field.name] = values
            else:
                slots.append(table.values.shape[1] + len(extra))
                extra.append(InMemory(values[:, None]))
        if faults:
            raise InputError.joined(faults)
        if slots == list(range(table.values.shape[1])):
            return cls(table.values, columns)
        return cls(SideBySide([table.values, *extra], np.array(slots, int)), columns)

    def rows(self, rows: Array | slice, reading: Reading, is_spooled: bool = False) -> "Features":
        """Take these rows, where -1 is a blank row. Numbers are loaded into memory if they fit."""
        columns = {name: _with_blank(column).take(rows) for name, column in self.columns.items()}
        return Features(_arranged(self.numbers, rows, reading, is_spooled), columns)


def _typed(table: Table, at: int, reading: Reading) -> tuple[Array | Column, str]:
    field, cells = table.fields[at], table.cells(at)
    if field.kind == "number":
        return cells.numbers(field.spelling if reading.schema else None)
    if field.kind == "date":
        dates, order = cells.dates(field.spelling, reading.layout.date_format)
        distinct, codes = np.unique(dates, return_inverse=True)
        return Column(field.name, "date", distinct, codes.astype(np.int32)), order
    words = cells.plain().compacted() if field.kind == "category" or cells.parsed is not None else cells.plain()
    return Column(field.name, field.kind, texts(words.distinct), words.codes, table.code_page), ""


def _with_advice(fault: InputError, name: str) -> InputError:
    message = f"{fault} Or drop the column with --ignore-column {quoted(name)}."
    return InputError(message, fault.flags or ["--ignore-column", name])


def _with_blank(column: Column) -> Column:
    """A view in which row -1 is blank."""
    blank = np.array(["NaT" if column.kind == "date" else ""], column.distinct.dtype)
    codes = np.append(column.codes, np.int32(len(column.distinct)))
    return replace(column, distinct=np.append(column.distinct, blank), codes=codes)


def _arranged(values: Instances, rows: Array | slice, reading: Reading, is_spooled: bool) -> Instances:
    count, width = len(np.arange(len(values))[rows]), values.shape[1]
    if not width:
        return InMemory(np.zeros((count, 0)))
    if values.sparse:
        return InMemory(stack([values.matrix(), np.zeros((1, width))])[rows].sorted_indices())
    if isinstance(rows, np.ndarray) and np.bincount(rows[rows >= 0]).max(initial=0) > 1:  # bags share rows
        shared, positions = np.unique(rows, return_inverse=True)
        return _arranged(values, shared, reading, is_spooled).picked(positions)
    dtype, view = values.read(0, 1).dtype, values
    if isinstance(rows, np.ndarray):
        if rows.min() < 0:
            values = InFiles([values, InMemory(np.full((1, width), np.nan, dtype))], width)
        rows = rows % len(values)
        view = values.picked(rows)
    fits = not reading.once and math.prod(view.shape) * dtype.itemsize <= reading.memory
    if isinstance(rows, np.ndarray) and is_spooled:
        pieces = _sorted_on_disk(values, rows, reading.memory)
    elif fits and not isinstance(view, InMemory):
        slices = list(blocks(*view.shape))
        pieces = (view.read(each.start, each.stop) for each in track(slices, "Loading", len(slices)))
    else:
        return view
    spool = Spool(width, dtype.type, reading.memory if fits else 0)
    for piece in pieces:
        spool.append(piece)
    return spool.instances()


def _sorted_on_disk(values: Instances, rows: Array, memory: float) -> Iterator[Array]:
    """Yield these rows of a large file, in blocks. Fetching them one by one would read the file many times.

    One pass distributes the rows to files that each fit in memory. Each of those files is then sorted.
    """
    count, width = values.shape
    size = max(int(memory / 32 / width), len(rows) // MOST_BUCKETS) + 1  # rows in a bucket
    parts = [np.unique(rows[start : start + size], return_inverse=True) for start in range(0, len(rows), size)]
    buckets = [Spool(width, values.read(0, 1).dtype.type, 0) for _ in parts]
    for start in range(0, count, size):
        block = values.read(start, min(start + size, count))
        for (wanted, _), bucket in zip(parts, buckets, strict=True):
            low, high = wanted.searchsorted([start, start + size])
            if low < high:
                bucket.append(block[wanted[low:high] - start])
    for _, order in parts:
        yield buckets.pop(0).instances().matrix()[order]
