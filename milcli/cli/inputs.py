"""How commands read data, by itself or for a model, and how they adjust a model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from milcli.cli.flags import typed
from milcli.data.bags import Bags
from milcli.errors import InputError
from milcli.io import Layout, Reading
from milcli.methods.method import Method
from milcli.model.model import Model
from milcli.options import built, parsed
from milcli.targets import TASKS, TwoClasses, thresholds


def reading_of(options: dict[str, Any], labels: Sequence[str] | None = None, **more: Any) -> Reading:
    return Reading(layout=built(Layout, typed(options, Layout)), labels=tuple(labels or ()), **more)


def for_method(reading: Reading, method: Method, sets: int = 1) -> Reading:
    """The data sets share a quarter of the memory."""
    return replace(
        reading,
        allow_missing=method.impute,
        positive_label=method.positive_label,
        label_kind=TASKS[method.task].label_kind,
        memory=method.memory_bytes / 4 / sets,
    )


def for_holdout(reading: Reading, training: Bags) -> Reading:
    return replace(reading, layout=Layout(), remembered=reading.layout, wanted=training.encoding)


def for_model(reading: Reading, model: Model) -> Reading:
    return replace(
        reading,
        remembered=built(Layout, model.record.layout),
        wanted=model.encoding,
        allow_missing=model.cleaning.fill is not None,
        positive_label=model.target.names[1] if isinstance(model.target, TwoClasses) else None,
        label_kind=model.target.label_kind,
    )


def for_a_look(
    options: dict[str, Any], labels: Sequence[str] | None, positive: str | None, task: str | None
) -> Reading:
    """Labels and values may be missing."""
    kind = TASKS[parsed(Method, {"task": task})["task"]].label_kind
    return reading_of(
        options, labels, use_labels="optional", allow_missing=True, positive_label=positive, label_kind=kind
    )


def with_threshold(model: Model, typed_probability: float | str | None) -> Model:
    if typed_probability is None:
        return model
    if not model.target.takes_threshold or model.calibration is None:
        raise InputError("--threshold needs a calibrated model of two classes, or of several labels. Leave it out.")
    try:
        cut = thresholds.logit(thresholds.probability(typed_probability))
    except ValueError as error:
        raise InputError(
            f"--threshold cannot be {typed_probability!r} for a saved model: it must be {error}. "
            "Give other rules to mil train."
        ) from None
    return replace(model, threshold=np.full(model.target.outputs, cut))
