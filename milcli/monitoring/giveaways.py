"""Finds the features that predict the label suspiciously well by themselves."""

from collections.abc import Iterator

import numpy as np

from milcli.data.arrays import Array
from milcli.data.dataset import Dataset
from milcli.data.statistics import ranks
from milcli.io.schema.leaks import FEWEST_BAGS, filled_columns, sampled_bags
from milcli.targets import Target

GIVES_AWAY = 0.96**2  # with two classes, an AUC of 0.98 between instances, which a true witness leaves far lower
FALSE_ALARMS = 0.05
BAGS_A_CATEGORY = 10


def giveaways(dataset: Dataset, target: Target, y: Array) -> list[str]:
    """The features by which the first and the last row of each bag rank the bags almost as their labels do.

    Such a feature may be a leak or merely very good, which only the user can know.
    """
    if len(dataset) < FEWEST_BAGS:
        return []
    labels = y.reshape(len(y), -1).T.astype(float)
    chosen, found = sampled_bags(dataset, labels), set()
    numeric = target.truth(y).dtype != bool
    for each in labels[:, chosen]:
        if np.ptp(each):
            firsts, lasts = dataset.offsets[chosen], dataset.offsets[chosen + 1] - 1
            by_first = set(_telling(dataset, firsts, each, numeric))
            if by_first:  # in a trend, each end tells the label, but the two together do not
                found |= by_first & set(_telling(dataset, np.append(firsts, lasts), np.tile(each, 2), numeric))
    return [name for name in dataset.features if name in found]


def _telling(dataset: Dataset, rows: Array, labels: Array, numeric: bool) -> Iterator[str]:
    raw = ranks(labels)[:, None] if numeric else labels[:, None] == np.unique(labels)[1:]
    design = np.linalg.qr(raw - raw.mean(axis=0))[0]  # orthonormal, centred columns that span what the labels say

    def explained(values: Array) -> float:
        return float(((design.T @ ranks(values)) ** 2).sum())

    count = len(rows)
    by_chance = 2 * (design.shape[1] - 1 + np.log(len(dataset.features) / FALSE_ALARMS)) * count * (count + 1) / 12
    enough = max(GIVES_AWAY * explained(labels), by_chance)
    for columns, block in filled_columns(dataset.instances.take(rows), least=3):
        yield from (
            dataset.numbers[at] for at, values in zip(columns, block.T, strict=True) if explained(values) >= enough
        )
    for name, column in dataset.columns.items():
        codes = np.isnat(column.distinct)[column.codes[rows]] if column.kind == "date" else column.codes[rows]
        _, kinds, counts = np.unique(codes, return_inverse=True, return_counts=True)
        mean_labels = (np.bincount(kinds, labels) / counts)[kinds]
        if len(counts) <= max(2, count / BAGS_A_CATEGORY) and explained(mean_labels) >= enough:
            yield name
