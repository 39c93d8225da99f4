"""`--labels FILE`: tables that give each bag's label, and whatever else is known of it."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from milcli.data.encoding import Encoding
from milcli.data.labels import label_key
from milcli.errors import InputError, counted, listed, quoted, warn
from milcli.io.bag_table import BagTable
from milcli.io.cells import texts
from milcli.io.ids import IdIndex, file_column, tcga_patient
from milcli.io.labels import NO_LABELS, LabelReader, tick_of
from milcli.io.layout import Layout, Reading
from milcli.io.names import is_index, items_of, named, position_of, role_of, typed_columns
from milcli.io.numbers import is_number, is_unknown
from milcli.io.roles import Header, Roles, role_names
from milcli.io.runs import Runs
from milcli.io.text_table import TextTable, combined

_EITHER = ("group", "time", "event", "cutoff")  # roles whose flag may mean the table or the data


class LabelTable:
    """A row is judged only when a bag asks for it, so those of other bags may be as untidy as they like."""

    def __init__(self, reading: Reading, data_has_columns: bool, folder: str | None = None) -> None:
        """`folder` is that of the data, if it has one file a bag."""
        self._reading, self._data_has_columns, self._folder = reading, data_has_columns, folder
        own = _for_table(reading, data_has_columns)
        table = combined([TextTable.read(path, own, role_names(own)) for path in reading.labels])
        self.source = table.source
        self._fields = [replace(each, name=each.name or str(at + 1)) for at, each in enumerate(table.fields)]
        self._covariates = _covariates(table, reading)
        found, self._lists_patients = _find_columns(table, own, self._covariates, len(reading.labels) > 1)
        self._ids, self._has_header = table.column(found.columns["bag"]), any(table.names)
        self.roles = {role: at for role, at in found.columns.items() if role in ("label", *_EITHER) and own.needs(role)}
        self._others = [at for at in found.spare() if at not in self._covariates and not is_index(table.names[at])]
        self._indicators = found.indicators
        outcomes = {*found.indicators, *(found.columns.get(role) for role in ("label", "time", "event"))}
        if clash := [table.names[column] for column in self._covariates if column in outcomes]:
            raise InputError(f"--covariates names {listed(clash)}, which is the outcome. Leave it out.")
        self._by_bag = _rows_by(self._ids)
        self._by_group = _rows_by(table.column(found.columns["group"]) if "group" in found.columns else ())
        self._index = IdIndex(self._by_bag)
        self._near_misses: dict[str, str] = {}  # bags that are left out, and the id like each that the table has

    def for_data(self) -> Reading:
        """The data need not have the columns that the table has, and if it does they are no features."""
        reading, layout = self._reading, self._reading.layout
        flags = [f"{role}_column" for role in _EITHER if role in self.roles and layout.column(role)]
        moved: dict[str, Any] = {flag: _by_name(getattr(layout, flag)) for flag in flags}
        moved["label_column"] = tuple(filter(_by_name, layout.label_column)) or reading.hints.label_column
        cleared: dict[str, Any] = dict.fromkeys(moved if self._data_has_columns else [*moved, "bag_column"])
        kind = "class" if reading.label_kind == "follow-up" and "time" in self.roles else reading.label_kind
        layout, hints = replace(layout, **cleared), replace(reading.hints, **moved)
        return replace(reading, layout=layout, remembered=hints, label_kind=kind)

    def lists(self, bag: str) -> bool:
        return bool(self._ids_of(bag)) or bag in self._by_group

    def is_wanted(self, bag: str) -> bool:
        if not self._reading.labelled_only:
            return True
        if self.lists(bag):
            return not self._lacks(self._row_of(bag, self.source))
        if near := self._index.near(bag):
            self._near_misses[bag] = near
        return False

    def of_bags(self, runs: Runs) -> BagTable:
        """The row of each bag. Bags that share an id in the table, as a patient's slides do, are a group."""
        reading = self._reading
        if reading.only_shows_labels and not (self._covariates or "cutoff" in self.roles or reading.merge_groups):
            return self._outcomes_where_known(runs)
        rows = np.array([self._row_of(bag, runs.place(run)) for bag, run in zip(runs.ids, runs.firsts, strict=True)])
        roles = {
            role: replace(self._fields[column].take(rows), cells=texts(self._value(column, row) for row in rows))
            for role, column in self.roles.items()
            if role not in reading.outcomes or reading.needs(role)
        }
        required = ["group"] if reading.only_shows_labels else [*reading.outcomes, "group"]
        if role := next((role for role in required if role in roles and "" in roles[role].cells), None):
            bag = int(np.argmax(roles[role].cells == ""))
            advice = "Fill it in" + ("" if role == "group" else ", or skip such bags with --labelled-only")
            raise InputError(f"{roles[role].places[bag]}: bag {quoted(runs.ids[bag])} has no {role}. {advice}.")
        ids = texts(self._ids)[rows]
        if "group" not in roles and "group" not in runs.cells and len(set(ids)) < len(ids):
            roles["group"] = replace(self._fields[0].take(rows), cells=ids)
        self._warn_of_strays(set(ids))
        covariates = [self._fields[column].take(rows) for column in self._covariates]
        others = [self._fields[column].take(rows) for column in self._others if reading.use_labels != "ignored"]
        return BagTable(self.source, roles, covariates, others)

    def _outcomes_where_known(self, runs: Runs) -> BagTable:
        rows = [self._row_of(bag, self.source) if self.lists(bag) else None for bag in runs.ids]
        roles, positions = {}, np.array([row or 0 for row in rows])
        for role in self.roles.keys() & self._reading.outcomes:
            cells = texts("" if row is None else self._value(self.roles[role], row) for row in rows)
            roles[role] = replace(self._fields[self.roles[role]].take(positions), cells=cells)
        return BagTable(self.source, roles)

    def _warn_of_strays(self, used: set[str]) -> None:
        """Slides that failed to process are seldom a fair sample, and an id that nearly matches may be a slip."""
        if misses := [(bag, near) for bag, near in self._near_misses.items() if near not in used]:
            warn(
                f"{self.source}: --labelled-only leaves out {counted(len(misses), 'bag')} with nearly the id of a row "
                f"here, such as {' for '.join(map(quoted, misses[0]))}. If they are the same, spell both alike."
            )
        is_a_test_set = self._reading.schema and self._reading.use_labels != "ignored"  # it may share training's table
        rowless = [bag for bag in self._by_bag if bag not in used]
        if rowless and "cutoff" in self.roles and not (self._folder or is_a_test_set):
            warn(
                f"{self.source}: left out {counted(len(rowless), 'bag')} with a cutoff here but no row in the data: "
                f"{listed(rowless)}. To have one scored from its covariates, give it a row dated after its cutoff."
            )
        outcome = self.roles.get(self._reading.outcomes[-1])
        if outcome is None or not self._folder or self._reading.use_labels != "required" or self._reading.schema:
            return
        pairs = list(zip(self._ids, self._fields[outcome].cells, strict=True))
        first = 0 if self._has_header or self._ids[0] in used else 1  # it may be a header of unknown names
        labels = {bag: label for bag, label in pairs[first:] if not is_unknown(bag) and not is_unknown(label)}
        if absent := Counter(label for bag, label in labels.items() if bag not in used):
            every = sorted(Counter(labels.values()).items())
            shares = ", ".join(f"{absent[label]} of {count} {quoted(label)}" for label, count in every)
            warn(
                f"{self.source}: {absent.total():,} of its {len(labels):,} labelled bags have no usable file in "
                f"{self._folder}{f': {shares}' if len(every) <= 10 else ''}. Add the files, or remove their rows."
            )

    def _lacks(self, row: int) -> bool:
        """Whether the row leaves its bag's outcome unknown."""
        return not all(self._value(self.roles[role], row) for role in self._reading.outcomes if role in self.roles)

    def _ids_of(self, bag: str) -> list[str]:
        found = self._index.find(bag)
        may_be_a_slide = not found and bag not in self._by_group and (self._lists_patients or tcga_patient(bag))
        return [owner] if may_be_a_slide and (owner := self._index.owner(bag)) else found

    def _row_of(self, bag: str, where: str) -> int:
        """A bag may have several rows, if they agree on all that is used."""
        ids = self._ids_of(bag)
        if len(ids) > 1:
            rivals = " or ".join(map(quoted, ids[:2]))
            raise InputError(f"{where}: bag {quoted(bag)} could be {rivals} in {self.source}. Give it one row there.")
        if not self.lists(bag):
            advice = "Give it one row there, or skip such bags with --labelled-only"
            if near := self._index.near(bag):
                advice = f"It has {quoted(near)}; if that is this bag, spell both alike"
            raise InputError(f"{where}: bag {quoted(bag)} is not in {self.source}. {advice}.")
        first, *others = self._by_bag[ids[0]] if ids else self._by_group[bag]
        used = [*self.roles.items(), *((self._fields[column].name, column) for column in self._covariates)]
        for row, (name, column) in ((row, each) for row in others for each in used):
            if label_key(self._value(column, first)) != label_key(self._value(column, row)):
                here, there = self._fields[column].places[[row, first]]
                source, _, line = there.rpartition(", ")
                other = f"on {line}" if source and here.startswith(source) else f"in {there}"
                raise InputError(f"{here}: bag {quoted(bag)} has another {name} {other}. Keep one row for it.")
        return first

    def _value(self, column: int, row: int) -> str:
        """It is "" if there is none."""
        field, reading = self._fields[column], self._reading
        cell: str = field.cells[row]
        if column == self.roles.get("label"):
            names = [self._fields[at].name for at in self._indicators]
            cells = [self._fields[at].cells[row] for at in self._indicators] or [cell]
            cell = LabelReader(reading.label_kind, field.notation, names).read(cells, field.places[row])
            if reading.multi_label and not cell and field.places[row] not in reading.labels:
                return NO_LABELS  # the row is there, and was not joined to nothing
        return "" if is_unknown(cell) and column != self.roles.get("group") else cell


