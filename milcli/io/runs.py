"""Which bag each row belongs to. It is kept for runs of like rows, so that a file of one bag costs one entry."""

import re
from bisect import bisect
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from milcli.data.arrays import Array, offsets_of
from milcli.errors import InputError, counted, listed, quoted, warn
from milcli.io.cells import Texts, place, texts
from milcli.io.tables import Rows


class RunLog:
    """Cuts batches of rows into runs as they come, and knows where each row stood."""

    def __init__(self) -> None:
        self.count = 0  # of rows
        self.titles: dict[str, str] = {}  # the column of each role
        self._batches: list[tuple[int, str, str, Array]] = []  # first row, source, table and lines
        self._runs = 0
        self._starts: list[Array] = []
        self._cells: defaultdict[str, list[tuple[int, Texts]]] = defaultdict(list)
        self._wholes: dict[str, str] = {}  # where each bag stood that a line gave whole

    def add(self, rows: Rows) -> None:
        cells = {role: column for role, column in rows.text.items() if not role.startswith("instance")}
        keys = [column.codes for column in cells.values() if len(column.distinct) > 1]
        keys += [rows.lines] if rows.is_whole and rows.lines[0] else []
        starts = np.append(0, np.flatnonzero(np.logical_or.reduce([key[1:] != key[:-1] for key in keys])) + 1)
        for start in starts.tolist() if rows.is_whole else ():
            bag, where = cells["bag"].cell(start), rows.place(start)
            if bag and (first := self._wholes.setdefault(bag, where)) != where:
                raise InputError(
                    f"{where}: bag {quoted(bag)} was already given whole in {first}. Give different bags different ids."
                )
        for role, column in cells.items():
            self._cells[role].append((self._runs, column[starts]))
        self._starts.append(starts + self.count)
        lines = rows.lines.astype(np.int32, copy=False)
        self._batches.append((self.count, rows.source, rows.folder or rows.source, lines))
        self.titles |= rows.titles
        self._runs += len(starts)
        self.count += len(rows)

    def runs(self) -> "Runs":
        cells = {role: Texts.joined(pieces, self._runs).compacted() for role, pieces in self._cells.items()}
        bags, starts = cells.pop("bag"), np.concatenate(self._starts)
        if "" in bags.distinct:
            raise InputError(
                f"{self.place(starts[bags.first_row('')])}: the bag id is empty. Give each row the id of its bag."
            )
        cells = {role: column for role, column in cells.items() if any(column.distinct)}
        return Runs(self, texts(bags.distinct), bags.codes, starts, np.diff(starts, append=self.count), cells).sorted()

    def source(self, row: int) -> str:
        return self._batch(row)[1]

    def place(self, row: int) -> str:
        start, source, _, lines = self._batch(row)
        return place(source, lines[row - start])

    def tables(self, rows: Array) -> Texts:
        """The file of each of these rows, where those of a folder count as one."""
        starts, _, tables, _ = zip(*self._batches, strict=True)
        return Texts.of(tables)[np.searchsorted(starts, rows, side="right") - 1]

    def lines(self, source: str) -> Array | None:
        """Each row's line, if all are lines of this one file."""
        _, sources, _, lines = zip(*self._batches, strict=True)
        is_one = all(each == source or each.startswith(f"{source} (part ") for each in sources)
        return np.concatenate(lines) if is_one and lines[0][0] else None

    def _batch(self, row: int) -> tuple[int, str, str, Array]:
        return self._batches[bisect(self._batches, row, key=lambda batch: batch[0]) - 1]


