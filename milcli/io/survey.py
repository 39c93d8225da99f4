"""What each column holds, counted over all rows, so that its kind does not depend on the format or on the blocks."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from milcli.data.arrays import Array
from milcli.data.encoding import Kind
from milcli.io.dates import times_of
from milcli.io.layout import Reading
from milcli.io.limits import MAX_DECLARED_CATEGORIES
from milcli.io.numbers import is_clean
from milcli.io.rows import Features, Rows, Texts
from milcli.io.stored import StoredArray

# Until a column's kind is known, its words wait among its numbers as multiples of this, which no number may reach.
WORD = 2.0**400


@dataclass
class Word:
    text: str
    stand_in: float
    place: str  # of the first
    count: int = 0


@dataclass
class Tally:
    """The cells of one column that are neither numbers nor blank."""

    words: dict[str, Word] = field(default_factory=dict)
    dates: int = 0
    first_date: str = ""  # its place


class Survey:
    def __init__(self, reading: Reading) -> None:
        self.features = Features((), ())
        self.kinds: dict[int, Kind] = {}  # those that are declared or wanted
        self.tallies: dict[int, Tally] = {}
        self.count = 0  # of rows
        self.blanks: Array = np.zeros(0, np.int64)  # how many each column has
        self.first_blanks: dict[int, str] = {}  # their places
        self.dtype: np.dtype[Any] = np.dtype(np.float16)  # that holds all the numbers
        self._reading = reading

    def add(self, rows: Rows) -> Array | StoredArray:
        """The values of these dense rows, with their words and dates written in."""
        if not self.count:
            self._start(rows.features)
        self.count += len(rows)
        self.dtype = np.promote_types(self.dtype, rows.values.dtype)
        if isinstance(rows.values, StoredArray):
            return rows.values
        values: Array = rows.values
        if rows.words or rows.dates:
            values = values.astype(float)
        for column, times in rows.dates.items():
            values[:, column] = times
            self._count_dates(column, ~np.isnan(times), rows)
        for column, cells in rows.words.items():
            stand_ins = self._stand_ins(column, cells, rows)
            np.copyto(values[:, column], stand_ins, where=~np.isnan(stand_ins))
        if not is_clean(values):
            self._count_blanks(np.isnan(values), rows)
        return values

    def numbers_in(self, column: int) -> int:
        tally = self.tallies.get(column, Tally())
        return self.count - int(self.blanks[column]) - tally.dates - sum(word.count for word in tally.words.values())

    def _start(self, features: Features) -> None:
        self.features = features
        self.blanks = np.zeros(len(features), np.int64)
        wanted = self._reading.wanted
        self.kinds = dict(enumerate(each.kind for each in wanted.features) if wanted else features.kinds.items())

    def _stand_ins(self, column: int, cells: Texts, rows: Rows) -> Array:
        tally = self.tallies.setdefault(column, Tally())
        is_category = self.kinds.get(column) == "category"
        numbers = np.full(len(cells.distinct), math.nan) if is_category else times_of(cells.distinct)
        are_dates = ~np.isnan(numbers[cells.codes])
        self._count_dates(column, are_dates, rows)
        others = np.flatnonzero(~are_dates)
        codes, firsts, counts = np.unique(cells.codes[others], return_index=True, return_counts=True)
        for row, code, count in sorted(zip(others[firsts].tolist(), codes.tolist(), counts.tolist(), strict=True)):
            if text := cells.distinct[code]:
                word = tally.words.get(text) or self._new_word(tally, text, rows.place(row))
                word.count += count
                numbers[code] = word.stand_in
        stand_ins: Array = numbers[cells.codes]
        return stand_ins

    def _new_word(self, tally: Tally, text: str, place: str) -> Word:
        if len(tally.words) > MAX_DECLARED_CATEGORIES:
            return next(reversed(tally.words.values()))  # the column will be refused, and only its count matters
        return tally.words.setdefault(text, Word(text, WORD * (len(tally.words) + 1), place))

    def _count_dates(self, column: int, are_dates: Array, rows: Rows) -> None:
        if are_dates.any():
            tally = self.tallies.setdefault(column, Tally())
            tally.dates += int(are_dates.sum())
            tally.first_date = tally.first_date or rows.place(int(are_dates.argmax()))

    def _count_blanks(self, blank: Array, rows: Rows) -> None:
        counts = blank.sum(axis=0)
        for column in np.flatnonzero((counts > 0) & (self.blanks == 0)).tolist():
            self.first_blanks[column] = rows.place(int(blank[:, column].argmax()))
        self.blanks += counts
