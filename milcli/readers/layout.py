"""What the user can say about a file's layout, and everything else that one read needs."""

from dataclasses import dataclass
from typing import Any, Literal

from milcli.options import option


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


def _column(holds: str) -> str | None:
    return option(None, f"The column of {holds}: its name, or its position from 1.", metavar="COLUMN")


@dataclass(frozen=True, kw_only=True)
class Layout:
    """How a file differs from the standard one. A model keeps the layout of its training data."""

    bag_column: str | None = _column("bag ids")
    label_column: str | None = _column("labels")
    instance_column: str | None = _column("instance ids")
    group_column: str | None = _column("groups, such as patients")
    ignore_column: tuple[str, ...] = option(
        (), "A column that is not a feature. Repeat it for more.", metavar="COLUMN", repeatable=True
    )
    header: bool = option(
        True,
        "Whether a CSV file names its columns. If not, the bag is first and the label last.",
        flag="--header/--no-header",
    )
    encoding: str | None = option(None, "The text encoding, if it is not UTF-8.", _encoding, "NAME")
    delimiter: str | None = option(None, "What separates CSV cells, where that is unclear.", _delimiter, "MARK")
    decimal: str | None = option(None, "The decimal mark, where that is unclear.", _decimal, ".|,")
    row_labels: bool = option(False, "Labels belong to rows, and a bag is positive if any of its rows is.")

    def column(self, role: str) -> str | None:
        named: str | None = getattr(self, f"{role}_column", None)
        return named


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Everything that one read needs."""

    layout: Layout = Layout()  # typed now, so the file must agree with it
    remembered: Layout | None = None  # the model's, used as far as it fits the file
    labels: str | None = None  # a table of bag id, label and perhaps group
    features: tuple[str, ...] | None = None  # the model's, to be returned in this order
    use_labels: Literal["required", "optional", "ignored"] = "required"
    allow_missing: bool = False  # a missing value is NaN, not an error
    positive_label: str | None = None  # for labels that belong to rows

    @property
    def hints(self) -> Layout:
        return self.remembered or Layout()

    @property
    def row_labels(self) -> bool:
        return self.layout.row_labels or self.hints.row_labels
