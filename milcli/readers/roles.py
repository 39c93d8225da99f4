"""Which column holds the bag id, the label, the instance id, the instance label and the group."""

import re
from collections.abc import Mapping, Sequence

from milcli.errors import InputError, warn
from milcli.readers.features import name_key
from milcli.readers.layout import Reading
from milcli.readers.rows import counted, listed, quoted

ALIASES = {
    "bag": ("bag", "bagid", "bagname", "molecule", "moleculeid", "moleculename", "slide", "slideid"),
    "label": ("label", "labels", "class", "target", "baglabel", "bagclass", "classlabel"),
    "instance": ("instance", "instanceid", "instanceids", "instancename", "conformation", "conformationname"),
    "instance_label": ("instancelabel", "instancelabels", "instanceclass"),
    "group": ("group", "groupid", "patient", "patientid"),
}
_ROLE_OF = {alias: role for role, aliases in ALIASES.items() for alias in aliases}
_INDEX = re.compile(r"|index|unnamed: ?\d+(\.\d+)?|\.\.\.\d+|__index_level_\d+__", re.IGNORECASE)


def role_of(name: str) -> str | None:
    """The role that a column of this name usually has."""
    return _ROLE_OF.get(re.sub(r"[\s_.#-]", "", name).casefold())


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
        columns = (
            f"are {listed(names)}" if any(names) else f"have no names, only positions up to {len(names)}"
        )
        raise InputError(f"{where}: {flag} {quoted(wanted)} matches no column. The columns {columns}.")
    return found


class Roles:
    """Gives out the roles: first as typed, then as remembered, then by the usual names, then by `defaults`."""

    def __init__(
        self, names: Sequence[str], reading: Reading, where: str, defaults: Mapping[str, int] | None = None
    ) -> None:
        self._names, self._reading, self._where = names, reading, where
        self._features = {name_key(name) for name in reading.features or ()}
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
            raise InputError(
                f"{self._where}: no {role} column among {among}. Name it with --{role}-column{advice}."
            )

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
        for role in ALIASES:
            if role not in self.columns and (wanted := hints.column(role)):
                self._assign(role, self._remembered(wanted, role))
        for wanted in hints.ignore_column:
            self.ignored.update(self._remembered(wanted, None))

    def _remembered(self, wanted: str, role: str | None) -> list[int]:
        """A remembered position counts only where the name that stands there does not say otherwise."""
        found, position = named(wanted, self._names), position_of(wanted)
        if not found and position is not None and position < len(self._names):
            name = self._names[position]
            usual = role_of(name)
            rivals = [other for other in self._names if role_of(other) == (role or usual)]
            if role is None:
                fits = usual not in ("bag", "label") or usual in self.columns or len(rivals) > 1
            else:
                fits = usual == role or not (rivals and is_index(name)) and usual is None
            found = [position] if fits else []
        return [column for column in found if self._is_open(column)]

    def _take_usual(self) -> None:
        usual = [(column, role) for column, name in enumerate(self._names) if (role := role_of(name))]
        for role in ALIASES:
            found = [column for column, its_role in usual if its_role == role and self._is_open(column)]
            if role not in self.columns and (role == "bag" or role == "instance" or self._labels_matter()):
                self._assign(role, found)
            else:
                self._set_aside(role, found)

    def _labels_matter(self) -> bool:
        return self._reading.use_labels != "ignored"

    def _set_aside(self, role: str, columns: list[int]) -> None:
        """A second label or id column would give the answer away if it became a feature."""
        self.ignored.update(columns)
        if columns and role in self.columns and self._reading.features is None:
            names = listed([self._names[column] for column in columns])
            warn(
                f"{self._where}: {names} is left out: it is named like a {role} column. Rename it to use it."
            )

    def _assign(self, role: str, columns: list[int]) -> None:
        if len(columns) > 1:
            rivals = " and ".join(
                f"{quoted(self._names[column])} (column {column + 1})" for column in columns[:3]
            )
            flag = (
                "Drop one with --ignore-column"
                if role == "instance_label"
                else f"Choose with --{role}-column"
            )
            raise InputError(f"{self._where}: {rivals} could each be the {role} column. {flag}.")
        for column in columns:
            if not self._is_free(column):
                raise InputError(
                    f"{self._where}: --{role}-column and another flag both name column {column + 1}. Change one."
                )
            self.columns[role] = column
