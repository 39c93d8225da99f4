"""The workflow of `mil predict`."""

import json
import operator
import pathlib
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain
from typing import Any

import numpy as np

from milcli.api import inputs
from milcli.api.batches import most_processes, piece, pieces_of
from milcli.api.docstrings import with_options
from milcli.api.inputs import Budget, Path, Source, Tables
from milcli.api.outputs import Outputs
from milcli.data.arrays import Array
from milcli.data.dataset import Dataset
from milcli.errors import GateError, InputError, listed, recorded_warnings, warn
from milcli.evaluation.valueless import no_values, unscorable
from milcli.io import Layout, Reading
from milcli.model.model import Model
from milcli.monitoring import drift
from milcli.options import Workers, built, check_names, given, option, positive
from milcli.parallel.jobs import run_each
from milcli.progress import track
from milcli.report import files, geojson, predictions
from milcli.report.predictions import Table
from milcli.report.slides import Slides, tile_of
from milcli.report.summaries import Facts
from milcli.store.atomic import Output, ReaderGoneError, is_standard_output


@dataclass(frozen=True)
class Decisions:
    threshold: str | None = option(
        None, "Call a bag positive above this probability.  [default: the model's]", metavar="NUMBER"
    )
    impute: bool = option(True, "Fill missing values with the training means; or else refuse them.")
    copy_column: tuple[str, ...] = option(
        (), "Copy this column, which has one value per bag, to the output.", metavar="COLUMN", repeatable=True
    )
    summary: str | None = option(None, "Write JSON on how these bags differ from training's.", metavar="FILE")
    fail_on_drift: bool = option(
        False, "Exit 3, after writing the scores, if they have drifted.", flag="--fail-on-drift"
    )
    microns_per_pixel: float | None = option(
        None, "The slide's pixel size, for GeoJSON of tiles that are placed in micrometres.", positive, "NUMBER"
    )


@with_options(Decisions, Layout, Workers, Budget)
def predict(
    *data: Source,
    model: Path,
    output: Path | None = None,
    format: str | None = None,
    instances: bool = False,
    probabilities: bool = False,
    labels: Tables = None,
    **options: Any,
) -> Facts:
    """Score bags, and return what `mil predict --summary` writes.

    Without `output`, the result also has the `predictions`, by column. With `fail_on_drift`, drift raises `GateError`
    after the scores are written.

    Parameters
    ----------
    *data : path, DataFrame or the result of `read_bags`
        Files and folders, or one pandas or polars frame with one row per instance.
    model : path
        A saved model.
    output : path, optional
        Where to write the scores.
    format : "csv", "jsonl" or "parquet", optional
        By default it follows from the name of `output`.
    instances : bool
        Score every instance, not every bag.
    probabilities : bool
        Add each class's probability.
    labels : path, DataFrame or a list of those, optional
        A table with each bag's id and label, and any cutoffs and covariates.

    Examples
    --------
    >>> import milcli
    >>> _ = milcli.train("sample_data/train.csv", output="model.joblib", method="linear")
    >>> milcli.predict("sample_data/test.csv", model="model.joblib")["predictions"]["bag"][:2]
    ['test-01', 'test-02']
    """
    check_names(options, Decisions, Workers, Budget, Layout)
    workers, decisions = built(Workers, given(options, Workers)), built(Decisions, given(options, Decisions))
    reading = inputs.reading_of(options, labels, use_labels="ignored", once=True, impute=decisions.impute)
    reading = replace(reading, copied=tuple(item for name in decisions.copy_column for item in name.split(",")))
    if model == "-" and any(isinstance(each, str) and each == "-" for each in data):
        raise InputError("Standard input cannot hold both the model and the data. Name a file for one.")
    outputs = Outputs(*data, *reading.labels, model)
    as_tiles = format is None and str(output).lower().endswith(geojson.ENDINGS)
    table = Output(str(output)) if as_tiles and geojson.EACH_BAG in str(output) else outputs.add(output)
    summary = outputs.add(decisions.summary)
    if table and summary and is_standard_output(table.path) and is_standard_output(summary.path):
        raise InputError("Standard output cannot hold both the scores and --summary. Name a file for one.")
    chosen = files.format_of(format, table.path if table else "")
    instances |= as_tiles
    saved = inputs.load(model, reading.layout, decisions.threshold, options.get("impute"))
    if probabilities and (instances or saved.calibration is None or "probabilities" not in saved.target.offers):
        raise InputError(
            "--probabilities is for bags, and needs a calibrated model of classes or labels. Leave it out."
        )
    with recorded_warnings() as warnings:
        score = partial(_score, saved, instances, probabilities)
        # A pretrained network takes every core by itself, and too much memory to be loaded twice.
        in_pieces = saved.preprocessor.network is None
        batches = _score_all(data, inputs.for_model(reading, saved), score, workers, in_pieces)
        result = _check(saved, batches, batches[0].source if len(data) == 1 else "The new data", decisions)
        tables = [each for batch in batches for each in batch.tables]
        if table and as_tiles:
            _write_tiles(tables, table, outputs, Slides(data, tile=tile_of(saved)), decisions.microns_per_pixel)
    result["warnings"] = warnings
    if summary:
        with suppress(ReaderGoneError):
            files.write_text(json.dumps(result) + "\n", summary)
    if table is None:
        found, (ids, label_type) = predictions.joined(tables), batches[0].types
        types = {"bag": ids, "prediction": label_type}
        result["predictions"] = {name: inputs.typed(cells, types.get(name, "")) for name, cells in found.items()}
    elif not as_tiles:
        with suppress(ReaderGoneError):  # a reader that stops early must not hide the drift
            files.write_tables(tables, table, chosen)
    if decisions.fail_on_drift and result["drift"]:
        raise GateError(f"{' '.join(result['reasons'])} The scores were written all the same.", result)
    return result


