"""The `mil` command."""

import gc
import os
import signal
import sys
from collections.abc import Collection
from importlib import import_module
from typing import Annotated

import typer

from milcli.cli.help import GroupedCommand
from milcli.cli.session import guarded
from milcli.cli.streams import make_streams_safe
from milcli.version import __version__

COMMANDS = {
    "train": "Train a model on labelled bags.",
    "predict": "Score new bags, and name each one's key instance.",
    "evaluate": "Score a model, or cross-validate methods.",
    "explain": "Show which features and instances matter.",
    "inspect": "Describe a model or a data file.",
    "convert": "Write any input as CSV, JSON-lines or Parquet.",
}


def _version(asked: bool) -> None:
    if asked:
        print(f"mil {__version__}")
        raise typer.Exit


def _mil(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_version, is_eager=True)
    ] = False,
) -> None:
    """Multiple-instance learning: labels belong to bags, and the instances inside have none.

    \b
    The input is a table with one row per instance. Columns other than bag and label are features:
      bag,label,weight,colour
      a,1,0.52,red
      a,1,1.30,blue
      b,0,0.17,red
    Or it is a folder with one file per bag (.h5, .npy, .csv), and --labels names a table of bag and label.

    \b
    Examples:
      mil train train.csv -o model.joblib
      mil predict new.csv -m model.joblib > scores.csv

    Exit codes: 0 done, 1 failure, 2 bad input, 3 refused by a quality gate or for drift, 130 interrupted.
    """


def make_app(needed: Collection[str] = COMMANDS) -> typer.Typer:
    """Make the app. Only the `needed` commands are imported; the others are just listed."""
    app = typer.Typer(
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_mil)
    for name, summary in COMMANDS.items():
        command = guarded(import_module(f"milcli.cli.{name}").run) if name in needed else lambda: None
        app.command(name, cls=GroupedCommand, short_help=summary)(command)
    return app


def main() -> None:
    make_streams_safe()
    for ending in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):  # Windows has no SIGHUP
        if signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, signal.default_int_handler)  # so that it cleans up as Ctrl-C does
    gc.set_threshold(20_000)  # by default, collections take a tenth of a short run and find nothing
    try:
        make_app(COMMANDS if "_MIL_COMPLETE" in os.environ else sys.argv[1:])(prog_name="mil")
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()  # this skips the collection at exit
