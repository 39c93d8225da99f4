"""CSV and TSV. Arrow parses the blocks in which each line is one row, and Python's `csv` parses the others."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice, takewhile
from statistics import median_high
from typing import Any

import numpy as np

from milcli.errors import InputError, Place
from milcli.io.cells.arrow import texts_in
from milcli.io.cells.formulas import unguarded
from milcli.io.cells.numbers import Notation, is_number
from milcli.io.formats.files import Block, InputFile
from milcli.io.formats.records import Record, Records, announced
from milcli.io.formats.sheet import HEAD_ROWS, Batch, Sheet
from milcli.io.layout import Reading
from milcli.io.limits import MAX_CELL, MAX_FEATURES, check_count
from milcli.preprocessing.matching import name_key

WIDE_ROWS = 400  # a wide table's blocks are joined until they have this many, since each column of a block has a cost
_MOST_JOINED = 1 << 23  # characters
_BLANKS = ["", "NA", "N/A", "#N/A", "NaN", "nan", "null", "NULL", "?", "\\N"]


def read(file: InputFile, reading: Reading) -> Iterator[Sheet]:
    is_known = file.is_known or reading.is_known
    blocks = file.blocks(reading)
    block = next(blocks)
    number, first_line = next(block.numbered())
    if stated := announced(block.from_line(number).text.partition("\n")[0]):
        block = block.from_line(number + 1)
    block = _without_comments(block, stated or reading.layout.delimiter, reading.layout.header, is_known)
    delimiter = stated or _find_delimiter(block, reading.layout.delimiter, is_known)
    sample = [(line, cells) for line, cells in islice(_split(file.name, block, delimiter), HEAD_ROWS) if cells]
    if not sample:
        cause = "a quote is never closed" if '"' in first_line else "there are no rows of data"
        raise InputError(f"{Place(file.name, number)}: {cause}. Check the step that wrote the file.")
    records = Records(file, sample, reading, lambda line: block.from_line(line).text.startswith('"'))
    notation = Notation.of(reading, delimiter)
    parser = _Parser(records, chain([block.from_line(records.first_line)], blocks), delimiter, notation)

    def batches(needed: list[int], numeric: list[int]) -> Iterator[Batch]:
        if numeric:
            notation.learn(cell for column in numeric[:200] for cell in records.header.head(column))
        return parser.batches(needed, numeric)

    yield Sheet(records.header, batches, notation)


class _Parser:
    def __init__(self, records: Records, blocks: Iterator[Block], delimiter: str, notation: Notation) -> None:
        self._records, self._blocks, self._delimiter, self._notation = records, blocks, delimiter, notation

    def batches(self, needed: list[int], may_be_numbers: list[int]) -> Iterator[Batch]:
        first_row, plain = self._records.first_row, re.compile(self._plain)
        numeric = {column for column in may_be_numbers if plain.match(first_row[column])}  # so far
        for block in self._blocks:
            while block.stop - block.start < WIDE_ROWS and len(block.text) < _MOST_JOINED:
                if (following := next(self._blocks, None)) is None:
                    break
                block = block.followed_by(following)
            if batch := self._parsed(block, needed, numeric):
                yield batch
            else:
                yield from self._records.batches(self._tidied(block), needed)

    @property
    def _plain(self) -> str:
        """A regular expression for the cells that Arrow reads as a number or a blank."""
        mark = self._notation.mark or ".,"
        return rf"^\s*([-+]?(\d+[{mark}]?\d*|[{mark}]\d+)([eE][-+]?\d+)?|{'|'.join(map(re.escape, _BLANKS))})\s*$"

    def _parsed(self, block: Block, needed: list[int], numeric: set[int]) -> Batch | None:
        """Parse the block with Arrow. Return None if that might not give one row per line, read as `csv` would."""
        text, names = block.text.rstrip("\n"), self._records.header.names
        if self._needs_tidying(text):
            return None
        data = block.text.encode()
        columns = self._columns(data, needed, numeric)
        if columns is None and numeric and (columns := self._columns(data, needed, None)):
            from pyarrow import compute

            plain = self._plain
            numeric -= {
                at for at in numeric if not compute.all(compute.match_substring_regex(columns[at], plain)).as_py()
            }
        blank_lines = len(block.text) - len(text) - 1  # at the end
        if not columns or len(columns[needed[0]]) != block.stop - block.start - blank_lines:
            return None
        column = min(needed, key=lambda column: (column in numeric, not names[column]))
        if column not in numeric or columns[column].null_count:
            cells = texts_in(columns[column]).distinct  # an empty row, or a repeated header, shows in any column
            if "" in cells or (names[column] and name_key(names[column]) in map(name_key, cells)):
                return None
        return Batch(self._records.part(block.start), block.start + np.arange(len(columns[needed[0]])), columns)

    def _needs_tidying(self, text: str) -> bool:
        """Whether Arrow would misread the text. It keeps spaces and apostrophes, and accepts an unclosed quote."""
        start = rf"(?m)(^|{re.escape(self._delimiter)})"
        has_loose_quote = '"' in text and ' "' in text and re.search(start + ' +"', text)
        has_guard = "'" in text and re.search(r"'[ =+\-@\t]", text) and re.search(start + r""""?'+[ =+\-@\t]""", text)
        is_aligned = self._delimiter == " " and re.search(r"(?m)  |^ ", text)
        is_open = text[text.rfind("\n") + 1 :].count('"') % 2
        return bool(has_loose_quote or has_guard or is_aligned or is_open) or not self._delimiter.isascii()

    def _columns(self, data: bytes, needed: list[int], numeric: set[int] | None) -> dict[int, Any] | None:
        """Parse the `numeric` columns as numbers and the others as coded text. If it is None, all are plain text."""
        import pyarrow as pa
        from pyarrow import csv as arrow_csv

        names = list(map(str, range(len(self._records.header.names))))
        text = pa.string() if numeric is None else pa.dictionary(pa.int32(), pa.string())
        types = {names[column]: pa.float64() if numeric and column in numeric else text for column in needed}
        with suppress(pa.ArrowInvalid):
            table = arrow_csv.read_csv(
                pa.BufferReader(data),
                arrow_csv.ReadOptions(use_threads=False, block_size=len(data) + 2, column_names=names),
                arrow_csv.ParseOptions(delimiter=self._delimiter, newlines_in_values=True),
                arrow_csv.ConvertOptions(
                    check_utf8=False,
                    column_types=types,
                    null_values=_BLANKS,
                    decimal_point=self._notation.mark or "~",  # until the mark is known, only whole numbers are plain
                    include_columns=list(types),
                ),
            )
            batches = table.to_batches()
            if table.num_rows and len(batches) == 1:
                return dict(zip(needed, batches[0].columns, strict=True))
        return None

    def _tidied(self, block: Block) -> list[Record]:
        """Parse the block with `csv`. If it ends inside a quote, the next block is read too."""
        source = self._records.source
        found = list(_split(source, block, self._delimiter))
        while found and found[-1][1] is None:
            line, _ = found.pop()
            if (following := next(self._blocks, None)) is None:
                raise InputError(f"{Place(source, line)}: a quote is never closed. Close or remove it.")
            block = block.from_line(line).followed_by(following)
            found += _split(source, block, self._delimiter)
        if len(self._records.header.names) == 1:  # here an empty line is a row whose one cell is blank
            filled = {line for line, _ in found}
            lines = enumerate(block.text.rstrip("\n").split("\n"), block.start)
            is_flat = not any("\n" in cells[0] for _, cells in found if cells)
            found += [(line, [""]) for line, text in lines if line not in filled and (is_flat or text == '""')]
            found.sort(key=lambda record: record[0])
        has_guards = "'" in block.text
        return [(line, list(map(unguarded, cells)) if has_guards else cells) for line, cells in found if cells]


