"""The label cells of rows -> the labels of bags and of instances."""

from collections.abc import Callable
from unicodedata import normalize

import numpy as np

from milcli.data.arrays import Array
from milcli.data.labels import LabelKey, evident_sign, label_key, positive_of
from milcli.errors import InputError, listed, quoted, warn
from milcli.io.label_cells import NO_LABELS, NOT_KNOWN, joined
from milcli.io.layout import Reading
from milcli.io.numbers import UNKNOWN
from milcli.io.rows import Texts, texts
from milcli.io.runs import Runs


class Spellings:
    """Gives each class the first of its spellings."""

    def __init__(self) -> None:
        self._firsts: dict[LabelKey, str] = {}
        self._met: set[str] = set()

    def unified(self, cells: Texts, place: Callable[[int], str], several: bool = False) -> Texts:
        """With "" where the label is unknown. With `several`, each cell is a list."""
        spellings = []
        for code, cell in enumerate(cells.distinct):
            if several and cell not in ("", NOT_KNOWN):
                spellings.append(joined(self._first(label, cells, code, place) for label in cell.split(";")))
            else:
                spellings.append("" if cell.lower() in UNKNOWN else self._first(cell, cells, code, place))
        return cells.respelled(spellings)

    def _first(self, label: str, cells: Texts, code: int, place: Callable[[int], str]) -> str:
        key = label_key(normalize("NFC", label))
        first = self._firsts.setdefault(key, label)
        if first != label and label not in self._met and isinstance(key, str) and evident_sign(label) is None:
            warn(
                f"{place(cells.first_row(code))}: the label {quoted(label)} is taken to be the same as {quoted(first)}."
            )
        self._met.add(label)
        return first


def labels_of(runs: Runs, reading: Reading, spellings: Spellings) -> tuple[Array | None, Texts | None]:
    """The labels of the bags (bags,); and with --row-labels, those of the runs."""
    cells = runs.cells.get("label")
    labels = cells and spellings.unified(cells, runs.place, reading.multi_label)
    if cells is None or labels is None or not any(labels.distinct):
        if reading.use_labels == "required":
            raise runs.fault(0, "has no label, nor has any other. Add labels, or give them with --labels FILE.")
        return None, None
    by_row = reading.row_labels and not reading.labels
    if reading.multi_label:
        return _label_sets(runs, cells, labels, by_row), None
    if reading.task == "regression":
        if by_row:
            raise InputError("--row-labels is for classes, and --task regression needs one number a bag. Leave it out.")
        return runs.one_a_bag(labels, "label", "Give each bag one number."), None
    if by_row:
        return _any_positive(runs, labels, reading), labels
    advice = "Correct one, or use --row-labels if a bag is positive when any of its rows is."
    return runs.one_a_bag(labels, "label", advice), None


def _label_sets(runs: Runs, cells: Texts, labels: Texts, by_row: bool) -> Array:
    if by_row:
        of_bags = np.split(labels.array(), runs.firsts[1:])
        found = texts(joined(";".join(each).split(";")) if any(each) else "" for each in of_bags)
    else:
        advice = "Correct one, or use --row-labels if a bag has the labels of all its rows."
        found = runs.one_a_bag(labels, "label", advice, blank="")
    unknown = cells.where(NOT_KNOWN.__eq__) & (found == "")[runs.bags]
    if unknown.any():
        raise runs.fault(int(unknown.argmax()), "has no label. Fill it in, or remove the bag.")
    found[found == NO_LABELS] = ""
    _warn_of_separators(runs, found)
    return found


def _warn_of_separators(runs: Runs, labels: Array) -> None:
    distinct = set(labels)
    for label in sorted(distinct):
        pieces = [piece.strip() for piece in label.replace("|", ",").split(",")]
        if len(pieces) > 1 and not distinct.isdisjoint(filter(None, pieces)):
            where = runs.place(runs.firsts[np.argmax(labels == label)])
            warn(f"{where}: {quoted(label)} is read as one label. If it is several, join them with ';'.")
            return


def _any_positive(runs: Runs, labels: Texts, reading: Reading) -> Array:
    classes = list(filter(None, labels.distinct))
    if len(classes) > 2:
        where = runs.place(labels.first_row(labels.distinct.index(classes[2])))
        raise InputError(f"{where}: --row-labels needs two classes, not {listed(classes)}. Label whole bags instead.")
    if len(classes) == 1 and evident_sign(classes[0]):
        return runs.one_a_bag(labels, "label", "")
    cells = labels.array()
    if len(classes) == 2:
        positive = positive_of(classes, reading.positive_label)
        if positive is None:
            raise InputError(
                f"{runs.place(0)}: --row-labels must know which of {listed(classes)} is positive. "
                "Name it with --positive-label."
            )
        holds_one = np.logical_or.reduceat(cells == positive, runs.firsts)
        cells[holds_one[runs.bags]] = positive
    for run in np.flatnonzero(cells == "")[:1]:
        raise runs.fault(run, "has a row with no label and no positive row, so its class is unknown. Fill it in.")
    of_bags: Array = cells[runs.firsts]
    return of_bags


def labels_of_groups(runs: Runs, groups: Texts, labels: Array) -> Array:
    """The one label of each group's bags. `groups` and `labels` have a cell for each bag."""
    _, firsts = np.unique(groups.codes, return_index=True)
    for bag in np.flatnonzero(labels != labels[firsts][groups.codes])[:1]:
        first = firsts[groups.codes[bag]]
        raise runs.fault(
            runs.firsts[bag],
            f"has the label {quoted(labels[bag])}, but {quoted(runs.ids[first])} of the same group "
            f"{quoted(groups.cell(bag))} has {quoted(labels[first])}. --merge-groups needs one label a group.",
        )
    of_groups: Array = labels[firsts]
    return of_groups
