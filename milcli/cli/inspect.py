"""mil inspect"""

from typing import Annotated, Any

import typer

from milcli.api.inputs import Budget
from milcli.api.inspect import inspect
from milcli.cli.flags import Grades, Json, Labels, Report, RowPositive, Task, with_flags
from milcli.cli.session import print_result, working
from milcli.io import Layout
from milcli.io.read import SchemaError
from milcli.report import summaries
from milcli.report.summaries.data import of_schema


@with_flags(Budget, Layout)
def run(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A model, or data in any format.")],
    report: Report = None,
    labels: Labels = None,
    positive_label: RowPositive = None,
    task: Task = None,
    grades: Grades = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Describe a model, or profile a data file.

    \b
    Examples:
      mil inspect model.joblib
      mil inspect train.csv --json
    """
    try:
        with working():
            facts = inspect(
                file, report=report, labels=labels, positive_label=positive_label, task=task, grades=grades, **options
            )
    except SchemaError as error:
        facts = {"schema": error.schema, "refusals": [str(error)]}
        print_result(facts, as_json, lambda facts: [of_schema(facts["schema"])])
        raise
    print_result(facts, as_json, summaries.of_model if "format_version" in facts else summaries.of_data)
