"""A file, a pipe or standard input, compressed or not -> blocks of numbered lines."""

import io
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import IO, Any, NamedTuple

from milcli.errors import InputError, MilError, MilWarning, Place
from milcli.io.formats.file_kinds import HEAD, kind_of_file
from milcli.io.layout import Reading
from milcli.io.limits import MAX_LINE, check_claim
from milcli.progress import track

BLOCK_CHARACTERS = 1 << 20
LONG_FILE = 8  # megabytes that are worth a progress bar
COMPRESSED = r"(?:\.(?:gz|bz2|xz|zip))?"  # the end of a text file's name

_COMPRESSIONS = {"gzip": rb"\x1f\x8b", "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P)", "lzma": rb"\xfd7zXZ\0"}
# Windows and spreadsheets save text in these. Where letters outside ASCII only occur singly, it is a Latin one.
_LATIN = ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1250", "cp1252", "cp1254", "cp1257"]
_OTHER_SCRIPTS = ["cp874", "cp932", "cp949", "gb18030", "big5hkscs", "cp1251", "cp1253", "cp1255", "cp1256"]


class EmptyFileError(InputError):
    """The file has no instances; or one of its lines has none, if `line` is given."""

    def __init__(self, message: str, line: int = 0, bag: str = "") -> None:
        super().__init__(message)
        self.line, self.bag = line, bag


class Block(NamedTuple):
    start: int  # the number of its first line
    stop: int  # and of the line after its last
    text: str  # whole lines, each with its end

    def numbered(self) -> Iterator[tuple[int, str]]:
        """The lines that are not blank, stripped."""
        lines = enumerate((match[0] for match in re.finditer(".*\n", self.text)), self.start)
        return ((number, text) for number, line in lines if (text := line.strip()))

    def from_line(self, number: int) -> "Block":
        return Block(number, self.stop, self.text.split("\n", number - self.start)[-1])

    def followed_by(self, other: "Block") -> "Block":
        return Block(self.start, other.stop, self.text + "\n" * (other.start - self.stop) + other.text)


