"""Cells -> numbers: decimal marks, missing values, and the words that are neither."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from milcli.data.arrays import Array
from milcli.errors import InputError, listed, quoted
from milcli.io.layout import Reading
from milcli.io.limits import MAX_MAGNITUDE
from milcli.io.rows import Texts

# From a row and a column, to the row's place and the column's title.
Locate = Callable[[int, int], tuple[str, str]]

UNKNOWN = {"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"}
# These have a value among numbers, and are categories among other words.
NUMBER_WORDS = {"none": math.nan, "missing": math.nan, "true": 1.0, "false": 0.0}
_BLANKS = {*UNKNOWN, ".", "\\n"}
_OTHER = {".": ",", ",": "."}
_SPACES = " \xa0\u202f'\u2019"
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{other}{_SPACES}])\d{{3}}(?:\1\d{{3}})*+(?:[{mark}]\d*)?")
    for mark, other in _OTHER.items()
}
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def _number(text: str, mark: str) -> float | None:
    """The value of the text if `mark` is its decimal mark."""
    if grouped := _GROUPED[mark].fullmatch(text):
        text = text.replace(grouped[1], "")
    if "_" in text or _OTHER[mark] in text:
        return None
    try:
        return float(text.replace(mark, "."))
    except ValueError:
        return None


def _tidy(cell: str) -> str:
    return cell.strip().replace("\u2212", "-")


def _marks(cell: str) -> tuple[str, ...]:
    """The decimal marks under which the cell is a number."""
    return tuple(mark for mark in _OTHER if _number(_tidy(cell), mark) is not None)


def is_number(cell: str) -> bool:
    return bool(_marks(cell))


def is_text(cell: str) -> bool:
    word = cell.strip().lower()
    return word not in _BLANKS and word not in NUMBER_WORDS and not is_number(cell)


def usual_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that most of the cells which can tell have."""
    marked = (cell for cell in cells if "." in cell or "," in cell)
    votes = Counter(islice((marks[0] for marks in map(_marks, marked) if len(marks) == 1), 100))
    return max(votes, key=votes.__getitem__, default=None)


def is_clean(values: Array) -> bool:
    """Whether no value is missing, infinite or huge. It is quick at any precision."""
    if not values.size:
        return True
    if values.dtype == np.float16:  # NumPy compares these one by one; infinity and NaN have the largest bits
        return bool(values.view(np.int16).max() < 0x7C00 and values.view(np.uint16).max() < 0xFC00)
    return float(values.min()) >= -MAX_MAGNITUDE and float(values.max()) <= MAX_MAGNITUDE


def check(values: Array, locate: Locate, allow_missing: bool = True) -> None:
    """Refuse infinite and huge values in a matrix, and perhaps missing ones."""
    if is_clean(values):
        return
    bad = np.abs(values) > MAX_MAGNITUDE if values.itemsize > 4 else np.isinf(values)
    if not allow_missing:
        bad |= np.isnan(values)
    if not bad.any():
        return
    row, column = divmod(int(bad.argmax()), values.shape[1])
    where, title = locate(row, column)
    if math.isnan(values[row, column]):
        raise InputError(missing_message(where, [title]))
    raise InputError(
        f"{where}: {quoted(title)} is {values[row, column]:g}, and a value must be finite and within "
        f"{MAX_MAGNITUDE:g}. Correct or rescale it."
    )


def missing_message(where: str, titles: Sequence[str]) -> str:
    first, *others = titles
    more = f", as are values of {listed(others, 20)}" if others else ""
    return (
        f"{where}: the value of {quoted(first)} is missing (empty, NA or NaN){more}. "
        "Fill it in, or train with --impute."
    )


