"""The workflow of `mil train`."""

import os
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any
from warnings import catch_warnings

import numpy as np

from milcli.api import inputs
from milcli.api.docstrings import with_options
from milcli.api.inputs import Path, Source, Tables
from milcli.api.outputs import Outputs
from milcli.data.bags import Bags
from milcli.data.dataset import Dataset
from milcli.data.fingerprint import bag_digests, data_digest
from milcli.data.labels import label_key
from milcli.errors import GateError, InputError, MilWarning, recorded_warnings
from milcli.evaluation.folds import Folds
from milcli.evaluation.valueless import without_valueless
from milcli.io import Layout, Reading
from milcli.methods import METHODS, make_methods, method_like
from milcli.methods.method import Method
from milcli.model.model import Model
from milcli.model.record import Origin
from milcli.monitoring import checks
from milcli.monitoring.gate import Gate, GateCheck, Previous, Verdict
from milcli.options import archived, built, check_names, given, values_of
from milcli.preprocessing.preprocessor import Preprocessor
from milcli.report.summaries import Facts
from milcli.store import archive
from milcli.store.atomic import Output, OvertakenError, is_file
from milcli.targets import Target
from milcli.training import train as training


@with_options(Layout, Gate, *METHODS.values())
def train(
    *data: Source,
    output: Path,
    method: str | None = None,
    like: Path | None = None,
    skip_unchanged: bool = False,
    labels: Tables = None,
    **options: Any,
) -> Facts:
    """Train a model, save it, and return what `mil train --json` prints.

    Raises `GateError` if the quality gate refuses the model.

    Parameters
    ----------
    *data : path, DataFrame or the result of `read_bags`
        Files and folders, or one pandas or polars frame with one row per instance.
    output : path
        Where to save the model.
    method : str, optional
        A name such as "smile". The default is "auto".
    like : path, optional
        A model whose method and options to use.
    skip_unchanged : bool
        Do nothing if the model at `output` was trained on this data, with these options.
    labels : path, DataFrame or a list of those, optional
        A table with each bag's id and label, and any cutoffs and covariates.

    Examples
    --------
    >>> import milcli
    >>> milcli.train("sample_data/train.csv", output="model.joblib", method="linear")["status"]
    'saved'
    """
    began = time.monotonic()
    check_names(options, *METHODS.values(), Layout, Gate)
    learner, layout = _settings(method, like, options)
    gate = _gate(given(options, Gate))
    reading = replace(inputs.reading_of({}, labels, details=False), layout=layout)
    reading = inputs.for_methods(reading, [learner], sets=1 + (gate.holdout is not None))
    saved = Outputs(*data, *reading.labels, gate.holdout).required(output)
    with recorded_warnings() as warnings:
        dataset = without_valueless(inputs.read(data, reading))
        target = learner.target_of(dataset)
        used, holdout = inputs.with_holdout(checks.screened(dataset, target), gate.holdout, reading, target)
        if skip_unchanged and (model := _unchanged(saved.path, learner, layout, used)):
            status, verdict = "unchanged", None
        else:
            model, verdict = _Run(data, reading, used, holdout, target, learner, gate, saved).finish()
            status = "saved" if verdict is None or verdict.passed else "refused"
    result = {
        "status": status,
        "model": saved.path,
        "method": model.method,
        "task": model.target.task,
        **asdict(model.record.training),
        "features": len(model.encoding.features),
        "covariates": [] if used.covariates is None else list(used.covariates.features),
        "late_rows": dataset.late_rows,
        "empty_bags": int(used.marked("empty").sum()),
        "unused_columns": [each.name for each in used.schema.table if each.role == "unused" and not each.why],
        "schema": used.schema.described(),
        "path": model.record.params.get("path"),
        "converged": model.record.converged,
        "out_of_fold": model.record.out_of_fold,
        "gate": verdict and asdict(verdict) | {"passed": verdict.passed},
        "seconds": round(time.monotonic() - began, 3),
        "warnings": warnings,
    }
    if verdict and not verdict.passed:
        raise GateError(f"{verdict.reason} The model was not saved, and any old one stays.", result)
    return result


