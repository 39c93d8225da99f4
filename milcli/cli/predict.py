"""mil predict"""

from typing import Annotated, Any

import typer

from milcli.api.inputs import Budget
from milcli.api.predict import Decisions, predict
from milcli.cli.flags import Data, Format, Labels, ModelPath, Output, Quiet, with_flags
from milcli.cli.session import working
from milcli.io import Layout
from milcli.options import Workers


@with_flags(Decisions, Workers, Budget, Layout)
def run(
    data: Data,
    model: ModelPath,
    output: Output = "-",
    format: Format = None,
    instances: Annotated[bool, typer.Option("--instances", help="Score every instance, not every bag.")] = False,
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Add each class's probability.")] = False,
    labels: Labels = None,
    quiet: Quiet = False,
    **options: Any,
) -> None:
    """Score new bags, and name each one's key instance.

    \b
    Examples:
      mil predict new.csv -m model.joblib > scores.csv
      cat new.csv | mil predict - -m model.joblib --instances
      mil predict slides/ -m model.joblib -o 'tiles/{bag}.geojson'
      mil predict new.csv -m model.joblib -o scores.csv --summary drift.json --fail-on-drift
    """
    options |= {"format": format, "instances": instances, "probabilities": probabilities, "labels": labels}
    with working(quiet):
        predict(*data, model=model, output=output, **options)
