"""The user's features, and the columns of numbers that stand for them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from milcli.data.arrays import Array

Kind = str  # "number", or the kind of an encoder


@dataclass(frozen=True)
class Feature:
    """One of the user's columns. It becomes one column of numbers, or one for each of its `categories`."""

    name: str
    kind: Kind = "number"
    categories: tuple[str, ...] = ()  # "" is a blank; for other kinds, the words, fragments or axes that are counted
    spelling: str = field(default="", compare=False)  # what training's file settled: "day-first", or a currency

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(f"{self.name}={category}" for category in self.categories) or (self.name,)


@dataclass(frozen=True)
class Encoding:
    features: tuple[Feature, ...]
    covariates: "Encoding | None" = None  # the features of whole bags
    cutoffs: bool = False  # whether each bag has a cutoff, from which its dates count

    @classmethod
    def of_numbers(cls, names: Iterable[str]) -> "Encoding":
        return cls(tuple(map(Feature, names)))

    @classmethod
    def numbered(cls, count: int) -> "Encoding":
        """For features that came without names."""
        return cls.of_numbers(numbered_features(count))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """One a feature."""
        return tuple(feature.name for feature in self.features)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """One name a column of the matrix."""
        return tuple(column for feature in self.features for column in feature.columns)

    @cached_property
    def feature_of(self) -> Array:
        """For each column, the number of its feature."""
        return np.repeat(np.arange(len(self.features)), [len(feature.columns) for feature in self.features])


def numbered_features(count: int) -> tuple[str, ...]:
    return tuple(f"f{position + 1}" for position in range(count))
