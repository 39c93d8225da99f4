"""A file, a pipe or standard input, compressed or not -> blocks of numbered lines."""

import io
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import IO, Any, NamedTuple

from milcli.errors import InputError, MilError, MilWarning
from milcli.io.file_kinds import HEAD, kind_of_file
from milcli.io.layout import Reading
from milcli.io.limits import MAX_LINE
from milcli.io.rows import place
from milcli.progress import track

BLOCK_CHARACTERS = 1 << 20
LONG_FILE = 8  # megabytes that are worth a progress bar
COMPRESSED = r"(?:\.(?:gz|bz2|xz))?"  # the end of a text file's name

_COMPRESSIONS = {  # by name: how a file starts, and the module that opens it
    "gzip": (rb"\x1f\x8b", "gzip"),
    "bzip2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", "bz2"),
    "xz": (rb"\xfd7zXZ\0", "lzma"),
}


class EmptyFileError(InputError):
    """The file has no instances."""


class Block(NamedTuple):
    start: int  # the number of its first line
    lines: list[str]  # without their line ends

    def numbered(self) -> Iterator[tuple[int, str]]:
        """The lines that are not blank, stripped."""
        return ((number, text) for number, line in enumerate(self.lines, self.start) if (text := line.strip()))

    def from_line(self, number: int) -> "Block":
        return Block(number, self.lines[number - self.start :])


@dataclass(frozen=True)
class InputFile:
    path: str
    bag: str | None = None  # the id of a file that is one bag, and so needs no column of ids
    folder: str | None = None  # where it was found, if it was not named by itself
    copy: "Replay | None" = None  # stands in for a pipe that may have to be read twice
    text: Iterator[Block] | None = None  # its blocks, once reading has begun

    @property
    def name(self) -> str:
        return "standard input" if self.path == "-" else self.path

    @property
    def is_folder(self) -> bool:
        return self.path not in ("-", "") and os.path.isdir(self.path)  # noqa: PTH112 (never raises)

    @property
    def is_plain(self) -> bool:
        """Whether it can be read twice, and in any order."""
        return self.path != "-" and os.path.isfile(self.path)  # noqa: PTH113 (never raises)

    @property
    def size(self) -> int:
        return Path(self.path).stat().st_size

    def head(self) -> bytes:
        """The first bytes of a plain file."""
        with ExitStack() as stack:
            return self.open(stack).read(HEAD)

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
        return self.text or self._read_blocks(reading.layout.encoding or reading.hints.encoding)

    def _read_blocks(self, encoding: str | None) -> Iterator[Block]:
        with ExitStack() as stack:
            stream = self.copy.rewound() if self.copy else self.open(stack)
            binary = stack.enter_context(self._unpacked(io.BufferedReader(_Borrowed(stream), 1 << 16)))
            if kind := kind_of_file(binary.peek(HEAD), self.path):
                raise InputError(
                    f"{self.name}: this is {kind}. Give the data as CSV, JSON-lines or ARFF, "
                    "or as a plain file named *.parquet, *.xlsx, *.h5, *.npy, *.npz or *.pt."
                )
            try:
                blocks = self._cut(io.TextIOWrapper(binary, encoding or "utf-8-sig"))
                yield from _tracked(blocks, stream, self.size) if self.is_plain else blocks
            except UnicodeError:
                raise InputError(
                    f"{self.name}: the text is not {encoding or 'UTF-8'}. "
                    "Name its encoding with --encoding, such as cp1252 or utf-16."
                ) from None

    @contextmanager
    def _unpacked(self, binary: Any) -> Iterator[Any]:
        head = binary.peek(HEAD)
        name = next((name for name, (start, _) in _COMPRESSIONS.items() if re.match(start, head)), None)
        if name is None:
            yield binary
            return
        module = import_module(_COMPRESSIONS[name][1])
        try:
            yield module.open(binary)
        except (EOFError, OSError, getattr(module, "LZMAError", zlib.error)):
            raise InputError(f"{self.name}: the {name} data is cut short or damaged. Copy it again.") from None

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
            raise EmptyFileError(f"{self.name}, line 1: the file is empty. Check the step that wrote it.")


def _tracked(blocks: Iterator[Block], stream: IO[bytes], size: int) -> Iterator[Block]:
    """Progress goes by the bytes of the file, whose text may be compressed."""
    megabytes = size >> 20
    if megabytes >= LONG_FILE:
        for megabyte in track(range(1, megabytes + 1), "Reading megabytes", megabytes):
            while stream.tell() >> 20 < megabyte and (block := next(blocks, None)):
                yield block
    yield from blocks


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


@contextmanager
def as_damage(name: str, cause: str) -> Iterator[None]:
    """Libraries fail on a damaged file in many ways, which all mean one thing to the user."""
    try:
        yield
    except (MilError, MilWarning):  # a warning is raised where the caller has made warnings errors
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise unreadable(name, error) from None
    except Exception:
        raise InputError(f"{name}: {cause}") from None
