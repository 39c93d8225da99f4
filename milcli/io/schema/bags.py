"""Which column says what bag a row is in, and which columns of a label table hold the ids and the labels."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from milcli.data.labels import tick_of
from milcli.errors import InputError, listed, quoted
from milcli.io.cells.arrow import Texts
from milcli.io.cells.numbers import is_number, is_unknown
from milcli.io.cohort.ids import IdIndex, file_column
from milcli.io.layout import Reading
from milcli.io.names import is_index, likely_role_of, named, role_of
from milcli.io.schema.draft import BY_FORMAT, NAMED, OUTCOMES
from milcli.io.schema.evidence import agreement, could_be_ids, has_fractions, is_same_partition
from milcli.io.schema.kinds import holds_dates, kind_of
from milcli.io.table import Table
from milcli.preprocessing.encoders import RAW
from milcli.preprocessing.encoders.chemistry import without_shape
from milcli.preprocessing.encoders.text import is_named_like_ids

FEWEST_REPEATS = 0.2  # of the rows, that must share their value with an earlier one
SAMPLED_IDS = 200
MOLECULE = "molecule"  # the kind of a bag column in which one name may stand for two structures, which are two bags


def ids_of(data: Table) -> Texts | None:
    """Each row's bag, if a column or the files say it."""
    columns = data.having("bag")
    return data.cells(columns[0]).texts if columns else data.ids


def find_bag_column(data: Table, table: Table | None, reading: Reading) -> list[InputError]:
    """Give one column the role `bag`. None is needed if each row is a molecule or a document, and so a bag."""
    found = data.having("bag")
    if len(found) == 1 and not data.having("feature", "date") and kind_of(data, found[0], reading) == "smiles":
        data.give(found.pop(), "feature")  # under the name `molecule`
    raw = {kind: column for column in data.having("feature") if (kind := kind_of(data, column, reading)) in RAW}
    is_chosen = any(data.fields[column].why not in (NAMED, BY_FORMAT) for column in found)
    is_plain = any(data.fields[column].name.lower().startswith(("bag", "slide")) for column in found)
    if data.ids is not None and not found:
        return []
    if not (is_chosen or is_plain) and "smiles" in raw and _rows_are_molecules(data, raw["smiles"], reading):
        return []
    if found:
        typed = [column for column in found if data.fields[column].why != NAMED]
        fitting = [column for column in found if _keeps_labels_apart(data, column)] if len(found) > 1 else found
        return _choose(data, typed or fitting or found, found)
    if reading.schema is None and (shared := _shared_with(table, data) or _tying_rows(data, reading)):
        why = f"{table.source} has it too" if table else "its values repeat, and never span two labels"
        return _choose(data, shared, [], why)
    if "text" in raw and _rows_are_documents(data, reading):
        return []
    likely = [data.name(column) for column in data.having("feature", "group", "name") if _is_named_ids(data, column)]
    likely += [data.name(column) for column in _candidates(data) if _repeats_like_ids(data.cells(column).texts)]
    advice = ", or use --no-header if this line is data" if ", line " in str(data.where) else ""
    message = f"{data.where}: no bag column among {listed(data.names)}. Name it with --bag-column{advice}."
    return [InputError(message, ["--bag-column", likely[0] if likely else "NAME"])]


def _choose(data: Table, fitting: list[int], suggested: list[int], why: str = "") -> list[InputError]:
    """Take the first fitting column, and refuse if another makes different bags. Suggested ones become features."""
    first, *others = fitting
    if why:
        data.give(first, "bag", why, is_guess=True)
    for column in {*suggested, *others} - {first}:
        if is_same_partition(data.cells(column).texts, data.cells(first).texts):
            data.give(column, "unused", f"it names the same bags as {quoted(data.name(first))}")
        elif column in others:
            rivals = " and ".join(f"{quoted(data.name(each))} (column {each + 1})" for each in (first, column))
            message = f"{data.where}: {rivals} could each be the bag column. Choose with --bag-column."
            finest = max(first, column, key=lambda each: len(set(data.cells(each).texts.distinct)))
            return [InputError(message, ["--bag-column", data.name(finest)])]
        else:
            data.give(column, "feature")
    return []


