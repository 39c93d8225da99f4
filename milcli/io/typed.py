"""Tables whose columns have types, as in Parquet and in frames -> rows."""

import math
from collections import defaultdict
from collections.abc import Callable
from datetime import date, time, timedelta
from typing import Any

import numpy as np

from milcli.data.arrays import Array
from milcli.errors import InputError, quoted
from milcli.io.dates import microseconds
from milcli.io.label_cells import list_cell, list_refusal
from milcli.io.numbers import Numbers
from milcli.io.rows import LIST_CELL, OBJECT_CELL, Rows, Texts, place
from milcli.io.selection import Selection
from milcli.io.stored import float_type

# Text; or numbers, datetime64 or timedelta64 (rows,); or vectors (rows, width); or Python's lists, or None for each.
Cells = Texts | Array | list[Any]


def typed_rows(selection: Selection, source: str, lines: Array, cells_of: Callable[[int], Cells]) -> Rows:
    """`cells_of` gives a column by its position. Features keep their precision."""
    numbers = Numbers(selection.reading, "\t")
    locate = selection.locator(source, lines)
    features_of = defaultdict(list)
    for feature, column in enumerate(selection.columns):
        features_of[column].append(feature)
    arrays, words, dates = {}, {}, {}
    for column, features in features_of.items():
        cells = cells_of(column)
        if isinstance(cells, list):
            cells = _vectors(cells, selection.titles[column], lambda row: place(source, lines[row]))
        if isinstance(cells, Texts):
            parsed, found = numbers.read_column(cells, features[0], locate)
            if not np.isnan(parsed).all():
                arrays[column] = parsed
            if found is not None:
                words[features[0]] = found
        elif cells.dtype.kind == "M":
            dates[features[0]] = microseconds(cells)
        elif cells.dtype.kind == "m":
            arrays[column] = cells / np.timedelta64(1, "D")
        else:
            arrays[column] = cells
    dtype = float_type(np.result_type(*{array.dtype for array in arrays.values()} or {np.dtype(float)}))
    transposed = np.full((len(selection.columns), len(lines)), np.nan, dtype)
    for column, array in arrays.items():
        features = features_of[column]
        if array.ndim == 2:
            _check_width(array.shape[1], selection, column, place(source, lines[0]))
            array = array.T[[selection.items[feature] for feature in features]]
        transposed[features] = array
    rows = Rows(source, lines, np.ascontiguousarray(transposed.T), selection.features, {}, words, dates)
    text = {column: _role_cells(cells_of(column), column, selection, rows) for column in selection.text_columns}
    return selection.completed(rows, text, numbers)


def _vectors(cells: list[Any], title: str, place_of: Callable[[int], str]) -> Texts | Array:
    """Lists of numbers as a matrix, in which a list that is absent is a row of missing values."""
    present = [row for row, cell in enumerate(cells) if cell is not None]
    if not present:
        return Texts.repeated("", len(cells))
    width = vector_width(cells[present[0]])
    if not width:
        return as_texts(cells)
    for row in present:
        if vector_width(cells[row]) != width:
            raise InputError(
                f"{place_of(row)}: {quoted(title)} is not a list of {width:,} numbers, as it is in other rows. "
                "Give each row the same."
            )
    stacked = np.array([cells[row] for row in present])
    dtype = float if stacked.dtype == object else float_type(stacked.dtype)
    matrix = np.full((len(cells), width), np.nan, dtype)
    matrix[present] = stacked
    return matrix


def vector_width(cell: Any) -> int:
    """The length of a list of numbers, and 0 for anything else."""
    if isinstance(cell, np.ndarray):
        return len(cell) if cell.ndim == 1 and cell.dtype.kind in "biuf" else 0
    if not isinstance(cell, list | tuple):
        return 0
    numeric = all(issubclass(kind, int | float | np.number | None) for kind in set(map(type, cell)))
    return len(cell) if numeric else 0


def _check_width(width: int, selection: Selection, column: int, where: str) -> None:
    if width != selection.widths.get(column):
        raise InputError(
            f"{where}: the lists in {quoted(selection.titles[column])} change their length, to {width:,}. "
            "Give each row the same."
        )


def _role_cells(cells: Cells, column: int, selection: Selection, rows: Rows) -> Texts:
    title = selection.titles[column]
    is_label = column == selection.roles.get("label")
    text = as_texts(cells, join_lists=is_label and selection.reading.multi_label)
    for code, cell in enumerate(text.distinct):
        if cell in (LIST_CELL, OBJECT_CELL):
            where = rows.place(text.first_row(code))
            if is_label and cell == LIST_CELL:
                raise list_refusal(where, title)
            raise InputError(f"{where}: {quoted(title)} holds a list or an object. Give one word or number.")
    return text


def as_texts(cells: Cells, join_lists: bool = False) -> Texts:
    """The cells as a CSV file would have them."""
    if isinstance(cells, Texts):
        return cells.mapped(str.strip)
    if isinstance(cells, list) or cells.ndim == 2:
        if join_lists:
            return Texts.of("" if cell is None else _joined(cell) for cell in cells)
        return Texts.of(spelled(cell).strip() for cell in cells)
    distinct, codes = np.unique(cells, return_inverse=True)
    if cells.dtype.kind in "iu":
        return Texts(list(map(str, distinct.tolist())), codes.astype(np.int32))
    return Texts.of(map(spelled, distinct))[codes]


def _joined(cell: Any) -> str:
    return list_cell(map(spelled, cell)) if spelled(cell) == LIST_CELL else spelled(cell)


def spelled(value: Any) -> str:
    """One value as text: 7 for 7.0, a date in ISO form, and "" for what is missing."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, np.datetime64):
        return "" if np.isnat(value) else str(np.datetime_as_string(value, "auto"))
    if isinstance(value, date | time):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, timedelta):
        return spelled(value / timedelta(days=1))
    if isinstance(value, list | tuple | set | np.ndarray):
        return LIST_CELL
    return OBJECT_CELL if isinstance(value, dict | bytes) else str(value)
