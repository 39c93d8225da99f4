"""Finds the patient under any name: a column that ties bags into many small sets, each with one label."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from milcli.data.arrays import Array, dense, first_rows, texts
from milcli.data.dataset import Dataset
from milcli.data.labels import spelled
from milcli.io.layout import Layout
from milcli.io.schema.leaks import filled_columns
from milcli.options import number

FEWEST_SETS = 5  # of several bags
LARGEST_SETS = 20  # bags, on average
BY_CHANCE = 1e-4  # that so many sets would each have one label
SAMPLED_BAGS = 500


def with_hidden_group(dataset: Dataset, y: Array, layout: Layout) -> Dataset:
    if dataset.fold_groups is not None or len(dataset) < 2 * FEWEST_SETS:
        return dataset
    labels = np.unique(y, axis=0, return_inverse=True)[1].ravel()
    found = [
        (len(set(values)), name, values)
        for name, values in _candidates(dataset)
        if not layout.keeps(name) and _ties_bags(values, labels, y.reshape(len(y), -1)[:, 0])
    ]
    if not found:
        return dataset
    _, name, values = min(found, key=lambda each: each[0])
    dataset = dataset.without({name: ""}).with_columns(group=values)
    fields = [each for each in (*dataset.schema.table, *dataset.schema.data) if each.name == name]
    why = "it ties bags into small sets, each with one label; --keep-column says that it does not"
    changes = {fields[0]: fields[0]._replace(role="group", why=why, is_guess=True)} if fields else {}
    return replace(dataset, schema=dataset.schema.with_roles(changes))


def _candidates(dataset: Dataset) -> Iterator[tuple[str, Array]]:
    """Yield the columns with one word or whole number per bag, as text. Covariates are never candidates."""
    covariates = {each.name for each in dataset.schema.covariates}
    yield from ((name, values) for name, values in dataset.others.items() if name not in covariates)
    if len(dataset.features) <= 1:
        return
    firsts = dataset.offsets[:-1]
    names = [name for name, column in dataset.columns.items() if column.kind == "category"]
    if not dataset.instances.sparse:
        chosen = np.arange(0, len(dataset), 1 + len(dataset) // SAMPLED_BAGS)
        lasts = dense(dataset.instances.take(dataset.offsets[chosen + 1] - 1))
        for columns, block in filled_columns(dataset.instances.take(firsts[chosen]), least=FEWEST_SETS):
            is_steady = ((block == block.round()) & (block == lasts[:, columns])).all(axis=0)
            names += [dataset.numbers[column] for column in columns[is_steady]]
    for name in names[:50]:
        if name in dataset.columns:
            values, distinct = dataset.columns[name].codes, dataset.columns[name].distinct
        else:
            column = dataset.numbers.index(name)
            numbers = np.concatenate([block[:, column].copy() for _, block in dataset.instances.blocks()])
            distinct, values = np.unique(numbers, return_inverse=True)
        if (values == values[firsts].repeat(dataset.sizes)).all():
            yield name, texts(map(spelled, distinct))[values[firsts]]


def _ties_bags(values: Array, labels: Array, outcomes: Array) -> bool:
    """Whether the values make many small sets with one label each. Numbers that follow the outcome do not count."""
    names, sets, sizes = np.unique(values.astype(str), return_inverse=True, return_counts=True)
    several = (sizes > 1) & (names != "")
    if several.sum() < FEWEST_SETS or sizes[several].mean() > LARGEST_SETS or sizes[several].sum() < len(values) / 10:
        return False
    firsts = first_rows(sets, len(names))
    is_pure = np.bincount(sets, labels != labels[firsts][sets])[several] == 0
    shares = np.bincount(labels) / len(labels)
    chance = ((sizes[several][is_pure] - 1) * np.log((shares**2).sum())).sum()
    if is_pure.mean() < 0.95 or chance > np.log(BY_CHANCE):
        return False
    numbers = np.array([number(name) for name in names[names != ""]])
    if np.isnan(numbers).any():
        return True
    in_order = outcomes[firsts[names != ""]][np.argsort(numbers)].astype(float)
    return not (numbers % 1).any() and bool(np.diff(in_order).var() > in_order.var())
