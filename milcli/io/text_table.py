"""Small tables of labels or splits, which are held whole and as text."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from milcli.data.arrays import Array
from milcli.errors import InputError, listed, quoted
from milcli.io.cells import place, sort_of, texts, texts_in
from milcli.io.files import InputFile
from milcli.io.formats import opened
from milcli.io.layout import Reading
from milcli.io.names import is_index, plain_id, role_of
from milcli.io.numbers import Notation, is_number, is_unknown
from milcli.io.roles import Selection
from milcli.io.tables import Sheet
from milcli.preprocessing.matching import name_key


@dataclass(frozen=True)
class Field:
    """A column of such a table."""

    name: str  # empty without a header
    cells: Array  # (rows,)
    places: Array  # (rows,), since a table may be joined from several files
    notation: Notation = field(default_factory=Notation)
    kind: str | None = None  # if its file declares one

    def take(self, rows: Array) -> "Field":
        """Row -1 is an empty cell, which no line of the file has."""
        source = texts([self.places[0].rpartition(", ")[0]])
        return replace(self, cells=np.append(self.cells, "")[rows], places=np.append(self.places, source)[rows])

    def followed_by(self, other: "Field") -> "Field":
        marks = other.notation.mark or ".", self.notation.mark or "."
        swap = str.maketrans(".,", ",.") if marks[0] != marks[1] else {}
        cells = texts(cell.translate(swap) if swap and is_number(cell) else cell for cell in other.cells)
        return replace(self, cells=np.append(self.cells, cells), places=np.append(self.places, other.places))


@dataclass(frozen=True)
class TextTable:
    source: str
    where: str  # of the header
    fields: Sequence[Field]

    @classmethod
    def read(cls, path: str, reading: Reading, is_known: Callable[[str], bool]) -> "TextTable":
        file, contents = opened(InputFile(path, is_known=is_known), reading)
        tables = []
        for sheet in contents:
            if not isinstance(sheet, Sheet) or sheet.is_whole:
                raise InputError(
                    f"{file.name}: labels and splits are not read from this format. Give CSV, xlsx or Parquet."
                )
            tables.append(cls.of(sheet, file.name, reading.multi_label))
        return replace(combined(tables), source=file.name)

    @classmethod
    def of(cls, sheet: Sheet, source: str, join_lists: bool = False) -> "TextTable":
        header = sheet.header
        batches = list(sheet.batches(Selection(header.names, {"all": range(len(header.names))})))
        if not batches:
            raise InputError(f"{header.where}: a header, but no rows. Check the step that wrote the file.")
        places = texts(place(batch.source, line) for batch in batches for line in batch.lines.tolist())
        fields = []
        for column, name in enumerate(header.names):
            cells = np.concatenate([texts_in(batch.columns[column], join_lists).array() for batch in batches])
            notation = sheet.notation if sort_of(batches[0].columns[column]) == "text" else Notation()
            fields.append(Field(name, cells, places, notation, header.kinds.get(column)))
        sheet.notation.learn(cell for each in fields if each.notation is sheet.notation for cell in each.cells)
        return cls(source, header.where, fields)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.fields)

    def column(self, column: int) -> list[str]:
        return self.fields[column].cells.tolist()


def combined(tables: Sequence[TextTable]) -> TextTable:
    """Tables with the same columns are put end to end, and others are joined on a column that they share."""
    alike: dict[tuple[str, ...], list[TextTable]] = defaultdict(list)
    for table in tables:
        alike[tuple(sorted(map(name_key, table.names)))].append(table)
    return reduce(_joined, (reduce(_stacked, group) for group in alike.values()))


def _stacked(first: TextTable, second: TextTable) -> TextTable:
    keys, others = list(map(name_key, first.names)), list(map(name_key, second.names))
    order = range(len(keys)) if keys == others else [others.index(key) for key in keys]
    fields = [each.followed_by(second.fields[column]) for each, column in zip(first.fields, order, strict=True)]
    return TextTable(f"{first.source} or {second.source}", first.where, fields)


def _joined(left: TextTable, right: TextTable) -> TextTable:
    """An outer join. A column that both have becomes one, and the first table's cell counts unless it is empty."""
    shared = _shared_columns(left, right)
    key = min(shared, key=lambda column: _key_rank(left, column))
    partners = defaultdict(list)
    for row, cell in enumerate(right.column(shared[key])):
        partners[None if is_unknown(cell) else plain_id(cell)].append(row)
    keys = list(map(plain_id, left.column(key)))
    if sum(len(partners.get(each, ())) for each in keys) > 10 * (len(keys) + len(right.fields[0].cells)):
        raise InputError(
            f"{right.source}: it would be joined to {left.source} on {quoted(left.names[key])}, which is no id "
            "in either. Give both a column of patients or slides, under one name."
        )
    pairs = [(row, other) for row, each in enumerate(keys) for other in partners.get(each, [-1])]
    pairs += [(-1, row) for row in sorted(set(range(len(right.fields[0].cells))) - {other for _, other in pairs})]
    lefts, rights = (
        [each.take(rows) for each in table.fields] for table, rows in zip((left, right), np.array(pairs).T, strict=True)
    )
    for column, other in shared.items():
        is_empty = (lefts[column].cells == "") & (rights[other].cells != "")
        lefts[column].cells[is_empty], lefts[column].places[is_empty] = (
            rights[other].cells[is_empty],
            rights[other].places[is_empty],
        )
    source = f"{left.source} and {right.source}"
    return TextTable(source, source, lefts + [each for at, each in enumerate(rights) if at not in shared.values()])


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
