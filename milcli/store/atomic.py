"""Outputs that a crash, a full disk or a second writer cannot leave half written."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from milcli.errors import MilError


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """Write beside the target, sync, and rename over it. `-` is standard output."""
    try:
        if path == "-":
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif is_stream(Path(path)):
            with Path(path).open("wb") as stream:
                yield stream
        else:
            with _renamed_over(Path(os.path.realpath(path))) as stream:
                yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        where, kept = ("standard output", "") if path == "-" else (path, " Any earlier file there is untouched.")
        raise MilError(f"{where}: writing failed: {error.strerror or error}.{kept}") from None


@contextmanager
def _renamed_over(target: Path) -> Iterator[BinaryIO]:
    temporary = temporary_beside(target)
    try:
        with temporary.open("xb") as stream:
            with suppress(FileNotFoundError):
                temporary.chmod(stat.S_IMODE(target.stat().st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
    with suppress(OSError):  # makes the rename outlast a power cut, where a folder can be synced at all
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/null, which a rename would destroy."""
    return path.exists() and not (path.is_file() or path.is_dir())


def temporary_beside(target: Path) -> Path:
    return target.with_name(f".{target.name[:50]}.{os.urandom(6).hex()}.tmp")
