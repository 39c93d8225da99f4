"""One instance a row. Clean blocks go straight to `numpy.loadtxt`, and the rest cell by cell."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

import numpy as np

from milcli.data.labels import evident_sign
from milcli.errors import InputError, quoted, warn
from milcli.io.files import Block, EmptyFileError, InputFile
from milcli.io.formats.delimited.table import CsvFile, clean, open_csv
from milcli.io.layout import Reading
from milcli.io.limits import MAX_FEATURES
from milcli.io.numbers import Numbers, is_text
from milcli.io.roles import Header
from milcli.io.rows import Rows, Texts, counted, numbering, place
from milcli.io.selection import Selection, named_selection, numbered_selection
from milcli.io.text_table import TextTable, role_names

_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average"}


def read(file: InputFile, reading: Reading) -> Iterator[Rows]:
    one_bag = file.bag is not None
    table = open_csv(file.name, file.blocks(reading), reading, role_names(reading), one_bag)
    selection = _select(table, reading, one_bag)
    batches: Iterator[Rows] = (rows.in_bag(file.bag) for rows in _read_blocks(table, selection, reading))
    if not table.has_header and not one_bag and reading.wanted is None:
        batches = _doubting_positions(batches, reading)
    last = None
    for last in batches:
        yield last
    if last is None:
        raise EmptyFileError(f"{table.where}: a header, but no rows of data. Check the step that wrote the file.")
    *before, final = last.text["bag"][-2:].array()
    if final.lower() in _SUMMARIES and final not in (*before, file.bag):
        raise InputError(f"{last.place(-1)}: {quoted(final)} looks like a row of totals. Remove or rename it.")


def read_table(file: InputFile, reading: Reading, is_known: Callable[[str], bool]) -> TextTable:
    table = open_csv(file.name, file.blocks(reading), reading, is_known)
    records = ((line, list(map(clean, cells))) for block in table.blocks for line, cells in table.records(block))
    return TextTable.of(file.name, table.names, table.where, records, table.delimiter)


def _select(table: CsvFile, reading: Reading, one_bag: bool) -> Selection:
    if table.has_header:
        return named_selection(Header(table.names, table.where), reading, needs_bag=not one_bag)
    if reading.layout.header and reading.hints.header and not one_bag:
        raise InputError(
            f"{table.where}: this line is not a header with a bag column. Use --no-header if it is data "
            "(bag first, label last), or name the column with --bag-column."
        )
    second_is_text = all(is_text("".join(cells[1:2])) for _, cells in table.sample)
    return numbered_selection(len(table.names), second_is_text, reading, table.where, one_bag)


def _read_blocks(table: CsvFile, selection: Selection, reading: Reading) -> Iterator[Rows]:
    sample = [record for record in table.sample if len(record[1]) >= len(table.names)]
    numbers = Numbers(reading, table.delimiter, selection.number_cells(sample))
    first_row = sample[0][1] if sample else [""] * len(table.names)
    wordy = {feature for feature, column in enumerate(selection.columns) if first_row[column][:1].isalpha()}
    for block in table.blocks:
        fast = _read_fast(table, block, selection, numbers, wordy)
        for rows in [fast] if fast else _read_exactly(table, block, selection, numbers):
            wordy.update(rows.words)
            yield rows


def _read_fast(table: CsvFile, block: Block, selection: Selection, numbers: Numbers, wordy: set[int]) -> Rows | None:
    """The rows if each line is one clean record in which only the `wordy` features have text; otherwise None."""
    lines, width = block.lines, len(table.names)
    if not lines or not lines[0].strip() or lines[-1].count('"') % 2:
        return None
    if numbers.mark != "." and any("." in line for line in lines):
        return None
    if max(map(len, lines)) > MAX_FEATURES and any(line.count(table.delimiter) >= width for line in lines):
        return None  # do not parse millions of cells only to find that there are too many
    # A text cell is parsed to its number among the distinct cells of its column.
    numeric = {column for feature, column in enumerate(selection.columns) if feature not in wordy}
    distinct = {column: numbering() for column in set(range(width)) - numeric}
    converters: Any = {column: cells.__getitem__ for column, cells in distinct.items()}
    try:
        parsed = np.loadtxt(
            lines, delimiter=table.delimiter, comments=None, quotechar='"', converters=converters, ndmin=2
        )
    except ValueError:
        return None
    if parsed.shape != (len(lines), width) or any(any(distinct[column]) for column in selection.blank):
        return None
    text = {}
    for column in [*selection.text_columns, *(selection.columns[feature] for feature in wordy)]:
        cells = list(map(clean, distinct[column]))
        if '"' in "".join(cells) or (table.has_header and table.names[column].lower() in map(str.lower, cells)):
            return None  # quoting that `loadtxt` may read differently, or a repeated header
        text[column] = Texts.of(cells)[parsed[:, column].astype(np.int64)]
    if not numeric and any("" in cells.distinct for cells in text.values()):
        return None  # it may be an empty row
    source, numbered = table.part(block.start), block.start + np.arange(len(lines))
    values, words = parsed.take(selection.columns, axis=1), {}
    for feature in sorted(wordy):
        column = selection.columns[feature]
        values[:, feature], found = numbers.read_column(text[column], feature, selection.locator(source, numbered))
        if found is not None:
            words[feature] = found
    return selection.completed(Rows(source, numbered, values, selection.features, {}, words), text, numbers)


def _read_exactly(table: CsvFile, block: Block, selection: Selection, numbers: Numbers) -> Iterator[Rows]:
    records = table.records(block)
    for line, cells in records:
        for column in selection.blank:
            if cells[column].strip():
                raise InputError(
                    f"{place(table.source, line)}: column {column + 1} holds {quoted(cells[column])} but has "
                    f"no name. Name it in the header, or drop it with --ignore-column {column + 1}."
                )
    for part, its_records in groupby(records, lambda record: table.part(record[0])):
        yield selection.read(part, list(its_records), numbers, clean)


def _doubting_positions(batches: Iterator[Rows], reading: Reading) -> Iterator[Rows]:
    """Without a header, warn where the first column does not look like bag ids, or the last like labels."""
    bags: set[str] = set()
    labels: set[str] = set()
    source = ""
    for rows in batches:
        source = source or rows.source
        if len(bags) < 1000:
            bags.update(rows.text["bag"].distinct)
        if "label" in rows.text and len(labels) < 1000:
            labels.update(filter(None, rows.text["label"].distinct))
        yield rows
    ids_like_labels = len(bags) == 2 and {evident_sign(bag) for bag in bags} == {True, False}
    odd_labels = len(labels) > len(bags) + 1 or (len(labels) == 1 and len(bags) > 1)
    if (ids_like_labels and not reading.layout.bag_column) or (odd_labels and not reading.layout.label_column):
        ids, classes = (counted(len(bags), "bag"), counted(len(labels), "distinct label"))
        warn(
            f"{source}: without a header the bag is first and the label last, which gives {ids} with {classes}. "
            "If they stand elsewhere, give their positions with --bag-column and --label-column."
        )
