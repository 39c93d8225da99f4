"""What the user can say about a file's layout, and everything else that one read needs."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, Literal

from milcli.data.encoding import Encoding
from milcli.data.labels import LabelKind
from milcli.options import choice, declared, option, whole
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


def _pair(value: Any) -> str:
    names = [str(name).strip() for name in (value if isinstance(value, list | tuple) else str(value).split(","))]
    if len(names) != 2 or not all(names) or any("," in name for name in names):
        raise ValueError("two columns, as in x,y")
    return ",".join(names)


def _network(value: Any) -> str:
    """A folder is remembered by its whole path, so that --like finds it from anywhere."""
    folder = Path(value).expanduser()
    return str(folder.resolve()) if value and folder.is_dir() else str(value)


def _several(value: Any) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())


def _column(holds: str) -> str | None:
    return option(None, f"The column of {holds}, by name or number.", metavar="COLUMN")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How a file differs from the standard one. A model keeps the layout of its training data."""

    heading: ClassVar[str] = "Input"

    bag_column: str | None = _column("bag ids")
    label_column: tuple[str, ...] = option(
        (),
        "The column of labels; for multi-label, a list or a pattern.",
        metavar="COLUMN",
        repeatable=True,
    )
    instance_column: str | None = _column("instance ids")
    group_column: str | None = _column("groups, such as patients")
    time_column: str | None = _column("follow-up times, for survival")
    event_column: str | None = _column("events, for survival")
    cutoff_column: str | None = _column("each bag's last usable date")
    covariates: tuple[str, ...] = option(
        (), "Columns of --labels that describe a whole bag, such as age,sex.", metavar="COLUMNS", repeatable=True
    )
    ignore_column: tuple[str, ...] = option(
        (), "Columns that are not features: one, a list such as a,b, or a pattern.", metavar="COLUMN", repeatable=True
    )
    keep_column: tuple[str, ...] = option(
        (), "Use this column, though it looks like an id, a row number or the label.", metavar="COLUMN", repeatable=True
    )
    text_column: tuple[str, ...] = option(
        (), "A column of text, where its cells do not show it.", metavar="COLUMN", repeatable=True
    )
    smiles_column: tuple[str, ...] = option(
        (), "The column of SMILES, where its cells do not show it.", metavar="COLUMN", repeatable=True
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
    labelled_only: bool = option(False, "Use only the bags that have a label in --labels.")
    skip_empty: bool = option(False, "Skip a bag's file if it has no instances, with a warning.")
    skip_broken: bool = option(False, "Skip the bag files and molecules that cannot be read, and name them.")

    def __post_init__(self) -> None:
        for name, each in declared(self).items():
            if each.default == ():
                object.__setattr__(self, name, _several(getattr(self, name)))

    def keeps(self, name: str) -> bool:
        """Whether --keep-column names this column."""
        items = (item for value in self.keep_column for item in (value, *value.split(",")))
        return bool(self.keep_column) and name_key(name) in map(name_key, items)

    def column(self, role: str) -> str | None:
        """What the flags call the one column that has this role."""
        if role == "label":
            return self.label_column[-1] if self.label_column else None
        if role in ("x", "y"):
            return self.coordinates and self.coordinates.split(",")[role == "y"]
        return getattr(self, f"{role}_column", None)


_STANDARD = Layout()


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Everything that one read needs."""

    layout: Layout = _STANDARD  # typed now, so the file must agree with it
    remembered: Layout | None = None  # the model's, used as far as it fits the file
    labels: tuple[str, ...] = ()  # tables that, joined, give each bag's label and perhaps its group
    schema: Encoding | None = None  # only these columns are parsed, each as its kind
    use_labels: Literal["required", "optional", "ignored"] = "required"
    allow_missing: bool = False  # a missing value is NaN, not an error
    positive_label: str | None = None  # for labels that belong to rows
    label_kind: LabelKind = "class"
    memory: float = 2**29  # bytes of dense values that may be held; the rest stay in files, or go to one
    details: bool = True  # whether instances keep their ids, labels, coordinates and parts
    once: bool = False  # whether the values will be read only once, and so are neither held nor checked before that

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", _several(self.labels))

    @property
    def hints(self) -> Layout:
        return self.remembered or _STANDARD

    @property
    def schema_names(self) -> tuple[str, ...]:
        return self.schema.names if self.schema else ()

    @property
    def covariate_names(self) -> tuple[str, ...]:
        return self.schema.covariates.names if self.schema and self.schema.covariates else ()

    @property
    def multi_label(self) -> bool:
        return self.label_kind == "list"

    @property
    def only_shows_labels(self) -> bool:
        """Whether labels are merely shown beside a model's scores, so that a bag may lack its own."""
        return self.use_labels == "optional" and self.schema is not None and not self.multi_label

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The roles that say what became of a bag."""
        return ("time", "event") if self.label_kind == "follow-up" else ("label",)

    @property
    def gap_advice(self) -> str | None:
        """What to do about a missing value, or None if it is allowed."""
        flag = (
            "fill such gaps with predict --impute"
            if self.schema and self.use_labels == "ignored"
            else "train with --impute"
        )
        return None if self.allow_missing else f"Fill it in, or {flag}."

    @property
    def date_format(self) -> str | None:
        return self.layout.date_format or self.hints.date_format

    def keeps(self, name: str) -> bool:
        return self.layout.keeps(name) or self.hints.keeps(name)

    def needs(self, role: str) -> bool:
        """Whether the column that has this role is to be read."""
        if role in ("label", "time", "event"):
            return self.use_labels != "ignored" and (
                role in self.outcomes or (role != "label" and bool(self.layout.column(role)))
            )
        if role == "cutoff":
            return self.schema is None or self.schema.cutoffs or bool(self.layout.cutoff_column)
        if role == "group":
            return self.use_labels != "ignored" or self.merge_groups
        if role == "instance_label":
            return self.use_labels != "ignored" and self.details
        return role not in ("x", "y") or self.details

    @property
    def row_labels(self) -> bool:
        return self.layout.row_labels or self.hints.row_labels

    @property
    def merge_groups(self) -> bool:
        return self.layout.merge_groups or self.hints.merge_groups

    @property
    def skip_empty(self) -> bool:
        return self.layout.skip_empty or self.hints.skip_empty

    @property
    def labelled_only(self) -> bool:
        """A model's habit never keeps a new bag from being scored."""
        return self.layout.labelled_only or (self.hints.labelled_only and self.use_labels != "ignored")
