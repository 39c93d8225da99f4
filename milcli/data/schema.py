"""What each column of the input is. It is decided once, in training, and the model stores it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from milcli.data.state import State, conforms, require

FEATURE_ROLES = ("feature", "date")  # the second is the feature that says when a row happened


class Field(NamedTuple):
    """One column."""

    name: str  # empty for a column that has a role and no name
    role: str = "feature"  # or bag, label, group, covariate, unused and so on
    kind: str = ""  # what its cells hold: number, category, date, text and so on; empty if that is not known
    why: str = ""  # the reason for its role and kind, where the kind alone does not say it
    spelling: str = ""  # what its cells settled: a currency, or whether the day comes first
    dtype: str = "str"  # its type in a DataFrame, in which Python gets ids and labels back
    is_guess: bool = False  # whether `train` tells the user

    def unused(self, why: str, is_guess: bool = False) -> "Field":
        return self._replace(role="unused", why=why, is_guess=is_guess)


TYPED_CUTOFF = Field("cutoff", "cutoff", "date", "--cutoff")  # no column; it makes the model ask for cutoffs


@dataclass(frozen=True, eq=False)
class Schema:
    data: tuple[Field, ...]
    table: tuple[Field, ...] = ()  # the columns of the label table
    made_with: Mapping[str, list[str]] = field(default_factory=dict)  # the values of each setting that the files state

    @classmethod
    def of_numbers(cls, names: Iterable[str]) -> "Schema":
        return cls(tuple(Field(name, kind="number") for name in names))

    @cached_property
    def features(self) -> tuple[Field, ...]:
        return tuple(each for each in self.data if each.role in FEATURE_ROLES)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of the features."""
        return tuple(each.name for each in self.features)

    @cached_property
    def covariates(self) -> tuple[Field, ...]:
        return tuple(each for each in (*self.table, *self.data) if each.role == "covariate")

    def find(self, role: str) -> Field | None:
        """The column that has this role. The label table's comes first, except for the ids of bags."""
        fields = (*self.data, *self.table) if role == "bag" else (*self.table, *self.data)
        return next((each for each in fields if each.role == role), None)

    def name_of(self, role: str) -> str:
        found = self.find(role)
        return found.name if found and found.name else role

    def with_roles(self, changes: Mapping[Field, Field]) -> "Schema":
        data, table = (tuple(changes.get(each, each) for each in fields) for fields in (self.data, self.table))
        return replace(self, data=data, table=table)

    def with_numbers(self, names: Iterable[str]) -> "Schema":
        """With these plain numbers in place of its features, and no covariates."""
        roles = (each for each in self.data if each.role not in (*FEATURE_ROLES, "covariate"))
        table = tuple(each for each in self.table if each.role != "covariate")
        return replace(self, data=(*roles, *Schema.of_numbers(names).data), table=table)

    def described(self) -> list[dict[str, Any]]:
        """As `--json` gives it: the data's columns, and then those of the label table."""
        return [
            {"name": each.name, "role": each.role, "kind": each.kind or "text", "why": each.why or _usual_reason(each)}
            | {"table": table, "guessed": each.is_guess}
            for table, fields in (("data", self.data), ("labels", self.table))
            for each in fields
            if each != TYPED_CUTOFF
        ]

    def state(self) -> State:
        """The fields as one list per attribute, since there may be a million of them."""
        parts = {"data": self.data, "table": self.table}
        state = {part: {key: [getattr(each, key) for each in own] for key in _FORM} for part, own in parts.items()}
        return {**state, "made_with": dict(self.made_with)}

    @classmethod
    def from_state(cls, state: State) -> "Schema":
        require(conforms(state, {"data": _FORM, "table": _FORM, "made_with": {str: [str]}}))
        columns = ([state[part][key] for key in _FORM] for part in ("data", "table"))
        data, table = (tuple(map(Field._make, zip(*each, strict=True))) for each in columns)
        return cls(data, table, state["made_with"])


_FORM = {key: [kind] for key, kind in Field.__annotations__.items()}


def _usual_reason(field: Field) -> str:
    return "nothing gives it a role" if field.role == "unused" else "its cells"


def numbered_features(count: int) -> tuple[str, ...]:
    """The names of features that came without any."""
    return tuple(f"f{position + 1}" for position in range(count))
