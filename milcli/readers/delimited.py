"""CSV: one instance a row. Clean blocks go straight to `numpy.loadtxt`, and the rest cell by cell."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from milcli.errors import InputError
from milcli.readers.columns import Columns, Record, named_columns, numbered_columns
from milcli.readers.files import Block
from milcli.readers.layout import Layout, Reading
from milcli.readers.numbers import Numbers, acceptable
from milcli.readers.rows import Rows, numbering, place, quoted, texts
from milcli.readers.table import Table, clean, header_row, open_table


def read_csv(
    source: str, blocks: Iterable[Block], reading: Reading, bag: str | None = None
) -> Iterator[Rows]:
    """`bag` is the id of a file that is one bag of a folder, and so needs no column of ids."""
    table, columns = _open(source, blocks, reading, one_bag=bag is not None)
    sample = [record for record in table.sample if len(record[1]) >= len(table.names)]
    numbers = Numbers(reading, table.delimiter, columns.feature_cells(sample))
    empty = True
    for block in table.blocks:
        rows = _read_fast(table, block, columns, numbers, reading)
        if rows is None:
            if not (records := table.records(block)):
                continue
            _check_blank(source, records, columns)
            rows = columns.rows(source, records, numbers, clean)
        if bag is not None:
            rows.text.setdefault("bag", texts([bag]).repeat(len(rows)))
        empty = False
        yield rows
    if empty:
        raise InputError(f"{table.where}: a header, but no rows of data. Check the step that wrote the file.")


def _open(source: str, blocks: Iterable[Block], reading: Reading, one_bag: bool) -> tuple[Table, Columns]:
    def find_header(rows: Sequence[list[str]], is_known: Callable[[str], bool]) -> int | None:
        header = header_row(rows, is_known) if reading.layout.header else None
        return header

    table = open_table(source, blocks, reading, find_header)
    if table.has_header:
        if not reading.hints.header:
            reading = replace(reading, remembered=Layout())  # those positions were of another layout
        return table, named_columns(table.names, reading, table.where, one_bag=one_bag)
    if reading.layout.header and reading.hints.header and not one_bag:
        raise InputError(
            f"{table.where}: this line is not a header with a bag column. Use --no-header if it is data "
            "(bag first, label last), or name the column with --bag-column."
        )
    first_row = table.sample[0][1][: len(table.names)]
    return table, numbered_columns(first_row, reading, table.where, one_bag)


def _read_fast(
    table: Table, block: Block, columns: Columns, numbers: Numbers, reading: Reading
) -> Rows | None:
    """The rows if each line is one clean record, and otherwise None."""
    lines, width = block.lines, len(table.names)
    if not lines or not lines[0].strip() or lines[-1].count('"') % 2:
        return None
    if numbers.mark != "." and any("." in line for line in lines):
        return None
    if any(len(line) > 1 << 20 and line.count(table.delimiter) != width - 1 for line in lines[-3:]):
        return None
    # A text cell is parsed to its number among the distinct cells of its column.
    distinct = {column: numbering() for column in set(range(width)) - set(columns.features)}
    converters = {column: cells.__getitem__ for column, cells in distinct.items()}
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
        if table.names[column] in cells and table.has_header or '"' in "".join(cells):
            return None  # a repeated header, or quoting that `loadtxt` reads differently
        text[role] = texts(cells)[parsed[:, column].astype(np.int64)]
    return Rows(table.source, block.start + np.arange(len(lines)), values, columns.feature_names, text)


def _check_blank(source: str, records: list[Record], columns: Columns) -> None:
    for line, cells in records:
        for column in columns.blank:
            if cells[column].strip():
                raise InputError(
                    f"{place(source, line)}: column {column + 1} holds {quoted(cells[column])} but has no name. "
                    f"Name it in the header, or drop it with --ignore-column {column + 1}."
                )
