"""The workflow of `mil evaluate`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any
from warnings import catch_warnings

from milcli.api import inputs
from milcli.api.docstrings import with_options
from milcli.api.inputs import Path, Source, Tables
from milcli.api.outputs import Outputs
from milcli.data.bags import Bags
from milcli.data.dataset import Dataset
from milcli.errors import InputError, MilWarning, quoted, recorded_warnings, warn
from milcli.evaluation.assessment import Assessment, assess_model
from milcli.evaluation.covariates_only import of_covariates
from milcli.evaluation.cross_validation import Protocol, cross_validate
from milcli.evaluation.folds import Folds, with_shared_units
from milcli.evaluation.valueless import without_valueless
from milcli.io import Layout, Reading, read_splits
from milcli.methods import METHODS, make_methods, method_like
from milcli.methods.linear import Linear
from milcli.methods.method import Method, general_options
from milcli.model.model import Model
from milcli.monitoring import checks, drift
from milcli.monitoring.confounders import confounders
from milcli.options import built, check_names, declared, flag_of, given, values_of
from milcli.report import files
from milcli.report.facts import evaluation_facts
from milcli.report.predictions import out_of_fold_tables
from milcli.report.summaries import Facts
from milcli.targets import Target
from milcli.targets.metrics import TITLES


@with_options(Protocol, Layout, *METHODS.values())
def evaluate(
    *data: Source,
    model: Path | None = None,
    method: str | Sequence[str] | None = None,
    separately: bool = False,
    predictions: Path | None = None,
    report: Path | None = None,
    labels: Tables = None,
    **options: Any,
) -> Facts:
    """Test a saved model, or cross-validate methods on the same folds. Return what `mil evaluate --json` prints.

    Parameters
    ----------
    *data : path, DataFrame or the result of `read_bags`
        Files and folders, or one pandas or polars frame with one row per instance.
    model : path, optional
        A saved model to test, with no cross-validation.
    method : str or list of str, optional
        The methods to compare. The default is "auto".
    separately : bool
        Evaluate each file by itself, and compare them.
    predictions : path, optional
        Where to write each bag's out-of-fold prediction.
    report : path, optional
        Where to write a web page.
    labels : path, DataFrame or a list of those, optional
        A table with each bag's id and label, and any cutoffs and covariates.

    Examples
    --------
    >>> import milcli
    >>> milcli.evaluate("sample_data/train.csv", method="linear", folds=3)["results"][0]["auc"] > 0.7
    True
    """
    check_names(options, Protocol, *METHODS.values(), Layout)
    if "-" in (report, predictions):
        raise InputError("Standard output is for the results. Give --report and --predictions a file each.")
    protocol, reading = _protocol(given(options, Protocol), separately), inputs.reading_of(options, labels)
    outputs = Outputs(*data, *reading.labels, *protocol.splits, protocol.holdout, model)
    page, table = outputs.add(report), outputs.add(predictions)
    pages, format = page and files.pages(page), table and files.format_of(None, table.path)
    sets = [(each,) for each in data] if separately else [data]
    names = [method] if isinstance(method, str) else list(method or [])
    with recorded_warnings() as warnings:
        if model is None:
            methods = make_methods(names, given(options, *METHODS.values()))
            assessments = _cross_validate(sets, reading, methods, protocol)
        else:
            _refuse_training_options(names, options)
            saved = inputs.load(model, reading.layout, options.get("threshold"), options.get("impute"))
            reading = replace(reading, impute=options.get("impute") is not False)
            assessments = [_assess(saved, inputs.read_for(saved, each, reading)) for each in sets]
    facts = evaluation_facts(assessments) | {"warnings": warnings}
    if model is not None:
        facts["schema"] = [each | {"guessed": False} for each in saved.preprocessor.schema.described()]
    if table and format:
        files.write_tables(out_of_fold_tables(assessments), table, format)
    if page and pages:
        files.write_text(pages.evaluation_page(facts, assessments, protocol, model and str(model)), page)
    return facts


def _protocol(options: dict[str, Any], separately: bool) -> Protocol:
    others = [name for name in options if name != "label_noise"] + (["separately"] if separately else [])
    for name in ("splits", "holdout"):
        clashing = [other for other in others if other != name]
        if name in options and clashing:
            raise InputError(f"--{name} says which bags to test, so --{clashing[0]} is not used with it. Drop one.")
    return built(Protocol, options)


def _cross_validate(
    sets: list[tuple[Source, ...]], reading: Reading, methods: list[Method], protocol: Protocol
) -> list[Assessment]:
    """All data is read and checked before the long work."""
    first = methods[0]
    reading = inputs.for_methods(reading, methods, len(sets) + (protocol.holdout is not None))
    all_folds, targets = [], []
    for sources in sets:
        dataset = without_valueless(inputs.read(sources, reading))
        (target,) = {method.target_of(dataset) for method in methods}
        all_folds.append(_folds_of(checks.screened(dataset, target), first, target, protocol, reading))
        targets.append(target)
    if not all_folds[0].given:
        pairs = zip(with_shared_units(all_folds), targets, strict=True)
        all_folds = [folds.for_a_test(target, protocol.folds, protocol.repeats, first.seed) for folds, target in pairs]
    assessments = []
    for (folds, target), noise in product(zip(all_folds, targets, strict=True), protocol.noise_levels):
        own = [cross_validate(method, folds, target, noise).of_scorable_bags() for method in methods]
        plain = _plain_model(own, methods, folds)
        alone = of_covariates(own[0], next((each for each in methods if each.name != Linear.name), first), folds)
        for assessment, method in zip(own, methods, strict=True):
            assessment = replace(assessment, reference=plain, covariates_only=alone)
            assessments.append(_with_confounders(assessment, method, folds, protocol))
    return assessments


def _plain_model(assessments: list[Assessment], methods: list[Method], folds: Folds) -> Assessment:
    """What a user would write without us: a linear model of each bag's summary and covariates, on the same folds."""
    first = assessments[0]
    plain = built(Linear, general_options(methods[0]))
    for assessment, method in zip(assessments, methods, strict=True):
        if (method.name, values_of(method)) == (plain.name, values_of(plain)):
            return assessment
    with catch_warnings(action="ignore", category=MilWarning):  # the user's own methods have said it all
        return cross_validate(plain, folds, first.target, first.label_noise).of_scorable_bags()


