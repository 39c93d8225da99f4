"""Saves and loads models: parse, check, then construct."""

import io
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from milcli.data.state import conforms
from milcli.errors import InputError, MilError
from milcli.model.model import Model
from milcli.store.atomic import Output
from milcli.store.container import DAMAGED, FOREIGN, MAX_BYTES, UnreadableError, looks_packed, pack, unpack
from milcli.store.content import FORMAT, FORMAT_VERSION, content_of, model_of
from milcli.store.migrations import MIGRATIONS


class Archive(NamedTuple):
    model: Model
    format_version: int  # of the file


def save(model: Model, output: Output, stamp: tuple[int, ...] | None = None) -> None:
    """The bytes are read back as a model before they take the place of anything. `stamp` is as for `replacing`."""
    packed = io.BytesIO()
    pack(content_of(model), packed)
    packed.seek(0)
    try:
        _archive(unpack(packed))
    except UnreadableError:
        raise MilError(
            f"{output.path}: the new model could not be read back, so it was not saved, and any old one stays. "
            "Look for extreme options or values."
        ) from None
    with output.replacing(stamp) as stream:
        stream.write(packed.getbuffer())


def load(path: str) -> Model:
    return read(path).model


def read(path: str) -> Archive:
    name = "standard input" if path == "-" else path
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as stream:
            return _archive(unpack(stream if stream.seekable() else io.BytesIO(stream.read(MAX_BYTES))))
    except OSError as error:
        raise InputError(f"{name}: the model cannot be read: {error.strerror}. Check the path.") from None
    except UnreadableError as error:
        raise InputError(f"{name}: {error}.") from None


def is_model(path: str) -> bool:
    """Whether this is meant to be a model, whole or not, rather than data."""
    if path == "-":
        return isinstance(sys.stdin.buffer, io.BufferedReader) and looks_packed(sys.stdin.buffer.peek(1))
    try:
        if Path(path).is_file():
            with Path(path).open("rb") as stream:
                return looks_packed(stream.read(4096)) or path.lower().endswith(".joblib")
    except OSError:
        pass  # whoever reads it next will say why
    return path.lower().endswith(".joblib")


def _archive(content: Any) -> Archive:
    if not (isinstance(content, dict) and conforms(content.get("format"), str) and content["format"] == FORMAT):
        raise UnreadableError(FOREIGN)
    version = content.get("format_version", 0)
    if not conforms(version, int) or version < 1:
        raise UnreadableError(DAMAGED)
    if version > FORMAT_VERSION:
        raise UnreadableError(
            f"a newer mil saved it, in format {version}, and this one reads up to {FORMAT_VERSION}. Upgrade milcli"
        )
    try:
        for earlier in range(version, FORMAT_VERSION):
            content = MIGRATIONS[earlier](content)
        return Archive(model_of(content), version)
    except ValueError:
        raise UnreadableError(DAMAGED) from None
