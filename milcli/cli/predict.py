"""mil predict"""

import json
import operator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from milcli.cli.flags import Data, Format, Labels, ModelPath, Output, Quiet, typed, with_flags
from milcli.cli.inputs import for_model, reading_of, with_threshold
from milcli.cli.outputs import check_outputs
from milcli.cli.results import format_of, write_tables, write_text
from milcli.cli.session import working
from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.errors import GateError, InputError, warn
from milcli.evaluation.familiarity import flattery
from milcli.io import Layout, Reading, map_bags
from milcli.model.model import Model
from milcli.monitoring import drift
from milcli.options import Workers, built, option
from milcli.parallel.jobs import run_each
from milcli.report import predictions
from milcli.report.predictions import Table
from milcli.store import archive
from milcli.store.atomic import is_standard_output, is_stream


@dataclass(frozen=True)
class Decisions:
    threshold: str | None = option(
        None, "Call a bag positive above this probability.  [default: the model's]", metavar="NUMBER"
    )
    summary: str | None = option(None, "Write JSON on how these bags differ from training's.", metavar="FILE")
    fail_on_drift: bool = option(
        False, "Exit 3, after writing the scores, if they have drifted.", flag="--fail-on-drift"
    )


@with_flags(Decisions, Workers, Layout)
def run(
    data: Data,
    model_path: ModelPath,
    output: Output = "-",
    format: Format = None,
    instances: Annotated[bool, typer.Option("--instances", help="Score every instance, not every bag.")] = False,
    probabilities: Annotated[bool, typer.Option("--probabilities", help="Add a column for each class.")] = False,
    labels: Labels = None,
    quiet: Quiet = False,
    **options: Any,
) -> None:
    """Score new bags, and name each one's key instance.

    \b
    Examples:
      mil predict new.csv -m model.joblib > scores.csv
      cat new.csv | mil predict - -m model.joblib --instances
      mil predict new.csv -m model.joblib -o scores.csv --summary drift.json --fail-on-drift
    """
    workers = built(Workers, typed(options, Workers))
    decisions = built(Decisions, typed(options, Decisions))
    chosen = format_of(format, output)
    if model_path == "-" and "-" in data:
        raise InputError("Standard input cannot hold both the model and the data. Name a file for one.")
    if is_standard_output(output) and is_standard_output(decisions.summary or ""):
        raise InputError("Standard output cannot hold both the scores and --summary. Name a file for one.")
    check_outputs([output, decisions.summary], [*data, *(labels or []), model_path])
    model = with_threshold(archive.load(model_path), decisions.threshold)
    if probabilities and (instances or model.calibration is None or not model.target.names):
        raise InputError(
            "--probabilities is for bags, and needs a calibrated model of classes or labels. Leave it out."
        )
    reading = for_model(reading_of(options, labels, use_labels="ignored"), model)
    with working(quiet):
        batches = _score_files(data, reading, partial(_score, model, instances, probabilities), workers)
    source = batches[0].source if len(data) == 1 else "The new data"
    alarms = _check(model, batches, source, decisions)
    with suppress(BrokenPipeError):  # a reader that stops early must not hide the drift
        write_tables([table for batch in batches for table in batch.tables], output, chosen)
    if alarms:
        raise GateError(f"{' '.join(alarms)} The scores were written all the same.")


@dataclass(frozen=True, eq=False)
class _Batch:
    """All that is kept of some bags once they are scored."""

    tables: list[Table]
    ids: Array
    seen: int
    observed: drift.Observed
    source: str


def _score(model: Model, instances: bool, probabilities: bool, bags: Bags) -> _Batch:
    tables, seen, observed = [], 0, []
    for chunk in bags.chunks():
        loaded = bags.take(chunk).loaded()
        scores = model.score(loaded)
        if instances:
            tables.append(predictions.instance_table(loaded, scores, np.arange(len(loaded.instances))))
        else:
            tables.append(predictions.bag_table(loaded, scores, probabilities))
        seen += int((model.known_bags.recognise(loaded) >= 0).sum())
        observed.append(drift.Observed.of(model, loaded, scores))
    return _Batch(tables, bags.ids, seen, reduce(operator.add, observed), bags.source)


def _score_files(data: list[str], reading: Reading, score: partial[_Batch], workers: Workers) -> list[_Batch]:
    """One job a file, unless a bag goes on from one file to another, or a worker could not open one."""
    on_disk = all(path != "-" and not is_stream(Path(path)) and Path(path).exists() for path in data)
    independent = not (reading.labels or reading.skip_empty or reading.merge_groups)
    if (workers.jobs not in (None, 1) or workers.scheduler) and on_disk and independent:
        jobs = [partial(_score_file, str(Path(path).absolute())) for path in data]
        batches = [batch for of_file in run_each(jobs, (reading, score), "Scoring", workers) for batch in of_file]
        ids = [bag for batch in batches for bag in batch.ids]
        if len(set(ids)) == len(ids):
            return batches
    return map_bags(data, reading, score)


def _score_file(path: str, shared: tuple[Reading, partial[_Batch]]) -> list[_Batch]:
    return map_bags([path], *shared)


def _check(model: Model, batches: list[_Batch], source: str, decisions: Decisions) -> list[str]:
    """Warns, writes the summary, and gives the reasons to fail, if any."""
    observed = reduce(operator.add, (batch.observed for batch in batches))
    if seen := sum(batch.seen for batch in batches):
        warn(flattery(source, seen, observed.bags))
    alarms = drift.feature_alarms(model, observed, source)
    if decisions.summary or decisions.fail_on_drift:  # any batch that was picked for a reason has other scores
        if model.usual_scores is None:
            warn(
                "The model has no record of its usual scores, so only its features are checked for drift. "
                "Train it again, with --calibrate."
            )
        alarms += drift.score_alarms(model, observed, source)
    if decisions.summary:
        with suppress(BrokenPipeError):
            write_text(json.dumps(drift.summary(model, observed, alarms)) + "\n", decisions.summary)
    if decisions.fail_on_drift:
        return alarms
    for alarm in alarms:
        warn(alarm)
    return []
