"""What the user can say about a file's layout, and everything else that one read needs."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from milcli.data.encoding import Encoding
from milcli.data.labels import LabelKind
from milcli.options import option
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


def _pair(value: Any) -> str:
    names = [str(name).strip() for name in (value if isinstance(value, list | tuple) else str(value).split(","))]
    if len(names) != 2 or not all(names) or any("," in name for name in names):
        raise ValueError("two columns, as in x,y")
    return ",".join(names)


def _several(value: Any) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())


def _column(holds: str) -> str | None:
    return option(None, f"The column of {holds}: its name, or its position from 1.", metavar="COLUMN")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How a file differs from the standard one. A model keeps the layout of its training data."""

    heading: ClassVar[str] = "Input"

    bag_column: str | None = _column("bag ids")
    label_column: tuple[str, ...] = option(
        (),
        "The column of labels: its name, or its position from 1. For multi-label, several, or a pattern.",
        metavar="COLUMN",
        repeatable=True,
    )
    instance_column: str | None = _column("instance ids")
    group_column: str | None = _column("groups, such as patients")
    ignore_column: tuple[str, ...] = option(
        (), "Columns that are not features: one, a list such as a,b, or a pattern.", metavar="COLUMN", repeatable=True
    )
    keep_column: tuple[str, ...] = option(
        (), "Use a column that looks like an id, a row number or the label.", metavar="COLUMN", repeatable=True
    )
    coordinates: str | None = option(None, "Two columns that place an instance and are not features.", _pair, "X,Y")
    header: bool = option(
        True,
        "Whether a CSV file names its columns. If not, the bag is first and the label last.",
        flag="--header/--no-header",
    )
    encoding: str | None = option(None, "The text encoding, if it is not UTF-8.", _encoding, "NAME")
    delimiter: str | None = option(None, "What separates CSV cells, where that is unclear.", _delimiter, "MARK")
    decimal: str | None = option(None, "The decimal mark, where that is unclear.", _decimal, ".|,")
    row_labels: bool = option(False, "Labels belong to rows, and a bag is positive if any of its rows is.")
    merge_groups: bool = option(False, "Make one bag of each group's bags, such as a patient's slides.")
    labelled_only: bool = option(False, "Use only the bags that have a label in --labels.")
    skip_empty: bool = option(False, "Skip a bag's file if it has no instances, with a warning.")

    def __post_init__(self) -> None:
        object.__setattr__(self, "label_column", _several(self.label_column))
        object.__setattr__(self, "ignore_column", _several(self.ignore_column))
        object.__setattr__(self, "keep_column", _several(self.keep_column))

    def keeps(self, name: str) -> bool:
        """Whether --keep-column names this column."""
        items = (item for value in self.keep_column for item in (value, *value.split(",")))
        return name_key(name) in map(name_key, items)

    def column(self, role: str) -> str | None:
        """What the flags call the one column that has this role."""
        if role == "label":
            return self.label_column[-1] if self.label_column else None
        if role in ("x", "y"):
            return self.coordinates and self.coordinates.split(",")[role == "y"]
        named: str | None = getattr(self, f"{role}_column", None)
        return named


_STANDARD = Layout()


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Everything that one read needs."""

    layout: Layout = _STANDARD  # typed now, so the file must agree with it
    remembered: Layout | None = None  # the model's, used as far as it fits the file
    labels: tuple[str, ...] = ()  # tables that, joined, give each bag's label and perhaps its group
    wanted: Encoding | None = None  # only these columns are parsed, each as its kind
    use_labels: Literal["required", "optional", "ignored"] = "required"
    allow_missing: bool = False  # a missing value is NaN, not an error
    positive_label: str | None = None  # for labels that belong to rows
    label_kind: LabelKind = "class"
    memory: float = 2**29  # bytes of dense values that may be held; the rest stay in files, or go to one
    details: bool = True  # whether instances keep their ids, labels, coordinates and parts

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", _several(self.labels))

    @property
    def hints(self) -> Layout:
        return self.remembered or _STANDARD

    @property
    def wanted_names(self) -> tuple[str, ...]:
        return self.wanted.names if self.wanted else ()

    @property
    def multi_label(self) -> bool:
        return self.label_kind == "list"

    @property
    def task(self) -> str:
        return {"class": "classification", "number": "regression"}.get(self.label_kind, "multi-label")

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
