"""Adds the declared options to the docstrings of the public functions and estimators."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

from milcli.options import declared

T = TypeVar("T")

_EXAMPLES = "\n\nExamples\n--------\n"


def with_options(*holders: Any) -> Callable[[T], T]:
    """Lists the options of these dataclasses at the end of a docstring's parameters, before its examples."""

    def decorate(documented: T) -> T:
        text, _, examples = inspect.cleandoc(documented.__doc__ or "").partition(_EXAMPLES)
        documented.__doc__ = f"{text}\n{described(*holders)}{_EXAMPLES}{examples}"
        return documented

    return decorate


def described(*holders: Any) -> str:
    options = {name: each for holder in holders for name, each in declared(holder).items()}
    lines = []
    for name, each in options.items():
        meaning = each.metadata["option"].help
        lines += [f"{name} : default={each.default!r}", textwrap.indent(textwrap.fill(meaning, 100), "    ")]
    return "\n".join(lines)
