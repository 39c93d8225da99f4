"""The workflow of `mil explain`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from milcli.api import inputs
from milcli.api.inputs import Budget, Path, Source, Tables
from milcli.api.outputs import Outputs
from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.errors import InputError, listed, recorded_warnings
from milcli.evaluation.explanation import Explanation, by_certainty
from milcli.io import Layout
from milcli.options import check_names
from milcli.report import files
from milcli.report.facts import explanation_facts
from milcli.report.summaries import Facts

TOP_INSTANCES = 5
SHOWN_BAGS = 12


def explain(
    *data: Source,
    model: Path,
    bag: str | Sequence[str] | None = None,
    report: Path | None = None,
    impute: bool = False,
    labels: Tables = None,
    **options: Any,
) -> Facts:
    """Rank the features that a model's scores depend on, and name each bag's top instances, as `--json` does."""
    check_names(options, Budget, Layout)
    reading = inputs.reading_of(options, labels, use_labels="ignored")
    page = Outputs(*data, *reading.labels, model).add(report)
    pages, saved = page and files.pages(page), inputs.load(model, impute=impute)
    with recorded_warnings() as warnings:
        bags = inputs.read_for(saved, data, reading)
        named = _positions([bag] if isinstance(bag, str) else bag, bags) if bag else None
        explanation = Explanation.of(saved, bags)
    if named is not None or len(bags) <= SHOWN_BAGS:
        sections = {"Bags": np.arange(len(bags)) if named is None else named}
    else:
        sections = by_certainty(explanation.scores, SHOWN_BAGS // 2)
    facts = explanation_facts(explanation, TOP_INSTANCES)
    facts |= {"shown": bags.ids[np.concatenate(list(sections.values()))].tolist(), "warnings": warnings}
    if page and pages:
        files.write_text(pages.explanation_page(facts, explanation, sections, TOP_INSTANCES), page)
    return facts if named is None else facts | {"bags": [facts["bags"][each] for each in named]}


def _positions(typed: Sequence[str], bags: Bags) -> Array:
    """An id that is not there may be a list with commas."""
    known = {name: position for position, name in enumerate(bags.ids)}
    names = [name for each in typed for name in ([each] if each in known else map(str.strip, each.split(",")))]
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"{bags.source}: there is no bag {listed(unknown)}. Its ids are {listed(list(known), 3)}.")
    return np.array([known[name] for name in dict.fromkeys(names)])
