"""The user's features, and the columns of numbers that stand for them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from milcli.data.arrays import Array

TABLE_KINDS = {"number", "category", "date", "gap"}  # the kinds of feature that are not raw data


@dataclass(frozen=True)
class Feature:
    """One of the user's columns. It becomes one column of numbers, or one for each of its `categories`."""

    name: str
    kind: str = "number"  # or that of an encoder
    categories: tuple[str, ...] = ()  # "" is a blank; for other kinds, the words, fragments or axes that are counted

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(f"{self.name}={category}" for category in self.categories) or (self.name,)


@dataclass(frozen=True)
class Encoding:
    features: tuple[Feature, ...]
    covariates: "Encoding | None" = None  # the features of whole bags

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The name of each feature."""
        return tuple(feature.name for feature in self.features)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """One name per column of the matrix."""
        return tuple(column for feature in self.features for column in feature.columns)

    @cached_property
    def feature_of(self) -> Array:
        """For each column, the number of its feature."""
        return np.repeat(np.arange(len(self.features)), [len(feature.columns) for feature in self.features])

    @cached_property
    def kinds(self) -> Array:
        """For each column, the kind of its feature."""
        return np.array([feature.kind for feature in self.features])[self.feature_of]

    def with_gaps(self, columns: Iterable[int]) -> "Encoding":
        """With a further column for each of these, which says whether its value was missing."""
        marks = (Feature(self.features[self.feature_of[column]].name, "gap", ("missing",)) for column in columns)
        return Encoding((*self.features, *marks), self.covariates)
