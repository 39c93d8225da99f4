"""mil evaluate"""

from typing import Annotated, Any

import typer

from milcli.cli.flags import METHOD, Data, Json, Labels, Quiet, Report, grouped, typed, with_flags
from milcli.cli.inputs import for_holdout, for_method, for_model, reading_of, with_threshold
from milcli.cli.outputs import check_outputs
from milcli.cli.results import format_of, pages, print_results, write_tables, write_text
from milcli.cli.session import working
from milcli.data.bags import Bags
from milcli.errors import InputError, warn
from milcli.evaluation.assessment import Assessment, assess_model
from milcli.evaluation.cross_validation import Design, Protocol, cross_validate
from milcli.evaluation.familiarity import warn_if_familiar
from milcli.io import Layout, Reading, read_bags, read_splits
from milcli.methods import METHODS, make_methods
from milcli.methods.method import Method
from milcli.model.model import Model
from milcli.monitoring import drift
from milcli.monitoring.checks import checked_training_set
from milcli.options import built, declared, flag_of
from milcli.report import predictions, summaries
from milcli.report.facts import evaluation_facts
from milcli.store import archive
from milcli.targets import Target
from milcli.training.folds import units_by_group


@with_flags(Protocol, *METHODS.values(), Layout)
def run(
    data: Data,
    model: Annotated[str | None, typer.Option("--model", "-m", metavar="MODEL", help="Score this saved model.")] = None,
    method: Annotated[
        list[str] | None,
        grouped(METHOD, metavar="NAME", help=f"Cross-validate, and repeat to compare: {', '.join(METHODS)}."),
    ] = None,
    separately: Annotated[bool, typer.Option("--separately", help="Take each file for a data set of its own.")] = False,
    predictions_path: Annotated[
        str | None, typer.Option("--predictions", metavar="FILE", help="Write each bag's out-of-fold prediction.")
    ] = None,
    report: Report = None,
    labels: Labels = None,
    as_json: Json = False,
    quiet: Quiet = False,
    **options: Any,
) -> None:
    """Score a saved model, or cross-validate methods by bag, on the same folds.

    \b
    Examples:
      mil evaluate test.csv -m model.joblib
      mil evaluate train.csv --method smile --method trees
      mil evaluate march.csv --holdout april.csv --method auto --json
    """
    if "-" in (report, predictions_path):
        raise InputError("Standard output is for the results. Give --report and --predictions a file each.")
    protocol = _protocol(typed(options, Protocol), separately)
    check_outputs([report, predictions_path], [*data, *(labels or []), *protocol.splits, protocol.holdout, model])
    page, format = pages(report), format_of(None, predictions_path or "-")
    sets, reading = [[path] for path in data] if separately else [data], reading_of(options, labels)
    with working(quiet):
        if model is None:
            methods = make_methods(method or [], typed(options, *METHODS.values()))
            assessments, test_share = _cross_validate(sets, reading, methods, protocol)
        else:
            threshold = options.pop("threshold")
            _refuse_training_options(method, options)
            assessments, test_share = _assess(sets, reading, with_threshold(archive.load(model), threshold)), None
        facts = evaluation_facts(assessments, test_share)
    if predictions_path:
        every_class = len({each.target for each in assessments}) == 1 and len(assessments[0].target.names) > 2
        tables = [table for each in assessments for table in predictions.out_of_fold_tables(each, every_class)]
        write_tables(tables, predictions_path, format)
    if page and report:
        write_text(page.evaluation_page(facts, assessments), report)
    print_results(facts, summaries.of_evaluation(facts), as_json)


def _protocol(given: dict[str, Any], separately: bool) -> Protocol:
    others = [name for name in given if name != "label_noise"] + ["separately"] * separately
    for name in ("splits", "holdout"):
        clashing = [other for other in others if other != name]
        if name in given and clashing:
            raise InputError(f"--{name} says which bags to test, so --{clashing[0]} is not used with it. Drop one.")
    return built(Protocol, given)


def _cross_validate(
    sets: list[list[str]], reading: Reading, methods: list[Method], protocol: Protocol
) -> tuple[list[Assessment], float]:
    """All data is read and checked before the long work."""
    reading = for_method(reading, methods[0], len(sets) + (protocol.holdout is not None))
    prepared = []
    for paths in sets:
        bags = read_bags(paths, reading)
        (target,) = {method.target_of(bags) for method in methods}
        prepared.append((_design(bags, methods[0], target, protocol, reading), target))
    assessments = [
        cross_validate(method, design, target, noise)
        for design, target in prepared
        for noise in protocol.noise_levels
        for method in methods
    ]
    return assessments, prepared[0][0].test_share


def _design(bags: Bags, method: Method, target: Target, protocol: Protocol, reading: Reading) -> Design:
    masks = read_splits(protocol.splits, bags)
    training_set = checked_training_set(bags, method, target)
    if protocol.holdout is not None:
        return Design.by_holdout(bags, training_set, read_bags([protocol.holdout], for_holdout(reading, bags)))
    if masks:
        return Design.by_splits(bags, training_set, target, masks)
    return Design.by_folds(bags, training_set, target, protocol.folds, protocol.repeats, method.seed)


def _assess(sets: list[list[str]], reading: Reading, model: Model) -> list[Assessment]:
    assessments = []
    for paths in sets:
        bags = read_bags(paths, for_model(reading, model))
        assessments.append(assess_model(model, bags, units_by_group(bags)))
        warn_if_familiar(model, bags)
        observed = drift.Observed.of(model, bags, assessments[-1].repeats[0].scores)
        for alarm in drift.feature_alarms(model, observed, bags.source):
            warn(alarm)
    return assessments


def _refuse_training_options(method: list[str] | None, options: dict[str, Any]) -> None:
    holders = [Protocol, *METHODS.values()]
    given = [flag_of(declared(holder)[name]) for holder in holders for name in typed(options, holder)]
    if method or given:
        raise InputError(
            f"{'--method' if method else given[0]} is for cross-validation, and is not used with -m. Drop one."
        )
