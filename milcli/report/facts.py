"""Models, evaluations and explanations as `--json` gives them."""

from dataclasses import asdict
from itertools import compress
from typing import Any

import numpy as np

from milcli.data.arrays import Array
from milcli.evaluation.assessment import Assessment
from milcli.evaluation.explanation import Explanation, Scored
from milcli.evaluation.significance import compare
from milcli.model.model import Model
from milcli.model.record import Record
from milcli.model.scores import Scores
from milcli.report import predictions
from milcli.targets.calibration import sigmoid
from milcli.targets.target import has_outcome

Facts = dict[str, Any]


def model_facts(model: Model, format_version: int) -> Facts:
    cut = "threshold" in model.target.offers and model.calibration is not None
    thresholds = dict(zip(model.target.output_names, sigmoid(model.threshold).tolist(), strict=True))
    covariates = model.preprocessor.covariates
    made_with = {setting: ", ".join(values) for setting, values in model.preprocessor.schema.made_with.items()}
    for encoder in model.preprocessor.encoders.values():
        made_with |= encoder.made_with
    return {
        "format_version": format_version,
        "method": model.method,
        "task": model.target.task,
        "classes": list(model.target.names),
        "features": list(model.encoding.names),
        "kinds": [feature.kind for feature in model.encoding.features],
        "calibrated": model.calibration is not None,
        "thresholds": thresholds if cut else None,
        "margin": _margin(model),
        "logarithmic": model.link.logarithmic,
        "shortfall": model.shortfall,
        "group_weights": _group_weights(model.record),
        **asdict(model.record),
        "covariates": list(covariates.features) if covariates else [],
        "horizons": list(model.target.horizons),
        "positive_label": model.target.positive_label,
        "schema": model.preprocessor.schema.described(),
        "made_with": made_with,
    }


def _margin(model: Model) -> float | None:
    """Half the width of the prediction interval of a typical bag."""
    if "interval" not in model.target.offers or not len(model.forecast):
        return None
    typical = np.full((1, 1), np.median(model.known_bags.truth))
    size = np.full(1, model.record.training.instances / model.record.training.bags)
    ends = model.target.forecasts(np.log(typical) if model.link.logarithmic else typical, model.forecast, size, None)
    return float(np.ptp(model.link(np.array(list(ends.values())))) / 2)


def _group_weights(record: Record) -> dict[str, float] | None:
    """How much of a learned kernel each named group of features makes up."""
    weights: dict[str, float] = {}
    for kernel, weight in zip(record.kernels or [], record.kernel_weights or [], strict=True):
        if group := kernel.partition(" on ")[2]:
            weights[group] = weights.get(group, 0.0) + weight
    return weights or None


def evaluation_facts(assessments: list[Assessment]) -> Facts:
    results = [each.summary() for each in assessments]
    first = assessments[0]
    plan = {"folds": len(np.unique(first.repeats[0].folds)), "repeats": len(first.repeats)}
    folds: list[object] = []
    for each in assessments:
        tested, numbers, _ = each.repeats[0]
        labels = map(bytes, each.y[tested, None])
        folds.append(frozenset(zip(each.bags.ids[tested], numbers.tolist(), labels, strict=True)))
    comparisons = compare(results, folds, first.test_share or 0)
    plan_facts = plan if first.test_share else dict.fromkeys(plan)
    return {
        "results": results,
        **plan_facts,
        **comparisons,
        "reference": _gains(assessments, [each.reference for each in assessments]),
        "covariates_only": _gains(assessments, [each.covariates_only for each in assessments]),
        "schema": first.bags.schema.described(),
    }


def _gains(assessments: list[Assessment], rivals: list[Assessment | None]) -> Facts | None:
    """The first rival's metrics and its result's gain over it, and then each result's gain over its own rival."""
    pairs = [(each, rival) for each, rival in zip(assessments, rivals, strict=True) if rival]
    if not pairs:
        return None
    gains = [each.gain_over(rival) for each, rival in pairs]
    rival = pairs[0][1]
    first = {name: gains[0][name] for name in ("metric", "difference", "interval")}
    return {"method": rival.method, **rival.counted.metrics(), **first, "results": gains}


def explanation_facts(explanation: Explanation, shown: Array) -> Facts:
    """The result of `mil explain`. The members' agreement is computed only for the bags that are shown."""
    bags, target = explanation.bags, explanation.scores.target
    described = bag_facts(explanation)
    for bag in shown[explanation.has_evidence[shown]]:
        agreeing, members = explanation.agreement(bag)
        described[bag]["agreement"] = {"agreeing": agreeing, "members": members} if members > 1 else None
    return {
        "features": explanation.features(),
        "bags": described,
        "shown": bags.ids[shown].tolist(),
        "score_means": target.shared_ends and list(target.shared_ends),
    }


def bag_facts(scored: Scored) -> list[Facts]:
    """Each bag's row of `mil predict`, its top instances, its label, and the probability of each class it is given."""
    bags, scores = scored.bags, scored.scores
    described = predictions.records(predictions.bag_table(bags, scores))
    labels, chances = _labels(scored), _chances(scores)
    for bag, record in enumerate(described):
        table = predictions.instance_table(bags, scores, scored.top_rows(bag))
        del table["bag"]
        if "line" in bags.instance_table and bags.schema.find("date"):
            table["line"] = bags.instance_table["line"][scored.top_rows(bag)].tolist()
        table = {} if bags.marked("empty")[bag] else table
        record |= {"top_instances": predictions.records(table), "label": labels.get(bag), "probabilities": chances[bag]}
        record |= {"has_evidence": bool(scored.has_evidence[bag]), "agreement": None}
    return described


def _chances(scores: Scores) -> list[dict[str, float]]:
    """For each bag, the probability of each class or label that is predicted for it."""
    if scores.probabilities is None:
        return [{} for _ in scores.bags]
    rows = zip(scores.probabilities.round(10).tolist(), scores.target.strata(scores.predictions), strict=True)
    return [dict(compress(zip(scores.target.names, row, strict=True), given)) for row, given in rows]


def _labels(scored: Scored) -> dict[int, str]:
    """The label of each bag that has one, by the bag's position."""
    bags, target = scored.bags, scored.scores.target
    known = np.flatnonzero(has_outcome(bags, target))
    labels = target.describe(bags.take(known)).tolist() if len(known) else []
    return {bag: label for bag, label in zip(known.tolist(), labels, strict=True) if label}
