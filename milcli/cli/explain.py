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
        typer.Option("--bag", metavar="ID", help="Show these bags, as in a,b, not the mistakes and the extremes."),
    ] = None,
    report: Report = None,
    images: Annotated[
        str | None,
        typer.Option("--images", metavar="FOLDER", help="Pictures of the slides, named as the bags are, for --report."),
    ] = None,
    impute: Annotated[
        bool | None, typer.Option("--impute/--no-impute", help="Fill missing values, or refuse them.  [default: on]")
    ] = None,
    labels: Labels = None,
    as_json: Json = False,
    quiet: Quiet = False,
    **options: Any,
) -> None:
    """Show the evidence in each bag, and rank the features that the model depends on.

    \b
    Examples:
      mil explain new.csv -m model.joblib --report why.html
      mil explain slides/ -m model.joblib --report heatmaps.html --images thumbnails/
    """
    options |= {"impute": impute, "labels": labels}
    with working(quiet):
        facts = explain(*data, model=model, bag=bag, report=report, images=images, **options)
    print_result(facts, as_json, summaries.of_explanation)
