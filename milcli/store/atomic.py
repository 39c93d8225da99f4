"""Outputs that a crash, a full disk or a second writer cannot leave half written."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from milcli.errors import InputError, MilError


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """Write beside the target, sync, and rename over it. `-` is standard output."""
    try:
        if path == "-":
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        elif _is_stream(Path(path)):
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
    temporary = _beside(target)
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


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Before any work is done: each output can be written, and is neither an input nor another output."""
    taken = [path for path in inputs if path]
    for path in (path for path in outputs if path not in (None, "-")):
        assert path is not None
        try:
            if not _is_stream(Path(path)):
                _check_output(path, taken)
        except OSError as error:
            raise InputError(f"{path}: it cannot be written: {error.strerror}. Choose another place.") from None
        taken.append(path)


def _check_output(path: str, taken: list[str]) -> None:
    target = Path(os.path.realpath(path))
    if target.is_dir() or path.endswith(("/", os.sep)):
        raise InputError(f"{path}: it is a folder. Name a file.")
    if any(_overwrites(target, other) for other in taken):
        raise InputError(f"{path}: this run also reads or writes it, and it would be lost. Choose another name.")
    if target.suffix.lower() in (".npy", ".csv", ".tsv", ".gz") and any(
        _overwrites(target.parent, each) for each in taken
    ):
        raise InputError(f"{path}: such a file in an input folder is read as a bag. Write it elsewhere.")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"{path}: it is write-protected. Choose another name.")
    probe = _beside(target)
    try:
        probe.touch(exist_ok=False)
    finally:
        with suppress(OSError):
            probe.unlink()


def _overwrites(target: Path, other: str) -> bool:
    if other == "-":
        with suppress(OSError, ValueError):
            return os.path.samestat(target.stat(), os.fstat(sys.stdin.fileno()))
        return False
    source = Path(os.path.realpath(other))
    return target == source or (target.exists() and source.exists() and target.samefile(source))


def _is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/null, which a rename would destroy."""
    return path.exists() and not (path.is_file() or path.is_dir())


def _beside(target: Path) -> Path:
    return target.with_name(f".{target.name[:50]}.{os.urandom(6).hex()}.tmp")
