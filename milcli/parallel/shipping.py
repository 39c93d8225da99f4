"""Gets temporary files to Dask workers, which may be on other machines.

A worker asks for a file block by block, through the scheduler, and writes its own copy. So a worker that joins late or
starts again is served too, and the cluster's memory never holds the file. Only the files that were pickled are served.
"""

import io
import os
import pickle
import threading
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from distributed import Client, Variable, get_client

from milcli.data.spool import SpoolFile

BLOCK = 1 << 24  # bytes
KEEP_SECONDS = 60  # for which a worker keeps a copy after a job has asked for it, since the next job may ask again

_copies: WeakValueDictionary[str, SpoolFile] = WeakValueDictionary()
_copying = threading.Lock()


def pickled_for_workers(value: Any, client: Client) -> bytes:
    """Its temporary files are served for as long as the client is open."""
    files: dict[str, SpoolFile] = {}
    topic = f"files of {client.id}"

    class Pickler(pickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if not isinstance(part, SpoolFile):
                return NotImplemented
            files[part.key] = part
            return _copy_of, (topic, part.key, Path(part.path).stat().st_size)

    async def serve(event: Any) -> None:
        _, (reply, key, offset) = event
        with Path(files[key].path).open("rb") as file:
            file.seek(offset)
            await Variable(reply, client).set(file.read(BLOCK))

    client.subscribe_topic(topic, serve)
    stream = io.BytesIO()
    Pickler(stream, pickle.HIGHEST_PROTOCOL).dump(value)
    return stream.getvalue()


def _copy_of(topic: str, key: str, size: int) -> SpoolFile:
    """Runs on a worker, as it unpickles."""
    with _copying:
        copy = _copies[key] = _copies.get(key) or _fetched(topic, key, size)
    keeper = threading.Timer(KEEP_SECONDS, lambda: copy)
    keeper.daemon = True
    keeper.start()
    return copy


def _fetched(topic: str, key: str, size: int) -> SpoolFile:
    client, copy = get_client(), SpoolFile()
    for offset in range(0, size, BLOCK):
        reply = Variable(os.urandom(16).hex(), client)
        client.log_event(topic, (reply.name, key, offset))
        copy.append(reply.get(timeout=KEEP_SECONDS))
        reply.delete()
    return copy
