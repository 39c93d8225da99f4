"""Bags of instances whose features are all numbers, as methods take them."""

from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from milcli.data.arrays import Array, Matrix, segments_in, widened
from milcli.data.dataset import Dataset, Grouped
from milcli.data.encoding import Encoding
from milcli.data.instances import InMemory

LARGE_BAG = 1 << 16  # values; such a bag is worked on by itself, and at its own precision
CHUNK = 1 << 20  # values of small bags that are worked on together
HELD_BAG = 1 << 23  # values; a larger bag is never held whole


class Block(NamedTuple):
    """Consecutive instances, of one or more bags. The first and the last of those may go on outside it."""

    values: Matrix  # (rows, columns)
    rows: slice
    bags: slice
    offsets: Array  # of those bags, within `values`


@dataclass(frozen=True, eq=False, repr=False)
class Bags(Grouped):
    """A sequence of matrices of numbers, one a bag."""

    encoding: Encoding
    _: KW_ONLY
    covariates: Matrix | None = None  # (bags, k), dense or sparse and with no NaN: numbers that describe a whole bag
    source_rows: Array | None = None  # (instances,): where a row gave several, its position in its bag of the dataset
    origin: Dataset | None = None  # what these were encoded from, for as long as their values are unchanged
    origin_bags: Array | None = None  # (bags,): their positions in it

    _OF_BAGS = (*Grouped._OF_BAGS, "covariates", "origin_bags")
    _OF_INSTANCES = (*Grouped._OF_INSTANCES, "source_rows")

    def __getitem__(self, key: Any) -> Any:
        """One bag's matrix; or for a slice, a mask or a list of positions, those bags."""
        if isinstance(key, int | np.integer):
            bag = range(len(self))[key]
            return self.instances.take(np.arange(self.offsets[bag], self.offsets[bag + 1])).astype(float, copy=False)
        return self.take(np.arange(len(self))[key])

    def __iter__(self) -> Iterator[Matrix]:
        return (self[bag] for bag in range(len(self)))

    def __repr__(self) -> str:
        return f"<{len(self)} bags, {len(self.instances)} instances, {len(self.encoding.features)} features>"

    @property
    def shape(self) -> tuple[int]:
        """With this, scikit-learn takes a fold by indexing, which keeps the features' names and the groups."""
        return (len(self),)

    @property
    def features(self) -> tuple[str, ...]:
        """One name a column of the matrices."""
        return self.encoding.columns

    def dataset_rows(self, rows: Array, dataset: Dataset) -> Array:
        """The row that each of these instances was made from, in a dataset with the same bags."""
        owners = self.bag_of(rows)
        within = rows - self.offsets[owners] if self.source_rows is None else self.source_rows[rows]
        return dataset.offsets[owners] + within

    def as_dataset(self) -> Dataset:
        """These bags before they were encoded; or, where that is not known, their matrices as plain numbers."""
        if self.origin is None or self.origin_bags is None:
            return Dataset(features=self.features, **self.shared_fields())
        described = {name: getattr(self, name) for name in (*Grouped._OF_BAGS, "table", "source")}
        if self.source_rows is None:
            described |= {name: getattr(self, name) for name in Grouped._OF_INSTANCES}
        is_whole = np.array_equal(self.origin_bags, np.arange(len(self.origin)))
        return replace(self.origin if is_whole else self.origin.take(self.origin_bags), **described)

    def bare(self) -> "Bags":
        """Without the columns that describe instances, which training must never see."""
        nothing: dict[str, Any] = dict.fromkeys((*self._OF_INSTANCES, "origin", "origin_bags"))
        return replace(self, **nothing)

    def holding(self, matrix: Matrix) -> "Bags":
        """The same bags with other values."""
        return replace(self, instances=InMemory(matrix), origin=None)

    def with_rows(self, matrix: Matrix, offsets: Array) -> "Bags":
        """The same bags with other instances, such as a sample of their own."""
        return replace(self.bare(), instances=InMemory(matrix), offsets=offsets)

    def mapped(self, change: Callable[[Matrix], Matrix]) -> "Bags":
        """A view in which `change` has been applied to the values."""
        return replace(self, instances=self.instances.mapped(change), origin=None)

    def blocks(self, width: int = 0) -> Iterator[Block]:
        """As `Instances.blocks`."""
        for rows, values in self.instances.blocks(width):
            yield Block(values, rows, *segments_in(self.offsets, rows))

    def chunks(self) -> list[Array]:
        """The positions of the bags, cut into runs that can be `loaded`. A large bag is a run by itself."""
        values = self.sizes * self._row_length
        large = values >= LARGE_BAG
        windows = (np.cumsum(values) - values) // CHUNK
        cuts = np.flatnonzero(large[1:] | large[:-1] | (np.diff(windows) > 0)) + 1
        return [np.arange(start, stop) for start, stop in pairwise([0, *cuts, len(self)])]

    def loaded(self) -> "Bags":
        """A chunk, read into memory unless it is one huge bag.

        Small bags come in double precision, in which a result does not depend on a bag's neighbours.
        """
        values = len(self.instances) * self._row_length
        if len(self) == 1 and values >= LARGE_BAG:
            return self if values > HELD_BAG else self.holding(widened(self.instances.matrix()))
        return self.holding(self.instances.matrix().astype(float, copy=False))

    @property
    def _row_length(self) -> int:
        """Sparse rows count as short ones."""
        return min(self.instances.shape[1], 64) if self.instances.sparse else self.instances.shape[1]
