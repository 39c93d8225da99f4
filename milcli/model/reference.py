"""What the training data looked like, and how far new data has moved from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from milcli.data.arrays import Array, CellMeasure, Matrix, column_sums
from milcli.data.bags import Bags
from milcli.data.encoding import Encoding
from milcli.data.statistics import Statistics, reciprocal
from milcli.data.survey import known_range, thinned
from milcli.preprocessing.preprocessor import Preprocessor

ENOUGH_BAGS = 20  # to judge a spread
ROWS_A_BAG = 128  # that are compared


@dataclass(frozen=True, eq=False)
class Tally:
    """Sums over new bags, each (columns,). Those of several batches add up."""

    bags: int
    missing: Array
    outside: Array  # far outside the training range
    shift: Array  # from the training mean
    square: Array  # of that shift
    low: Array  # these two are no sums, but the extremes
    high: Array

    def __add__(self, other: "Tally") -> "Tally":
        sums = {name: getattr(self, name) + getattr(other, name) for name in vars(self) if name not in ("low", "high")}
        return Tally(**sums, low=np.minimum(self.low, other.low), high=np.maximum(self.high, other.high))


@dataclass(frozen=True, eq=False)
class Reference:
    """Statistics of the training data, each (columns,), in which every bag counts the same whatever its size."""

    mean: Array
    spread: Array  # the mean absolute deviation
    low: Array
    high: Array
    steady: Array  # 1 where the spread comes from many instances, 0 where from a few outliers
    missing: Array | None  # the share of values that were missing, if that is known

    @classmethod
    def of(cls, cleaned: Bags, missing: Array, width: int) -> "Reference":
        """`missing` is of the features. `width` counts their columns and those of the user's covariates."""
        parts, matrix = [], cleaned.instances.matrix()
        marks = sum(feature.kind == "gap" for feature in cleaned.encoding.features)
        own = cleaned.holding(matrix[:, :-marks]) if marks else cleaned
        for _, values, shares in _matrices(own, width):
            statistics = Statistics.of(values, shares / len(cleaned))
            mean = statistics.mean
            spread = column_sums(values, shares, partial(_deviations, mean)) / len(cleaned)
            parts.append([mean, spread, statistics.low, statistics.high, 1.0 * (spread > 0.6 * statistics.deviation)])
        mean, spread, low, high, steady = np.hstack(parts)
        return cls(mean, spread, low, high, steady, np.pad(missing, (0, width - len(missing))))

    def tally(self, bags: Bags) -> Tally:
        """Of up to `ROWS_A_BAG` rows of each bag. A missing value counts as one at the mean."""
        parts = [
            Reference(self.mean[at], self.spread[at], self.low[at], self.high[at], self.steady[at], None)._sums(*rest)
            for at, *rest in _matrices(thinned(bags, ROWS_A_BAG), len(self.mean))
        ]
        return Tally(len(bags), *np.hstack(parts))

    def _sums(self, values: Matrix, shares: Array) -> list[Array]:
        slack = (self.high - self.low) / 2

        def shift(cells: Array, at: Array | slice) -> Array:
            return np.nan_to_num(np.clip(cells, self.low[at], self.high[at]) - self.mean[at])

        measures: list[CellMeasure] = [
            lambda cells, _: np.isnan(cells),
            lambda cells, at: (cells < (self.low - slack)[at]) | (cells > (self.high + slack)[at]),
            shift,
            lambda cells, at: shift(cells, at) ** 2,
        ]
        return [*(column_sums(values, shares, each) for each in measures), *known_range(values)]

    def shifts(self, tally: Tally) -> Array:
        """How far each column's mean has moved, in units of its spread."""
        return tally.shift / tally.bags * reciprocal(self.spread)

    def constant_columns(self, tally: Tally) -> Array:
        """Those that have one value throughout the new bags, which is too unlike training to be chance."""
        varying_bags = tally.bags * self.spread * reciprocal(self.high - self.low)
        constant = tally.low == tally.high
        return np.flatnonzero(constant & (tally.bags >= ENOUGH_BAGS) & ((varying_bags > 20) | (self.steady > 0)))

    def far_columns(self, tally: Tally) -> Array:
        """Those in which the new bags lie far from the training data, worst first."""
        count = tally.bags
        outside, shift, square = tally.outside / count, tally.shift / count, tally.square / count
        extent = self.high - self.low
        # What chance alone could do to a mean: the second term allows for rare values in few bags.
        chance = self.spread * (1.25 + 5 / np.sqrt(count)) + 3 * extent / count
        shrunk = (square - shift**2 < (self.spread / 20) ** 2) & (self.steady > 0) & (count >= ENOUGH_BAGS)
        filled = tally.missing < count / 2
        far = np.flatnonzero((extent > 0) & filled & ((outside > 0.25) | (np.abs(shift) > chance) | shrunk))
        badness = outside[far] + np.abs(shift[far]) / extent[far]
        return far[np.argsort(-badness, kind="stable")]


def monitored(preprocessor: Preprocessor) -> Encoding:
    covariates = preprocessor.covariates.encoding.features if preprocessor.covariates else ()
    return Encoding((*preprocessor.encoding.features, *covariates))


def _matrices(bags: Bags, width: int) -> Iterator[tuple[slice, Matrix, Array]]:
    """The instances and then any covariates, each with its place among the columns and the weights of its rows."""
    own = bags.instances.shape[1]
    yield slice(own), bags.instances.matrix(), bags.shares
    if width > own and bags.covariates is not None:
        yield slice(own, width), bags.covariates[:, : width - own].astype(float), np.ones(len(bags))


def _deviations(mean: Array, cells: Array, at: Array | slice) -> Array:
    return np.asarray(np.abs(cells - mean[at]))


def missing_shares(values: Matrix, shares: Array) -> Array:
    return column_sums(values, shares / shares.sum(), lambda cells, _: np.isnan(cells))
