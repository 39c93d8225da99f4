"""Surveyed values -> the columns of numbers that an `Encoding` describes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from milcli.data.arrays import Array, offsets_of
from milcli.data.encoding import Encoding, Feature
from milcli.io.dates import DAY
from milcli.io.survey import WORD


@dataclass(frozen=True)
class Category:
    categories: tuple[str, ...]
    values: Array  # all that the column holds, sorted, with NaN last
    positions: Array  # of each of those among the categories

    @classmethod
    def of(cls, texts: Mapping[float, str], has_blanks: bool) -> "Category":
        values = sorted(texts)
        cells = [texts[value] for value in values] + [""] * has_blanks
        categories = tuple(sorted(set(cells)))
        position_of = {category: position for position, category in enumerate(categories)}
        return cls(categories, np.array([*values, np.nan]), np.array([position_of[cell] for cell in cells]))

    def encode(self, cells: Array, bags: Array) -> Array:
        one_hot: Array = self.positions[np.searchsorted(self.values, cells), None] == np.arange(len(self.categories))
        return one_hot


@dataclass(frozen=True)
class Date:
    latest: Array  # (bags,): microseconds since 1970

    def encode(self, cells: Array, bags: Array) -> Array:
        days: Array = np.where(cells < np.float64(WORD), self.latest[bags] - cells, np.nan)[:, None] / DAY
        return days


@dataclass(frozen=True)
class WordyNumber:
    """Numbers among which some words, such as `true`, have a value."""

    meanings: Mapping[float, float]  # by stand-in

    def encode(self, cells: Array, bags: Array) -> Array:
        numbers = cells.astype(float)
        for stand_in, meaning in self.meanings.items():
            numbers[numbers == stand_in] = meaning
        return numbers[:, None]


@dataclass(frozen=True)
class Encoder:
    names: Sequence[str]
    rules: Mapping[int, Category | Date | WordyNumber]  # by feature; the others are plain numbers
    dtype: np.dtype[Any]

    @cached_property
    def encoding(self) -> Encoding:
        features = list(map(Feature, self.names))
        for column, rule in self.rules.items():
            if isinstance(rule, Category):
                features[column] = Feature(self.names[column], "category", rule.categories)
            elif isinstance(rule, Date):
                features[column] = Feature(self.names[column], "date")
        return Encoding(tuple(features))

    @cached_property
    def _offsets(self) -> Array:
        return offsets_of([len(feature.columns) for feature in self.encoding.features])

    @property
    def latest(self) -> dict[str, Array]:
        return {self.names[column]: rule.latest for column, rule in self.rules.items() if isinstance(rule, Date)}

    def encode(self, values: Array, bags: Array) -> Array:
        """(rows, features), and the number of each row's bag -> (rows, columns)."""
        offsets = self._offsets
        encoded = np.empty((len(values), offsets[-1]), self.dtype)
        plain = np.setdiff1d(np.arange(len(self.names)), list(self.rules))
        encoded[:, offsets[plain]] = values[:, plain]
        for column, rule in self.rules.items():
            encoded[:, offsets[column] : offsets[column + 1]] = rule.encode(values[:, column], bags)
        return encoded
