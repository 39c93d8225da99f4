"""Whether each column is a number, a category or a date; and one refusal for all those that are none of these."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from milcli.data.arrays import Array
from milcli.data.encoding import Kind
from milcli.data.instances import Instances
from milcli.data.labels import LabelKey
from milcli.errors import InputError, listed, quoted, warn
from milcli.io.dates import date_trouble
from milcli.io.encoder import Category, Date, Encoder, WordyNumber
from milcli.io.layout import Reading
from milcli.io.limits import MAX_CATEGORIES, MAX_DECLARED_CATEGORIES
from milcli.io.numbers import NUMBER_WORDS, missing_message
from milcli.io.rows import LIST_CELL, OBJECT_CELL, counted
from milcli.io.runs import Runs
from milcli.io.survey import WORD, Survey, Tally, Word
from milcli.preprocessing.matching import category_key, category_of

_AMOUNT = re.compile(r"[-+(]?(?:[$€£¥] ?[-+]?\d[\d.,' ]*|\d[\d.,' ]*[%$€£¥])\)?")
_MEASURE = re.compile(r"[-+<>~]?\d[\d.,]* ?([^\d\s.,]{1,8})")
_FEW_DECLARED = 50  # categories that a file declares are taken as they are, however rare each is
_DESCRIBED = 12  # faults; the rest are only named


class _UnusableError(Exception):
    """A column cannot be a feature. The arguments are the place, what it holds, and what to do besides dropping it."""


@dataclass
class _Spread:
    """How often each value of a column occurs, and the one bag that it occurs in, or -1."""

    counts: defaultdict[float, int] = field(default_factory=lambda: defaultdict(int))
    bags: dict[float, int] = field(default_factory=dict)


def find_encoder(survey: Survey, values: Instances, runs: Runs, reading: Reading, source: str) -> Encoder:
    """`values` are the surveyed ones, in input order."""
    return _Judge(survey, reading, source).encoder(values, runs)


class _Judge:
    def __init__(self, survey: Survey, reading: Reading, source: str) -> None:
        self._survey, self._reading, self._source = survey, reading, source
        self._faults: dict[int, _UnusableError] = {}

    def encoder(self, values: Instances, runs: Runs) -> Encoder:
        survey = self._survey
        special = sorted({*survey.tallies, *(column for column, kind in survey.kinds.items() if kind != "number")})
        kinds = {}
        for column in special:
            try:
                kinds[column] = self._kind(column)
            except _UnusableError as fault:
                self._faults[column] = fault
        spreads = {column: _Spread() for column, kind in kinds.items() if kind == "category"}
        dates = {column: Date(np.full(len(runs.ids), np.nan)) for column, kind in kinds.items() if kind == "date"}
        if spreads or dates:
            _look_through(values, runs, spreads, dates)
        rules: dict[int, Category | Date | WordyNumber] = dict(dates)
        for column, spread in spreads.items():
            try:
                self._check_categories(column, spread, len(runs.ids))
                rules[column] = self._category(column, spread)
            except _UnusableError as fault:
                self._faults[column] = fault
        for column, kind in kinds.items():
            if kind == "number":
                rules[column] = WordyNumber({w.stand_in: NUMBER_WORDS[w.text.lower()] for w in self._words(column)})
        self._refuse(gaps=[] if self._reading.allow_missing else self._gaps(kinds))
        return Encoder(survey.features.names_or_numbers, rules, np.dtype(float) if dates else survey.dtype)

    def _words(self, column: int) -> list[Word]:
        return list(self._survey.tallies.get(column, Tally()).words.values())

    def _kind(self, column: int) -> Kind:
        tally, declared = self._survey.tallies.get(column, Tally()), self._survey.kinds.get(column)
        words = [word for word in self._words(column) if word.text.lower() not in NUMBER_WORDS]
        numbers = self._survey.numbers_in(column)
        for word in words:
            if word.text in (LIST_CELL, OBJECT_CELL):
                raise _UnusableError(word.place, f"{quoted(word.text)}, which is not a number", "Give one value a cell")
        if tally.dates and declared in ("number", "category"):
            raise _UnusableError(tally.first_date, f"a date, but must hold a {declared}", "Correct the cell")
        if declared == "category":
            return "category"
        if tally.dates or declared == "date":
            self._check_dates(column, words, numbers)
            return "date"
        if not words:
            return "number"
        self._check_words(words, numbers, must_be_numbers=declared == "number")
        return "category"

    def _check_dates(self, column: int, words: list[Word], numbers: int) -> None:
        ticks = [word for word in self._words(column) if word.text.lower() in ("true", "false")]
        for word in (words + ticks)[:1]:
            cause = date_trouble(word.text) or "which is not a date like the others"
            raise _UnusableError(word.place, f"{quoted(word.text)}, {cause}", "Write dates as 2024-01-31")
        if numbers:
            raise _UnusableError(self._source, f"{counted(numbers, 'number')} for dates", "Write dates as 2024-01-31")

    def _check_words(self, words: list[Word], numbers: int, must_be_numbers: bool) -> None:
        dates = [word for word in words if date_trouble(word.text)]
        if 2 * len(dates) > len(words):
            cause = f"{quoted(dates[0].text)}, {date_trouble(dates[0].text)}"
            raise _UnusableError(dates[0].place, cause, "Write dates as 2024-01-31")
        units = {match[1] if (match := _MEASURE.fullmatch(word.text)) else None for word in words}
        has_one_unit = len(words) > 10 and len(units) == 1 and None not in units
        if has_one_unit or all(_AMOUNT.fullmatch(word.text) for word in words):
            raise _UnusableError(words[0].place, f"{quoted(words[0].text)}, a number with a unit", "Remove the unit")
        if must_be_numbers or numbers >= sum(word.count for word in words):
            raise _stray(words[0])

    def _check_categories(self, column: int, spread: _Spread, bags: int) -> None:
        words, is_declared = self._words(column), column in self._survey.kinds
        distinct = len(spread.counts)
        if not is_declared and distinct - len(words) > len(words):
            raise _stray(words[0])
        if distinct > (MAX_DECLARED_CATEGORIES if is_declared else MAX_CATEGORIES):
            reason = f"over {MAX_DECLARED_CATEGORIES if is_declared else MAX_CATEGORIES:,} different values"
        elif is_declared and (self._reading.wanted or distinct <= _FEW_DECLARED):
            return
        elif _are_ids(spread, bags):
            reason = f"{distinct:,} values that hardly recur"
        elif not is_declared and distinct > 20 and median(word.text.count(" ") for word in words) >= 4:
            reason = f"{distinct:,} different sentences"
        else:
            return
        where, example = (words[0].place, f", such as {quoted(words[0].text)}") if words else (self._source, "")
        raise _UnusableError(where, f"ids or free text, not categories: {reason}{example}", "")

    def _category(self, column: int, spread: _Spread) -> Category:
        """The spellings of a category become its commonest, unless the file declares them or a model will."""
        texts = {word.stand_in: word.text for word in self._words(column)}
        texts |= {number: category_of(self._survey.dtype.type(number)) for number in spread.counts if number < WORD}
        if column not in self._survey.kinds:
            variants: defaultdict[LabelKey, list[str]] = defaultdict(list)
            for _, text in sorted((-spread.counts[number], text) for number, text in texts.items()):
                variants[category_key(text)].append(text)
            if merged := [spellings for spellings in variants.values() if len(spellings) > 1]:
                title = quoted(self._survey.features.titles[column])
                warn(f"{self._source}: in {title}, {listed(merged[0])} are taken to be one category.")
            texts = {number: variants[category_key(text)][0] for number, text in texts.items()}
        return Category.of(texts, has_blanks=bool(self._survey.blanks[column]))

    def _gaps(self, kinds: dict[int, Kind]) -> list[tuple[int, str]]:
        """The columns with missing values, and the place of one in each."""
        places = dict(self._survey.first_blanks)
        for column in kinds:
            for word in self._words(column):
                if np.isnan(NUMBER_WORDS.get(word.text.lower(), 0)):
                    places.setdefault(column, word.place)
        return [gap for gap in places.items() if kinds.get(gap[0]) != "category" and gap[0] not in self._faults]

    def _refuse(self, gaps: list[tuple[int, str]]) -> None:
        titles = self._survey.features.titles
        faults = [(titles[column], fault) for column, fault in sorted(self._faults.items())]
        messages = [self._message(title, *fault.args) for title, fault in faults[:_DESCRIBED]]
        if others := [title for title, _ in faults[_DESCRIBED:]]:
            flag = "" if self._reading.wanted else f" Drop them with --ignore-column {','.join(others[:200])!r}."
            messages.append(f"Nor can {listed(others, 200)} be read.{flag}")
        if gaps:
            messages.append(missing_message(gaps[0][1], list(dict.fromkeys(titles[column] for column, _ in gaps))))
            if not self._reading.wanted:
                messages += self._advice_on_empty_columns()
        if messages:
            raise InputError(" ".join(messages))

    def _advice_on_empty_columns(self) -> list[str]:
        survey = self._survey
        columns = np.flatnonzero(survey.blanks == survey.count).tolist()
        titles = list(dict.fromkeys(survey.features.titles[column] for column in columns))
        return [f"Drop what is empty throughout with --ignore-column {','.join(titles[:200])!r}."] if titles else []

    def _message(self, title: str, where: str, holds: str, advice: str) -> str:
        drop = f"the column with --ignore-column {quoted(title)}"
        if self._reading.wanted:
            advice = advice or "Give the column as it was in training"
        else:
            advice = f"{advice}, or drop {drop}" if advice else f"Drop {drop}"
        return f"{where}: column {quoted(title)} holds {holds}. {advice}."


def _stray(word: Word) -> _UnusableError:
    return _UnusableError(word.place, f"{quoted(word.text)}, which is not a number", "Correct the cell")


def _are_ids(spread: _Spread, bags: int) -> bool:
    """Whether most cells hold a value that no other bag has; or, among very few bags, no other row."""
    lonely = [count for value, count in spread.counts.items() if (spread.bags[value] >= 0 if bags > 2 else count == 1)]
    if len(spread.counts) > 10:
        return 2 * sum(lonely) > sum(spread.counts.values())
    return len(lonely) == len(spread.counts) > 5


def _look_through(values: Instances, runs: Runs, spreads: dict[int, _Spread], dates: dict[int, Date]) -> None:
    """One pass, for the spread of each category and for each bag's latest dates."""
    for rows, block in values.blocks():
        bags = runs.bags_of_input(rows)
        for column, date in dates.items():
            np.fmax.at(date.latest, bags, np.where(block[:, column] < np.float64(WORD), block[:, column], np.nan))
        for column, spread in spreads.items():
            if len(spread.counts) <= MAX_DECLARED_CATEGORIES:
                filled = ~np.isnan(block[:, column])
                _count(spread, block[filled, column], bags[filled])


def _count(spread: _Spread, cells: Array, bags: Array) -> None:
    distinct, firsts, codes, counts = np.unique(cells, return_index=True, return_inverse=True, return_counts=True)
    only_bags = bags[firsts]
    only_bags[codes[bags != only_bags[codes]]] = -1
    for value, count, bag in zip(distinct.tolist(), counts.tolist(), only_bags.tolist(), strict=True):
        spread.counts[value] += count
        if spread.bags.setdefault(value, bag) != bag:
            spread.bags[value] = -1
