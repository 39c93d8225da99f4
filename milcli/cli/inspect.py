"""mil inspect"""

from typing import Annotated, Any

import typer

from milcli.cli.flags import Json, Labels, Report, RowPositive, Task, typed, with_flags
from milcli.cli.inputs import for_a_look
from milcli.cli.outputs import check_outputs
from milcli.cli.results import pages, print_results, write_text
from milcli.cli.session import working
from milcli.errors import InputError
from milcli.io import Layout, read_bags
from milcli.monitoring.profile import profile
from milcli.report import summaries
from milcli.report.facts import model_facts
from milcli.store import archive


@with_flags(Layout)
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
    page = pages(report)
    check_outputs([report], [file, *(labels or [])])
    if archive.is_model(file):
        if labels or positive_label or task or typed(options, Layout):
            raise InputError(f"{file} is a model, and the flags for reading data do not apply. Leave them out.")
        facts = model_facts(*archive.read(file))
        sheets, html = summaries.of_model(facts), page and page.model_page(facts, file)
    else:
        reading = for_a_look(options, labels, positive_label, task)
        with working():
            bags = read_bags([file], reading)
            facts = profile(bags, reading.task)
        sheets, html = summaries.of_data(facts), page and page.data_page(facts, bags)
    if report:
        write_text(str(html), report)
    print_results(facts, sheets, as_json)