def _split(source: str, block: Block, delimiter: str) -> Iterator[tuple[int, list[str] | None]]:
    """Yield the records that are not blank, with their cells stripped. An unclosed quote gives None for cells."""
    lines = [line + "\n" for line in block.text.split("\n")]
    for number, line in enumerate(lines, block.start):
        if len(line) > MAX_FEATURES:
            check_count(line.count(delimiter), Place(source, number))
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    first = 0
    try:
        for cells in reader:
            if cells and reader.line_num == len(lines):
                yield block.start + first, None
            elif any(stripped := list(map(str.strip, cells))):
                if reader.line_num > first + 1:  # a strict reader refuses stray quotes, which would hide whole rows
                    own_lines = lines[first : reader.line_num]
                    next(csv.reader(own_lines, delimiter=delimiter, skipinitialspace=True, strict=True))
                yield block.start + first, stripped
            first = reader.line_num
    except csv.Error as error:
        cause = "a cell runs on into later lines"
        if "limit" in str(error):
            cause = f"a cell of over {csv.field_size_limit():,} characters"
        raise InputError(
            f"{Place(source, block.start + first)}: {cause}. "
            "Look for a quote that is never closed, or name the separator with --delimiter."
        ) from None


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))


def _without_comments(block: Block, delimiter: str | None, header: bool, is_known: Callable[[str], bool]) -> Block:
    """Drop the first lines that start with # or %, but not such a header or row as `#bag,label` or `#12,1,0.5`."""
    marked = list(takewhile(lambda line: line[1][0] in "#%", block.numbered()))
    rest = block.from_line(marked[-1][0] + 1) if marked else block
    following = next(rest.numbered(), None)
    if not marked or following is None:
        return block
    mark = delimiter or _find_delimiter(rest, None, is_known)
    first_row = _cells(following[1], mark)
    may_be_header = header and not any(map(is_known, first_row))
    for number, line in reversed(marked):
        cells = _cells(line, mark)
        is_header = may_be_header and number == marked[-1][0] and any(map(is_known, cells))
        is_row = len(cells) == len(first_row) and (may_be_header or any(map(is_number, cells)))
        if not is_header and not is_row:
            return block.from_line(number + 1)
    return block


def _find_delimiter(block: Block, given: str | None, is_known: Callable[[str], bool]) -> str:
    """Choose the mark that separates a known column name, and that splits the rows into the most numbers.

    A library that finds dialects would add half to the time of a small prediction.
    """
    lines = [line[:20_000] for _, line in islice(block.numbered(), HEAD_ROWS)]

    def merit(mark: str) -> tuple[bool, bool, float]:
        if not any(mark in line for line in lines):
            return False, False, 0
        rows = [_cells(line, mark) for line in lines]
        words = {cell for cells in rows if len(cells) > 1 for cell in set(cells) if not cell[-1:].isdigit()}
        data = [cells[:40] for cells in rows[len(rows) // 2 :][:10]]
        cuts = median_high(map(len, data)) > 1
        numbers = sum(map(is_number, chain(*data))) / sum(map(len, data))
        return any(map(is_known, words)), cuts, numbers if cuts else 0

    merits = {mark: merit(mark) for mark in dict.fromkeys([given or ",", *",\t;|"])}
    best = max(merits, key=merits.__getitem__)
    if given and merits[given][:2] >= merits[best][:2] and merits[given][1]:
        return given
    is_one_column = bool(lines) and is_known(lines[0].strip('"'))
    return " " if not any(merits[best]) and merit(" ")[1] and not is_one_column else best
