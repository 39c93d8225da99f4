"""Dates: how long ago each was, since a calendar date says nothing that holds next month."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from milcli.data.dataset import Column, Dataset
from milcli.data.state import State, require
from milcli.preprocessing.encoders.encoder import Encoded, Encoder


@dataclass(frozen=True)
class DateEncoder(Encoder):
    """The days before the bag's cutoff, or else before its latest date."""

    kind = "date"

    @classmethod
    def fit(cls, column: Column, dataset: Dataset, options: Mapping[str, Any]) -> Self:
        return cls()

    def transform(self, column: Column, dataset: Dataset) -> Encoded:
        times = column.cells()
        ends = np.fmax.reduceat(times, dataset.offsets[:-1]) if dataset.cutoffs is None else dataset.cutoffs
        return Encoded(((ends.repeat(dataset.sizes) - times) / np.timedelta64(1, "D"))[:, None])

    def state(self) -> State:
        return {}

    @classmethod
    def from_state(cls, state: State) -> Self:
        require(not state)
        return cls()
