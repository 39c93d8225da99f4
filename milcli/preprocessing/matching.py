"""Matching the features of a dataset to those of a model, by name or by position."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from unicodedata import normalize

import numpy as np

from milcli.data.arrays import Matrix, dense
from milcli.data.dataset import Column, Dataset
from milcli.data.encoding import Encoding
from milcli.data.instances import InMemory, SideBySide
from milcli.data.labels import spelled
from milcli.data.schema import Field, Schema, numbered_features
from milcli.errors import InputError, Place, counted, listed, quoted, warn

_HOLDS = {"number": "numbers", "category": "text", "date": "dates"}


def is_encoded(dataset: Dataset, encoding: Encoding) -> bool:
    """Whether the dataset holds just the columns that encoding would give, as the items of other `Bags` do."""
    if dataset.columns or len(dataset.features) != len(encoding.columns):
        return False
    return dataset.features == encoding.columns or _is_nameless(dataset, encoding.names)


def check_made_alike(dataset: Dataset, schema: Schema) -> None:
    """Refuses files that state another encoder, magnification or tile size than the training files did."""
    for setting, wanted in schema.made_with.items():
        if others := [value for value in dataset.schema.made_with.get(setting, ()) if value not in wanted]:
            raise InputError(
                f"{dataset.source}: these features were made with the {setting} {listed(others)}, but the model was "
                f"trained on {listed(wanted)}. Extract them as for training, or train again."
            )


def aligned(dataset: Dataset, schema: Schema) -> Dataset:
    """The dataset with just the wanted features, each of its kind. Values that lie in files stay there."""
    if schema.find("cutoff") and dataset.cutoffs is None:
        raise InputError(f"{dataset.source}: the model needs each bag's cutoff. Give --cutoff, or --labels.")
    if not schema.find("cutoff"):
        dataset = dataset.with_columns(cutoff=None)
    names = None if _is_nameless(dataset, schema.names) else dataset.features
    if dataset.instances.sparse and names and shares_a_name(names, schema.names):
        if others := [feature.name for feature in schema.features if feature.kind != "number"]:
            raise InputError(f"{dataset.source}: sparse instances cannot hold {listed(others)}. Give a table.")
        matrix = spread(dataset.instances.matrix(), names, schema.names)
        return replace(dataset, instances=InMemory(matrix), schema=schema)
    positions = positions_of(schema.names, names, len(dataset.features), dataset.source)
    column_of = {name: column for column, name in enumerate(dataset.numbers)}
    numbers, columns = [], {}
    for feature, position in zip(schema.features, positions, strict=True):
        name = dataset.features[position]
        if feature.kind == "number" and name in column_of:
            numbers.append(column_of[name])
        else:
            columns[feature.name] = _as_kind(dataset, name, feature)
    instances = dataset.instances
    if numbers != list(range(instances.shape[1])):
        instances = SideBySide([instances], np.array(numbers, int))
        if isinstance(dataset.instances, InMemory) or (dataset.instances.is_held and columns):
            instances = InMemory(instances.matrix())
    return replace(dataset, instances=instances, schema=schema, columns=columns)


def _is_nameless(dataset: Dataset, wanted: Sequence[str]) -> bool:
    names = dataset.features
    return names == numbered_features(len(names)) and not set(wanted) <= set(names)


def _as_kind(dataset: Dataset, name: str, feature: Field) -> Column:
    """Numbers may be categories, a blank column may be of any kind, and any text may be of any kind of text."""
    found = dataset.columns.get(name)
    if found is None:
        column = dataset.numbers.index(name)
        values = np.concatenate([dense(block[:, [column]]) for _, block in dataset.instances.blocks()])
        distinct, codes = np.unique(values.ravel(), return_inverse=True)
        if feature.kind != "date":
            return Column(feature.name, feature.kind, np.fromiter(map(spelled, distinct), object), codes)
        if np.isnan(distinct).all():
            return Column(feature.name, "date", np.array(["NaT"], "M8[us]"), codes)
    elif feature.kind != "number" and (found.kind == "date") == (feature.kind == "date"):
        return replace(found, name=feature.name, kind=feature.kind)
    raise InputError(
        f"{dataset.source}: {quoted(name)} holds {_HOLDS.get(found.kind if found else 'number', 'text')}, but the "
        f"model was trained on {_HOLDS.get(feature.kind, 'text')} there. Give the column as it was in training."
    )


def name_key(name: str) -> str:
    """Equal for names that differ only in letter case, spacing and the way that accents are stored."""
    return "".join(normalize("NFC", name).split()).casefold()


def positions_of(
    expected: Sequence[str], names: Sequence[str] | None, count: int, where: Place | str, owner: str = "the model"
) -> list[int]:
    """Where each of `owner`'s features stands among `count` others, which have these `names` or none."""
    if names is None:
        if count != len(expected):
            raise InputError(
                f"{where}: {counted(count, 'feature')}, but {owner} has {len(expected)}. "
                "Give the same features in the same order."
            )
        return list(range(count))
    found = _find(expected, names, reserved=set(expected))
    missing = [name for name, position in zip(expected, found, strict=True) if position < 0]
    if not missing:
        used = {names[position] for position in found}
        refuse_twins((name for name in names if name in used), where)
        return found
    renamed = len(missing) == count or list(names) == [f"f{number}" for number in range(count)]
    if renamed and tuple(expected) == numbered_features(count):
        warn(f"{where}: the features of {owner} have no names, so {listed(names, 3)} are matched by position.")
        return list(range(count))
    raise InputError(
        f"{where}: missing {counted(len(missing), 'feature')} that {owner} has: {listed(missing)}. "
        "Add or rename the columns."
    )


def refuse_twins(names: Iterable[str], where: Place | str) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise InputError(f"{where}: {times} columns are named {quoted(name)}. Rename or remove one.")


def shares_a_name(names: Iterable[str], expected: Iterable[str]) -> bool:
    return not set(map(name_key, expected)).isdisjoint(map(name_key, names))


def spread(values: Matrix, names: Sequence[str], expected: Sequence[str]) -> Matrix:
    """A sparse matrix with the wanted columns. What it lacks is 0, and what it has besides is dropped."""
    from scipy import sparse

    found = np.array(_find(names, expected), int)
    cells = sparse.coo_array(values)
    kept = found[cells.col] >= 0
    places = cells.row[kept], found[cells.col[kept]]
    return sparse.csr_array((cells.data[kept], places), shape=(values.shape[0], len(expected)))


def _find(sought: Sequence[str], names: Sequence[str], reserved: Container[str] = ()) -> list[int]:
    """Where each name stands, or -1. Another spelling will do if it is the only one and not `reserved`."""
    exact = {name: position for position, name in enumerate(names)}
    loose: dict[str, int] = {}
    if not all(name in exact for name in sought):
        for position, name in enumerate(names):
            if name not in reserved:
                loose[name_key(name)] = -1 if name_key(name) in loose else position
    return [exact[name] if name in exact else loose.get(name_key(name), -1) for name in sought]
