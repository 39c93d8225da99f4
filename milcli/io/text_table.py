"""Small tables of labels or splits, which are held whole and as text."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from milcli.errors import InputError, listed, quoted
from milcli.io.files import InputFile
from milcli.io.layout import Reading
from milcli.io.names import ALIASES, is_index, items_of, plain_id, position_of, role_of
from milcli.io.numbers import UNKNOWN
from milcli.io.rows import place
from milcli.preprocessing.matching import name_key


class TextRow(NamedTuple):
    cells: list[str]
    places: list[str]  # of each cell, since a row may be joined from several files


@dataclass(frozen=True)
class TextTable:
    source: str
    names: Sequence[str]  # all empty without a header
    where: str  # of the header
    rows: list[TextRow]
    delimiter: str  # which says what the decimal mark can be

    @classmethod
    def of(
        cls, source: str, names: Sequence[str], where: str, records: Iterable[tuple[int, list[str]]], delimiter: str
    ) -> "TextTable":
        rows = [TextRow(cells, [place(source, line)] * len(cells)) for line, cells in records]
        if not rows:
            raise InputError(f"{where}: a header, but no rows. Check the step that wrote the file.")
        return cls(source, names, where, rows, delimiter)

    @property
    def has_header(self) -> bool:
        return any(self.names)

    def column(self, column: int) -> list[str]:
        return [row.cells[column] for row in self.rows]


# The last argument says whether a cell is the name of a column that is looked for.
TableReader = Callable[[InputFile, Reading, Callable[[str], bool]], TextTable]


def role_names(reading: Reading) -> Callable[[str], bool]:
    """Whether a cell names a column with a role, by its usual name or by a flag."""
    layouts = reading.layout, reading.hints
    typed = [layout.column(role) for layout in layouts for role in ALIASES]
    typed += [name for layout in layouts for name in items_of(layout.label_column, ())]
    known = {name_key(name) for name in typed if name and position_of(name) is None}
    roles = ALIASES if reading.hints.header else ["bag"]  # in a file without a header, "target" is more likely a label
    return lambda cell: role_of(cell) in roles or name_key(cell) in known


def combined(tables: Sequence[TextTable]) -> TextTable:
    """Tables with the same columns are put end to end, and others are joined on a column that they share."""
    alike: dict[tuple[str, ...], list[TextTable]] = defaultdict(list)
    for table in tables:
        alike[tuple(sorted(map(name_key, table.names)))].append(table)
    return reduce(_joined, (reduce(_stacked, group) for group in alike.values()))


def _stacked(first: TextTable, second: TextTable) -> TextTable:
    keys, others = list(map(name_key, first.names)), list(map(name_key, second.names))
    order = range(len(keys)) if keys == others else [others.index(key) for key in keys]
    rows = [TextRow([row.cells[column] for column in order], row.places) for row in second.rows]
    return TextTable(f"{first.source} or {second.source}", first.names, first.where, first.rows + rows, first.delimiter)


def _joined(left: TextTable, right: TextTable) -> TextTable:
    """An outer join. A column that both have becomes one, and the first table's cell counts unless it is empty."""
    shared = _shared_columns(left, right)
    left_key = min(shared, key=lambda column: _key_rank(left, column))
    right_key = shared[left_key]
    added = [column for column in range(len(right.names)) if column not in shared.values()]
    partners = defaultdict(list)
    for row in right.rows:
        if row.cells[right_key].lower() not in UNKNOWN:
            partners[plain_id(row.cells[right_key])].append(row)
    keys = list(map(plain_id, left.column(left_key)))
    if sum(len(partners.get(key, ())) for key in keys) > 10 * (len(left.rows) + len(right.rows)):
        raise InputError(
            f"{right.source}: it would be joined to {left.source} on {quoted(left.names[left_key])}, which is no id "
            "in either. Give both a column of patients or slides, under one name."
        )
    no_left, no_right = (TextRow([""] * len(each.names), [each.source] * len(each.names)) for each in (left, right))
    pairs = [(row, other) for row, key in zip(left.rows, keys, strict=True) for other in partners.get(key, [no_right])]
    met = set(keys) & partners.keys()
    pairs += [(no_left, row) for row in right.rows if plain_id(row.cells[right_key]) not in met]
    rows = [_joined_row(row, other, shared, added) for row, other in pairs]
    source = f"{left.source} and {right.source}"
    return TextTable(source, [*left.names, *(right.names[column] for column in added)], source, rows, left.delimiter)


def _shared_columns(left: TextTable, right: TextTable) -> dict[int, int]:
    """The right one's position by the left one's. `patient` and `case_id` count as one name."""

    def keys(table: TextTable) -> dict[str, int]:
        named = [(column, name) for column, name in enumerate(table.names) if not is_index(name)]
        return {role_of(name) or name_key(name): column for column, name in reversed(named)}

    on_the_right = keys(right)
    shared = {column: on_the_right[key] for key, column in keys(left).items() if key in on_the_right}
    if not shared:
        raise InputError(
            f"{right.where}: none of {listed(right.names)} is a column of {left.source}, so the tables cannot be "
            "joined. Give both a column of patients or slides, under one name."
        )
    return shared


def _key_rank(table: TextTable, column: int) -> tuple[bool, bool, int]:
    role = role_of(table.names[column])
    return role != "bag", role != "group", -len(set(table.column(column)))


def _joined_row(left: TextRow, right: TextRow, shared: dict[int, int], added: list[int]) -> TextRow:
    cells = left.cells + [right.cells[column] for column in added]
    places = left.places + [right.places[column] for column in added]
    for column, other in shared.items():
        if right.cells[other] and not cells[column]:
            cells[column] = right.cells[other]
            places[column] = right.places[other]
    return TextRow(cells, places)
