"""Finds the column of signs, such as ChEMBL's `Standard Relation`, that says which numeric labels are only bounds.

The signs belong to one column of numbers. They apply to the label if it is that column, or is computed from it.
"""

import re
from contextlib import suppress

import numpy as np

from milcli.data.arrays import Array
from milcli.errors import InputError, quoted
from milcli.io.cells.bounds import REVERSED, is_sign, sides_of, without_signs
from milcli.io.layout import Reading
from milcli.io.names import bare
from milcli.io.table import Table
from milcli.targets.metrics import spearman

FEWEST_PAIRS = 5  # rows with two exact values, to show that one value is computed from the other
_SIGN_WORDS = re.compile("relation|qualifier|modifier|operator|prefix|sign")
_VALUE_WORDS = re.compile(r"value|result|\(.*\)")
_NEGATIVE_LOGARITHM = re.compile(r"p(chembl|[a-z]c\d\d|k[abdi]|act)")  # such as pIC50


def find_relation(table: Table, reading: Reading) -> None:
    """Give the role `relation` to the column whose signs apply to the table's label, if there is one."""
    labels = table.having("label")
    if len(labels) != 1 or reading.outcomes.get("label") != "number":
        return
    for column in table.having("feature", "unused"):
        if not _holds_signs(table, column) or reading.layout.keeps(table.name(column)):
            continue
        if direction := _direction(table, column, labels[0]):
            why = f"its signs say which values of {quoted(table.name(labels[0]))} are only bounds"
            if direction < 0:
                why += ", with > and < reversed"
            table.give(column, "relation", why, is_guess=True, spelling=REVERSED if direction < 0 else "")
            return


def _holds_signs(table: Table, column: int) -> bool:
    cells = table.special.get(column)
    if cells is None or cells.parsed is not None:
        return False
    return all(map(is_sign, cells.words.distinct)) and bool(cells.filled_words)


def _direction(table: Table, signs: int, label: int) -> int:
    """Return 1 if the signs apply to the label, -1 if they apply in reverse, and 0 if they do not apply."""
    sides = sides_of(table.cells(signs))
    owner = _owner_by_name(table, signs)
    if owner is None:
        owner = _owner_by_cells(table, signs, label, sides)
    if owner is None:
        return 0
    values = _numbers(table, owner)
    outwardness, _ = _evidence(values, sides)
    is_reversed = _NEGATIVE_LOGARITHM.match(bare(table.name(owner))) and outwardness < -0.5
    direction = -1 if is_reversed else 1
    if owner == label:
        return direction
    labels = _numbers(table, label)
    exact = (sides == 0) & ~np.isnan(values) & ~np.isnan(labels)
    if exact.sum() < FEWEST_PAIRS:
        return 0
    correlation = spearman(values[exact], labels[exact]) or 0
    return direction * round(correlation) if abs(correlation) > 0.99 else 0


def _owner_by_name(table: Table, signs: int) -> int | None:
    """Return the column that is named like the signs, as `Standard Value` is like `Standard Relation`."""
    subject, count = _SIGN_WORDS.subn("", bare(table.name(signs)))
    if not count:
        return None
    alike = [column for column, name in enumerate(table.names) if _VALUE_WORDS.sub("", bare(name)) == subject]
    return next((column for column in alike if not np.isnan(_numbers(table, column)).all()), None)


def _owner_by_cells(table: Table, signs: int, label: int, sides: Array) -> int | None:
    """Return the column beside the signs whose values look like bounds. A name such as `qualifier` needs less proof."""
    name = bare(table.name(signs))
    is_named = bool(_SIGN_WORDS.search(name))
    evidence = {}
    for column in (signs + 1, signs - 1):
        if column not in range(len(table.fields)):
            continue
        outwardness, are_limits = _evidence(_numbers(table, column), sides)
        if _NEGATIVE_LOGARITHM.match(bare(table.name(column))):
            outwardness = abs(outwardness)
        tests = (are_limits, outwardness > 0.5)
        if all(tests) or (is_named and any(tests)):
            evidence[column] = (*tests, outwardness)
    if evidence:
        return max(evidence, key=evidence.__getitem__)
    # The cells show nothing if the bounds are few or scattered. A plain `relation` then belongs to the label after it.
    has_rival = signs > 0 and table.fields[signs - 1].why == "--ignore-column"
    is_plain = _SIGN_WORDS.fullmatch(name) and (sides == 0).mean() > 0.5
    return label if is_plain and label == signs + 1 and not has_rival else None


def _numbers(table: Table, column: int) -> Array:
    """Return the column's numbers, or all NaN if it was not read or holds something else."""
    if column in table.special or (column in table.slots and not table.values.sparse):
        with suppress(InputError):
            return without_signs(table.cells(column))[0].numbers()[0]
    return np.full(len(table), np.nan)


def _evidence(values: Array, sides: Array) -> tuple[float, bool]:
    """Return two signs that the values after > and < are bounds.

    The first is 1 if all values after > are high and all after < are low, and -1 if it is the other way round. The
    second says whether they repeat a few values that exact rows seldom have, as the limits of an instrument do.
    """
    is_bound = ~np.isnan(values) & (sides != 0)
    bounds, exact = values[is_bound], values[~np.isnan(values) & (sides == 0)]
    if not len(exact) or not len(bounds):
        return 0, False
    outwardness = np.mean(sides[is_bound] * np.sign(bounds - np.median(exact)))
    repeat_more = len(bounds) / len(np.unique(bounds)) >= 2 * len(exact) / len(np.unique(exact))
    return float(outwardness), repeat_more and bool(np.isin(exact, bounds).mean() < 0.2)
