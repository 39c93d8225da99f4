"""Dates: how long ago each was, since a calendar date says nothing that holds next month."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from milcli.data.arrays import Array
from milcli.data.dataset import Column, Dataset
from milcli.data.state import State, conforms, require
from milcli.preprocessing.encoders.encoder import Encoded, Encoder

DAY = np.timedelta64(1, "D")
LONG_AGO = 5 * 365  # days; among dates so far apart, such as births, a month more or less changes little
CALENDAR = ("weekday", "hour (sine)", "hour (cosine)")


@dataclass(frozen=True)
class DateEncoder(Encoder):
    """The days before the bag's cutoff. The date of a row also gives its weekday and its hour."""

    kind = "date"
    until: str = "own"  # without cutoffs, days count to the bag's latest `own` date, that of its `rows`, or `1970`
    calendar: int = 0  # how many of CALENDAR it gives

    @property
    def columns(self) -> tuple[str, ...]:
        return ("days ago", *CALENDAR[: self.calendar]) if self.calendar else ()

    @classmethod
    def fit(cls, column: Column, dataset: Dataset, options: Mapping[str, Any]) -> Self:
        dates, of_rows = column.cells(), dataset.schema.find("date")
        if of_rows and of_rows.name == column.name:
            is_timed = bool(np.nanmax(day_parts(dates), initial=0) > np.nanmin(day_parts(dates), initial=1))
            return cls("own", len(CALENDAR) if is_timed else 1)
        if of_rows:
            return cls("rows")
        is_one_a_bag = not np.nanmax(days_ago(dates, dataset.with_columns(cutoff=None)), initial=0)
        spread = (np.fmax.reduce(dates) - np.fmin.reduce(dates)) / DAY
        return cls("1970" if is_one_a_bag and spread > LONG_AGO else "own")

    def transform(self, column: Column, dataset: Dataset) -> Encoded:
        dates, of_rows = column.cells(), dataset.schema.find("date")
        if self.until == "1970" and dataset.cutoffs is None:
            dataset = dataset.with_columns(cutoff=np.zeros(len(dataset), dates.dtype))
        latest = dataset.columns[of_rows.name].cells() if self.until == "rows" and of_rows else dates
        angles = 2 * np.pi * day_parts(dates)
        columns = days_ago(dates, dataset, latest), weekdays(dates), np.sin(angles), np.cos(angles)
        return Encoded(np.column_stack(columns[: 1 + self.calendar]))

    def state(self) -> State:
        return asdict(self)

    @classmethod
    def from_state(cls, state: State) -> Self:
        require(conforms(state, {"until": str, "calendar": int}))
        require(state["until"] in ("own", "rows", "1970") and 0 <= state["calendar"] <= len(CALENDAR))
        return cls(**state)


def days_ago(dates: Array, dataset: Dataset, latest: Array | None = None) -> Array:
    """For each row, the days until its bag's cutoff, or else until the last of its bag's `latest` or `dates`."""
    ends = dataset.cutoffs
    if ends is None:
        ends = np.fmax.reduceat(dates if latest is None else latest, dataset.offsets[:-1])
    return (ends.repeat(dataset.sizes) - dates) / DAY


def weekdays(dates: Array) -> Array:
    """From 0 for Monday to 6 for Sunday."""
    return (dates.astype("M8[D]") - np.datetime64("1970-01-05")) / DAY % 7


def day_parts(dates: Array) -> Array:
    """The time of day, from 0 to 1."""
    return (dates - dates.astype("M8[D]")) / DAY
