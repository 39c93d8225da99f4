"""What is done to values before any method sees them: missing ones are filled, and outliers are drawn in."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from milcli.data.arrays import Array, Matrix, blocks, column_sums, dense, filled, is_sparse, widened
from milcli.data.bags import Bags
from milcli.data.instances import side_by_side
from milcli.data.statistics import reciprocal
from milcli.errors import InputError

UNLIMITED = 1e300
FEWEST_GAPS = 3  # bags that lack a value, for that to be a feature of its own
OUTLIER_SHARE = 0.05  # of a feature's values; more than these are a second population, and no accident
OUTLIER_GAP = 5.0  # times as far from the median as the next value
FEWEST_VALUES = 20  # off the median, for a gap among them to mean anything


@dataclass(frozen=True, eq=False)
class Cleaning:
    """Fills gaps and limits outliers. Each array but `gaps` has one item per column.

    A value that is `d` beyond the floor or the ceiling moves to `softness * log1p(log1p(d / softness))` beyond it.
    So outliers keep their order, and even the largest number ends within seven times `softness`.
    """

    fill: Array | None  # stands in for a missing value, which is refused without it
    floor: Array
    ceiling: Array
    softness: Array  # 0 clips
    gaps: Array = field(default_factory=lambda: np.zeros(0, int))  # columns; one more for each says that it was missing

    @classmethod
    def unlimited(cls, fill: Array | None, width: int) -> "Cleaning":
        return cls(fill, np.full(width, -UNLIMITED), np.full(width, UNLIMITED), np.zeros(width))

    @classmethod
    def learn(cls, sample: Bags, extremes: tuple[Array, Array], impute: bool, robust: bool) -> "Cleaning":
        """Learns from a sample. `extremes` are the lowest and highest values of all the data."""
        values = sample.instances.matrix()
        cleaning = cls.unlimited(None, values.shape[1])
        if robust:
            kinds = np.array([feature.kind for feature in sample.encoding.features])[sample.encoding.feature_of]
            cleaning = cls(None, *_limits(values, *extremes, np.flatnonzero(kinds != "category")))
        if not impute:
            return cleaning
        limited = cleaning._limited(values)
        known = column_sums(limited, sample.shares, lambda cells, _: ~np.isnan(cells))
        total = column_sums(limited, sample.shares, lambda cells, _: np.nan_to_num(cells))
        fill = np.divide(total, known, out=np.zeros_like(total), where=known > 1e-12)
        return replace(cleaning, fill=fill, gaps=_telling_gaps(sample, np.flatnonzero(known < len(sample) - 1e-6)))

    @cached_property
    def limited(self) -> Array:
        """The columns in which training met outliers."""
        return np.flatnonzero((self.floor > -UNLIMITED) | (self.ceiling < UNLIMITED))

    def view(self, bags: Bags) -> Bags:
        width, encoding = len(self.floor) + len(self.gaps), bags.encoding.with_gaps(self.gaps)
        instances = bags.instances.mapped(partial(self.clean, bags.source), width)
        return replace(bags, instances=instances, encoding=encoding if len(self.gaps) else bags.encoding, origin=None)

    def clean(self, source: str, values: Matrix) -> Matrix:
        values = widened(values)
        cells = values.data if is_sparse(values) else values
        has_missing = bool(np.isnan(cells.min(initial=0)))
        if has_missing and self.fill is None:
            raise InputError(f"{source}: some values are missing. Fill them in, or add --impute.")
        values = self._limited(values)
        return (
            filled_in(values, self.fill, self.gaps)
            if self.fill is not None and (has_missing or len(self.gaps))
            else values
        )

    def _limited(self, values: Matrix) -> Matrix:
        if not len(self.limited):
            return values
        values = values.copy()
        cells, at = (values.data, values.indices) if is_sparse(values) else (values, slice(None))
        is_beyond = (cells < self.floor[at]) | (cells > self.ceiling[at])
        beyond = np.unravel_index(np.flatnonzero(is_beyond), cells.shape)  # far faster than `nonzero` of a matrix
        columns = values.indices[beyond] if is_sparse(values) else beyond[1]
        cells[beyond] = self._drawn_in(cells[beyond].astype(float), columns)
        return values

    def _drawn_in(self, outliers: Array, columns: Array) -> Array:
        limits, softness = outliers.clip(self.floor[columns], self.ceiling[columns]), self.softness[columns]
        excess = np.abs(outliers - limits).clip(max=1e100) * reciprocal(softness)
        return limits + np.sign(outliers - limits) * softness * np.log1p(np.log1p(excess))


def filled_in(values: Matrix, fill: Array, gaps: Array) -> Matrix:
    """A copy with `fill` for what is missing, and a further column for each of `gaps` that is 1 where it was."""
    whole = filled(values, fill)
    return side_by_side([whole, np.isnan(dense(values[:, gaps])).astype(whole.dtype)]) if len(gaps) else whole


def _telling_gaps(sample: Bags, columns: Array) -> Array:
    """Those of the columns that several bags lack. Of columns that are always missing together, the first will do."""
    firsts: dict[bytes, int] = {}
    for part in blocks(len(columns), len(sample.instances)):
        for column, missing in zip(
            columns[part], np.isnan(dense(sample.instances.matrix()[:, columns[part]])).T, strict=True
        ):
            if np.logical_or.reduceat(missing, sample.offsets[:-1]).sum() >= FEWEST_GAPS:
                firsts.setdefault(np.packbits(missing).tobytes(), column)
    return np.array(list(firsts.values()), int)


def _limits(values: Matrix, low: Array, high: Array, measured: Array) -> tuple[Array, Array, Array]:
    """Values are outliers if they are few, and a wide gap parts them from all others. Clean data is left as it is.

    Only the `measured` columns can have any. The others stand for categories.
    """
    count, width = values.shape
    by_column = values.tocsc() if is_sparse(values) else values
    median, reach, off_median = np.zeros(width), np.full(width, UNLIMITED), np.full(width, np.inf)
    for part in (measured[each] for each in blocks(len(measured), count)):
        columns = np.ascontiguousarray(dense(by_column[:, part]).T, float)
        median[part], reach[part], off_median[part] = _ordinary_reach(columns, low[part], high[part])
    farthest = np.maximum(high - median, median - low)
    rare = (off_median < FEWEST_VALUES) & (farthest > 0)
    if (median == 0).mean() > 0.75 and rare.sum() >= FEWEST_VALUES:  # rare counts are judged by each other
        peaks = np.sort(farthest[(median == 0) & (farthest > 0)])
        reach[rare & (median == 0)] = _below_the_gap(peaks[None], np.array([len(peaks)]))[0]
    floor = np.where(median - low > OUTLIER_GAP * reach, median - reach, -UNLIMITED)
    ceiling = np.where(high - median > OUTLIER_GAP * reach, median + reach, UNLIMITED)
    return floor, ceiling, np.where((floor > -UNLIMITED) | (ceiling < UNLIMITED), reach, 0)


def _ordinary_reach(columns: Array, low: Array, high: Array) -> tuple[Array, Array, Array]:
    """For each row of `columns`: its median, how far its ordinary values lie from it, and how many are off it."""
    known = np.count_nonzero(~np.isnan(columns), axis=1)
    median = np.nan_to_num(np.sort(columns, axis=1)[np.arange(len(columns)), np.maximum(known - 1, 0) // 2])
    distances = np.sort(np.nan_to_num(np.abs(columns - median[:, None])), axis=1)
    off_median = np.count_nonzero(distances, axis=1)
    farthest = np.maximum(np.maximum(high - median, median - low), distances[:, -1])
    reach = _below_the_gap(np.column_stack([distances, farthest]), off_median)
    return median, np.where(off_median < FEWEST_VALUES, UNLIMITED, reach), off_median


def _below_the_gap(distances: Array, counts: Array) -> Array:
    """In each sorted row, the last distance before the first wide gap among the largest few of its `counts`."""
    last = distances.shape[1] - 1
    suspects = np.maximum(OUTLIER_SHARE * counts, 3).astype(int) + 1
    wide = distances[:, 1:] > OUTLIER_GAP * distances[:, :-1]
    wide &= np.arange(last) >= (last - suspects)[:, None]
    before = distances[np.arange(len(distances)), wide.argmax(axis=1)]
    return np.where(wide.any(axis=1), before, UNLIMITED)
