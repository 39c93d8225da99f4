"""Rows of the data or of a label table, each with its bag; and the one value that each bag has in a column."""

from dataclasses import dataclass, replace

import numpy as np

from milcli.data.arrays import Array, first_rows, offsets_of, segment_rows, texts
from milcli.data.labels import LabelSet, evident_sign, positive_of
from milcli.errors import InputError, Place, counted, listed, quoted, warn
from milcli.io.cells.arrow import Texts
from milcli.io.cells.bounds import REVERSED, sides_of, with_signs, without_signs
from milcli.io.cells.column import Cells
from milcli.io.cells.labels import NOT_KNOWN, classes_of, lists_of
from milcli.io.cells.numbers import comparable
from milcli.io.cohort.ids import IdIndex
from milcli.io.layout import Reading
from milcli.io.table import Table
from milcli.targets.follow_up import events_of


@dataclass(frozen=True, eq=False)
class Members:
    table: Table
    ids: Array  # (bags,)
    owners: Array  # the bag of each of `rows`
    rows: Array | slice
    advice: str = "Correct one."  # for a bag whose rows disagree

    @classmethod
    def listed_in(cls, table: Table, ids: Array) -> "Members":
        """The rows of a label table that belong to these bags. Other rows are not checked."""
        (column,) = table.having("bag")
        keys = table.cells(column).texts
        index = IdIndex(keys.distinct, table.name(column))
        found = [index.ids_for(bag) for bag in ids.tolist()]
        for bag, matches in zip(ids, found, strict=True):
            if len(matches) > 1:
                rivals = " or ".join(map(quoted, matches[:2]))
                raise InputError(f"{table.source}: bag {quoted(bag)} could be {rivals} there. Give it one row.")
        codes = {key: at for at, key in enumerate(keys.distinct)}
        key_of = np.array([codes[each[0]] if each else len(codes) for each in found], int)
        offsets = offsets_of(np.bincount(keys.codes, minlength=len(codes) + 1))
        rows = np.argsort(keys.codes, kind="stable")[segment_rows(offsets, key_of)]
        return cls(table, ids, np.arange(len(ids)).repeat(np.diff(offsets)[key_of]), rows, "Keep one row for it.")

    @property
    def sizes(self) -> Array:
        return np.bincount(self.owners, minlength=len(self.ids))

    @property
    def row_numbers(self) -> Array:
        return np.arange(len(self.table))[self.rows]

    def regrouped(self, numbers: Array, ids: Array) -> "Members":
        """Move the rows of bag `i` to the bag `ids[numbers[i]]`, or leave them out if `numbers[i]` is -1."""
        owners = numbers[self.owners]
        if owners.min(initial=0) >= 0:
            return replace(self, ids=ids, owners=owners)
        return replace(self, ids=ids, owners=owners[owners >= 0], rows=self.row_numbers[owners >= 0])

    def cells(self, column: int) -> Cells:
        return self.table.cells(column).take(self.rows)

    def place(self, bag: int) -> Place:
        rows = self.row_numbers[self.owners == bag]
        if not len(rows):
            return Place(self.table.source)
        return self.table.spans.place(rows[0]) if self.table.spans else self.table.cells(0).place(rows[0])

    def fault(self, bag: int, cause: str, *flags: str) -> InputError:
        return InputError(f"{self.place(bag)}: bag {quoted(self.ids[bag])} {cause}", flags)

    def first_filled(self, cells: Cells, values: Array, filled: Array, what: str, advice: str = "") -> Array:
        """Each bag's first row that has a value, or -1. The others that have one must agree with it."""
        rows = np.flatnonzero(filled)
        firsts = np.append(rows, -1)[first_rows(self.owners[rows], len(self.ids))]
        if (differing := filled & (values != values[firsts[self.owners]])).any():
            row = int(differing.argmax())
            first = firsts[self.owners[row]]
            here, there = cells.place(row), cells.place(first)
            if here.source != there.source and self.table.spans:
                advice = "If these are two bags, give them different ids."
            raise InputError(
                f"{here}: bag {quoted(self.ids[self.owners[row]])} has two {what}s: {quoted(cells.texts.cell(row))} "
                f"here and {quoted(cells.texts.cell(first))} {there.seen_from(here)}. {advice or self.advice}"
            )
        return firsts

    def text(self, cells: Cells, words: Texts, what: str, advice: str = "") -> Array:
        """Each bag's text, or "". `words` are the cells in one spelling."""
        firsts = self.first_filled(cells, words.codes, words.where(bool), what, advice)
        return np.append(texts(words.distinct), "")[np.append(words.codes, -1)[firsts]]

    def value(self, cells: Cells, values: Array, what: str) -> Array:
        """Each bag's number or date, or NaN."""
        firsts = self.first_filled(cells, values, values == values, what)
        return np.append(values, np.array([None], values.dtype))[firsts]

    def rows_for(self, column: int) -> Cells:
        """One cell of this column for each bag."""
        cells = self.cells(column)
        words = cells.texts.mapped(comparable)
        firsts = self.first_filled(cells, words.codes, words.where(bool), f"{quoted(cells.name)} value")
        return replace(cells, words=cells.texts, parsed=None).take(firsts)

    def outcome(self, role: str, reading: Reading, are_replicates: bool = False) -> Array:
        """Each bag's label, time or event, as the table of bags holds it."""
        columns = self.table.having(role)
        cells, kind = self.cells(columns[0]), self.table.fields[columns[0]].kind
        by_row = reading.layout.row_labels and bool(self.table.spans)
        if kind in ("list", "indicator"):
            return self._label_sets(cells, lists_of(list(map(self.cells, columns)), kind == "indicator"), by_row)
        if kind == "number" and role != "label":
            return self.value(cells, cells.numbers()[0], role)
        if kind == "number":
            if by_row:
                raise InputError("--row-labels is for classes, and this task needs one number per bag. Leave it out.")
            return self._measured(cells, are_replicates)
        if kind == "event":
            words = cells.plain().compacted()
            try:
                meanings = events_of(words.distinct, cells.name, self.table.source, reading.layout.event_value)
            except InputError:
                if reading.use_labels == "required":
                    raise
                return self.text(cells, words, role)
            return self.value(cells, meanings[words.codes], role)
        if by_row:
            return self._any_positive(classes_of(cells), reading.positive_label)
        advice = f"{self.advice[:-1]}, or use --row-labels if a bag is positive when any of its rows is."
        return self.text(cells, classes_of(cells), role, advice if self.table.spans else "")

    def _measured(self, cells: Cells, are_replicates: bool) -> Array:
        """Each bag's numeric label. Among replicates, a bound such as >1000 counts only if none of them is exact."""
        plain, sides = without_signs(cells)
        for column in self.table.having("relation"):
            direction = -1 if self.table.fields[column].spelling == REVERSED else 1
            sides = np.where(sides == 0, direction * sides_of(self.cells(column)), sides)
        numbers, count = plain.numbers()[0], len(self.ids)
        if not are_replicates:
            sides = self.value(cells, np.where(np.isnan(numbers), np.nan, sides), "label")
            return with_signs(self.value(cells, numbers, "label"), sides)
        has_exact = np.bincount(self.owners, (sides == 0) & ~np.isnan(numbers), count) > 0
        means = self._means(np.where(has_exact[self.owners] & (sides != 0), np.nan, numbers))
        bag_sides = np.bincount(self.owners, np.where(np.isnan(numbers), 0, sides), count)
        return with_signs(means, np.where(has_exact, 0, bag_sides))

    def _means(self, numbers: Array) -> Array:
        filled = ~np.isnan(numbers)
        owners, numbers = self.owners[filled], numbers[filled]
        counts = np.bincount(owners, minlength=len(self.ids))
        means = np.where(counts > 0, np.bincount(owners, numbers, len(self.ids)) / np.maximum(counts, 1), np.nan)
        if differing := self.ids[np.unique(owners[~np.isclose(numbers, means[owners])])].tolist():
            warn(
                f"{self.table.source}: the label is the mean of several measurements for "
                f"{counted(len(differing), 'bag')}: {listed(differing, 3)}."
            )
        return means

    def _label_sets(self, cells: Cells, lists: Texts, by_row: bool) -> Array:
        """Each bag's set of labels, or None if they are not known."""
        said = lists.mapped(lambda cell: "" if cell == NOT_KNOWN else cell)
        if by_row:
            found = np.full(len(self.ids), "", object)
            np.add.at(found, self.owners, said.array())
        else:
            advice = f"{self.advice[:-1]}, or use --row-labels if a bag has the labels of all its rows."
            found = self.text(cells, said, "label", advice)
        sets = {cell: LabelSet.of(cell.split(";")) for cell in set(found)}
        is_unknown = lists.where(lambda cell: cell == NOT_KNOWN)
        unknown = (np.bincount(self.owners, is_unknown, len(self.ids)) > 0) | (self.sizes == 0)
        return texts(None if lacks and not cell else sets[cell] for cell, lacks in zip(found, unknown, strict=True))

    def _any_positive(self, labels: Texts, named: str | None) -> Array:
        classes = list(filter(None, labels.distinct))
        if len(classes) > 2:
            where = self.table.spans.place(labels.first_row(classes[2]))
            raise InputError(
                f"{where}: --row-labels needs two classes, not {listed(classes)}. Label whole bags instead."
            )
        positive = positive_of(classes, named) if len(classes) == 2 else next(filter(evident_sign, classes), None)
        if positive is None and len(classes) == 2:
            message = f"{self.table.source}: --row-labels must know which of {listed(classes)} is positive."
            raise InputError(f"{message} Name it with --positive-label.", ["--positive-label", classes[1]])
        has_positive = np.bincount(self.owners, labels.where(lambda cell: cell == positive), len(self.ids)) > 0
        has_blank = np.bincount(self.owners, ~labels.where(bool), len(self.ids)) > 0
        negative = next((each for each in classes if each != positive), "")
        return np.where(has_positive, positive or "", np.where(has_blank, "", negative)).astype(object)
