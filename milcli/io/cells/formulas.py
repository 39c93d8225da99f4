"""Adds and removes the apostrophe that keeps a spreadsheet from running a CSV cell as a formula."""

import re

_FORMULA = re.compile(r"'*+(?![+-](?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d++)?\Z)(?: *+[=+\-@]|[\t\r])")


def guarded(text: str) -> str:
    return "'" + text if _FORMULA.match(text) else text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
