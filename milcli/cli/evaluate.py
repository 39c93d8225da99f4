"""mil evaluate"""

from typing import Annotated, Any

import typer

from milcli.api.evaluate import evaluate
from milcli.cli.flags import METHOD, Data, Json, Labels, Quiet, Report, grouped, with_flags
from milcli.cli.session import print_result, working
from milcli.evaluation.cross_validation import Protocol
from milcli.io import Layout
from milcli.methods import METHODS
from milcli.report import summaries


@with_flags(Protocol, *METHODS.values(), Layout)
def run(
    data: Data,
    model: Annotated[
        str | None,
        typer.Option("--model", "-m", metavar="MODEL", help="Test this saved model, with no cross-validation."),
    ] = None,
    method: Annotated[
        list[str] | None,
        grouped(METHOD, metavar="NAME", help=f"{', '.join(METHODS)}. Repeat it to compare methods."),
    ] = None,
    separately: Annotated[
        bool, typer.Option("--separately", help="Evaluate each file by itself, and compare them.")
    ] = False,
    predictions: Annotated[
        str | None, typer.Option("--predictions", metavar="FILE", help="Write each bag's out-of-fold prediction.")
    ] = None,
    report: Report = None,
    labels: Labels = None,
    as_json: Json = False,
    quiet: Quiet = False,
    **options: Any,
) -> None:
    """Cross-validate methods on the same folds, or test a saved model.

    \b
    Examples:
      mil evaluate train.csv --report evaluation.html
      mil evaluate test.csv -m model.joblib
      mil evaluate train.csv --method smile --method trees
      mil evaluate march.csv --holdout april.csv --json
    """
    files: dict[str, Any] = {"model": model, "predictions": predictions, "report": report, "labels": labels}
    with working(quiet):
        facts = evaluate(*data, method=method, separately=separately, **files, **options)
    print_result(facts, as_json, summaries.of_evaluation)
