"""Brings the content of an archive in an earlier format up to date, one format at a time."""

from collections.abc import Callable

import numpy as np

from milcli.model.state import State, conforms, require
from milcli.preprocessing.cleaning import UNLIMITED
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
    target, width = Classes.named(tuple(old["classes"])), len(old["features"])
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


MIGRATIONS: dict[int, Callable[[State], State]] = {1: _from_format_1}
