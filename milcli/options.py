"""An option is a dataclass field made by `option`. From there it reaches the CLI, the API and the archive."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any, TypeVar

from milcli.errors import InputError

T = TypeVar("T")
# Takes what the user typed or passed and gives the value, or raises ValueError saying what it must be.
Parser = Callable[[Any], Any]

RESOURCES = "Resources"
MOST_CHOICES = 4  # that the help shows beside the flag


@dataclass(frozen=True)
class Option:
    help: str
    parse: Parser = str
    metavar: str = "TEXT"
    flag: str | None = None  # where it is not the field's name with hyphens
    group: str | None = None  # its heading in the help, where that is not the one of its dataclass
    repeatable: bool = False  # the value is a tuple, and `parse` sees one item at a time


def option(default: T, help: str, parse: Parser = str, metavar: str = "TEXT", **more: Any) -> T:
    """Declare an option. One whose default is True or False is a switch."""
    return field(default=default, metadata={"option": Option(help, parse, metavar, **more)})


def choice(default: T, help: str, *allowed: str, **more: Any) -> T:
    def parse(value: Any) -> str:
        word = str(value).strip().lower().replace("_", "-")
        if word not in allowed:
            raise ValueError(f"one of {', '.join(allowed)}")
        return word

    if len(allowed) > MOST_CHOICES:
        return option(default, help.replace(".", f": {', '.join(allowed)}.", 1), parse, "NAME", **more)
    return option(default, help, parse, "|".join(allowed), **more)


def declared(holder: Any) -> dict[str, Field[Any]]:
    """The options of a dataclass, or of an instance of one."""
    return {each.name: each for each in fields(holder) if "option" in each.metadata}


def flag_of(each: Field[Any]) -> str:
    spec: Option = each.metadata["option"]
    return (spec.flag or "").partition("/")[0] or "--" + each.name.replace("_", "-")


def parsed(holder: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    """Check values for the options of this dataclass, and convert them from text."""
    options = declared(holder)
    return {name: _parse(options[name], value) for name, value in values.items()}


def own_options(holder: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the values that are options of this dataclass."""
    options = declared(holder)
    return {name: value for name, value in values.items() if name in options}


def given(values: Mapping[str, Any], *holders: Any) -> dict[str, Any]:
    """The options of these dataclasses that the user gave."""
    names = {name for holder in holders for name in declared(holder)}
    return {name: value for name, value in values.items() if name in names and value not in (None, [])}


def check_names(names: Iterable[str], *holders: Any) -> None:
    known = dict.fromkeys(name for holder in holders for name in declared(holder))
    for name in names:
        if name not in known:
            raise InputError(f"There is no option {name!r}. Choose from {', '.join(known)}.")


def built(holder: type[T], values: Mapping[str, Any]) -> T:
    return holder(**parsed(holder, own_options(holder, values)))


def changed_options(holder: Any) -> set[str]:
    """The names of those that are not at their defaults."""
    return {name for name, each in declared(holder).items() if getattr(holder, name) != each.default}


def values_of(holder: Any) -> dict[str, Any]:
    return {name: getattr(holder, name) for name in declared(holder)}


def _parse(each: Field[Any], value: Any) -> Any:
    spec: Option = each.metadata["option"]
    if value is None:
        return each.default
    try:
        if isinstance(each.default, bool):
            return _switch(value)
        if spec.repeatable:
            return tuple(map(spec.parse, [value] if isinstance(value, str) else value))
        return spec.parse(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"{flag_of(each)} cannot be {value!r}: it must be {error}.") from None


def _switch(value: Any) -> bool:
    if value not in (True, False):
        raise ValueError("True or False")
    return bool(value)


def number(value: Any) -> float:
    """The value as a number, or NaN, which fails every range check."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def positive(value: Any) -> float:
    if not 0 < number(value) < math.inf:
        raise ValueError("a number above 0")
    return number(value)


def fraction(value: Any) -> float:
    if not 0 < number(value) <= 1:
        raise ValueError("a fraction above 0 and up to 1")
    return number(value)


def whole(least: int, most: int = 2**63 - 1) -> Parser:
    def parse(value: Any) -> int:
        if not (number(value).is_integer() and number(value) >= least):
            raise ValueError(f"a whole number, {least} or more")
        if number(value) > most:
            raise ValueError(f"a whole number, {most} at most")
        return int(number(value))

    return parse


def size_in_bytes(size: Any) -> float:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) *([kmgt])(?:i?b)?", str(size).strip().lower())
    if not match or not float(match[1]):
        raise ValueError("a size with its unit, such as 500M or 4G")
    return float(match[1]) * 1024.0 ** (1 + "kmgt".index(match[2]))


def size(value: Any) -> str:
    size_in_bytes(value)
    return str(value)


def _job_count(value: Any) -> int:
    if not (number(value).is_integer() and (number(value) >= 1 or number(value) == -1)):
        raise ValueError("a whole number, 1 or more, or -1 for all cores")
    return int(number(value))


@dataclass(kw_only=True, eq=False)
class Workers:
    """Where work runs, which never changes its result."""

    jobs: int | None = option(
        None,
        "How many cores to use.  [default: all, unless the run is short]",
        _job_count,
        "N",
        group=RESOURCES,
    )
    scheduler: str | None = option(
        None, "Work on the Dask cluster at this address.", metavar="ADDRESS", group=RESOURCES
    )


def archived(values: Mapping[str, Any]) -> dict[str, Any]:
    """Options as an archive gives them back: with lists for tuples, and without where the work ran."""
    lasting = {name: value for name, value in values.items() if name not in declared(Workers)}
    return {name: list(value) if isinstance(value, tuple) else value for name, value in lasting.items()}
