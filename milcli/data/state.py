"""Checks on the plain values that an archive gives back. Each raises ValueError."""

import math
from typing import Any

import numpy as np

from milcli.data.arrays import Array

State = dict[str, Any]  # numbers, text, arrays, and lists and dicts of those

NUMBER = (int, float)


def require(holds: Any) -> None:
    if not holds:
        raise ValueError("the state is not valid")


def shaped(array: Array, *shape: int, kind: str = "f") -> Array:
    require(array.shape == shape and array.dtype.kind == kind)
    return array


def conforms(value: Any, form: Any) -> bool:
    """A form is a type, None, a tuple of alternatives, [the form of every item], {str: the form of every value},
    or a dict with the form of each of its keys. Numbers must be finite."""
    if isinstance(form, tuple):
        return any(conforms(value, each) for each in form)
    if isinstance(form, list):
        return isinstance(value, list) and all(conforms(item, form[0]) for item in value)
    if isinstance(form, dict):
        return isinstance(value, dict) and _dict_conforms(value, form)
    if form is None:
        return value is None
    if type(value) is not form:
        return False
    if form is np.ndarray:
        return bool(np.isfinite(value).all())
    if form is float:
        return math.isfinite(value)
    return form is not int or abs(value) < 2**63


def _dict_conforms(value: dict[Any, Any], form: dict[Any, Any]) -> bool:
    if str in form:
        return all(isinstance(key, str) and conforms(item, form[str]) for key, item in value.items())
    return value.keys() == form.keys() and all(conforms(value[key], each) for key, each in form.items())
