"""Everything that can go wrong, with the exit code that reports it."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any


class MilError(Exception):
    """The root of our errors. Raised as it is, it means our failure or the machine's."""

    exit_code = 1


class SolverError(MilError):
    """An optimisation did not converge, so there is no model."""


class InputError(MilError, ValueError):
    """Bad data or usage. The message gives the place, the cause and what to do."""

    exit_code = 2


class GateError(MilError):
    """The quality gate refused a model, or new bags have drifted. `result` is what the call would have given."""

    exit_code = 3

    def __init__(self, message: str, result: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.result = result or {}


class MilWarning(UserWarning):
    """The work goes on, but its result deserves a second look."""


def warn(message: str) -> None:
    warnings.warn(message, MilWarning, stacklevel=3)


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """Gives the texts of our warnings, once each. They are shown as well."""
    texts: list[str] = []
    with warnings.catch_warnings(action="always", category=MilWarning, append=True):
        show = warnings.showwarning

        def record(message: Warning | str, *details: Any, **more: Any) -> None:
            if str(message) not in texts:  # folds repeat themselves
                texts.extend([str(message)] * isinstance(message, MilWarning))
                show(message, *details, **more)

        warnings.showwarning = record
        yield texts


def quoted(text: str) -> str:
    """The user's text, short and harmless enough for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(names: Sequence[str], most: int = 6) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + more


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
