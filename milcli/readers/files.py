"""A file, a pipe or standard input, gzipped or not -> blocks of numbered lines."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from milcli.errors import InputError
from milcli.readers.layout import Reading
from milcli.readers.limits import MAX_LINE
from milcli.readers.rows import place

BLOCK_CHARACTERS = 1 << 20

_NOT_TEXT = {
    b"PK\x03\x04": "an Excel workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"PAR1": "a Parquet file",
    b"\x89HDF": "an HDF5 file",
    b"\x93NUMPY": "a NumPy array, which is read only from a plain file named *.npy",
    b"\x80\x04": "a model or another pickle",
}


class Block(NamedTuple):
    start: int  # the number of its first line
    lines: list[str]  # without their line ends

    def numbered(self) -> Iterator[tuple[int, str]]:
        """The lines that are not blank, stripped."""
        return ((number, text) for number, line in enumerate(self.lines, self.start) if (text := line.strip()))


@dataclass(frozen=True)
class Source:
    path: str
    copy: "Replay | None" = None  # stands in for a pipe that may have to be read twice

    @property
    def name(self) -> str:
        return "standard input" if self.path == "-" else self.path

    @property
    def is_folder(self) -> bool:
        return self.path not in ("-", "") and os.path.isdir(self.path)  # noqa: PTH112 (never raises)

    def open(self, stack: ExitStack) -> IO[bytes]:
        if self.path == "-":
            if sys.stdin is None:
                raise InputError("standard input is closed. Name a file instead of -.")
            return sys.stdin.buffer
        try:
            return stack.enter_context(Path(self.path).open("rb"))
        except (OSError, ValueError) as error:
            raise unreadable(self.name, error) from None

    def blocks(self, reading: Reading) -> Iterator[Block]:
        """The text, about a megabyte at a time. There is at least one block, and none is blank."""
        encoding = reading.layout.encoding or reading.hints.encoding
        with ExitStack() as stack:
            try:
                binary = self._unpacked(self.copy.rewound() if self.copy else self.open(stack))
                yield from self._cut(io.TextIOWrapper(binary, encoding or "utf-8-sig"))
            except UnicodeError:
                raise InputError(
                    f"{self.name}: the text is not {encoding or 'UTF-8'}. "
                    "Name its encoding with --encoding, such as cp1252 or utf-16."
                ) from None
            except (EOFError, gzip.BadGzipFile, zlib.error):
                raise InputError(f"{self.name}: the gzip data is cut short or damaged. Copy it again.") from None

    def _unpacked(self, stream: IO[bytes]) -> Any:
        binary: Any = io.BufferedReader(_Borrowed(stream), 1 << 16)
        if binary.peek(2).startswith(b"\x1f\x8b"):
            binary = gzip.GzipFile(fileobj=binary)
        for magic, kind in _NOT_TEXT.items():
            if binary.peek(len(magic)).startswith(magic):
                raise InputError(f"{self.name}: this is {kind}. Give the data as CSV or JSON-lines.")
        return binary

    def _cut(self, text: IO[str]) -> Iterator[Block]:
        start, empty = 1, True
        while piece := text.read(BLOCK_CHARACTERS):
            for _ in range(3):  # end on a whole line, and let even a very wide header come with rows
                rest = text.readline(MAX_LINE + 1)
                if len(rest) > MAX_LINE:
                    where = place(self.name, start + piece.count("\n"))
                    raise InputError(f"{where}: the line is over {MAX_LINE:,} characters. Put one instance a line.")
                piece += rest
            if "\0" in piece:
                where = place(self.name, start + piece.count("\n", 0, piece.index("\0")))
                raise InputError(f"{where}: a NUL byte, so this is not text. If it is UTF-16, use --encoding.")
            piece = piece.replace("\ufeff", "")  # `cat` leaves byte-order marks in mid-file
            lines = piece.removesuffix("\n").split("\n")
            if piece and not piece.isspace():
                empty = False
                yield Block(start, lines)
            start += len(lines)
        if empty:
            raise InputError(f"{self.name}, line 1: the file is empty. Check the step that wrote it.")


class _Borrowed(io.RawIOBase):
    """Reads a stream without ever closing it."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._stream.readinto(buffer)
        return size


class Replay:
    """Copies what is read from a pipe to a spool, so that reading can start again."""

    def __init__(self, pipe: Any, spool: Any) -> None:
        self._pipe, self._spool = pipe, spool

    def rewound(self) -> Any:
        self._spool.seek(0)
        return self

    def readinto(self, buffer: Any) -> int:
        size: int = self._spool.readinto(buffer)
        if not size:
            size = self._pipe.readinto(buffer)
            self._spool.write(buffer[:size])
        return size


def unreadable(name: str, error: Exception) -> InputError:
    cause = getattr(error, "strerror", None) or str(error)
    return InputError(f"{name}: cannot be read: {cause.lower()}. Check the path.")
