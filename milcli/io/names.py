"""The names of columns: the usual ones for each role, and what a flag means by one."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from milcli.errors import InputError, Place, listed, quoted, warn
from milcli.preprocessing.matching import name_key

_USUAL = {
    "bag": "bag(id|name)?|molecule(id|name)?|slide(id)?",
    "label": "labels?|class|target|bag(label|class)|classlabel",
    "instance": "instance(ids?|name)?|conformation(name)?",
    "instance_label": "instance(labels?|class)",
    "group": "group(id)?|patient(id)?|caseid",
    "x": "instancex",
    "y": "instancey",
}
_LIKELY = {  # names that ordinary features have too
    "group": "subject|subj|case|participant|donor|mrn|casesubmitterid|bcrpatientbarcode|(patient|pat|pt|subject|subj"
    "|usubj|case|participant|person|donor|customer|client|user|household)(id|no|nr|num|number|name|code|barcode)",
    "time": "time",
    "event": "event",
    "cutoff": "cutoff(time|date)?",
    "split": "k?fold|foldid|cvfold|testfold",
}
_ANY_USUAL = re.compile("|".join(f"(?P<{role}>{names})" for role, names in _USUAL.items()))
_ANY_LIKELY = re.compile("|".join(f"(?P<{role}>{names})" for role, names in _LIKELY.items()))
_PUNCTUATION = str.maketrans("", "", " \t\n\xa0_.#-")
_INDEX = re.compile(r"|index|unnamed: ?\d+(\.\d+)?|\.\.\.\d+|__index_level_\d+__|__null_dask_index__", re.IGNORECASE)


def bare(name: str) -> str:
    """The name in lower case, without spaces and punctuation."""
    return name.translate(_PUNCTUATION).casefold()


def role_of(name: str) -> str | None:
    """The role that a column of this name usually has."""
    match = _ANY_USUAL.fullmatch(bare(name))
    return match and match.lastgroup


def likely_role_of(name: str) -> str | None:
    match = _ANY_LIKELY.fullmatch(bare(name))
    return match and match.lastgroup


def flag_for(role: str) -> str:
    return {"x": "--coordinates", "y": "--coordinates", "covariate": "--covariates"}.get(role, f"--{role}-column")


def is_index(name: str) -> bool:
    """Whether this is what pandas or R calls its row numbers."""
    return bool(_INDEX.fullmatch(name))


def position_of(reference: str) -> int | None:
    return int(reference) - 1 if re.fullmatch(r"[1-9][0-9]{0,8}", reference) else None


def named(reference: str, names: Sequence[str]) -> list[int]:
    """The columns of exactly this name or, failing that, of this name in another case or spacing."""
    for key in (str, name_key, _spaced):
        wanted = key(reference)
        if found := [column for column, name in enumerate(names) if key(name) == wanted]:
            return found
    return []


def _spaced(name: str) -> str:
    return name_key(name.replace("_", " "))


def items_of(values: Sequence[str], names: Sequence[str]) -> list[str]:
    """The values of a repeatable flag. A list such as a,b is split, unless it is a column's name."""
    items = []
    for value in values:
        is_list = "," in value and not named(value, names)
        items += [item.strip() for item in value.split(",") if item.strip()] if is_list else [value]
    return items


def is_pattern(reference: str, names: Sequence[str]) -> bool:
    return any(sign in reference for sign in "*?[") and not named(reference, names)


def matching(reference: str, names: Sequence[str]) -> list[int]:
    """The columns that a name or a pattern means."""
    if not is_pattern(reference, names):
        return named(reference, names)
    return [column for column, name in enumerate(names) if name and fnmatchcase(name.casefold(), reference.casefold())]


def typed_columns(flag: str, reference: str, names: Sequence[str], where: Place) -> list[int]:
    """The columns that a flag means: by name, or else by position."""
    found, position = matching(reference, names), position_of(reference)
    if position is not None and position < len(names):
        if found and found != [position]:
            warn(f"{where}: {flag} {reference} is taken as the column of that name, not as a position.")
        return found or [position]
    if not found:
        columns = f"are {listed(names)}" if any(names) else f"have no names, only positions up to {len(names)}"
        raise InputError(f"{where}: {flag} {quoted(reference)} matches no column. The columns {columns}.")
    return found