def _is_named_ids(data: Table, column: int) -> bool:
    name = data.name(column)
    return is_named_like_ids(name) or (role_of(name) or likely_role_of(name)) in ("bag", "group")


def _repeats_like_ids(cells: Texts) -> bool:
    return could_be_ids(cells) and 5 < len(set(cells.distinct)) < len(cells)


def _keeps_labels_apart(data: Table, column: int) -> bool:
    ids = data.cells(column).texts
    return could_be_ids(ids) and all(agreement(ids, data.cells(each).texts) == 1 for each in data.having(*OUTCOMES))


def _candidates(data: Table) -> list[int]:
    """The columns that may hold bag ids. Plain numbers count only if the first rows hold whole numbers."""
    head = data.values.read(0, min(len(data), 1000)) if data.slots and not data.values.sparse else np.zeros((0, 0))
    whole = [column for column, slot in data.slots.items() if head.size and not (head[:, slot] % 1).any()]
    columns = [column for column in data.having("feature", "group") if column in data.special or column in whole[:100]]
    return [column for column in columns if not data.fields[column].why.startswith("--")]


def _tying_rows(data: Table, reading: Reading) -> list[int]:
    """The columns whose values repeat and never span two labels. Names of ids come first, then words, then numbers."""
    labels = [data.cells(column).texts for column in data.having(*OUTCOMES)]
    if not labels:
        return []
    found = []
    for column in _candidates(data):
        ids = data.cells(column).texts
        count = len(ids.compacted().distinct)
        if _is_named_ids(data, column):  # a few blank ids or odd labels are mistakes, which are reported later
            agrees = reading.layout.row_labels or all(agreement(ids, each) > 0.9 for each in labels)
            fits = agrees and count < len(ids) and ids.where(bool).mean() > 0.9 and not has_fractions(ids)
            rank = 0
        else:
            is_a_label = count <= max(len(set(labels[0].distinct)), 5) and count < len(ids) / 20
            repeats = len(ids) - count >= max(FEWEST_REPEATS * len(ids), 10)
            fits = repeats and not is_a_label and not reading.layout.row_labels and _keeps_labels_apart(data, column)
            rank = 2 if fits and all(map(is_number, ids.distinct)) else 1
        if fits and kind_of(data, column, reading) not in (*RAW, "date"):
            found.append((rank, column))
    return [column for rank, column in found if rank == min(found)[0]]


def _shared_with(table: Table | None, data: Table) -> list[int]:
    """The columns whose values are the ids of the label table. A column with the same name is preferred."""
    if table is None:
        return []
    ids = table.having("bag") or table.having("group", "unused")
    for by_name in (True, False):
        counts = {}  # of the different values in each column that fits
        for at, column in product(ids, _candidates(data)):
            name = table.cells(at).texts.cell(0) if table.name(0) == "1" else table.name(at)  # a header not yet seen
            if by_name and not named(name, [data.name(column)]):
                continue
            own = data.cells(column).texts
            if not could_be_ids(own):
                continue
            count, coverage = len(set(own.distinct)), _coverage(own.distinct, table, at)
            if by_name:
                fits = coverage > 0
            else:
                fits = coverage > 0.9 and 2 * count > len(set(table.cells(at).texts.distinct)) > len(table) / 20
            if fits:
                counts[column] = count
        if counts:
            return [column for column, count in counts.items() if count == max(counts.values())]
    return []


def _rows_are_molecules(data: Table, smiles: int, reading: Reading) -> bool:
    """Whether each row is a molecule, and no id ties different structures together. Their names become bag ids."""
    structures = data.cells(smiles).texts.mapped(without_shape)
    columns = [*data.having("bag"), *(each for each in data.having("feature", "name") if _is_named_ids(data, each))]
    filled = {column: data.cells(column).texts.where(bool).mean() for column in columns if column != smiles}
    usable = [column for column in filled if filled[column] > 0.5]
    names = [column for column in usable if agreement(data.cells(column).texts, structures) >= 0.5]
    if not names and reading.schema is None and _tying_rows(data, reading):
        return False
    saved = reading.schema.find("bag") if reading.schema else None
    if not names and saved and saved.kind != MOLECULE:
        names = data.having("bag")
    for column in data.having("bag"):
        data.give(column, "unused", "it does not name every molecule")
    if names:
        column = max(names, key=lambda each: filled[each] == 1)
        data.give(column, "bag", "it names each molecule", kind=MOLECULE)
    return True


