"""A model <-> the plain values of the current format. docs/model-format.md explains each part."""

from dataclasses import asdict
from typing import Any

import numpy as np

from milcli.data.arrays import Array
from milcli.data.sketch import DIRECTIONS, Sketcher
from milcli.data.state import NUMBER, State, conforms, require, shaped
from milcli.model.evidence import EvidenceScale
from milcli.model.kinds import SCORERS
from milcli.model.known_bags import KnownBags
from milcli.model.model import Model, UsualScores
from milcli.model.novelty import Novelty
from milcli.model.record import Record, TrainingSummary
from milcli.model.reference import Reference, monitored
from milcli.model.scorer import scorer_from, state_of
from milcli.preprocessing.cleaning import Cleaning
from milcli.preprocessing.preprocessor import Preprocessor
from milcli.targets import TASKS, intervals
from milcli.targets.calibration import Calibration, Link

FORMAT, FORMAT_VERSION = "milcli", 4


def _arrays(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, np.ndarray)


_OPTIONS = {str: (None, bool, int, float, str, [str])}
_METRICS = {"bags": int, "loss": (None, float), "accuracy": (None, float), "auc": (None, float), "outcome": str}
_MEMBER = {"method": str, "share": float, **_METRICS}  # and the options that set it apart
_RECORD = {
    "options": _OPTIONS,
    "params": _OPTIONS,
    "layout": _OPTIONS,
    "label_type": str,
    "objective": [NUMBER],
    "converged": bool,
    "kernels": (None, [str]),
    "kernel_weights": (None, [NUMBER]),
    "tuning": (None, {"best": _OPTIONS, "tried": [{"params": _OPTIONS, **_METRICS}]}),
    "members": (None, [_OPTIONS]),
    "out_of_fold": (None, {str: (None, float)}),
    "beats_chance": (None, bool),
    "risk_cuts": (None, [float]),
    "training": {"bags": int, "instances": int, "classes": {str: int}, "digest": str},
    "created": str,
    "versions": {str: str},
}
_CONTENT = {
    "format": str,
    "format_version": int,
    "method": str,
    "task": str,
    "classes": [str],
    "horizons": [float],
    "preprocessor": dict,
    "cleaning": {"fill": (None, np.ndarray), **_arrays("floor", "ceiling", "softness", "gaps")},
    "scorers": [dict],
    "weights": np.ndarray,
    "calibration": (None, _arrays("slope", "intercept")),
    "threshold": np.ndarray,
    "forecast": np.ndarray,
    "shortfall": {str: float},
    "link": {"logarithmic": bool, "low": float, "high": float},
    "needs_terms": bool,
    "ranks_in_context": bool,
    "novelty": (None, dict),
    "evidence_scale": (None, _arrays("centre", "reach")),
    "reference": {**_arrays("mean", "spread", "low", "high", "steady"), "missing": (None, np.ndarray)},
    "usual_scores": (None, _arrays("mean", "deviation", "expected")),
    "known_bags": {
        **_arrays("digests", "truth", "sketches", "radii", "ids", "groups", "anchors", "anchored", "tested", "logits"),
        **_arrays("cutoffs", "group_cutoffs", "signatures", "documents"),
        "sketcher": _arrays("centre", "factor"),
        "repeated": (None, float),
    },
    **_RECORD,
}


def content_of(model: Model) -> State:
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "method": model.method,
        "task": model.target.task,
        "classes": model.target.names,
        "horizons": model.target.horizons,
        "preprocessor": model.preprocessor.state(),
        **asdict(model.record),
        "cleaning": asdict(model.cleaning),
        "scorers": [state_of(each) for each in model.scorers],
        "weights": model.weights,
        "calibration": model.calibration and _as_floats(asdict(model.calibration)),
        "threshold": model.threshold,
        "forecast": model.forecast,
        "shortfall": model.shortfall,
        "link": asdict(model.link),
        "needs_terms": model.needs_terms,
        "ranks_in_context": model.ranks_in_context,
        "novelty": model.novelty and model.novelty.state(),
        "evidence_scale": model.evidence_scale and asdict(model.evidence_scale),
        "reference": asdict(model.reference),
        "usual_scores": model.usual_scores and asdict(model.usual_scores),
        "known_bags": asdict(model.known_bags),
    }


