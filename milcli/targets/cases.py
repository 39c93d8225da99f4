"""A case is what has an outcome: a patient with all their slides, or else a single bag."""

import numpy as np

from milcli.data.arrays import Array


def cases_of(groups: Array, y: Array) -> tuple[Array, Array]:
    """The first bag of each case, and each bag's case.

    The groups are the cases if each has just one outcome. Otherwise, as with hospitals, each bag is a case.
    """
    _, firsts, cases = np.unique(groups, return_index=True, return_inverse=True)
    if (y == y[firsts[cases]]).all():
        return firsts, cases
    return np.arange(len(y)), np.arange(len(y))


def means_by_case(cases: Array, values: Array) -> Array:
    means = np.zeros((cases.max() + 1, *values.shape[1:]))
    np.add.at(means, cases, (values.T / np.bincount(cases)[cases]).T)
    return means
