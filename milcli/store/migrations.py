"""Brings the content of an archive in an earlier format up to date, one format at a time."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import numpy as np

from milcli.data.schema import Field, Schema, numbered_features
from milcli.data.sketch import DIRECTIONS
from milcli.data.state import State, conforms, require
from milcli.preprocessing.cleaning import UNLIMITED
from milcli.preprocessing.encoders.dates import DateEncoder
from milcli.targets import Classes
from milcli.targets.calibration import Link

_NEEDED_OF_FORMAT_1 = {
    "classes": [str],
    "features": [str],
    "scorers": [dict],
    "baseline": dict.fromkeys(("mean", "spread", "low", "high", "steady"), np.ndarray),
    "impute": bool,
    "trained_on": np.ndarray,
    "trained_as": np.ndarray,
}


def _from_format_1(old: State) -> State:
    """It had only classes, numbers and kernel machines, and knew its training bags by their digests alone."""
    require(all(conforms(old.get(key), form) for key, form in _NEEDED_OF_FORMAT_1.items()))
    require(old["trained_as"].ndim == 1)
    target, width = Classes.restored(tuple(old["classes"]), ()), len(old["features"])
    kept = {key: value for key, value in old.items() if key not in ("baseline", "impute", "trained_on", "trained_as")}
    added = {"kind": "kernel-machine", "outputs": target.outputs, "anchors": 2048}
    return kept | {
        "format_version": 2,
        "task": target.task,
        "kinds": {},
        "categories": {},
        "cleaning": {
            "fill": old["baseline"]["mean"] if old["impute"] else None,
            "floor": np.full(width, -UNLIMITED),
            "ceiling": np.full(width, UNLIMITED),
        },
        "scorers": [scorer | added for scorer in old["scorers"]],
        "weights": np.ones((len(old["scorers"]), target.outputs)),
        "threshold": np.zeros(target.outputs),
        "margin": None,
        "reference": old["baseline"] | {"gaps": None},
        "usual_scores": None,
        "known_bags": {
            "digests": old["trained_on"],
            "wanted": target.truth(old["trained_as"]).astype(float),
            "groups": np.zeros(0, np.uint64),
            "sketches": None,
        },
        "out_of_fold": None,
        "beats_chance": None,
    }


_SKETCHES = {"sketcher": dict, **dict.fromkeys(("values", "radii", "ids"), np.ndarray)}
_SUMMING = {"temperature": 1.0, "averaged": False}  # how its networks of instances pooled
_NEEDED_OF_FORMAT_2 = {
    "scorers": [dict],
    "features": [str],
    "kinds": {str: str},
    "categories": {str: [str]},
    "cleaning": {"fill": (None, np.ndarray), "floor": np.ndarray, "ceiling": np.ndarray},
    "threshold": np.ndarray,
    "margin": (None, float),
    "reference": {str: (None, np.ndarray)},
    "known_bags": {**dict.fromkeys(("digests", "wanted", "groups"), np.ndarray), "sketches": (None, _SKETCHES)},
}


def _from_format_2(old: State) -> State:
    """It clipped outliers, kept each bag's id beside its label, and had no anchors and no out-of-fold scores."""
    require(all(key in old and conforms(old[key], form) for key, form in _NEEDED_OF_FORMAT_2.items()))
    known, no_digests, no_numbers = old["known_bags"], np.zeros(0, np.uint64), np.zeros(0, int)
    count, zeros = known["digests"].size, np.zeros(old["cleaning"]["floor"].size)
    sketches = known["sketches"] or {
        "sketcher": {"centre": zeros, "factor": zeros},
        "values": np.zeros((count, 1 + 2 * DIRECTIONS)),
        "radii": np.zeros(count),
        "ids": no_digests,
    }
    states = {name: {"categories": texts} for name, texts in old["categories"].items()}
    encoders = {
        name: {"kind": kind, "state": states.get(name, {})} for name, kind in old["kinds"].items() if kind != "number"
    }
    return {key: value for key, value in old.items() if key not in ("margin", "features", "kinds", "categories")} | {
        "format_version": 3,
        "preprocessor": {"features": old["features"], "encoders": encoders, "spellings": {}, "cutoffs": False}
        | {"means": None, "covariates": None},
        "scorers": [each | _SUMMING if each.get("kind") == "instance-network" else each for each in old["scorers"]],
        "horizons": [],
        "cleaning": old["cleaning"] | {"softness": zeros},
        "forecast": np.array([] if old["margin"] is None else [old["margin"]]),
        "shortfall": {},
        "reference": {"missing" if key == "gaps" else key: value for key, value in old["reference"].items()},
        "known_bags": {
            "digests": known["digests"],
            "truth": known["wanted"],
            "sketcher": sketches["sketcher"],
            "sketches": sketches["values"],
            "radii": sketches["radii"],
            "ids": np.unique(sketches["ids"]),
            "groups": known["groups"],
            "anchors": no_digests,
            "anchored": no_numbers,
            "tested": no_numbers,
            "logits": np.zeros((0, old["threshold"].size)),
            "repeated": None,
        },
    }


