"""Bags as they were read: a table of bags, a table of instances, and features that are not yet encoded."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from milcli.data.arrays import Array, dense, offsets_of, segment_rows
from milcli.data.instances import InMemory, Instances, SideBySide
from milcli.data.schema import FEATURE_ROLES, Schema
from milcli.errors import Place, quoted

Table = Mapping[str, Array]  # columns of one length. Text is in object arrays of `str`, with "" for a blank.


class Unmatched(NamedTuple):
    """The bags of a label table that have no file."""

    source: str
    labels: Mapping[str, str]  # of all its bags, by id
    ids: set[str]


@dataclass(frozen=True, eq=False)
class Column:
    """A feature that is not a plain number. Each different cell is held once."""

    name: str
    kind: str  # that of its encoder
    distinct: Array  # datetime64[us] with NaT, or text; not all of them need occur
    codes: Array  # (rows,): positions in `distinct`
    code_page: str = ""  # the encoding of its file, if that had to be guessed

    def __len__(self) -> int:
        return len(self.codes)

    def cells(self) -> Array:
        return self.distinct[self.codes]

    def counts(self) -> Array:
        """How often each of `distinct` occurs."""
        return np.bincount(self.codes, minlength=len(self.distinct))

    def take(self, rows: Array | slice) -> "Column":
        return replace(self, codes=self.codes[rows])

    def compacted(self) -> "Column":
        """With only the distinct cells that occur, since an encoder works on every one."""
        used, codes = np.unique(self.codes, return_inverse=True)
        return replace(self, distinct=self.distinct[used], codes=codes)


@dataclass(frozen=True, eq=False, repr=False)
class Grouped:
    """Stacked instances, the offsets that cut them into bags, and a table for each. Every bag has an instance.

    `bag_table` has the column `bag`, with the ids, and any of these:

        label      text for a class, a float for a number, or a `LabelSet`
        time       with `event`, which is 1 or 0: the outcome for survival
        group      bags that no fold may part
        scaffold   of a molecule; without groups, these are what folds keep together
        structure  a digest of its molecules, with their stereochemistry
        members    where bags were merged, a tuple of their ids
        cutoff     the last date that may be used; an id may have a bag for each of several
        recurs     True throughout, where some id has several cutoffs
        split      the side or the fold that the data itself gives a bag
        empty      True where the bag has no row, and one row stands in, whose values are not used
        absent     True where the label table lists the id, and the data has no row for it at any date
        skipped    True where the bag could not be read, and only keeps its place in the output

    `instance_table` has any of these:

        instance, instance_label
        coordinates   (instances, 2): x and y
        part          where bags were merged, the id of the one that the instance is from
        line          where it stood, if `source` is one file with lines or rows
    """

    instances: Instances
    offsets: Array  # (bags + 1,): bag i has the rows from offsets[i] up to offsets[i + 1]
    bag_table: Table
    schema: Schema
    _: KW_ONLY
    instance_table: Table = field(default_factory=dict)
    others: Table = field(default_factory=dict)  # the user's further columns with one value per bag, as text
    source: str = "the data"  # what an error calls these bags

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def ids(self) -> Array:
        return self.bag_table["bag"]

    @property
    def groups(self) -> Array | None:
        return self.bag_table.get("group")

    @property
    def fold_groups(self) -> Array | None:
        return self.bag_table.get("group", self.bag_table.get("scaffold"))

    @property
    def cutoffs(self) -> Array | None:
        return self.bag_table.get("cutoff")

    @property
    def coordinates(self) -> Array | None:
        return self.instance_table.get("coordinates")

    @property
    def sizes(self) -> Array:
        return np.diff(self.offsets)

    @property
    def shares(self) -> Array:
        """Each instance's share of its bag."""
        return np.repeat(1 / self.sizes, self.sizes)

    def marked(self, column: str) -> Array:
        """A column of True and False, which is all False if the table lacks it."""
        return self.bag_table.get(column, np.zeros(len(self), bool))

    def with_columns(self, **columns: Array | None) -> Self:
        """With these columns in the table of bags. None removes one."""
        merged = {**self.bag_table, **columns}
        return replace(self, bag_table={name: column for name, column in merged.items() if column is not None})

    @property
    def has_several_cutoffs(self) -> bool:
        """Whether some id or group has more than one cutoff."""
        if self.cutoffs is None or self.groups is None:
            return False
        pairs = {pair for pair in zip(self.groups, self.cutoffs.tolist(), strict=True) if pair[0]}
        return len(pairs) > len(dict(pairs))

    def at_latest_cutoffs(self) -> Array:
        """True for one bag of each id: that with the latest cutoff, which has the rows of all the others."""
        if self.cutoffs is None:
            return np.ones(len(self), bool)
        order = np.argsort(self.cutoffs, kind="stable")
        return np.isin(np.arange(len(self)), list(dict(zip(self.ids[order], order.tolist(), strict=True)).values()))

    def instance_names(self, rows: Array) -> Array:
        """These instances' ids, or else their positions in their bags, from 0."""
        if "instance" in self.instance_table:
            return self.instance_table["instance"][rows]
        return rows - self.offsets[self.bag_of(rows)]

    def bag_of(self, rows: Array) -> Array:
        return np.searchsorted(self.offsets, rows, side="right") - 1

    def place(self, row: int) -> str:
        """Where a user finds this instance."""
        bag = self.bag_of(np.array([row]))[0]
        if "line" in self.instance_table:
            return f"{Place(self.source, self.instance_table['line'][row])} (bag {quoted(self.ids[bag])})"
        return f"{self.source}, bag {quoted(self.ids[bag])}, row {row - self.offsets[bag] + 1}"

    def take(self, chosen: Array) -> Self:
        """A view of the bags at these positions, in this order."""
        sizes = self.offsets[chosen + 1] - self.offsets[chosen]
        rows = segment_rows(self.offsets, chosen) if self.instance_table else chosen
        return replace(
            self,
            instances=self.instances.segments(self.offsets[chosen], sizes),
            offsets=offsets_of(sizes),
            bag_table=rows_of(self.bag_table, chosen),
            instance_table=rows_of(self.instance_table, rows),
            others=rows_of(self.others, chosen),
        )

    def where(self, kept: Array) -> Self:
        """The bags for which `kept` is True."""
        return self if kept.all() else self.take(np.flatnonzero(kept))

    def shared_fields(self) -> dict[str, Any]:
        """The fields that a dataset and its bags both have."""
        return {each.name: getattr(self, each.name) for each in fields(Grouped)}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dataset(Grouped):
    """What reading gives. `instances` holds the features that are plain numbers, of which there may be none."""

    columns: Mapping[str, Column] = field(default_factory=dict)  # the features that are not plain numbers
    covariates: "Dataset | None" = None  # the same bags with one row each, whose features describe the whole bag
    layout: Mapping[str, Any] = field(default_factory=dict)  # the options that it was read with, which a model keeps
    unmatched: Unmatched | None = None
    late_rows: int = 0  # how many were left out when it was read, since they came after their bag's cutoff

    def __repr__(self) -> str:
        return f"<a dataset of {len(self)} bags, {len(self.instances)} rows, {len(self.features)} features>"

    @property
    def features(self) -> tuple[str, ...]:
        """The names of all features, in the file's order."""
        return self.schema.names

    @cached_property
    def numbers(self) -> tuple[str, ...]:
        """One name per column of `instances`."""
        return tuple(name for name in self.features if name not in self.columns)

    def take(self, chosen: Array) -> Self:
        rows = segment_rows(self.offsets, chosen) if self.columns else chosen
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(
            super().take(chosen), columns=columns, covariates=self.covariates and self.covariates.take(chosen)
        )

    def as_dataset(self) -> "Dataset":
        return self

    def with_only_rows(self, kept: Array) -> Self:
        """A view of the rows for which `kept` is True. A bag that loses all of its rows is marked as empty."""
        if kept.all():
            return self
        sizes = np.add.reduceat(kept, self.offsets[:-1], dtype=int)
        rows = np.union1d(np.flatnonzero(kept), self.offsets[:-1][sizes == 0])
        table = {"instance": self.instance_names(np.arange(len(kept))), **self.instance_table}
        return replace(
            self.with_columns(empty=self.marked("empty") | (sizes == 0)),
            instances=self.instances.picked(rows),
            offsets=offsets_of(np.maximum(sizes, 1)),
            instance_table=rows_of(table, rows),
            columns={name: column.take(rows) for name, column in self.columns.items()},
        )

    def without(self, reasons: Mapping[str, str]) -> "Dataset":
        """Without these features and covariates. The schema keeps the reason for each."""
        kept = np.array([column for column, name in enumerate(self.numbers) if name not in reasons], int)
        instances = self.instances if len(kept) == len(self.numbers) else SideBySide([self.instances], kept)
        covariates = None if self.covariates is None else self.covariates.without(reasons)
        used = (each for each in (*self.schema.data, *self.schema.table) if each.role in (*FEATURE_ROLES, "covariate"))
        changes = {each: each.unused(reasons[each.name]) for each in used if each.name in reasons}
        return replace(
            self,
            instances=InMemory(instances.matrix()) if isinstance(self.instances, InMemory) else instances,
            schema=self.schema.with_roles(changes),
            columns={name: column for name, column in self.columns.items() if name not in reasons},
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


def rows_of(table: Table, rows: Array | slice) -> dict[str, Array]:
    return {name: column[rows] for name, column in table.items()}
