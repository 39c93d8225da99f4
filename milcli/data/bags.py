"""Bags of instances whose features are all numbers, as methods take them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from milcli.data.arrays import Array, Matrix, segments_in, texts, widened
from milcli.data.dataset import Dataset, Grouped
from milcli.data.encoding import Encoding
from milcli.data.instances import InMemory
from milcli.data.labels import spelled
from milcli.errors import InputError

LARGE_BAG = 1 << 16  # values; such a bag is worked on by itself, and at its own precision
CHUNK = 1 << 20  # values of small bags that are worked on together
HELD_BAG = 1 << 23  # values; a larger bag is never held whole


class Block(NamedTuple):
    """Consecutive instances, of one or more bags. The first and the last of those may go on outside it."""

    values: Matrix  # (rows, columns)
    rows: slice
    bags: slice
    offsets: Array  # of those bags, within `values`


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Bags(Grouped):
    """A sequence of matrices of numbers, one per bag.

    Where one row gave several instances, the instance table's `source_row` is that row's position in its bag.
    """

    encoding: Encoding
    covariates: Matrix | None = None  # (bags, k), dense or sparse and with no NaN: numbers that describe a whole bag
    origin: Dataset | None = None  # what these were encoded from; the bag table's `origin` has their positions in it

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
        """One name per column of the matrices."""
        return self.encoding.columns

    @property
    def labels(self) -> Array | None:
        """The bags' labels, as text."""
        return texts(map(spelled, self.bag_table["label"])) if "label" in self.bag_table else None

    @property
    def instance_labels(self) -> Array | None:
        return self.instance_table.get("instance_label")

    def covariates_of_width(self, width: int) -> Matrix:
        if self.covariates is None or self.covariates.shape[1] != width:
            raise InputError(f"{self.source}: the model was trained with covariates. Give the same ones for each bag.")
        return self.covariates

    def take(self, chosen: Array) -> Self:
        return replace(super().take(chosen), covariates=None if self.covariates is None else self.covariates[chosen])

    def dataset_rows(self, rows: Array, dataset: Dataset) -> Array:
        """The row that each of these instances was made from, in a dataset with the same bags."""
        owners, sources = self.bag_of(rows), self.instance_table.get("source_row")
        return dataset.offsets[owners] + (rows - self.offsets[owners] if sources is None else sources[rows])

    def as_dataset(self) -> Dataset:
        """These bags before they were encoded; or, where that is not known, their matrices as plain numbers."""
        if self.origin is None:
            return replace(Dataset(**self.shared_fields()), schema=self.schema.with_numbers(self.features))
        positions = self.bag_table["origin"]
        dataset = self.origin if np.array_equal(positions, np.arange(len(self.origin))) else self.origin.take(positions)
        rows = dataset.instance_table if "source_row" in self.instance_table else self.instance_table
        return replace(dataset, bag_table=self.bag_table, instance_table=rows, source=self.source)

    def bare(self) -> "Bags":
        """Without the columns that describe instances, which training must never see."""
        return replace(self, instance_table={}, others={}, origin=None)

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
