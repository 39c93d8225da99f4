"""JSON-lines."""

from milcli.io.formats.jsonl.reader import read

__all__ = ["read"]
