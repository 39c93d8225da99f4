"""All rows of the input in their own order, before they are sorted into bags."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from milcli.data.arrays import Array
from milcli.data.instances import InMemory, Instances
from milcli.data.schema import Field
from milcli.errors import Place
from milcli.io.cells.arrow import Texts
from milcli.io.cells.column import Cells


class Span(NamedTuple):
    """Consecutive rows from one file."""

    start: int
    source: str
    lines: Array  # (rows,); 0 in a file that has no lines
    table: str  # the file, or the folder if the file is one part of a table


class Spans(list[Span]):
    def place(self, row: int) -> Place:
        span = self[bisect(self, row, key=lambda span: span.start) - 1]
        return Place(span.source, int(span.lines[row - span.start]))

    def tables(self) -> Texts:
        """For each row, the file or folder that it comes from."""
        tables = Texts.of(span.table for span in self)
        return tables[np.arange(len(self)).repeat([len(span.lines) for span in self])]

    def lines(self, source: str) -> Array | None:
        """Each row's line, if all are lines of this one file."""
        is_one = all(span.source == source or span.source.startswith(f"{source} (part ") for span in self)
        return np.concatenate([span.lines for span in self]) if is_one and self[0].lines[0] else None


@dataclass(eq=False)
class Table:
    """A column is its position in `fields`. Plain numbers are in `values`, which may lie in files."""

    source: str
    where: Place  # of the header
    fields: list[Field]
    special: dict[int, Cells]  # the columns that hold anything else
    values: Instances
    slots: dict[int, int] = field(default_factory=dict)  # where a column stands in `values`
    spans: Spans = field(default_factory=Spans)
    ids: Texts | None = None  # each row's bag, if files or lines give it; an id with no row is a skipped bag
    coordinates: Array | None = None  # (rows, 2), where a file gives them apart from its columns
    is_spooled: bool = False  # whether `values` is a temporary file, in which scattered rows are slow to read
    code_page: str = ""  # the text's encoding, if that had to be guessed
    made_with: dict[str, list[str]] = field(default_factory=dict)  # as in `Schema`

    @classmethod
    def of(cls, source: str, where: Place, fields: Sequence[Field], columns: Sequence[Cells]) -> "Table":
        no_numbers = InMemory(np.zeros((len(columns[0].words), 0)))
        return cls(source, where, list(fields), dict(enumerate(columns)), no_numbers)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.fields]

    def name(self, column: int) -> str:
        return self.fields[column].name

    def having(self, *roles: str) -> list[int]:
        return [column for column, each in enumerate(self.fields) if each.role in roles]

    def cells(self, column: int) -> Cells:
        if column in self.special:
            return self.special[column]
        blank = Texts.repeated("", len(self))
        return Cells(self.fields[column].name, blank, self.spans.place, self.numbers(column))

    def numbers(self, column: int) -> Array:
        return np.concatenate([block[:, self.slots[column]].copy() for _, block in self.values.blocks()])

    def give(self, column: int, role: str, why: str = "", is_guess: bool = False, **more: str) -> None:
        """Change a column's role."""
        self.fields[column] = self.fields[column]._replace(role=role, why=why, is_guess=is_guess, **more)
