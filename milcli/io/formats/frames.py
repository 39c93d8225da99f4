"""pandas and polars frames. Neither library is imported here."""

from dataclasses import replace
from typing import Any

import numpy as np

from milcli.data.arrays import blocks
from milcli.errors import InputError, Place
from milcli.io.cells.arrow import Arrow, arrow_of
from milcli.io.formats.sheet import Batch, Sheet


def is_frame(data: Any) -> bool:
    return hasattr(type(data), "columns") and hasattr(data, "to_numpy")


def has_names(frame: Any) -> bool:
    """Whether the columns have real names, and not those that pandas and polars give to a bare matrix."""
    names = list(frame.columns)
    return names not in (list(range(len(names))), [f"column_{number}" for number in range(len(names))])


def sheet_of(frame: Any, source: str, only_features: bool = False) -> Sheet:
    """Make a sheet of the frame. The named levels of a pandas index become columns, except with `only_features`."""
    if not len(frame):
        raise InputError(f"{source}: it has no rows. Give it one row per instance, and at least one.")
    if hasattr(type(frame), "iloc"):
        levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(levels) if levels and not only_features else frame
        arrays = [_of_pandas(series) for _, series in frame.items()]
    else:
        arrays = [
            arrow_of(each.to_list()) if str(each.dtype) == "Object" else each.rechunk().to_arrow() for each in frame
        ]
    whole = Batch(source, np.arange(len(frame)) + 1, dict(enumerate(arrays)))
    kinds = {column: "category" for column, array in enumerate(arrays) if hasattr(array, "dictionary")}
    sheet = Sheet.of(
        list(map(str, frame.columns)),
        whole,
        kinds=kinds,
        dtypes={column: _dtype(array) for column, array in enumerate(arrays)},
        where=Place(source),
    )
    batches = (
        Batch(source, whole.lines[rows], {column: array[rows] for column, array in enumerate(arrays)})
        for rows in blocks(len(frame), len(arrays) // 4 + 4)
    )
    return replace(sheet, batches=lambda *_: batches)


def _dtype(array: Arrow) -> str:
    name = str(getattr(array.type, "value_type", array.type))
    if "int" in name:
        return "int"
    return {"float": "float", "double": "float", "bool": "bool"}.get(name, "str")


def _of_pandas(series: Any) -> Arrow:
    import pyarrow as pa

    if str(series.dtype).startswith("period"):
        series = series.dt.to_timestamp()
    elif str(series.dtype) == "category" and series.cat.categories.dtype.kind == "O":
        series = series.cat.rename_categories(str)  # such as the intervals of `pandas.cut`
    try:
        array = pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # objects of several types
        return arrow_of([None if missing else cell for cell, missing in zip(series, series.isna(), strict=True)])
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
