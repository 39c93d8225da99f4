"""Bags of instances: stacked rows, the offsets that cut them into bags, and the columns that are not features."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from milcli.data.arrays import Array, Matrix, offsets_of, segment_rows, segments_in, widened
from milcli.data.encoding import Encoding
from milcli.data.instances import InMemory, Instances
from milcli.errors import quoted

LARGE_BAG = 1 << 16  # values; such a bag is worked on by itself, and at its own precision
CHUNK = 1 << 20  # values of small bags that are worked on together
HELD_BAG = 1 << 23  # values; a larger bag is never held whole

_OF_BAGS = ("ids", "labels", "groups", "covariates")
_OF_INSTANCES = ("instance_ids", "instance_labels", "coordinates", "parts", "lines")


class Block(NamedTuple):
    """Consecutive instances, of one or more bags. The first and the last of those may go on outside it."""

    values: Matrix  # (rows, columns)
    rows: slice
    bags: slice
    offsets: Array  # of those bags, within `values`


@dataclass(frozen=True, eq=False, repr=False)
class Bags:
    """A sequence of matrices, one a bag. No bag is empty, and all text is in object arrays of `str`."""

    instances: Instances
    offsets: Array  # (bags + 1,): bag i has the rows from offsets[i] up to offsets[i + 1]
    ids: Array  # (bags,)
    encoding: Encoding
    labels: Array | None = None  # (bags,), with one spelling for each class; ";" joins a bag's several labels
    groups: Array | None = None  # (bags,)
    covariates: Matrix | None = None  # (bags, any): numbers that describe a whole bag
    instance_ids: Array | None = None  # (instances,)
    instance_labels: Array | None = None  # (instances,); "" where unknown
    coordinates: Array | None = None  # (instances, 2): x and y
    parts: Array | None = None  # (instances,): where bags were merged, the id of the one that each is from
    lines: Array | None = None  # (instances,): where each stood, if `source` is one file with lines or rows
    source: str = "the data"  # what an error calls these bags

    def __len__(self) -> int:
        return len(self.ids)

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

    @property
    def sizes(self) -> Array:
        return np.diff(self.offsets)

    @property
    def shares(self) -> Array:
        """Each instance's share of its bag."""
        return np.repeat(1 / self.sizes, self.sizes)

    def instance_names(self, rows: Array) -> Array:
        """These instances' ids, or else their positions in their bags, from 0."""
        if self.instance_ids is not None:
            names: Array = self.instance_ids[rows]
            return names
        positions: Array = rows - self.offsets[self.bag_of(rows)]
        return positions

    def bag_of(self, rows: Array) -> Array:
        return np.searchsorted(self.offsets, rows, side="right") - 1

    def place(self, row: int) -> str:
        """Where a user finds this instance."""
        bag = self.bag_of(np.array([row]))[0]
        if self.lines is not None:
            return f"{self.source}, line {self.lines[row]} (bag {quoted(self.ids[bag])})"
        return f"{self.source}, bag {quoted(self.ids[bag])}, row {row - self.offsets[bag] + 1}"

    def take(self, chosen: Array) -> "Bags":
        """A view of the bags at these positions, in this order."""
        sizes = self.offsets[chosen + 1] - self.offsets[chosen]
        columns = self._columns(_OF_BAGS, chosen)
        if any(getattr(self, name) is not None for name in _OF_INSTANCES):
            columns |= self._columns(_OF_INSTANCES, segment_rows(self.offsets, chosen))
        instances = self.instances.segments(self.offsets[chosen], sizes)
        return replace(self, instances=instances, offsets=offsets_of(sizes), **columns)

    def bare(self) -> "Bags":
        """Without the columns that describe instances, which training must never see."""
        nothing: dict[str, Any] = dict.fromkeys(_OF_INSTANCES)
        return replace(self, **nothing)

    def holding(self, matrix: Matrix) -> "Bags":
        """The same bags with other values."""
        return replace(self, instances=InMemory(matrix))

    def with_rows(self, matrix: Matrix, offsets: Array) -> "Bags":
        """The same bags with other instances, such as a sample of their own."""
        return replace(self.bare(), instances=InMemory(matrix), offsets=offsets)

    def mapped(self, change: Callable[[Matrix], Matrix]) -> "Bags":
        """A view in which `change` has been applied to the values."""
        return replace(self, instances=self.instances.mapped(change))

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

    def _columns(self, names: tuple[str, ...], index: Array) -> dict[str, Any]:
        return {name: column[index] for name in names if (column := getattr(self, name)) is not None}
