"""mil inspect"""

import json
from typing import Annotated, Any

import typer

from milcli.cli.files import pages, reading_of, text_output
from milcli.cli.flags import Json, Labels, Report, RowPositive, typed, with_flags
from milcli.cli.outputs import check_outputs
from milcli.errors import InputError
from milcli.evaluation.profile import profile
from milcli.readers import Layout, read_bags
from milcli.report import summaries
from milcli.report.facts import model_facts
from milcli.store import archive


@with_flags(Layout)
def run(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A model, or data in any format.")],
    report: Report = None,
    labels: Labels = None,
    positive_label: RowPositive = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Describe a model, or profile a data file.

    \b
    Examples:
      mil inspect model.joblib
      mil inspect train.csv --json
    """
    if report == "-":
        raise InputError("Standard output is for the results. Give --report a file.")
    check_outputs([report], [file, labels])
    page = pages() if report else None
    if archive.is_model(file):
        if labels or positive_label or typed(options, Layout):
            raise InputError(f"{file} is a model, and the flags for reading data do not apply. Leave them out.")
        facts = model_facts(archive.load(file), archive.FORMAT_VERSION)
        sheets, html = summaries.of_model(facts), page and page.model_page(facts, file)
    else:
        reading = reading_of(options, labels, use_labels="optional", allow_missing=True, positive_label=positive_label)
        bags = read_bags([file], reading)
        facts = profile(bags)
        sheets, html = summaries.of_data(facts), page and page.data_page(facts, bags)
    if report:
        with text_output(report) as stream:
            stream.write(str(html))
    if as_json:
        print(json.dumps(facts))
    else:
        from milcli.report.terminal import show

        show(sheets)
