"""pandas and polars frames -> rows. Neither library is imported."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from milcli.data.arrays import blocks
from milcli.data.encoding import Kind
from milcli.errors import InputError
from milcli.io.layout import Reading
from milcli.io.roles import Header
from milcli.io.rows import FRAME, LIST_CELL, Rows, Texts
from milcli.io.selection import Selection, named_selection, plain_selection
from milcli.io.typed import Cells, spelled, typed_rows, vector_width


def is_frame(data: Any) -> bool:
    return hasattr(type(data), "columns") and hasattr(data, "to_numpy")


def frame_rows(frame: Any, reading: Reading) -> Iterator[Rows]:
    """A frame with one row an instance. A pandas index counts as columns where it has names."""
    if not is_frame(frame):
        raise InputError(f"A {type(frame).__name__} is not a pandas or polars DataFrame. Pass one, or a file's name.")
    if _is_pandas(frame):
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
    return _rows(frame, named_selection(_header(frame, FRAME), reading), FRAME)


def bag_rows(frame: Any, number: int, reading: Reading) -> Iterator[Rows]:
    """A frame that is one bag, and all of whose columns are features."""
    source = f"{FRAME} of bag {number}"
    header = _header(frame, source)
    selection = plain_selection(header, range(len(header.names)), reading)
    return (rows.in_bag(str(number)) for rows in _rows(frame, selection, source))


def has_names(frame: Any) -> bool:
    """Both libraries make names up for a frame of a bare matrix."""
    names = list(frame.columns)
    return names not in (list(range(len(names))), [f"column_{number}" for number in range(len(names))])


def _header(frame: Any, source: str) -> Header:
    if not len(frame):
        raise InputError(f"{source}: it has no rows. Give it one row an instance, and at least one.")
    kinds: dict[int, Kind] = {}
    widths = {}
    for column, dtype in enumerate(frame.dtypes):
        name = str(dtype).lower()
        if name.startswith(("categor", "enum")):
            kinds[column] = "category"
        elif name.startswith(("object", "list", "array", "large_list", "fixed_size_list")):
            series = _series(frame, column)
            filled = series.dropna() if _is_pandas(frame) else series.drop_nulls()
            if width := sum(map(vector_width, filled.head(1).to_list())):
                widths[column] = width
    return Header([str(name).strip() for name in frame.columns], source, kinds=kinds, widths=widths)


def _rows(frame: Any, selection: Selection, source: str) -> Iterator[Rows]:
    for rows in blocks(len(frame), len(selection.columns) // 4 + 4):
        part = frame.iloc[rows] if _is_pandas(frame) else frame[rows]
        yield typed_rows(selection, source, np.arange(rows.start, rows.stop) + 1, partial(_cells, part))


def _is_pandas(frame: Any) -> bool:
    return hasattr(type(frame), "iloc")


def _series(frame: Any, column: int) -> Any:
    return frame.iloc[:, column] if _is_pandas(frame) else frame.to_series(column)


def _cells(frame: Any, column: int) -> Cells:
    series = _series(frame, column)
    array = np.asarray(series.to_numpy())
    if array.dtype.kind in "iufMm":
        return array
    cells = list(array) if array.ndim == 1 else series.to_list()
    if _is_pandas(frame):
        cells = [None if missing else cell for cell, missing in zip(cells, series.isna().tolist(), strict=True)]
    text = Texts.of(map(spelled, cells))
    return cells if LIST_CELL in text.distinct else text
