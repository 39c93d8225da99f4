"""Confirms by their cells the roles that names have suggested. A column whose cells do not fit is a feature."""

from itertools import pairwise

import numpy as np

from milcli.data.labels import tick_of
from milcli.errors import InputError, quoted
from milcli.io.cells.arrow import Texts
from milcli.io.cells.numbers import is_number
from milcli.io.cohort.splits import side_named
from milcli.io.layout import Reading
from milcli.io.names import flag_for, role_of
from milcli.io.schema.bags import ids_of
from milcli.io.schema.draft import NAMED
from milcli.io.schema.evidence import has_fractions, is_constant_in, is_same_partition
from milcli.io.schema.kinds import holds_dates
from milcli.io.table import Table
from milcli.preprocessing.encoders.text import is_named_like_ids

FEW_VALUES, MANY_BAGS = 10, 5  # so few values, with so many bags each, may as well be a category as patients


def confirm(table: Table, data: Table, reading: Reading) -> list[InputError]:
    """Confirm the roles in `table`, which is the data or its label table. Refuse if two columns fit one role."""
    ids = (ids_of(data) if table is data else None) or Texts([""] * len(table), np.arange(len(table)))
    otherwise = "feature" if table is data and reading.schema is None else "unused"
    questions = _settle_spare_columns(table, ids, otherwise, reading)
    for role in ("label", "time", "event", "group", "cutoff", "split", "instance", "instance_label"):
        if reading.needs(role) and table.having(role):
            questions += _confirm_role(role, table, ids, otherwise, reading)
    return questions


def _confirm_role(role: str, table: Table, ids: Texts, otherwise: str, reading: Reading) -> list[InputError]:
    """Keep one column for the role. A column whose cells do not fit gets the role `otherwise`."""
    columns = table.having(role)
    typed = [column for column in columns if table.fields[column].why != NAMED]
    fitting = [each for each in columns if each not in typed and _fits(role, table, each, ids, reading)]
    if role == "label" and not typed and not fitting:
        fitting = columns  # reading the labels will say what is wrong with them
    for column in set(columns) - {*typed, *fitting}:
        table.give(column, otherwise)
    if not typed and not fitting:
        return []
    first, *rivals = typed[:1] + sorted(fitting, key=lambda each: not role_of(table.name(each)))
    questions = []
    for column in rivals:
        is_clear = typed or role == "split" or (role_of(table.name(first)) and not role_of(table.name(column)))
        if not is_clear and not (role == "group" and _are_alike(table, first, column)):
            questions.append(_ask_to_choose(role, table, first, column))
        table.give(column, "unused", f"it is a second {role} column; --keep-column makes it a feature", is_guess=True)
    if role == "group" and not typed and not role_of(table.name(first)):
        questions += _check_group(table, first, ids, otherwise)
    return questions


def _ask_to_choose(role: str, table: Table, first: int, second: int) -> InputError:
    both = " and ".join(f"{quoted(table.name(each))} (column {each + 1})" for each in (first, second))
    flags = ["--ignore-column", table.name(second)] if role == "instance_label" else [flag_for(role), table.name(first)]
    return InputError(f"{table.where}: {both} could each be the {role} column. Use {flags[0]}.", flags)


def _fits(role: str, table: Table, column: int, ids: Texts, reading: Reading) -> bool:
    cells = table.cells(column).texts
    if not any(cells.distinct) or role == "instance_label":
        return role not in ("time", "event", "cutoff")
    if role == "instance":
        pairs = ids.codes.astype(np.int64) * len(cells.distinct) + cells.codes
        repeats = len(pairs[cells.where(bool)]) - len(np.unique(pairs[cells.where(bool)]))
        recurs = len(cells.distinct) < len(cells) / 4
        return not has_fractions(cells) and not (recurs and repeats > max(10, len(cells) / 50))
    if role == "cutoff":
        are_long_numbers = all(len(cell) > 4 and cell.isdecimal() for cell in cells.distinct)
        return are_long_numbers or holds_dates(table.cells(column), reading)
    if role in ("group", "split") and has_fractions(cells):
        return False
    if role == "split" and not (len(cells.distinct) <= 20 and all(map(is_number, filter(None, cells.distinct)))):
        return False
    if role_of(table.name(column)) and len(ids.distinct) < 3:  # too few bags to overrule the usual name
        return True
    return role in ("time", "event") or reading.layout.row_labels or is_constant_in(ids, cells)


def _are_alike(table: Table, one: int, other: int) -> bool:
    return is_same_partition(table.cells(one).texts, table.cells(other).texts)


def _check_group(table: Table, column: int, ids: Texts, otherwise: str) -> list[InputError]:
    """Decide whether a column named `subject` or `case` holds groups. A feature may have such a name too."""
    name, values = table.name(column), set(table.cells(column).texts.distinct) - {""}
    is_few = len(values) <= min(FEW_VALUES, len(ids.distinct) / MANY_BAGS) and not is_named_like_ids(name)
    is_ticks = set(map(tick_of, values)) == {True, False}
    if is_ticks and otherwise == "unused":
        table.give(column, otherwise)
    elif (is_few or is_ticks) and otherwise == "feature":
        message = (
            f"{table.where}: {quoted(name)} is named like a column of patients, but has only {len(values)} values. "
            "Make it a feature with --keep-column, or keep each value in one fold with --group-column."
        )
        return [InputError(message, ["--keep-column", name])]
    else:
        table.give(column, "group", "by its name and cells, it ties bags together", is_guess=True)
    return []


def _settle_spare_columns(table: Table, ids: Texts, otherwise: str, reading: Reading) -> list[InputError]:
    """Find the roles of row numbers, columns with no name, and columns that say `train` and `test`."""
    questions = []
    for column in table.having("name"):
        table.give(column, "unused")
    for column in table.having("index"):
        cells, field = table.cells(column), table.fields[column]
        if field.why and cells.filled_words and reading.schema is None:
            advice = f"Name it in the header, or drop it with --ignore-column {field.name}"
            questions.append(
                cells.fault(cells.filled_words[0], "but has no name", advice, ["--ignore-column", field.name])
            )
        if field.name.lower() == "index" and not _are_row_numbers(cells.texts[:100].array().tolist()):
            table.give(column, otherwise)
        else:
            table.give(column, "unused", field.why or "it holds row numbers")
    if not reading.needs("split"):
        return questions
    for column in table.having(otherwise):
        words = table.special[column].words.distinct if column in table.special else []
        is_free = not table.fields[column].why.startswith("--") and not reading.layout.keeps(table.name(column))
        if is_free and any(words) and all(not word or side_named(word) for word in words):
            table.give(column, "split", "it says train and test; --splits can use it", is_guess=otherwise == "feature")
    return questions


def _are_row_numbers(cells: list[str]) -> bool:
    """Whether a column named `index` numbers the rows. A measurement would have decimals or repeated values."""
    if not all(map(str.isdecimal, cells)):
        return not any(map(is_number, cells))
    steps = [int(after) - int(before) for before, after in pairwise(cells)]
    return len(set(cells)) == len(cells) or 2 * steps.count(1) >= len(steps)
