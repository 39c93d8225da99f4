"""The files that a run writes. One that cannot be written, or would destroy something, is refused before any work."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from milcli.errors import InputError
from milcli.io import BAG_FILE, files_of
from milcli.store.atomic import Output, is_stream, temporary_beside


class Outputs:
    """Checks each output against the inputs, and against the outputs before it."""

    def __init__(self, *inputs: object) -> None:
        """Whatever is not a path, such as a frame or None, is passed over."""
        self._paths = [os.fspath(each) for each in inputs if isinstance(each, str | os.PathLike)]
        self._taken = [Path(os.path.realpath(path)) for path in self._paths if path != "-" and "\0" not in path]

    @cached_property
    def _inputs(self) -> list[os.stat_result]:
        """Input folders are walked only once there is an output to check."""
        return list(_statuses(self._paths))

    def add(self, path: str | os.PathLike[str] | None) -> Output | None:
        return None if path is None else self.required(path)

    def required(self, path: str | os.PathLike[str]) -> Output:
        path = os.fspath(path)
        try:
            if path != "-" and not is_stream(Path(path)):
                self._check(path)
        except OSError as error:
            raise InputError(f"{path}: it cannot be written: {error.strerror}. Choose another place.") from None
        return Output(path, tuple({(each.st_mode, each.st_gid) for each in self._inputs}))

    def _check(self, path: str) -> None:
        target = Path(os.path.realpath(path))
        if target.is_dir() or path.endswith(("/", os.sep)):
            raise InputError(f"{path}: it is a folder. Name a file.")
        in_an_input_folder = any(folder in target.parents for folder in self._taken)
        if in_an_input_folder and BAG_FILE.search(target.name):
            raise InputError(f"{path}: such a file in an input folder is read as data. Write it elsewhere.")
        # A folder's other files, such as last night's model, are not read.
        is_an_input = target.exists() and any(os.path.samestat(target.stat(), each) for each in self._inputs)
        if target in self._taken or is_an_input:
            raise InputError(f"{path}: this run also reads or writes it, and it would be lost. Choose another name.")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"{path}: it is write-protected. Choose another name.")
        probe = temporary_beside(target)
        probe.touch(exist_ok=False)
        probe.unlink()
        self._taken.append(target)


def _statuses(paths: Iterable[str]) -> Iterator[os.stat_result]:
    """Of the files and folders, and of the data files in those folders. Whoever reads one will say if it is absent."""
    for path in paths:
        with suppress(OSError, ValueError):
            status = os.fstat(sys.stdin.fileno()) if path == "-" else Path(path).stat()
            if stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode):
                yield status
            if stat.S_ISDIR(status.st_mode):
                yield from _statuses(filter(BAG_FILE.search, files_of(path)))
