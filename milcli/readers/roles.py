"""Which column holds the bag id, the label, the instance id, the instance label and the group."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from milcli.errors import InputError, listed, quoted, warn
from milcli.readers.features import name_key
from milcli.readers.layout import Reading
from milcli.readers.rows import counted

ALIASES = {
    "bag": ("bag", "bagid", "bagname", "molecule", "moleculeid", "moleculename", "slide", "slideid"),
    "label": ("label", "labels", "class", "target", "baglabel", "bagclass", "classlabel"),
    "instance": ("instance", "instanceid", "instanceids", "instancename", "conformation", "conformationname"),
    "instance_label": ("instancelabel", "instancelabels", "instanceclass"),
    "group": ("group", "groupid", "patient", "patientid", "caseid"),
}
_ROLE_OF = {alias: role for role, aliases in ALIASES.items() for alias in aliases}
_PUNCTUATION = str.maketrans("", "", " \t\n\xa0_.#-")
_INDEX = re.compile(r"|index|unnamed: ?\d+(\.\d+)?|\.\.\.\d+|__index_level_\d+__", re.IGNORECASE)


def role_of(name: str) -> str | None:
    """The role that a column of this name usually has."""
    return _ROLE_OF.get(name.translate(_PUNCTUATION).casefold())


def is_index(name: str) -> bool:
    """Whether this is what pandas or R calls its row numbers."""
    return bool(_INDEX.fullmatch(name))


def position_of(wanted: str | None) -> int | None:
    return int(wanted) - 1 if wanted and re.fullmatch(r"[1-9][0-9]{0,8}", wanted) else None


def named(wanted: str, names: Sequence[str]) -> list[int]:
    """The columns of exactly this name or, failing that, of this name in another case or spacing."""
    exact = [column for column, name in enumerate(names) if name == wanted]
    return exact or [column for column, name in enumerate(names) if name_key(name) == name_key(wanted)]


def typed_columns(flag: str, wanted: str, names: Sequence[str], where: str) -> list[int]:
    """The columns that a flag means: by name, or else by position."""
    found, position = named(wanted, names), position_of(wanted)
    if position is not None and position < len(names):
        if found and found != [position]:
            warn(f"{where}: {flag} {wanted} is taken as the column of that name, not as a position.")
        return found or [position]
    if not found:
        columns = f"are {listed(names)}" if any(names) else f"have no names, only positions up to {len(names)}"
        raise InputError(f"{where}: {flag} {quoted(wanted)} matches no column. The columns {columns}.")
    return found


class Roles:
    """Gives out the roles: as typed, then as remembered, then by the usual names, then by `defaults`."""

    def __init__(
        self, names: Sequence[str], reading: Reading, where: str, defaults: Mapping[str, int] | None = None
    ) -> None:
        self._names, self._reading, self._where = names, reading, where
        self._features = {name_key(name) for name in reading.features or ()}
        self._by_role: defaultdict[str | None, list[int]] = defaultdict(list)
        for column, name in enumerate(names):
            self._by_role[role_of(name)].append(column)
        self.columns: dict[str, int] = {}
        self.ignored: set[int] = set()
        self._take_typed()
        self._take_remembered()
        self._take_usual()
        for role, column in (defaults or {}).items():
            if role not in self.columns and self._is_open(column):
                self.columns[role] = column

    def spare(self) -> list[int]:
        """The columns that have no role and are not ignored."""
        taken = self.ignored | set(self.columns.values())
        return [column for column in range(len(self._names)) if column not in taken]

    def require(self, role: str, advice: str = "") -> None:
        if role not in self.columns:
            among = listed(self._names) if any(self._names) else counted(len(self._names), "column")
            raise InputError(f"{self._where}: no {role} column among {among}. Name it with --{role}-column{advice}.")

    def _is_free(self, column: int) -> bool:
        return column not in self.ignored and column not in self.columns.values()

    def _is_open(self, column: int) -> bool:
        return self._is_free(column) and name_key(self._names[column]) not in self._features

    def _take_typed(self) -> None:
        layout = self._reading.layout
        for wanted in layout.ignore_column:
            self.ignored.update(typed_columns("--ignore-column", wanted, self._names, self._where))
        for role in ALIASES:
            if (typed := layout.column(role)) is not None:
                self._assign(role, typed_columns(f"--{role}-column", typed, self._names, self._where))

    def _take_remembered(self) -> None:
        hints = self._reading.hints
        if any(self._names) and not hints.header:
            return  # its positions are those of another kind of file
        for role in ALIASES:
            if role in self.columns or not (wanted := hints.column(role)):
                continue
            found = list(filter(self._is_open, named(wanted, self._names)))
            if not found and (column := self._open_at(wanted)) is not None:
                name, usual = self._names[column], self._usual(role)
                if role_of(name) == role:
                    found = [column]
                elif role_of(name) is None and not (usual and is_index(name)):
                    found = [column, *usual]  # a mere position must not silently beat a name
            self._assign(role, found)
        for wanted in hints.ignore_column:
            self.ignored.update(filter(self._is_open, named(wanted, self._names)))
            if (column := self._open_at(wanted)) is not None and not self._is_needed(column):
                self.ignored.add(column)

    def _open_at(self, wanted: str) -> int | None:
        column = position_of(wanted)
        return column if column is not None and column < len(self._names) and self._is_open(column) else None

    def _is_needed(self, column: int) -> bool:
        role = role_of(self._names[column])
        return role in ("bag", "label") and role not in self.columns and self._usual(role) == [column]

    def _usual(self, role: str | None) -> list[int]:
        return [column for column in self._by_role[role] if self._is_open(column)]

    def _take_usual(self) -> None:
        needed = ("bag", "instance") if self._reading.use_labels == "ignored" else ALIASES
        for role in ALIASES:
            found = self._usual(role)
            if role in needed and role not in self.columns:
                self._assign(role, found)
                continue
            self.ignored.update(found)  # as a feature, a second label would give the answer away
            if found and role in self.columns and self._reading.features is None:
                names = listed([self._names[column] for column in found])
                warn(f"{self._where}: {names} is named like a {role} column, so it is not a feature.")

    def _assign(self, role: str, columns: list[int]) -> None:
        if len(columns) > 1:
            rivals = " and ".join(f"{quoted(self._names[c])} (column {c + 1})" for c in columns[:3])
            advice = f"Choose with --{role}-column" if role != "instance_label" else "Use --ignore-column"
            raise InputError(f"{self._where}: {rivals} could each be the {role} column. {advice}.")
        for column in columns:
            if not self._is_free(column):
                raise InputError(f"{self._where}: --{role}-column and another flag name the same column. Change one.")
            self.columns[role] = column
