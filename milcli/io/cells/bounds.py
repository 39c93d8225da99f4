"""Numeric labels that are only bounds, such as >1000."""

from dataclasses import replace

import numpy as np

from milcli.data.arrays import Array, texts
from milcli.data.labels import spelled
from milcli.io.cells.column import Cells
from milcli.targets.regression import split_bound


def without_signs(cells: Cells) -> tuple[Cells, Array]:
    """The cells as plain numbers, and for each: 1 after >, -1 after <, and otherwise 0."""
    sides = np.array([split_bound(word)[1] for word in cells.words.distinct], float)[cells.words.codes]
    return replace(cells, words=cells.words.mapped(lambda word: split_bound(word)[0])), sides


def with_signs(numbers: Array, sides: Array) -> Array:
    """As text if any is a bound."""
    signs = np.where(sides > 0, ">", np.where(sides < 0, "<", ""))
    return texts(sign + spelled(each) for sign, each in zip(signs, numbers, strict=True)) if any(signs) else numbers
