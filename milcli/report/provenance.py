"""The command, date and version that made a page."""

from contextvars import ContextVar
from datetime import datetime

from milcli.version import __version__

command: ContextVar[str] = ContextVar("command", default="a call from Python")  # as it was typed


def provenance() -> dict[str, str]:
    now = datetime.now().astimezone()
    return {"command": command.get(), "date": f"{now:%Y-%m-%d %H:%M %Z}", "version": f"mil {__version__}"}
