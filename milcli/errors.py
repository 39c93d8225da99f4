"""Everything that can go wrong, with the exit code that reports it."""

import warnings
from collections.abc import Sequence


class MilError(Exception):
    """The root of our errors. Raised as it is, it means our failure or the machine's."""

    exit_code = 1


class SolverError(MilError):
    """An optimisation did not converge, so there is no model."""


class InputError(MilError, ValueError):
    """Bad data or usage. The message gives the place, the cause and what to do."""

    exit_code = 2


class GateError(MilError):
    """A quality gate refused a model."""

    exit_code = 3


class MilWarning(UserWarning):
    """The work goes on, but its result deserves a second look."""


def warn(message: str) -> None:
    warnings.warn(message, MilWarning, stacklevel=3)


def quoted(text: str) -> str:
    """The user's text, short and harmless enough for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(names: Sequence[str], most: int = 6) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + more
