"""What the cells of a column can show of its role."""

import re

import numpy as np

from milcli.data.arrays import first_rows
from milcli.io.cells.arrow import Texts
from milcli.io.cells.numbers import comparable


def has_fractions(cells: Texts) -> bool:
    """Whether most of the values are measurements with decimals, which no id is."""
    sample = cells.distinct[:1000]
    return 2 * sum(bool(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*(e-?\d+)?", cell)) for cell in sample) > len(sample)


def could_be_ids(cells: Texts) -> bool:
    return bool(cells.where(bool).all()) and not has_fractions(cells)


def agreement(sets: Texts, values: Texts) -> float:
    """The share of the sets of rows whose filled values are all equal."""
    values = values.mapped(comparable)
    filled = values.where(bool) & sets.where(bool)
    owners, codes = sets.codes[filled], values.codes[filled]
    differing = np.unique(owners[codes != codes[first_rows(owners, len(sets.distinct))[owners]]])
    return 1 - len(differing) / max(int(np.count_nonzero(np.bincount(owners))), 1)


def is_constant_in(bags: Texts, values: Texts) -> bool:
    """Whether most bags with several rows have one value. The other bags are then mistakes, reported later."""
    several = np.bincount(bags.codes)[bags.codes] > 1
    return agreement(bags[several], values[several]) > 0.5


def is_same_partition(one: Texts, other: Texts) -> bool:
    return np.array_equal(one.compacted().codes, other.compacted().codes)
