"""One bag a line with a relational attribute, or one instance a line without."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache
from itertools import chain, islice

from milcli.errors import InputError, quoted
from milcli.io.empty_bags import EmptyBags
from milcli.io.files import InputFile
from milcli.io.formats.arff.header import Attribute, Declarations, read_declarations, tokens, unquoted
from milcli.io.formats.arff.structure import select
from milcli.io.layout import Reading
from milcli.io.limits import MAX_FEATURES
from milcli.io.numbers import Numbers
from milcli.io.rows import Rows, Texts, counted, numbering, place
from milcli.io.selection import Record

BATCH_CELLS = 1 << 18

_RELATIONAL = Attribute("", "string")
_JAVA_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*")
_STRPTIME = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "EEEE": "%A",
    "EEE": "%a",
    "y": "%Y",
    "M": "%m",
    "d": "%d",
    "D": "%j",
    "H": "%H",
    "h": "%I",
    "m": "%M",
    "s": "%S",
    "S": "%f",
    "a": "%p",
    "Z": "%z",
    "X": "%z",
    "z": "%Z",
}


def read(file: InputFile, reading: Reading) -> Iterator[Rows]:
    source, blocks = file.name, file.blocks(reading)
    declared, first = read_declarations(source, blocks)
    selection = select(declared, reading, source)
    numbers, bag_numbers = Numbers(reading), numbering()
    lines = (line for block in chain([first], blocks) for line in block.numbered())
    empty_bags = EmptyBags(reading)
    records = _records(source, lines, declared, empty_bags)
    records = _with_iso_dates(source, records, declared.attributes, selection.columns)
    empty = True
    while batch := list(islice(records, 1 + BATCH_CELLS // len(declared.attributes))):
        empty = False
        rows = selection.read(source, batch, numbers, lambda cell: "" if cell == "?" else cell.strip())
        if "bag" not in rows.text:
            rows.text["bag"] = Texts.of(str(bag_numbers[str(line)] + 1) for line, _ in batch)
        yield replace(rows, whole=declared.inner is not None)
    empty_bags.warn(source)
    if empty and not empty_bags:
        raise InputError(f"{place(source, declared.line)}: no rows after @data. Check the step that wrote the file.")


def _records(
    source: str, lines: Iterator[tuple[int, str]], declared: Declarations, empty_bags: EmptyBags
) -> Iterator[Record]:
    """One an instance, with a cell for each of the `attributes`."""
    attributes, inner = declared.attributes, declared.inner
    if inner is None:
        rows = ((number, _cells(place(source, number), text, attributes)) for number, text in lines)
        yield from ((number, cells) for number, cells in rows if cells)
        return
    of_bags = [*attributes[: inner.start], _RELATIONAL, *attributes[inner.stop :]]
    of_instances = attributes[inner.start : inner.stop]
    for number, text in lines:
        where = place(source, number)
        outer = _cells(where, text, of_bags)
        if not outer:
            continue
        before, content, after = outer[: inner.start], outer[inner.start], outer[inner.start + 1 :]
        instances = (_cells(where, line, of_instances) for line in content.split("\n") if content != "?")
        empty = True
        for cells in filter(None, instances):
            empty = False
            yield number, [*before, *cells, *after]
        if empty:
            empty_bags.skip(f"line {number}", f"{where}: the bag has no instances. Remove the line.")


def _cells(where: str, text: str, attributes: Sequence[Attribute]) -> list[str]:
    """A row's values, without the {weight} that may follow them. A comment has none."""
    found = tokens(text, MAX_FEATURES + 2)
    if found and found[0].startswith("{"):
        return _sparse_cells(where, found[0], attributes)
    if found and found[-1].startswith("{"):
        found.pop()
    if found and len(found) != len(attributes):
        raise InputError(
            f"{where}: {counted(len(found), 'value')} where the header declares {len(attributes)}. "
            "Check the row's commas and quotes."
        )
    return list(map(unquoted, found))


def _sparse_cells(where: str, row: str, attributes: Sequence[Attribute]) -> list[str]:
    items = tokens(row[1:-1], 2 * len(attributes) + 1)
    positions = [int(item) if re.fullmatch(r"[0-9]{1,9}", item) else len(attributes) for item in items[::2]]
    repeats = len(set(positions)) < len(positions)
    if not row.endswith("}") or len(items) % 2 or repeats or max(positions, default=0) >= len(attributes):
        raise InputError(
            f"{where}: the sparse row {quoted(row)} must be {{position value, ...}}, with distinct positions "
            f"from 0 to {len(attributes) - 1}. Correct it."
        )
    cells = [attribute.default for attribute in attributes]
    for position, value in zip(positions, items[1::2], strict=True):
        cells[position] = unquoted(value)
    return cells


def _with_iso_dates(
    source: str, records: Iterator[Record], attributes: Sequence[Attribute], features: Sequence[int]
) -> Iterator[Record]:
    formats = {column: format for column in features if (format := attributes[column].date_format)}
    for line, cells in records:
        for column, format in formats.items():
            if cells[column] == "?":
                continue
            try:
                cells[column] = datetime.strptime(cells[column], _strptime_format(format)).isoformat()
            except (ValueError, re.error):
                raise InputError(
                    f"{place(source, line)}: {quoted(attributes[column].name)} holds {quoted(cells[column])}, which "
                    f"is not a date in the declared format {quoted(format)}. Correct one of them."
                ) from None
        yield line, cells


@cache
def _strptime_format(java: str) -> str:
    def translated(field: re.Match[str]) -> str:
        return field[1] if field[2] is None else _STRPTIME.get(field[0]) or _STRPTIME.get(field[2], field[0])

    return _JAVA_FIELD.sub(translated, java.replace("%", "%%"))