def _write_tiles(tables: list[Table], output: Output, outputs: Outputs, slides: Slides, pixel: float | None) -> None:
    """As GeoJSON: in one file, or if its name asks for it, in one for each slide."""
    by_slide = geojson.by_slide(tables, in_pictures=slides.tile is not None)
    found = {name: geojson.tiles(name, own, slides[name], pixel) for name, own in by_slide.items()}
    if geojson.EACH_BAG in output.path:
        paths = [pathlib.Path(output.path.replace(geojson.EACH_BAG, name.replace("/", "_"))) for name in found]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
        for features, file in zip(found.values(), list(map(outputs.required, paths)), strict=True):
            files.write_features(features, file)
        return
    files.write_features(chain(*found.values()), output)
    if len(found) > 1:
        warn(
            f"{output.path} holds the tiles of {len(found)} slides, which QuPath would draw on one. "
            f"For a file each, put {geojson.EACH_BAG} in the name."
        )


@dataclass(frozen=True, eq=False)
class _Batch:
    """All that is kept of some bags once they are scored."""

    tables: list[Table]
    ids: Array
    without_values: list[str]  # ids
    seen: int
    late_rows: int
    observed: drift.Observed
    source: str
    types: tuple[str, str]  # in which Python gets ids and labels


def _score(model: Model, instances: bool, probabilities: bool, dataset: Dataset) -> _Batch:
    """Every bag gets its rows of the table, which are blank if it was skipped or has nothing to go by."""
    is_read = ~dataset.marked("skipped")
    usable = dataset.where(is_read)
    if not len(usable):
        raise InputError(f"{dataset.source}: no bag can be scored. Check the step that wrote the data.")
    bags = model.preprocessor.transform(usable)
    empty = unscorable(usable, bags, model)
    tables, seen, observed = [], 0, []
    chunks = bags.chunks()
    for chunk in track(chunks, "Scoring", len(chunks)):
        loaded = bags.take(chunk).loaded()
        scores = model.score(loaded)
        if instances:
            table = predictions.instance_table(loaded, scores, np.arange(len(loaded.instances)))
        else:
            table = predictions.bag_table(loaded, scores, probabilities)
        tables.append(predictions.blanked(table, empty[chunk].repeat(loaded.sizes if instances else 1)))
        seen += int((model.known_bags.copies(loaded) >= 0).sum())
        observed.append(drift.Observed.of(model, loaded, scores))
    if dataset.others or not is_read.all():
        rows = np.ones(len(dataset), int)
        rows[is_read] = bags.sizes if instances else 1
        table = predictions.joined(tables)
        copied = {f"input_{name}" if name in table else name: column for name, column in dataset.others.items()}
        names: Table = {name: column.repeat(rows).tolist() for name, column in ({"bag": dataset.ids} | copied).items()}
        tables = [predictions.with_blank_rows(table, names, is_read.repeat(rows))]
    types, total = inputs.python_types(dataset.schema, model), reduce(operator.add, observed)
    return _Batch(tables, dataset.ids, bags.ids[empty].tolist(), seen, dataset.late_rows, total, bags.source, types)


