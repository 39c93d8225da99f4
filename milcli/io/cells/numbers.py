"""Text -> numbers: decimal marks, missing values, amounts of money, and the words that are none of these."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple
from unicodedata import category

import numpy as np

from milcli.data.arrays import Array
from milcli.data.labels import label_key
from milcli.errors import InputError, Place, quoted
from milcli.io.cells.arrow import Arrow, Texts, sort_of, texts_in, values_of
from milcli.io.layout import Reading
from milcli.io.limits import MAX_MAGNITUDE

Locate = Callable[[int, int], tuple[Place, str]]  # from a row and a column, to the row's place and the column's title

# These have a value among numbers, and are categories among other words.
NUMBER_WORDS = {"none": math.nan, "missing": math.nan, "true": 1.0, "false": 0.0}
LITERAL = "\ufeff"  # marks a word such as NA that its file declares to be a value, so that it is not read as a blank

_UNKNOWN = {"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "--", "'--"}
_TCGA_UNKNOWN = re.compile(r"\[(not [a-z]+|unknown|discrepancy|pending)\]")
_OTHER = {".": ",", ",": "."}
_PLAIN_SIGNS = str.maketrans("\u2212\uff0d\uff0e\uff0c\uff05", "--.,%")  # the minus sign, and full-width ones
_SPACES = " \xa0\u202f'\u2019"
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{other}{_SPACES}])(?:\d\d\1)*\d{{3}}(?:\1\d{{3}})*+(?:[{mark}]\d*)?")
    for mark, other in _OTHER.items()
}
_NUMERIC = re.compile(rf"(?i)[-+]?(?:[\d.,{_SPACES}]+(?:e[-+]?\d+)?|inf|infinity|nan)")
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_AMOUNT = re.compile(rf"(\D{{0,8}}?)([.,]?\d(?:[\d.,{_SPACES}]{{0,60}}\d)?|-)(\D{{0,8}})")


def is_unknown(cell: str) -> bool:
    """Whether the cell is empty, or is what some program writes for a value that it lacks."""
    word = cell.lower()
    return word in _UNKNOWN or (word[0] == "[" and bool(_TCGA_UNKNOWN.fullmatch(word)))


def known(cell: str) -> str:
    """The cell's text, or "" if it is unknown."""
    return "" if is_unknown(cell) else cell.removeprefix(LITERAL)


def comparable(cell: str) -> str:
    """A key that is equal for cells with the same meaning, such as `1` and `1.0`. It is "" for an unknown cell."""
    key = label_key(known(cell))
    return key if isinstance(key, str) else str(float(key))


def _number(text: str, mark: str) -> float | None:
    """The value of the text if `mark` is its decimal mark."""
    text = text.strip() if text.isascii() else text.strip().translate(_PLAIN_SIGNS)
    if not _NUMERIC.fullmatch(text):
        return None
    if grouped := _GROUPED[mark].fullmatch(text):
        text = text.replace(grouped[1], "")
    with suppress(ValueError):
        return None if _OTHER[mark] in text else float(text.replace(mark, "."))
    return None


def _marks(cell: str) -> list[str]:
    """The decimal marks under which the cell is a number."""
    return [mark for mark in _OTHER if _number(cell, mark) is not None]


def is_number(cell: str) -> bool:
    return _number(cell, ".") is not None or _number(cell, ",") is not None


def is_text(cell: str) -> bool:
    word = cell.strip()
    return not (is_unknown(word) or word == "." or word.lower() in NUMBER_WORDS or is_number(word))


def usual_mark(cells: Iterable[str]) -> str | None:
    """The commonest decimal mark among the cells that can have only one meaning."""
    marked = islice((cell for cell in cells if "." in cell or "," in cell), 2000)
    votes = Counter(islice((marks[0] for marks in map(_marks, marked) if len(marks) == 1), 100))
    return max(votes, key=votes.__getitem__, default=None)


