"""CSV: one instance a row. Clean blocks go straight to `numpy.loadtxt`, and the rest cell by cell."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import numpy as np

from milcli.errors import InputError, quoted
from milcli.readers.columns import Columns, named_columns, numbered_columns
from milcli.readers.files import Block
from milcli.readers.layout import Reading
from milcli.readers.limits import MAX_FEATURES
from milcli.readers.numbers import Numbers, acceptable, is_text
from milcli.readers.rows import Rows, numbering, place, texts
from milcli.readers.table import Table, clean, open_table

_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}


def read_csv(source: str, blocks: Iterable[Block], reading: Reading, bag: str | None = None) -> Iterator[Rows]:
    """`bag` is the id of a file that is one bag of a folder, and so needs no column of ids."""
    table, columns = _open(source, blocks, reading, one_bag=bag is not None)
    sample = [record for record in table.sample if len(record[1]) >= len(table.names)]
    numbers = Numbers(reading, table.delimiter, columns.feature_cells(sample))
    last = None
    for block in table.blocks:
        fast = _read_fast(table, block, columns, numbers, reading)
        for last in [fast] if fast else _read_exactly(table, block, columns, numbers):
            if bag is not None:
                last.text.setdefault("bag", texts([bag]).repeat(len(last)))
            yield last
    if last is None:
        raise InputError(f"{table.where}: a header, but no rows of data. Check the step that wrote the file.")
    *before, final = last.text["bag"][-2:]
    if final.lower() in _SUMMARIES and final not in (*before, bag):
        raise InputError(f"{last.place(-1)}: {quoted(final)} looks like a row of totals. Remove or rename it.")


def _open(source: str, blocks: Iterable[Block], reading: Reading, one_bag: bool) -> tuple[Table, Columns]:
    table = open_table(source, blocks, reading)
    if table.has_header:
        return table, named_columns(table.names, reading, table.where, one_bag=one_bag)
    if reading.layout.header and reading.hints.header and not one_bag:
        raise InputError(
            f"{table.where}: this line is not a header with a bag column. Use --no-header if it is data "
            "(bag first, label last), or name the column with --bag-column."
        )
    second_is_text = all(is_text("".join(cells[1:2])) for _, cells in table.sample)
    return table, numbered_columns(len(table.names), second_is_text, reading, table.where, one_bag)


def _read_fast(table: Table, block: Block, columns: Columns, numbers: Numbers, reading: Reading) -> Rows | None:
    """The rows if each line is one clean record, and otherwise None."""
    lines, width = block.lines, len(table.names)
    if not lines or not lines[0].strip() or lines[-1].count('"') % 2:
        return None
    if numbers.mark != "." and any("." in line for line in lines):
        return None
    if max(map(len, lines)) > MAX_FEATURES and any(line.count(table.delimiter) >= width for line in lines):
        return None  # do not parse millions of cells only to find that there are too many
    # A text cell is parsed to its number among the distinct cells of its column.
    distinct = {column: numbering() for column in set(range(width)) - set(columns.features)}
    converters: Any = {column: cells.__getitem__ for column, cells in distinct.items()}
    try:
        parsed = np.loadtxt(
            lines, delimiter=table.delimiter, comments=None, quotechar='"', converters=converters, ndmin=2
        )
    except ValueError:
        return None
    if parsed.shape != (len(lines), width):
        return None
    values = parsed.take(columns.features, axis=1)
    if not acceptable(values, reading).all() or any(any(distinct[column]) for column in columns.blank):
        return None
    text = {}
    for role, column in columns.roles.items():
        cells = list(map(clean, distinct[column]))
        if '"' in "".join(cells) or (table.has_header and table.names[column].lower() in map(str.lower, cells)):
            return None  # quoting that `loadtxt` may read differently, or a repeated header
        text[role] = texts(cells)[parsed[:, column].astype(np.int64)]
    numbered = block.start + np.arange(len(lines))
    return Rows(table.part(block.start), numbered, values, columns.feature_names, text)


def _read_exactly(table: Table, block: Block, columns: Columns, numbers: Numbers) -> Iterator[Rows]:
    records = table.records(block)
    for line, cells in records:
        for column in columns.blank:
            if cells[column].strip():
                raise InputError(
                    f"{place(table.source, line)}: column {column + 1} holds {quoted(cells[column])} but has "
                    f"no name. Name it in the header, or drop it with --ignore-column {column + 1}."
                )
    for part, its_records in groupby(records, lambda record: table.part(record[0])):
        yield columns.rows(part, list(its_records), numbers, clean)
