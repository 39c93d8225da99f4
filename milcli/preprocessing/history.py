"""Sums up each bag's history: last values, trends, recent means and counts, recency and gaps.

In a long table, such as `parameter,value`, each parameter is summed up by itself, with dates or without. Rows with
the same date count alike, so nothing depends on the order of the file.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple
from warnings import catch_warnings

import numpy as np

from milcli.data.arrays import Array
from milcli.data.dataset import Column, Dataset
from milcli.data.labels import finder, usual_spellings
from milcli.data.schema import Schema
from milcli.data.state import State, conforms, require, shaped
from milcli.data.statistics import ranks
from milcli.preprocessing.encoders.dates import DAY, days_ago

HALF_LIVES = (1 / 32, 1 / 8, 1 / 2)  # of the age of the median bag's oldest row, so that no unit of time is assumed
MOST_CATEGORIES, MOST_PARAMETERS = 40, 60
MOST_NUMBERS = 100  # more are an embedding or a spectrum, whose columns mean little one by one
LONG_TABLE = 0.5  # of the variance of a number's ranks, which its parameter explains
FEWEST_BAGS = 5  # that have a category or a parameter, for it to be summed up
MOST_VALUES, NARROWEST = 1 << 25, 64  # in all the bags' summaries, and in one bag's
CHUNK = 1 << 20  # rows, or values of the summaries, that are made at a time
SAMPLED_ROWS = 1 << 16  # by which a long table is recognised
LARGEST = 1e30
RECENCY = "days since the last row"

_FORM = {
    "date": str,
    "half_lives": [float],
    "reach": (None, float),
    "series": [{"number": str, "category": str, "values": [str]}],
    "fill": np.ndarray,
}


@dataclass(frozen=True)
class Series:
    """The rows, or one of their numbers: all together, or for each of the `values` of a category."""

    number: str = ""
    category: str = ""
    values: tuple[str, ...] = ()


class _Rows(NamedTuple):
    """The rows of some bags, each with the slot that it is summed up in."""

    slots: Array
    size: int  # the number of slots
    ages: Array  # in days

    def sum(self, values: Array | None = None) -> Array:
        return np.bincount(self.slots, values, self.size).astype(float)

    def mean(self, values: Array, weights: Array | None = None) -> Array:
        """Each slot's weighted mean, or NaN if it has no row."""
        with np.errstate(invalid="ignore"):
            return self.sum(values if weights is None else values * weights) / self.sum(weights)

    def least(self, values: Array) -> Array:
        found = np.full(self.size, np.nan)
        np.fmin.at(found, self.slots, values)
        return found

    def where(self, kept: Array) -> "_Rows":
        return _Rows(self.slots[kept], self.size, self.ages[kept])


