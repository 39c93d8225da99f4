"""Sheets and arrays, from any number of files -> one `Table`. Numbers go to a spool, and arrays stay in their files."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from milcli.data.arrays import Array, stack
from milcli.data.instances import InFiles, InMemory, Instances
from milcli.data.schema import FEATURE_ROLES, Field, numbered_features
from milcli.data.spool import Spool
from milcli.errors import InputError, Place, listed, quoted
from milcli.io.cells.arrow import Arrow, Texts, doubles_of, sort_of, texts_in, vectors_of
from milcli.io.cells.column import Cells
from milcli.io.cells.dates import evident_dates
from milcli.io.cells.numbers import Notation, check
from milcli.io.formats.arrays import ArrayFile, StoredArray, float_type
from milcli.io.formats.files import InputFile
from milcli.io.formats.sheet import HEAD_ROWS, Batch, Header, Sheet
from milcli.io.layout import Reading
from milcli.io.limits import check_count
from milcli.io.table import Span, Spans, Table
from milcli.options import number
from milcli.preprocessing.matching import positions_of, refuse_twins, spread
from milcli.progress import track

HELD_ONCE = 1 << 23  # bytes of values that may be held when they are to be read only once

Draft = Callable[[Header, Sequence[Field]], list[Field]]  # gives a field for each column, from those known so far


class MismatchError(InputError):
    """Two files have different features, and nothing tells which is the broken one."""


@dataclass
class Rows:
    """One batch, converted. Columns are those of the table."""

    source: str
    lines: Array
    values: Any  # (rows, slots); or a `StoredArray`; or a sparse matrix with its names
    ids: Texts | None
    others: dict[int, Texts | Array] = field(default_factory=dict)
    notation: Notation = field(default_factory=Notation)
    coordinates: Array | None = None
    is_whole: bool = False


class Loader:
    """Collects the rows of all files. The model, or else the first header, says which columns the table has.

    `rows` converts a file and `add` collects the result, so that a broken file can be skipped as a whole.
    """

    def __init__(self, reading: Reading, draft: Draft, known: Sequence[Field] = (), as_text: bool = False) -> None:
        self._reading, self._draft, self._known, self._as_text = reading, draft, known, as_text
        self._fields = [each for each in known if each.role in FEATURE_ROLES]
        self._has_model = bool(known)
        self._where = Place("the model")
        self._memory = min(reading.memory, HELD_ONCE) if reading.once else reading.memory
        self._last: tuple[Header, dict[int, list[int]]] | None = None
        self._titles: dict[int, str] = {}  # what messages and flags call each column
        self._slots: dict[int, int] | None = None
        self._parts: list[Any] = []  # spools, stored arrays or sparse matrices
        self._pieces: defaultdict[int, list[tuple[int, Texts | Array]]] = defaultdict(list)
        self._notations: dict[int, Notation] = {}
        self._ids: list[tuple[int, Texts]] = []
        self._coordinates: list[tuple[int, Array]] = []
        self._whole_bags: dict[str, Place] = {}  # the place of each bag that one line or one file gave whole
        self._spans = Spans()
        self._code_page = ""
        self._made_with: dict[str, list[str]] = {}
        self._spooled = 0  # bytes
        self.count = 0  # rows

    def rows(self, file: InputFile, content: Sheet | ArrayFile) -> Iterator[Rows]:
        if isinstance(content, ArrayFile):
            yield self._of_array(file, content)
            return
        header = content.header if file.bag is None or file.is_part else replace(content.header, needs_bag=False)
        columns = self._columns(header)
        numeric = [column for column, (first, *_) in columns.items() if self._may_be_numbers(self._fields[first])]
        for batch in content.batches(sorted(columns) or [0], numeric):
            notation = content.notation
            if notation.may_change or not notation.is_settled:
                heads = (batch.columns[column][:HEAD_ROWS] for column in self._may_have_decimals(columns))
                notation.learn(cell for each in heads if sort_of(each) == "text" for cell in texts_in(each).distinct)
            ids = batch.bags
            if not ids and not header.needs_bag:
                ids = Texts.repeated(file.bag or "", len(batch.lines))
            numbers, others = self._converted(batch, header, columns, numeric, notation)
            values = batch.sparse or numbers
            yield Rows(batch.source, batch.lines, values, ids, others, notation, is_whole=content.is_whole)

    def _may_be_numbers(self, field: Field) -> bool:
        return field.role in (*FEATURE_ROLES, "x", "y") and field.kind in ("", "number", "date") and not self._as_text

    def _may_have_decimals(self, columns: dict[int, list[int]]) -> list[int]:
        roles = [role for role, kind in self._reading.outcomes.items() if kind == "number"]
        roles += [*FEATURE_ROLES, "x", "y", "covariate", "unused"]
        return [column for column, (first, *_) in columns.items() if self._fields[first].role in roles][:200]

    def _columns(self, header: Header) -> dict[int, list[int]]:
        """Map each needed column of the header to the table's columns: one, or one per item of a vector."""
        if self._last and self._last[0] == header:
            return self._last[1]
        check_count(len(header.names) + sum(header.widths.values()), header.where)
        own = _expanded(header, self._draft(header, self._known))
        if self._last is None:
            self._where = header.where
        if self._known:
            places = self._matched(header, [each for _, each in own])
        else:
            self._fields = [each for _, each in own]
            self._known = list(self._fields)
            places = {position: position for position in range(len(own))}
            refuse_twins((each.name for each in self._fields if each.role in FEATURE_ROLES), header.where)
        columns = defaultdict(list)
        for position, place in sorted(places.items()):
            if self._as_text or self._reading.needs(self._fields[place].role):
                column = own[position][0]
                columns[column].append(place)
                self._titles.setdefault(place, header.names[column] or str(column + 1))
        for column in columns.keys() & header.widths.keys():
            if self._fields[columns[column][0]].role in FEATURE_ROLES and len(columns[column]) < header.widths[column]:
                raise InputError(  # a longer embedding comes from another network
                    f"{header.where}: the lists in {quoted(header.names[column])} have {header.widths[column]:,} "
                    f"numbers, but the model has {len(columns[column]):,}. Give the column as it was in training."
                )
        self._last = header, dict(columns)
        return self._last[1]

    def _matched(self, header: Header, own: list[Field]) -> dict[int, int]:
        """Map the position of each of these fields to its position in the table. A new role is added to the table."""
        places = {} if header.is_sparse else self._matched_features(header, own)
        for position, each in enumerate(own):
            if each.role in FEATURE_ROLES or (each.role == "unused" and not self._as_text):
                continue
            free = [at for at, rival in enumerate(self._fields) if rival.role == each.role]
            free = [at for at in free if at not in places.values()]
            alike = [at for at in free if self._fields[at].name == each.name]
            if alike or len(free) == 1:
                places[position] = (alike or free)[0]
            else:
                places[position] = len(self._fields)
                self._fields.append(each)
        return places

    def _matched_features(self, header: Header, own: list[Field]) -> dict[int, int]:
        wanted = [at for at, each in enumerate(self._fields) if each.role in FEATURE_ROLES]
        given = [at for at, each in enumerate(own) if each.role in FEATURE_ROLES]
        owner = "the model" if self._has_model else str(self._where)
        names = [own[at].name for at in given] if header.is_named else None
        try:
            found = positions_of([self._fields[at].name for at in wanted], names, len(given), header.where, owner)
        except InputError as error:
            if self._has_model:
                raise
            raise MismatchError(str(error)) from None
        places = {given[position]: at for position, at in zip(found, wanted, strict=True)}
        extra = [own[at].name for at in given if at not in places]
        if extra and not self._has_model:
            raise MismatchError(f"{header.where}: {owner} lacks {listed(extra)}. Give both the same features.")
        return places

    def _of_array(self, file: InputFile, array: ArrayFile) -> Rows:
        columns = {places[0]: column for column, places in self._columns(array.header(file.name)).items()}
        roles = {self._fields[place].role: column for place, column in columns.items()}
        features = sorted(place for place in columns if self._fields[place].role in FEATURE_ROLES)
        if self._slots is None:
            self._slots = dict(zip(features, range(len(features)), strict=True))
        if list(self._slots) != features:
            raise MismatchError(f"{file.name}: an array holds only numbers, and {self._where} has other features.")
        for setting, value in array.made_with:
            seen = self._made_with.setdefault(setting, [])
            if setting == "encoder" and seen and value not in seen:
                raise MismatchError(
                    f"{file.name}: its encoder is {quoted(value)}, but that of earlier files is {listed(seen)}. "
                    "Extract the features of all slides with one encoder."
                )
            seen[:] = sorted({*seen, value})
        count = len(array.part)
        values: Any = array.stored(file.name, [columns[place] for place in features])
        if isinstance(array.part, InMemory):
            values = values.whole()
        places = array.stored(file.name, [roles["x"], roles["y"]]).whole() if "x" in roles else array.coordinates
        ids = Texts.repeated(file.bag or "", count)
        return Rows(file.name, np.broadcast_to(np.int32(0), count), values, ids, coordinates=places, is_whole=True)

    def _converted(
        self, batch: Batch, header: Header, columns: dict[int, list[int]], numeric: list[int], notation: Notation
    ) -> tuple[Array, dict[int, Texts | Array]]:
        """Return the matrix of plain numbers, and the other columns. The first batch decides which are plain."""
        keys, doubles = doubles_of({column: batch.columns[column] for column in numeric})
        in_doubles = [columns[key][0] for key in keys]
        may_be_numbers = set(numeric)
        others: dict[int, Texts | Array] = {}
        for column in sorted(columns.keys() - keys):
            array, places = batch.columns[column], columns[column]
            if column not in may_be_numbers:
                cells = texts_in(array, self._reading.multi_label and self._fields[places[0]].role != "feature")
                if sort_of(array) == "number":  # its text has a decimal point, whatever the file's mark is
                    cells = notation.adopted(cells, Notation())
                others[places[0]] = cells
            elif column in header.widths:
                others.update(zip(places, _vectors(array, len(places), batch, header.names[column]).T, strict=True))
            else:
                dates = evident_dates(array)
                others[places[0]] = notation.read(array) if dates is None else dates
        if self._slots is None:
            plain = [at for at, each in others.items() if _are_numbers(each)]
            features = sorted(at for at in in_doubles + plain if self._fields[at].role in FEATURE_ROLES)
            self._slots = dict(zip(features, range(len(features)), strict=True))
        if in_doubles != list(self._slots):
            others.update(zip(in_doubles, doubles.T, strict=True))
            numbers = {at: others.pop(at) for at in self._slots if _are_numbers(others.get(at))}
            dtype = float_type(*{each.dtype for each in numbers.values() if not isinstance(each, Texts)})
            doubles = np.full((len(self._slots), len(batch.lines)), np.nan, dtype).T
            for at, each in numbers.items():
                doubles[:, self._slots[at]] = each
        slots = list(self._slots)
        check(doubles, lambda row, slot: (Place(batch.source, batch.lines[row]), self._titles[slots[slot]]))
        return doubles if slots else np.zeros((len(batch.lines), 0)), others

    def add(self, file: InputFile, rows: Rows) -> None:
        is_sparse = isinstance(rows.values, tuple)
        if self._parts and is_sparse != isinstance(self._parts[0], tuple):
            where = Place(rows.source, rows.lines[0])
            raise MismatchError(f"{where}: dense and sparse instances are mixed. Write all of them alike.")
        if isinstance(rows.values, np.ndarray):
            last = self._parts[-1] if self._parts else None
            if not isinstance(last, Spool) or rows.values.dtype > last.dtype:
                self._parts.append(Spool(rows.values.shape[1], rows.values.dtype.type, self._memory - self._spooled))
            self._parts[-1].append(rows.values)
            self._spooled += rows.values.nbytes
        else:
            self._parts.append(rows.values)
        for at, piece in rows.others.items():
            if isinstance(piece, Texts):
                piece = self._notations.setdefault(at, rows.notation).adopted(piece, rows.notation)
            self._pieces[at].append((self.count, piece))
        if rows.is_whole:
            self._refuse_bags_given_twice(rows)
        if rows.ids is not None:
            self._ids.append((self.count, rows.ids))
        if rows.coordinates is not None:
            self._coordinates.append((self.count, rows.coordinates))
        self._spans.append(Span(self.count, rows.source, rows.lines, file.folder or rows.source))
        self._code_page = self._code_page or "".join(file.code_pages)
        self.count += len(rows.lines)

    def skip(self, bag: str) -> None:
        """Note a bag that has no rows, so that it keeps its place among the bags."""
        self._ids.append((self.count, Texts([bag], np.zeros(0, np.int32))))

    def _refuse_bags_given_twice(self, rows: Rows) -> None:
        ids = next((each for at, each in rows.others.items() if self._fields[at].role == "bag"), rows.ids)
        if not isinstance(ids, Texts):
            return
        for row in np.flatnonzero(np.diff(rows.lines, prepend=-1)).tolist():
            bag, where = ids.cell(row), Place(rows.source, rows.lines[row])
            first = self._whole_bags.setdefault(bag, where)
            if bag and first != where:
                raise InputError(f"{where}: bag {quoted(bag)} was already given whole in {first}. Change one id.")

    def table(self, source: str) -> Table:
        """Return all the rows that were added, with the user's missing values made blank."""
        fields, slots = self._fields, self._slots or {}
        missing = self._reading.layout.missing_value
        if isinstance(self._parts[0], tuple):
            names = sorted({name for _, own in self._parts for name in own})
            values: Instances = InMemory(stack([spread(matrix, own, names) for matrix, own in self._parts]))
            fields = [each.unused("") if each.role in FEATURE_ROLES else each for each in fields]
            slots = {len(fields) + slot: slot for slot in range(len(names))}
            fields += [Field(name, kind="number") for name in names]
        else:
            values = self._dense_values(len(slots))
        codes = [code for code in map(number, missing) if np.isfinite(code)]
        if codes and not values.sparse:
            values = values.mapped(partial(_blanked, codes))
        ids = Texts.joined(self._ids, self.count) if self._ids else None
        table = Table(source, self._where, fields, {}, values, slots, self._spans, ids, self._joined_coordinates())
        table.is_spooled = self._spooled > self._memory
        table.code_page = self._code_page
        table.made_with = self._made_with
        for at, pieces in self._pieces.items():
            cells = self._cells(at, pieces, table.numbers(at) if at in slots else None)
            if missing and fields[at].role not in ("bag", "instance"):
                words = cells.words.mapped(lambda word: "" if word.casefold() in map(str.casefold, missing) else word)
                parsed = _blanked(codes, cells.parsed) if _are_numbers(cells.parsed) else cells.parsed
                cells = replace(cells, words=words, parsed=parsed)
            table.special[at] = cells
        return table

    def _cells(self, at: int, pieces: list[tuple[int, Texts | Array]], parsed: Array | None) -> Cells:
        """Join the pieces of one column. Typed cells of a second type, such as dates among numbers, become words."""
        words = []
        for start, piece in pieces:
            if isinstance(piece, Texts):
                words.append((start, piece))
                continue
            values = piece.astype(float) if _are_numbers(piece) else piece
            if np.isnan(values).all():
                continue
            if parsed is None or np.isnan(parsed).all():
                parsed = np.full(self.count, None, values.dtype)
            if parsed.dtype.kind == values.dtype.kind:
                parsed[start : start + len(values)] = values
            else:
                words.append((start, Texts.of_values(values)))
        notation = self._notations.get(at, Notation())
        return Cells(self._titles[at], Texts.joined(words, self.count), self._spans.place, parsed, notation)

    def _dense_values(self, width: int) -> Instances:
        """Join the parts. Arrays that do not fit in memory are checked now, so that later reads need no check."""
        if not width:
            return InMemory(np.zeros((self.count, 0)))
        dtypes = {part.dtype for part in self._parts}
        dtype = np.result_type(*dtypes)
        parts = [part.instances() if isinstance(part, Spool) else part for part in self._parts]
        if len(parts) == 1 and isinstance(parts[0], Instances):
            return parts[0]
        if not self._reading.once and self.count * width * dtype.itemsize > self._memory:
            checked = track(parts, "Checking", len(parts))
            parts = [part.verified() if isinstance(part, StoredArray) else part for part in checked]
        joined = InFiles(parts, width)
        return joined if len(dtypes) == 1 else joined.mapped(partial(np.asarray, dtype=dtype))

    def _joined_coordinates(self) -> Array | None:
        if not self._coordinates:
            return None
        if sum(len(pairs) for _, pairs in self._coordinates) == self.count:
            return np.concatenate([pairs for _, pairs in self._coordinates])
        joined = np.full((self.count, 2), np.nan)
        for start, pairs in self._coordinates:
            joined[start : start + len(pairs)] = pairs
        return joined


