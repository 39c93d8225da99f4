"""Several label tables -> one. Those with the same columns are put end to end, and others are joined."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

import numpy as np

from milcli.errors import InputError, Place, listed, quoted
from milcli.io.cells.numbers import is_unknown
from milcli.io.cohort.ids import plain_id
from milcli.io.names import is_index, role_of
from milcli.io.table import Table
from milcli.preprocessing.matching import name_key


def combined(tables: Sequence[Table]) -> Table:
    alike: dict[tuple[str, ...], list[Table]] = defaultdict(list)
    for table in tables:
        alike[tuple(sorted(map(name_key, table.names)))].append(table)
    return reduce(_joined, (reduce(_stacked, group) for group in alike.values()))


def _stacked(first: Table, second: Table) -> Table:
    keys, others = list(map(name_key, first.names)), list(map(name_key, second.names))
    order = range(len(keys)) if keys == others else [others.index(key) for key in keys]
    columns = [first.cells(column).followed_by(second.cells(other)) for column, other in enumerate(order)]
    return Table.of(f"{first.source} or {second.source}", first.where, first.fields, columns)


def _joined(left: Table, right: Table) -> Table:
    """An outer join. A column that both have becomes one, and the first table's cell counts unless it is empty."""
    shared = _shared_columns(left, right)
    key = min(shared, key=lambda column: _rank_as_key(left, column))
    partners = defaultdict(list)
    for row, cell in enumerate(right.cells(shared[key]).texts.array()):
        partners[None if is_unknown(cell) else plain_id(cell)].append(row)
    keys = left.cells(key).texts.mapped(plain_id).array()
    if sum(len(partners.get(each, ())) for each in keys) > 10 * (len(left) + len(right)):
        raise InputError(
            f"{right.source}: it would be joined to {left.source} on {quoted(left.name(key))}, which is not an id "
            "in either. Give both a column of patients or slides, under one name."
        )
    pairs = [(row, other) for row, each in enumerate(keys) for other in partners.get(each, [-1])]
    pairs += [(-1, row) for row in sorted(set(range(len(right))) - {other for _, other in pairs})]
    lefts, rights = np.array(pairs).T
    columns = []
    for column in range(len(left.fields)):
        cells, rows = left.cells(column), lefts
        if column in shared:
            is_empty = (lefts < 0) | ~cells.texts.where(bool)[lefts]
            cells = cells.followed_by(right.cells(shared[column]))
            rows = np.where(is_empty & (rights >= 0), len(left) + rights, lefts)
        columns.append(cells.take(rows))
    rest = [column for column in range(len(right.fields)) if column not in shared.values()]
    source = f"{left.source} and {right.source}"
    fields = left.fields + [right.fields[column] for column in rest]
    return Table.of(source, Place(source), fields, columns + [right.cells(column).take(rights) for column in rest])


def _shared_columns(left: Table, right: Table) -> dict[int, int]:
    """Map the left table's columns to the right one's with the same name. `patient` and `case_id` are one name."""

    def keys(table: Table) -> dict[str, int]:
        named = [
            (column, name) for column, name in enumerate(table.names) if not is_index(name) and not name.isdecimal()
        ]
        return {role_of(name) or name_key(name): column for column, name in reversed(named)}

    on_the_right = keys(right)
    shared = {column: on_the_right[key] for key, column in keys(left).items() if key in on_the_right}
    if not shared:
        raise InputError(
            f"{right.where}: none of {listed(right.names)} is a column of {left.source}, so the tables cannot be "
            "joined. Give both a column of patients or slides, under one name."
        )
    return shared


def _rank_as_key(table: Table, column: int) -> tuple[bool, bool, int]:
    role = role_of(table.name(column))
    return role != "bag", role != "group", -len(set(table.cells(column).texts.distinct))
