"""Keeps what is costly to compute on disk, by content. A cache that fails only costs time."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from hashlib import sha256
from pathlib import Path

import numpy as np

from milcli.data.arrays import Array
from milcli.errors import InputError, warn
from milcli.options import size_in_bytes
from milcli.progress import track

_TABLE = """PRAGMA auto_vacuum = FULL; PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, used REAL, checksum BLOB, value BLOB);
    CREATE INDEX IF NOT EXISTS by_use ON results (used); BEGIN IMMEDIATE"""
_SIZE = (
    "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)
_DROP_OLDEST = "DELETE FROM results WHERE rowid IN (SELECT rowid FROM results ORDER BY used LIMIT 1)"


def cached(
    recipe: str, contents: Sequence[str], compute: Callable[[list[str]], Iterable[Array]], batch: int, activity: str
) -> list[Array]:
    """A flat array of single precision for each content. `compute` gets those that are new, a batch at a time.

    `recipe` must name all else that the result depends on. Only digests of it and of the contents are stored.
    """
    keys = {content: sha256(f"{recipe}\n{content}".encode(errors="replace")).digest() for content in contents}
    found = _exchange(keys.values(), {})
    values = found or {}
    new = sorted((content for content, key in keys.items() if key not in values), key=len)  # alike, to pad little
    starts = range(0, len(new), batch)
    for start in track(starts, activity, len(starts)):
        some = new[start : start + batch]
        made = {
            keys[each]: np.asarray(result, "<f4").tobytes() for each, result in zip(some, compute(some), strict=True)
        }
        values |= made
        found = None if found is None else _exchange((), made)
    return [np.frombuffer(values[keys[content]], "<f4") for content in contents]


def _exchange(wanted: Iterable[bytes], made: dict[bytes, bytes]) -> dict[bytes, bytes] | None:
    """Stores the new values, and gives those of the wanted keys that are there and whole. None if the cache fails."""
    import platformdirs

    path = Path(os.environ.get("MIL_CACHE") or platformdirs.user_cache_dir("milcli"), "results.sqlite")
    size, found = os.environ.get("MIL_CACHE_SIZE") or "4G", {}
    try:
        limit = size_in_bytes(size)
    except ValueError as error:
        raise InputError(f"MIL_CACHE_SIZE cannot be {size!r}: it must be {error}.") from None
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.touch(0o600)
        path.chmod(0o600)  # fails for another user's file, which must not be trusted
        with closing(sqlite3.connect(path, timeout=30)) as database, database:
            run = database.executescript(_TABLE).execute
            for key in wanted:
                row = run("SELECT checksum, value FROM results WHERE key = ?", [key]).fetchone()
                if row and isinstance(row[1], bytes) and row[0] == sha256(key + row[1]).digest():
                    found[key] = row[1]
                    run("UPDATE results SET used = ? WHERE key = ?", [time.time(), key])
            for key, value in made.items():
                run("REPLACE INTO results VALUES (?, ?, ?, ?)", [key, time.time(), sha256(key + value).digest(), value])
            while run(_SIZE).fetchone()[0] > limit and run(_DROP_OLDEST).rowcount:
                pass
    except (OSError, sqlite3.Error, UnicodeError) as error:
        warn(f"The cache {path} cannot be used now ({error}), so its results are computed again.")
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
            with suppress(OSError):
                path.unlink()  # so that the next use starts a new one
        return None
    return found
