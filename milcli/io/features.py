"""Whether each column is a number, a category, a date or another kind; and one refusal for all that are none."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median

import numpy as np

from milcli.data.arrays import Array
from milcli.data.dataset import Column
from milcli.data.encoding import Feature
from milcli.data.instances import InMemory, Instances, SideBySide
from milcli.errors import InputError, listed, quoted, warn
from milcli.io.cells import LIST_CELL, OBJECT_CELL, Texts, counted, texts
from milcli.io.dates import counted_dates, dates_of, is_named_like_dates, looks_like_a_date, order_of
from milcli.io.layout import Reading
from milcli.io.limits import MAX_CATEGORIES, MAX_DECLARED_CATEGORIES
from milcli.io.numbers import (
    LITERAL,
    NUMBER_WORDS,
    Notation,
    is_clean,
    is_currency,
    missing_message,
    split_amount,
    usual_mark,
)
from milcli.io.runs import Runs
from milcli.io.tables import Rows
from milcli.io.values import DenseValues
from milcli.preprocessing.encoders import ENCODERS
from milcli.preprocessing.matching import category_of

_FEW_DECLARED = 50  # categories that a file declares are taken as they are, however rare each is
_DESCRIBED = 12  # faults; the rest are only named
_UNIT = "a number with a unit"


class UnusableError(Exception):
    """A column cannot be a feature. The arguments are the place, what it holds, and what to do besides dropping it."""


class _IdsError(UnusableError):
    """Its values name rows or bags."""


@dataclass(frozen=True)
class Mixed:
    """All the cells of a column whose kind is not yet known. Each is a number, a word, a typed date, or blank."""

    name: str
    numbers: Array  # (rows,), with NaN for the others
    words: Texts
    dates: Array | None
    notation: Notation
    place: Callable[[int], str]  # of a row
    bags: Array  # (rows,): the bag of each
    reading: Reading
    declared: str | None = None  # its kind, if the file, a flag or the model says so
    spelling: str = ""  # as the model remembers it

    def typed(self) -> tuple[Array | Column, str]:
        """Its numbers, or else a column of another kind; and the spelling that its cells settle."""
        for word in {LIST_CELL, OBJECT_CELL}.intersection(self._words):
            raise self._unusable(word, "which is not a number", "Give one value a cell")
        if self.dates is not None and self.declared not in (None, "date"):
            raise UnusableError(
                self.place(int(np.isnat(self.dates).argmin())),
                f"a date, but must hold a {self.declared}",
                "Correct the cell",
            )
        if self.declared not in (None, "number", "date"):
            return self._text(), ""
        looks_like_dates = 2 * sum(map(looks_like_a_date, self._words[:1000])) >= len(self._words[:1000]) > 0
        if self.declared == "date" or (self.declared is None and (self.dates is not None or looks_like_dates)):
            return self._dates()
        may_be_counted = not self._words and self.declared is None and is_named_like_dates(self.name)
        if may_be_counted and (dates := counted_dates(self.numbers, self.reading.date_format)) is not None:
            return self._date_column(dates), "counted"
        if (amounts := self._amounts()) is not None:
            values = [amounts[0].get(word, NUMBER_WORDS.get(word.lower())) for word in self.words.distinct]
            return np.fmax(self.numbers, np.array(values, float)[self.words.codes]), amounts[1]
        known = self.numbers[~np.isnan(self.numbers)]
        if self.declared or len(known) >= self.words.where(bool).sum() or len(np.unique(known)) > len(self._words):
            raise self._unusable(self._words[0], "which is not a number", "Correct the cell")
        return self._text(), ""

    @cached_property
    def _words(self) -> list[str]:
        """In order of appearance, and without those that have a value among numbers."""
        return [word for word in self.words.compacted().distinct if word and word.lower() not in NUMBER_WORDS]

    def _unusable(self, word: str, cause: str, advice: str) -> UnusableError:
        return UnusableError(self.place(self.words.first_row(word)), f"{quoted(word)}, {cause}", advice)

    def _amounts(self) -> tuple[dict[str, float], str] | None:
        """The value of each word, and their currency, if all are amounts of money, percentages or in brackets."""
        split = {}
        for word in self._words:
            if (parts := split_amount(word)) is None:
                return None
            split[word] = parts
        digits, units = (
            [parts[0] for parts in split.values()],
            {parts[1]: word for word, parts in split.items() if parts[1]},
        )
        if not all(unit == "%" or is_currency(unit, digits) for unit in list(units)[:20]):
            if len(split) > 10 and len(units) == 1 and all(word[0].isdigit() for word in split):
                raise self._unusable(self._words[0], _UNIT, "Remove the unit")
            return None
        unit = next(iter(units), "")
        if "-" in split and not unit:
            return None
        if len(units) > 1 or (unit and self.spelling not in ("", unit)):
            other = list(units)[1] if len(units) > 1 else self.spelling
            raise self._unusable(
                units[unit],
                f"but also amounts in {quoted(other)}"
                if len(units) > 1
                else f"but the model knows amounts in {quoted(other)}",
                "Convert them to one currency",
            )
        if unit == "%" and np.nan_to_num(self.numbers).any():
            raise self._unusable(units[unit], "but also numbers without %", "Write all of them alike")
        mark = None if self.reading.layout.decimal else usual_mark(digits)
        notation, values = Notation(mark) if mark else self.notation, {}
        for word, (number, _, sign) in split.items():
            try:
                values[word] = sign * (notation.value_of(number) or 0.0) / (100 if unit == "%" else 1)
            except ValueError as cause:
                raise UnusableError(self.place(self.words.first_row(word)), f"{quoted(word)}, {cause}", "") from None
        return values, unit

    def _dates(self) -> tuple[Column, str]:
        format = self.reading.date_format
        words = [
            word for word in self.words.compacted().distinct if word and not np.isnan(NUMBER_WORDS.get(word.lower(), 0))
        ]
        if format and not self.reading.layout.date_format and np.isnat(dates_of(words[:1000], format=format)).any():
            format = None  # what the model remembers does not fit this file
        order = "" if format else order_of(words, self.spelling)
        if order is None:
            raise self._unusable(
                next(word for word in words if order_of([word], "") != ""),
                "a date which may put the day or the month first",
                "Say which with --date-format, as in %d/%m/%Y",
            )
        found = dict(zip(words, dates_of(words, order, format), strict=True))
        for word in (word for word, date in found.items() if np.isnat(date)):
            cause = "which is not a valid date" if looks_like_a_date(word) else "which is not a date like the others"
            raise self._unusable(word, f"{cause}{f' in the form {format}' if format else ''}", "Correct the cell")
        dates = np.array([found.get(word) for word in self.words.distinct], "M8[us]")[self.words.codes]
        if count := int(np.count_nonzero(~np.isnan(self.numbers))):
            may_be_counted = self.spelling == "counted" or is_named_like_dates(self.name) or format
            by_count = (
                counted_dates(self.numbers, format) if may_be_counted and not words and self.dates is None else None
            )
            if by_count is None:
                where = self.place(int(np.isnan(self.numbers).argmin()))
                raise UnusableError(where, f"{counted(count, 'number')} for dates", "Write dates as 2024-01-31")
            dates = by_count
        return self._date_column(dates if self.dates is None else np.fmax(dates, self.dates)), order

    def _date_column(self, dates: Array) -> Column:
        distinct, codes = np.unique(dates, return_inverse=True)
        return Column(self.name, "date", distinct, codes.astype(np.int32))

    def _text(self) -> Column:
        numbers, codes = np.unique(self.numbers, return_inverse=True)
        spellings = [*(word.removeprefix(LITERAL) for word in self.words.distinct), *map(category_of, numbers)]
        cells = Texts.of(spellings)[
            np.where(self.words.where(bool), self.words.codes, codes + len(self.words.distinct))
        ]
        cells = cells.compacted()
        column = Column(self.name, self.declared or "category", texts(cells.distinct), cells.codes)
        for kind, encoder in ENCODERS.items() if self.declared is None else ():
            if encoder.recognises(column):
                return replace(column, kind=kind)
        if column.kind == "category" and not (self.declared and self.reading.wanted):
            self._check_categories(cells)
        return column

    def _check_categories(self, cells: Texts) -> None:
        count, is_kept = len(set(cells.distinct) - {""}), self.reading.keeps(self.name)
        most = MAX_DECLARED_CATEGORIES if self.declared or is_kept else MAX_CATEGORIES
        example = next(filter(None, cells.distinct), "")
        where, such = self.place(cells.first_row(example)), f", such as {quoted(example)}"
        if not self.declared and not is_kept and count > 20 and median(word.count(" ") for word in cells.distinct) >= 4:
            raise UnusableError(where, f"free text, not categories: {count:,} different sentences{such}", "")
        if not is_kept and not (self.declared and count <= _FEW_DECLARED) and _are_ids(cells, self.bags):
            raise _IdsError(where, f"ids, not categories: {count:,} values that hardly recur{such}", "")
        if count > most:
            raise UnusableError(
                where,
                f"over {most:,} different values{such}",
                "" if most > MAX_CATEGORIES else "Use it all the same with --keep-column",
            )


def _are_ids(cells: Texts, bags: Array) -> bool:
    """Whether most cells hold a value that no other bag has; or, among very few bags, no other row."""
    filled = cells.where(bool)
    codes, owners = cells.codes[filled], bags[filled] if bags.max() > 1 else np.flatnonzero(filled)
    some_owner = np.zeros(len(cells.distinct), owners.dtype)
    some_owner[codes] = owners
    counts = np.bincount(codes)
    is_lonely = np.bincount(codes, owners != some_owner[codes]) == 0
    if np.count_nonzero(counts) > 10:
        return bool(2 * counts[is_lonely].sum() > counts.sum())
    return bool(is_lonely.all() and np.count_nonzero(counts) > 5)


class FeatureLog:
    """Collects dense rows, so that a column's kind depends neither on the format nor on the batches."""

    def __init__(self, first: Rows, reading: Reading) -> None:
        self._features, self._reading = first.features, reading
        self._values = DenseValues(min(reading.memory, 1 << 23) if reading.once else reading.memory)
        self._count = 0
        self._others: defaultdict[int, list[tuple[int, Texts | Array]]] = defaultdict(list)
        self._notations: dict[int, Notation] = {}
        self._gaps = np.zeros(len(first.features.titles), np.int64)  # how many cells of each column are no number
        self._first_gaps: dict[int, int] = {}

    def add(self, rows: Rows) -> None:
        self._values.add(rows.values)
        for feature, cells in rows.others.items():
            self._others[feature].append((self._count, cells))
            self._notations.setdefault(feature, rows.notation)
        if isinstance(rows.values, np.ndarray) and not is_clean(rows.values):
            gaps = np.isnan(rows.values)
            counts = np.count_nonzero(gaps, axis=0)
            for feature in np.flatnonzero((counts > 0) & (self._gaps == 0)).tolist():
                self._first_gaps[feature] = self._count + int(gaps[:, feature].argmax())
            self._gaps += counts
        self._count += len(rows)

    def arranged(self, runs: Runs, source: str) -> tuple[Instances, tuple[str, ...], dict[str, Column], dict[str, str]]:
        """In bag order: the plain numbers, the names of all features, the other columns, and their spellings."""
        reading, names, kinds = self._reading, self._features.names_or_numbers, self._features.kinds
        values = self._values.as_read(len(names), verify=not reading.once)
        special = {*self._others, *(feature for feature, kind in kinds.items() if kind != "number")}
        special.update(
            feature for feature, name in enumerate(names) if is_named_like_dates(name) and not reading.wanted
        )
        bags = runs.bags_of_input() if special else runs.bags
        verdicts = Verdicts(reading, self._features.titles)
        verdicts.gaps = {at: runs.log.place(row) for at, row in self._first_gaps.items() if at not in special}
        for feature in sorted(special):
            verdicts.judge(feature, self._mixed(feature, values, runs, bags))
        verdicts.conclude(source, np.flatnonzero(self._gaps == self._count).tolist())
        if verdicts.typed or verdicts.ids:
            patches = {at: each for at, each in verdicts.typed.items() if not isinstance(each, Column)}
            moved = {feature: len(names) + number for number, feature in enumerate(patches)}
            kept = [moved.get(at, at) for at in range(len(names)) if at in moved or at not in special]
            values = SideBySide([values, *(InMemory(each[:, None]) for each in patches.values())], np.array(kept, int))
        columns = {each.name: each.take(runs.order) for each in verdicts.typed.values() if isinstance(each, Column)}
        features = tuple(name for at, name in enumerate(names) if at not in verdicts.ids)
        return self._values.arranged(values, runs, not reading.once), features, columns, verdicts.spellings

    def _mixed(self, feature: int, values: Instances, runs: Runs, bags: Array) -> Mixed:
        numbers, dates = np.full(self._count, np.nan), None
        if self._gaps[feature] < self._count:
            numbers = np.concatenate([block[:, feature].copy() for _, block in values.blocks()])
        for start, piece in self._others[feature]:
            if not isinstance(piece, Texts):
                dates = np.full(self._count, "NaT", "M8[us]") if dates is None else dates
                dates[start : start + len(piece)] = piece
        words = Texts.joined(
            [(start, each) for start, each in self._others[feature] if isinstance(each, Texts)], self._count
        )
        name, notation = self._features.names_or_numbers[feature], self._notations.get(feature, Notation())
        wanted = self._reading.wanted.features[feature] if self._reading.wanted else Feature(name)
        declared = self._features.kinds.get(feature)
        return Mixed(
            name, numbers, words, dates, notation, runs.log.place, bags, self._reading, declared, wanted.spelling
        )


