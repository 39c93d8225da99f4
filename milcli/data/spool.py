"""Rows of numbers in a binary file: a temporary one that takes what memory cannot, or the body of a .npy file."""

import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from milcli.data.arrays import Array
from milcli.data.instances import InFiles, InMemory, Instances
from milcli.errors import MilError


@dataclass(frozen=True)
class BinaryPart:
    """A matrix that lies in a file row by row, from byte `offset` on."""

    path: str
    offset: int
    shape: tuple[int, int]
    dtype: str

    def __len__(self) -> int:
        return self.shape[0]

    def read(self, start: int, stop: int) -> Array:
        # Not mapped: pages of a mapped file count as the process's memory for as long as they stay.
        values = np.empty((stop - start, self.shape[1]), self.dtype)
        try:
            with Path(self.path).open("rb") as file:
                file.seek(self.offset + start * self.shape[1] * values.itemsize)
                complete = file.readinto(values.data) == values.nbytes
        except FileNotFoundError:
            complete = False
        if not complete:
            raise MilError(
                f"{self.path}: it is gone or has shrunk since it was first read. Leave the data as it is during a "
                "run. Dask workers must see it under the same path."
            )
        return values


class Spool:
    """Collects dense rows of one width and type: in memory up to `memory` bytes, and past that in a temporary file."""

    def __init__(self, width: int, dtype: type, memory: float) -> None:
        self._width, self._memory = width, memory
        self.dtype: np.dtype[np.generic] = np.dtype(dtype)
        self._buffer = bytearray()  # it grows in place, so that the rows are never held twice
        self._rows = 0
        self._file: SpoolFile | None = None

    def append(self, rows: Array) -> None:
        self._buffer += np.ascontiguousarray(rows, self.dtype).data
        self._rows += len(rows)
        if self._file or len(self._buffer) > self._memory:
            self._file = self._file or SpoolFile()
            self._file.append(self._buffer)
            self._buffer = bytearray()

    def instances(self) -> Instances:
        """The rows so far. A temporary file lasts for as long as they, or any view of them, are in use."""
        shape = self._rows, self._width
        if self._file is None:
            return InMemory(np.frombuffer(self._buffer, self.dtype).reshape(shape))
        return InFiles([_SpooledPart(self._file, shape, self.dtype.str)], self._width)


@contextmanager
def temporary_file() -> Iterator[IO[bytes]]:
    """A file with no name, of which nothing stays behind however the process ends."""
    with _disk_errors(), tempfile.TemporaryFile() as file:
        yield file


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MilError(f"Writing a temporary file failed: {error.strerror}. Set TMPDIR to a larger disk.") from None


class SpoolFile:
    """A temporary file that lasts as long as this object. A pickled copy has only the path.

    On Linux it has no name, so that even `kill -9` leaves nothing, and other processes reach it through /proc.
    """

    def __init__(self) -> None:
        with _disk_errors():
            descriptor, self.path = tempfile.mkstemp(prefix="mil-", suffix=".rows")
        self.key = os.urandom(16).hex()  # tells it from every other, on any machine
        if Path(link := f"/proc/{os.getpid()}/fd/{descriptor}").exists():
            Path(self.path).unlink()
            self.path = link
            weakref.finalize(self, os.close, descriptor)
        else:
            os.close(descriptor)  # Windows cannot delete a file that is open
            weakref.finalize(self, Path(self.path).unlink, missing_ok=True)

    def append(self, data: bytes | bytearray) -> None:
        with _disk_errors(), Path(self.path).open("ab") as file:
            file.write(data)


@dataclass(frozen=True)
class _SpooledPart:
    file: SpoolFile
    shape: tuple[int, int]
    dtype: str

    def __len__(self) -> int:
        return self.shape[0]

    def read(self, start: int, stop: int) -> Array:
        return BinaryPart(self.file.path, 0, self.shape, self.dtype).read(start, stop)
