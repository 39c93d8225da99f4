"""What the training data looked like: enough to fill missing values and to notice data that is unlike it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from milcli.arrays import Array, Matrix, blocks, dense, is_sparse
from milcli.bags import Bags
from milcli.errors import InputError, listed, warn

ENOUGH_BAGS = 20  # to judge a spread
Measure = Callable[[Array, Array | slice], Array]


@dataclass(frozen=True, eq=False)
class Baseline:
    """Statistics of each feature, in which every bag counts the same whatever its size."""

    mean: Array
    spread: Array  # the mean absolute deviation
    low: Array
    high: Array
    steady: Array  # 1 where the spread comes from many instances, 0 where from a few outliers

    @classmethod
    def of(cls, bags: Bags) -> "Baseline":
        instances, weights = bags.instances, _weights(bags) / len(bags)
        mean = weights @ instances
        spread = _column_sums(instances, weights, lambda values, at: np.abs(values - mean[at]))
        variance = _column_sums(instances, weights, lambda values, at: (values - mean[at]) ** 2)
        low, high = dense(instances.min(axis=0)).ravel(), dense(instances.max(axis=0)).ravel()
        return cls(mean, spread, low, high, 1.0 * (spread > 0.6 * np.sqrt(variance)))

    def tally(self, bags: Bags) -> Array:
        """Sums over new bags for `strangers`. The tallies of several batches add up."""
        slack = (self.high - self.low) / 2
        measures: list[Measure] = [
            lambda values, at: (values < (self.low - slack)[at]) | (values > (self.high + slack)[at]),
            lambda values, at: np.clip(values, self.low[at], self.high[at]) - self.mean[at],
            lambda values, at: (np.clip(values, self.low[at], self.high[at]) - self.mean[at]) ** 2,
        ]
        return np.array([_column_sums(bags.instances, _weights(bags), measure) for measure in measures])

    def strangers(self, tally: Array, count: int) -> Array:
        """The features in which `count` new bags lie far from the training data, worst first."""
        outside, shift, square = tally / count
        extent = self.high - self.low
        # What chance alone could do to a mean: the second term allows for rare values in few bags.
        chance = self.spread * (1.25 + 5 / np.sqrt(count)) + 3 * extent / count
        shrunk = (square - shift**2 < (self.spread / 20) ** 2) & (self.steady > 0) & (count >= ENOUGH_BAGS)
        far = np.flatnonzero((extent > 0) & ((outside > 0.25) | (np.abs(shift) > chance) | shrunk))
        return far[np.argsort(-outside[far] - np.abs(shift[far]) / extent[far], kind="stable")]


def warn_of_strangers(baseline: Baseline, tally: Array, count: int, features: tuple[str, ...], source: str) -> None:
    far = baseline.strangers(tally, count)
    if len(far):
        warn(
            f"{source} lies far from the training data in {listed([features[column] for column in far])}. "
            "Check for other units or swapped columns."
        )


def has_gaps(instances: Matrix) -> bool:
    return bool(np.isnan(instances.sum()))


def filled(bags: Bags, means: Array | None, allowed: bool) -> Bags:
    """With missing values replaced by these means, or else by the means of the values that are there."""
    if not has_gaps(bags.instances):
        return bags
    if not allowed:
        raise InputError(f"{bags.source}: some values are missing. Fill them in, or train with --impute.")
    if means is None:
        known = _column_sums(bags.instances, _weights(bags), lambda values, _: ~np.isnan(values))
        total = _column_sums(bags.instances, _weights(bags), lambda values, _: np.nan_to_num(values))
        means = np.divide(total, known, out=np.zeros_like(total), where=known > 1e-12)
    instances = bags.instances.copy()
    values, at = (instances.data, instances.indices) if is_sparse(instances) else (instances, slice(None))
    np.copyto(values, means[at], where=np.isnan(values))
    return replace(bags, instances=instances)


def _weights(bags: Bags) -> Array:
    return np.repeat(1 / bags.sizes, bags.sizes)


def _column_sums(instances: Matrix, weights: Array, measure: Measure) -> Array:
    """Each column's weighted sum of `measure(values, their columns)`."""
    count, width = instances.shape
    every = slice(None)
    if not is_sparse(instances):
        by_block: Array = np.sum(
            [weights[part] @ measure(instances[part], every) for part in blocks(count, 32 * width)], 0
        )
        return by_block
    cells = instances.tocoo()
    stored = np.bincount(cells.col, weights[cells.row] * measure(cells.data, cells.col), width)
    unstored = weights.sum() - np.bincount(cells.col, weights[cells.row], width)
    sums: Array = stored + unstored * measure(np.zeros(width), every)
    return sums
