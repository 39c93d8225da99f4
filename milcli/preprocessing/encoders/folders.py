"""Notes where a user's networks lie, so that a model, which may be shared, need hold no path."""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path


def note_folder(folder: Path, checksum: str) -> None:
    with suppress(OSError):  # then `predict` asks for the folder
        note = _note(folder.name, checksum)
        note.parent.mkdir(0o700, parents=True, exist_ok=True)
        note.write_bytes(bytes(folder))


def noted_folder(name: str, checksum: str) -> Path | None:
    try:
        return Path(os.fsdecode(_note(name, checksum).read_bytes()))
    except OSError:
        return None


def _note(name: str, checksum: str) -> Path:
    import platformdirs

    return platformdirs.user_data_path("milcli") / "networks" / sha256(os.fsencode(name + checksum)).hexdigest()
