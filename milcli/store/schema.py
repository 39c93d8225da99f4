"""What an archive of format 1 holds. docs/model-format.md explains each part."""

import math
from typing import Any

import numpy as np

# A shape is a type, None, a tuple of alternatives, [the shape of every item], {str: the shape of every value},
# or a dict with the shape of each of its keys.
_NUMBER = (int, float)
_OPTIONS = {str: (None, bool, int, float, str, [str])}
_FIGURES = {"bags": int, "loss": (None, float), "accuracy": (None, float), "auc": (None, float), "outcome": str}
_MEMBER = {"method": str, "scale": str, "kernel": str, "gamma": (str, float), "share": float}

RECORD = {
    "options": _OPTIONS,
    "params": _OPTIONS,
    "layout": _OPTIONS,
    "label_type": str,
    "objective": [_NUMBER],
    "converged": bool,
    "kernels": (None, [str]),
    "kernel_weights": (None, [_NUMBER]),
    "tuning": (None, {"best": _OPTIONS, "tried": [{"params": _OPTIONS, **_FIGURES}]}),
    "members": (None, [{**_MEMBER, **_FIGURES}]),
    "training": {"bags": int, "instances": int, "classes": {str: int}, "digest": str},
    "created": str,
    "versions": {str: str},
}

_KERNEL = {
    "family": str,
    "gamma": _NUMBER,
    "degree": int,
    "columns": (None, [int]),
    "group": (None, str),
    "weight": _NUMBER,
}
_SCORER = {
    "pooling": str,
    "shift": np.ndarray,
    "factor": np.ndarray,
    "kernels": [_KERNEL],
    "points": (np.ndarray, dict.fromkeys(("data", "indices", "indptr"), np.ndarray)),
    "coefficients": np.ndarray,
    "bias": np.ndarray,
}
BASELINE = ("mean", "spread", "low", "high", "steady")
ARCHIVE = {
    "format": str,
    "format_version": int,
    "method": str,
    "classes": [str],
    "features": [str],
    "scorers": [_SCORER],
    "calibration": (None, {"slope": np.ndarray, "intercept": np.ndarray}),
    "baseline": dict.fromkeys(BASELINE, np.ndarray),
    "impute": bool,
    "trained_on": np.ndarray,
    "trained_as": np.ndarray,
    **RECORD,
}


def conforms(value: Any, shape: Any) -> bool:
    if isinstance(shape, tuple):
        return any(conforms(value, each) for each in shape)
    if isinstance(shape, list):
        return isinstance(value, list) and all(conforms(item, shape[0]) for item in value)
    if isinstance(shape, dict):
        if not isinstance(value, dict):
            return False
        if str in shape:
            return all(isinstance(key, str) and conforms(item, shape[str]) for key, item in value.items())
        return value.keys() == shape.keys() and all(conforms(value[key], each) for key, each in shape.items())
    if shape is None:
        return value is None
    if type(value) is not shape:
        return False
    if shape is np.ndarray:
        return bool(np.isfinite(value).all())
    return math.isfinite(value) if shape is float else abs(value) < 2**63 if shape is int else True
