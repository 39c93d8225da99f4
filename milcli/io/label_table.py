"""`--labels FILE`: tables that give each bag's label, and whatever else is known of it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from milcli.data.arrays import Array
from milcli.data.encoding import Encoding
from milcli.data.labels import label_key
from milcli.errors import InputError, listed, quoted, warn
from milcli.io.cells import counted, texts
from milcli.io.ids import IdIndex, file_column, tcga_patient
from milcli.io.labels import NO_LABELS, NOT_KNOWN, LabelReader, tick_of
from milcli.io.layout import Layout, Reading
from milcli.io.names import is_index, items_of, named, position_of, role_of, typed_columns
from milcli.io.numbers import is_number, is_unknown
from milcli.io.roles import Header, Roles, role_names
from milcli.io.text_table import Field, TextTable, combined

_EITHER = ("group", "time", "event", "cutoff")  # roles whose flag may mean the table or the data


class LabelTable:
    """A row is judged only when a bag asks for it, so those of other bags may be as untidy as they like."""

    def __init__(self, reading: Reading, data_has_columns: bool) -> None:
        self._reading, self._data_has_columns = reading, data_has_columns
        own = _for_table(reading, data_has_columns)
        table = combined([TextTable.read(path, own, role_names(own)) for path in reading.labels])
        self.source, self._fields = table.source, table.fields
        self.covariates = _covariates(table, reading)
        roles, self._lists_patients = _find_columns(table, own, self.covariates, is_joined=len(reading.labels) > 1)
        self.roles = {role: column for role, column in roles.columns.items() if role == "bag" or own.needs(role)}
        self._labels = (roles.indicators or [self.roles["label"]]) if "label" in self.roles else []
        if clash := set(self.covariates) & {*self._labels, *(self.roles.get(role) for role in ("time", "event"))}:
            raise InputError(
                f"--covariates names {quoted(table.names[clash.pop()])}, which is the outcome. Leave it out."
            )
        indicators = [table.names[column] or str(column + 1) for column in roles.indicators]
        self._reader = LabelReader(reading.label_kind, self._fields[self.roles.get("label", 0)].notation, indicators)
        self._by_bag = _rows_by(table.column(self.roles["bag"]))
        self._by_group = _rows_by(table.column(self.roles["group"]) if "group" in self.roles else ())
        self._index = IdIndex(self._by_bag)
        self._near_misses: dict[str, str] = {}  # bags that are left out, and the id like each that the table has

    def for_data(self) -> Reading:
        """The data need not have the columns that the table has."""
        reading, layout = self._reading, self._reading.layout
        moved: dict[str, Any] = {
            f"{role}_column": _by_name(layout.column(role))
            for role in _EITHER
            if role in self.roles and layout.column(role)
        }
        hints = replace(
            reading.hints,
            **moved,
            label_column=tuple(filter(_by_name, layout.label_column)) or reading.hints.label_column,
        )
        cleared: dict[str, Any] = dict.fromkeys([*moved, *["bag_column"] * (not self._data_has_columns)])
        layout = replace(layout, label_column=(), **cleared)
        has_follow_up = reading.label_kind == "follow-up" and "time" in self.roles  # so `time` in the data is a feature
        return replace(
            reading, layout=layout, remembered=hints, label_kind="class" if has_follow_up else reading.label_kind
        )

    def lists(self, bag: str) -> bool:
        return bool(self._ids_of(bag)) or bag in self._by_group

    def is_wanted(self, bag: str) -> bool:
        if not self._reading.labelled_only:
            return True
        if self.lists(bag):
            return self._has_outcome(self._row_of(bag, self.source))
        if near := self._index.near(bag):
            self._near_misses[bag] = near
        return False

    def rows_of(self, ids: Array, places: Iterable[str]) -> Array:
        """Each bag's row. `places` are those of the bags in the data."""
        rows = [self._row_of(bag, where) for bag, where in zip(ids, places, strict=True)]
        used = {self._fields[self.roles["bag"]].cells[row] for row in rows}
        if misses := [(bag, near) for bag, near in self._near_misses.items() if near not in used]:
            warn(
                f"{self.source}: --labelled-only leaves out {counted(len(misses), 'bag')} with nearly the id of a row "
                f"here, such as {quoted(misses[0][0])} for {quoted(misses[0][1])}. "
                "If they are the same, spell both alike."
            )
        for bag, row in zip(ids, rows, strict=True) if self._reading.use_labels != "ignored" else ():
            if not self._has_outcome(row):
                role = next(role for role in self._outcomes if not self._value(role, row))
                where = self._fields[self.roles[role]].places[row]
                raise InputError(
                    f"{where}: bag {quoted(bag)} has no {role}. Fill it in, or skip such bags with --labelled-only."
                )
        return np.array(rows)

    def cells(self, role: str, ids: Array, rows: Array) -> Array | None:
        """These bags' labels or groups, if the table has them. Bags that share an id there are a group."""
        if role in self.roles:
            return texts(self._value(role, row) for row in rows)
        owners = self._fields[self.roles["bag"]].cells[rows]
        return owners if role == "group" and len(set(owners)) < len(ids) else None

    def others(self, rows: Array) -> dict[int, Field]:
        """All the other columns, for these rows."""
        taken = {self.roles["bag"], self.roles.get("group"), *self._labels} - set(self.covariates)
        spare = [at for at, field in enumerate(self._fields) if at not in taken and not is_index(field.name)]
        return {
            at: self._fields[at].take(rows) for at in {*spare, *self.covariates, *(set(self.roles.values()) - taken)}
        }

    def title(self, role: str) -> str:
        return self._fields[self.roles[role]].name or str(self.roles[role] + 1)

    def warn_of_absent(self, rows: Array, source: str) -> None:
        """Slides that failed to process are seldom a fair sample."""
        if "label" not in self.roles:
            return
        ids, labels = self._fields[self.roles["bag"]].cells, self._fields[self.roles["label"]]
        pairs = list(zip(ids, labels.cells, strict=True))[0 if labels.name or 0 in rows else 1 :]  # it may be a header
        labelled, present = (
            {bag: label for bag, label in pairs if not is_unknown(bag) and not is_unknown(label)},
            set(ids[rows]),
        )
        absent, every = (
            Counter(label for bag, label in labelled.items() if bag not in present),
            Counter(labelled.values()),
        )
        if absent:
            shares = ", ".join(
                f"{absent[label]} of {count} {quoted(label)}" for label, count in sorted(every.items())[:10]
            )
            warn(
                f"{self.source}: {absent.total():,} of its {len(labelled):,} labelled bags have no file in {source}"
                f"{f': {shares}' if self._reading.label_kind == 'class' else ''}. Add the files, or remove their rows."
            )

    @property
    def _outcomes(self) -> list[str]:
        return [role for role in self._reading.outcomes if role in self.roles]

    def _has_outcome(self, row: int) -> bool:
        return all(self._value(role, row) for role in self._outcomes)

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
        used = {role: column for role, column in self.roles.items() if role != "bag"} | {
            self._fields[at].name: at for at in self.covariates
        }
        for row in others:
            for role, column in used.items():
                cells = [
                    self._value(role, at) if role in self.roles else self._fields[column].cells[at]
                    for at in (first, row)
                ]
                if label_key(cells[0]) != label_key(cells[1]):
                    here, there = self._fields[column].places[[row, first]]
                    source, _, line = there.rpartition(", ")
                    other = f"on {line}" if source and here.startswith(source) else f"in {there}"
                    raise InputError(f"{here}: bag {quoted(bag)} has another {role} {other}. Keep one row for it.")
        return first

    def _value(self, role: str, row: int) -> str:
        """It is "" if there is none."""
        field = self._fields[self.roles[role]]
        cell = field.cells[row]
        if role == "label":
            cell = self._reader.read([self._fields[column].cells[row] for column in self._labels], field.places[row])
            if self._reading.multi_label and not cell and field.places[row] not in self._reading.labels:
                return NO_LABELS  # the row is there, and was not joined to nothing
        return "" if cell == NOT_KNOWN or (role != "group" and is_unknown(cell)) else str(cell)