class Numbers:
    """Reads one file's numbers. A file has one decimal mark, and only a table's can be a comma."""

    def __init__(self, reading: Reading, delimiter: str | None = None, sample: Iterable[str] = ()) -> None:
        self._reading, self._delimiter = reading, delimiter
        self.mark = reading.layout.decimal if delimiter else "."
        self._learn(sample)
        if not self.mark and delimiter != ",":
            self.mark = reading.hints.decimal
        if not self.mark and delimiter != ";":
            self.mark = "."

    def read(self, cells: Sequence[str], width: int, locate: Locate) -> tuple[Array, dict[int, Texts]]:
        """Cells, row by row -> a matrix (rows, width) with NaN for what is no number, and each column's words."""
        self._learn(cells)
        plain = self._read_plain(cells)
        if plain is not None:
            return plain.reshape(-1, width), {}
        values = np.empty((len(cells) // width, width))
        words = {}
        for column in range(width):
            plain = self._read_plain(cells[column::width])
            if plain is not None:
                values[:, column] = plain
                continue
            values[:, column], found = self.read_column(Texts.of(cells[column::width]), column, locate)
            if found is not None:
                words[column] = found
        return values, words

    def read_column(self, cells: Texts, column: int, locate: Locate) -> tuple[Array, Texts | None]:
        """The numbers (rows,), and the words if there are any."""
        self._learn(cells.distinct)
        plain = self._read_plain(cells.distinct)
        if plain is not None:
            return plain[cells.codes], None
        numbers = np.full(len(cells.distinct), np.nan)
        words = [""] * len(numbers)
        for code, cell in enumerate(cells.distinct):
            try:
                number = self.value_of(cell)
            except ValueError as cause:
                where, title = locate(cells.first_row(code), column)
                raise InputError(f"{where}: column {quoted(title)} holds {quoted(cell)}, {cause}") from None
            if number is None:
                words[code] = " ".join(cell.split())
            else:
                numbers[code] = number
        return numbers[cells.codes], cells.respelled(words) if any(words) else None

    def read_numbers(self, cells: Texts, column: int, locate: Locate) -> Array:
        """A column (rows,) that can hold no category or date."""
        numbers, words = self.read_column(cells, column, locate)
        if words is None:
            return numbers
        for code, word in enumerate(words.distinct):
            if word.lower() in NUMBER_WORDS:
                numbers[words.codes == code] = NUMBER_WORDS[word.lower()]
            elif word:
                where, title = locate(words.first_row(code), column)
                raise InputError(f"{where}: {quoted(title)} holds {quoted(word)}, which is not a number. Correct it.")
        return numbers

    def value_of(self, cell: str) -> float | None:
        """NaN for a blank and None for a word. Raises a ValueError with the cause if the number is unclear."""
        if cell[4:5] == "-" and cell[:4].isdigit():
            return None  # a date, of which a column may have millions
        text = _tidy(cell)
        if text.lower() in _BLANKS:
            return math.nan
        mark = self.mark or "."
        stated = self.mark and self.mark in (self._reading.layout.decimal, self._reading.hints.decimal)
        if _AMBIGUOUS.fullmatch(text) and not (self.mark and mark in text) and not stated:
            advice = "Name the decimal mark with --decimal" if self._delimiter else "Write it without quotes"
            raise ValueError(f"which may mean {text.replace(',', '.')} or {text[:-4] + text[-3:]}. {advice}.")
        value = _number(text, mark)
        if value is None and _number(text, _OTHER[mark]) is not None:
            advice = "Use only one, and name it with --decimal" if self._delimiter else "Write it with a point"
            raise ValueError(f"but the decimal mark here is '{mark}'. {advice}.")
        return value

    def _learn(self, cells: Iterable[str]) -> None:
        self.mark = self.mark or usual_mark(cells)

    def _read_plain(self, cells: Sequence[str]) -> Array | None:
        joined = "".join(cells)
        if any(odd in joined for odd in "_" + _OTHER.get(self.mark or "", ".,")):
            return None
        with suppress(ValueError):
            pointed = (cell.replace(",", ".") for cell in cells) if self.mark == "," else cells
            return np.fromiter(map(float, pointed), float, len(cells))
        return None
