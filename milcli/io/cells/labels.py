"""Cells of labels -> one spelling for each class, or a list of labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from milcli.data.labels import LabelSet, evident_sign, label_key, tick_of, usual_spellings
from milcli.errors import InputError, listed, quoted
from milcli.io.cells.arrow import LIST_CELL, Texts
from milcli.io.cells.column import Cells
from milcli.io.cells.numbers import is_unknown

NOT_KNOWN = "?"  # among lists, where an empty cell means that the bag has no label

_LISTED = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,'"][^,]*)""")
_SPREADSHEET_ERROR = re.compile(r"#(VALUE|DIV/0|REF|NUM|NULL|SPILL)!|#NAME\?")


def classes_of(cells: Cells) -> Texts:
    """Each row's class, in the first spelling that the class has in the column."""
    if LIST_CELL in cells.words.distinct:
        raise cells.fault(LIST_CELL, "which is a list", "Give one label, or use --task multi-label")
    labels = cells.plain().compacted()
    counts = Counter(dict(zip(labels.distinct, np.bincount(labels.codes).tolist(), strict=True)))
    del counts[""]
    spellings = _spellings(counts, cells.place(0).source) | {"": ""}
    return labels.mapped(spellings.__getitem__)


def _spellings(counts: Counter[str], source: str) -> dict[str, str]:
    """Map each label to its class. Symbols that differ only in case are separate classes, unless one is rare."""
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


def lists_of(columns: Sequence[Cells], are_indicators: bool) -> Texts:
    """Each row's labels, from one column of lists, or from one column of 0 and 1 per label.

    Each cell is a `LabelSet` as text with ";" at its end, or is empty, or is `NOT_KNOWN`.
    """
    if not are_indicators:
        return _with_one_spelling(columns[0].texts.compacted(), columns[0])
    for cells in columns:
        if ";" in cells.name:
            raise InputError(f"{cells.place(0)}: the label {quoted(cells.name)} has a ';'. Rename it.")
        if bad := next((word for word in cells.filled_words if tick_of(word) is None), None):
            raise cells.fault(bad, "and is a column of labels", "Write 1 or 0, or yes or no")
    # For each row and label: 0 for no, 1 for yes, and 2 for unknown.
    ticks = np.column_stack([each.texts.where(tick_of) + 2 * each.texts.where(is_unknown) for each in columns])
    rows, codes = np.unique(ticks, axis=0, return_inverse=True)
    lists = []
    for row in rows.tolist():
        names = [each.name if tick == 1 else "?" + each.name for each, tick in zip(columns, row, strict=True) if tick]
        lists.append(NOT_KNOWN if set(row) == {2} else f"{LabelSet.of(names)};")
    return Texts.of(lists)[codes.ravel()]


def _with_one_spelling(lists: Texts, cells: Cells) -> Texts:
    names = {cell: _names_in(cell, cells) for cell in lists.distinct if not is_unknown(cell)}
    alone = {name for each in names.values() for name in each}
    for cell, own in names.items():
        names[cell] = []
        for name in own:  # commas or bars also separate labels, if one of the pieces occurs alone elsewhere
            pieces = [piece.strip() for piece in re.split("[,|]", name)]
            names[cell] += pieces if alone.intersection(pieces) else [name]
    spellings = _spellings(Counter(name for each in names.values() for name in each), cells.place(0).source)
    sets = {cell: f"{LabelSet.of(map(spellings.__getitem__, own))};" for cell, own in names.items()}
    return lists.mapped(lambda cell: sets.get(cell, cell and NOT_KNOWN))


def _names_in(cell: str, cells: Cells) -> list[str]:
    names = [] if cell.lower() == "none" else list(filter(None, map(str.strip, cell.split(";"))))
    if cell.startswith("[") and cell.endswith("]"):  # as pandas writes a list to CSV
        names = ["".join(item).strip() for item in _LISTED.findall(cell[1:-1])]
    ticks = [evident_sign(name) for name in names]
    if None not in ticks and len(set(ticks)) < len(ticks):
        advice = "List the names of the labels that apply, or give each label a column"
        raise cells.fault(cell, "whose labels are a row of 0 and 1", advice)
    return names