def _rows_by(cells: Sequence[str]) -> dict[str, list[int]]:
    found = defaultdict(list)
    for row, cell in enumerate(cells):
        found[cell].append(row)
    return {cell: rows for cell, rows in found.items() if cell}


def _by_name(wanted: str | None) -> str | None:
    return wanted if position_of(wanted) is None else None


def _for_table(reading: Reading, data_has_columns: bool) -> Reading:
    """Flags about labels are meant for the table, and so are those about other roles when the data has no columns."""
    typed, hints = reading.layout, reading.hints
    flags = [f"{role}_column" for role in ("bag", *_EITHER)]
    strict: dict[str, Any] = {} if data_has_columns else {flag: getattr(typed, flag) for flag in flags}
    lenient: dict[str, Any] = {flag: _by_name(getattr(typed, flag) or getattr(hints, flag)) for flag in flags}
    lenient["label_column"] = tuple(filter(_by_name, hints.label_column)) if data_has_columns else hints.label_column
    is_labelled = reading.use_labels == "required" or reading.labelled_only
    return Reading(
        layout=Layout(label_column=typed.label_column, encoding=typed.encoding or hints.encoding, **strict),
        remembered=Layout(
            delimiter=typed.delimiter or hints.delimiter,
            decimal=typed.decimal or hints.decimal,
            covariates=typed.covariates + hints.covariates,
            merge_groups=reading.merge_groups,
            **lenient,
        ),
        wanted=Encoding((), cutoffs=reading.needs("cutoff")),
        use_labels="required" if is_labelled else reading.use_labels,
        label_kind=reading.label_kind,
    )


