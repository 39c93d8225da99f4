"""What labels mean: which spellings are one class, and which class is the positive one."""

import math
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal, InvalidOperation
from typing import Any
from unicodedata import normalize

import numpy as np

from milcli.data.arrays import Array
from milcli.errors import InputError

LabelKey = Decimal | str

_NEGATIVE = {Decimal(0), Decimal(-1), "false", "no", "negative", "neg"}
_POSITIVE = {Decimal(1), "true", "yes", "positive", "pos"}
_USUAL_PAIRS = {  # the positive labels, and their opposites
    "tumou?r|cancer|carcinoma|malignant|metastasis|abnormal|lesion": "normal|benign|healthy",
    "case|diseased?|sick|patient|infected": "control|ctrl|healthy|normal",
    "fraud(ulent)?": "legit(imate)?|genuine|normal",
    "churn(ed)?": "retained|stayed",
    "active": "inactive|decoy",
    "spam": "ham",
    "y|t": "n|f",
}


@dataclass(frozen=True)
class LabelSet:
    """The labels of one bag. As text, `;` parts them, and `?` stands before one that the bag was not tested for."""

    present: frozenset[str] = frozenset()
    untested: frozenset[str] = frozenset()

    @classmethod
    def of(cls, names: Iterable[str]) -> "LabelSet":
        given = {name.strip() for name in names} - {""}
        present = frozenset(name for name in given if name[0] != "?")
        return cls(present, frozenset(name[1:] for name in given - present) - present)

    def __str__(self) -> str:
        return ";".join([*sorted(self.present), *("?" + name for name in sorted(self.untested))])


def spelled(value: Any) -> str:
    """One value as text: 7 for 7.0, a date in ISO form, and "" for what is missing."""
    if isinstance(value, str) or value is None:
        return value or ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    return value.isoformat().removesuffix("T00:00:00") if isinstance(value, date | time) else str(value)


def are_blank(outcomes: Array) -> Array:
    """True for each missing label, in a column of classes, numbers or label sets."""
    return (
        np.isnan(outcomes) if outcomes.dtype.kind == "f" else np.array([each in ("", None) for each in outcomes], bool)
    )


def label_key(label: str) -> LabelKey:
    """Equal for texts that may be one label: `1`, `1.` and `+1.0`, or `Yes` and `yes`."""
    text = _tidy(label)
    try:
        number = Decimal(text)
    except InvalidOperation:
        return text.casefold()
    return number if number.is_finite() and "_" not in text else text.casefold()


def usual_spellings(texts: Iterable[str]) -> dict[str, str]:
    """For each text, the first of those that surely mean the same.

    Letter case counts in a symbol (`C` and `c`, `Aa` and `AA`) but not in a word. Zeros count in a number with
    decimals, which as a class is a code (`1.1` and `1.10`), but not in a whole one.
    """
    firsts: dict[LabelKey, str] = {}
    return {text: firsts.setdefault(_strict_key(text), text) for text in texts}


def finder(known: Sequence[str]) -> Callable[[str], int]:
    """Gives a text's position among the known ones, or -1. Another spelling will do if it can mean only one."""
    strict = {_strict_key(text): position for position, text in enumerate(known)}
    exact = {text: position for position, text in enumerate(known)}
    loose: dict[LabelKey, int] = {}
    for position, key in enumerate(map(label_key, known)):
        loose[key] = -1 if key in loose else position
    return lambda text: exact[text] if text in exact else strict.get(_strict_key(text), loose.get(label_key(text), -1))


def _tidy(text: str) -> str:
    return " ".join(normalize("NFKC", text).split())


def _strict_key(label: str) -> LabelKey:
    text, key = _tidy(label), label_key(label)
    if isinstance(key, Decimal):
        return key if key == key.to_integral_value() else text
    is_word = sum(map(str.isalpha, text)) > 2 and not re.fullmatch(r"(?i)(?:([a-z])\1)+", text)  # not a genotype
    return key if is_word or key in _NEGATIVE else text


def sorted_labels(labels: Collection[str]) -> list[str]:
    """The distinct labels: numbers by value, then words."""
    return sorted(set(labels), key=lambda label: (isinstance(key := label_key(label), str), key, label))


def evident_sign(label: str) -> bool | None:
    """Whether the label says by itself that it is positive or negative; None if it says neither."""
    key = label_key(label)
    return True if key in _POSITIVE else False if key in _NEGATIVE else None


def tick_of(cell: str) -> bool | None:
    """Whether the cell says yes or no; None if it says neither."""
    return {"y": True, "t": True, "n": False, "f": False}.get(cell.lower(), evident_sign(cell))


def positive_of(pair: Collection[str], named: str | None = None) -> str | None:
    """The positive one of two labels: the one that the user named, or else the evident one, if any."""
    labels = list(pair)
    if named is None:
        return next((one for one, other in (labels, labels[::-1]) if _is_positive(one, other)), None)
    if (position := finder(labels)(named)) < 0:
        both = " and ".join(map(repr, sorted_labels(pair)))
        raise InputError(f"--positive-label is {named!r}, but the labels are {both}. Name one of them.")
    return labels[position]


def _is_positive(label: str, other: str) -> bool:
    if evident_sign(label) and evident_sign(other) is False:
        return True
    one, two = (re.sub(r"[\W_]", "", each.casefold()) for each in (label, other))
    is_usual = any(re.fullmatch(high, one) and re.fullmatch(low, two) for high, low in _USUAL_PAIRS.items())
    return is_usual or (one.isalpha() and two in (f"non{one}", f"not{one}", f"no{one}"))


def ask_for_positive(counts: dict[str, int], source: str) -> InputError:
    """The error that asks for --positive-label. It suggests the rarer label."""
    first, second = sorted_labels(counts)
    return InputError(
        f"{source}: is {first!r} or {second!r} positive, the label of bags that hold at least one telling instance? "
        "Name it with --positive-label.",
        flags=["--positive-label", min((second, first), key=counts.__getitem__)],
    )
