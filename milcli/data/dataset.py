"""Bags as they were read: typed columns that are not yet encoded, and a table with one row a bag."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from milcli.data.arrays import Array, dense, offsets_of, segment_rows
from milcli.data.encoding import Kind
from milcli.data.instances import InMemory, Instances, SideBySide
from milcli.errors import quoted


@dataclass(frozen=True, eq=False)
class Column:
    """A feature that is not a plain number. Each different cell is held once."""

    name: str
    kind: Kind  # that of its encoder
    distinct: Array  # datetime64[us] with NaT, or `str` objects with "" for a blank; not all of them need occur
    codes: Array  # (rows,): positions in `distinct`

    def __len__(self) -> int:
        return len(self.codes)

    def cells(self) -> Array:
        return self.distinct[self.codes]

    def counts(self) -> Array:
        """How often each of `distinct` occurs."""
        return np.bincount(self.codes, minlength=len(self.distinct))

    def take(self, rows: Array | slice) -> "Column":
        return replace(self, codes=self.codes[rows])


@dataclass(frozen=True, eq=False, repr=False)
class Grouped:
    """Stacked rows, the offsets that cut them into bags, and all that is known of either besides the features.

    No bag is empty, and all text is in object arrays of `str`.
    """

    instances: Instances
    offsets: Array  # (bags + 1,): bag i has the rows from offsets[i] up to offsets[i + 1]
    ids: Array  # (bags,)
    _: KW_ONLY
    labels: Array | None = None  # (bags,), with one spelling for each class; ";" joins a bag's several labels
    untested: Array | None = None  # (bags,): of several labels, those that are unknown for the bag, joined by ";"
    groups: Array | None = None  # (bags,)
    members: Array | None = None  # (bags,): where bags were merged, a tuple of their ids
    vacant: Array | None = None  # (bags,): True where the cutoff left no row, and one row stands in for none
    scaffolds: Array | None = None  # (bags,): of molecules; without groups, these are what folds keep together
    table: Mapping[str, Array] = field(default_factory=dict)  # each (bags,): float, datetime64[us] or text
    roles: Mapping[str, str] = field(default_factory=dict)  # the columns of "label", "time", "event" and "cutoff"
    instance_ids: Array | None = None  # (instances,)
    instance_labels: Array | None = None  # (instances,); "" where unknown
    coordinates: Array | None = None  # (instances, 2): x and y
    parts: Array | None = None  # (instances,): where bags were merged, the id of the one that each is from
    lines: Array | None = None  # (instances,): where each stood, if `source` is one file with lines or rows
    source: str = "the data"  # what an error calls these bags

    _OF_BAGS: ClassVar[tuple[str, ...]] = ("ids", "labels", "untested", "groups", "members", "vacant", "scaffolds")
    _OF_INSTANCES: ClassVar[tuple[str, ...]] = ("instance_ids", "instance_labels", "coordinates", "parts", "lines")

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def sizes(self) -> Array:
        return np.diff(self.offsets)

    @property
    def shares(self) -> Array:
        """Each instance's share of its bag."""
        return np.repeat(1 / self.sizes, self.sizes)

    @property
    def fold_groups(self) -> Array | None:
        return self.scaffolds if self.groups is None else self.groups

    @property
    def cutoffs(self) -> Array | None:
        return self.table[self.roles["cutoff"]] if "cutoff" in self.roles else None

    def instance_names(self, rows: Array) -> Array:
        """These instances' ids, or else their positions in their bags, from 0."""
        if self.instance_ids is not None:
            return self.instance_ids[rows]
        return rows - self.offsets[self.bag_of(rows)]

    def bag_of(self, rows: Array) -> Array:
        return np.searchsorted(self.offsets, rows, side="right") - 1

    def place(self, row: int) -> str:
        """Where a user finds this instance."""
        bag = self.bag_of(np.array([row]))[0]
        if self.lines is not None:
            return f"{self.source}, line {self.lines[row]} (bag {quoted(self.ids[bag])})"
        return f"{self.source}, bag {quoted(self.ids[bag])}, row {row - self.offsets[bag] + 1}"

    def take(self, chosen: Array) -> Self:
        """A view of the bags at these positions, in this order."""
        sizes = self.offsets[chosen + 1] - self.offsets[chosen]
        columns = self._indexed(self._OF_BAGS, chosen)
        if any(getattr(self, name) is not None for name in self._OF_INSTANCES):
            columns |= self.details_of(segment_rows(self.offsets, chosen))
        table = {name: column[chosen] for name, column in self.table.items()}
        instances = self.instances.segments(self.offsets[chosen], sizes)
        return replace(self, instances=instances, offsets=offsets_of(sizes), table=table, **columns)

    def details_of(self, rows: Array) -> dict[str, Any]:
        """The fields that describe instances, for these rows."""
        return self._indexed(self._OF_INSTANCES, rows)

    def shared_fields(self) -> dict[str, Any]:
        """The fields that a dataset and its bags both have."""
        return {each.name: getattr(self, each.name) for each in fields(Grouped)}

    def _indexed(self, names: tuple[str, ...], index: Array) -> dict[str, Any]:
        return {name: column[index] for name in names if (column := getattr(self, name)) is not None}