def _rows_by(cells: Sequence[str]) -> dict[str, list[int]]:
    found = defaultdict(list)
    for row, cell in enumerate(cells):
        found[cell].append(row)
    return {cell: rows for cell, rows in found.items() if cell}


def _by_name(reference: str | None) -> str | None:
    return reference if position_of(reference) is None else None


def _for_table(reading: Reading, data_has_columns: bool) -> Reading:
    """Flags about labels are meant for the table, and so are those about other roles when the data has no columns."""
    typed, hints = reading.layout, reading.hints
    flags = [f"{role}_column" for role in ("bag", *_EITHER)]
    strict: dict[str, Any] = {} if data_has_columns else {flag: getattr(typed, flag) for flag in flags}
    lenient: dict[str, Any] = {flag: _by_name(getattr(typed, flag) or getattr(hints, flag)) for flag in flags}
    for flag in ("delimiter", "decimal", "encoding", "covariates", "keep_column", "merge_groups"):
        lenient[flag] = getattr(typed, flag) or getattr(hints, flag)
    lenient["label_column"] = tuple(filter(_by_name, hints.label_column)) if data_has_columns else hints.label_column
    return Reading(
        layout=Layout(label_column=typed.label_column, encoding=typed.encoding, **strict),
        remembered=Layout(**lenient),
        schema=Encoding((), cutoffs=reading.needs("cutoff")),
        use_labels="required" if reading.labelled_only else reading.use_labels,
        label_kind=reading.label_kind,
    )


