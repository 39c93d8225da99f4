"""What labels mean: which spellings are one class, and which class is the positive one."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from decimal import Decimal, InvalidOperation
from typing import Literal
from unicodedata import normalize

from milcli.errors import InputError

LabelKey = Decimal | str
LabelKind = Literal["class", "number", "list", "follow-up"]  # the last is a time and an event, in place of a label

_NEGATIVE = {Decimal(0), Decimal(-1), "false", "no", "negative", "neg"}
_POSITIVE = {Decimal(1), "true", "yes", "positive", "pos"}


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


def positive_of(pair: Collection[str], named: str | None = None) -> str | None:
    """The positive one of two labels: the one that the user named, or else the evident one, if any."""
    if named is not None:
        labels = list(pair)
        if (position := finder(labels)(named)) >= 0:
            return labels[position]
        raise InputError(
            f"--positive-label is {named!r}, but the labels are {' and '.join(map(repr, sorted_labels(pair)))}. "
            "Name one of them."
        )
    by_sign = {evident_sign(label): label for label in pair}
    return by_sign[True] if by_sign.keys() == {True, False} else None
