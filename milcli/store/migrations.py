"""Brings the content of an archive in an earlier format up to date, one format at a time."""

from collections.abc import Callable

import numpy as np

from milcli.data.sketch import DIRECTIONS
from milcli.data.state import State, conforms, require
from milcli.preprocessing.cleaning import UNLIMITED
from milcli.preprocessing.preprocessor import state_of_format_2
from milcli.targets import Classes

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
    return {key: value for key, value in old.items() if key not in ("margin", "features", "kinds", "categories")} | {
        "format_version": 3,
        "preprocessor": state_of_format_2(old["features"], old["kinds"], old["categories"]),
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


MIGRATIONS: dict[int, Callable[[State], State]] = {1: _from_format_1, 2: _from_format_2}
