"""What every format of tables gives: a header, and batches of rows as Arrow arrays."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from milcli.data.arrays import Array, Matrix
from milcli.errors import Place
from milcli.io.cells.arrow import Arrow, Texts, texts_in, vectors_of
from milcli.io.cells.numbers import Notation

HEAD_ROWS = 100


@dataclass(frozen=True)
class Header:
    """The names of a table's columns, and whatever else its format declares of them. Columns are positions."""

    names: tuple[str, ...]  # all empty where there are none
    where: Place = field(compare=False)
    head: Callable[[int], Sequence[str]] = field(default=lambda column: (), compare=False)  # a column's first cells
    defaults: Mapping[str, int] = field(default_factory=dict)  # the column for a role that no flag or name assigns
    usual: Mapping[int, str | None] = field(default_factory=dict)  # a column's role or none, whatever its name
    kinds: Mapping[int, str] = field(default_factory=dict)
    dtypes: Mapping[int, str] = field(default_factory=dict)  # as `Field.dtype`
    widths: Mapping[int, int] = field(default_factory=dict)  # of columns in which each cell is a vector
    indicators: Sequence[int] = ()  # the columns of 0 and 1 that are each a label, unless a flag names others
    no_features: Collection[int] = ()  # these may have a role, but are features only on request
    only_features: range = range(0)  # the columns of an array, which can only be features or coordinates
    is_named: bool = True  # whether the features' names are the file's own
    is_sparse: bool = False  # whether the features are in `Batch.sparse`, and not in columns
    needs_bag: bool = True  # False if the file is one bag, or numbers its bags itself


class Batch(NamedTuple):
    """Consecutive rows of a table. There is at least one."""

    source: str
    lines: Array  # (rows,): where each stands
    columns: Mapping[int, Arrow]  # by position in the header; at least those that are needed
    bags: Texts | None = None  # the ids, if no column has them
    sparse: tuple[Matrix, tuple[str, ...]] | None = None  # sparse features, and their names


@dataclass(frozen=True)
class Sheet:
    """A table whose header has been read."""

    header: Header
    batches: Callable[[list[int], list[int]], Iterator[Batch]]  # from the needed columns, and those that may be numbers
    notation: Notation = field(default_factory=partial(Notation, is_settled=False))  # of numbers that are text
    is_whole: bool = False  # whether each line holds a whole bag

    @classmethod
    def of(cls, names: Sequence[str], batch: Batch, **declared: Any) -> "Sheet":
        """A table that is all in one batch. The keywords are those of `Header`."""
        header = Header(
            tuple(name.strip() for name in names),
            Place(batch.source, batch.lines[0]),
            lambda column: texts_in(batch.columns[column][:HEAD_ROWS]).array().tolist(),
            widths={column: width for column, array in batch.columns.items() if (width := width_of(array))},
        )
        return cls(replace(header, **declared), lambda *_: iter([batch]))


def width_of(array: Arrow) -> int:
    """The length of the first list in a column of lists of numbers, and otherwise 0."""
    vectors = vectors_of(array)
    return int(vectors[0][np.argmax(vectors[0] > 0)]) if vectors else 0