@dataclass(frozen=True, eq=False)
class History:
    date: str  # the column that dates a row; empty for a long table without dates
    half_lives: tuple[float, ...]  # in days
    reach: float | None  # the most days before its cutoff that any training row lay
    series: tuple[Series, ...]
    fill: Array  # (summaries,): training's medians, for the summaries that a bag has no row for

    @classmethod
    def fit(cls, dataset: Dataset) -> "History | None":
        """Chooses the summaries, from bags that all have rows. None if there are no dates and no parameters."""
        date = dataset.schema.find("date")
        series = _series_of(dataset, is_dated=date is not None)
        if not series or (dataset.sizes.max() == 1 and dataset.cutoffs is None):
            return None
        history = cls._timed(dataset, date.name) if date else cls("", (), None, (), np.zeros(0))
        for each in series:
            wider = replace(history, series=(*history.series, each))
            if len(wider.names) <= max(MOST_VALUES / len(dataset), NARROWEST):
                history = wider
        if not history.series:
            return None
        with catch_warnings(action="ignore"):  # of a summary that no bag has
            return replace(history, fill=np.nan_to_num(np.nanmedian(history._summaries(dataset), axis=0)).astype(float))

    @classmethod
    def _timed(cls, dataset: Dataset, date: str) -> "History":
        ages = days_ago(dataset.columns[date].cells(), dataset)
        oldest = np.nan_to_num(np.fmax.reduceat(ages, dataset.offsets[:-1]))
        span = float(np.median(oldest[oldest > 0])) if oldest.any() else 1.0
        reach = None if dataset.cutoffs is None else float(oldest.max())
        return cls(date, tuple(span * share for share in HALF_LIVES), reach, (), np.zeros(0))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each summary, in the user's terms."""
        nothing, names = _Rows(np.zeros(0, int), 1, np.zeros(0)), []
        for series in self.series:
            labels = [label for label, _ in self._statistics(series, nothing, np.zeros(0), nothing)]
            subjects = [f"{series.category}={value or '(blank)'}" for value in series.values] or ["rows"]
            if series.number:
                subjects = [f"{series.number} where {each}" for each in subjects] if series.values else [series.number]
            names += [label.replace("{}", subject) for label in labels for subject in subjects]
        return tuple(names)

    def within_reach(self, dataset: Dataset) -> Dataset:
        """Without the rows that are older than any in training, so that counts and sums mean what they meant there."""
        if self.reach is None or dataset.cutoffs is None or self.date not in dataset.columns:
            return dataset
        return dataset.with_only_rows(~(self._ages(dataset) > self.reach))

    def transform(self, dataset: Dataset) -> Array:
        """(bags, summaries), with no NaN. The dataset has the features of training."""
        summaries = self._summaries(dataset)
        return np.where(np.isnan(summaries), self.fill.astype(np.float32), summaries)

    def state(self) -> State:
        series = [asdict(each) | {"values": list(each.values)} for each in self.series]
        return asdict(self) | {"half_lives": list(self.half_lives), "series": series}

    @classmethod
    def from_state(cls, state: State, schema: Schema) -> "History":
        """Raises a ValueError unless the state is valid, and fits the schema's features."""
        kinds = {each.name: each.kind for each in schema.features}
        require(conforms(state, _FORM) and all(days > 0 for days in state["half_lives"]))
        series = tuple(Series(each["number"], each["category"], tuple(each["values"])) for each in state["series"])
        wanted = [(state["date"], "date"), *((each.category, "category") for each in series)]
        require(all(kinds.get(name) == kind for name, kind in wanted if name))
        require(all(kinds.get(each.number) in ("number", "date") for each in series if each.number))
        require(series and all(bool(each.category) == bool(each.values) for each in series))
        history = cls(state["date"], tuple(state["half_lives"]), state["reach"], series, state["fill"])
        shaped(history.fill, len(history.names))
        return history

    def _ages(self, dataset: Dataset) -> Array:
        if not self.date:
            return np.zeros(len(dataset.instances))
        return days_ago(dataset.columns[self.date].cells(), dataset)

    def _summaries(self, dataset: Dataset) -> Array:
        work = np.cumsum(dataset.sizes + len(self.names)) // CHUNK
        cuts = [0, *(np.flatnonzero(np.diff(work)) + 1), len(dataset)]
        return np.concatenate([self._of_chunk(dataset.take(np.arange(*ends))) for ends in pairwise(cuts)])

    def _of_chunk(self, dataset: Dataset) -> Array:
        """The summaries of some bags, in single precision, in which the order of a sum leaves no trace."""
        owners = np.arange(len(dataset)).repeat(dataset.sizes)
        ages, is_real = self._ages(dataset), ~dataset.marked("empty")[owners]
        ages = np.where(np.isnan(ages), np.nan_to_num(np.fmax.reduceat(ages, dataset.offsets[:-1]))[owners], ages)
        numbers = dataset.cells(np.arange(len(owners)), [each.number for each in self.series if each.number])
        every, parts = _Rows(owners, len(dataset), ages).where(is_real), []
        for series in self.series:
            values: Array = numbers[series.number] if series.number else np.zeros(len(owners))
            if values.dtype.kind == "M":
                values = (values - dataset.columns[self.date].cells()) / DAY
            width = len(series.values) or 1
            codes = _codes(dataset.columns[series.category], series.values) if series.values else np.zeros_like(owners)
            kept = is_real & (codes >= 0) & ~np.isnan(values)
            rows = _Rows(owners * width + codes, len(dataset) * width, ages).where(kept)
            statistics = self._statistics(series, rows, values[kept].astype(float), every)
            parts += [each.reshape(len(dataset), width) for _, each in statistics]
        return np.hstack(parts).clip(-LARGEST, LARGEST).astype(np.float32)

    def _statistics(self, series: Series, rows: _Rows, values: Array, every: _Rows) -> Iterator[tuple[str, Array]]:
        """The series' summaries.

        Each with its name, in which {} stands for the series. `every` has all rows, with a slot for each bag.
        """
        if series.number:
            yield from _moments(rows, values)
            yield from self._course(rows, values, with_sums=not series.category) if self.date else ()
            return
        yield "count of {}", rows.sum()
        if series.category:
            yield "share of {}", rows.sum() / np.maximum(every.sum(), 1).repeat(rows.size // every.size)
        if not self.date:
            return
        for days in self.half_lives:
            yield f"count of {{}} {_lately(days)}", rows.sum(0.5 ** (rows.ages / days))
        newest = rows.least(rows.ages)
        never = self.reach or self.half_lives[-1] * 4
        yield "days since the last {}" if series.category else RECENCY, np.nan_to_num(newest, nan=never)
        if series.category:
            yield "whether {} came last", 1.0 * (newest == every.least(every.ages).repeat(rows.size // every.size))
        else:
            yield "days since the first row", -rows.least(-rows.ages)
            yield from _gaps(rows)

    def _course(self, rows: _Rows, values: Array, with_sums: bool) -> Iterator[tuple[str, Array]]:
        behind = rows.ages - rows.least(rows.ages)[rows.slots]  # the days before the newest value
        last, mean = rows.mean(values, behind == 0), rows.mean(values)
        yield "last {}", last
        yield "first {}", rows.mean(values, behind == -rows.least(-behind)[rows.slots])
        yield "last less mean {}", _rounded(last) - _rounded(mean)
        later = rows.mean(behind)[rows.slots] - behind
        change = rows.mean((values - rows.least(values)[rows.slots]) * later)
        yield "trend of {}", _without_noise(change / np.sqrt(np.maximum(rows.mean(later**2), 1e-300)), mean)
        for days in self.half_lives:
            yield f"mean {{}} {_lately(days)}", rows.mean(values, 0.5 ** (behind / days))
            if with_sums:
                yield f"sum of {{}} {_lately(days)}", rows.sum(values * 0.5 ** (rows.ages / days))


def _moments(rows: _Rows, values: Array) -> Iterator[tuple[str, Array]]:
    values = values.clip(-LARGEST, LARGEST)
    mean, size = rows.mean(values), rows.mean(np.abs(values))
    yield "mean {}", _without_noise(mean, size)
    yield "lowest {}", rows.least(values)
    yield "highest {}", -rows.least(-values)
    yield "spread of {}", _without_noise(np.sqrt(rows.mean((values - mean[rows.slots]) ** 2)), size)
    yield "sum of {}", _without_noise(rows.sum(values), size)


def _gaps(rows: _Rows) -> Iterator[tuple[str, Array]]:
    """Statistics of the gaps between the different dates of a bag."""
    order = np.lexsort([rows.ages, rows.slots])
    slots, ages = rows.slots[order], rows.ages[order]
    is_gap = (np.diff(slots) == 0) & (np.diff(ages) > 0)
    gaps, days = _Rows(slots[:-1], rows.size, ages[:-1]).where(is_gap), np.diff(ages)[is_gap]
    yield "count of different dates", gaps.sum() + (rows.sum() > 0)
    yield "mean gap between {}", gaps.mean(days)
    yield "shortest gap between {}", gaps.least(days)
    yield "longest gap between {}", -gaps.least(-days)
    yield "last gap between {}", gaps.mean(days, gaps.ages == gaps.least(gaps.ages)[gaps.slots])


def _rounded(values: Array) -> Array:
    return values.clip(-LARGEST, LARGEST).astype(np.float32).astype(float)


def _without_noise(values: Array, size: Array) -> Array:
    """Sets rounding errors to 0, so that the order of a sum does not matter."""
    return np.where(np.abs(values) < 1e-10 * np.abs(size), 0, values)


def _lately(days: float) -> str:
    half_life = f"{days:,.0f} days" if days >= 10 else f"{days:.2g} days" if days >= 1 else f"{24 * days:.2g} hours"
    return f"lately (half-life {half_life})"


def _codes(column: Column, values: tuple[str, ...]) -> Array:
    """Each row's position among the values, or -1."""
    return np.fromiter(map(finder(values), column.distinct), int)[column.codes]


def _series_of(dataset: Dataset, is_dated: bool) -> list[Series]:
    """What to sum up, the most general first. With very many bags, the last ones are left out."""
    fields = [each for each in dataset.schema.features if each.role != "date"]
    numbers = [] if dataset.instances.sparse or len(dataset.numbers) > MOST_NUMBERS else list(dataset.numbers)
    common = {each.name: _commonest(dataset, each.name) for each in fields if each.kind == "category"}
    common = {name: values for name, values in common.items() if len(values) > 1}
    parameters = {name: values for name, values in common.items() if len(values) <= MOST_PARAMETERS}
    by_parameter = list(_by_parameter(dataset, numbers, parameters))
    if not is_dated:
        used = dict.fromkeys(each.category for each in by_parameter)
        return [*by_parameter, *(Series("", name, common[name]) for name in used)]
    numbers += [each.name for each in fields if each.kind == "date"]
    counted = [Series("", name, values[:MOST_CATEGORIES]) for name, values in common.items()]
    return [Series(), *map(Series, numbers), *by_parameter, *counted]


def _commonest(dataset: Dataset, name: str) -> tuple[str, ...]:
    """The categories that several bags have, by their number of rows."""
    column = dataset.columns[name]
    owners = np.arange(len(dataset)).repeat(dataset.sizes)
    pairs = np.sort(column.codes * np.int64(len(dataset)) + owners)
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    is_common = np.bincount(pairs // len(dataset), minlength=len(column.distinct)) >= min(FEWEST_BAGS, len(dataset))
    ranked = sorted(zip((-column.counts()[is_common]).tolist(), column.distinct[is_common], strict=True))
    return tuple(dict.fromkeys(usual_spellings(text for _, text in ranked).values()))


def _by_parameter(dataset: Dataset, numbers: list[str], parameters: dict[str, tuple[str, ...]]) -> Iterator[Series]:
    """The numbers that are in another unit, or of another thing, for each value of a category that varies in a bag."""
    if not numbers or not parameters:
        return
    rows = np.arange(0, len(dataset.instances), 1 + len(dataset.instances) // SAMPLED_ROWS)
    codes = {name: _codes(dataset.columns[name], values) + 1 for name, values in parameters.items()}
    firsts = dataset.offsets[:-1].repeat(dataset.sizes)
    codes = {name: each[rows] for name, each in codes.items() if (each != each[firsts]).any()}
    for number, values in dataset.cells(rows, numbers).items() if codes else ():
        known = ~np.isnan(values)
        ranked = ranks(values[known]) - (known.sum() + 1) / 2
        explained = {
            name: float((np.bincount(each[known], ranked) ** 2 / np.maximum(np.bincount(each[known]), 1)).sum())
            for name, each in codes.items()
        }
        name = max(explained, key=explained.__getitem__)
        if explained[name] > LONG_TABLE * (ranked**2).sum():
            yield Series(number, name, parameters[name])