_PREPROCESSOR_OF_FORMAT_3 = {
    "features": [str],
    "encoders": {str: {"kind": str, "state": dict}},
    "spellings": {str: str},
    "cutoffs": bool,
    "means": (None, np.ndarray),
    "covariates": (None, dict),
}
_NEEDED_OF_FORMAT_3 = {
    "layout": {str: (None, bool, int, str, [str])},
    "options": dict,
    "known_bags": dict,
    "cleaning": {str: (None, np.ndarray)},
    "reference": {str: (None, np.ndarray)},
}


def _from_format_3(old: State) -> State:
    """It had the flags that it was read with in place of a schema, and refused gaps unless it was told to fill them."""
    require(all(conforms(old.get(key), form) for key, form in _NEEDED_OF_FORMAT_3.items()))
    cleaning, floor, mean = old["cleaning"], old["cleaning"].get("floor"), old["reference"].get("mean")
    require(floor is not None and mean is not None and mean.ndim == 1)
    fill = mean[: floor.size] if cleaning.get("fill") is None else cleaning["fill"]
    return old | {
        "format_version": 4,
        "link": asdict(Link()),
        "needs_terms": False,
        "ranks_in_context": True,
        "novelty": None,
        "evidence_scale": None,
        "risk_cuts": _risk_cuts(old),
        "preprocessor": _with_schema(old.get("preprocessor"), old["layout"]),
        "cleaning": cleaning | {"fill": fill, "gaps": np.zeros(0, int)},
        "options": old["options"] | {"impute": True},
        "known_bags": old["known_bags"]
        | {"cutoffs": np.zeros(0), "group_cutoffs": np.zeros(0), "signatures": np.zeros(0, np.uint64)}
        | {"documents": np.zeros(0, np.uint64)},
    }


def _risk_cuts(old: State) -> list[float] | None:
    risks: Any = old["known_bags"].get("logits")
    has_risks = old.get("task") == "survival" and conforms(risks, np.ndarray) and risks.size
    return np.quantile(risks, [1 / 3, 2 / 3]).tolist() if has_risks else None


def _with_schema(old: Any, layout: State) -> State:
    require(conforms(old, _PREPROCESSOR_OF_FORMAT_3))
    kinds = {name: each["kind"] for name, each in old["encoders"].items()}
    fields = [
        Field(name, "feature", kinds.get(name, "number"), "", old["spellings"].get(name, ""))
        for name in old["features"]
    ]
    inner = old["covariates"] and _with_schema(old["covariates"], {})
    covariates = (
        [each._replace(role="covariate") for each in Schema.from_state(inner["schema"]).features] if inner else []
    )
    roles = _roles_in(layout)
    if old["cutoffs"] and not layout.get("cutoff_column"):
        roles.append(Field("cutoff", "cutoff"))
    is_headerless = layout.get("header") is False and tuple(old["features"]) == numbered_features(len(fields))
    if is_headerless and not layout.get("bag_column"):
        roles.append(Field("1", "bag"))
    if is_headerless and not layout.get("label_column"):
        roles.append(Field(str(len(fields) + len(roles) + 1), "label"))
    for each in sorted(roles, key=lambda each: (len(each.name), each.name)):
        fields.insert(int(each.name[:9]) - 1 if each.name.isdecimal() else len(fields), each)
    table = (*covariates, *(each for each in roles if each.role not in ("unused", "x", "y", "instance")))
    encoders = {name: each | {"state": _encoder_state(**each)} for name, each in old["encoders"].items()}
    kept = {"encoders": encoders, "means": old["means"], "history": None}
    return kept | {"schema": Schema(tuple(fields), table).state(), "gaps": [], "covariates": inner}


def _encoder_state(kind: str, state: State) -> State:
    """With the settings that give the numbers which it was trained on."""
    if isinstance(state.get("network"), dict):
        state = state | {"network": state["network"] | {"legacy": True}}
    added: dict[str, State] = {"smiles": {"legacy": True}, "text": {"language": "en"}, "image": {"scale": None}}
    return DateEncoder().state() if kind == "date" else state | added.get(kind, {})


def _roles_in(layout: State) -> list[Field]:
    """Each is named as its flag was typed, which may be a position or a pattern."""
    flags = {role: f"{role}_column" for role in ("bag", "label", "instance", "group", "time", "event", "cutoff")}
    fields = []
    for role, key in (flags | {"unused": "ignore_column", "x": "coordinates"}).items():
        value = layout.get(key) or []
        names = [str(each) for each in (value if isinstance(value, list) else [value])]
        if role in ("label", "unused", "x"):
            names = [item.strip() for name in names for item in name.split(",")]
        roles = ["x", "y"] if role == "x" else [role] * len(names)
        fields += [
            Field(name, each, why="--" + key.replace("_", "-")) for name, each in zip(names, roles, strict=False)
        ]
    return fields


MIGRATIONS: dict[int, Callable[[State], State]] = {1: _from_format_1, 2: _from_format_2, 3: _from_format_3}
