"""Statistics of each column."""

from dataclasses import dataclass

import numpy as np

from milcli.data.arrays import Array, Matrix, column_range, column_sums, is_sparse

MOSTLY_ZERO = 0.95  # a matrix with this share of zeros is multiplied faster as a sparse one


@dataclass(frozen=True, eq=False)
class Statistics:
    """Statistics of a matrix. Each array has one item per column."""

    mean: Array
    deviation: Array  # the standard one; exactly 0 for a constant
    low: Array
    high: Array
    zeros: Array  # the share of values that are 0

    @classmethod
    def of(cls, values: Matrix, shares: Array | None = None) -> "Statistics":
        """The statistics of these values. `shares` weigh the rows, and sum to 1."""
        count = values.shape[0]
        weights = np.ones(count) if shares is None else shares * count
        low, high = column_range(values)
        mean = column_sums(values, weights, lambda cells, _: cells) / count
        variance = column_sums(values, weights, lambda cells, at: (cells - mean[at]) ** 2) / count
        zeros = column_sums(values, weights, lambda cells, _: cells == 0) / count
        return cls(mean, np.sqrt(variance) * (high > low), low.astype(float), high.astype(float), zeros)

    @property
    def look_like_counts(self) -> bool:
        """Whether these are like words or fingerprint bits: many rare features in one unit.

        Scaling such data would blow the rarest, noisiest features up to the size of the telling ones.
        """
        variances = self.deviation**2
        in_rare_features = variances[self.zeros > 0.5].sum()
        return bool(self.zeros.mean() >= 0.75 and in_rare_features > variances.sum() / 2 > variances.max())


def sparse_if_it_pays(values: Matrix, statistics: Statistics) -> Matrix:
    if is_sparse(values) or statistics.zeros.mean() < MOSTLY_ZERO:
        return values
    from scipy import sparse

    return sparse.csr_array(values)


def reciprocal(values: Array) -> Array:
    """1 / values, and 0 for 0."""
    return np.divide(1, values, out=np.zeros(values.shape), where=values > 0)


def ranks(values: Array) -> Array:
    """The ranks, from 1. Ties share the mean of their ranks."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[places]
