"""Finds the site, scanner or batch that predicts the label, which a model may learn in place of the disease."""

import re
from collections.abc import Iterator

import numpy as np

from milcli.data.arrays import Array
from milcli.data.dataset import Grouped
from milcli.targets import Target

STRONG = 0.25  # the share of the labels' variance that it explains, beyond what so many values do by chance
FALSE_ALARMS = 0.01
_NAMES = re.compile(
    r"site|cent(er|re)|hospital|institut|clinic$|(^|[\W_])(labs?|tss)($|[\W_])|laborator|scanner|batch|plate|cohort|study"
    r"|source|device|vendor|data_?set",
    re.IGNORECASE,
)


def confounders(bags: Grouped, target: Target) -> Iterator[tuple[str, Array]]:
    """The label table's columns that predict the label, each with the number of every bag's value."""
    from scipy import special

    truth = target.truth(target.encode(bags)).astype(float)
    for name, column in bags.others.items():
        if not _NAMES.search(name):
            continue
        values, numbers = np.unique(column.astype(str), return_inverse=True)
        between, within = len(values) - 1, len(bags) - len(values)
        if not 0 < between < within:
            continue
        means = np.array([truth[numbers == number].mean(axis=0) for number in range(len(values))])
        unexplained = max((truth - means[numbers]).var(axis=0).sum() / truth.var(axis=0).sum(), 1e-12)
        p = special.fdtrc(between, within, (1 / unexplained - 1) * within / between)
        if p < FALSE_ALARMS and 1 - unexplained * (len(bags) - 1) / within > STRONG:
            yield name, numbers