class Verdicts:
    """What became of each column that is not just numbers, by its position."""

    def __init__(self, reading: Reading, titles: Sequence[str], are_covariates: bool = False) -> None:
        self._reading, self._titles, self._are_covariates = reading, titles, are_covariates
        self.typed: dict[int, Array | Column] = {}
        self.spellings: dict[str, str] = {}
        self.ids: list[int] = []
        self.gaps: dict[int, str] = {}  # the place of a missing value
        self._faults: dict[int, UnusableError] = {}

    def judge(self, feature: int, cells: Mixed) -> None:
        try:
            self.typed[feature], spelling = cells.typed()
        except UnusableError as fault:
            self._faults[feature] = fault
            self.ids += [feature] * (isinstance(fault, _IdsError) and not self._are_covariates)
            return
        self.spellings |= {cells.name: spelling} if spelling else {}
        found = self.typed[feature]
        if not isinstance(found, Column) or found.kind == "date":
            missing = np.isnat(found.cells()) if isinstance(found, Column) else np.isnan(found)
            self.gaps |= {feature: cells.place(int(missing.argmax()))} if missing.any() else {}

    def conclude(self, source: str, without_numbers: Sequence[int] = ()) -> None:
        """Refuses all that is wrong at one go. Ids are left out instead, unless they are all that there is."""
        titles, advice = self._titles, self._reading.gap_advice
        ids = self.ids if len(self.ids) < len(titles) else []
        faults = [(titles[feature], fault) for feature, fault in self._faults.items() if feature not in ids]
        messages = [self._message(title, *fault.args) for title, fault in faults[:_DESCRIBED]]
        if others := [title for title, _ in faults[_DESCRIBED:]]:
            flag = "" if self._reading.wanted else f" Drop them with --ignore-column {','.join(others[:200])!r}."
            messages.append(f"Nor can {listed(others, 200)} be read.{flag}")
        if self.gaps and advice:
            messages.append(
                missing_message(
                    next(iter(self.gaps.values())), list(dict.fromkeys(titles[at] for at in self.gaps)), advice
                )
            )
            empty = list(
                dict.fromkeys(titles[at] for at in without_numbers if at in self.gaps and at not in self.typed)
            )
            if empty and not self._reading.wanted:
                messages.append(f"Drop what is empty throughout with --ignore-column {','.join(empty[:200])!r}.")
        if messages:
            raise InputError(" ".join(messages))
        if ids:
            warn(
                f"{source}: left out {listed([titles[feature] for feature in ids])}, whose values are ids and hardly "
                "recur. To use such a column as categories, give --keep-column."
            )

    def _message(self, title: str, where: str, holds: str, advice: str) -> str:
        drop = "it from --covariates" if self._are_covariates else f"the column with --ignore-column {quoted(title)}"
        if self._reading.wanted:
            advice = advice or "Give the column as it was in training"
        else:
            advice = f"{advice}, or drop {drop}" if advice else f"Drop {drop}"
        return f"{where}: column {quoted(title)} holds {holds}. {advice}."
