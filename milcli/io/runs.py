"""Which bag each row belongs to. It is kept for runs of like rows, so that a file of one bag costs one entry."""

from bisect import bisect
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from milcli.data.arrays import Array, offsets_of
from milcli.errors import InputError, listed, quoted, warn
from milcli.io.rows import Rows, Texts, counted, numbering, place, texts

_ROLES = ("bag", "label", "group")


class Origins:
    """Where in the input each row stood. Rows are numbered through all batches."""

    def __init__(self) -> None:
        self.count = 0
        self._starts: list[int] = []
        self._sources: list[str] = []
        self._tables: list[str] = []  # as `_sources`, with the files of a dataset as one
        self._lines: list[Array] = []

    def add(self, rows: Rows) -> None:
        self._starts.append(self.count)
        self._sources.append(rows.source)
        self._tables.append(rows.dataset or rows.source)
        self._lines.append(rows.lines.astype(np.int32, copy=False))
        self.count += len(rows)

    def source(self, row: int) -> str:
        return self._sources[bisect(self._starts, row) - 1]

    def place(self, row: int) -> str:
        batch = bisect(self._starts, row) - 1
        return place(self._sources[batch], self._lines[batch][row - self._starts[batch]])

    def tables(self, rows: Array) -> Array:
        """For each of these rows, a number that stands for its file."""
        numbers: Array = Texts.of(self._tables).codes[np.searchsorted(self._starts, rows, side="right") - 1]
        return numbers

    @property
    def has_several_tables(self) -> bool:
        return len(set(self._tables)) > 1

    def lines(self, source: str) -> Array | None:
        """Each row's line, if all are lines of this one file."""
        is_one = all(each == source or each.startswith(f"{source} (part ") for each in self._sources)
        return np.concatenate(self._lines) if is_one and self._lines[0][0] else None


@dataclass(frozen=True)
class Runs:
    """Consecutive rows of one file with the same bag, label and group. The arrays (runs,) are in bag order."""

    origins: Origins
    ids: Array  # (bags,)
    bags: Array  # each run's position in `ids`
    starts: Array  # its first row in the input
    sizes: Array
    cells: dict[str, Texts]  # its "label" and "group", and the "part" that it is from once groups are merged

    @cached_property
    def firsts(self) -> Array:
        """Each bag's first run."""
        return offsets_of(np.bincount(self.bags))[:-1]

    @cached_property
    def offsets(self) -> Array:
        """Each bag's first instance, and the end of the last."""
        return offsets_of(np.add.reduceat(self.sizes, self.firsts, dtype=np.int64))

    @cached_property
    def in_order(self) -> bool:
        return bool((self.starts[1:] > self.starts[:-1]).all())

    @cached_property
    def _by_start(self) -> tuple[Array, Array]:
        order = slice(None) if self.in_order else np.argsort(self.starts)
        return self.starts[order], self.bags[order]

    def bags_of_input(self, rows: slice) -> Array:
        starts, bags = self._by_start
        found: Array = bags[np.searchsorted(starts, np.arange(rows.start, rows.stop), side="right") - 1]
        return found

    def arranged(self, column: Array) -> Array:
        """An array with an item for each row of the input, in bag order."""
        if self.in_order:
            return column
        rows = np.repeat(self.starts - offsets_of(self.sizes)[:-1], self.sizes)
        rows += np.arange(len(rows))
        arranged: Array = column[rows]
        return arranged

    def place(self, run: int) -> str:
        return self.origins.place(self.starts[run])

    def fault(self, run: int, cause: str) -> InputError:
        return InputError(f"{self.place(run)}: bag {quoted(self.ids[self.bags[run]])} {cause}")

    def one_a_bag(self, cells: Texts, role: str, advice: str, blank: str | None = None) -> Array:
        """Each bag's value (bags,). It may stand on only some of the bag's rows, but those must agree.

        A bag with no value is refused, or gets `blank`.
        """
        filled, count = cells.where(bool), len(cells)
        firsts = np.minimum.reduceat(np.where(filled, np.arange(count), count), self.firsts)
        empty = firsts == count
        if empty.any() and blank is None:
            raise self.fault(self.firsts[empty.argmax()], f"has no {role}. Fill it in, or remove the bag.")
        firsts[empty] = self.firsts[empty]
        differing = filled & (cells.codes != cells.codes[firsts][self.bags])
        if differing.any():
            run = int(differing.argmax())
            raise self._conflict(run, firsts[self.bags[run]], cells, role, advice)
        return np.where(empty, texts([blank or ""]), cells[firsts].array())

    def _conflict(self, run: int, first: int, cells: Texts, role: str, advice: str) -> InputError:
        source = self.origins.source(self.starts[first])
        other = "on" + self.place(first).removeprefix(source + ",")
        if source != self.origins.source(self.starts[run]):
            other = f"in {self.place(first)}"
            advice = "If these are two bags, give them different ids."
        here, there = quoted(cells.cell(run)), quoted(cells.cell(first))
        return self.fault(run, f"has two {role}s: {here} here and {there} {other}. {advice}")

    def merged(self, groups: Texts) -> "Runs":
        """One bag of each group. `groups` has a cell for each bag."""
        parts = Texts(self.ids.tolist(), self.bags)
        merged = replace(self, ids=texts(groups.distinct), bags=groups.codes[self.bags], cells={"part": parts})
        return merged.sorted()

    def sorted(self) -> "Runs":
        if (self.bags[1:] >= self.bags[:-1]).all():
            return self
        order = np.argsort(self.bags, kind="stable")
        cells = {role: column[order] for role, column in self.cells.items()}
        return replace(self, bags=self.bags[order], starts=self.starts[order], sizes=self.sizes[order], cells=cells)


