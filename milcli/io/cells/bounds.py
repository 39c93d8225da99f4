"""Numeric labels that are only bounds. The sign is in the label's cell, as in >1000, or in a column of its own."""

from dataclasses import replace

import numpy as np

from milcli.data.arrays import Array, texts
from milcli.data.labels import spelled
from milcli.io.cells.column import Cells
from milcli.io.cells.numbers import known
from milcli.targets.regression import split_bound

REVERSED = "reversed"  # the spelling of a column of signs in which > means that the label is an upper bound

_SIDES = {
    **dict.fromkeys(["", "=", "==", "~", "≈"], 0),
    **dict.fromkeys([">", ">=", ">>", "≥"], 1),
    **dict.fromkeys(["<", "<=", "<<", "≤"], -1),
}


def is_sign(cell: str) -> bool:
    """Whether the cell is blank, or is a sign such as = or >, with or without quotes."""
    return _unquoted(cell) in _SIDES


def sides_of(signs: Cells) -> Array:
    """For each cell of a column of signs: 1 for >, -1 for <, and otherwise 0."""
    words = signs.texts.compacted()
    for word in words.distinct:
        if not is_sign(word):
            raise signs.fault(word, "which is not a sign such as =, > or <")
    return np.array([_SIDES[_unquoted(word)] for word in words.distinct], float)[words.codes]


def _unquoted(cell: str) -> str:
    return known(cell).strip("'\" ")


def without_signs(cells: Cells) -> tuple[Cells, Array]:
    """The cells as plain numbers, and for each: 1 after >, -1 after <, and otherwise 0."""
    sides = np.array([split_bound(word)[1] for word in cells.words.distinct], float)[cells.words.codes]
    return replace(cells, words=cells.words.mapped(lambda word: split_bound(word)[0])), sides


def with_signs(numbers: Array, sides: Array) -> Array:
    """The numbers, as text if any is a bound."""
    signs = np.select([np.isnan(numbers), sides > 0, sides < 0], ["", ">", "<"], "")
    if not any(signs):
        return numbers
    return texts(sign + spelled(each) for sign, each in zip(signs, numbers, strict=True))
