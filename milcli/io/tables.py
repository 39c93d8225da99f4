"""The one path from any table, as batches of Arrow arrays, to rows of numbers, words and roles."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

from milcli.data.arrays import Array, Matrix
from milcli.errors import InputError, quoted
from milcli.io.cells import LIST_CELL, OBJECT_CELL, Arrow, Texts, doubles_of, place, sort_of, texts_in, vectors_of
from milcli.io.dates import evident_dates
from milcli.io.labels import LabelReader, number_of
from milcli.io.layout import Reading
from milcli.io.numbers import Notation, check
from milcli.io.roles import Features, Header, Selection

HEAD_ROWS = 100

_TOTALS = {"total", "totals", "grand total", "sum", "mean", "average"}


class Batch(NamedTuple):
    """Consecutive rows of a table. There is at least one."""

    source: str
    lines: Array  # (rows,): where each stands
    columns: Mapping[int, Arrow]  # by position in the header; at least those that are needed
    bags: Texts | None = None  # the ids, if no column has them
    sparse: tuple[Matrix, tuple[str, ...]] | None = None  # features that are no columns, and their names


@dataclass(frozen=True)
class Sheet:
    """A table whose header has been read."""

    header: Header
    batches: Callable[[Selection], Iterator[Batch]]
    notation: Notation = field(default_factory=partial(Notation, is_settled=False))  # of numbers that are text
    is_whole: bool = False  # whether each line holds a whole bag
    needs_bag: bool | None = None  # whether a column must hold the ids; None if it must unless the file is one bag

    @classmethod
    def of(cls, names: Sequence[str], batch: Batch, **declared: Any) -> "Sheet":
        """A table that is all in one batch. The keywords are those of `Header`."""
        header = Header(
            tuple(name.strip() for name in names),
            place(batch.source, batch.lines[0]) if ", line " in place(batch.source, 1) else batch.source,
            lambda column: texts_in(batch.columns[column][:HEAD_ROWS]).array().tolist(),
            widths={column: width for column, array in batch.columns.items() if (width := width_of(array))},
        )
        return cls(replace(header, **declared), lambda selection: iter([batch]))


@dataclass(frozen=True)
class Rows:
    """Consecutive instances of one file, not yet sorted into bags."""

    source: str
    lines: Array  # (rows,): where each stands; 0 in a file that has no lines
    values: Matrix  # (rows, features), NaN where a cell is no number; or a `StoredArray` that is still in its file
    features: Features
    text: dict[str, Texts]  # by role
    others: Mapping[int, Texts | Array] = field(default_factory=dict)  # by feature: its words, or its datetime64
    notation: Notation = field(default_factory=Notation)
    coordinates: Array | None = None  # (rows, 2)
    is_whole: bool = False  # whether each line holds a whole bag
    folder: str | None = None  # if the file is one of several that make up a table
    titles: Mapping[str, str] = field(default_factory=dict)  # the column of each role

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: Array) -> "Rows":
        return replace(
            self,
            lines=self.lines[rows],
            values=self.values[rows],
            text={role: cells[rows].compacted() for role, cells in self.text.items()},
            others={feature: cells[rows] for feature, cells in self.others.items()},
            coordinates=None if self.coordinates is None else self.coordinates[rows],
        )

    @property
    def is_sparse(self) -> bool:
        return hasattr(self.values, "tocsr")

    def place(self, row: int = 0) -> str:
        return place(self.source, self.lines[row])


def width_of(array: Arrow) -> int:
    """The length of the first list in a column of lists of numbers, and otherwise 0."""
    vectors = vectors_of(array)
    return int(vectors[0][np.argmax(vectors[0] > 0)]) if vectors else 0


def float_type(*dtypes: np.dtype[Any]) -> np.dtype[Any]:
    """The smallest float that holds such numbers."""
    return np.dtype(f"f{min(8, np.result_type(np.float16, *dtypes).itemsize)}" if dtypes else float)


def rows_of(sheet: Sheet, selection: Selection, reading: Reading, bag: str | None) -> Iterator[Rows]:
    """`bag` is the id of rows that have none of their own."""
    last: list[str] = []
    numbers = map(str, count(1))
    for batch in sheet.batches(selection):
        if sheet.notation.may_change or not (last or sheet.notation.is_settled):
            arrays = (batch.columns[column][:HEAD_ROWS] for column in selection.numeric(reading))
            sheet.notation.learn(cell for each in arrays if sort_of(each) == "text" for cell in texts_in(each).distinct)
        rows = _BatchReader(batch, selection, sheet.notation, reading).rows()
        if selection.numbers_bags:
            rows.text["bag"] = Texts.of(islice(numbers, len(rows)))
        rows.text.setdefault("bag", batch.bags or Texts.repeated(bag or "", len(rows)))
        last = [*last, *rows.text["bag"][-2:].array()][-2:]
        yield replace(rows, is_whole=sheet.is_whole)
    if last and last[-1].lower() in _TOTALS and last[-1] not in (bag, *last[:-1]) and not sheet.is_whole:
        raise InputError(f"{rows.place(-1)}: {quoted(last[-1])} looks like a row of totals. Remove or rename it.")


@dataclass
class _BatchReader:
    batch: Batch
    selection: Selection
    notation: Notation
    reading: Reading

    def rows(self) -> Rows:
        batch, roles = self.batch, self.selection.roles
        for column in self.selection.blank:
            cells = texts_in(batch.columns[column])
            if any(cells.distinct):
                row = int(cells.where(bool).argmax())
                raise InputError(
                    f"{self._place(row)}: column {column + 1} holds {quoted(cells.cell(row))} but has no name. "
                    f"Name it in the header, or drop it with --ignore-column {column + 1}."
                )
        text = {role: self._role(role, columns) for role, columns in roles.items() if role not in ("x", "y")}
        values, others, features = self._features()
        titles = {role: self.selection.titles[columns[0]] for role, columns in roles.items()}
        coordinates = self._coordinates([*roles["x"], *roles["y"]]) if "x" in roles and "y" in roles else None
        return Rows(
            batch.source, batch.lines, values, features, text, others, self.notation, coordinates, titles=titles
        )

    def _place(self, row: int) -> str:
        return place(self.batch.source, self.batch.lines[row])

    def _locate(self, column: int, row: int) -> tuple[str, str]:
        return self._place(row), self.selection.titles[column]

    def _features(self) -> tuple[Matrix, dict[int, Texts | Array], Features]:
        if self.batch.sparse:
            matrix, names = self.batch.sparse
            return matrix, {}, Features(names, names)
        features, slots = self.selection.features, self.selection.columns
        keys, matrix = doubles_of({column: self.batch.columns[column] for column in slots})
        at = [slots[column][0] for column in keys]
        numbers: dict[int, Array] = {}
        others: dict[int, Texts | Array] = {}
        for column in sorted(slots.keys() - keys):
            values, cells = self._feature(column)
            if values is not None:
                numbers[column] = values
            if cells is not None:
                others[slots[column][0]] = cells
        if at != list(range(len(features.titles))):
            dtype = matrix.dtype if keys else float_type(*{values.dtype for values in numbers.values()})
            doubles, matrix = matrix, np.full((len(self.batch.lines), len(features.titles)), np.nan, dtype)
            if keys:
                matrix[:, slice(at[0], at[-1] + 1) if at == list(range(at[0], at[-1] + 1)) else at] = doubles
            for column, values in numbers.items():
                matrix[:, slots[column]] = values.reshape(len(matrix), -1)
        check(matrix, lambda row, feature: (self._place(row), features.titles[feature]))
        return matrix, others, features

    def _feature(self, column: int) -> tuple[Array | None, Texts | Array | None]:
        """A column's numbers, and its words or dates."""
        array, (first, *more) = self.batch.columns[column], self.selection.columns[column]
        sort, kind = sort_of(array), self.selection.features.kinds.get(first)
        if more or (sort == "list" and width_of(array)):
            return self._vectors(column, 1 + len(more)), None
        if kind not in (None, "number", "category", "date"):
            return None, texts_in(array)
        if (sort == "date" or kind in (None, "date")) and (dates := evident_dates(array)) is not None:
            return None, dates
        values, words = self.notation.read(array, partial(self._locate, column))
        return None if sort != "number" and np.isnan(values).all() else values, words

    def _vectors(self, column: int, width: int) -> Array:
        """Lists of numbers as a matrix, in which a list that is absent is a row of missing values."""
        array = self.batch.columns[column]
        lengths, items = vectors_of(array) or (-texts_in(array).where(bool).astype(int), np.zeros(0))
        wrong = (lengths != 0) & (lengths != width)
        if wrong.any():
            where, title = self._locate(column, int(wrong.argmax()))
            raise InputError(
                f"{where}: {quoted(title)} is not a list of {width:,} numbers, as it is in other rows. "
                "Give each row the same."
            )
        matrix = np.full((len(lengths), width), np.nan, float_type(items.dtype))
        matrix[lengths > 0] = items.reshape(-1, width)
        return matrix

    def _coordinates(self, axes: Sequence[int]) -> Array:
        read = self.notation.read_numbers
        pairs = np.column_stack([read(self.batch.columns[axis], partial(self._locate, axis)) for axis in axes])
        check(pairs.astype(float), lambda row, axis: self._locate(axes[axis], row))
        return pairs

    def _role(self, role: str, columns: Sequence[int]) -> Texts:
        arrays, titles = ([each[column] for column in columns] for each in (self.batch.columns, self.selection.titles))
        cells = [texts_in(array, role == "label" and self.reading.multi_label) for array in arrays]
        if nested := min({LIST_CELL, OBJECT_CELL}.intersection(cells[0].distinct), default=None):
            other = ", or use --task multi-label" if (role, nested) == ("label", LIST_CELL) else ""
            where = self._place(cells[0].first_row(nested))
            raise InputError(f"{where}: {quoted(titles[0])} holds a list or an object. Give one word or number{other}.")
        notation = self.notation if sort_of(arrays[0]) == "text" else Notation()
        if role == "time":
            return _by_distinct_row(cells, lambda row, where: number_of(row[0], notation, where, "time"), self._place)
        if role != "label" or self.reading.label_kind == "class":
            return cells[0]
        reader = LabelReader(self.reading.label_kind, notation, titles if self.selection.has_indicators else ())
        return _by_distinct_row(cells, reader.read, self._place)


def _by_distinct_row(
    columns: Sequence[Texts], read: Callable[[Sequence[str], str], str], place: Callable[[int], str]
) -> Texts:
    """What `read` makes of each row's cells and their place. It sees each different row once, in the file's order."""
    codes = np.column_stack([column.codes for column in columns])
    _, firsts, inverse = np.unique(codes.view(f"V{codes[0].nbytes}"), return_index=True, return_inverse=True)
    read_rows = Texts.of(read([column.cell(row) for column in columns], place(row)) for row in np.sort(firsts))
    return read_rows[np.argsort(np.argsort(firsts))[inverse.ravel()]]