def _covariates(table: TextTable, reading: Reading) -> list[int]:
    """The columns of the model's covariates, or else of those that --covariates names."""
    if reading.wanted is None:
        items = items_of(reading.layout.covariates or reading.hints.covariates, table.names)
        found = [
            column for item in items for column in typed_columns("--covariates", item, table.names, table.where, True)
        ]
        return list(dict.fromkeys(found))
    if absent := [name for name in reading.covariate_names if not named(name, table.names)]:
        raise InputError(f"{table.where}: the model needs the covariates {listed(absent)}. Add or rename the columns.")
    return [named(name, table.names)[0] for name in reading.covariate_names]


def _find_columns(table: TextTable, reading: Reading, covariates: list[int], is_joined: bool) -> tuple[Roles, bool]:
    """By name where possible. Otherwise the id is first, and the label is the only column left.

    The second result says whether the ids are those of patients.
    """
    roles = Roles(Header(table.names, table.where, table.column), reading)
    columns, has_header, lists_patients = roles.columns, any(table.names), False
    spare = [at for at in roles.spare() if at not in covariates and not (has_header and is_index(table.names[at]))]
    if "bag" not in columns:
        column = _id_column(table, columns, spare, is_joined, bool(covariates))
        if column is not None:
            columns["bag"] = spare.pop(spare.index(column))
        elif lists_patients := "group" in columns:
            columns["bag"] = columns.pop("group")
    has_other_use = bool(covariates) or "cutoff" in columns or reading.use_labels == "ignored"
    if "label" not in columns and "label" in reading.outcomes and not has_other_use:
        if reading.multi_label and len(spare) > 1:
            cells = {cell for column in spare for cell in table.column(column)}
            roles.take_indicators(spare if all(is_unknown(cell) or tick_of(cell) is not None for cell in cells) else ())
        elif len(spare) == 1 or (not has_header and len(table.names) == 3 and _starts_with_data(table)):
            columns |= dict(zip([role for role in ("label", "group") if role not in columns], spare, strict=False))
    roles.require("bag")
    if not has_other_use and (reading.use_labels == "required" or "group" not in columns):
        for role in reading.outcomes:
            roles.require(role)
    return roles, lists_patients


def _id_column(
    table: TextTable, columns: dict[str, int], spare: list[int], is_joined: bool, has_covariates: bool
) -> int | None:
    """Among columns with no usual name. There are at least as many bags as groups."""

    def variety(column: int) -> int:
        return len(set(table.column(column)) - {""})

    files, group = file_column(table.names, spare), columns.get("group")
    if files is not None and (is_joined or variety(files) > variety(spare[0]) or files == spare[0]):
        return files
    needs_one = not {"label", "time", "cutoff"} & columns.keys() and not has_covariates
    if len(spare) <= needs_one:
        return None
    column = max(spare, key=variety) if is_joined else spare[0]
    if group is None:
        return column
    is_measured = variety(group) == len(table.column(group)) and all(map(is_number, table.column(column)[:20]))
    is_first = not role_of(table.names[group]) and group < column and variety(group) == len(table.column(group))
    return None if 2 * variety(column) <= variety(group) or (is_measured and group < column) or is_first else column


def _starts_with_data(table: TextTable) -> bool:
    """Among words, a header of unknown names stands out only in that none of them comes again."""
    first, *others = table.column(1)
    return is_number(first) or first in others
