"""mil explain"""

from typing import Annotated, Any

import numpy as np
import typer

from milcli.cli.flags import Data, Json, Labels, ModelPath, Quiet, Report, with_flags
from milcli.cli.inputs import for_model, reading_of
from milcli.cli.outputs import check_outputs
from milcli.cli.results import pages, print_results, write_text
from milcli.cli.session import working
from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.errors import InputError, listed
from milcli.evaluation.explanation import Explanation, by_certainty
from milcli.io import Layout, read_bags
from milcli.report import summaries
from milcli.report.facts import explanation_facts
from milcli.store import archive

TOP_INSTANCES = 5
SHOWN_BAGS = 12


@with_flags(Layout)
def run(
    data: Data,
    model_path: ModelPath,
    names: Annotated[
        list[str] | None,
        typer.Option("--bag", metavar="ID", help="Show this bag, not the most and least certain. Can be repeated."),
    ] = None,
    report: Report = None,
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
    page = pages(report)
    check_outputs([report], [*data, *(labels or []), model_path])
    model = archive.load(model_path)
    with working(quiet):
        bags = read_bags(data, for_model(reading_of(options, labels, use_labels="ignored"), model))
        named = _positions(names, bags) if names else None
        explanation = Explanation.of(model, bags)
    if named is not None or len(bags) <= SHOWN_BAGS:
        sections = {"Bags": np.arange(len(bags)) if named is None else named}
    else:
        sections = by_certainty(explanation.scores, SHOWN_BAGS // 2)
    facts = explanation_facts(explanation, TOP_INSTANCES)
    if page and report:
        write_text(page.explanation_page(facts, explanation, sections, TOP_INSTANCES), report)
    shown = np.concatenate(list(sections.values())).tolist()
    sheets = summaries.of_explanation(facts, shown)
    if named is not None:
        facts["bags"] = [facts["bags"][bag] for bag in shown]
    print_results(facts, sheets, as_json)


def _positions(typed: list[str], bags: Bags) -> Array:
    """An id that is not there may be a list with commas."""
    known = {name: position for position, name in enumerate(bags.ids)}
    names = [name for each in typed for name in ([each] if each in known else map(str.strip, each.split(",")))]
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"{bags.source}: there is no bag {listed(unknown)}. Its ids are {listed(list(known), 3)}.")
    return np.array([known[name] for name in dict.fromkeys(names)])