class RunLog:
    """Cuts batches of rows into runs as they come."""

    def __init__(self) -> None:
        self._origins = Origins()
        self._numbers = {role: numbering() for role in _ROLES}
        self._columns: defaultdict[str, bytearray] = defaultdict(bytearray)  # of int32, one a run
        self._wholes: dict[str, str] = {}  # where each bag stood that a line gave whole

    def add(self, rows: Rows) -> None:
        cells = {role: rows.text.get(role) or Texts.repeated("", len(rows)) for role in _ROLES}
        keys = [column.codes for column in cells.values() if len(column.distinct) > 1]
        keys += [rows.lines] if rows.whole and rows.lines[0] else []
        changes = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
        starts = np.append(0, np.flatnonzero(changes) + 1)
        for role, column in cells.items():
            present = column[starts].compacted()
            numbers = np.fromiter(map(self._numbers[role].__getitem__, present.distinct), np.int32)
            self._columns[role] += numbers[present.codes].data
        self._columns["size"] += np.diff(starts, append=len(rows)).astype(np.int32).data
        self._origins.add(rows)
        if rows.whole:
            self._refuse_repeats(rows, starts)

    def runs(self) -> Runs:
        columns = {name: np.frombuffer(buffer, np.int32) for name, buffer in self._columns.items()}
        ids = self._numbers["bag"]
        cells = {role: Texts(list(self._numbers[role]), columns[role]) for role in ("label", "group")}
        cells = {role: column for role, column in cells.items() if any(column.distinct)}
        starts = offsets_of(columns["size"])[:-1]
        runs = Runs(self._origins, texts(ids), columns["bag"], starts, columns["size"], cells).sorted()
        if "" in ids:
            where = runs.place(runs.firsts[ids[""]])
            raise InputError(f"{where}: the bag id is empty. Give each row the id of its bag.")
        return runs

    def _refuse_repeats(self, rows: Rows, starts: Array) -> None:
        for start in starts.tolist():
            bag, where = rows.text["bag"].cell(start), rows.place(start)
            first = self._wholes.setdefault(bag, where)
            if bag and first != where:
                raise InputError(
                    f"{where}: bag {quoted(bag)} was already given whole in {first}. Give different bags different ids."
                )


def warn_of_spans(runs: Runs) -> None:
    """A bag that goes on in another file may well be two bags."""
    if not runs.origins.has_several_tables:
        return
    tables = runs.origins.tables(runs.starts)
    strays = np.flatnonzero(tables != tables[runs.firsts][runs.bags])
    if len(strays):
        bags = np.unique(runs.bags[strays])
        later, earlier = (runs.origins.source(runs.starts[run]) for run in (strays[0], runs.firsts[bags[0]]))
        warn(
            f"{later}: rows are joined to {counted(len(bags), 'bag')} of the same id in {earlier} or another file: "
            f"{listed(list(runs.ids[bags]), 3)}. If these are different bags, give them different ids."
        )