def _folds_of(dataset: Dataset, method: Method, target: Target, protocol: Protocol, reading: Reading) -> Folds:
    """The bags are not yet split, unless the user gave splits or a holdout."""
    masks = read_splits(protocol.splits, dataset)
    dataset, holdout = inputs.with_holdout(dataset, protocol.holdout, reading, target)
    training_set = checks.checked_training_set(dataset, method)
    folds = Folds.of(dataset, training_set)
    if holdout is not None:
        return folds.against(training_set.preprocessor.transform(holdout))
    return folds.in_splits(target, masks) if masks else folds


def _with_confounders(assessment: Assessment, method: Method, folds: Folds, protocol: Protocol) -> Assessment:
    """Adds the headline metric from folds that each hold out whole sites, for any site that predicts the label."""
    target = assessment.target
    found: dict[str, float | None] = {}
    for name, sites in confounders(folds.bags, target) if not assessment.label_noise else ():
        said = f"{folds.bags.source}: {quoted(name)} alone predicts the label, and a model may learn it instead."
        by_site = folds.grouped_by(sites)
        count = min(protocol.folds, max(2, (by_site.units.max() + 1) // 2))  # so that a fold can have both classes
        try:
            by_site = by_site.in_folds(target, count, 1, method.seed)
        except InputError:
            found[name] = None
            warn(f"{said} It has too few values to hold one out. Add bags with other values of it.")
            continue
        found[name] = cross_validate(method, by_site, target).metrics()[target.headline]
        warn(
            f"{said} By {quoted(name)}, with each of its values held out whole, {method.name}'s "
            f"{TITLES[target.headline]} is {found[name]:.3f}. --group-column makes such folds."
        )
    return replace(assessment, confounders=found)


def _assess(model: Model, bags: Bags) -> Assessment:
    stale = drift.staleness(model, drift.recent_bags(model, bags), len(bags), bags.source)
    for fault in stale or drift.column_faults(model, model.reference.tally(bags), bags.source):
        warn(fault)
    assessment = assess_model(model, bags)
    for name, _ in confounders(bags, model.target):
        warn(f"{bags.source}: {quoted(name)} alone predicts the label, and the model may have learned it instead.")
    return replace(assessment, covariates_only=of_covariates(assessment, method_like(model)))


def _refuse_training_options(methods: list[str], options: dict[str, Any]) -> None:
    holders = [Protocol, *METHODS.values()]
    allowed = ("threshold", "memory", "impute", "jobs")
    flags = [flag_of(declared(each)[name]) for each in holders for name in given(options, each) if name not in allowed]
    if methods or flags:
        raise InputError(
            f"{'--method' if methods else flags[0]} is for cross-validation, and is not used with -m. Drop one."
        )
