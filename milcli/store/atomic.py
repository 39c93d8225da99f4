"""Outputs that a crash, a full disk or a second writer cannot leave half written."""

import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from milcli.errors import MilError

MOST_LINKS = 40


class ReaderGoneError(BrokenPipeError):
    """The reader of standard output, such as `head`, has all that it wants."""


class OvertakenError(Exception):
    """Another run has replaced the file."""


@dataclass(frozen=True)
class Output:
    path: str  # - is standard output
    private_as: tuple[tuple[int, int], ...] = ()  # the inputs' modes and groups; a new file is as private as they are

    def stamp(self) -> tuple[int, ...]:
        """What changes when the file is replaced. It is empty if there is no file."""
        if not is_file(self.path):
            return ()
        status = Path(self.path).stat()
        return status.st_ino, status.st_mtime_ns, status.st_size

    @contextmanager
    def replacing(self, stamp: tuple[int, ...] | None = None) -> Iterator[BinaryIO]:
        """Write beside the target, sync, and rename over it. With a `stamp`, the target must still have that stamp."""
        path = self.path
        try:
            if path == "-":
                yield sys.stdout.buffer
                sys.stdout.buffer.flush()
            elif (descriptor := _own_descriptor(path)) is not None:
                with os.fdopen(os.dup(descriptor), "wb") as stream:  # as the shell opened it, which may be to append
                    yield stream
            elif is_stream(Path(path)):
                with Path(path).open("wb") as stream:
                    yield stream
            else:
                with self._renamed_over(Path(os.path.realpath(path)), lambda: stamp in (None, self.stamp())) as stream:
                    yield stream
        except OSError as error:
            standard = is_standard_output(path)
            if standard and isinstance(error, BrokenPipeError):
                raise ReaderGoneError from None
            where = "standard output" if standard else path
            kept = "" if standard or is_stream(Path(path)) else " Any earlier file there is untouched."
            raise MilError(f"{where}: writing failed: {error.strerror or error}.{kept}") from None

    @contextmanager
    def _renamed_over(self, target: Path, is_as_expected: Callable[[], bool]) -> Iterator[BinaryIO]:
        temporary = temporary_beside(target)
        try:
            with os.fdopen(_created(temporary), "wb") as stream:
                if hasattr(os, "fchown"):  # on Windows, a file gets the permissions of its folder
                    self._set_permissions(stream.fileno(), target)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
                if not temporary.exists():  # a folder's descriptor makes Python follow the link
                    os.link(f"/proc/self/fd/{stream.fileno()}", temporary, src_dir_fd=stream.fileno())
            with _locked(target.parent):
                if not is_as_expected():
                    raise OvertakenError
                temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)

    def _set_permissions(self, new: int, target: Path) -> None:
        """An old file's group, owner and mode, as far as this user may give them; or else what the inputs allow."""
        if target.exists():
            old = target.stat()
            for owner in (-1, old.st_uid):
                with suppress(OSError):
                    os.fchown(new, owner, old.st_gid)
            mode = stat.S_IMODE(old.st_mode)
        else:
            own = os.fstat(new)
            mode = stat.S_IMODE(own.st_mode)
            for input_mode, group in self.private_as:
                if not input_mode & stat.S_IROTH:
                    mode &= 0o770 if input_mode & stat.S_IRGRP and group == own.st_gid else 0o700
        os.fchmod(new, mode)


def _created(path: Path) -> int:
    """A file to write. Where Linux allows, it has no name yet, so that even `kill -9` leaves nothing behind."""
    if hasattr(os, "O_TMPFILE") and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            return os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
    return os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o666)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keeps other runs from renaming in this folder, and then syncs it. Windows and some file systems do neither."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            stack.callback(_sync, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _sync(descriptor: int) -> None:
    with suppress(OSError):
        os.fsync(descriptor)


def is_stream(path: Path) -> bool:
    """A pipe, a device such as /dev/null, or a file that the shell opened for us, which a rename would destroy."""
    return _own_descriptor(str(path)) is not None or (path.exists() and not (path.is_file() or path.is_dir()))


def is_file(path: str) -> bool:
    """One that is there, and can be read more than once."""
    return path != "-" and Path(path).is_file() and not is_stream(Path(path))


def is_standard_output(path: str) -> bool:
    return path == "-" or _own_descriptor(path) == 1


def _own_descriptor(path: str) -> int | None:
    """Its number, if the path is one like /dev/stdout or /dev/fd/3, or a link to one."""
    folders = {Path(each).resolve() for each in ("/dev/fd", "/proc/self/fd")}
    here = Path(path)
    for _ in range(MOST_LINKS):
        if here.name.isdecimal() and Path(os.path.realpath(here.parent)) in folders:
            return int(here.name)
        if not here.is_symlink():
            break
        here = here.parent / here.readlink()
    return None


def temporary_beside(target: Path) -> Path:
    return target.with_name(f".{target.name[:50]}.{os.urandom(6).hex()}.tmp")