@dataclass(frozen=True, eq=False, repr=False)
class Dataset(Grouped):
    """What reading gives. `instances` holds the features that are plain numbers, of which there may be none."""

    features: tuple[str, ...]  # all of them, in the file's order
    _: KW_ONLY
    columns: Mapping[str, Column] = field(default_factory=dict)  # the features that are not plain numbers
    spellings: Mapping[str, str] = field(default_factory=dict)  # by feature, as `Feature.spelling`
    covariates: "Dataset | None" = None  # the same bags with one row each, whose features describe the whole bag
    layout: Mapping[str, Any] = field(default_factory=dict)  # the options that it was read with, which a model keeps
    late_rows: int = 0  # how many were left out when it was read, since they came after their bag's cutoff

    def __repr__(self) -> str:
        return f"<a dataset of {len(self)} bags, {len(self.instances)} rows, {len(self.features)} features>"

    @cached_property
    def numbers(self) -> tuple[str, ...]:
        """One name a column of `instances`."""
        return tuple(name for name in self.features if name not in self.columns)

    def take(self, chosen: Array) -> Self:
        rows = segment_rows(self.offsets, chosen) if self.columns else chosen
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(
            super().take(chosen), columns=columns, covariates=self.covariates and self.covariates.take(chosen)
        )

    def as_dataset(self) -> "Dataset":
        return self

    def without(self, names: Collection[str]) -> "Dataset":
        """Without these features and covariates."""
        kept = np.array([column for column, name in enumerate(self.numbers) if name not in names], int)
        instances = self.instances if len(kept) == len(self.numbers) else SideBySide([self.instances], kept)
        covariates = None if self.covariates is None else self.covariates.without(names)
        return replace(
            self,
            instances=InMemory(instances.matrix()) if isinstance(self.instances, InMemory) else instances,
            features=tuple(name for name in self.features if name not in names),
            columns={name: column for name, column in self.columns.items() if name not in names},
            covariates=covariates if covariates is not None and covariates.features else None,
        )

    def cells(self, rows: Array, names: Sequence[str] | None = None) -> dict[str, Array]:
        """These rows as the user gave them: for each feature, or each of `names`, its numbers, dates or text."""
        names = self.features if names is None else names
        chosen = set(names)
        positions = [position for position, name in enumerate(self.numbers) if name in chosen]
        numbers = iter(dense(self.instances.take(rows)[:, positions]).T)
        found = {self.numbers[position]: next(numbers) for position in positions}
        return {name: found[name] if name in found else self.columns[name].take(rows).cells() for name in names}