def _as_floats(arrays: dict[str, Array]) -> dict[str, Array]:
    return {name: array.astype(float) for name, array in arrays.items()}


def model_of(content: State) -> Model:
    """Raises ValueError unless every part is there and fits the others."""
    require(conforms(content, _CONTENT))
    require(content["task"] in TASKS and len(set(content["classes"])) == len(content["classes"]))
    for member in content["members"] or []:
        require(conforms({key: value for key, value in member.items() if key in _MEMBER}, _MEMBER))
    require(len(content["kernels"] or []) == len(content["kernel_weights"] or []))
    target = TASKS[content["task"]].restored(tuple(content["classes"]), tuple(content["horizons"]))
    preprocessor = Preprocessor.from_state(content["preprocessor"])
    width, outputs = len(preprocessor.encoding.columns), target.outputs
    require(width and outputs and content["scorers"])
    limits = {name: array for name, array in content["cleaning"].items() if name != "gaps"}
    gaps = shaped(content["cleaning"]["gaps"], content["cleaning"]["gaps"].size, kind="i")
    require(((gaps >= 0) & (gaps < width)).all() and (limits["fill"] is not None or not len(gaps)))
    calibration, usual = content["calibration"], content["usual_scores"]
    novelty, scale = content["novelty"], content["evidence_scale"]
    covariates = len(preprocessor.encoding.covariates.columns) if preprocessor.encoding.covariates else 0
    require(content["risk_cuts"] is None or len(content["risk_cuts"]) == 2)
    require(content["forecast"].size in (0, 1, intervals.PACKED) or "interval" not in target.offers)
    record: State = {key: content[key] for key in _RECORD} | {"training": TrainingSummary(**content["training"])}
    return Model(
        method=content["method"],
        target=target,
        preprocessor=preprocessor,
        cleaning=Cleaning(**_vectors(limits, width), gaps=gaps),
        scorers=tuple(scorer_from(state, SCORERS, width + len(gaps), outputs) for state in content["scorers"]),
        weights=shaped(content["weights"], len(content["scorers"]), outputs),
        calibration=calibration and Calibration(**_vectors(calibration, outputs)),
        threshold=shaped(content["threshold"], outputs),
        forecast=shaped(content["forecast"], content["forecast"].size),
        shortfall=content["shortfall"],
        link=Link(**content["link"]),
        needs_terms=content["needs_terms"],
        ranks_in_context=content["ranks_in_context"],
        novelty=None if novelty is None else Novelty.from_state(novelty, width + len(gaps) + covariates),
        evidence_scale=scale and EvidenceScale(**_vectors(scale, outputs)),
        reference=Reference(**_vectors(content["reference"], len(monitored(preprocessor).columns))),
        usual_scores=usual and UsualScores(**_vectors(usual, outputs)),
        known_bags=_known_bags(content["known_bags"], width, outputs),
        record=Record(**record),
    )


def _vectors(arrays: dict[str, Array | None], length: int) -> dict[str, Any]:
    return {name: None if array is None else shaped(array, length) for name, array in arrays.items()}


def _known_bags(state: State, width: int, outputs: int) -> KnownBags:
    count, anchors, tested = (state[name].size for name in ("digests", "anchors", "tested"))
    require(count)
    for numbers in (shaped(state["anchored"], anchors, kind="i"), shaped(state["tested"], tested, kind="i")):
        require(((numbers >= 0) & (numbers < count)).all())
    for name in ("digests", "ids", "groups", "anchors", "documents"):
        shaped(state[name], state[name].size, kind="u")
    shaped(state["truth"], count, outputs)
    shaped(state["sketches"], state["radii"].size, 1 + 2 * DIRECTIONS)
    shaped(state["radii"], state["radii"].size and count)
    shaped(state["signatures"], state["signatures"].size and count, kind="u")
    shaped(state["cutoffs"], state["cutoffs"].size and count)
    shaped(state["group_cutoffs"], state["cutoffs"].size and state["groups"].size)
    shaped(state["logits"], tested, outputs)
    parts: State = state | {"sketcher": Sketcher(**_vectors(state["sketcher"], width))}
    return KnownBags(**parts)
