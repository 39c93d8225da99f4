"""mil inspect"""

from typing import Annotated, Any

import typer

from milcli.api.inputs import Budget
from milcli.api.inspect import inspect
from milcli.cli.flags import Json, Labels, Report, RowPositive, Task, with_flags
from milcli.cli.session import print_result, working
from milcli.io import Layout
from milcli.report import summaries


@with_flags(Budget, Layout)
def run(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A model, or data in any format.")],
    report: Report = None,
    labels: Labels = None,
    positive_label: RowPositive = None,
    task: Task = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Describe a model, or profile a data file.

    \b
    Examples:
      mil inspect model.joblib
      mil inspect train.csv --json
    """
    with working():
        facts = inspect(file, report=report, labels=labels, positive_label=positive_label, task=task, **options)
    print_result(facts, as_json, summaries.of_model if "format_version" in facts else summaries.of_data)