@dataclass(frozen=True, eq=False)
class _Run:
    data: tuple[Source, ...]
    reading: Reading
    dataset: Dataset
    holdout: Dataset | None
    target: Target
    method: Method
    gate: Gate
    output: Output

    def finish(self) -> tuple[Model, Verdict | None]:
        """All that can be refused as bad input is read and checked before the long work."""
        dataset, target, gate = self.dataset, self.target, self.gate
        gate.metric_for(target, target.encode(dataset))
        training_set = checks.checked_training_set(dataset, self.method)
        holdout = None if self.holdout is None else training_set.preprocessor.transform(self.holdout)
        stamp, previous = self.output.stamp(), self._previous(holdout)
        label = dataset.schema.find("label")
        folds = Folds.of(dataset, training_set)
        model = training.train(
            self.method, training_set, target, origin=Origin(dict(dataset.layout), label.dtype if label else "str")
        )
        del training_set  # the gate's folds need the room
        checks.warn_if_useless(model, folds.encoded)
        if not gate.measures:
            archive.save(model, self.output)
            return model, None
        check = GateCheck(gate, self.method, model, folds, holdout)
        while (verdict := check.judge(previous)).passed:
            with suppress(OvertakenError):
                archive.save(check.passed_model(verdict), self.output, stamp if gate.no_worse else None)
                break
            stamp, previous = self.output.stamp(), self._previous(holdout)
        return model, verdict

    def _previous(self, holdout: Bags | None) -> Previous | None:
        path = self.output.path
        if not (self.gate.no_worse and is_file(path)):
            return None
        model = archive.load(path).imputing()
        if len({(each.task, *map(label_key, each.names)) for each in (model.target, self.target)}) > 1:
            raise InputError(
                f"--no-worse cannot compare the models: the old one, {path}, has other classes or another task. "
                "If that is meant, train once without the flag."
            )
        try:
            bags = self._encoded_for(model, self.dataset, self.data)
            tested = None if holdout is None else self._encoded_for(model, holdout.as_dataset(), (self.gate.holdout,))
        except InputError as error:
            raise InputError(
                f"--no-worse cannot score the old model, {path}, on this data. {error} If that is meant, train once "
                "without the flag."
            ) from None
        return Previous(model, bags, tested)

    def _encoded_for(self, model: Model, dataset: Dataset, sources: tuple[Source, ...]) -> Bags:
        """The previous model may want columns that are now left out."""
        at_hand = {*dataset.features, *(dataset.covariates.features if dataset.covariates is not None else ())}
        if all(map(inputs.is_on_disk, sources)) and not set(model.monitored.names) <= at_hand:
            again = replace(self.reading, layout=replace(self.reading.layout, ignore_column=()), impute=True)
            again = replace(again, schema=model.preprocessor.schema)
            whole = inputs.read(sources, again)
            dataset = whole.where(np.isin(whole.ids, dataset.ids))
        with catch_warnings(action="ignore", category=MilWarning):  # new categories are new to the previous model alone
            return model.preprocessor.transform(dataset)


def _settings(name: str | None, like: Path | None, options: dict[str, Any]) -> tuple[Method, Layout]:
    """What is given now outranks what --like remembers."""
    of_method, layout = given(options, *METHODS.values()), given(options, Layout)
    if like is None:
        return make_methods([name] if name else [], of_method)[0], built(Layout, layout)
    old = archive.load(os.fspath(like))
    if (cutoff := old.record.layout.get("cutoff")) and not layout.keys() & {"cutoff", "cutoff_column"}:
        raise InputError(f"--like: {like} was trained with --cutoff {cutoff}. Give the --cutoff of these labels.")
    layout.setdefault("cutoff", None)
    if (network := old.preprocessor.network) and not network.revision and "encoder" not in layout:
        layout["encoder"] = str(network.folder())
    return method_like(old, name, of_method), built(Layout, old.record.layout | layout)


def _gate(options: dict[str, Any]) -> Gate:
    gate = built(Gate, options)
    if "metric" in options and not gate.measures:
        raise InputError("--metric is used only with --holdout, --min-score or --no-worse.")
    if "folds" in options and (gate.holdout is not None or not gate.measures):
        raise InputError("--folds is used only by --min-score or --no-worse, when there is no --holdout.")
    return gate


def _unchanged(output: str, method: Method, layout: Layout, dataset: Dataset) -> Model | None:
    """The model at `output`, if it was trained on these bags with these options."""
    if not is_file(output):
        return None
    try:
        model = archive.load(output)
        before = model.method, archived(values_of(method_like(model))), built(Layout, model.record.layout)
    except InputError:
        return None
    if before != (method.name, archived(values_of(method)), replace(layout, encoder=before[2].encoder)):
        return None
    bags = Preprocessor.fit(dataset).transform(dataset)  # another encoder gives other values
    return model if model.record.training.digest == data_digest(bags, bag_digests(bags)) else None