@dataclass(frozen=True)
class InputFile:
    path: str
    bag: str | None = None  # the id of a file that is one bag, and so needs no column of ids
    folder: str | None = None  # where it was found, if it was not named by itself
    text: Iterator[Block] | None = None  # its blocks, once reading has begun
    is_known: Callable[[str], bool] | None = None  # replaces `Reading.is_known` in finding the header
    is_side_table: bool = False  # of labels or splits
    frame: Any = None  # a DataFrame that stands in for a file
    code_pages: set[str] = field(default_factory=set)  # the encoding of its text, once that has had to be guessed

    @property
    def name(self) -> str:
        return "standard input" if self.path == "-" else self.path

    @property
    def is_folder(self) -> bool:
        return self.path not in ("-", "") and os.path.isdir(self.path)  # noqa: PTH112 (never raises)

    @property
    def is_part(self) -> bool:
        """Whether it is evidently a piece of a larger Parquet table, so that its name is no bag's id."""
        inside = Path(self.path).relative_to(self.folder).as_posix() if self.folder else ""
        return re.fullmatch(r"(?i)(.*=.*/.*|(.*/)?part[-_.]\d[^/]*)\.(parquet|pq)", inside) is not None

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
            return self._open(stack).read(HEAD)

    def blocks(self, reading: Reading) -> Iterator[Block]:
        """The text, about a megabyte at a time. There is at least one block, and none is blank."""
        return self.text or self._read_blocks(reading.layout.encoding)

    def check_archive(self) -> None:
        """Refuse a small zip archive that would unpack to a huge size."""
        from zipfile import ZipFile

        with ZipFile(self.path) as archive:
            check_claim(sum(member.file_size for member in archive.infolist()), "bytes", self.size, self.name)

    def _open(self, stack: ExitStack) -> IO[bytes]:
        if self.path == "-":
            if sys.stdin is None:
                raise InputError("standard input is closed. Name a file instead of -.")
            return sys.stdin.buffer
        try:
            return stack.enter_context(Path(self.path).open("rb"))
        except (OSError, ValueError) as error:
            raise unreadable(self.name, error) from None

    def _read_blocks(self, encoding: str | None) -> Iterator[Block]:
        with ExitStack() as stack:
            stream = self._open(stack)
            binary: Any = io.BufferedReader(_Borrowed(stream), 1 << 16)
            binary = self._unpacked(binary, stream, stack)
            head = binary.peek(HEAD)[:HEAD]
            if kind := kind_of_file(head, self.path.removesuffix(".zip")):
                raise InputError(
                    f"{self.name}: this is {kind}. Give the data as CSV, JSON-lines or ARFF, "
                    "or as a plain file named *.parquet, *.xlsx, *.h5, *.npy, *.npz or *.pt."
                )
            is_wide = bool(encoding) and len("a".encode(encoding or "")) > 1 and encoding != "utf-8-sig"
            if head.count(0) > len(head) / 4 or head[:2] in (b"\xff\xfe", b"\xfe\xff") or (is_wide and 0 in head):
                text = io.TextIOWrapper(binary, encoding if is_wide else _encoding_of(head))
            else:
                text = io.TextIOWrapper(binary, "utf-8", "surrogateescape")
            blocks = self._cut(text, None if is_wide else encoding)
            megabytes = self.size >> 20 if self.is_plain else 0
            if megabytes >= LONG_FILE:
                for megabyte in track(range(megabytes), "Reading megabytes", megabytes):
                    while stream.tell() >> 20 <= megabyte and (block := next(blocks, None)):
                        yield block
            yield from blocks

    def _unpacked(self, binary: Any, stream: IO[bytes], stack: ExitStack) -> Any:
        """Return `binary`, which buffers `stream`, or the data in it if it is compressed."""
        module = next((name for name, start in _COMPRESSIONS.items() if re.match(start, binary.peek(HEAD))), None)
        is_zip = self.is_plain and self.path.lower().endswith(".zip") and binary.peek(2)[:2] == b"PK"
        if not module and not is_zip:
            return binary
        cause = f"the {module or 'zip'} data is cut short or damaged. Copy it again."
        stack.enter_context(as_damage(self.name, cause))
        return import_module(module).open(binary) if module else self._only_member(stream)

    def _only_member(self, stream: IO[bytes]) -> IO[bytes]:
        from zipfile import ZipFile

        archive = ZipFile(stream)
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise InputError(f"{self.name}: this is a zip archive of {len(names)} files. Unpack it.")
        return archive.open(names[0])

    def _cut(self, text: IO[str], encoding: str | None) -> Iterator[Block]:
        """Cut the text into blocks. Text that is not UTF-8 is decoded with `encoding`, or the likeliest code page."""
        start = 1
        is_empty = True
        legacy = None
        try:
            while piece := text.read(BLOCK_CHARACTERS):
                for _ in range(3):  # end on a whole line, and let even a very wide header come with rows
                    rest = text.readline(MAX_LINE + 1)
                    if len(rest) > MAX_LINE:
                        where = Place(self.name, start + piece.count("\n"))
                        advice = "Put one instance per line."
                        raise InputError(f"{where}: the line is over {MAX_LINE:,} characters. {advice}")
                    piece += rest
                if "\0" in piece:
                    where = Place(self.name, start + piece.count("\n", 0, piece.index("\0")))
                    raise InputError(f"{where}: a NUL byte, so this is not text. If it is UTF-16, use --encoding.")
                if not piece.isascii():
                    raw = piece.encode(errors="surrogateescape")
                    if not legacy and re.search("[\udc80-\udcff]", piece):
                        legacy = encoding or _encoding_of(raw) or "utf-8"
                        if not encoding:
                            self.code_pages.add(legacy)
                    piece = (raw.decode(legacy) if legacy else piece).replace("\ufeff", "")  # `cat` leaves some midway
                if not piece.endswith("\n"):
                    piece += "\n"
                stop = start + piece.count("\n")
                if not piece.isspace():
                    is_empty = False
                    yield Block(start, stop, piece)
                start = stop
        except UnicodeError:
            raise InputError(
                f"{self.name}: the text is not {encoding or 'UTF-8'}. "
                "Name its encoding with --encoding, such as cp1252 or utf-16."
            ) from None
        if is_empty:
            raise EmptyFileError(f"{self.name}, line 1: the file is empty. Check the step that wrote it.")


def _encoding_of(raw: bytes) -> str | None:
    """Guess the encoding from the cells that are not ASCII. The Western code page is commonest, and wins near ties."""
    import chardet

    cells = dict.fromkeys(re.split(rb'[\n\t,;"]', raw))
    words = raw if b"\0" in raw else b" ".join(cell for cell in cells if not cell.isascii())
    possible = _LATIN + _OTHER_SCRIPTS if re.search(rb"[\x80-\xff]{2}", words) else _LATIN
    found = chardet.detect_all(words, ignore_threshold=True, include_encodings=possible)

    def merit(guess: Any) -> float:
        if guess["encoding"] != "Windows-1252":
            return guess["confidence"]
        return guess["confidence"] * (0.9 if guess["language"] == "is" else 2)  # Turkish letters pass for Icelandic

    return max(found, key=merit)["encoding"]


class _Borrowed(io.RawIOBase):
    """Reads a stream without ever closing it."""

    def __init__(self, stream: Any) -> None:
        self.readinto = stream.readinto  # type: ignore[method-assign]

    def readable(self) -> bool:
        return True


def unreadable(name: str, error: Exception) -> InputError:
    cause = getattr(error, "strerror", None) or str(error)
    return InputError(f"{name}: cannot be read: {cause.lower()}. Check the path.")


@contextmanager
def as_damage(name: str, cause: str) -> Iterator[None]:
    """Turn any error of a library that reads a damaged file into one `InputError` with this cause."""
    try:
        yield
    except (MilError, MilWarning):  # a warning is raised where the caller has made warnings errors
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise unreadable(name, error) from None
    except Exception:
        raise InputError(f"{name}: {cause}") from None
