"""Parquet: one instance a row, in one file or in a folder of partitions."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from milcli.io.files import InputFile
from milcli.io.formats.parquet.cells import cells_of, is_vector
from milcli.io.formats.parquet.file import batches, batches_within, opened
from milcli.io.layout import Reading
from milcli.io.roles import Header
from milcli.io.rows import Rows, Texts
from milcli.io.selection import named_selection
from milcli.io.text_table import TextTable
from milcli.io.typed import Cells, as_texts, typed_rows
from milcli.progress import track

BATCH_VALUES = 1 << 20
BATCH_ROWS = 1 << 16
_LONG = 8  # batches that are worth a progress bar


def read(file: InputFile, reading: Reading) -> Iterator[Rows]:
    with opened(file) as parquet:
        stored = parquet.schema_arrow.names
        keys = {key: value for key, value in _partition_keys(file).items() if key not in stored}
        widths = _widths(parquet)
        header = Header([name.strip() for name in [*stored, *keys]], file.name, widths=widths)
        selection = named_selection(header, reading, needs_bag=is_partition(file) or file.bag is None)
        needed = sorted(column for column in {*selection.columns, *selection.text_columns} if column < len(stored))
        size = min(BATCH_ROWS, 1 + BATCH_VALUES // (1 + sum(widths.get(column, 1) for column in needed)))
        constants = dict(enumerate(keys.values(), len(stored)))
        start = 1
        found = batches_within(parquet, [stored[column] for column in needed], size)
        for batch in _tracked(found, parquet.metadata.num_rows // size):
            lines = np.arange(start, start + batch.num_rows)
            rows = typed_rows(selection, file.name, lines, partial(_column, batch, stored, constants))
            yield replace(rows, dataset=file.folder).in_bag(file.bag)
            start += batch.num_rows


def read_table(file: InputFile, reading: Reading, is_known: Callable[[str], bool]) -> TextTable:
    with opened(file) as parquet:
        names = parquet.schema_arrow.names
        rows: list[list[str]] = []
        for batch in batches(parquet, names, BATCH_ROWS):
            columns = [as_texts(cells_of(column), reading.multi_label).array() for column in batch.columns]
            rows += map(list, zip(*columns, strict=True))
    return TextTable.of(file.name, [name.strip() for name in names], file.name, enumerate(rows, 1), "\t")


def is_partition(file: InputFile) -> bool:
    """Whether it is evidently a piece of a larger table, so that its name is no bag's id."""
    is_numbered = re.fullmatch(r"part[-_.]\d.*\.parquet", Path(file.path).name) is not None
    return file.folder is not None and (is_numbered or bool(_partition_keys(file)))


def _tracked(found: Iterator[Any], expected: int) -> Iterator[Any]:
    """Short row groups make more batches than expected."""
    if expected >= _LONG:
        yield from track(islice(found, expected), "Reading rows", expected)
    yield from found


def _partition_keys(file: InputFile) -> dict[str, str]:
    """A partition's folders are named `column=value`."""
    folders = Path(file.path).relative_to(file.folder).parent.parts if file.folder else ()
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {unquote(key): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for key, value in pairs}


def _widths(parquet: Any) -> dict[int, int]:
    """The length of the first list in each column of lists of numbers."""
    widths = {}
    for position, field in enumerate(parquet.schema_arrow):
        if is_vector(field.type):
            for batch in batches(parquet, [field.name], 64):
                if width := next(filter(None, batch.column(0).value_lengths().to_pylist()), 0):
                    widths[position] = width
                    break
    return widths


def _column(batch: Any, names: Sequence[str], constants: dict[int, str], column: int) -> Cells:
    if column in constants:
        return Texts.repeated(constants[column], batch.num_rows)
    return cells_of(batch.column(names[column]))
