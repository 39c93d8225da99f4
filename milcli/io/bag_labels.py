"""The label cells of rows -> one label a bag, with one spelling a class."""

import re
from collections import Counter, defaultdict

import numpy as np

from milcli.data.arrays import Array
from milcli.data.labels import evident_sign, label_key, positive_of, usual_spellings
from milcli.errors import InputError, listed, quoted
from milcli.io.cells import Texts, texts
from milcli.io.labels import NOT_KNOWN, UNTESTED, joined
from milcli.io.layout import Reading
from milcli.io.numbers import known
from milcli.io.runs import Runs

_SPREADSHEET_ERROR = re.compile(r"#(VALUE|DIV/0|REF|NUM|NULL|SPILL)!|#NAME\?")


def labels_of(runs: Runs, cells: Texts, reading: Reading, by_row: bool, source: str) -> Array:
    """`cells` has one for each run. `by_row` says that labels belong to rows, so that those of a bag may differ."""
    labels = cells.mapped(known)
    if reading.label_kind == "number":
        if by_row:
            raise InputError("--row-labels is for classes, and --task regression needs one number a bag. Leave it out.")
        return runs.one_a_bag(labels, "label", "Give each bag one number.", reading.only_shows_labels)
    counts: Counter[str] = Counter()
    for cell, count in zip(labels.distinct, np.bincount(labels.codes), strict=True):
        counts.update(dict.fromkeys(filter(None, cell.split(";") if reading.multi_label else [cell]), count))
    spellings = _classes(counts, source) | {"": ""}
    if reading.multi_label:
        labels = labels.mapped(lambda cell: cell and joined(map(spellings.__getitem__, cell.split(";"))))
        return _label_sets(runs, labels, cells.where(NOT_KNOWN.__eq__), by_row)
    labels = labels.mapped(spellings.__getitem__)
    if by_row:
        return _any_positive(runs, labels, reading.positive_label)
    advice = "Correct one, or use --row-labels if a bag is positive when any of its rows is."
    return runs.one_a_bag(labels, "label", advice, reading.only_shows_labels)


def without_untested(labels: Array) -> tuple[Array, Array | None]:
    """For lists of labels: those that each bag has, and those that it was not tested for, if any bag has such."""
    if not any(";" + UNTESTED in ";" + cell for cell in labels):
        return labels, None
    lists = [cell.split(";") for cell in labels]
    present = texts(";".join(name for name in each if name[:1] != UNTESTED) for each in lists)
    untested = ([name[1:] for name in each if name[:1] == UNTESTED and name[1:] not in each] for each in lists)
    return present, texts(map(";".join, untested))


def _classes(counts: Counter[str], source: str) -> dict[str, str]:
    """Each label's class, which keeps its first spelling.

    Symbols that differ only in letter case are classes of their own, unless they could well be slips.
    """
    if error := next(filter(_SPREADSHEET_ERROR.fullmatch, counts), None):
        raise InputError(f"{source}: the label {quoted(error)} is a spreadsheet's error. Correct its formula.")
    spellings = usual_spellings(counts)
    alike: defaultdict[object, Counter[str]] = defaultdict(Counter)
    for label, count in counts.items():
        alike[label_key(label)][spellings[label]] += count
    if alike.keys() in ({"y", "n"}, {"t", "f"}, {"m", "f"}):
        return {label: next(iter(alike[label_key(label)])) for label in counts}
    for key, variants in alike.items():
        if isinstance(key, str) and 20 * min(variants.values()) < variants.total():
            raise InputError(
                f"{source}: the labels {listed(list(variants))} differ only in letter case, and one is rare. "
                "Spell them alike if they are one class, and otherwise rename one."
            )
    return spellings


def _label_sets(runs: Runs, labels: Texts, not_known: Array, by_row: bool) -> Array:
    if by_row:
        found = texts(";".join(filter(None, each)) for each in np.split(labels.array(), runs.firsts[1:]))
    else:
        advice = "Correct one, or use --row-labels if a bag has the labels of all its rows."
        found = runs.one_a_bag(labels, "label", advice, may_be_empty=True)
    unknown = not_known & (found == "")[runs.bags]
    if unknown.any():
        raise runs.fault(int(unknown.argmax()), "has no label. Fill it in, or remove the bag.")
    names = {name for cell in set(found) for name in cell.split(";")} - {""}

    def split(name: str) -> list[str]:
        """Commas or bars join labels too, where one of those that they join also stands alone."""
        pieces = [piece.strip() for piece in re.split("[,|]", name)]
        return pieces if names.intersection(pieces) else [name]

    return texts(joined(piece for name in cell.split(";") for piece in split(name)).strip(";") for cell in found)


def _any_positive(runs: Runs, labels: Texts, named: str | None) -> Array:
    classes, cells = list(filter(None, labels.distinct)), labels.array()
    if len(classes) > 2:
        where = runs.place(labels.first_row(classes[2]))
        raise InputError(f"{where}: --row-labels needs two classes, not {listed(classes)}. Label whole bags instead.")
    positive = positive_of(classes, named) if len(classes) == 2 else next(filter(evident_sign, classes), None)
    if positive is None and len(classes) == 2:
        raise InputError(
            f"{runs.place(0)}: --row-labels must know which of {listed(classes)} is positive. "
            "Name it with --positive-label."
        )
    cells[np.logical_or.reduceat(cells == positive, runs.firsts)[runs.bags]] = positive
    if "" in cells:
        cause = "has a row with no label and no positive row, so its class is unknown. Fill it in."
        raise runs.fault(int(np.argmax(cells == "")), cause)
    return cells[runs.firsts]
