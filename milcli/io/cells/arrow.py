"""Columns of cells: Python's values -> Arrow's arrays -> text.

pyarrow imports pandas, where that is installed, as soon as it takes a Python value or gives a NumPy array. That would
double the time of a small run, so arrays go in and out through their buffers.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain, count
from typing import Any, TypeAlias

import numpy as np

from milcli.data.arrays import Array, first_rows, offsets_of, texts
from milcli.data.labels import spelled

Arrow: TypeAlias = Any  # a `pyarrow.Array`. The library is imported only once there is a table to read.

LIST_CELL, OBJECT_CELL = "[...]", "{...}"  # the text of cells that hold more than one value


@dataclass(frozen=True)
class Texts:
    """A column of text, in which each distinct cell is held once. "" is an empty cell."""

    distinct: Sequence[str]
    codes: Array  # (rows,): positions in `distinct`

    @classmethod
    def of(cls, cells: Iterable[str]) -> "Texts":
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(numbers.__getitem__, cells), np.int32)
        return cls(list(numbers), codes)

    @classmethod
    def of_values(cls, values: Array) -> "Texts":
        """Write numbers, dates or durations as text."""
        distinct, codes = np.unique(values, return_inverse=True)
        return cls.of(map(text_of, distinct if values.dtype.kind == "f" else distinct.tolist()))[codes]

    @classmethod
    def repeated(cls, cell: str, rows: int) -> "Texts":
        return cls([cell], np.broadcast_to(np.int32(0), rows))

    @classmethod
    def joined(cls, pieces: Sequence[tuple[int, "Texts"]], rows: int) -> "Texts":
        """Join pieces, each given with its first row, into one column. The rows between them are empty."""
        if len(pieces) == 1 and len(pieces[0][1]) == rows:
            return pieces[0][1]
        every = cls.of(chain([""], *(piece.distinct for _, piece in pieces)))
        codes, offset = np.zeros(rows, np.int32), 1
        for start, piece in pieces:
            codes[start : start + len(piece)] = every.codes[offset + piece.codes]
            offset += len(piece.distinct)
        return cls(every.distinct, codes)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Array) -> "Texts":
        return Texts(self.distinct, self.codes[rows])

    def cell(self, row: int) -> str:
        return self.distinct[int(self.codes[row])]

    def array(self) -> Array:
        return texts(self.distinct)[self.codes]

    def first_row(self, cell: str) -> int:
        return int(np.argmax(self.codes == self.distinct.index(cell)))

    def mapped(self, change: Callable[[str], str]) -> "Texts":
        """Apply `change` to each distinct cell. Cells that become equal are merged."""
        return Texts.of(map(change, self.distinct))[self.codes]

    def compacted(self) -> "Texts":
        """Keep only the distinct cells that occur, numbered in order of first appearance."""
        firsts = first_rows(self.codes, len(self.distinct))
        present = self.codes[np.sort(firsts[firsts >= 0])]
        numbers = np.zeros(len(self.distinct), np.int32)
        numbers[present] = np.arange(len(present))
        return Texts([self.distinct[code] for code in present.tolist()], numbers[self.codes])

    def where(self, test: Callable[[str], object]) -> Array:
        """Which rows pass the test."""
        return np.array([bool(test(cell)) for cell in self.distinct], bool)[self.codes]


def text_of(value: Any) -> str:
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f} seconds"
    if _is_list(value):
        return LIST_CELL
    return OBJECT_CELL if isinstance(value, dict | bytes) else spelled(value)


def arrow_of(values: Sequence[Any], nested: bool = True) -> Arrow:
    """An array of the values as text, with null for empty ones. If some are lists, an array of lists of text."""
    import pyarrow as pa

    if not set(map(type, values)) <= {str}:
        if nested and any(map(_is_list, values)):
            lists = list(map(_as_list, values))
            buffers = _buffers([value is not None for value in values], list(map(len, lists)))
            items = arrow_of(list(chain.from_iterable(lists)), nested=False)
            return pa.Array.from_buffers(pa.large_list(items.type), len(values), buffers, children=[items])
        values = list(map(text_of, values))
    text = "".join(values)
    lengths = np.fromiter(map(len, values if text.isascii() else map(str.encode, values)), np.int64, len(values))
    buffers = [*_buffers(lengths > 0, lengths), pa.py_buffer(text.encode())]
    return pa.Array.from_buffers(pa.large_string(), len(values), buffers)


def _as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if _is_list(value) else [value]


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | set | np.ndarray)


def _buffers(valid: Any, lengths: Any) -> list[Any]:
    import pyarrow as pa

    return [pa.py_buffer(np.packbits(valid, bitorder="little")), pa.py_buffer(offsets_of(lengths))]


def sort_of(array: Arrow) -> str:
    """What the array holds: text, number, date, duration, list or other."""
    name = str(array.type).removeprefix("dictionary<values=")
    return next((sort for sort, start in _SORTS.items() if name.startswith(start)), "other")


_SORTS = {
    "number": ("double", "float", "halffloat", "int", "uint", "decimal", "bool"),
    "text": ("string", "large_string", "null"),
    "date": ("timestamp", "date"),
    "duration": ("duration",),
    "list": ("list", "large_list", "fixed_size_list", "extension<arrow.fixed_shape_tensor"),
}
_DTYPES = {"double": "f8", "float": "f4", "halffloat": "f2", "timestamp": "M8[{}]", "duration": "m8[{}]"}


def values_of(array: Arrow) -> Array:
    """Typed numbers at their own precision, dates as datetime64, and durations as timedelta64."""
    if hasattr(array, "dictionary"):
        array = array.dictionary_decode()
    name = str(array.type)
    if name.startswith("decimal"):
        array = array.cast("string").cast("float64")  # which rounds correctly
    elif name == "bool" or name.startswith("date"):
        array = array.cast("int8" if name == "bool" else "timestamp[ms]")
    name = str(array.type)
    dtype = _DTYPES.get(name.partition("[")[0], name).format(getattr(array.type, "unit", ""))
    valid, data = array.buffers()
    values = np.frombuffer(data or b"", dtype, array.offset + len(array))[array.offset :]
    if array.null_count:
        present = np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")[array.offset :][: len(array)]
        values = np.where(present, values, np.array("NaT", dtype) if values.dtype.kind in "Mm" else np.nan)
    return values.astype(f"{values.dtype.kind}8[us]") if values.dtype.kind in "Mm" else values


def doubles_of(arrays: Mapping[int, Arrow]) -> tuple[list[int], Array]:
    """The keys of the arrays that hold doubles, and those arrays as one matrix. It is quick even for many columns."""
    import pyarrow as pa

    keys = [key for key, array in arrays.items() if pa.types.is_float64(array.type)]
    batch = pa.RecordBatch.from_arrays([arrays[key] for key in keys], list(map(str, keys)))
    return keys, np.asarray(batch.to_tensor(null_to_nan=True)) if keys else np.zeros((0, 0))


def vectors_of(array: Arrow) -> tuple[Array, Array] | None:
    """For a column of lists of numbers: the length of each, 0 where there is none, and all their items."""
    if sort_of(array) != "list":
        return None
    array = getattr(array, "storage", array)
    items = array.flatten()
    with suppress(ValueError, NotImplementedError):
        numbers = values_of(items if sort_of(items) == "number" else items.cast("float64"))
        return np.nan_to_num(values_of(array.value_lengths())).astype(int), numbers
    return None


def texts_in(array: Arrow, join_lists: bool = False) -> Texts:
    """The cells as a CSV file would have them. With `join_lists`, ";" ends each item of a list."""
    sort, name = sort_of(array), str(array.type)
    if sort == "list" and join_lists:
        return Texts.of("" if row is None else ";".join(map(spelled, row)) + ";" for row in array.to_pylist())
    if sort == "list" or name.startswith(("struct", "map")):
        return Texts.of(map(text_of, array.to_pylist()))
    if "uuid" in name:
        return Texts.of(str(value or "") for value in array.to_pylist())
    if sort in ("date", "duration") or name.startswith(("double", "float", "halffloat")):
        return Texts.of_values(values_of(array))
    try:
        encoded = array if hasattr(array, "dictionary") else array.cast("large_string").dictionary_encode()
        used = encoded.indices.dictionary_encode()  # each batch of a Parquet file brings the cells of all the others
        cells = [text_of(cell).strip() for cell in encoded.dictionary.take(used.dictionary).to_pylist()]
    except (ValueError, NotImplementedError):  # bytes that are not text
        return Texts.repeated(OBJECT_CELL, len(array))
    if name.startswith("decimal"):
        cells = [cell.rstrip("0").rstrip(".") if "." in cell else cell for cell in cells]
    codes = np.nan_to_num(values_of(used.indices), nan=len(cells)).astype(np.int32)
    if encoded.null_count:
        cells.append("")
    found = Texts.of(cells)[codes]
    return found if np.bincount(found.codes, minlength=len(found.distinct)).all() else found.compacted()
