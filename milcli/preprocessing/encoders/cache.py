"""Keeps what is costly to compute on disk, by content, so that neither folds nor later runs compute it again."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from milcli.data.arrays import Array
from milcli.errors import InputError, MilError
from milcli.options import size_in_bytes
from milcli.progress import track

USUAL_SIZE = "4G"


def cached(
    recipe: str, contents: Sequence[str], compute: Callable[[list[str]], Iterable[Array]], batch: int, activity: str
) -> list[Array]:
    """A flat array of single precision for each content. `compute` gets those that are new, a batch at a time.

    `recipe` must name all else that the result depends on. Only digests of it and of the contents are stored.
    """
    import diskcache
    import platformdirs

    folder = Path(os.environ.get("MIL_CACHE") or platformdirs.user_cache_dir("milcli"))
    keys = {content: hashlib.sha256(f"{recipe}\n{content}".encode(errors="replace")).digest() for content in contents}
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        store = diskcache.Cache(folder, size_limit=_limit(), eviction_policy="least-recently-used")
    except (OSError, sqlite3.Error) as error:
        raise MilError(
            f"The cache {folder} cannot be used: {error}. Delete it, or set MIL_CACHE to a folder."
        ) from None
    with store:
        with store.transact():
            found = {content: store.get(key) for content, key in keys.items()}
        new = sorted((content for content, value in found.items() if value is None), key=len)  # alike, to pad little
        starts = range(0, len(new), batch)
        for start in track(starts, activity, len(starts)):
            some = new[start : start + batch]
            results = [np.asarray(result, "<f4").tobytes() for result in compute(some)]
            with store.transact():
                for content, result in zip(some, results, strict=True):
                    found[content] = store[keys[content]] = result
    return [np.frombuffer(found[content], "<f4") for content in contents]


def _limit() -> int:
    size = os.environ.get("MIL_CACHE_SIZE") or USUAL_SIZE
    try:
        return int(size_in_bytes(size))
    except ValueError as error:
        raise InputError(f"MIL_CACHE_SIZE cannot be {size!r}: it must be {error}.") from None
