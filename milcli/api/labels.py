"""Python's `y` <-> the columns of the table of bags, which is how datasets and models hold labels."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from milcli.data.arrays import Array
from milcli.data.dataset import Dataset
from milcli.data.labels import LabelKind
from milcli.errors import InputError
from milcli.io import texts_of
from milcli.targets import MultiLabel, Target

INDICATORS = "indicators"  # a matrix with a column of 0 and 1 for each label

_TYPES = {"b": "bool", "i": "int", "u": "int", "f": "float"}
_FROM_TEXT: dict[str, Callable[[str], Any]] = {"bool": "True".__eq__, "int": int, "float": float}


class Labelled(NamedTuple):
    dataset: Dataset
    type: str = "str"  # what predictions are turned back into
    target: Target | None = None  # where `y` names the labels, whether or not any bag has them


def labelled(dataset: Dataset, y: Any, kind: LabelKind, names: tuple[str, ...] = ()) -> Labelled:
    """`names` are a model's labels, which the columns of a bare matrix stand for."""
    if y is None:
        if dataset.labels is None and "time" not in dataset.roles:
            raise InputError("There are no labels. Pass y, with one for each bag.")
        return Labelled(dataset)
    if kind == "follow-up":
        return Labelled(_with_follow_up(dataset, y))
    count, dataset = len(dataset), replace(dataset, untested=None)
    if kind != "list":
        texts = texts_of(y, count, "y", unify=True)
        return Labelled(replace(dataset, labels=texts), _TYPES.get(np.array(np.asarray(y).tolist()).dtype.kind, "str"))
    matrix = _indicators(y)
    if matrix is None:
        return Labelled(replace(dataset, labels=texts_of([*map(_joined, y)], count, "y")))
    width = matrix.shape[1]
    target = MultiLabel(tuple(map(str, getattr(y, "columns", names if len(names) == width else range(width)))))
    if names == () and (matrix == matrix[:1]).all():
        raise InputError("Every bag has the same labels in y. Add bags with others.")
    labels, untested = (texts_of(target.decode(each), count, "y") for each in (matrix == 1, matrix < 0))
    return Labelled(replace(dataset, labels=labels, untested=untested if any(untested) else None), INDICATORS, target)


def _with_follow_up(dataset: Dataset, y: Any) -> Dataset:
    """From pairs of a time and an event, a frame of those two, or scikit-survival's records of an event and a time."""
    if fields := getattr(getattr(y, "dtype", None), "names", None):
        y = np.column_stack([y[name] for name in sorted(fields, key=lambda name: y.dtype[name].kind == "b")])
    elif {"time", "event"} <= set(getattr(y, "columns", ())):
        y = y[["time", "event"]]
    pairs = np.asarray(y, object)
    if pairs.shape != (len(dataset), 2):
        raise InputError(f"For survival, y needs a time and an event for each of the {len(dataset)} bags.")
    names = [str(name) for name in getattr(y, "columns", ("time", "event"))]
    columns = {name: texts_of(column, len(dataset), "y") for name, column in zip(names, pairs.T, strict=True)}
    roles = dict(zip(("time", "event"), names, strict=True))
    return replace(dataset, table={**dataset.table, **columns}, roles={**dataset.roles, **roles})


def _joined(labels: Any) -> str:
    if isinstance(labels, str):
        return labels
    if not isinstance(labels, Iterable):
        raise InputError(
            f"y holds {labels!r}, and a multi-label task needs a set of labels for each bag, or a matrix of 0 and 1."
        )
    return ";".join(sorted(map(str, labels)))


def _indicators(y: Any) -> Array | None:
    """A matrix of 0 and 1, with -1 where a label is unknown, which `y` may write as NaN. None if `y` is no such."""
    try:
        given = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
        matrix = np.nan_to_num(given.astype(float), nan=-1)
    except (ValueError, TypeError):  # names, or lists of different lengths
        return None
    return matrix if matrix.ndim == 2 and given.dtype.kind != "U" and np.isin(matrix, [-1, 0, 1]).all() else None


def typed_names(target: Target, label_type: str) -> Array:
    """In the model's order, and of the type that `fit` was given."""
    return np.array([*map(_FROM_TEXT.get(label_type, str), target.names)])
