"""The workflows of `mil inspect` and `mil convert`, which take data as it is: labels and values may be missing."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from milcli.api import inputs
from milcli.api.docstrings import with_options
from milcli.api.inputs import Budget, Path, Source, Tables
from milcli.api.outputs import Outputs
from milcli.errors import InputError, recorded_warnings
from milcli.io import Layout
from milcli.methods import make_methods
from milcli.monitoring.profile import profile
from milcli.options import check_names, given
from milcli.preprocessing.encoders import RAW
from milcli.report import files
from milcli.report.facts import model_facts
from milcli.report.summaries import Facts
from milcli.store import archive


@with_options(Layout, Budget)
def inspect(
    file: Source,
    *,
    report: Path | None = None,
    labels: Tables = None,
    positive_label: str | None = None,
    task: str | None = None,
    grades: str | Sequence[str] | None = None,
    **options: Any,
) -> Facts:
    """Describe a model, or show how data is read. Return what `mil inspect --json` prints.

    Parameters
    ----------
    file : path or DataFrame
        A saved model, or data.
    report : path, optional
        Where to write a web page.
    labels : path, DataFrame or a list of those, optional
        A table with each bag's id and label, and any cutoffs and covariates.
    positive_label : str, optional
        With `row_labels`, which label is the positive one.
    task : str, optional
        What the labels are, as for `train`.
    grades : str or list, optional
        For `task="ordinal"`, the grades from the lowest to the highest.

    Examples
    --------
    >>> import milcli
    >>> milcli.inspect("sample_data/train.csv")["schema"][0]["role"]
    'bag'
    """
    check_names(options, Budget, Layout)
    reading = inputs.for_a_look(options, labels, positive_label, task)
    page = Outputs(file, *reading.labels).add(report)
    pages = page and files.pages(page)
    if isinstance(file, str | os.PathLike) and archive.is_model(path := os.fspath(file)):
        if labels or positive_label or task or grades or given(options, Layout):
            raise InputError(f"{path} is a model, and the flags for reading data do not apply. Leave them out.")
        facts: Facts = model_facts(*archive.read(path)) | {"warnings": []}
        if page and pages:
            files.write_text(pages.model_page(facts, path), page)
        return facts
    with recorded_warnings() as warnings:
        bags = inputs.encoded(inputs.read([file], reading))
        (method,) = make_methods([], {"task": task, "grades": grades, "positive_label": positive_label})
        facts = profile(bags, method) | {"warnings": warnings}
    if page and pages:
        files.write_text(pages.data_page(facts, bags), page)
    return facts


@with_options(Layout, Budget)
def convert(
    *data: Source,
    output: Path,
    format: str | None = None,
    labels: Tables = None,
    positive_label: str | None = None,
    task: str | None = None,
    **options: Any,
) -> None:
    """Write any input as CSV, JSON-lines or Parquet. Text, molecules and pictures become their features.

    Parameters
    ----------
    *data : path, DataFrame or the result of `read_bags`
        Files and folders, or one pandas or polars frame with one row per instance.
    output : path
        Where to write.
    format : "csv", "jsonl" or "parquet", optional
        By default it follows from the name of `output`.
    labels : path, DataFrame or a list of those, optional
        A table with each bag's id and label, and any cutoffs and covariates.
    positive_label : str, optional
        With `row_labels`, which label is the positive one.
    task : str, optional
        What the labels are, as for `train`.

    Examples
    --------
    >>> import milcli
    >>> milcli.convert("sample_data/test.csv", output="test.parquet")
    >>> len(milcli.read_bags("test.parquet"))
    40
    """
    check_names(options, Budget, Layout)
    reading = inputs.for_a_look(options, labels, positive_label, task)
    chosen = files.format_of(format, os.fspath(output))
    written = Outputs(*data, *reading.labels).required(output)
    dataset = inputs.read(data, reading)
    if any(column.kind in RAW for column in dataset.columns.values()):
        bags = inputs.encoded(dataset)
        dataset = replace(
            replace(bags, origin=None).with_columns(group=bags.fold_groups).as_dataset(), covariates=dataset.covariates
        )
    files.write_bags(dataset, written, chosen)
