"""`--labels FILE`: tables that give each bag's label, and perhaps its group."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal

from milcli.data.encoding import Encoding
from milcli.data.labels import label_key
from milcli.errors import InputError, quoted, warn
from milcli.io.files import InputFile
from milcli.io.formats import table_reader
from milcli.io.id_index import IdIndex, file_column
from milcli.io.label_cells import NO_LABELS, NOT_KNOWN, LabelReader, list_refusal, tick_of
from milcli.io.layout import Layout, Reading
from milcli.io.names import is_index, position_of
from milcli.io.numbers import UNKNOWN, Numbers, is_number
from milcli.io.roles import Header, Roles
from milcli.io.rows import LIST_CELL, Rows, counted
from milcli.io.text_table import TextRow, TextTable, combined, role_names


class LabelTable:
    """A row is judged only when a bag asks for it, so those of other bags may be as untidy as they like."""

    def __init__(self, reading: Reading, data_has_columns: bool) -> None:
        self._reading, self._data_has_columns = reading, data_has_columns
        own = _for_table(reading, data_has_columns)
        files = list(map(InputFile, reading.labels))
        table = combined([table_reader(file)(file, own, role_names(own)) for file in files])
        roles = _find_columns(table, own, is_joined=len(files) > 1)
        self._table = table
        self._group = roles.columns.get("group")
        self._labels = roles.indicators or ([roles.columns["label"]] if "label" in roles.columns else [])
        sample = table.column(self._labels[0]) if self._labels and reading.task == "regression" else ()
        indicators = [table.names[column] or str(column + 1) for column in roles.indicators]
        self._reader = LabelReader(reading, Numbers(reading, table.delimiter, sample), indicators)
        self._by_bag = _rows_by(table, roles.columns["bag"])
        self._by_group = {} if self._group is None else _rows_by(table, self._group)
        self._index = IdIndex(self._by_bag)
        self._entries: dict[str, tuple[str, str]] = {}
        self._near_misses: dict[str, str] = {}  # bags that are left out, and the id like each that the table has

    @property
    def source(self) -> str:
        return self._table.source

    def for_data(self) -> Reading:
        """The data need not have the columns that the table has."""
        layout, hints = self._reading.layout, self._reading.hints
        if not self._data_has_columns:
            layout = replace(layout, bag_column=None)
        if named := tuple(filter(_by_name, layout.label_column)):
            hints = replace(hints, label_column=named)
        if self._group is not None and layout.group_column:
            hints = replace(hints, group_column=_by_name(layout.group_column))
            layout = replace(layout, group_column=None)
        return replace(self._reading, layout=replace(layout, label_column=()), remembered=hints)

    def lists(self, bag: str) -> bool:
        return bool(self._index.find(bag)) or bag in self._by_group

    def is_wanted(self, bag: str) -> bool:
        if not self._reading.labelled_only:
            return True
        if self.lists(bag):
            return bool(self._entry(bag, self.source)[0])
        if near := self._index.near(bag):
            self._near_misses[bag] = near
        return False

    def applied(self, batches: Iterable[Rows]) -> Iterator[Rows]:
        """The rows of the wanted bags, with their labels and groups."""
        warned = False
        for rows in batches:
            if "label" in rows.text and self._labels and not warned:
                warn(f"{rows.source}: its own labels are not used, since {self.source} gives them.")
                warned = True
            if self._reading.labelled_only and not all(map(self.is_wanted, rows.text["bag"].distinct)):
                rows = rows[rows.text["bag"].where(self.is_wanted)]
                rows.text["bag"] = rows.text["bag"].compacted()
            if len(rows):
                yield self._described(rows)
        self._warn_of_near_misses()

    def _warn_of_near_misses(self) -> None:
        misses = [(bag, near) for bag, near in self._near_misses.items() if near not in self._entries]
        for bag, near in misses[:1]:
            warn(
                f"{self.source}: --labelled-only leaves out {counted(len(misses), 'bag')} with nearly the id of a "
                f"row here, such as {quoted(bag)} for {quoted(near)}. If they are the same, spell both alike."
            )

    def _described(self, rows: Rows) -> Rows:
        bags, text = rows.text["bag"], dict(rows.text)
        for code, bag in enumerate(bags.distinct):
            if len(self._index.find(bag)) > 1 or not self.lists(bag):
                self._entry(bag, rows.place(bags.first_row(code)))
        entries = [self._entry(bag, rows.source) for bag in bags.distinct]
        if self._labels and self._reading.use_labels != "ignored":
            for bag, (label, _) in zip(bags.distinct, entries, strict=True):
                if not label:
                    where = self._rows_of(bag, rows.source)[0].places[self._labels[0]]
                    raise InputError(
                        f"{where}: bag {quoted(bag)} has no label. Fill it in, or skip such bags with --labelled-only."
                    )
            text["label"] = bags.respelled(label for label, _ in entries)
        if self._group is not None:
            text["group"] = bags.respelled(group for _, group in entries)
        return replace(rows, text=text)

    def _rows_of(self, bag: str, where: str) -> list[TextRow]:
        ids = self._index.find(bag)
        if len(ids) > 1:
            rivals = " or ".join(map(quoted, ids[:2]))
            raise InputError(f"{where}: bag {quoted(bag)} could be {rivals} in {self.source}. Give it one row there.")
        if not self.lists(bag):
            advice = "Give it one row there, or skip such bags with --labelled-only"
            if near := self._index.near(bag):
                advice = f"It has {quoted(near)}; if that is this bag, spell both alike"
            raise InputError(f"{where}: bag {quoted(bag)} is not in {self.source}. {advice}.")
        return self._by_bag[ids[0]] if ids else self._by_group[bag]

    def _entry(self, bag: str, where: str) -> tuple[str, str]:
        """The label and the group, each "" if there is none."""
        if bag not in self._entries:
            first, *others = self._rows_of(bag, where)
            label, group = self._read(first)
            for row in others:
                other_label, other_group = self._read(row)
                if label_key(other_label) != label_key(label):
                    raise _conflict(bag, "label", row.places[self._labels[0]], first.places[self._labels[0]])
                if other_group != group and self._group is not None:
                    raise _conflict(bag, "group", row.places[self._group], first.places[self._group])
            self._entries[bag] = label, group
        return self._entries[bag]

    def _read(self, row: TextRow) -> tuple[str, str]:
        group = "" if self._group is None else row.cells[self._group]
        if not self._labels:
            return "", group
        cells, where = [row.cells[column] for column in self._labels], row.places[self._labels[0]]
        if cells == [LIST_CELL]:
            raise list_refusal(where, self._table.names[self._labels[0]])
        label = self._reader.read(cells, where)
        was_joined_to_nothing = where in self._reading.labels
        if self._reading.multi_label and not label and not was_joined_to_nothing:
            return NO_LABELS, group
        return "" if label == NOT_KNOWN or label.lower() in UNKNOWN else label, group


def _conflict(bag: str, role: str, where: str, first: str) -> InputError:
    source, _, line = first.rpartition(", ")
    other = f"on {line}" if source and where.startswith(source) else f"in {first}"
    return InputError(f"{where}: bag {quoted(bag)} has another {role} {other}. Keep one row for it.")


def _rows_by(table: TextTable, column: int) -> dict[str, list[TextRow]]:
    found = defaultdict(list)
    for row in table.rows:
        if row.cells[column]:
            found[row.cells[column]].append(row)
    return dict(found)


def _for_table(reading: Reading, data_has_columns: bool) -> Reading:
    """Flags about labels are meant for the table, and so are those about ids when the data has no columns."""
    typed, hints = reading.layout, reading.hints
    layout = Layout(
        bag_column=None if data_has_columns else typed.bag_column,
        label_column=typed.label_column,
        group_column=None if data_has_columns else typed.group_column,
        encoding=typed.encoding or hints.encoding,
    )
    lenient = Layout(
        bag_column=_by_name(typed.bag_column or hints.bag_column),
        label_column=tuple(filter(_by_name, hints.label_column)) if data_has_columns else hints.label_column,
        group_column=_by_name(typed.group_column or hints.group_column),
        delimiter=typed.delimiter or hints.delimiter,
    )
    needs_labels = reading.use_labels == "required" or reading.labelled_only
    use_labels: Literal["required", "optional"] = "required" if needs_labels else "optional"
    return Reading(
        layout=layout, remembered=lenient, wanted=Encoding(()), use_labels=use_labels, label_kind=reading.label_kind
    )


def _by_name(wanted: str | None) -> str | None:
    return wanted if position_of(wanted) is None else None


def _find_columns(table: TextTable, reading: Reading, is_joined: bool) -> Roles:
    """By name where possible. Otherwise the id is first, and the label is the only column left."""
    roles = Roles(Header(table.names, table.where), reading)
    columns = roles.columns
    spare = [column for column in roles.spare() if not (table.has_header and is_index(table.names[column]))]
    if "bag" not in columns:
        column = _id_column(table, columns, spare, is_joined)
        if column is not None:
            spare.remove(column)
            columns["bag"] = column
        elif "group" in columns:
            columns["bag"] = columns.pop("group")  # each patient is a bag
    if reading.multi_label and "label" not in columns and len(spare) > 1:
        if all(_holds_ticks(table, column) for column in spare):
            roles.take_indicators(spare)
    elif not table.has_header and len(table.names) == 3 and _starts_with_data(table):
        for role in ("label", "group"):
            if role not in columns and spare:
                columns[role] = spare.pop(0)
    if "label" not in columns and len(spare) == 1:
        columns["label"] = spare[0]
    roles.require("bag")
    if reading.use_labels == "required" or "group" not in columns:
        roles.require("label")
    return roles


def _id_column(table: TextTable, columns: dict[str, int], spare: list[int], is_joined: bool) -> int | None:
    """Among columns with no usual name. There are at least as many bags as groups."""

    def variety(column: int) -> int:
        return len(set(table.column(column)) - {""})

    files = file_column(table.names, spare)
    if files is not None and (is_joined or variety(files) > variety(spare[0]) or files == spare[0]):
        return files
    if len(spare) <= ("label" not in columns):
        return None
    column = max(spare, key=variety) if is_joined else spare[0]
    return None if "group" in columns and 2 * variety(column) <= variety(columns["group"]) else column


def _holds_ticks(table: TextTable, column: int) -> bool:
    return all(cell.lower() in UNKNOWN or tick_of(cell) is not None for cell in set(table.column(column)))


def _starts_with_data(table: TextTable) -> bool:
    """Among words, a header of unknown names stands out only in that none of them comes again."""
    first, *others = table.column(1)
    return is_number(first) or first in others