def _covariates(table: TextTable, reading: Reading) -> list[int]:
    """The columns of the model's covariates, or else of those that --covariates names."""
    names = table.names
    if reading.schema is None:
        items = items_of(reading.layout.covariates or reading.hints.covariates, names)
        found = (typed_columns("--covariates", item, names, table.where, patterns=True) for item in items)
        return list(dict.fromkeys(column for columns in found for column in columns))
    if absent := [name for name in reading.covariate_names if not named(name, names)]:
        raise InputError(f"{table.where}: the model needs the covariates {listed(absent)}. Add or rename the columns.")
    return [named(name, names)[0] for name in reading.covariate_names]


def _find_columns(table: TextTable, reading: Reading, covariates: list[int], is_joined: bool) -> tuple[Roles, bool]:
    """By name where possible. Otherwise the id is first, and the label is the only column left.

    The second result says whether the ids are those of patients.
    """
    roles = Roles(Header(table.names, table.where, table.column, has_a_row_a_bag=True), reading)
    columns, has_header, lists_patients = roles.columns, any(table.names), False
    spare = [at for at in roles.spare() if at not in covariates and not (has_header and is_index(table.names[at]))]
    has_other_use = bool(covariates) or "cutoff" in columns or reading.use_labels == "ignored"
    seeks_label = "label" not in columns and "label" in reading.outcomes and not has_other_use
    if "bag" not in columns:
        column = _id_column(table, columns.get("group"), spare, is_joined, seeks_label)
        if column is not None:
            columns["bag"] = spare.pop(spare.index(column))
        elif lists_patients := "group" in columns:
            columns["bag"] = columns.pop("group")
    if seeks_label and reading.multi_label and len(spare) > 1:
        cells = {cell for column in spare for cell in table.column(column)}
        roles.take_indicators(spare if all(is_unknown(cell) or tick_of(cell) is not None for cell in cells) else ())
    elif seeks_label and (len(spare) == 1 or (not has_header and len(spare) == 2 and _starts_with_data(table))):
        columns |= dict(zip([role for role in ("label", "group") if role not in columns], spare, strict=False))
    roles.require("bag")
    if not has_other_use and (reading.use_labels == "required" or "group" not in columns):
        for role in reading.outcomes:
            roles.require(role)
    return roles, lists_patients


def _id_column(table: TextTable, group: int | None, spare: list[int], is_joined: bool, seeks_label: bool) -> int | None:
    """Among columns with no usual name. None if the groups are the bags, or if no column is left."""

    def variety(column: int) -> int:
        return len(set(table.column(column)) - {""})

    files = file_column(table.names, spare)
    if files is not None and (is_joined or variety(files) > variety(spare[0]) or files == spare[0]):
        return files
    if len(spare) <= seeks_label:
        return None
    column = max(spare, key=variety) if is_joined else spare[0]
    if group is None:
        return column
    leads = group < column and variety(group) == len(table.column(group))  # one row a patient, as in a clinical table
    is_measured = all(map(is_number, filter(None, table.column(column))))
    if leads and (is_measured or not role_of(table.names[group])):
        return None
    return column if 2 * variety(column) > variety(group) else None


def _starts_with_data(table: TextTable) -> bool:
    """Among words, a header of unknown names stands out only in that none of them comes again."""
    first, *others = table.column(1)
    return is_number(first) or first in others
