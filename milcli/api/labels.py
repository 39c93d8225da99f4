"""Python's `y` <-> labels as text, which is how bags and models hold them."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from milcli.data.arrays import Array
from milcli.data.labels import label_key, positive_of
from milcli.errors import InputError
from milcli.io import texts_of
from milcli.targets import MultiLabel, Target

INDICATORS = "indicators"  # a matrix with a column of 0 and 1 for each label

_TYPES = {"b": "bool", "i": "int", "u": "int", "f": "float"}
_FROM_TEXT: dict[str, Callable[[str], Any]] = {"bool": "True".__eq__, "int": int, "float": float}


class Labels(NamedTuple):
    texts: Array  # (bags,)
    type: str  # what predictions are turned back into
    target: Target | None = None  # where `y` names the labels, whether or not any bag has them


def labels_of(y: Any, count: int, task: str, names: tuple[str, ...] = ()) -> Labels:
    """`names` are a model's labels, which the columns of a bare matrix stand for."""
    if task != MultiLabel.task:
        texts = texts_of(y, count, "y", unify=True)
        kind = np.array(np.asarray(y).tolist()).dtype.kind
        return Labels(texts, _TYPES.get(kind, "str"))
    matrix = _indicators(y)
    if matrix is None:
        return Labels(texts_of([*map(_joined, y)], count, "y"), "str")
    width = matrix.shape[1]
    columns = getattr(y, "columns", names if len(names) == width else range(width))
    target = MultiLabel(tuple(map(str, columns)))
    if names == () and (matrix == matrix[:1]).all():
        raise InputError("Every bag has the same labels in y. Add bags with others.")
    return Labels(texts_of(target.decode(matrix), count, "y"), INDICATORS, target)


def _joined(labels: Any) -> str:
    if isinstance(labels, str):
        return labels
    if not isinstance(labels, Iterable):
        raise InputError(
            f"y holds {labels!r}, and a multi-label task needs a set of labels for each bag, or a matrix of 0 and 1."
        )
    return ";".join(sorted(map(str, labels)))


def _indicators(y: Any) -> Array | None:
    try:
        matrix = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
    except ValueError:  # lists of different lengths
        return None
    return matrix.astype(bool) if matrix.ndim == 2 and np.isin(matrix.astype(object), [0, 1]).all() else None


def typed_names(target: Target, label_type: str) -> Array:
    """In the model's order, and of the type that `fit` was given."""
    return np.array([*map(_FROM_TEXT.get(label_type, str), target.names)])


def recoded_positive(positive_label: Any) -> Any:
    """For its probabilities, `cross_val_predict` turns y into 0, 1, ... without telling the estimator.

    The positive label must follow, and only that function's own variables say how.
    """
    frame, callers = inspect.currentframe(), {}
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__") == "sklearn.model_selection._validation":
            callers[frame.f_code.co_name] = frame.f_locals
    if callers.get("_fit_and_predict", {}).get("method", "predict") == "predict":
        return positive_label
    encoder = callers.get("cross_val_predict", {}).get("le")
    if encoder is None and positive_label is not None:
        raise InputError(
            "cross_val_predict recodes y, so that in its workers positive_label names no class. "
            f"Pass y == {positive_label!r} as y, and leave positive_label out."
        )
    names = [] if encoder is None else [str(name) for name in encoder.classes_.tolist()]
    if len(names) != 2:
        return positive_label
    positive = positive_of(names, None if positive_label is None else str(positive_label))
    return None if positive is None else [*map(label_key, names)].index(label_key(positive))