@dataclass(frozen=True)
class Runs:
    """Consecutive rows of one file with the same bag, label and group. The arrays (runs,) are in bag order."""

    log: RunLog
    ids: Array  # (bags,)
    bags: Array  # each run's position in `ids`
    starts: Array  # its first row in the input
    sizes: Array
    cells: dict[str, Texts]  # by role; and the "part" that it is from, once groups are merged

    @cached_property
    def firsts(self) -> Array:
        """Each bag's first run."""
        return offsets_of(np.bincount(self.bags))[:-1]

    @cached_property
    def offsets(self) -> Array:
        """Each bag's first instance, and the end of the last."""
        return offsets_of(np.add.reduceat(self.sizes, self.firsts))

    @cached_property
    def order(self) -> Array | slice:
        """The rows of the input in bag order."""
        if (self.starts[1:] > self.starts[:-1]).all():
            return slice(None)
        return np.repeat(self.starts - offsets_of(self.sizes)[:-1], self.sizes) + np.arange(self.log.count)

    @cached_property
    def bags_of_input(self) -> Array:
        order = np.argsort(self.starts)
        return self.bags[order].repeat(self.sizes[order])

    def place(self, run: int) -> str:
        return self.log.place(self.starts[run])

    def fault(self, run: int, cause: str) -> InputError:
        return InputError(f"{self.place(run)}: bag {quoted(self.ids[self.bags[run]])} {cause}")

    def one_a_bag(self, cells: Texts, role: str, advice: str, may_be_empty: bool = False) -> Array:
        """Each bag's value (bags,). It may stand on only some of the bag's rows, but those must agree."""
        filled, count = cells.where(bool), len(cells)
        firsts = np.minimum.reduceat(np.where(filled, np.arange(count), count), self.firsts)
        empty = firsts == count
        if empty.any() and not may_be_empty:
            raise self.fault(self.firsts[empty.argmax()], f"has no {role}. Fill it in, or remove the bag.")
        firsts[empty] = self.firsts[empty]
        differing = filled & (cells.codes != cells.codes[firsts][self.bags])
        if differing.any():
            run = int(differing.argmax())
            first = firsts[self.bags[run]]
            source = self.log.source(self.starts[first])
            other = "on" + self.place(first).removeprefix(source + ",")
            if source != self.log.source(self.starts[run]):
                other, advice = f"in {self.place(first)}", "If these are two bags, give them different ids."
            here, there = quoted(cells.cell(run)), quoted(cells.cell(first))
            raise self.fault(run, f"has two {role}s: {here} here and {there} {other}. {advice}")
        return cells[firsts].array()

    def merged(self, groups: Texts) -> "Runs":
        """One bag of each group. `groups` has a cell for each bag."""
        parts = {"part": Texts(self.ids.tolist(), self.bags)}
        return replace(self, ids=texts(groups.distinct), bags=groups.codes[self.bags], cells=parts).sorted()

    def sorted(self) -> "Runs":
        order = np.argsort(self.bags, kind="stable")
        cells = {role: column[order] for role, column in self.cells.items()}
        return replace(self, bags=self.bags[order], starts=self.starts[order], sizes=self.sizes[order], cells=cells)

    def check_spans(self, instance_ids: Texts | None) -> None:
        """A bag that goes on in another file may well be two bags. It is where the files number theirs alike."""
        tables = self.log.tables(self.starts)
        strays = np.flatnonzero(tables.codes != tables.codes[self.firsts][self.bags])
        if not len(strays):
            return None
        run, first = strays[0], self.firsts[self.bags[strays[0]]]
        if instance_ids is not None:
            return self._refuse_repeats(instance_ids)
        earlier = self.log.source(self.starts[first])
        if all(_are_counted(self.ids[self.bags[tables.codes == tables.codes[each]]]) for each in (run, first)):
            raise self.fault(
                run,
                f"is also in {earlier}, and both files number their bags from the start. Give different bags different "
                "ids. If they are the same bags, give each row an instance id, or join the files under one header.",
            )
        bags = self.ids[np.unique(self.bags[strays])]
        return warn(
            f"{self.log.source(self.starts[run])}: rows are joined to {counted(len(bags), 'bag')} of the same id in "
            f"{earlier} or another file: {listed(list(bags), 3)}. If these are different bags, give them different ids."
        )

    def _refuse_repeats(self, ids: Texts) -> None:
        """An instance that two files give to one bag shows that they mean two bags."""
        bags, tables = self.bags_of_input, self.log.tables(np.arange(len(ids))).codes
        _, firsts, inverse = np.unique(bags * np.int64(len(ids.distinct)) + ids.codes, True, True)
        repeats = (tables != tables[firsts][inverse]) & ids.where(bool)
        if repeats.any():
            row = int(repeats.argmax())
            raise InputError(
                f"{self.log.place(row)}: bag {quoted(self.ids[bags[row]])} already has an instance "
                f"{quoted(ids.cell(row))} in {self.log.place(firsts[inverse[row]])}. Give different bags different ids."
            )


def _are_counted(ids: Array) -> bool:
    """Whether they are 0, 1, 2... or bag1, bag2, bag3..."""
    matches = [re.fullmatch(r"\D*(\d{1,9})", each) for each in set(ids)]
    numbers = sorted(int(match[1]) for match in matches if match)
    return len(numbers) == len(matches) and numbers[0] <= 1 and numbers[-1] - numbers[0] < len(numbers)