def _score_all(
    data: tuple[Source, ...], reading: Reading, score: partial[_Batch], workers: Workers, in_pieces: bool
) -> list[_Batch]:
    """If workers were asked for, each reads files of its own where it can. Otherwise they share what is read here."""
    independent = len(data) > 1 and not (reading.labels or reading.layout.skip_empty or reading.layout.merge_groups)
    if (workers.jobs not in (None, 1) or workers.scheduler) and all(map(inputs.is_on_disk, data)) and independent:
        jobs = [partial(_score_file, pathlib.Path(path).absolute()) for path in data]
        batches = list(run_each(jobs, (reading, score), "Scoring", workers))
        ids = [bag for batch in batches for bag in batch.ids]
        if len(set(ids)) == len(ids):  # no bag goes on from one file to another
            return batches
    dataset = inputs.read(data, reading)
    pieces = pieces_of(dataset)
    if not workers.scheduler and (len(pieces) == 1 or not in_pieces):
        return [score(dataset)]
    most = most_processes(dataset, 3 * reading.memory)  # what the data's own quarter leaves
    return list(run_each([partial(_score_piece, each) for each in pieces], (dataset, score), "Scoring", workers, most))


def _score_piece(bags: range, shared: tuple[Dataset, partial[_Batch]]) -> _Batch:
    dataset, score = shared
    return score(piece(dataset, bags))


def _score_file(path: pathlib.Path, shared: tuple[Reading, partial[_Batch]]) -> _Batch:
    reading, score = shared
    path.stat()  # a Dask worker that cannot see the file says so
    return score(inputs.read([path], reading))


def _check(model: Model, batches: list[_Batch], source: str, decisions: Decisions) -> Facts:
    """Warns, and gives the summary."""
    observed = reduce(operator.add, (batch.observed for batch in batches))
    if empty := [bag for batch in batches for bag in batch.without_values]:
        warn(f"{source}: {no_values(empty, model.encoding)}, and gets no prediction.")
    if seen := sum(batch.seen for batch in batches):
        warn(f"{source}: the model was trained on {seen} of these {observed.bags} bags, so its scores flatter it.")
    if filled := drift.new_gaps(model, observed.features):
        warn(f"{source}: {listed(filled)} had no gaps in training, and has some now. They are filled with the mean.")
    alarms = drift.column_faults(model, observed.features, source) + drift.novelty_alarms(model, observed, source)
    if decisions.summary or decisions.fail_on_drift:  # any batch that was picked for a reason has other scores
        if model.usual_scores is None:
            warn(
                "The model has no record of its usual scores, so only its features are checked for drift. "
                "Train it again, with --calibrate."
            )
        alarms += drift.score_alarms(model, observed, source)
    alarms = drift.staleness(model, observed.recent, observed.bags, source) or alarms  # it explains the others
    for alarm in [] if decisions.fail_on_drift else alarms:
        warn(alarm)
    return drift.summary(model, observed, alarms) | {"late_rows": sum(batch.late_rows for batch in batches)}
