"""The workflow of `mil evaluate`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from milcli.api import inputs
from milcli.api.inputs import Path, Source, Tables
from milcli.api.outputs import Outputs
from milcli.data.bags import Bags
from milcli.data.survey import thinned
from milcli.errors import InputError, quoted, recorded_warnings, warn
from milcli.evaluation.assessment import Assessment, assess_model
from milcli.evaluation.cross_validation import Design, Protocol, cross_validate, with_shared_units
from milcli.io import Layout, Reading, read_splits
from milcli.methods import METHODS, make_methods
from milcli.methods.method import Method
from milcli.model.model import Model
from milcli.model.reference import ROWS_A_BAG
from milcli.monitoring import checks, drift
from milcli.monitoring.confounders import confounders
from milcli.options import built, check_names, declared, flag_of, given
from milcli.report import files
from milcli.report.facts import evaluation_facts
from milcli.report.predictions import out_of_fold_tables
from milcli.report.summaries import Facts
from milcli.targets import Target
from milcli.targets.metrics import TITLES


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
    """Score a saved model, or cross-validate methods on the same folds. Gives what `--json` prints."""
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
            saved = inputs.load(model, options.get("threshold"), options.get("impute"))
            assessments = [_assess(saved, inputs.read(each, inputs.for_model(reading, saved))) for each in sets]
    facts = evaluation_facts(assessments) | {"warnings": warnings}
    if table and format:
        files.write_tables(out_of_fold_tables(assessments), table, format)
    if page and pages:
        files.write_text(pages.evaluation_page(facts, assessments), page)
    return facts


def _protocol(options: dict[str, Any], separately: bool) -> Protocol:
    others = [name for name in options if name != "label_noise"] + ["separately"] * separately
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
    reading = inputs.for_method(reading, first, len(sets) + (protocol.holdout is not None))
    designs, targets = [], []
    for sources in sets:
        bags = checks.without_valueless(inputs.read(sources, reading))
        (target,) = {method.target_of(bags) for method in methods}
        bags = checks.without_leaks(bags, target, reading.layout.keeps)
        designs.append(Design.of(bags, checks.checked_training_set(bags, first)))
        targets.append(target)
    pairs = zip(with_shared_units(designs), targets, strict=True)
    split = [(_split(design, target, protocol, reading, first.seed), target) for design, target in pairs]
    return [
        _with_confounders(cross_validate(method, design, target, noise), method, design, protocol)
        for design, target in split
        for noise in protocol.noise_levels
        for method in methods
    ]


def _split(design: Design, target: Target, protocol: Protocol, reading: Reading, seed: int) -> Design:
    if protocol.holdout is not None:
        return design.against(inputs.read_holdout(protocol.holdout, reading, design.bags, target))
    if protocol.splits:
        return design.in_splits(target, read_splits(protocol.splits, design.bags))
    return design.in_folds(target, protocol.folds, protocol.repeats, seed)


def _with_confounders(assessment: Assessment, method: Method, design: Design, protocol: Protocol) -> Assessment:
    """Adds the headline metric from folds that each hold out whole sites, for any site that predicts the label."""
    target = assessment.target
    found: dict[str, float | None] = {}
    for name, sites in confounders(design.bags, target) if not assessment.label_noise else ():
        said = f"{design.bags.source}: {quoted(name)} alone predicts the label, and a model may learn it instead."
        try:
            by_site = design.grouped_by(sites)
            by_site = by_site.in_folds(target, min(protocol.folds, by_site.units.max() + 1), 1, method.seed)
        except InputError:
            found[name] = None
            warn(f"{said} It has too few values to test on others than those trained on. Add bags from elsewhere.")
            continue
        found[name] = cross_validate(method, by_site, target).metrics()[target.headline]
        warn(
            f"{said} By {quoted(name)}, with each of its values held out whole, {method.name}'s "
            f"{TITLES[target.headline]} is {found[name]:.3f}. --group-column makes such folds."
        )
    return replace(assessment, confounders=found)


def _assess(model: Model, bags: Bags) -> Assessment:
    bags = checks.without_valueless(bags)
    for fault in drift.column_faults(model, model.reference.tally(thinned(bags, ROWS_A_BAG)), bags.source):
        warn(fault)
    assessment = assess_model(model, bags)
    for name, _ in confounders(bags, model.target):
        warn(f"{bags.source}: {quoted(name)} alone predicts the label, and the model may have learned it instead.")
    return assessment


def _refuse_training_options(methods: list[str], options: dict[str, Any]) -> None:
    holders = [Protocol, *METHODS.values()]
    allowed = ("threshold", "memory", "impute")
    flags = [flag_of(declared(each)[name]) for each in holders for name in given(options, each) if name not in allowed]
    if methods or flags:
        raise InputError(
            f"{'--method' if methods else flags[0]} is for cross-validation, and is not used with -m. Drop one."
        )
