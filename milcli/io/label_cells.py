"""The label cells of a row -> one text, whatever the task."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from milcli.data.labels import evident_sign
from milcli.errors import InputError, quoted
from milcli.io.layout import Reading
from milcli.io.limits import MAX_MAGNITUDE
from milcli.io.numbers import UNKNOWN, Numbers
from milcli.io.rows import Texts

# Among lists of labels, an empty cell means none only if no other row of its bag says more. These two are explicit.
NO_LABELS, NOT_KNOWN = ";", "?"

_LISTED = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,'"][^,]*)""")
_TICKS = {"y": True, "t": True, "n": False, "f": False}


@dataclass(frozen=True)
class LabelReader:
    """Reads a class, a number that `float` takes, or several labels joined by ";"."""

    reading: Reading
    numbers: Numbers
    indicators: Sequence[str] = ()  # the names of the labels, where each has a column

    def read_columns(self, columns: Sequence[Texts], place: Callable[[int], str]) -> Texts:
        if self.reading.task == "classification":
            return columns[0]
        codes = np.column_stack([column.codes for column in columns])
        _, firsts, inverse = np.unique(codes, axis=0, return_index=True, return_inverse=True)
        labels = [""] * len(firsts)
        for number in np.argsort(firsts).tolist():
            row = int(firsts[number])
            labels[number] = self.read([column.cell(row) for column in columns], place(row))
        return Texts.of(labels)[inverse.ravel()]

    def read(self, cells: Sequence[str], where: str) -> str:
        if self.indicators:
            return self._ticked(cells, where)
        if self.reading.multi_label:
            return _listed(cells[0], where)
        return self._number(cells[0], where) if self.reading.task == "regression" else cells[0]

    def _number(self, cell: str, where: str) -> str:
        if cell.lower() in UNKNOWN:
            return ""
        try:
            value = self.numbers.value_of(cell)
        except ValueError as cause:
            raise InputError(f"{where}: the label is {quoted(cell)}, {cause}") from None
        if value is None or math.isnan(value) or abs(value) > MAX_MAGNITUDE:
            raise InputError(
                f"{where}: the label is {quoted(cell)}, and --task regression needs a finite number. Correct it."
            )
        return repr(value).removesuffix(".0")

    def _ticked(self, cells: Sequence[str], where: str) -> str:
        if all(cell.lower() in UNKNOWN for cell in cells):
            return NOT_KNOWN
        ticks = list(map(tick_of, cells))
        for name, cell, tick in zip(self.indicators, cells, ticks, strict=True):
            if tick is None:
                raise InputError(
                    f"{where}: the label column {quoted(name)} holds {quoted(cell)}. Write 1 or 0, or yes or no."
                )
            if ";" in name:
                raise InputError(f"{where}: the label {quoted(name)} has a ';', which joins labels. Rename it.")
        return joined(name for name, tick in zip(self.indicators, ticks, strict=True) if tick)


def tick_of(cell: str) -> bool | None:
    """Whether the cell says yes or no; None if it says neither."""
    return _TICKS.get(cell.lower(), evident_sign(cell))


def joined(labels: Iterable[str]) -> str:
    return ";".join(sorted({label.strip() for label in labels} - {""})) or NO_LABELS


def list_cell(labels: Iterable[str]) -> str:
    """A typed list as the text that `LabelReader` takes."""
    return ";".join(labels) or NO_LABELS


def list_refusal(where: str, title: str) -> InputError:
    return InputError(f"{where}: {quoted(title)} holds lists. Give one label, or use --task multi-label.")


def _listed(cell: str, where: str) -> str:
    if not cell:
        return ""
    if cell.lower() in UNKNOWN:
        return NOT_KNOWN
    if cell.lower() == "none":
        return NO_LABELS
    labels = cell.split(";")
    if cell.startswith("[") and cell.endswith("]"):  # as pandas writes a list to CSV
        labels = ["".join(item) for item in _LISTED.findall(cell[1:-1])]
    ticks = [evident_sign(label.strip()) for label in labels]
    if None not in ticks and len(set(ticks)) < len(ticks):
        raise InputError(
            f"{where}: the labels {quoted(cell)} are a row of 0 and 1. List the names of the labels that apply, "
            "or give each label a column."
        )
    return joined(labels)