def _expanded(header: Header, fields: list[Field]) -> list[tuple[int, Field]]:
    """Pair each field with its column. A vector gives one feature per item, and unnamed features are numbered."""
    own = []
    for column, each in enumerate(fields):
        if each.role == "feature" and (width := header.widths.get(column)):
            own += [(column, each._replace(name=f"{each.name}_{item + 1}")) for item in range(width)]
        else:
            own.append((column, each))
    if header.is_named:
        return own
    names = iter(numbered_features(len(own)))
    return [(at, each._replace(name=next(names)) if each.role in FEATURE_ROLES else each) for at, each in own]


def _vectors(array: Arrow, width: int, batch: Batch, name: str) -> Array:
    """Lists of numbers as a matrix, in which a list that is absent is a row of missing values."""
    lengths, items = vectors_of(array) or (-texts_in(array).where(bool).astype(int), np.zeros(0))
    if (wrong := (lengths != 0) & (lengths != width)).any():
        raise InputError(
            f"{Place(batch.source, batch.lines[wrong.argmax()])}: {quoted(name)} is not a list of {width:,} numbers, "
            "as it is in other rows. Give each row the same."
        )
    matrix = np.full((len(lengths), width), np.nan, float_type(items.dtype))
    matrix[lengths > 0] = items.reshape(-1, width)
    return matrix


def _are_numbers(cells: Any) -> bool:
    return isinstance(cells, np.ndarray) and cells.dtype.kind not in "Mm"


def _blanked(codes: list[float], values: Any) -> Array:
    return np.where(np.isin(values, np.array(codes, values.dtype)), np.nan, values)
