"""Events, as people write them."""

import re
from collections.abc import Sequence

import numpy as np

from milcli.data.arrays import Array
from milcli.data.labels import finder, label_key, sorted_labels, tick_of
from milcli.errors import InputError, listed, quoted

_EVENT = (
    "(?:dead|deceased|died|death|expired|event|fail(?:ed|ure)|recurr(?:ed|ence)|progress(?:ed|ion)|relapsed?"
    "|churn(?:ed)?|cancell?ed|default(?:ed)?)"
)
_HAPPENED = re.compile(f"{_EVENT}+")
_NOT_YET = re.compile(
    f"alive|living|censored|active|retained|losttofollowup|(?:no|not|non|without){_EVENT}|(?:{_EVENT}|disease)free"
)
# The names of columns in which 1 means that there was no event, and of others in which it may.
_INVERTED = re.compile(r"(?!(not|non|un)[\W_])(.*[\W_])?(censored|censorship|cnsr|alive|living)")
_DOUBTFUL = re.compile(r"cens|cnsr|alive|living|survived|survivor|free|retained|active|^(no|not|non)[\W_]")


def events_of(cells: Sequence[str], name: str, source: str, happened: Sequence[str] = ()) -> Array:
    """1 for each cell that means an event, 0 for each that does not, and NaN for a blank.

    `happened` are the values of --event-value. Without them, words must say it themselves.
    """
    distinct, find = sorted_labels(set(cells) - {""}), finder(happened)
    meanings = {cell: find(cell) >= 0 if happened else _meaning(cell, name.casefold()) for cell in distinct}
    if None in meanings.values():
        likely = [cell for cell in distinct if re.search(_EVENT, cell.casefold()) and meanings[cell] is not False]
        tick = next((cell for cell in distinct if tick_of(cell)), distinct[-1])
        raise InputError(
            f"{source}: which of {listed(distinct)} in {quoted(name)} means that the event happened? Name it with "
            "--event-value, which can be repeated.",
            [word for cell in likely or [tick] for word in ("--event-value", cell)],
        )
    return np.array([meanings.get(cell) for cell in cells], float)


def _meaning(cell: str, name: str) -> bool | None:
    words = re.sub(r"^\d+:|[\W_]", "", cell.casefold())  # as in 1:DECEASED
    if _HAPPENED.fullmatch(words) or _NOT_YET.fullmatch(words):
        return _HAPPENED.fullmatch(words) is not None
    tick = None if label_key(cell) == -1 else tick_of(cell)
    if tick is not None and _INVERTED.fullmatch(name):
        return not tick
    return None if _DOUBTFUL.search(name) else tick
