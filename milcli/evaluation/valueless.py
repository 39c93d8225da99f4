"""Bags with no value, or no word, that a model can go by. Such a bag would get a confident prediction from nothing."""

from collections.abc import Collection

import numpy as np

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.data.dataset import Dataset
from milcli.data.encoding import Encoding
from milcli.errors import InputError, listed, warn
from milcli.model.model import Model

_TERMS = {"smiles": "substructure", "text": "word", "category": "value"}


def valueless(dataset: Dataset) -> Array:
    """True for each bag that has no covariates, in which every number is missing and every other cell blank.

    A bag with no row before its cutoff is not among them: that nothing happened is known.
    """
    if dataset.instances.sparse or not dataset.numbers or dataset.covariates is not None:
        return np.zeros(len(dataset), bool)
    empty: Array = np.isnan(dataset.instances.take(dataset.offsets[:-1])).all(axis=1) & ~dataset.marked("empty")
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
    return dataset.where(~empty)


def unscorable(dataset: Dataset, bags: Bags, model: Model) -> Array:
    """True for each bag that gives a trained model nothing. `bags` is what its preprocessor made of the dataset."""
    return valueless(dataset) | model.unscorable(bags)


def scorable(dataset: Dataset, model: Model) -> Bags:
    """Encodes the bags that the model can score. A warning names the others."""
    bags = model.preprocessor.transform(dataset)
    return bags.where(scorable_among(bags, unscorable(dataset, bags, model)))


def scorable_among(bags: Bags, empty: Array) -> Array:
    """True for the bags that are not `empty`. A warning names the others."""
    if empty.any():
        said = f"{bags.source}: {no_values(bags.ids[empty].tolist(), bags.encoding)}"
        if empty.all():
            raise InputError(f"{said}, and there is no other. Check the step that wrote the data.")
        warn(f"{said}, and is left out.")
    return ~empty


def no_values(ids: Collection[str], encoding: Encoding | None = None) -> str:
    kinds = {feature.kind for feature in encoding.features} if encoding else set()
    lack = "no value at all"
    if term := next((term for kind, term in _TERMS.items() if kind in kinds), None):
        lack = f"no {term} that the model knows"
    return f"{'bag' if len(ids) == 1 else 'each of the bags'} {listed(list(dict.fromkeys(ids)))} has {lack}"