def _rows_are_documents(data: Table, reading: Reading) -> bool:
    """Whether each row is a document. If any column suggests a larger unit, the rows may be sentences instead."""
    plain = [column for column in data.having("feature", "name") if kind_of(data, column, reading) not in RAW]
    ids = [column for column in plain if is_named_like_ids(data.name(column))]
    if len(ids) == 1 and len(data.cells(ids[0]).texts.compacted().distinct) == len(data):
        data.give(ids[0], "bag", "it names each document")
        return True
    if reading.schema and reading.schema.find("bag") is None:
        return True
    return not (plain or data.having("group", "instance", "instance_label"))


def find_table_columns(table: Table, ids: Texts | None, data: Table | None, reading: Reading) -> list[InputError]:
    """Find the label table's column of ids, which lists the most bags, and then its labels among the other columns."""
    bags = list(filter(None, ids.distinct)) if ids else []
    spare = [column for column in table.having("unused") if not is_index(table.name(column))]
    found = table.having("bag")
    files = file_column(table.names, spare)
    typed = [column for column in found if table.fields[column].why != NAMED]
    candidates = typed or [*found, *([] if files is None else [files]), *table.having("group"), *spare]
    if not candidates:
        return [InputError(f"{table.where}: no bag column among {listed(table.names)}. Name it with --bag-column.")]
    coverage = {column: _coverage(bags, table, column) for column in candidates}
    best = max(candidates, key=lambda column: (column in found and coverage[column] > 0, coverage[column]))
    for column in found:
        table.give(column, "unused")
    table.give(best, "bag", "it holds the ids of the bags")
    spare = [column for column in spare if column != best]
    if table.name(0) == "1":
        _take_first_row_as_header(table, best, bags)
    has_other_use = table.having("covariate", "cutoff") and data and data.having("label")
    if "label" not in reading.outcomes or table.having("label") or has_other_use or not reading.needs("label"):
        return []
    spare = [column for column in spare if not holds_dates(table.cells(column), reading)]
    cells = {cell for column in spare for cell in table.cells(column).texts.distinct}
    if reading.multi_label and len(spare) > 1 and all(is_unknown(cell) or tick_of(cell) is not None for cell in cells):
        for column in spare:
            table.give(column, "label", "it holds only 0 and 1", kind="indicator")
    elif len(spare) == 1 or (len(spare) == 2 and table.name(0) == "1" and not table.having("group")):
        for column, role in zip(spare, ("label", "group"), strict=False):
            table.give(column, role, "it is the only column left", is_guess=table.name(0) != "1")
    return []


def _coverage(bags: Sequence[str], table: Table, column: int) -> float:
    """The share of the bags that this column lists. A patient's id that only starts a bag's counts for half."""
    index = IdIndex(table.cells(column).texts.distinct, table.name(column))
    sample = bags[:: 1 + len(bags) // SAMPLED_IDS]
    whole = sum(bool(index.find(bag)) for bag in sample)
    whole_or_start = sum(bool(index.ids_for(bag)) for bag in sample)
    return (whole + whole_or_start) / 2 / max(len(sample), 1)


def _take_first_row_as_header(table: Table, ids: int, bags: list[str]) -> None:
    """Make the first row the header if its id is not a bag's, and none of its cells occurs again in its column."""
    columns = [table.cells(column).texts for column in range(len(table.fields))]
    is_a_bag = IdIndex([columns[ids].cell(0)], "patient")
    if all((each.codes[1:] != each.codes[0]).all() for each in columns) and not any(map(is_a_bag.ids_for, bags)):
        for column, cells in enumerate(columns):
            table.fields[column] = table.fields[column]._replace(name=cells.cell(0))
            blanked = Texts([cell if cell != cells.cell(0) else "" for cell in cells.distinct], cells.codes)
            table.special[column] = replace(table.special[column], name=cells.cell(0), words=blanked.mapped(str))
