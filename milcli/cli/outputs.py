"""Refuses, before any work is done, an output that cannot be written or that would destroy something."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from milcli.errors import InputError
from milcli.io import BAG_FILE
from milcli.store.atomic import is_stream, temporary_beside


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Each output can be written, and is neither an input nor another output."""
    taken = [path for path in inputs if path]
    for path in (path for path in outputs if path is not None and path != "-"):
        try:
            if not is_stream(Path(path)):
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
    if BAG_FILE.search(target.name) and any(_overwrites(target.parent, other) for other in taken):
        raise InputError(f"{path}: such a file in an input folder is read as a bag. Write it elsewhere.")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"{path}: it is write-protected. Choose another name.")
    probe = temporary_beside(target)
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
