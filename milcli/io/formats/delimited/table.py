"""A CSV file as people save it -> a header, and records that are all as wide."""

import csv
import re
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from milcli.errors import InputError, warn
from milcli.io.files import Block
from milcli.io.formats.delimited.sniffing import SAMPLE_ROWS, find_delimiter, find_header, without_comments
from milcli.io.formulas import unguarded
from milcli.io.layout import Reading
from milcli.io.limits import MAX_FEATURES, check_count
from milcli.io.numbers import is_text
from milcli.io.rows import counted, place
from milcli.io.selection import Record
from milcli.preprocessing.matching import name_key


def clean(cell: str) -> str:
    return unguarded(cell.strip())


def split(source: str, block: Block, delimiter: str) -> Iterator[tuple[int, list[str] | None]]:
    """The records that are not blank. The last has no cells if it leaves a quote open."""
    for number, line in enumerate(block.lines, block.start):
        if len(line) > MAX_FEATURES:
            check_count(line.count(delimiter), place(source, number))
    lines = (line + "\n" for line in chain(block.lines, [""]))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    number = block.start
    try:
        for cells in reader:
            if cells and reader.line_num > len(block.lines):
                yield number, None
            elif any(map(str.strip, cells)):
                yield number, cells
            number = block.start + reader.line_num
    except csv.Error:
        raise InputError(
            f"{place(source, number)}: a cell of over {csv.field_size_limit():,} characters. "
            "Look for a quote that is never closed, or name the separator with --delimiter."
        ) from None


@dataclass
class CsvFile:
    source: str
    delimiter: str
    sample: list[Record]  # the first rows of data
    names: list[str]  # all empty without a header
    line: int  # of the header, or else of the first row
    blocks: Iterator[Block]  # the rest of the file
    restarts: list[int] = field(default_factory=list)  # the lines so far that repeat the header

    @property
    def where(self) -> str:
        return place(self.source, self.line)

    @property
    def has_header(self) -> bool:
        return any(self.names)

    def part(self, line: int) -> str:
        """What to call the file at this line, since it may be several files joined."""
        earlier = bisect(self.restarts, line)
        return f"{self.source} (part {earlier + 1})" if earlier else self.source

    def records(self, block: Block) -> list[Record]:
        """The block's rows, all as wide as the header. An open quote draws in the next block."""
        found = list(split(self.source, block, self.delimiter))
        while found and found[-1][1] is None:
            line, _ = found.pop()
            if (following := next(self.blocks, None)) is None:
                raise InputError(f"{place(self.source, line)}: a quote is never closed. Close or remove it.")
            block = Block(line, block.lines[line - block.start :] + following.lines)
            found += split(self.source, block, self.delimiter)
        heading = {name_key(name) for name in self.names if name}
        return [
            (line, self._fitted(line, cells))
            for line, cells in found
            if cells and not self._repeats_header(line, cells, heading)
        ]

    def _repeats_header(self, line: int, cells: list[str], heading: set[str]) -> bool:
        """`cat a.csv b.csv` leaves a header in mid-file, and so may Excel's `sep=` line."""
        if _announced(self.delimiter.join(cells)):
            return True
        keys = (key for cell in cells if (key := name_key(clean(cell))))
        if not all(key in heading for key in keys) or not any(map(is_text, cells)):
            return False
        if [name_key(clean(cell)) for cell in cells if cell.strip()] != [name_key(n) for n in self.names if n]:
            raise InputError(
                f"{place(self.source, line)}: a second header, with other columns than the first. "
                "Give the files separately, not joined."
            )
        self.restarts.append(line)
        return True

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        width = len(self.names)
        if len(cells) == width:
            return cells
        least = _length(self.names) or width
        if len(cells) < least or _length(cells) > width:
            model = "the header" if self.has_header else f"line {self.line}"
            raise InputError(
                f"{place(self.source, line)}: {counted(len(cells), 'cell')}, but {model} has {least}. "
                f"Give each row the same columns, and quote any cell that holds {self.delimiter!r}."
            )
        return (cells + [""] * width)[:width]


def open_csv(
    source: str, blocks: Iterable[Block], reading: Reading, is_known: Callable[[str], bool], one_bag: bool = False
) -> CsvFile:
    """`is_known` says whether a cell is the name of a column that is looked for.

    The file of `one_bag` has no column of ids, so a first row of nothing but words is its header.
    """
    rest = iter(blocks)
    block = next(rest)
    number, first_line = next(block.numbered(), (block.start, ""))
    if announced := _announced(block.lines[number - block.start]):
        block = block.from_line(number + 1)
    stated = reading.layout.delimiter or announced
    block = without_comments(block, stated, reading.layout.header, is_known)
    delimiter = stated or find_delimiter(block, reading.hints.delimiter, is_known)
    sample = [(line, cells) for line, cells in islice(split(source, block, delimiter), SAMPLE_ROWS) if cells]
    if not sample:
        cause = "a quote is never closed" if '"' in first_line else "there are no rows of data"
        raise InputError(f"{place(source, number)}: {cause}. Check the step that wrote the file.")
    header = find_header([cells for _, cells in sample], is_known) if reading.layout.header else None
    if header is None and one_bag and reading.layout.header and all(map(is_text, sample[0][1])):
        header = 0
    if header is None:
        line, cells = sample[0]
        names = [""] * max(_length(row) for _, row in sample if len(row) == len(cells))
        start = line
    else:
        line, cells = sample[header]
        sample = sample[header + 1 :]
        names = _completed([clean(cell) for cell in cells], sample, block, place(source, line))
        start = line + 1 + sum(cell.count("\n") for cell in cells)
    return CsvFile(source, delimiter, sample, names, line, chain([block.from_line(start)], rest))


def _announced(line: str) -> str | None:
    match = re.match(r'"?sep=([^\w"])"?\W*$', line, re.IGNORECASE)
    return match and match[1]


def _length(cells: Sequence[str]) -> int:
    """The number of cells, not counting empty ones at the end."""
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1].strip()), 0)


def _completed(names: list[str], sample: list[Record], block: Block, where: str) -> list[str]:
    """Add what a header may leave out: R's column of row names, and empty columns at the end."""
    rows = [cells for _, cells in sample]
    one_more = all(len(cells) == len(names) + 1 for cells in rows) and any(cells[-1].strip() for cells in rows)
    if one_more and len({cells[0] for cells in rows}) == len(rows) > 1:
        if all(block.lines[line - block.start].startswith('"') for line, _ in sample):
            return ["", *names]
        if all(cells[0].isdecimal() for cells in rows):
            warn(f"{where}: the header is one cell short, so each first cell is taken for a row number.")
            return ["", *names]
    if rows and _length(rows[0]) <= len(names):
        return names + [""] * (len(rows[0]) - len(names))
    return names
