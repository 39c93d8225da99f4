"""Reads the folds that a user gives: CLAM's files, Patho-Bench's, and plain `bag,fold`."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from string import ascii_lowercase

import numpy as np

from milcli.data.arrays import Array
from milcli.data.dataset import Grouped
from milcli.data.labels import label_key, sorted_labels, tick_of
from milcli.data.schema import Field
from milcli.errors import InputError, Place, counted, listed, quoted, warn
from milcli.io.cells.numbers import is_unknown
from milcli.io.cohort.ids import IdIndex, file_column
from milcli.io.layout import Reading
from milcli.io.names import bare, is_index, likely_role_of, role_of
from milcli.io.side_table import side_table

_SIDES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["test", "testing"], "test"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
}
_FOLD = re.compile(r"(k?fold|split)\d+")
_SIDE_NAMES = ("split", "set", "subset")


@dataclass
class _Fold:
    name: str  # what messages call it
    ids: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by side


@dataclass(frozen=True)
class _Columns:
    """A table of splits as plain lists."""

    source: str
    names: list[str]
    cells: list[list[str]]
    place: Callable[[int], Place]

    @classmethod
    def read(cls, path: str) -> "_Columns":
        """Read the file. If a row of data was taken for the header because it holds `train`, put it back."""
        table = side_table(
            path, Reading(), lambda header, _: [Field(name, "unused") for name in header.names], _is_known
        )
        cells = [table.cells(column).texts.array().tolist() for column in range(len(table.fields))]
        place = table.cells(0).place
        sides = set(map(side_named, table.names)) - {None}
        if len(sides) != 1 or any(map(_names_a_column, table.names)):
            return cls(table.source, table.names, cells, place)
        whole = [[name, *column] for name, column in zip(table.names, cells, strict=True)]
        return cls(table.source, [""] * len(cells), whole, lambda row: place(row - 1) if row else table.where)


def read_splits(paths: Sequence[str], bags: Grouped) -> list[tuple[Array, Array]]:
    """For each fold of these files, two masks (bags,): those to train on, and those to test on.

    A fold with no bags to test on is tested on those for validation. The data itself may be such a file.
    """
    masks = []
    for path in map(os.fspath, paths):
        if "split" in bags.bag_table and os.path.realpath(path) == os.path.realpath(bags.source):
            own = [bags.ids.tolist(), bags.bag_table["split"].tolist()]
            table = _Columns(path, ["bag", ""], own, lambda _: Place(bags.source))
        else:
            table = _Columns.read(path)
        folds = _folds(table, bags)
        owners = _owners({each for fold in folds for ids in fold.ids.values() for each in ids}, bags, table.source)
        masks += [_masks(fold, owners, bags) for fold in folds]
        _warn_of_strays(folds, owners, bags, table.source)
    return masks


def _is_known(cell: str) -> bool:
    return _names_a_column(cell) or side_named(cell) is not None


def _names_a_column(cell: str) -> bool:
    is_a_fold = likely_role_of(cell) == "split" or bool(_FOLD.fullmatch(bare(cell)))
    return is_a_fold or role_of(cell) in ("bag", "group") or bare(cell) in _SIDE_NAMES


def _folds(table: _Columns, bags: Grouped) -> list[_Fold]:
    names = list(map(bare, table.names))
    sides = {column: _SIDES[name] for column, name in enumerate(names) if name in _SIDES}
    numbered = [column for column, name in enumerate(names) if _FOLD.fullmatch(name)]
    numbered.sort(key=lambda column: int(names[column].lstrip(ascii_lowercase)))
    fold = next((column for column, name in enumerate(names) if likely_role_of(name) == "split"), None)
    side = next((column for column, name in enumerate(names) if name in _SIDE_NAMES), None)
    if "train" in sides.values() and len(set(sides.values())) > 1:
        return [_fold_of_id_columns(table, sides, bags)]
    if numbered:
        ids = _ids(table, numbered, bags)
        return [_of_sides(f"{table.source}, {table.names[column]}", table, ids, column) for column in numbered]
    if fold is not None and side is not None:
        return _folds_of_rows(table, _ids(table, [fold, side], bags), fold, side)
    column = side if fold is None else fold
    if column is None and len(names) != 2:
        raise InputError(
            f"{table.source}: no folds here. Give the columns bag and fold; or train and test, which hold ids; "
            "or the ids and fold_0, fold_1 and so on, which hold train or test."
        )
    if column is None:
        column = 1
    ids = _ids(table, [column], bags)
    if any(map(side_named, table.cells[column])):
        return [_of_sides(table.source, table, ids, column)]
    return _test_folds(table, ids, column)


def side_named(cell: str) -> str | None:
    return _SIDES.get(cell.lower())


def _ids(table: _Columns, taken: Sequence[int], bags: Grouped) -> list[str]:
    """Each row's id: that of its slide if there is one, unless the bags are the table's patients."""
    free = [column for column in range(len(table.names)) if column not in taken]
    if not free:
        raise InputError(f"{table.source}: no column of bag ids. Add one, named bag.")
    by_role = {role_of(table.names[column]) or likely_role_of(table.names[column]): column for column in reversed(free)}
    unnumbered = [column for column in free if not is_index(table.names[column])]
    candidates = [by_role.get("bag"), file_column(table.names, free), by_role.get("group"), *unnumbered[:1], free[0]]
    columns = [table.cells[column] for column in candidates if column is not None]
    own = {name for names in _names(bags) for name in names}
    for ids in columns:
        if any(map(IdIndex(ids).find, own)):
            return ids
    return table.cells[by_role["group"]] if "group" in by_role else columns[0]


def _fold_of_id_columns(table: _Columns, sides: dict[int, str], bags: Grouped) -> _Fold:
    """Read CLAM's form: one column of ids per side or, in its `_bool` files, True and False beside each id."""
    fold = _Fold(table.source)
    are_ticks = all(cell.lower() in ("true", "false", "1", "0") for column in sides for cell in table.cells[column])
    for column, side in sides.items():
        cells = table.cells[column]
        if are_ticks and len(sides) < len(table.names):
            cells = [bag for bag, cell in zip(_ids(table, list(sides), bags), cells, strict=True) if tick_of(cell)]
        fold.ids[side] += [cell for cell in cells if not is_unknown(cell)]
    return fold


