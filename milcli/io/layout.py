"""What the user can say about a file's layout, and everything else that one read needs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

from milcli.data.schema import Schema
from milcli.io.cells.dates import dates_of, order_of
from milcli.io.names import items_of, likely_role_of, position_of, role_of
from milcli.options import changed_options, choice, declared, option, whole
from milcli.preprocessing.encoders.images import SMALLEST_TILE
from milcli.preprocessing.matching import name_key


def _encoding(value: Any) -> str:
    try:
        "a".encode(value)
    except (LookupError, ValueError):
        raise ValueError("a text encoding, such as cp1252 or utf-16") from None
    return str(value)


def _delimiter(value: Any) -> str:
    words = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
    mark = words.get(str(value).lower(), str(value))
    if len(mark) != 1 or mark.isalnum() or mark in '"\r\n\0':
        raise ValueError("one punctuation mark, or the word tab or space")
    return mark


def _decimal(value: Any) -> str:
    mark = {"point": ".", "comma": ","}.get(str(value).lower(), str(value))
    if mark not in (".", ","):
        raise ValueError("'.' or ','")
    return mark


def _date_format(value: Any) -> str:
    try:
        datetime.strptime(datetime(2000, 1, 1, tzinfo=UTC).strftime(value), value)
    except (ValueError, TypeError, re.error):
        value = ""
    if "%" not in value:
        raise ValueError("in strptime's codes, such as %d/%m/%Y")
    return str(value)


def cutoff_of(value: Any) -> np.datetime64:
    """The moment that --cutoff means."""
    text = date.today().isoformat() if str(value).lower() == "today" else str(value).strip()
    order = order_of([text], "")
    if order is not None:
        moment = dates_of([text], order)[0]
        if not np.isnat(moment):
            return moment
    raise ValueError("a date such as 2024-06-01, or the word today")


def _cutoff(value: Any) -> str:
    return str(np.datetime_as_string(cutoff_of(value), "auto"))


def _pair(value: Any) -> str:
    names = [str(name).strip() for name in (value if isinstance(value, list | tuple) else str(value).split(","))]
    if len(names) != 2 or not all(names) or any("," in name for name in names):
        raise ValueError("two columns, as in x,y")
    return ",".join(names)


def _network(value: Any) -> str:
    """A folder is stored with its absolute path, so that --like finds it from anywhere."""
    folder = Path(value).expanduser()
    return str(folder.resolve()) if value and folder.is_dir() else str(value)


def _language(value: Any) -> str:
    if not re.fullmatch(r"(?i)[a-z]{2}([-_]\w+)*", str(value)):
        raise ValueError("a code of two letters, such as de")
    return str(value)[:2].lower()


def _several(help: str, metavar: str = "COLUMN") -> tuple[str, ...]:
    return option((), help, metavar=metavar, repeatable=True)


def _column(holds: str) -> str | None:
    return option(None, f"The column of {holds}, by name or number.", metavar="COLUMN")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How a file differs from the standard one. A model keeps the layout of its training data."""

    heading: ClassVar[str] = "Input"

    bag_column: str | None = _column("bag ids")
    label_column: tuple[str, ...] = _several("The column of labels; for multi-label, a list or a pattern.")
    instance_column: str | None = _column("instance ids")
    group_column: str | None = _column("groups, such as patients")
    time_column: str | None = _column("follow-up times, for survival")
    event_column: str | None = _column("events, for survival")
    event_value: tuple[str, ...] = _several("The cell that means that the event happened.", "VALUE")
    cutoff_column: str | None = _column("each bag's last usable date")
    cutoff: str | None = option(None, "One last usable date for all bags, or the word today.", _cutoff, "DATE")
    date_column: tuple[str, ...] = _several("The column that says when a row happened.")
    covariates: tuple[str, ...] = _several("Columns that describe a whole bag, such as age,sex.", "COLUMNS")
    ignore_column: tuple[str, ...] = _several("Columns that are not features: one, a list such as a,b, or a pattern.")
    keep_column: tuple[str, ...] = _several("Use this column as a feature, though mil would leave it out.")
    category_column: tuple[str, ...] = _several("A column of numbers that are codes, not amounts.")
    text_column: tuple[str, ...] = _several("A column of text, where its cells do not show it.")
    smiles_column: tuple[str, ...] = _several("The column of SMILES, where its cells do not show it.")
    missing_value: tuple[str, ...] = _several("A further spelling of a missing value, such as -999.", "TEXT")
    language: str | None = option(
        None, "The language of the text, for finding sentences.  [default: en]", _language, "CODE"
    )
    molecule_bags: str | None = choice(
        None, "What a molecule's instances are.  [default: fragments]", "fragments", "conformers"
    )
    tile: int | None = option(
        None, "The side of a picture's tiles.  [default: up to 224]", whole(SMALLEST_TILE), "PIXELS"
    )
    encoder: str | None = option(
        None, "A pretrained network for text or pictures: a Hugging Face name, or a folder.", _network, "NAME"
    )
    coordinates: str | None = option(None, "The two columns that give an instance's place, for heatmaps.", _pair, "X,Y")
    header: bool = option(
        True,
        "Whether a CSV file names its columns. If not, the bag is first and the label last.",
        flag="--header/--no-header",
    )
    encoding: str | None = option(None, "The text encoding, where that is unclear.", _encoding, "NAME")
    delimiter: str | None = option(None, "What separates CSV cells, where that is unclear.", _delimiter, "MARK")
    decimal: str | None = option(None, "The decimal mark, where that is unclear.", _decimal, ".|,")
    date_format: str | None = option(
        None, "How dates are written, where that is unclear, such as %d/%m/%Y.", _date_format, "FORMAT"
    )
    row_labels: bool = option(False, "Labels belong to rows, and a bag is positive if any of its rows is.")
    merge_groups: bool = option(False, "Merge each group, such as a patient's slides, into one bag.")
    labelled_only: bool = option(False, "Use only the bags that have a label.")
    skip_empty: bool = option(False, "Skip a bag's file if it has no instances, with a warning.")
    skip_broken: bool = option(False, "Skip the bag files and molecules that cannot be read, and name them.")

    def __post_init__(self) -> None:
        for name, each in declared(self).items():
            if each.default == ():
                value = getattr(self, name)
                object.__setattr__(self, name, (value,) if isinstance(value, str) else tuple(value or ()))

    def keeps(self, name: str) -> bool:
        """Whether --keep-column names this column."""
        return bool(self.keep_column) and name_key(name) in map(name_key, items_of(self.keep_column, [name]))

    @cached_property
    def references(self) -> dict[str, tuple[str, ...]]:
        """For each role that a flag assigns, the names, patterns or positions that the flag gives."""
        single = {role: getattr(self, f"{role}_column") for role in ("bag", "instance", "group", "time", "event")}
        if self.coordinates:
            single["x"], single["y"] = self.coordinates.split(",")
        single["cutoff"] = self.cutoff_column
        found: dict[str, tuple[str, ...]] = {role: (name,) for role, name in single.items() if name}
        several = {"label": self.label_column, "covariate": self.covariates, "date": self.date_column}
        return found | {role: names for role, names in several.items() if names}


