"""Rows of text as people save them, in CSV or a workbook -> a header, and batches whose rows are all as wide."""

import re
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from statistics import median_high
from typing import Any

import numpy as np

from milcli.errors import InputError, Place, counted
from milcli.io.cells.arrow import arrow_of
from milcli.io.cells.formulas import unguarded
from milcli.io.cells.numbers import is_number, is_text
from milcli.io.formats.files import EmptyFileError, InputFile
from milcli.io.formats.sheet import Batch, Header
from milcli.io.layout import Reading
from milcli.preprocessing.matching import name_key

Record = tuple[int, list[str]]  # a line number, and the cells that start there

_TITLE_ROWS = 10


def batch_of(source: str, records: Sequence[tuple[int, Sequence[Any]]], needed: Iterable[int]) -> Batch:
    lines, rows = zip(*records, strict=True)
    columns = list(zip(*rows, strict=True))
    return Batch(source, np.array(lines), {column: arrow_of(columns[column]) for column in needed})


def announced(line: str) -> str | None:
    """The separator that Excel's `sep=;` names."""
    match = re.match(r'"?sep=([^\w"])"?\W*$', line, re.IGNORECASE)
    return match and match[1]


class Records:
    """Finds the header among the first records. `is_quoted` says whether a line starts with a quote."""

    def __init__(
        self,
        file: InputFile,
        sample: list[Record],
        reading: Reading,
        is_quoted: Callable[[int], bool] = lambda _: False,
    ) -> None:
        self.source = file.name
        self._restarts: list[int] = []  # the lines so far that repeat the header
        at = _find_header([cells for _, cells in sample], file.is_known or reading.is_known)
        if at is None and file.bag is not None and all(map(is_text, sample[0][1])):
            at = 0  # one bag has no column of ids, so a first row of nothing but words names its columns
        defaults = {}
        if at is None or not reading.layout.header:
            self._line, cells = sample[0]
            names = [""] * max(_length(row) for _, row in sample if len(row) == len(cells))
            if file.bag is None and not file.is_side_table:
                defaults = {"bag": 0} if reading.labels else {"bag": 0, "label": len(names) - 1}
                if len(names) > 2 and all(len(row) > 1 and is_text(row[1]) for _, row in sample):
                    defaults["instance"] = 1
        else:
            self._line, cells = sample[at]
            sample = sample[at + 1 :]
            if not sample:
                raise EmptyFileError(
                    f"{Place(file.name, self._line)}: a header, but no rows of data. "
                    "Check the step that wrote the file."
                )
            names = _completed(list(map(unguarded, cells)), sample, is_quoted)
        self.first_line = sample[0][0]
        rows = [row + [""] * (len(names) - len(row)) for _, row in sample]
        self.first_row = rows[0]
        self.header = Header(
            tuple(names),
            Place(file.name, self._line),
            lambda column: [row[column] for row in rows],
            defaults,
            is_named=any(names),
        )
        self._heading = [name_key(name) for name in names if name]
        self._keys = set(self._heading)

    def part(self, line: int) -> str:
        """What to call the file at this line, since it may be several files joined."""
        earlier = bisect(self._restarts, line)
        return f"{self.source} (part {earlier + 1})" if earlier else self.source

    def batches(self, records: Iterable[Record], needed: list[int]) -> Iterator[Batch]:
        rows = [(line, self._fitted(line, cells)) for line, cells in records if not self._repeats_header(line, cells)]
        for part, its_rows in groupby(rows, lambda record: self.part(record[0])):
            yield batch_of(part, list(its_rows), needed)

    def _repeats_header(self, line: int, cells: list[str]) -> bool:
        """Whether the line is a header or a `sep=` line in the middle of the file, as `cat a.csv b.csv` leaves."""
        if not any(cells):
            return False
        if cells[0].lower().startswith("sep=") and not any(cells[1:]):
            return True
        if not all(name_key(unguarded(cell)) in self._keys for cell in cells if cell) or not any(map(is_text, cells)):
            return False
        if [name_key(unguarded(cell)) for cell in cells if cell] != self._heading:
            raise InputError(
                f"{Place(self.source, line)}: a second header, with other columns than the first. "
                "Give the files separately, not joined."
            )
        self._restarts.append(line)
        return True

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        width = len(self.header.names)
        if len(cells) == width:
            return cells
        least = _length(self.header.names) or width
        if len(cells) < least or _length(cells) > width:
            model = "the header" if self._heading else f"line {self._line}"
            raise InputError(
                f"{Place(self.source, line)}: {counted(len(cells), 'cell')}, but {model} has {least}. "
                "Give each row the same columns, and quote any cell that holds the separator."
            )
        return (cells + [""] * width)[:width]


def _find_header(rows: Sequence[list[str]], is_known: Callable[[str], bool]) -> int | None:
    """The row that names the columns, below any title. None if the table starts with data."""
    filled = [len(cells) - cells.count("") for cells in rows]
    usual = median_high(filled[len(rows) // 2 :])
    last = len(rows) - 1
    full = (row for row in range(len(rows)) if filled[row] >= usual)
    first_data = next((row for row in full if any(map(is_number, rows[row][:40]))), last)
    wide = [row for row in range(first_data + 1) if filled[row] >= min(2, usual)]
    known = {row: len(set(filter(is_known, rows[row]))) for row in wide}
    if named := [row for row in wide if known[row]]:
        return max(named, key=lambda row: (filled[row] >= usual - 1, known[row]))
    for row in range(first_data + 1, min(_TITLE_ROWS, last)):  # below a title that has a number in it
        if len(set(filter(is_known, rows[row]))) > 1:
            return row
    row = next((row for row in wide if filled[row] >= usual - 1), 0)
    return row if _are_names(rows[row], rows[row + 1 :]) else None


def _are_names(cells: list[str], below: Sequence[list[str]]) -> bool:
    """Whether the row is a header: words above numbers, or the 0,1,2... that pandas puts above a bare matrix."""
    names = cells if cells[0] else cells[1:]
    if len(names) > 1 and names == [str(number) for number in range(len(names))]:
        return True
    return bool(below) and any(
        is_text(name) and not any(is_text(row[column]) for row in below if column < len(row))
        for column, name in enumerate(cells)
    )


def _length(cells: Sequence[str]) -> int:
    """The number of cells, not counting empty ones at the end."""
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1]), 0)


def _completed(names: list[str], sample: list[Record], is_quoted: Callable[[int], bool]) -> list[str]:
    """Add what a header may leave out: R's column of row names, and empty columns at the end."""
    rows = [cells for _, cells in sample]
    one_more = all(len(cells) == len(names) + 1 for cells in rows) and any(cells[-1] for cells in rows)
    are_distinct = one_more and len({cells[0] for cells in rows}) == len(rows) > 1
    if are_distinct and all(cells[0].isdecimal() or is_quoted(line) for line, cells in sample):
        return ["", *names]
    return names + [""] * (len(rows[0]) - len(names)) if _length(rows[0]) <= len(names) else names
