"""Models, evaluations and explanations as `--json` gives them."""

from dataclasses import asdict
from typing import Any

import numpy as np

from milcli.evaluation.assessment import Assessment
from milcli.evaluation.explanation import Explanation
from milcli.evaluation.significance import compare
from milcli.model.model import Model
from milcli.model.record import Record
from milcli.report import predictions
from milcli.targets.calibration import sigmoid

Facts = dict[str, Any]


def model_facts(model: Model, format_version: int) -> Facts:
    cut = model.target.takes_threshold and model.calibration is not None
    thresholds = dict(zip(model.target.output_names, sigmoid(model.threshold).tolist(), strict=True))
    intervals = model.target.forecasts(np.zeros((1, 1)), model.forecast) if len(model.forecast) else {}
    return {
        "format_version": format_version,
        "method": model.method,
        "task": model.target.task,
        "classes": list(model.target.names),
        "features": list(model.encoding.names),
        "kinds": [feature.kind for feature in model.encoding.features],
        "calibrated": model.calibration is not None,
        "thresholds": thresholds if cut else None,
        "margin": intervals["interval_high"].item() if "interval_high" in intervals else None,
        "shortfall": model.shortfall,
        "group_weights": _group_weights(model.record),
        **asdict(model.record),
    }


def _group_weights(record: Record) -> dict[str, float] | None:
    """How much of a learned kernel each named group of features makes up."""
    weights: dict[str, float] = {}
    for kernel, weight in zip(record.kernels or [], record.kernel_weights or [], strict=True):
        if group := kernel.partition(" on ")[2]:
            weights[group] = weights.get(group, 0.0) + weight
    return weights or None


def evaluation_facts(assessments: list[Assessment]) -> Facts:
    results, first = [each.summary() for each in assessments], assessments[0]
    plan = {"folds": len(np.unique(first.repeats[0].folds)), "repeats": len(first.repeats)}
    folds: list[object] = [
        frozenset(zip(each.bags.ids[tested], numbers.tolist(), map(bytes, each.y[tested, None]), strict=True))
        for each in assessments
        for tested, numbers, _ in each.repeats[:1]
    ]
    comparisons = compare(results, folds, first.test_share or 0)
    plan_facts = plan if first.test_share else dict.fromkeys(plan)
    return {"results": results, **plan_facts, **comparisons, "reference": _reference(assessments)}


def _reference(assessments: list[Assessment]) -> Facts | None:
    """The plain model's metrics and the first result's gain over it, and then each result's."""
    gains = [each.gain_over(each.reference) for each in assessments if each.reference]
    if (plain := assessments[0].reference) is None:
        return None
    first = {name: gains[0][name] for name in ("metric", "difference", "interval")}
    return {"method": plain.method, **plain.metrics(), **first, "results": gains}


def explanation_facts(explanation: Explanation, top: int) -> Facts:
    bags, scores = explanation.bags, explanation.scores
    described = predictions.records(predictions.bag_table(bags, scores))
    for bag, record in enumerate(described):
        table = predictions.instance_table(bags, scores, explanation.top_rows(bag, top))
        del table["bag"]
        record["top_instances"] = predictions.records(table)
    return {"features": explanation.features(), "bags": described}
