"""Which columns hold the bag id, the labels, the group, and an instance's id, label and coordinates."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from milcli.data.encoding import Kind
from milcli.errors import InputError, listed, quoted, warn
from milcli.io.layout import Reading
from milcli.io.names import (
    ALIASES,
    flag_for,
    is_index,
    is_pattern,
    items_of,
    matching,
    named,
    position_of,
    role_of,
    typed_columns,
)
from milcli.io.rows import counted
from milcli.preprocessing.matching import name_key


@dataclass(frozen=True)
class Header:
    """The names of a table's columns, and whatever else its format declares of them."""

    names: Sequence[str]  # all empty where there are none
    where: str
    defaults: Mapping[str, int] = field(default_factory=dict)  # for roles that no flag or name gives out
    usual: Mapping[int, str | None] = field(default_factory=dict)  # a column's role or none, whatever its name
    kinds: Mapping[int, Kind] = field(default_factory=dict)
    widths: Mapping[int, int] = field(default_factory=dict)  # of columns in which each cell is a vector
    indicators: Sequence[int] = ()  # the columns that are a label each, unless a flag names others
    targets: Sequence[int] = ()  # these may be labels, so they are never features


class Roles:
    """Gives out the roles: as typed, then as remembered, then by the usual names, then by the header's defaults."""

    def __init__(self, header: Header, reading: Reading) -> None:
        self._header, self._reading = header, reading
        self._names, self._where = header.names, header.where
        self._features = set(map(name_key, reading.wanted_names))
        self._usual_roles = [header.usual.get(column, role_of(name)) for column, name in enumerate(header.names)]
        if not {"x", "y"} <= set(self._usual_roles):  # one coordinate alone is a feature
            self._usual_roles = [None if role in ("x", "y") else role for role in self._usual_roles]
        self._by_role: defaultdict[str | None, list[int]] = defaultdict(list)
        for column, role in enumerate(self._usual_roles):
            self._by_role[role].append(column)
        self.columns: dict[str, int] = {}  # by role
        self.indicators: list[int] = []  # where each label has a column of 0 and 1; "label" is then the first
        self._ignored: set[int] = set()
        self._take_typed()
        self._take_remembered()
        self._take_usual()
        self._take_defaults()
        self._ignore_patterns()

    def spare(self) -> list[int]:
        """The columns that have no role and are not ignored."""
        taken = self._ignored | {*self.columns.values(), *self.indicators}
        taken.update(filter(self._is_open, self._header.targets))
        return [column for column in range(len(self._names)) if column not in taken]

    def require(self, role: str, advice: str = "") -> None:
        if role not in self.columns:
            among = listed(self._names) if any(self._names) else counted(len(self._names), "column")
            raise InputError(f"{self._where}: no {role} column among {among}. Name it with --{role}-column{advice}.")

    def take_indicators(self, columns: Sequence[int]) -> None:
        if columns:
            self.indicators = list(columns)
            self.columns["label"] = columns[0]

    def _is_free(self, column: int) -> bool:
        return column not in self._ignored and column not in self.columns.values() and column not in self.indicators

    def _is_open(self, column: int) -> bool:
        return self._is_free(column) and name_key(self._names[column]) not in self._features

    def _single_roles(self) -> list[str]:
        """The roles whose flag names one column."""
        return [role for role in ALIASES if role != "label" or not self._reading.multi_label]

    def _take_typed(self) -> None:
        layout = self._reading.layout
        for wanted in items_of(layout.ignore_column, self._names):
            if not is_pattern(wanted, self._names):
                self._ignored.update(typed_columns("--ignore-column", wanted, self._names, self._where))
        for role in self._single_roles():
            wanted_column = layout.column(role)
            if wanted_column is None:
                continue
            if wanted_column == role and role in ("x", "y") and self._by_role[role] and not named(role, self._names):
                continue  # `mil convert` writes them under their usual names
            self._assign(role, typed_columns(flag_for(role), wanted_column, self._names, self._where))
        if self._reading.multi_label:
            self._take_labels(self._typed_labels())

    def _typed_labels(self) -> list[int]:
        columns: list[int] = []
        for wanted in items_of(self._reading.layout.label_column, self._names):
            found = typed_columns("--label-column", wanted, self._names, self._where, patterns=True)
            columns += filter(self._may_be_a_label, found) if is_pattern(wanted, self._names) else found
        return columns

    def _may_be_a_label(self, column: int) -> bool:
        return self._is_open(column) and self._usual_roles[column] in (None, "label")

    def _take_labels(self, found: list[int]) -> None:
        """One column holds lists of labels, and several hold one each."""
        columns = sorted(set(found))
        for column in columns:
            self._check_free("label", column)
        if len(columns) > 1 or set(columns) <= set(self._header.indicators):
            self.take_indicators(columns)
        else:
            self._assign("label", columns)

    def _take_remembered(self) -> None:
        hints = self._reading.hints
        if any(self._names) and not hints.header:
            return  # its positions are those of another kind of file
        for role in self._single_roles():
            if role not in self.columns and (wanted := hints.column(role)):
                self._assign(role, self._remembered(role, wanted))
        if self._reading.multi_label and "label" not in self.columns:
            self._take_labels(self._remembered_labels())
        for wanted in items_of(hints.ignore_column, self._names):
            self._ignored.update(filter(self._is_open, named(wanted, self._names)))
            column = self._open_at(wanted)
            if column is not None and not self._is_needed(column):
                self._ignored.add(column)

    def _remembered(self, role: str, wanted: str) -> list[int]:
        found = list(filter(self._is_open, named(wanted, self._names)))
        column = self._open_at(wanted)
        if found or column is None:
            return found
        if self._usual_roles[column] == role:
            return [column]
        usual = self._usual(role)
        if self._usual_roles[column] is None and not (usual and is_index(self._names[column])):
            return [column, *usual]  # a mere position must not silently beat a name
        return []

    def _remembered_labels(self) -> list[int]:
        """All of them or none, since a label whose column is absent would pass for one that no bag has."""
        columns: list[int] = []
        for wanted in items_of(self._reading.hints.label_column, self._names):
            found = list(filter(self._may_be_a_label, matching(wanted, self._names)))
            found = found or self._remembered("label", wanted)
            if not found:
                return []
            columns += found
        return columns

    def _open_at(self, wanted: str) -> int | None:
        column = position_of(wanted)
        return column if column is not None and column < len(self._names) and self._is_open(column) else None

    def _is_needed(self, column: int) -> bool:
        role = self._usual_roles[column]
        return role in ("bag", "label") and role not in self.columns and self._usual(role) == [column]

    def _usual(self, role: str | None) -> list[int]:
        return [column for column in self._by_role[role] if self._is_open(column)]

    def _take_usual(self) -> None:
        reading = self._reading
        if reading.multi_label and "label" not in self.columns:
            self.take_indicators(list(filter(self._is_open, self._header.indicators)))
        needed = set(ALIASES)
        if reading.use_labels == "ignored":
            needed -= {"label", "instance_label"} if reading.merge_groups else {"label", "instance_label", "group"}
        for role in ALIASES:
            found = self._usual(role)
            if role in needed and role not in self.columns:
                self._assign(role, found)
                continue
            self._ignored.update(found)  # as a feature, a second label would give the answer away
            found = [column for column in found if column not in self._header.usual]
            if found and role in self.columns and reading.wanted is None:
                names = listed([self._names[column] for column in found])
                warn(f"{self._where}: {names} is named like a {role} column, so it is not a feature.")

    def _take_defaults(self) -> None:
        for role, column in self._header.defaults.items():
            if role not in self.columns and self._is_open(column):
                self.columns[role] = column

    def _ignore_patterns(self) -> None:
        """Last, so that `*_id` leaves the bag's id its role."""
        for wanted in items_of(self._reading.layout.ignore_column, self._names):
            if is_pattern(wanted, self._names):
                self._ignored.update(typed_columns("--ignore-column", wanted, self._names, self._where, patterns=True))
        for wanted in items_of(self._reading.hints.ignore_column, self._names):
            if is_pattern(wanted, self._names):
                self._ignored.update(filter(self._is_open, matching(wanted, self._names)))

    def _assign(self, role: str, columns: list[int]) -> None:
        if len(columns) > 1:
            rivals = " and ".join(f"{quoted(self._names[column])} (column {column + 1})" for column in columns[:3])
            advice = f"Choose with {flag_for(role)}" if role != "instance_label" else "Use --ignore-column"
            raise InputError(f"{self._where}: {rivals} could each be the {role} column. {advice}.")
        for column in columns:
            self._check_free(role, column)
            self.columns[role] = column

    def _check_free(self, role: str, column: int) -> None:
        if not self._is_free(column):
            raise InputError(f"{self._where}: {flag_for(role)} and another flag name the same column. Change one.")
