"""A batch of instances as a format yields it, and the wording of what is wrong with one."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np

from milcli.data.arrays import Array, Matrix
from milcli.data.encoding import Kind, numbered_features

FRAME = "the DataFrame"  # what messages call one
LIST_CELL, OBJECT_CELL = "[...]", "{...}"  # the text of cells that hold more than one value

_HAS_ROWS = re.compile(rf"\.(xls[xm]|parquet|pq)( \(part \d+\))?\Z|\A{FRAME}", re.IGNORECASE)


@dataclass(frozen=True)
class Texts:
    """A column of text, in which each distinct cell is held once. "" is an empty cell."""

    distinct: Sequence[str]
    codes: Array  # (rows,): positions in `distinct`

    @classmethod
    def of(cls, cells: Iterable[str]) -> "Texts":
        numbers = numbering()
        codes = np.fromiter(map(numbers.__getitem__, cells), np.int32)
        return cls(list(numbers), codes)

    @classmethod
    def repeated(cls, cell: str, rows: int) -> "Texts":
        return cls([cell], np.broadcast_to(np.int32(0), rows))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Array) -> "Texts":
        return Texts(self.distinct, self.codes[rows])

    def cell(self, row: int) -> str:
        return self.distinct[int(self.codes[row])]

    def array(self) -> Array:
        cells: Array = texts(self.distinct)[self.codes]
        return cells

    def first_row(self, code: int) -> int:
        return int(np.argmax(self.codes == code))

    def mapped(self, change: Callable[[str], str]) -> "Texts":
        return self.respelled(map(change, self.distinct))

    def respelled(self, spellings: Iterable[str]) -> "Texts":
        """With these in place of `distinct`. Those that are equal become one."""
        new = Texts.of(spellings)
        return Texts(new.distinct, self.codes if len(new.distinct) == len(new) else new.codes[self.codes])

    def compacted(self) -> "Texts":
        """With only the cells that occur, numbered in order of first appearance."""
        present, firsts = np.unique(self.codes, return_index=True)
        present = present[np.argsort(firsts)]
        numbers = np.zeros(len(self.distinct), np.int32)
        numbers[present] = np.arange(len(present))
        return Texts([self.distinct[code] for code in present.tolist()], numbers[self.codes])

    def where(self, test: Callable[[str], bool]) -> Array:
        """Which rows pass the test."""
        passes: Array = np.fromiter(map(test, self.distinct), bool)[self.codes]
        return passes


@dataclass(frozen=True)
class Features:
    """What is known of a file's features before their values are seen."""

    titles: Sequence[str]  # what messages and flags call each
    names: tuple[str, ...] | None  # None if the file does not name them
    kinds: Mapping[int, Kind] = field(default_factory=dict)  # by position, where the file declares them

    def __len__(self) -> int:
        return len(self.titles)

    @property
    def names_or_numbers(self) -> tuple[str, ...]:
        return numbered_features(len(self)) if self.names is None else self.names


@dataclass(frozen=True)
class Rows:
    """Consecutive instances of one file, not yet sorted into bags."""

    source: str
    lines: Array  # (rows,): where each stands; 0 in a file that has no lines
    values: Matrix  # (rows, features), NaN where a cell is no number; or a `StoredArray` that is still in its file
    features: Features
    text: dict[str, Texts]  # by role: "bag", and any of "label", "group", "instance" and "instance_label"
    words: dict[int, Texts] = field(default_factory=dict)  # by feature: the cells that are text, and "" for others
    dates: dict[int, Array] = field(default_factory=dict)  # by feature: (rows,) microseconds since 1970, or NaN
    coordinates: Array | None = None  # (rows, 2)
    whole: bool = False  # each line holds a whole bag
    dataset: str | None = None  # the folder, if the file is one of several that make up a table

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice | Array) -> "Rows":
        return replace(
            self,
            lines=self.lines[rows],
            values=self.values[rows],
            text={role: cells[rows] for role, cells in self.text.items()},
            words={feature: cells[rows] for feature, cells in self.words.items()},
            dates={feature: times[rows] for feature, times in self.dates.items()},
            coordinates=None if self.coordinates is None else self.coordinates[rows],
        )

    def place(self, row: int = 0) -> str:
        return place(self.source, self.lines[row])

    def in_bag(self, bag: str | None) -> "Rows":
        """The rows as those of this bag, unless a column says whose they are."""
        return self if bag is None else replace(self, text={"bag": Texts.repeated(bag, len(self))} | self.text)


def texts(cells: Iterable[str]) -> Array:
    return np.fromiter(cells, object)


def numbering() -> defaultdict[str, int]:
    """A mapping that gives each new key the next number."""
    return defaultdict(count().__next__)


def place(source: str, line: int) -> str:
    if not line:
        return source
    return f"{source}, {'row' if _HAS_ROWS.search(source) else 'line'} {line}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
