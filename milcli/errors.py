"""Everything that can go wrong, with the exit code that reports it."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple

FRAME = "the DataFrame"  # what messages call one
MOST_QUESTIONS = 12

_HAS_ROWS = re.compile(rf"\.(xls[xm]|parquet|pq)( \(.*\))?\Z|\A{FRAME}", re.IGNORECASE)


class Place(NamedTuple):
    """Where something stands in the user's input."""

    source: str
    line: int = 0  # 0 if the source has no lines

    def __str__(self) -> str:
        return f"{self.source}, {self._line}" if self.line else self.source

    @property
    def _line(self) -> str:
        return f"{'row' if _HAS_ROWS.search(self.source) else 'line'} {self.line}"

    def seen_from(self, other: "Place") -> str:
        return f"on {self._line}" if self.line and self.source == other.source else f"in {self}"


class MilError(Exception):
    """The base class of our errors. Raised directly, it means a failure of the program or the machine."""

    exit_code = 1


class SolverError(MilError):
    """An optimisation did not converge, so there is no model."""


class InputError(MilError, ValueError):
    """Bad data or usage. The message gives the place, the cause and what to do."""

    exit_code = 2

    def __init__(self, message: str, flags: Sequence[str] = ()) -> None:
        """`flags` are the words that would most likely solve the problem if they were added to the command."""
        super().__init__(message)
        self.flags = list(flags)

    @staticmethod
    def joined(errors: Sequence["InputError"]) -> "InputError":
        """Join the errors into one, with all their messages and flags."""
        more = f" There are {len(errors) - MOST_QUESTIONS} more such faults." if len(errors) > MOST_QUESTIONS else ""
        asked = dict.fromkeys(tuple(error.flags) for error in errors[:200])
        return InputError(" ".join(map(str, errors[:MOST_QUESTIONS])) + more, list(chain(*asked)))


class GateError(MilError):
    """The quality gate refused a model, or new bags have drifted. `result` is what the call would have given."""

    exit_code = 3

    def __init__(self, message: str, result: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.result = result or {}


class MilWarning(UserWarning):
    """The work goes on, but the user should check its result."""


def warn(message: str) -> None:
    warnings.warn(message, MilWarning, stacklevel=3)


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """Collect the texts of our warnings, once each. They are still shown."""
    texts: list[str] = []
    with warnings.catch_warnings(action="always", category=MilWarning, append=True):
        show = warnings.showwarning

        def record(message: Warning | str, *details: Any, **more: Any) -> None:
            if str(message) in texts:  # each fold may give the same warning
                return
            if isinstance(message, MilWarning):
                texts.append(str(message))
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
