"""mil explain"""

from typing import Annotated, Any

import typer

from milcli.api.explain import explain
from milcli.api.inputs import Budget
from milcli.cli.flags import Data, Json, Labels, ModelPath, Quiet, Report, with_flags
from milcli.cli.session import print_result, working
from milcli.io import Layout
from milcli.report import summaries


@with_flags(Budget, Layout)
def run(
    data: Data,
    model: ModelPath,
    bag: Annotated[
        list[str] | None,
        typer.Option("--bag", metavar="ID", help="Show this bag, not the most and least certain. Can be repeated."),
    ] = None,
    report: Report = None,
    impute: Annotated[bool, typer.Option("--impute", help="Fill missing values with the training means.")] = False,
    labels: Labels = None,
    as_json: Json = False,
    quiet: Quiet = False,
    **options: Any,
) -> None:
    """Rank the features that a model's scores depend on, and name each bag's top instances.

    \b
    Examples:
      mil explain new.csv -m model.joblib
      mil explain slides/ -m model.joblib --report heatmaps.html --bag slide-17
    """
    with working(quiet):
        facts = explain(*data, model=model, bag=bag, report=report, impute=impute, labels=labels, **options)
    print_result(facts, as_json, summaries.of_explanation)
