"""Runs a command: shows its warnings and errors on stderr, one line each, and sets the exit code."""

import io
import json
import shlex
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import wraps
from typing import TYPE_CHECKING, Any

import typer

from milcli import progress
from milcli.cli.streams import drop_stdout
from milcli.errors import MilError, MilWarning
from milcli.report import provenance

if TYPE_CHECKING:
    from milcli.report.summaries import Sheet


def say(message: str) -> None:
    from milcli.report.text import printable

    print(printable(message), file=sys.stderr)


def print_result(facts: dict[str, Any], as_json: bool, sheets: Callable[[dict[str, Any]], list["Sheet"]]) -> None:
    if as_json:
        print(json.dumps(facts))
    else:
        from milcli.report.terminal import show

        show(sheets(facts))


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**arguments: Any) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            with warnings.catch_warnings(action="always", category=MilWarning):
                warnings.showwarning = _show_warning
                command(**arguments)
                sys.stdout.flush()
        except BrokenPipeError:  # the reader, such as `head`, has all that it wants
            drop_stdout()
        except MilError as error:
            _fail(f"{error}{_command_to_run(error)}", error.exit_code)
        except MemoryError:
            _fail("The machine ran out of memory. Lower --memory or --jobs.", 1)
        except OSError as error:
            _fail(f"{error.filename or 'Reading or writing failed'}: {error.strerror or error}.", 1)

    return run


def _command_to_run(error: MilError) -> str:
    flags = getattr(error, "flags", None)
    return f" If that fits, run: {provenance.command.get()} {shlex.join(flags)}" if flags else ""


def _fail(message: str, code: int) -> None:
    say(f"error: {message}")
    try:
        sys.stdout.flush()
    except OSError:
        drop_stdout()
    raise typer.Exit(code)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    if isinstance(message, MilWarning):
        say(f"warning: {message}")


class _BytesOnly(io.StringIO):
    """Stands in for standard output. It drops text, and lets the outputs through, which are written as bytes."""

    def __init__(self) -> None:
        super().__init__()
        self._stdout = sys.stdout

    @property
    def buffer(self) -> Any:
        return self._stdout.buffer


@contextmanager
def working(quiet: bool = False) -> Iterator[None]:
    """Show progress on a terminal, and keep the text that OSQP prints out of the results."""
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(_BytesOnly()))
        if sys.stderr.isatty() and not quiet:
            from milcli.report.terminal import ProgressBars

            bars = stack.enter_context(ProgressBars())
            token = progress.display.set(bars.follow)
            stack.callback(progress.display.reset, token)
        try:
            yield
        except BrokenPipeError as error:
            from milcli.store.atomic import ReaderGoneError

            if isinstance(error, ReaderGoneError):
                raise
            raise MilError("The connection to a worker broke. Run this again.") from None
