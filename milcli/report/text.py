"""Cells for output. Users' text is made harmless for a terminal, a log or a spreadsheet."""

import math
import re

from milcli.io.cells.formulas import guarded

# Control characters, line separators, marks that reorder text, and halves of surrogate pairs.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text on one line, with whatever a terminal would act on shown as an escape."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def csv_cell(text: str) -> str:
    """A cell that neither runs as a formula nor acts on a terminal. Tabs and newlines stay."""
    return _UNSAFE.sub(lambda match: match[0] if match[0] in "\t\n" else printable(match[0]), guarded(text))


def plain_number(value: float) -> float | None:
    """The shortest exact form: None for a missing value, and 3 for 3.0."""
    if math.isnan(value):
        return None
    return int(value) if value.is_integer() and abs(value) < 1e15 else value
