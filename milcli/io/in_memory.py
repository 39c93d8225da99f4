"""Lists of arrays or frames, as the Python API takes them -> `Bags`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from milcli.data.arrays import Array, Matrix, is_sparse, offsets_of, stack
from milcli.data.bags import Bags
from milcli.data.encoding import Encoding
from milcli.data.instances import InMemory
from milcli.data.labels import label_key
from milcli.errors import InputError
from milcli.io.alignment import like_the_first
from milcli.io.frames import bag_rows, has_names, is_frame
from milcli.io.gather import gather
from milcli.io.layout import Reading
from milcli.io.limits import MAX_MAGNITUDE
from milcli.io.numbers import is_clean
from milcli.io.rows import texts


def bags_of(data: Bags | Sequence[Any], width: int | None = None, wanted: Encoding | None = None) -> Bags:
    """One matrix (instances, features) or one frame a bag. NaN is a missing value.

    Matrices must have `width` columns. Of frames with names, only the `wanted` columns are read, each as its kind.
    """
    if isinstance(data, Bags):
        return data
    if is_frame(data):
        raise InputError("This is one DataFrame. Pass a list with one for each bag, or make bags of it with read_bags.")
    items = list(data)
    if not items:
        raise InputError("There are no bags. Pass a list of matrices, one a bag.")
    are_named = [is_frame(item) and has_names(item) for item in items]
    if all(are_named):
        return _of_frames(items, wanted)
    if any(are_named):
        raise InputError(
            f"Bag {are_named.index(True)} names its columns, and bag {are_named.index(False)} does not. "
            "Pass DataFrames for all bags, or for none."
        )
    matrices = [_matrix(item, number) for number, item in enumerate(items)]
    width = width or matrices[0].shape[1]
    for number, matrix in enumerate(matrices):
        if matrix.shape[1] != width:
            raise InputError(f"Bag {number} has {matrix.shape[1]} features, and needs {width}.")
    return Bags(
        instances=InMemory(stack(matrices)),
        offsets=offsets_of([matrix.shape[0] for matrix in matrices]),
        ids=texts(map(str, range(len(matrices)))),
        encoding=Encoding.numbered(width),
    )


def _of_frames(frames: list[Any], wanted: Encoding | None) -> Bags:
    reading = Reading(wanted=wanted, use_labels="ignored", allow_missing=True, memory=math.inf)
    batches = (rows for number, frame in enumerate(frames) for rows in bag_rows(frame, number, reading))
    return replace(gather(like_the_first(batches), reading, "the data"), lines=None)


def _matrix(bag: Any, number: int) -> Matrix:
    try:
        matrix = bag.tocsr().astype(float) if hasattr(bag, "tocsr") else np.asarray(bag)
        if matrix.dtype not in (np.float16, np.float32):
            matrix = matrix.astype(float, copy=False)
    except (TypeError, ValueError):
        raise InputError(f"Bag {number} is not a matrix of numbers. Give it one row an instance.") from None
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"Bag {number} has the shape {matrix.shape}. Give it one row an instance, and at least one.")
    values: Any = matrix.data if is_sparse(matrix) else matrix
    if not is_clean(values) and (np.abs(values.astype(float)) > MAX_MAGNITUDE).any():
        raise InputError(f"Bag {number} has a value that is infinite or above {MAX_MAGNITUDE:g}. Correct it.")
    return matrix


def texts_of(values: Any, count: int, name: str, unify: bool = False) -> Array:
    """One text for each bag. With `unify`, the spellings of a label become its first."""
    items = np.asarray(values)
    if items.shape != (count,):
        raise InputError(f"{name} has the shape {items.shape}, and needs one value for each of the {count} bags.")
    words = [str(item) for item in items.tolist()]
    if unify:
        if any(item is None or item != item for item in items.tolist()):
            raise InputError(f"{name} has missing values. Leave those bags out.")
        first: dict[Any, str] = {}
        words = [first.setdefault(label_key(text), text) for text in words]
    return texts(words)
