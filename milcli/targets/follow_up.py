"""Times and events, as people write them."""

import re

import numpy as np

from milcli.data.arrays import Array
from milcli.data.dataset import Grouped
from milcli.data.labels import evident_sign
from milcli.errors import InputError, listed, quoted
from milcli.options import number

_HAPPENED = re.compile(r"dead|deceased|died|death|expired|event|fail|recur|progress|relapse|churn|cancel|default")
_NOT_YET = re.compile(r"alive|living|censor|free|^no[\W_]|^not[\W_]|^non|^active|^retained|^lost to follow")
_EVENT_NAME = re.compile(r"censor|event|vital|death|dead|deceased|(os|dss|dfs|pfs|rfs|surv\w*)[\W_]?status", re.I)
_TIME_NAME = re.compile(r"time|surviv|months|days|years|duration|tenure|follow", re.I)


def times_of(bags: Grouped, name: str) -> Array:
    cells = bags.table[name]
    times = np.array([number(cell) for cell in cells.astype(str)])
    valid = (times >= 0) & np.isfinite(times)
    if not valid.all():
        bag = valid.argmin()
        raise InputError(
            f"{bags.source}: bag {quoted(bags.ids[bag])} has {_shown(cells[bag])} as its {quoted(name)}, which must be "
            "a length of time, 0 or more. Correct it, or leave the bag out."
        )
    return times


def events_of(bags: Grouped, name: str) -> Array:
    """1 for each bag that had the event, and 0 for each that was censored."""
    cells = [_shown(cell).strip("'") for cell in bags.table[name]]
    meanings = {cell: _happened(cell, name) for cell in set(cells)}
    if unclear := sorted(cell for cell, meaning in meanings.items() if meaning is None):
        bag = bags.ids[cells.index(unclear[0])]
        raise InputError(
            f"{bags.source}: does {listed(unclear)} in {quoted(name)}, as for bag {quoted(bag)}, mean that the event "
            "happened? Name the column event, and write 1 where it did and 0 where it has not yet."
        )
    return np.array([meanings[cell] for cell in cells], float)


def _happened(cell: str, name: str) -> bool | None:
    """Words say it themselves. Yes and no answer the column's name, and None is a cell that is unclear."""
    words = cell.casefold().partition(":")[2] or cell.casefold()  # as in 1:DECEASED
    if _NOT_YET.search(words) or _HAPPENED.search(words):
        return not _NOT_YET.search(words)
    sign, column = None if number(cell) < 0 else evident_sign(cell), name.casefold()
    if sign is None or re.fullmatch(r"cens(or(ing)?)?", column):  # some write 1 there for an event, and some 0
        return None
    return sign != bool(re.search(r"censor(ed|ship)|alive|living", column))


def _shown(cell: object) -> str:
    if isinstance(cell, float):
        return "a blank" if np.isnan(cell) else f"{cell:g}"
    return quoted(str(cell)) if cell else "a blank"


def event_column_beside_a_time(bags: Grouped) -> str | None:
    """Its name, if the labels are named like a time and some of them are censored."""
    if not _TIME_NAME.search(bags.roles.get("label", "")):
        return None
    return next((name for name, cells in bags.table.items() if _EVENT_NAME.search(name) and len(set(cells)) > 1), None)
