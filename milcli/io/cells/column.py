"""One whole column as it was read, and its values as numbers, dates or text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from milcli.data.arrays import Array
from milcli.errors import InputError, Place, counted, quoted
from milcli.io.cells.arrow import LIST_CELL, OBJECT_CELL, Texts, arrow_of
from milcli.io.cells.dates import counted_dates, dates_of, looks_like_a_date, order_of, seconds_of, written_dates
from milcli.io.cells.numbers import NUMBER_WORDS, Notation, check, is_currency, is_text, known, split_amount, usual_mark

ABSENT = "\\N"  # the cell of a row that the table lacks, which reads as unknown


@dataclass(frozen=True, eq=False)
class Cells:
    """One column. Each cell is in `words`, or in `parsed`, or is blank."""

    name: str
    words: Texts
    place: Callable[[int], Place]  # of a row
    parsed: Array | None = None  # (rows,): the numbers, dates or durations that were converted while reading
    notation: Notation = field(default_factory=Notation)

    @cached_property
    def texts(self) -> Texts:
        """Every cell as text."""
        if self.parsed is None:
            return self.words
        others = Texts.of_values(self.parsed)
        codes = np.where(self.words.where(bool), self.words.codes, others.codes + len(self.words.distinct))
        return Texts.of([*self.words.distinct, *others.distinct])[codes]

    @cached_property
    def filled_words(self) -> list[str]:
        """The distinct words that are not blank, in order of appearance."""
        return [word for word in self.words.compacted().distinct if known(word) and word != "."]

    def take(self, rows: Array | slice) -> "Cells":
        """Take these rows. In a column of words, row -1 is `ABSENT`."""
        if isinstance(rows, slice):
            return self
        words, source = self.words[rows], self.place(0).source
        if rows.min(initial=0) < 0:
            words = Texts.of([*words.distinct, ABSENT])[np.where(rows < 0, -1, words.codes)]
        parsed = None if self.parsed is None else self.parsed[rows]
        return replace(
            self,
            words=words,
            parsed=parsed,
            place=lambda row: self.place(rows[row]) if rows[row] >= 0 else Place(source),
        )

    def followed_by(self, other: "Cells") -> "Cells":
        count = len(self.words)
        pieces = [(0, self.texts), (count, self.notation.adopted(other.texts, other.notation))]
        words = Texts.joined(pieces, count + len(other.words))

        def place(row: int) -> Place:
            return self.place(row) if row < count else other.place(row - count)

        return Cells(self.name, words, place, notation=self.notation)

    def fault(self, word: str, cause: str, advice: str = "Correct the cell", flags: Sequence[str] = ()) -> InputError:
        where = self.place(self.words.first_row(word))
        return InputError(f"{where}: column {quoted(self.name)} holds {quoted(word)}, {cause}. {advice}.", flags)

    def plain(self) -> Texts:
        """The cells as text, with a blank for every spelling of a missing value."""
        if nested := {LIST_CELL, OBJECT_CELL}.intersection(self.words.distinct):
            raise self.fault(min(nested), "which is a list or an object", "Give one word or number per cell")
        return self.texts.mapped(known)

    def numbers(self, saved_unit: str | None = None) -> tuple[Array, str]:
        """The numbers, with NaN for blanks, and their unit: a currency, % or seconds. A model has `saved_unit`."""
        values = np.full(len(self.words), np.nan) if self.parsed is None else self.parsed
        unit = ""
        if values.dtype.kind == "M":
            where = self.place(int(np.isnat(values).argmin()))
            raise InputError(f"{where}: column {quoted(self.name)} holds a date, but must hold a number. Correct it.")
        if values.dtype.kind == "m":
            values, unit = values / np.timedelta64(1, "s"), "seconds"
        if self.filled_words:
            of_words, unit = self._values_of_words(saved_unit)
            values = np.fmax(values, of_words)
        if saved_unit == "%" and not unit and (large := np.abs(values) > 1).any():
            raise InputError(
                f"{self.place(int(large.argmax()))}: column {quoted(self.name)} holds {values[large][0]:g}, but the "
                "model learned it from percentages. Write it with %, or as a fraction of 1."
            )
        check(values[:, None], lambda row, _: (self.place(row), self.name))
        if unit == "seconds" and saved_unit == "":  # an older model has durations in days
            values = values / 86_400
        return values, unit

    def _values_of_words(self, saved_unit: str | None) -> tuple[Array, str]:
        cells = self.words.compacted()
        plain = self.notation.read(arrow_of(cells.distinct))
        if not isinstance(plain, Texts):
            return plain[cells.codes], ""
        words = [word for word in self.filled_words if word.lower() not in NUMBER_WORDS]
        values = {word: seconds_of(word) for word in words}
        unit = "seconds" if words and None not in values.values() else ""
        if not unit:
            values, unit = self._amounts(words, saved_unit)
        each = [values.get(word, NUMBER_WORDS.get(word.lower())) for word in cells.distinct]
        return np.array(each, float)[cells.codes], unit

    def _amounts(self, words: list[str], saved_unit: str | None) -> tuple[dict[str, float | None], str]:
        """The value of each number, amount of money or percentage, and their unit."""
        amounts = {word: split_amount(word) for word in words if is_text(word)}
        digits = [amount.digits for amount in amounts.values() if amount]
        examples = {amount.unit: word for word, amount in amounts.items() if amount and amount.unit}
        for word, amount in amounts.items():
            if amount is None or word == "-" or word.startswith("#"):  # as in #DIV/0!
                advice = "If it means that the value is missing, give --missing-value; otherwise correct the cell"
                raise self.fault(word, "which is not a number", advice, ["--missing-value", word])
        for unit, word in examples.items():
            if unit != "%" and not is_currency(unit, digits):
                raise self.fault(word, "which is not a number but a number with a unit or a sign", "Remove that")
        unit, *others = examples or [""]
        if others or (unit and saved_unit and saved_unit != unit):
            rival = f"also amounts in {quoted(others[0])}" if others else f"the model's are in {saved_unit!r}"
            raise self.fault(examples[unit], f"but {rival}", "Convert them to one currency")
        mark = None if self.notation.is_typed else usual_mark(digits)
        notation = Notation(mark) if mark else self.notation
        values = {}
        for word in words:
            try:
                amount = amounts.get(word)
                values[word] = amount.value(notation) if amount else notation.value_of(word)
            except ValueError as cause:
                raise self.fault(word, *str(cause).split(". ", 1)) from None
        unmarked = [value for word, value in values.items() if word not in amounts]
        if unit == "%" and (any(unmarked) or (self.parsed is not None and np.nan_to_num(self.parsed).any())):
            raise self.fault(examples[unit], "but also numbers without %", "Write all of them alike")
        return values, unit

    def dates(self, saved_order: str = "", format: str | None = None) -> tuple[Array, str]:
        """The dates, with NaT for blanks, and the order of day and month in them."""
        words = [word for word in self.filled_words if word.lower() not in NUMBER_WORDS]
        is_typed = self.parsed is not None and self.parsed.dtype.kind == "M"
        if not is_typed and not any(map(is_text, words)):
            return self._dates_of_numbers(format), ""
        if format and np.isnat(dates_of(words[:1000], format=format)).any() and order_of(words, "") is not None:
            format = None  # it is meant for another column, or another file
        order = "" if format else order_of(words, saved_order)
        if order is None:
            example = next(word for word in words if order_of([word], "") != "")
            flags = ["--date-format", _format_like(example)]
            raise self.fault(example, "a date which may put the day or the month first", "Give --date-format", flags)
        found = dict(zip(words, dates_of(words, order, format), strict=True))
        if bad := next((word for word, date in found.items() if np.isnat(date)), None):
            cause = "which is not a valid date" if looks_like_a_date(bad) else "which is not a date like the others"
            form = f" in the form {format or order.split()[0]}" if format or order else ""
            raise self.fault(bad, cause + form, "Correct the cell, write its zone as +01:00, or give --date-format")
        if self.parsed is not None and not is_typed and not np.isnan(self.parsed).all():
            raise self._no_dates(self.parsed)
        dates = np.array([found.get(word) for word in self.words.distinct], "M8[us]")[self.words.codes]
        if is_typed and self.parsed is not None:
            dates = np.fmax(dates, self.parsed)
        return dates, order

    def _dates_of_numbers(self, format: str | None) -> Array:
        numbers = self.numbers()[0]
        if np.isnan(numbers).all():
            return np.full(len(numbers), "NaT", "M8[us]")
        readings = (written_dates(numbers, each) for each in (format, "%Y%m%d") if each)
        dates = next((each for each in readings if each is not None), counted_dates(numbers))
        if dates is None:
            raise self._no_dates(numbers)
        return dates

    def _no_dates(self, numbers: Array) -> InputError:
        where = self.place(int(np.isnan(numbers).argmin()))
        holds = f"{counted(int(np.count_nonzero(~np.isnan(numbers))), 'number')} for dates"
        return InputError(f"{where}: column {quoted(self.name)} holds {holds}. Write dates as 2024-01-31.")


def _format_like(date: str) -> str:
    """The day-first format of a date such as 01/02/2024 10:30."""
    day, _, clock = date.partition(" ")
    mark = next(each for each in day if not each.isdigit())
    year = "%Y" if len(day.rpartition(mark)[2]) == 4 else "%y"
    return f"%d{mark}%m{mark}{year}" + (" %H:%M:%S"[: 3 + 3 * clock.count(":")] if clock else "")
