"""Weka's ARFF: one bag per line with a relational attribute, or one instance per line without.

No library reads relational attributes together with strings and sparse rows.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile

import numpy as np

from milcli.data.labels import tick_of
from milcli.errors import InputError, Place, counted, listed, quoted, warn
from milcli.io.cells.arrow import Texts
from milcli.io.cells.dates import dates_of
from milcli.io.cells.numbers import LITERAL, is_unknown
from milcli.io.formats.files import EmptyFileError, InputFile
from milcli.io.formats.records import Record, batch_of
from milcli.io.formats.sheet import Batch, Header, Sheet
from milcli.io.layout import Reading
from milcli.io.limits import MAX_FEATURES, check_count
from milcli.io.names import role_of

BATCH_CELLS = 1 << 18

_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+" """.strip()
_TOKEN = re.compile(rf"""{_QUOTED}|\{{(?:{_QUOTED}|[^{{}}])*+\}}|\{{[^{{}}]*+\}}|%.*|[^\s,{{%]++|\{{""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_JAVA_FIELD = re.compile(r"'([^']*)'|([A-Za-z])\2*")
_STRPTIME = dict(
    zip("yy MMMM MMM EEEE y M d D E H h m s S a Z X z".split(), "yBbAYmdjaHIMSfpzzZ", strict=True)  # noqa: SIM905
)


@dataclass(frozen=True)
class _Attribute:
    name: str
    type: str  # "number", "category", "date" or "string"
    values: tuple[str, ...] = ()  # the first values that a nominal attribute declares
    date_format: str | None = None  # in Java's notation

    @property
    def is_binary(self) -> bool:
        return len(self.values) == 2 and set(map(tick_of, self.values)) == {True, False}

    @property
    def kind(self) -> str:
        """{0,1} is a number, as it would be in any other format."""
        return "number" if sorted(map(str.lower, self.values)) in (["0", "1"], ["false", "true"]) else self.type


def read(file: InputFile, reading: Reading) -> Iterator[Sheet | EmptyFileError]:
    source = file.name
    lines = (line for block in file.blocks(reading) for line in block.numbered())
    attributes, inner, data_line = _declarations(source, lines)
    kinds = {column: each.kind for column, each in enumerate(attributes) if each.type != "string"}
    header = Header(tuple(each.name for each in attributes), Place(source), kinds=kinds)
    header = _flat(header, attributes, reading) if inner is None else _relational(header, attributes, inner)
    empty: list[EmptyFileError] = []

    def batches(needed: list[int], numeric: list[int]) -> Iterator[Batch]:
        _warn_of_other_labels(header, reading)
        records = _records(source, lines, attributes, inner, empty)
        numbers: dict[int, int] = {}  # of the bags, by line
        batch = None
        while found := list(islice(records, 1 + BATCH_CELLS // len(attributes))):
            for column in needed:
                _respell(source, found, column, attributes[column])
            batch = batch_of(source, found, needed)
            ids = Texts.of(str(numbers.setdefault(line, len(numbers) + 1)) for line, _ in found)
            yield batch if header.needs_bag else batch._replace(bags=ids)
        if batch is None and not empty:
            raise InputError(f"{Place(source, data_line)}: no rows after @data. Check the step that wrote the file.")

    yield Sheet(header, batches, is_whole=inner is not None)
    yield from empty


def _tokens(text: str, most: int) -> list[str]:
    """The first values of a line, still quoted, up to any comment."""
    return [match[0] for match in islice(_TOKEN.finditer(text), most) if match[0][0] != "%"]


def _unquoted(token: str) -> str:
    if len(token) > 1 and token[0] == token[-1] and token[0] in "'\"":
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])
    return token


def _declarations(source: str, lines: Iterator[tuple[int, str]]) -> tuple[list[_Attribute], range | None, int]:
    """Return the attributes, the range of those inside the relational one, and the line of @data."""
    attributes: list[_Attribute] = []
    inner = opened = None
    for number, text in lines:
        keyword, name, kind, detail = [*_tokens(text, 4), "", "", "", ""][:4]
        keyword, name = keyword.lower(), _unquoted(name).strip()
        where = Place(source, number)
        if keyword == "@attribute" and kind.lower() == "relational":
            if inner is not None or opened is not None:
                raise InputError(f"{where}: a second relational attribute. Keep only the one with the instances.")
            opened = len(attributes)
        elif keyword == "@attribute" and kind.startswith("{"):
            attributes.append(_Attribute(name, "category", tuple(map(_unquoted, _tokens(kind[1:-1], 1000)))))
        elif keyword == "@attribute" and kind.lower() == "date":
            attributes.append(_Attribute(name, "date", date_format=_unquoted(detail)))
        elif keyword == "@attribute" and kind:
            is_number = kind.lower().startswith(("numeric", "real", "integer"))
            attributes.append(_Attribute(name, "number" if is_number else "string"))
        elif keyword == "@end" and opened is not None and opened < len(attributes):
            inner, opened = range(opened, len(attributes)), None
        elif keyword == "@data" and opened is None and attributes:
            return attributes, inner, number
        elif keyword not in ("", "@relation"):
            raise InputError(
                f"{where}: {quoted(text)} does not belong here. An ARFF header has @relation, "
                "each @attribute with its type, @end after a relational one, and then @data."
            )
        check_count(len(attributes), where)
    raise InputError(f"{source}: the ARFF file has no @data line. Check that it is complete.")


def _flat(header: Header, attributes: list[_Attribute], reading: Reading) -> Header:
    """The header of a file with one instance per line. By default the id is first and the class is last."""
    last = len(attributes) - 1
    has_label = attributes[last].type == ("number" if reading.outcomes.get("label") == "number" else "category")
    ticks = takewhile(lambda column: attributes[column].is_binary, range(last, 0, -1))
    return replace(
        header,
        defaults={"bag": 0} | ({"label": last} if has_label else {}),
        usual={column: None for column, name in enumerate(header.names) if not role_of(name)},
        indicators=sorted(ticks),
    )


def _relational(header: Header, attributes: list[_Attribute], inner: range) -> Header:
    """The header of a file with one bag per line. The id is before the instances, and the labels are after them."""
    usual: dict[int, str | None] = {}
    for column, attribute in enumerate(attributes):
        roles = ["instance_label", "x", "y"] if column in inner else ["bag", "label", "group"]
        if column in inner and inner.stop == len(attributes):
            roles.append("label")
        if column in inner and attribute.type != "number":
            roles.append("instance")
        role = role_of(attribute.name)
        usual[column] = role if role in roles else None
    after = [column for column in range(inner.stop, len(attributes)) if usual[column] in (None, "label")]
    if inner.start and "bag" not in usual.values() and (usual[0] != "label" or after):
        usual[0] = "bag"
    return replace(
        header,
        defaults={"label": after[-1]} if after else {},
        usual=usual,
        needs_bag=inner.start > 0,
        indicators=[column for column in after if attributes[column].is_binary],
        no_features=[at for at in after if attributes[at].type != "number" or attributes[after[-1]].type == "number"],
    )


def _warn_of_other_labels(header: Header, reading: Reading) -> None:
    """Warn if the file ends in several attributes that may be labels, since nothing tells them from features."""
    label = next((at for at, name in enumerate(header.names) if role_of(name) == "label"), header.defaults.get("label"))
    others = [header.names[column] for column in {*header.indicators, *header.no_features} - {label}]
    if label and others and not reading.schema and not reading.layout.label_column and not reading.multi_label:
        fate = "are not used" if header.no_features else "are features"
        warn(
            f"{header.where}: {quoted(header.names[label])} is the label, and {listed(sorted(others))} beside it "
            f"{fate}. Name the label with --label-column, or learn them all with --task multi-label."
        )


def _records(
    source: str,
    lines: Iterator[tuple[int, str]],
    attributes: list[_Attribute],
    inner: range | None,
    empty: list[EmptyFileError],
) -> Iterator[Record]:
    """Yield a record per instance, with a cell for each attribute. Bags with no instances are added to `empty`."""
    outer = attributes
    if inner is not None:
        outer = [*attributes[: inner.start], _Attribute("", "string"), *attributes[inner.stop :]]
    for number, text in lines:
        where = Place(source, number)
        cells = _cells(where, text, outer)
        if cells and inner is None:
            yield number, cells
        elif cells and inner is not None:
            rows = (_cells(where, row, attributes[inner.start : inner.stop]) for row in cells[inner.start].split("\n"))
            instances = list(filter(None, rows)) if cells[inner.start] != "?" else []
            if not instances:
                empty.append(EmptyFileError(f"{where}: the bag has no instances. Remove the line.", number, cells[0]))
            yield from ((number, [*cells[: inner.start], *row, *cells[inner.start + 1 :]]) for row in instances)


def _cells(where: Place, text: str, attributes: Sequence[_Attribute]) -> list[str]:
    """A row's values, without the {weight} that may follow them. A comment has none."""
    found = _tokens(text, MAX_FEATURES + 2)
    if found and found[0].startswith("{"):
        return _sparse_cells(where, found[0], attributes)
    if found and found[-1].startswith("{"):
        found.pop()
    if found and len(found) != len(attributes):
        raise InputError(
            f"{where}: {counted(len(found), 'value')} where the header declares {len(attributes)}. "
            "Check the row's commas and quotes."
        )
    return list(map(_unquoted, found))


def _sparse_cells(where: Place, row: str, attributes: Sequence[_Attribute]) -> list[str]:
    items = _tokens(row[1:-1], 2 * len(attributes) + 1)
    positions = [int(item) if re.fullmatch(r"[0-9]{1,9}", item) else len(attributes) for item in items[::2]]
    repeats = len(set(positions)) < len(positions)
    if not row.endswith("}") or len(items) % 2 or repeats or max(positions, default=0) >= len(attributes):
        raise InputError(
            f"{where}: the sparse row {quoted(row)} must be {{position value, ...}}, with distinct positions "
            f"from 0 to {len(attributes) - 1}. Correct it."
        )
    cells = ["0" if each.type == "number" else each.values[0] if each.values else "?" for each in attributes]
    for position, value in zip(positions, items[1::2], strict=True):
        cells[position] = _unquoted(value)
    return cells


def _respell(source: str, records: list[Record], column: int, attribute: _Attribute) -> None:
    """Rewrite a column in place: `?` as a blank, dates as ISO, and a declared value such as `NA` with `LITERAL`."""
    spellings = {"?": ""} | {value: LITERAL + value for value in attribute.values if is_unknown(value) and value != "?"}
    if attribute.date_format:
        words = list({cells[column] for _, cells in records} - {"?"})
        dates = dates_of(words, format=_strptime_format(attribute.date_format))
        spellings |= dict(zip(words, np.datetime_as_string(dates).tolist(), strict=True))
    for line, cells in records:
        if spellings.get(cells[column]) == "NaT":
            raise InputError(
                f"{Place(source, line)}: {quoted(attribute.name)} holds {quoted(cells[column])}, which is not a date "
                f"in the declared format {quoted(attribute.date_format or '')}. Correct one of them."
            )
        cells[column] = spellings.get(cells[column], cells[column])


def _strptime_format(java: str) -> str:
    def translated(field: re.Match[str]) -> str:
        code = _STRPTIME.get(field[0]) or _STRPTIME.get(field[2] or "")
        if field[2] is None:  # quoted text
            return field[1]
        return f"%{code}" if code else field[0]

    return _JAVA_FIELD.sub(translated, java.replace("%", "%%"))
