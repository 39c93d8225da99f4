"""Reads what the quality gate of `mil train` needs, before any training, and then asks it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from milcli.cli.flags import typed
from milcli.cli.inputs import for_holdout
from milcli.data.bags import Bags
from milcli.errors import InputError
from milcli.evaluation.cross_validation import Design
from milcli.evaluation.familiarity import with_groups_of
from milcli.io import Layout, Reading, read_bags
from milcli.methods.method import Method
from milcli.model.model import Model
from milcli.monitoring.gate import Gate, Verdict, check_comparable
from milcli.monitoring.incumbent import Incumbent
from milcli.options import built
from milcli.preprocessing.matching import matched
from milcli.store import archive
from milcli.store.atomic import is_file, is_stream
from milcli.targets import Target
from milcli.training.training_set import TrainingSet

Judge = Callable[[Model], Verdict]


def gate_of(options: dict[str, Any]) -> Gate:
    given = typed(options, Gate)
    gate = built(Gate, given)
    if "metric" in given and not gate.measures:
        raise InputError("--metric is used only with --holdout, --min-score or --no-worse.")
    if "folds" in given and (gate.holdout is not None or not gate.measures):
        raise InputError("--folds is used only by --min-score or --no-worse, when there is no --holdout.")
    return gate


def judge_for(
    gate: Gate,
    method: Method,
    bags: Bags,
    training_set: TrainingSet,
    target: Target,
    data: list[str],
    reading: Reading,
    output: str,
) -> Judge:
    gate.metric_for(target, target.encode(bags))
    old = archive.load(output) if gate.no_worse and is_file(output) else None
    if old is not None:
        check_comparable(old, target, output)
    if gate.holdout is None:
        try:
            design = Design.by_folds(bags, training_set, target, gate.folds, 1, method.seed)
        except InputError as error:
            if old is None:
                raise
            return partial(gate.without_folds, old=old, obstacle=error)
        incumbent = None if old is None else _incumbent(old, output, bags, data, reading)
        return partial(gate.by_cross_validation, method=method, design=design, old=incumbent)
    holdout = read_bags([gate.holdout], for_holdout(reading, bags))
    target.encode(holdout)
    incumbent = None if old is None else _incumbent(with_groups_of(old, bags), output, holdout, [gate.holdout], reading)
    return partial(gate.on_holdout, holdout=holdout, old=incumbent)


def _incumbent(old: Model, path: str, bags: Bags, sources: list[str], reading: Reading) -> Incumbent:
    """It may want columns that are now ignored. Gaps that are now allowed get its training means."""
    old = replace(old, cleaning=replace(old.cleaning, fill=old.reference.mean)) if old.cleaning.fill is None else old
    try:
        can_be_read_again = not any(source == "-" or is_stream(Path(source)) for source in sources)
        if old.encoding == bags.encoding or not can_be_read_again:
            return Incumbent(old, matched(bags, old.encoding))
        remembered = replace(reading.layout, ignore_column=())
        again = replace(reading, layout=Layout(), remembered=remembered, wanted=old.encoding, allow_missing=True)
        return Incumbent(old, read_bags(sources, again))
    except InputError as error:
        raise InputError(
            f"--no-worse cannot score the old model, {path}, on this data. Leave the flag out. {error}"
        ) from None