# The options that a model applies to new files. Those about columns are in its schema.
_REMEMBERED = {
    *("encoding", "delimiter", "date_format", "missing_value", "event_value", "molecule_bags"),
    *("row_labels", "merge_groups", "labelled_only", "skip_empty", "skip_broken"),
}


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Everything that one read needs."""

    layout: Layout = field(default_factory=Layout)
    labels: tuple[Any, ...] = ()  # the label tables, as files or frames
    schema: Schema | None = None  # a model's, in which columns are looked up
    saved_decimal: str | None = None  # a model's decimal mark, used if the new file's numbers do not show theirs
    outcomes: Mapping[str, str] = field(default_factory=lambda: {"label": "class"})  # as `Target.outcomes`
    use_labels: Literal["required", "optional", "ignored"] = "required"
    positive_label: str | None = None
    needs_positive_label: bool = False
    impute: bool = True  # without it, a missing value is refused
    copied: tuple[str, ...] = ()  # columns for the output
    memory: float = 2**29  # bytes of dense values that may be held; the rest stay in files, or go to one
    details: bool = True  # whether instances keep their ids, labels, coordinates and parts
    once: bool = False  # whether the values will be read only once; they are then not loaded or checked in advance

    def like(self, schema: Schema, saved: Layout) -> "Reading":
        """Return the reading for files that must fit a model. A saved --labelled-only does not apply to `predict`."""
        names = _REMEMBERED - changed_options(self.layout)
        if self.use_labels != "required":
            names.discard("labelled_only")
        layout = replace(self.layout, **{name: getattr(saved, name) for name in names})
        return replace(self, layout=layout, schema=schema, saved_decimal=saved.decimal)

    @property
    def multi_label(self) -> bool:
        return self.outcomes.get("label") == "list"

    def needs(self, role: str) -> bool:
        """Whether the column that has this role is to be read."""
        if role in ("label", "time", "event"):
            return self.use_labels != "ignored" and (role in self.outcomes or role in self.layout.references)
        if role == "cutoff":
            return not self.schema or bool(self.layout.cutoff_column) or any(map(self.schema.find, (role, "date")))
        if role == "group":
            return self.use_labels != "ignored" or self.layout.merge_groups
        if role in ("instance_label", "split", "relation"):
            return self.use_labels != "ignored"
        return role != "unused" and (role not in ("x", "y") or self.details)

    def is_known(self, cell: str) -> bool:
        """Whether the cell is the name of an expected column. A row with such a cell is the header."""
        role = role_of(cell)
        if role == "label" and self.schema and position_of(self.schema.name_of(role)) is not None:
            return False  # in a file without a header, "target" is more likely a label
        return bool(role) or likely_role_of(cell) == "cutoff" or name_key(cell) in self._known_names

    @cached_property
    def _known_names(self) -> set[str]:
        flags = [*self.layout.references.values(), self.layout.text_column, self.layout.smiles_column]
        names = ["text", "smiles", *(name for each in flags for name in items_of(each, ()))]
        if self.schema:
            names += [each.name for each in (*self.schema.data, *self.schema.table) if each.kind != "number"]
            names += [each.name for each in self.schema.covariates]
        return {name_key(name) for name in names if name and position_of(name) is None}
