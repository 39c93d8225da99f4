"""Whether a column holds numbers, dates, categories or another kind; and one refusal for all that hold none."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from milcli.data.arrays import Array
from milcli.data.dataset import Column
from milcli.errors import InputError, counted, listed, quoted, warn
from milcli.io.cells import LIST_CELL, OBJECT_CELL, Texts, texts
from milcli.io.dates import counted_dates, dates_of, is_named_like_dates, looks_like_a_date, order_of
from milcli.io.layout import Reading
from milcli.io.limits import MAX_CATEGORIES, MAX_DECLARED_CATEGORIES
from milcli.io.numbers import NUMBER_WORDS, Notation, is_currency, known, missing_message, split_amount, usual_mark
from milcli.preprocessing.encoders import kind_of
from milcli.preprocessing.matching import category_of

Typed = tuple[Array | Column, str]  # numbers or another kind of column, and the spelling that its cells settle

_FEW_DECLARED = 50  # categories that a file declares are taken as they are, however rare each is
_DESCRIBED = 12  # faults; the rest are only named


class UnusableError(Exception):
    """A column cannot be a feature. The arguments are the place, what it holds, and what to do besides dropping it."""


class _IdsError(UnusableError):
    """Its values name rows or bags."""


@dataclass(frozen=True)
class Cells:
    """A whole column whose kind is not yet known. Each cell is a number, a word, a typed date, or blank."""

    name: str
    numbers: Array  # (rows,), with NaN for the others
    words: Texts
    place: Callable[[int], str]  # of a row
    bags: Array  # (rows,): the bag of each
    notation: Notation
    reading: Reading
    dates: Array | None = None
    declared: str | None = None  # its kind, if the file, a flag or the model says so
    spelling: str = ""  # as the model remembers it

    def typed(self) -> Typed:
        if nested := {LIST_CELL, OBJECT_CELL}.intersection(self._words):
            raise self._fault(min(nested), "which is not a number", "Give one value a cell")
        if self.declared == "date" or (self.declared is None and self._seem_to_be_dates):
            return self._as_dates()
        if self.dates is not None:
            where = self.place(int(np.isnat(self.dates).argmin()))
            raise UnusableError(where, f"a date, but must hold a {self.declared}", "Correct the cell")
        if self.declared not in (None, "number"):
            return self._as_text(), ""
        if amounts := self._as_amounts():
            return amounts
        numbers = self.numbers[~np.isnan(self.numbers)]
        if self.declared or len(numbers) >= self.words.where(bool).sum() or len(set(numbers)) > len(self._words):
            raise self._fault(self._words[0], "which is not a number", "Correct the cell")
        return self._as_text(), ""

    @cached_property
    def _words(self) -> list[str]:
        """In order of appearance, and without those that have a value among numbers."""
        return [word for word in self.words.compacted().distinct if word and word.lower() not in NUMBER_WORDS]

    @property
    def _seem_to_be_dates(self) -> bool:
        sample, format = self._words[:1000], self.reading.date_format
        if not sample and self.dates is None:
            return is_named_like_dates(self.name) and counted_dates(self.numbers, format) is not None
        has_format = bool(format) and not np.isnat(dates_of(sample[:1], format=format)).any()
        return self.dates is not None or has_format or 2 * sum(map(looks_like_a_date, sample)) >= len(sample)

    def _fault(self, word: str, cause: str, advice: str = "") -> UnusableError:
        return UnusableError(self.place(self.words.first_row(word)), f"{quoted(word)}, {cause}", advice)

    def _as_amounts(self) -> Typed | None:
        """Numbers, if every word is an amount of money, a percentage, or in brackets. The spelling is their unit."""
        split = {}
        for word in self._words:
            if (parts := split_amount(word)) is None:
                return None
            split[word] = parts
        digits = [parts.digits for parts in split.values()]
        examples = {parts.unit: word for word, parts in split.items() if parts.unit}
        unit, *others = examples or [""]
        if not all(each == "%" or is_currency(each, digits) for each in examples) or ("-" in split and not unit):
            if len(split) > 10 and not others and all(word[0].isdigit() for word in split):
                raise self._fault(self._words[0], "a number with a unit", "Remove the unit")
            return None
        if others or (unit and self.spelling not in ("", unit)):
            rival = f"also amounts in {quoted(others[0])}" if others else f"the model's are in {quoted(self.spelling)}"
            raise self._fault(examples[unit], f"but {rival}", "Convert them to one currency")
        if unit == "%" and np.nan_to_num(self.numbers).any():
            raise self._fault(examples[unit], "but also numbers without %", "Write all of them alike")
        mark = None if self.reading.layout.decimal else usual_mark(digits)
        notation, values = Notation(mark) if mark else self.notation, dict(NUMBER_WORDS)
        for word, amount in split.items():
            try:
                values[word.lower()] = amount.value(notation)
            except ValueError as cause:
                raise self._fault(word, str(cause)) from None
        of_words = np.array([values.get(word.lower()) for word in self.words.distinct], float)
        return np.fmax(self.numbers, of_words[self.words.codes]), unit

    def _as_dates(self) -> Typed:
        format, words = self.reading.date_format, self._words
        if format and not self.reading.layout.date_format and np.isnat(dates_of(words[:1000], format=format)).any():
            format = None  # what the model remembers does not fit this file
        order = "" if format else order_of(words, self.spelling)
        if order is None:
            example = next(word for word in words if order_of([word], "") != "")
            advice = "Say which with --date-format, as in %d/%m/%Y"
            raise self._fault(example, "a date which may put the day or the month first", advice)
        found = dict(zip(words, dates_of(words, order, format), strict=True))
        if bad := next((word for word, date in found.items() if np.isnat(date)), None):
            cause = "which is not a valid date" if looks_like_a_date(bad) else "which is not a date like the others"
            raise self._fault(bad, f"{cause} in the form {format}" if format else cause, "Correct the cell")
        dates = np.array([found.get(word) for word in self.words.distinct], "M8[us]")[self.words.codes]
        if count := int(np.count_nonzero(~np.isnan(self.numbers))):
            by_count = None if words or self.dates is not None else counted_dates(self.numbers, format)
            if by_count is None:
                where = self.place(int(np.isnan(self.numbers).argmin()))
                raise UnusableError(where, f"{counted(count, 'number')} for dates", "Write dates as 2024-01-31")
            dates = by_count
        distinct, codes = np.unique(dates if self.dates is None else np.fmax(dates, self.dates), return_inverse=True)
        return Column(self.name, "date", distinct, codes.astype(np.int32)), order

    def _as_text(self) -> Column:
        numbers, codes = np.unique(self.numbers, return_inverse=True)
        spellings = Texts.of([*map(known, self.words.distinct), *map(category_of, numbers)])
        cells = spellings[np.where(self.words.where(bool), self.words.codes, codes + len(self.words.distinct))]
        cells = cells.compacted()
        column = Column(self.name, self.declared or "category", texts(cells.distinct), cells.codes)
        kind = self.declared or ("category" if self.reading.keeps(self.name) else kind_of(column))
        if kind == "category" and not (self.declared and self.reading.schema):
            self._check_categories(cells)
        return replace(column, kind=kind)

    def _check_categories(self, cells: Texts) -> None:
        count, is_kept = len(set(cells.distinct) - {""}), self.reading.keeps(self.name)
        example = next(filter(None, cells.distinct), "")
        where, such = self.place(cells.first_row(example)), f", such as {quoted(example)}"
        is_trusted = self.declared or is_kept
        if not is_kept and not (self.declared and count <= _FEW_DECLARED) and _are_ids(cells, self.bags):
            raise _IdsError(where, f"ids, not categories: {count:,} values that hardly recur{such}", "")
        if count > (most := MAX_DECLARED_CATEGORIES if is_trusted else MAX_CATEGORIES):
            advice = "Use it with --text-column" + " or --keep-column" * (count <= MAX_DECLARED_CATEGORIES)
            raise UnusableError(where, f"over {most:,} different values{such}", advice)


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


class Verdicts:
    """What became of each column, by its position."""

    def __init__(self, reading: Reading, titles: Sequence[str], are_covariates: bool = False) -> None:
        self._reading, self._titles, self._are_covariates = reading, titles, are_covariates
        self.numbers: dict[int, Array] = {}
        self.columns: dict[str, Column] = {}
        self.spellings: dict[str, str] = {}
        self.ids: list[int] = []
        self.gaps: dict[int, str] = {}  # the place of a missing value
        self._faults: dict[int, UnusableError] = {}

    def judge(self, position: int, cells: Cells) -> None:
        try:
            found, spelling = cells.typed()
        except UnusableError as fault:
            self._faults[position] = fault
            if isinstance(fault, _IdsError) and not self._are_covariates:
                self.ids.append(position)
            return
        if spelling:
            self.spellings[cells.name] = spelling
        if isinstance(found, Column):
            self.columns[cells.name] = found
        else:
            self.numbers[position] = found
        values = found.cells() if isinstance(found, Column) else found
        if values.dtype != object and np.isnan(values).any():
            self.gaps[position] = cells.place(int(np.isnan(values).argmax()))

    def conclude(self, source: str, empty: Sequence[int] = ()) -> None:
        """Refuses all that is wrong at one go. Ids are left out instead, unless they are all that there is."""
        titles, advice, may_drop = self._titles, self._reading.gap_advice, not self._reading.schema
        ids = self.ids if len(self.ids) < len(titles) else []
        faults = [(titles[position], fault) for position, fault in self._faults.items() if position not in ids]
        messages = [self._message(title, *fault.args) for title, fault in faults[:_DESCRIBED]]
        if others := [title for title, _ in faults[_DESCRIBED:]]:
            flag = f" Drop them with --ignore-column {','.join(others[:200])!r}." if may_drop else ""
            messages.append(f"Nor can {listed(others, 200)} be read.{flag}")
        if self.gaps and advice:
            names = list(dict.fromkeys(titles[position] for position in self.gaps))
            messages.append(missing_message(next(iter(self.gaps.values())), names, advice))
            if empty and may_drop:
                names = list(dict.fromkeys(titles[position] for position in empty))
                messages.append(f"Drop what is empty throughout with --ignore-column {','.join(names[:200])!r}.")
        if messages:
            raise InputError(" ".join(messages))
        if ids:
            warn(
                f"{source}: left out {listed([titles[position] for position in ids])}, whose values are ids and hardly "
                "recur. To use such a column as categories, give --keep-column."
            )

    def _message(self, title: str, where: str, holds: str, advice: str) -> str:
        drop = "it from --covariates" if self._are_covariates else f"the column with --ignore-column {quoted(title)}"
        if self._reading.schema:
            advice = advice or "Give the column as it was in training"
        else:
            advice = f"{advice}, or drop {drop}" if advice else f"Drop {drop}"
        return f"{where}: column {quoted(title)} holds {holds}. {advice}."
