"""mil train"""

import json
import sys
from contextlib import suppress
from typing import Annotated, Any

import typer

from milcli.api.train import train
from milcli.cli.flags import METHOD, Data, Json, Labels, Quiet, grouped, with_flags
from milcli.cli.session import say, working
from milcli.errors import GateError, InputError
from milcli.io import Layout
from milcli.methods import DEFAULTS, METHODS
from milcli.monitoring.gate import Gate
from milcli.report.summaries import of_training
from milcli.store.atomic import is_standard_output


@with_flags(*METHODS.values(), Layout, Gate)
def run(
    data: Data,
    output: Annotated[str, typer.Option("--output", "-o", metavar="MODEL", help="Where to save the model.")],
    method: Annotated[
        str | None, grouped(METHOD, metavar="NAME", help=f"{', '.join(METHODS)}.  [default: {DEFAULTS}]")
    ] = None,
    like: Annotated[
        str | None, grouped(METHOD, metavar="MODEL", help="Train with the same method and options as this model.")
    ] = None,
    skip_unchanged: Annotated[
        bool,
        typer.Option("--skip-unchanged", help="Do nothing if the model was trained on this data, with these options."),
    ] = False,
    labels: Labels = None,
    as_json: Json = False,
    quiet: Quiet = False,
    **options: Any,
) -> None:
    """Train a model on labelled bags.

    \b
    Examples:
      mil train train.csv -o model.joblib
      mil train slides/ --labels labels.csv -o model.joblib
      mil train today.csv -o model.joblib --like model.joblib --holdout test.csv --no-worse
    """
    if is_standard_output(output) and (sys.stdout.isatty() or as_json):
        raise InputError(f"-o {output} sends a binary model to standard output. Redirect it, and leave out --json.")
    try:
        with working(quiet):
            result = train(
                *data, output=output, method=method, like=like, skip_unchanged=skip_unchanged, labels=labels, **options
            )
    except GateError as refusal:
        if as_json:
            with suppress(BrokenPipeError):  # a reader that has gone must not hide a refusal
                print(json.dumps(refusal.result))
        raise
    if as_json:
        print(json.dumps(result))
    elif not quiet:
        say(of_training(result))
