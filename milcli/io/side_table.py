"""Tables of labels or splits, which are held whole and as text."""

import os
from collections.abc import Callable
from typing import Any

from milcli.errors import FRAME, InputError
from milcli.io.formats import opened
from milcli.io.formats.files import InputFile
from milcli.io.formats.frames import is_frame
from milcli.io.formats.sheet import Sheet
from milcli.io.layout import Reading
from milcli.io.load import Draft, Loader
from milcli.io.table import Table


def side_table(source: Any, reading: Reading, draft: Draft, is_known: Callable[[str], bool] | None = None) -> Table:
    """Read a table of labels or splits from a path or a frame."""
    frame = source if is_frame(source) else None
    name = os.fspath(source) if frame is None else f"{FRAME} of labels"
    file, contents = opened(InputFile(name, is_known=is_known, is_side_table=True, frame=frame), reading)
    loader = Loader(reading, draft, as_text=True)
    for sheet in contents:
        if not isinstance(sheet, Sheet) or sheet.is_whole:
            raise InputError(
                f"{file.name}: labels and splits are not read from this format. Give CSV, xlsx or Parquet."
            )
        for rows in loader.rows(file, sheet):
            loader.add(file, rows)
    if not loader.count:
        raise InputError(f"{file.name}: a header, but no rows. Check the step that wrote the file.")
    table = loader.table(file.name)
    return Table.of(table.source, table.where, table.fields, list(map(table.cells, range(len(table.fields)))))