def _of_sides(name: str, table: _Columns, ids: Sequence[str], column: int, rows: Iterable[int] | None = None) -> _Fold:
    fold = _Fold(name)
    for row in range(len(ids)) if rows is None else rows:
        cell = table.cells[column][row]
        if side := side_named(cell):
            fold.ids[side].append(ids[row])
        elif not is_unknown(cell):
            raise InputError(f"{table.place(row)}: {quoted(cell)} is not a side of a split. Write train, val or test.")
    return fold


def _folds_of_rows(table: _Columns, ids: Sequence[str], fold: int, side: int) -> list[_Fold]:
    """Read rows that each give a fold and a side. If each bag has only one row, the side is ignored."""
    names = table.cells[fold]
    if len(set(ids)) == len(ids):
        return _test_folds(table, ids, fold)
    folds = []
    for name in sorted_labels(names):
        rows = [number for number, each in enumerate(names) if each == name]
        folds.append(_of_sides(f"{table.source}, fold {name}", table, ids, side, rows))
    return folds


def _test_folds(table: _Columns, ids: Sequence[str], column: int) -> list[_Fold]:
    """Make folds that test each bag in its own fold. A bag in fold -1 is always trained on, as in scikit-learn."""
    source, names = table.source, table.cells[column]
    _refuse_stray_words(table, column)
    given = [(bag, name) for bag, name in zip(ids, names, strict=True) if not is_unknown(name)]
    keys = [label_key(name) for _, name in given]
    spellings = {key: name for key, (_, name) in zip(keys, given, strict=True) if key != -1}
    if not spellings:
        raise InputError(f"{source}: no bag has a fold. Give each bag the fold in which it is tested.")
    folds = []
    for name in sorted_labels(spellings.values()):
        fold, tested = _Fold(f"{source}, fold {name}"), label_key(name)
        for key, (bag, _) in zip(keys, given, strict=True):
            fold.ids["test" if key == tested else "train"].append(bag)
        folds.append(fold)
    return folds


def _refuse_stray_words(table: _Columns, column: int) -> None:
    """Refuse a word among numbered folds, which would become a fold of its own."""
    cells = table.cells[column]
    filled = [row for row, cell in enumerate(cells) if not is_unknown(cell)]
    words = [row for row in filled if isinstance(label_key(cells[row]), str)]
    if 0 < 2 * len(words) < len(filled):
        raise InputError(
            f"{table.place(words[0])}: the fold {quoted(cells[words[0]])} is not a number like the others. Correct it."
        )


def _names(bags: Grouped) -> list[set[str]]:
    """Each bag's id, and those of the bags that were merged into it."""
    members = bags.bag_table.get("members", [()] * len(bags))
    return [{bag, *own} for bag, own in zip(bags.ids, members, strict=True)]


def _owners(ids: set[str], bags: Grouped, source: str) -> dict[str, list[int]]:
    """The bags that each id means: the one of that id, the one that it was merged into, or those of that group."""
    index, owners = IdIndex(sorted(ids)), defaultdict(list)
    for position, names in enumerate(_names(bags)):
        for each in (each for name in names for each in index.find(name)):
            owners[each].append(position)
    if not owners and bags.groups is not None:
        for position, group in enumerate(bags.groups):
            for each in index.find(group):
                owners[each].append(position)
    if not any(ids):
        raise InputError(f"{source}: it names no bag. Check the step that wrote the file.")
    if not owners:
        raise InputError(
            f"{source}: none of its ids, such as {listed(sorted(ids), 2)}, is a bag of {bags.source}, such as "
            f"{listed(list(bags.ids), 2)}. Check that they belong together."
        )
    return dict(owners)


def _masks(fold: _Fold, owners: dict[str, list[int]], bags: Grouped) -> tuple[Array, Array]:
    train, test = np.zeros((2, len(bags)), bool)
    tested = fold.ids["test"] or fold.ids["val"]
    for side, ids, mask in (("train", fold.ids["train"], train), ("test", tested, test)):
        mask[[position for each in ids for position in owners.get(each, ())]] = True
        if not mask.any():
            raise InputError(f"{fold.name}: there is no bag to {side} on. Give each fold bags on both sides.")
    if both := list(bags.ids[train & test]):
        raise InputError(f"{fold.name}: {listed(both, 3)} would be both trained and tested on. Keep each on one side.")
    return train, test


def _warn_of_strays(folds: list[_Fold], owners: dict[str, list[int]], bags: Grouped, source: str) -> None:
    mentioned = [position for positions in owners.values() for position in positions]
    if omitted := list(np.delete(bags.ids, mentioned)):
        warn(f"{source}: it leaves out {counted(len(omitted), 'bag')} of the data: {listed(omitted, 3)}.")
    ids = dict.fromkeys(each for fold in folds for ids in fold.ids.values() for each in ids)
    if absent := [each for each in ids if each and each not in owners]:
        warn(f"{source}: it names {counted(len(absent), 'bag')} that the data lacks: {listed(absent, 3)}.")
