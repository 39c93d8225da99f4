"""What the first lines of a CSV file say about its comments, its separator and its header."""

import csv
from collections.abc import Callable, Sequence
from itertools import chain, islice, takewhile
from statistics import median_high

from milcli.io.files import Block
from milcli.io.numbers import is_number, is_text

SAMPLE_ROWS = 100
_TITLE_ROWS = 10
_SAMPLE_CELLS = 40  # of a row: enough to tell names from data


def without_comments(block: Block, delimiter: str | None, header: bool, is_known: Callable[[str], bool]) -> Block:
    """Drop the first lines that start with # or %, but not such a header or row as `#bag,label` or `#12,1,0.5`."""
    marked = list(takewhile(lambda line: line[1][0] in "#%", block.numbered()))
    rest = block.from_line(marked[-1][0] + 1) if marked else block
    following = next(rest.numbered(), None)
    if not marked or following is None:
        return block
    mark = delimiter or find_delimiter(rest, None, is_known)
    first_row = _cells(following[1], mark)
    may_be_header = header and not any(map(is_known, first_row))
    for number, line in reversed(marked):
        cells = _cells(line, mark)
        is_header = may_be_header and number == marked[-1][0] and any(map(is_known, cells))
        is_row = len(cells) == len(first_row) and (may_be_header or any(map(is_number, cells)))
        if not is_header and not is_row:
            return block.from_line(number + 1)
    return block


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))


def find_delimiter(block: Block, remembered: str | None, is_known: Callable[[str], bool]) -> str:
    """The mark that cuts out the name of a role column, and that cuts the rows into the most numbers."""
    lines = [line[:20_000] for _, line in islice(block.numbered(), SAMPLE_ROWS)]

    def merit(mark: str) -> tuple[bool, bool, float]:
        if not any(mark in line for line in lines):
            return False, False, 0
        rows = [_cells(line, mark) for line in lines]
        words = {cell for cells in rows if len(cells) > 1 for cell in cells if not cell[-1:].isdigit()}
        data = [cells[:_SAMPLE_CELLS] for cells in rows[len(rows) // 2 :][:10]]
        cuts = median_high(map(len, data)) > 1
        numbers = sum(map(is_number, chain(*data))) / sum(map(len, data))
        return any(map(is_known, words)), cuts, numbers if cuts else 0

    merits = {mark: merit(mark) for mark in dict.fromkeys([remembered or ",", *",\t;|"])}
    best = max(merits, key=merits.__getitem__)
    return " " if not any(merits[best]) and merit(" ")[1] else best


def find_header(rows: Sequence[list[str]], is_known: Callable[[str], bool]) -> int | None:
    """The row that names the columns, below any title. None if the table starts with data."""
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    usual, last = median_high(filled[len(rows) // 2 :]), len(rows) - 1
    full = (row for row in range(len(rows)) if filled[row] >= usual)
    first_data = next((row for row in full if any(map(is_number, rows[row][:_SAMPLE_CELLS]))), last)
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
    """Words above numbers are names, and so is the 0,1,2... that pandas puts above a bare matrix."""
    names = [cell.strip() for cell in (cells if cells[0] else cells[1:])]
    if len(names) > 1 and names == [str(number) for number in range(len(names))]:
        return True
    return bool(below) and any(
        is_text(name) and not any(is_text(row[column]) for row in below if column < len(row))
        for column, name in enumerate(cells)
    )
