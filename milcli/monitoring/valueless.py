"""Bags in which every value is missing. Filled in, such a bag would get a confident prediction from nothing."""

from collections.abc import Collection

import numpy as np

from milcli.data.arrays import Array
from milcli.data.dataset import Dataset
from milcli.errors import InputError, listed, warn


def valueless(dataset: Dataset) -> Array:
    """True for each bag that has no covariates, in which every number is missing and every other cell blank."""
    if dataset.instances.sparse or not dataset.numbers or dataset.covariates is not None:
        return np.zeros(len(dataset), bool)
    empty: Array = np.isnan(dataset.instances.take(dataset.offsets[:-1])).all(axis=1)
    for bag in np.flatnonzero(empty):
        own = dataset.take(np.array([bag]))
        blank = all(set(each.cells().astype(str)) <= {"", "NaT"} for each in own.columns.values())
        empty[bag] = blank and all(np.isnan(values).all() for _, values in own.instances.blocks())
    return empty


def without_valueless(dataset: Dataset) -> Dataset:
    empty = valueless(dataset)
    if empty.all():
        raise InputError(f"{dataset.source}: every value is missing. Check the step that wrote them.")
    if not empty.any():
        return dataset
    warn(f"{dataset.source}: {no_values(dataset.ids[empty].tolist())}, and is left out.")
    return dataset.take(np.flatnonzero(~empty))


def no_values(ids: Collection[str], lack: str = "no value at all") -> str:
    return f"{'bag' if len(ids) == 1 else 'each of the bags'} {listed(list(ids))} has {lack}"
