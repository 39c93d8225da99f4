"""Label cells -> one text a row, whatever kind of label they hold."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from milcli.data.labels import LabelKind, evident_sign
from milcli.errors import InputError, quoted
from milcli.io.cells import LIST_CELL
from milcli.io.limits import MAX_MAGNITUDE
from milcli.io.numbers import Notation, is_unknown, split_amount

# Among lists of labels, an empty cell means none only if no other row of its bag says more. These two are explicit.
NO_LABELS, NOT_KNOWN = ";", "?"
UNTESTED = "?"  # in a list, it stands before a label that is unknown for the bag

_LISTED = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,'"][^,]*)""")
_TICKS = {"y": True, "t": True, "n": False, "f": False}


@dataclass(frozen=True)
class LabelReader:
    """Reads a class, a number that `float` takes, or several labels joined by ";"."""

    kind: LabelKind
    notation: Notation
    indicators: Sequence[str] = ()  # the names of the labels, where each has a column

    def read(self, cells: Sequence[str], where: str) -> str:
        if self.indicators:
            return self._ticked(cells, where)
        if cells[0] == LIST_CELL:
            raise InputError(f"{where}: the label is a list. Give one label, or use --task multi-label.")
        if self.kind == "list":
            return _listed(cells[0], where)
        return number_of(cells[0], self.notation, where, "label") if self.kind == "number" else cells[0]

    def _ticked(self, cells: Sequence[str], where: str) -> str:
        if all(map(is_unknown, cells)):
            return NOT_KNOWN
        labels = []
        for name, cell in zip(self.indicators, cells, strict=True):
            if tick_of(cell) is None and not is_unknown(cell):
                raise InputError(
                    f"{where}: the label column {quoted(name)} holds {quoted(cell)}. Write 1 or 0, or yes or no."
                )
            if ";" in name:
                raise InputError(f"{where}: the label {quoted(name)} has a ';', which joins labels. Rename it.")
            labels.append(UNTESTED + name if is_unknown(cell) else name if tick_of(cell) else "")
        return joined(labels)


def number_of(cell: str, notation: Notation, where: str, role: str) -> str:
    """A cell that must be a finite number, as Python writes it; or "" if it is unknown."""
    if is_unknown(cell):
        return ""
    try:
        value = notation.value_of(cell)
        if value is None and (amount := split_amount(cell)) and amount.unit in ("%", "$", "€", "£"):
            value = amount.value(notation)
    except ValueError as cause:
        raise InputError(f"{where}: the {role} is {quoted(cell)}, {cause}.") from None
    if value is None or math.isnan(value) or abs(value) > MAX_MAGNITUDE:
        raise InputError(f"{where}: the {role} is {quoted(cell)}, and this task needs a finite number. Correct it.")
    return repr(value).removesuffix(".0")


def tick_of(cell: str) -> bool | None:
    """Whether the cell says yes or no; None if it says neither."""
    return _TICKS.get(cell.lower(), evident_sign(cell))


def joined(labels: Iterable[str]) -> str:
    return ";".join(sorted({label.strip() for label in labels} - {""})) or NO_LABELS


def _listed(cell: str, where: str) -> str:
    if is_unknown(cell):
        return cell and NOT_KNOWN
    labels = [] if cell.lower() == "none" else list(filter(None, cell.split(";")))
    if cell.startswith("[") and cell.endswith("]"):  # as pandas writes a list to CSV
        labels = ["".join(item) for item in _LISTED.findall(cell[1:-1])]
    ticks = [evident_sign(label) for label in labels]
    if None not in ticks and len(set(ticks)) < len(ticks):
        raise InputError(
            f"{where}: the labels {quoted(cell.rstrip(';'))} are a row of 0 and 1. List the names of the labels that "
            "apply, or give each label a column."
        )
    return joined(labels)
