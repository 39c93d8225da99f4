"""Which bag each row of the data is in, and the signs that two bags have been given one id."""

import re

import numpy as np

from milcli.data.arrays import Array, first_rows, texts
from milcli.errors import InputError, counted, listed, quoted, warn
from milcli.io.cells.arrow import Texts
from milcli.io.cohort.members import Members
from milcli.io.layout import Reading
from milcli.io.schema.bags import MOLECULE
from milcli.io.table import Table
from milcli.preprocessing.encoders.chemistry import without_shape

_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}


def grouped(data: Table, reading: Reading, has_table: bool) -> Members:
    """Find each row's bag. The bags are in order of appearance, and a skipped bag has no rows."""
    columns = data.having("bag")
    if not columns and data.ids is None:
        if has_table:
            raise InputError(f"{data.source}: its rows have no ids to look up in a label table. Add a column of ids.")
        return Members(data, texts(map(str, range(1, len(data) + 1))), np.arange(len(data)), slice(None))
    ids = _ids(data, columns)
    if columns and data.fields[columns[0]].kind == MOLECULE:
        return _of_molecules(data, ids, reading, has_table)
    if ids.where(lambda cell: not cell).any():
        raise InputError(f"{data.spans.place(ids.first_row(''))}: the bag id is empty. Give each row that of its bag.")
    is_used = np.array([bool(each) for each in ids.distinct])
    numbers = (np.cumsum(is_used) - 1).astype(np.int32)
    bags = Members(data, texts(ids.distinct)[is_used], numbers[ids.codes], slice(None))
    if columns:
        _refuse_totals(bags)
    return bags


def _ids(data: Table, columns: list[int]) -> Texts:
    """Each row's bag id: from the column if its cell is filled, and otherwise from the name of the file."""
    if not columns:
        assert data.ids is not None
        return data.ids
    cells = data.cells(columns[0])
    cells.plain()  # refuses lists
    if data.ids is None:
        return cells.texts
    both = Texts.of([*cells.texts.distinct, *data.ids.distinct])
    ids = both[np.where(cells.texts.where(bool), cells.texts.codes, data.ids.codes + len(cells.texts.distinct))]
    skipped = np.delete(texts(data.ids.distinct), data.ids.codes)
    return Texts.of([*ids.compacted().distinct, *skipped])[ids.compacted().codes]


def _of_molecules(data: Table, names: Texts, reading: Reading, has_table: bool) -> Members:
    """Make one bag of the rows with the same name and structure, except in `predict`. A row with no name is a bag."""
    smiles = next(column for column in data.having("feature") if data.fields[column].kind == "smiles")
    ids = texts(name or f"row {row + 1}" for row, name in enumerate(names.array()))
    written = data.cells(smiles).texts
    keys = zip(ids, written.mapped(without_shape).codes.tolist(), strict=True)
    numbers: dict[object, int] = {}
    owners = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    if reading.use_labels == "ignored" and len(data.having("feature")) == 1 and not written.where(_has_shape).any():
        owners = np.arange(len(data))
    bags = Members(data, ids[first_rows(owners, owners.max() + 1)], owners, slice(None))
    if has_table and len(set(ids)) < len(numbers):
        bag = next(bag for bag in range(len(bags.ids)) if bags.ids[bag] in bags.ids[:bag])
        raise bags.fault(bag, "has a second structure here, so the label table cannot tell them apart. Rename one.")
    return bags


def _has_shape(smiles: str) -> bool:
    return without_shape(smiles) != smiles


def _refuse_totals(bags: Members) -> None:
    spans = bags.table.spans
    ends = [
        span.start + len(span.lines) - 1
        for span, after in zip(spans, [*spans[1:], None], strict=True)
        if not after or after.source != span.source
    ]
    for bag in bags.owners[ends].tolist():
        if bags.ids[bag].lower() in _TOTALS and bags.sizes[bag] <= len(ends):
            where, name = bags.place(bag), quoted(bags.ids[bag])
            raise InputError(f"{where}: {name} looks like a row of totals. Remove or rename it.")


def check_bags_in_two_files(bags: Members) -> None:
    """Warn of a bag that continues in another file, since it may be two bags. Refuse it if that is evident."""
    if len({span.table for span in bags.table.spans}) == 1:
        return
    data, owners, files = bags.table, bags.owners, bags.table.spans.tables()
    firsts = first_rows(owners, len(bags.ids))
    strays = np.flatnonzero(files.codes != files.codes[firsts[owners]])
    if not len(strays):
        return
    if data.having("instance"):
        ids = data.cells(data.having("instance")[0]).texts
        pairs = owners * np.int64(len(ids.distinct)) + ids.codes
        _, first, same = np.unique(pairs, return_index=True, return_inverse=True)
        if (repeats := (files.codes != files.codes[first[same]]) & ids.where(bool)).any():
            row = int(repeats.argmax())
            raise InputError(
                f"{data.spans.place(row)}: bag {quoted(bags.ids[owners[row]])} already has an instance "
                f"{quoted(ids.cell(row))} in {data.spans.place(first[same[row]])}. Give different bags different ids."
            )
        return
    row, first = strays[0], firsts[owners[strays[0]]]
    here, earlier = data.spans.place(row), data.spans.place(first).source
    if all(_are_counted(bags.ids[np.unique(owners[files.codes == files.codes[each]])]) for each in (row, first)):
        raise InputError(
            f"{here}: bag {quoted(bags.ids[owners[row]])} is also in {earlier}, and both files number their bags from "
            "the start. Give different bags different ids. If they are the same bags, give each row an instance id, or "
            "join the files under one header."
        )
    joined = bags.ids[np.unique(owners[strays])].tolist()
    warn(
        f"{here.source}: rows are joined to {counted(len(joined), 'bag')} of the same id in {earlier} or another "
        f"file: {listed(joined, 3)}. If these are different bags, give them different ids."
    )


def _are_counted(ids: Array) -> bool:
    """Whether the ids count up from the start, as in 0, 1, 2 or bag1, bag2, bag3."""
    matches = [re.fullmatch(r"\D*(\d{1,9})", each) for each in ids]
    numbers = sorted(int(match[1]) for match in matches if match)
    return len(numbers) == len(matches) and numbers[0] <= 1 and numbers[-1] - numbers[0] < len(numbers)
