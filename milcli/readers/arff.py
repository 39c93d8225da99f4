"""Weka's ARFF: one bag a line with a relational attribute, or one instance a line without."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from milcli.errors import InputError, quoted
from milcli.readers.columns import Record, named_columns
from milcli.readers.features import check_count
from milcli.readers.files import Block
from milcli.readers.layout import Reading
from milcli.readers.limits import MAX_FEATURES
from milcli.readers.numbers import Numbers
from milcli.readers.rows import Rows, counted, place

_TOKEN = re.compile(r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+"|\{[^{}]*+\}|%.*|[^\s,{%]++|\{""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


@dataclass
class _Header:
    names: list[str] = field(default_factory=list)  # with the relational attribute's own in its place
    inner: slice | None = None  # where those stand
    ends_in_class: bool = False
    line: int = 0  # of @data


def read_arff(source: str, blocks: Iterable[Block], reading: Reading) -> Iterator[Rows]:
    rest = iter(blocks)
    header, first = _read_header(source, rest)
    defaults = {} if header.inner and header.inner.start == 0 else {"bag": 0}
    if header.ends_in_class:
        defaults["label"] = len(header.names) - 1
    columns = named_columns(header.names, reading, source, defaults)
    numbers = Numbers(reading)
    empty = True
    for block in chain([first], rest):
        if records := [each for line in block.numbered() for each in _records(source, *line, header)]:
            empty = False
            rows = columns.rows(source, records, numbers, lambda cell: "" if cell == "?" else cell.strip())
            yield replace(rows, whole=header.inner is not None)
    if empty:
        raise InputError(f"{place(source, header.line)}: no rows after @data. Check the step that wrote the file.")


def _tokens(text: str, most: int) -> list[str]:
    """The first values of a line, still quoted, up to any comment."""
    return [match[0] for match in islice(_TOKEN.finditer(text), most) if match[0][0] != "%"]


def _unquoted(token: str) -> str:
    if len(token) > 1 and token[0] == token[-1] and token[0] in "'\"":
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])
    return token


def _read_header(source: str, blocks: Iterator[Block]) -> tuple[_Header, Block]:
    """The header, and what remains of the block in which it ends."""
    header, opened = _Header(), None
    for block in blocks:
        for number, text in block.numbered():
            keyword, name, kind = [*_tokens(text, 3), "", "", ""][:3]
            keyword, kind, where = keyword.lower(), kind.lower(), place(source, number)
            if keyword == "@attribute" and kind == "relational":
                if header.inner or opened is not None:
                    raise InputError(f"{where}: a second relational attribute. Keep only the one with the instances.")
                opened = len(header.names)
            elif keyword == "@attribute" and kind:
                header.names.append(_unquoted(name).strip())
                header.ends_in_class = opened is None and (kind.startswith("{") or header.inner is not None)
                check_count(len(header.names), where)
            elif keyword == "@end" and opened is not None:
                header.inner, opened = slice(opened, len(header.names)), None
            elif keyword == "@data" and opened is None and header.names:
                header.line = number
                return header, Block(number + 1, block.lines[number + 1 - block.start :])
            elif keyword not in ("", "@relation"):
                raise InputError(
                    f"{where}: {quoted(text)} does not belong here. An ARFF header has @relation, "
                    "each @attribute with its type, @end after a relational one, and then @data."
                )
    raise InputError(f"{source}: the ARFF file has no @data line. Check that it is complete.")


def _records(source: str, number: int, text: str, header: _Header) -> Iterator[Record]:
    where, inner = place(source, number), header.inner
    if inner is None:
        if cells := _cells(where, text, len(header.names)):
            yield number, cells
        return
    width = inner.stop - inner.start
    if outer := _cells(where, text, len(header.names) - width + 1):
        lines = [] if outer[inner.start] == "?" else outer[inner.start].split("\n")
        instances = [cells for line in lines if (cells := _cells(where, line, width))]
        if not instances:
            raise InputError(f"{where}: the bag has no instances. Remove the line.")
        for cells in instances:
            yield number, [*outer[: inner.start], *cells, *outer[inner.start + 1 :]]


def _cells(where: str, text: str, width: int) -> list[str]:
    """A row's values, without the {weight} that may follow them. A comment has none."""
    tokens = _tokens(text, MAX_FEATURES + 2)
    if tokens and tokens[0].startswith("{"):
        raise InputError(f"{where}: a sparse ARFF row. Save the file with Weka's SparseToNonSparse filter.")
    if tokens and tokens[-1].startswith("{"):
        tokens.pop()
    if tokens and len(tokens) != width:
        raise InputError(
            f"{where}: {counted(len(tokens), 'value')} where the header declares {width}. "
            "Check the row's commas and quotes."
        )
    return list(map(_unquoted, tokens))
