"""What an ARFF file declares above @data."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from milcli.errors import InputError, quoted
from milcli.io.files import Block
from milcli.io.label_cells import tick_of
from milcli.io.limits import check_count
from milcli.io.rows import place

_QUOTED = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+" """.strip()
_TOKEN = re.compile(rf"""{_QUOTED}|\{{(?:{_QUOTED}|[^{{}}])*+\}}|\{{[^{{}}]*+\}}|%.*|[^\s,{{%]++|\{{""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = ("numeric", "real", "integer")


@dataclass(frozen=True)
class Attribute:
    name: str
    type: str  # "numeric", "nominal", "string" or "date"
    values: tuple[str, ...] = ()  # the first few of a nominal one
    date_format: str | None = None  # in Java's notation

    @property
    def is_binary(self) -> bool:
        return len(self.values) == 2 and set(map(tick_of, self.values)) == {True, False}

    @property
    def default(self) -> str:
        """What a sparse row means by leaving it out."""
        return "0" if self.type == "numeric" else self.values[0] if self.values else "?"


@dataclass
class Declarations:
    attributes: list[Attribute] = field(default_factory=list)  # with the relational one's own in its place
    inner: range | None = None  # where those stand
    line: int = 0  # of @data


def tokens(text: str, most: int) -> list[str]:
    """The first values of a line, still quoted, up to any comment."""
    return [match[0] for match in islice(_TOKEN.finditer(text), most) if match[0][0] != "%"]


def unquoted(token: str) -> str:
    if len(token) > 1 and token[0] == token[-1] and token[0] in "'\"":
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])
    return token


def read_declarations(source: str, blocks: Iterator[Block]) -> tuple[Declarations, Block]:
    """The header, and what remains of the block in which it ends."""
    header, opened = Declarations(), None
    for block in blocks:
        for number, text in block.numbered():
            keyword, name, kind, detail = [*tokens(text, 4), "", "", "", ""][:4]
            keyword, where = keyword.lower(), place(source, number)
            if keyword == "@attribute" and kind.lower() == "relational":
                if header.inner is not None or opened is not None:
                    raise InputError(f"{where}: a second relational attribute. Keep only the one with the instances.")
                opened = len(header.attributes)
            elif keyword == "@attribute" and kind:
                header.attributes.append(_attribute(unquoted(name).strip(), kind, unquoted(detail)))
                check_count(len(header.attributes), where)
            elif keyword == "@end" and opened is not None and opened < len(header.attributes):
                header.inner = range(opened, len(header.attributes))
                opened = None
            elif keyword == "@data" and opened is None and header.attributes:
                header.line = number
                return header, block.from_line(number + 1)
            elif keyword not in ("", "@relation"):
                raise InputError(
                    f"{where}: {quoted(text)} does not belong here. An ARFF header has @relation, "
                    "each @attribute with its type, @end after a relational one, and then @data."
                )
    raise InputError(f"{source}: the ARFF file has no @data line. Check that it is complete.")


def _attribute(name: str, kind: str, detail: str) -> Attribute:
    if kind.startswith("{"):
        return Attribute(name, "nominal", tuple(map(unquoted, tokens(kind[1:-1], 3))))
    if kind.lower() == "date":
        return Attribute(name, "date", date_format=detail or None)
    return Attribute(name, "numeric" if kind.lower().startswith(_NUMERIC) else "string")
