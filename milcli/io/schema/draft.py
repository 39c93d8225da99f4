"""The roles that a header alone gives: by flag, by the model's schema, by name, and by the format's defaults.

A role whose reason is `NAMED` is only a suggestion, which the cells have yet to confirm.
"""

import re
from collections.abc import Collection, Sequence
from functools import cached_property

from milcli.data.schema import FEATURE_ROLES, Field
from milcli.errors import InputError
from milcli.io.cells.bounds import is_sign
from milcli.io.formats.sheet import Header
from milcli.io.layout import Reading
from milcli.io.names import (
    flag_for,
    is_index,
    is_pattern,
    items_of,
    likely_role_of,
    matching,
    named,
    position_of,
    role_of,
    typed_columns,
)
from milcli.preprocessing.encoders import RAW
from milcli.preprocessing.encoders.text import is_named_like_ids
from milcli.preprocessing.matching import name_key

NAMED, BY_FORMAT = "its name", "its place in the file"
AS_WRITTEN = "as written"  # the kind of a column that is read as text, since it may yet prove to hold ids
OUTCOMES = ("label", "time", "event")
OF_INSTANCES = ("instance", "instance_label", "x", "y", "date")


class Draft:
    """Gives each column of a header a field. `elsewhere` are the roles whose columns may be in the other table."""

    def __init__(self, header: Header, known: Sequence[Field], reading: Reading, elsewhere: Collection[str]) -> None:
        self._header, self._known, self._reading, self._elsewhere = header, known, reading, elsewhere
        self._names = [name or str(column + 1) for column, name in enumerate(header.names)]
        self._features = {name_key(each.name) for each in known if each.role in FEATURE_ROLES}
        self._given: dict[int, Field] = {}

    def of_data(self) -> list[Field]:
        header, layout = self._header, self._reading.layout
        is_expected = not layout.header or any(each.role == "bag" and each.name.isdecimal() for each in self._known)
        if header.needs_bag and not any(header.names) and not is_expected:
            raise InputError(
                f"{header.where}: this line is not a header with a bag column. Use --no-header if it is data "
                "(bag first, label last), or name the column with --bag-column."
            )
        self._give_all(is_data=True)
        kinds = dict(header.kinds)
        for kind in ("category", "text", "smiles"):
            for reference in items_of(getattr(layout, f"{kind}_column"), header.names):
                kinds |= dict.fromkeys(self._typed(f"--{kind}-column", reference, "covariate" in self._elsewhere), kind)
        lacks_bag = header.needs_bag and not self._known and not self._has("bag")
        return [
            self._given.get(column) or self._feature(column, kinds.get(column, ""), lacks_bag)
            for column in range(len(self._names))
        ]

    def of_label_table(self) -> list[Field]:
        self._give_all(is_data=False)
        return [self._given.get(column) or self._field(column, "unused") for column in range(len(self._names))]

    def _give_all(self, is_data: bool) -> None:
        header, reading = self._header, self._reading
        ignored = items_of(reading.layout.ignore_column, header.names) if is_data else []
        for reference in ignored:
            if not is_pattern(reference, header.names):
                self._give(self._typed("--ignore-column", reference, header.is_sparse), "unused", "--ignore-column")
        is_array = len(header.only_features) == len(header.names)
        for role, references in reading.layout.references.items():
            is_possible = role in ("x", "y") if is_array else is_data or role not in OF_INSTANCES
            if is_possible:
                self._give_typed(role, items_of(references, header.names))
        self._give_known()
        for column, name in enumerate(header.names):
            suggested = None if column in header.only_features else self._suggested(column, name, is_data)
            if suggested and (is_data or suggested not in OF_INSTANCES):
                self._give([column], suggested, NAMED)
        if not (self._has("x") and self._has("y")):  # one coordinate alone is a feature
            self._given = {column: each for column, each in self._given.items() if each.role not in ("x", "y")}
        if is_data:
            self._give_defaults()
        for reference in ignored:  # patterns come last, so that `*_id` spares the bag's id
            self._give(self._typed("--ignore-column", reference, header.is_sparse), "unused", "--ignore-column")
        for reference in reading.copied:
            for column in named(reference, header.names):
                role = self._given[column].role if column in self._given else "unused"
                if not self._is_feature(column) and not reading.needs(role):
                    self._given[column] = self._field(column, "copy")

    def _give_typed(self, role: str, references: list[str]) -> None:
        header, flag = self._header, flag_for(role)
        for reference in references:
            is_lenient = role in self._elsewhere or not self._reading.needs(role)
            if is_lenient and position_of(reference) is not None:
                continue
            is_renamed = role in ("x", "y") and role in map(role_of, header.names)  # as `mil convert` does
            columns = self._typed(flag, reference, is_lenient or is_renamed)
            if is_pattern(reference, header.names):
                columns = [each for each in columns if role_of(header.names[each]) in (None, role)]
                columns = [each for each in columns if each not in self._given]
            columns = [each for each in columns if each not in header.only_features] or columns
            if not self._given.keys().isdisjoint(columns):
                raise InputError(f"{header.where}: {flag} and another flag name the same column. Change one.")
            self._give(columns, role, flag)

    def _give_known(self) -> None:
        """Give the columns the roles that they have in the model or the first file, unless a flag gives that role."""
        header, typed = self._header, {each.role for each in self._given.values()} - {"unused"}
        if not any(header.names) or len(header.only_features) == len(header.names):
            self._give_known_by_position(typed)
            return
        for each in self._known:
            if each.role in FEATURE_ROLES or each.role in typed:
                continue
            columns, position = matching(each.name, header.names), position_of(each.name)
            if not columns and position is not None and position < len(header.names) and "f1" not in self._features:
                columns = [position] if role_of(header.names[position]) in (None, each.role) else []
            for column in columns:
                if column not in self._given and not self._is_feature(column):
                    dtype = header.dtypes.get(column, "str")
                    self._given[column] = each._replace(name=self._names[column], dtype=dtype)

    def _give_known_by_position(self, typed: set[str]) -> None:
        """For columns without names. They must be as many as the known ones, with or without the labels."""
        header = self._header
        unlabelled = [each for each in self._known if each.role not in OUTCOMES]
        for fields in (self._known, unlabelled):
            roles = {column: each for column, each in enumerate(fields) if each.role not in FEATURE_ROLES}
            fits = len(fields) == len(header.names) and header.needs_bag == any(each.role == "bag" for each in fields)
            fits = fits and ("instance" not in header.defaults or fields[1].kind != "number")
            if fits and not typed and all(each.name.isdecimal() for each in roles.values()):
                self._given |= roles
                return

    def _suggested(self, column: int, name: str, is_data: bool) -> str | None:
        role = self._header.usual.get(column, role_of(name))
        if role is None and column not in self._header.usual:
            role = likely_role_of(name)
            if role and (not self._reading.needs(role) or (is_data and role in self._elsewhere)):
                return None
        if role is None or self._is_feature(column) or self._reading.layout.keeps(name):
            return None
        is_settled = any(each.role == role and each in self._known for each in self._given.values())
        return None if self._reading.schema and (is_settled or role in self._reading.layout.references) else role

    def _give_defaults(self) -> None:
        header, defaults = self._header, dict(self._header.defaults)
        if self._reading.multi_label and not self._has("label"):
            self._give(header.indicators, "label", BY_FORMAT, kind="indicator")
        lacking = [role for role in defaults if not self._has(role) and defaults[role] not in self._given]
        spare = len(header.names) - len(self._given) - len(lacking)
        if not any(header.names) and spare + 1 == len(self._features) and "label" in lacking:
            lacking.remove("label")
        for role in lacking:
            if not self._is_feature(defaults[role]):
                self._give([defaults[role]], role, BY_FORMAT)

    def _feature(self, column: int, kind: str, may_be_bag: bool) -> Field:
        """The field of a column with no role. It is a feature, unless its format or its name rules that out."""
        header, name = self._header, self._header.names[column]
        if column in header.only_features:
            return Field(self._names[column], kind=kind)
        if kind in RAW and self._known and not self._is_feature(column):  # files of molecules or pictures name none
            name = next((each.name for each in self._known if each.kind == kind), name)
            return Field(name, kind=kind)
        is_asked_for = self._reading.layout.keeps(name) or self._is_feature(column)
        if column in header.no_features and not is_asked_for:
            role = "name" if self._may_hold_bounds and not is_named_like_ids(name) else "unused"  # a name is still read
            return self._field(column, role, "it is a feature only with --keep-column")
        if any(header.names) and is_index(name) and not is_asked_for and column not in header.usual:
            return self._field(column, "index", "it has no name" if any(header.names[:column]) and not name else "")
        if may_be_bag and not kind and (is_named_like_ids(name) or any(map(_is_code, header.head(column)[:20]))):
            kind = AS_WRITTEN
        if self._known and is_named_like_ids(name) and not self._is_feature(column) and self._reading.schema:
            return self._field(column, "name")  # it may name molecules or documents in the output
        why = "it is declared to hold categories" if kind == "category" else ""
        return self._field(column, "feature", why)._replace(kind=kind)

    @cached_property
    def _may_hold_bounds(self) -> bool:
        """Whether a property that is no feature, as in an SDF file, holds the signs of numeric labels."""
        if self._reading.schema or self._reading.outcomes.get("label") != "number":
            return False
        heads = (self._header.head(column) for column in self._header.no_features)
        return any(any(cells) and all(map(is_sign, cells)) for cells in heads)

    def _is_feature(self, column: int) -> bool:
        """Whether the model has this column as a feature. In JSON, a bag's key may have the name of a feature."""
        header = self._header
        is_apart = column in header.no_features and (header.only_features or header.is_sparse)
        return bool(header.names[column]) and not is_apart and name_key(header.names[column]) in self._features

    def _field(self, column: int, role: str, why: str = "") -> Field:
        kind, dtype = self._header.kinds.get(column, ""), self._header.dtypes.get(column, "str")
        return Field(self._names[column], role, kind, why, dtype=dtype)

    def _give(self, columns: Sequence[int], role: str, why: str, kind: str = "") -> None:
        for column in columns:
            field = self._field(column, role, why)
            if column in self._header.only_features and not self._header.is_named:
                field = field._replace(name=str(column + 1))
            self._given.setdefault(column, field._replace(kind="date" if role == "date" else kind or field.kind))

    def _has(self, role: str) -> bool:
        return any(each.role == role for each in self._given.values())

    def _typed(self, flag: str, reference: str, is_lenient: bool = False) -> list[int]:
        if is_lenient and position_of(reference) is None:
            return matching(reference, self._header.names)
        return typed_columns(flag, reference, self._header.names, self._header.where)


def _is_code(cell: str) -> bool:
    """Whether these digits would change if they were read as a number."""
    return re.fullmatch(r"0\d+|\d{16,}", cell) is not None
