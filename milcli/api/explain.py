"""The workflow of `mil explain`."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from milcli.api import inputs
from milcli.api.docstrings import with_options
from milcli.api.inputs import Budget, Path, Source, Tables
from milcli.api.outputs import Outputs
from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.errors import InputError, listed, recorded_warnings, warn
from milcli.evaluation.explanation import Explanation
from milcli.io import Layout, Reading
from milcli.model.model import Model
from milcli.options import check_names
from milcli.report import files
from milcli.report.facts import explanation_facts
from milcli.report.slides import Slides
from milcli.report.summaries import Facts

BAGS_PER_SECTION = 6


@with_options(Layout, Budget)
def explain(
    *data: Source,
    model: Path,
    bag: str | Sequence[str] | None = None,
    report: Path | None = None,
    images: Path | None = None,
    impute: bool | None = None,
    labels: Tables = None,
    **options: Any,
) -> Facts:
    """Rank the features, and name each bag's top instances. Return what `mil explain --json` prints.

    Parameters
    ----------
    *data : path, DataFrame or the result of `read_bags`
        Files and folders, or one pandas or polars frame with one row per instance.
    model : path
        A saved model.
    bag : str or list of str, optional
        The ids of the bags to show. By default, a few of the clearest and the most doubtful are shown.
    report : path, optional
        Where to write a web page.
    images : path, optional
        A folder of pictures to draw under the page's heatmaps.
    impute : bool, optional
        Whether to fill missing values. If False, they are refused.
    labels : path, DataFrame or a list of those, optional
        A table with each bag's id and label, and any cutoffs and covariates.

    Examples
    --------
    >>> import milcli
    >>> _ = milcli.train("sample_data/train.csv", output="model.joblib", method="linear")
    >>> milcli.explain("sample_data/test.csv", model="model.joblib", bag="test-01")["bags"][0]["bag"]
    'test-01'
    """
    check_names(options, Budget, Layout)
    if images is not None and report is None:
        raise InputError("--images gives the pictures for a page. Add --report FILE.html.")
    reading, slides = (
        inputs.reading_of(options, labels, use_labels="ignored", impute=impute is not False),
        Slides(data, images),
    )
    page = Outputs(*data, *reading.labels, model, images).add(report)
    pages, saved = page and files.pages(page), inputs.load(model, reading.layout, impute=impute)
    with recorded_warnings() as warnings:
        bags = _with_any_labels(saved, data, reading)
        named = _positions(list(map(str, np.atleast_1d(bag))), bags) if bag is not None and np.size(bag) else None
        if images is not None:
            slides.check_pictures(bags)
        explanation = Explanation.of(saved, bags)
        sections = explanation.worth_a_look(BAGS_PER_SECTION) if named is None else {"": named}
        facts: Facts = explanation_facts(explanation, np.concatenate(list(sections.values()))) | {"warnings": warnings}
    if page and pages:
        files.write_text(pages.explanation_page(facts, explanation, sections, slides, os.fspath(model)), page)
    ids, label_type = inputs.python_types(bags.schema, saved)
    described: list[Facts] = facts["bags"]
    for record in described:
        record["bag"], record["prediction"] = (
            *inputs.typed([record["bag"]], ids),
            *inputs.typed([record["prediction"]], label_type),
        )
    facts["shown"] = inputs.typed(facts["shown"], ids)
    return facts if named is None else facts | {"bags": [facts["bags"][each] for each in named]}


def _with_any_labels(model: Model, data: Sequence[Source], reading: Reading) -> Bags:
    """Labels are only shown, so a fault in them keeps no bag from being explained, unless the data was piped."""
    if not all(inputs.is_on_disk(each) for each in (*data, *reading.labels) if isinstance(each, str | os.PathLike)):
        return inputs.read_for(model, data, reading)
    try:
        return inputs.read_for(model, data, replace(reading, use_labels="optional"))
    except InputError as fault:
        bags = inputs.read_for(model, data, reading)
        warn(f"The true labels are not shown. {fault}")
        return bags


def _positions(typed: Sequence[str], bags: Bags) -> Array:
    """An id that is not there may be a list with commas. Of an id's cutoffs, the latest is meant."""
    known = {bags.ids[position]: position for position in np.flatnonzero(bags.at_latest_cutoffs())}
    names = [name for each in typed for name in ([each] if each in known else map(str.strip, each.split(",")))]
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"{bags.source}: there is no bag {listed(unknown)}. Its ids are {listed(list(known), 3)}.")
    return np.array([known[name] for name in dict.fromkeys(names)])
