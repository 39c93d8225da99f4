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

Draft = Callable[[Header, Sequence[Field]], list[Field]]  # from the fields known so far, one for each column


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
    """The first header, or the model, says which columns there are. Those of other headers are matched to them."""

    def __init__(self, reading: Reading, draft: Draft, known: Sequence[Field] = (), as_text: bool = False) -> None:
        self._reading, self._draft, self._known, self._as_text = reading, draft, known, as_text
        self._fields = [each for each in known if each.role in FEATURE_ROLES]
        self._has_model, self._where = bool(known), Place("the model")
        self._memory = min(reading.memory, HELD_ONCE) if reading.once else reading.memory
        self._last: tuple[Header, dict[int, list[int]]] | None = None
        self._titles: dict[int, str] = {}  # what messages and flags call each column
        self._slots: dict[int, int] | None = None
        self._parts: list[Any] = []  # spools, stored arrays or sparse matrices
        self._pieces: defaultdict[int, list[tuple[int, Texts | Array]]] = defaultdict(list)
        self._notations: dict[int, Notation] = {}
        self._ids: list[tuple[int, Texts]] = []
        self._coordinates: list[tuple[int, Array]] = []
        self._wholes: dict[str, Place] = {}  # where each bag stood that a line or a file gave whole
        self._spans, self._code_page = Spans(), ""
        self._made_with: dict[str, list[str]] = {}
        self.count = self._spooled = 0  # rows, and bytes

    # Converting changes no data of the loader, so that a broken file can be skipped whole.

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
                heads = (batch.columns[column][:HEAD_ROWS] for column in self._showing_the_mark(columns))
                notation.learn(cell for each in heads if sort_of(each) == "text" for cell in texts_in(each).distinct)
            ids = batch.bags or (None if header.needs_bag else Texts.repeated(file.bag or "", len(batch.lines)))
            values, others = self._converted(batch, header, columns, numeric, notation)
            yield Rows(batch.source, batch.lines, batch.sparse or values, ids, others, notation, None, content.is_whole)

    def _may_be_numbers(self, field: Field) -> bool:
        return field.role in (*FEATURE_ROLES, "x", "y") and field.kind in ("", "number", "date") and not self._as_text

    def _showing_the_mark(self, columns: dict[int, list[int]]) -> list[int]:
        roles = [role for role, kind in self._reading.outcomes.items() if kind == "number"]
        roles += [*FEATURE_ROLES, "x", "y", "covariate", "unused"]
        return [column for column, (first, *_) in columns.items() if self._fields[first].role in roles][:200]

    def _columns(self, header: Header) -> dict[int, list[int]]:
        """For each column of the header that is needed, the table's: one, or one for each item of a vector."""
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
            self._known, places = list(self._fields), dict(enumerate(range(len(own))))
            refuse_twins((each.name for each in self._fields if each.role in FEATURE_ROLES), header.where)
        columns = defaultdict(list)
        for position, place in sorted(places.items()):
            if self._as_text or self._reading.needs(self._fields[place].role):
                columns[own[position][0]].append(place)
                self._titles.setdefault(place, header.names[own[position][0]] or str(own[position][0] + 1))
        for column in columns.keys() & header.widths.keys():
            if self._fields[columns[column][0]].role in FEATURE_ROLES and len(columns[column]) < header.widths[column]:
                raise InputError(  # a longer embedding comes from another network
                    f"{header.where}: the lists in {quoted(header.names[column])} have {header.widths[column]:,} "
                    f"numbers, but the model has {len(columns[column]):,}. Give the column as it was in training."
                )
        self._last = header, dict(columns)
        return self._last[1]

    def _matched(self, header: Header, own: list[Field]) -> dict[int, int]:
        """Where each of these fields stands among the table's. A new role is added to those."""
        wanted, spare = (
            [at for at, each in enumerate(fields) if each.role in FEATURE_ROLES] for fields in (self._fields, own)
        )
        places = {}
        if not header.is_sparse:
            owner, names = "the model" if self._has_model else str(self._where), [own[at].name for at in spare]
            expected = [self._fields[at].name for at in wanted]
            try:
                found = positions_of(expected, names if header.is_named else None, len(spare), header.where, owner)
            except InputError as error:
                raise (InputError if self._has_model else MismatchError)(str(error)) from None
            places = {spare[position]: at for position, at in zip(found, wanted, strict=True)}
            if (extra := [own[at].name for at in spare if at not in places]) and not self._has_model:
                raise MismatchError(f"{header.where}: {owner} lacks {listed(extra)}. Give both the same features.")
        for position, each in enumerate(own):
            if each.role not in FEATURE_ROLES and (self._as_text or each.role != "unused"):
                free = [at for at, rival in enumerate(self._fields) if rival.role == each.role]
                free = [at for at in free if at not in places.values()]
                alike = [at for at in free if self._fields[at].name == each.name]
                places[position] = next(iter(alike or free[: len(free) == 1]), len(self._fields))
                if places[position] == len(self._fields):
                    self._fields.append(each)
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
        values = values.whole() if isinstance(array.part, InMemory) else values
        places = array.stored(file.name, [roles["x"], roles["y"]]).whole() if "x" in roles else array.coordinates
        lines, ids = np.broadcast_to(np.int32(0), count), Texts.repeated(file.bag or "", count)
        return Rows(file.name, lines, values, ids, coordinates=places, is_whole=True)

    def _converted(
        self, batch: Batch, header: Header, columns: dict[int, list[int]], numeric: list[int], notation: Notation
    ) -> tuple[Array, dict[int, Texts | Array]]:
        """The matrix of plain numbers, and the cells of other columns. The first batch says which are which."""
        keys, doubles = doubles_of({column: batch.columns[column] for column in numeric})
        in_doubles, may_be_numbers = [columns[key][0] for key in keys], set(numeric)
        others: dict[int, Texts | Array] = {}
        for column in sorted(columns.keys() - keys):
            array, places = batch.columns[column], columns[column]
            if column not in may_be_numbers:
                cells = texts_in(array, self._reading.multi_label and self._fields[places[0]].role != "feature")
                others[places[0]] = cells if sort_of(array) == "text" else self._as_in(notation, cells, array)
            elif column in header.widths:
                others.update(zip(places, _vectors(array, len(places), batch, header.names[column]).T, strict=True))
            else:
                dates = evident_dates(array)
                others[places[0]] = notation.read(array) if dates is None else dates
        if self._slots is None:
            plain = [at for at, each in others.items() if not isinstance(each, Texts) and each.dtype.kind not in "Mm"]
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

    def _as_in(self, notation: Notation, cells: Texts, array: Arrow) -> Texts:
        """Typed numbers are spelled with a point, whatever the decimal mark of the text beside them."""
        return notation.adopted(cells, Notation()) if sort_of(array) == "number" else cells

    # Collecting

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
            self._refuse_wholes_given_twice(rows)
        if rows.ids is not None:
            self._ids.append((self.count, rows.ids))
        if rows.coordinates is not None:
            self._coordinates.append((self.count, rows.coordinates))
        self._spans.append(Span(self.count, rows.source, rows.lines, file.folder or rows.source))
        self._code_page = self._code_page or "".join(file.code_pages)
        self.count += len(rows.lines)

    def skip(self, bag: str) -> None:
        """A bag that has no rows, but keeps its place."""
        self._ids.append((self.count, Texts([bag], np.zeros(0, np.int32))))

    def _refuse_wholes_given_twice(self, rows: Rows) -> None:
        ids = next((each for at, each in rows.others.items() if self._fields[at].role == "bag"), rows.ids)
        for row in np.flatnonzero(np.diff(rows.lines, prepend=-1)).tolist() if isinstance(ids, Texts) else ():
            bag, where = ids.cell(row) if isinstance(ids, Texts) else "", Place(rows.source, rows.lines[row])
            if bag and (first := self._wholes.setdefault(bag, where)) != where:
                raise InputError(f"{where}: bag {quoted(bag)} was already given whole in {first}. Change one id.")

    def table(self, source: str) -> Table:
        fields, slots, missing = self._fields, self._slots or {}, self._reading.layout.missing_value
        if isinstance(self._parts[0], tuple):
            names = sorted({name for _, own in self._parts for name in own})
            values: Instances = InMemory(stack([spread(matrix, own, names) for matrix, own in self._parts]))
            fields = [each.unused("") if each.role in FEATURE_ROLES else each for each in fields]
            slots = {len(fields) + slot: slot for slot in range(len(names))}
            fields += [Field(name, kind="number") for name in names]
        else:
            values = self._dense_values(len(slots))
        codes = [code for code in map(number, missing) if np.isfinite(code)]
        values = values.mapped(partial(_blanked, codes)) if codes and not values.sparse else values
        ids = Texts.joined(self._ids, self.count) if self._ids else None
        table = Table(source, self._where, fields, {}, values, slots, self._spans, ids, self._joined_coordinates())
        table.is_spooled, table.code_page = self._spooled > self._memory, self._code_page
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
        """Typed cells of a second type, such as dates among numbers, become words."""
        words = []
        for start, piece in pieces:
            if not isinstance(piece, Texts) and piece.dtype.kind not in "Mm":
                piece = piece.astype(float)
            if not isinstance(piece, Texts) and (piece != piece).all():
                continue
            if not isinstance(piece, Texts) and (parsed is None or (parsed != parsed).all()):
                parsed = np.full(self.count, None, piece.dtype)
            if isinstance(piece, Texts) or parsed is None or parsed.dtype.kind != piece.dtype.kind:
                words.append((start, piece if isinstance(piece, Texts) else Texts.of_values(piece)))
            else:
                parsed[start : start + len(piece)] = piece
        notation = self._notations.get(at, Notation())
        return Cells(self._titles[at], Texts.joined(words, self.count), self._spans.place, parsed, notation)

    def _dense_values(self, width: int) -> Instances:
        """Arrays that memory cannot hold are checked now, so that no later read has to."""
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
        is_complete = sum(len(pairs) for _, pairs in self._coordinates) == self.count
        if is_complete:
            return np.concatenate([pairs for _, pairs in self._coordinates])
        joined = np.full((self.count, 2), np.nan)
        for start, pairs in self._coordinates:
            joined[start : start + len(pairs)] = pairs
        return joined


def _expanded(header: Header, fields: list[Field]) -> list[tuple[int, Field]]:
    """Each with its column. A vector gives a feature for each item, and features with no names are numbered."""
    own = []
    for column, each in enumerate(fields):
        width = header.widths.get(column, 0) if each.role == "feature" else 0
        own += [(column, each._replace(name=f"{each.name}_{item + 1}")) for item in range(width)] or [(column, each)]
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