@dataclass
class Notation:
    """How a file writes its numbers. It has one decimal mark."""

    mark: str | None = "."
    is_settled: bool = True  # by the user or by the file's own numbers, so that 1,234 can mean only one thing
    may_change: bool = False
    is_typed: bool = False  # by the user

    @classmethod
    def of(cls, reading: Reading, delimiter: str = "\t") -> "Notation":
        """The notation that is assumed before any cell is seen. The cells can overrule a model's decimal mark."""
        if reading.layout.decimal:
            return cls(reading.layout.decimal, is_typed=True)
        if reading.saved_decimal and delimiter != ",":
            return cls(reading.saved_decimal, may_change=True)
        return cls(None if delimiter == ";" else ".", is_settled=False, may_change=True)

    def learn(self, cells: Iterable[str]) -> None:
        """Take the decimal mark from these cells. Only the first call can change a mark that is already in use."""
        if self.may_change or not self.is_settled:
            mark = usual_mark(cells)
            if mark and (self.may_change or self.mark in (None, mark)):
                self.mark, self.is_settled = mark, True
        self.may_change = False

    def value_of(self, cell: str) -> float | None:
        """The cell's number, NaN for a blank, or None for a word. Raises ValueError if the number is unclear."""
        if is_unknown(cell) or cell == ".":
            return math.nan
        if not self.is_settled and _AMBIGUOUS.fullmatch(cell) and cell[-4] != self.mark:
            raise ValueError(
                f"which may mean {cell.replace(',', '.')} or {cell[:-4] + cell[-3:]}. "
                "Name the decimal mark with --decimal"
            )
        value = _number(cell, self.mark or ".")
        if value is None and ("." in cell or "," in cell) and is_number(cell):
            raise ValueError(f"but the decimal mark here is '{self.mark}'. Use only one, and name it with --decimal")
        return value

    def read(self, array: Arrow) -> Array | Texts:
        """A column's numbers, with NaN for blanks; or its cells as they stand, if any is something else."""
        if sort_of(array) in ("number", "duration"):
            return values_of(array)
        if self.mark == "." and sort_of(array) == "text" and not hasattr(array, "dictionary"):
            with suppress(ValueError):
                array[:9].cast("float64")  # Arrow is slow to give up on a long column
                numbers = values_of(array.cast("float64"))
                if not np.isinf(numbers).any():
                    return numbers
        cells = texts_in(array)
        if any(map(is_text, cells.distinct)):
            return cells
        self.learn(cells.distinct)
        with suppress(ValueError):
            values = list(map(self.value_of, cells.distinct))
            numbers = np.array(values, float)
            if None not in values and not np.isinf(numbers).any():
                return numbers[cells.codes]
        return cells

    def adopted(self, cells: Texts, other: "Notation") -> Texts:
        """The cells of a file with another notation, as this one would write them."""
        if (self.mark or ".") == (other.mark or "."):
            return cells
        return cells.mapped(lambda cell: cell.translate(str.maketrans(".,", ",.")) if is_number(cell) else cell)


class Amount(NamedTuple):
    digits: str
    unit: str
    sign: int

    def value(self, notation: Notation) -> float:
        """The amount as a number. A percentage becomes a fraction, as in a spreadsheet."""
        return self.sign * (notation.value_of(self.digits) or 0.0) / (100 if self.unit == "%" else 1)


def split_amount(word: str) -> Amount | None:
    """Split an amount such as `$1,200`, `12 %`, `(3.50)` or `EUR 5-` into its parts. In accounts, `$ -` is 0."""
    match = _AMOUNT.fullmatch(word.translate(_PLAIN_SIGNS))
    if match is None or not (match[2] == "-" or is_number(match[2])):
        return None
    around = match[1] + match[3]
    is_negative = "-" in around or ("(" in around and ")" in around)
    return Amount(match[2].replace("-", "0"), re.sub(r"[-+()\s]", "", around), -1 if is_negative else 1)


def is_currency(unit: str, digits: Sequence[str]) -> bool:
    """Whether the unit is a currency. Letters such as `R` also start codes, so their digits must look like prices."""
    from price_parser import Price

    has_sign = any(category(letter) == "Sc" for letter in unit)
    like_prices = any(re.search(r"[.,]\d\d\Z", each) for each in digits) or (len(unit) == 3 and len(digits) > 10)
    return (has_sign and len(unit) <= 3) or (like_prices and Price.fromstring(f"{unit} 1").currency == unit)


def is_clean(values: Array) -> bool:
    """Whether no value is missing, infinite or huge. It is quick at any precision."""
    if not values.size:
        return True
    if values.dtype == np.float16:  # NumPy compares these one by one; infinity and NaN have the largest bits
        return bool(values.view(np.int16).max() < 0x7C00 and values.view(np.uint16).max() < 0xFC00)
    return float(values.min()) >= -MAX_MAGNITUDE and float(values.max()) <= MAX_MAGNITUDE


def check(values: Array, locate: Locate) -> None:
    """Refuse infinite and huge values in a matrix."""
    if is_clean(values):
        return
    bad = np.abs(values) > MAX_MAGNITUDE if values.itemsize > 4 else np.isinf(values)
    if bad.any():
        row, column = divmod(int(bad.argmax()), values.shape[1])
        where, title = locate(row, column)
        raise InputError(
            f"{where}: {quoted(title)} is {values[row, column]:g}, and a value must be finite and within "
            f"{MAX_MAGNITUDE:g}. Correct or rescale it."
        )
