"""The libraries that only some kinds of data need."""

from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from typing import Any

from milcli.errors import InputError


def library(module: str, purpose: str, extra: str) -> Any:
    """Import the module, or say how to install it. `purpose` is the start of that message."""
    try:
        return import_module(module)
    except ImportError:
        package = module.partition(".")[0].replace("_", "-")
        advice = f"Install the extra: pip install '.[{extra}]' in milcli's folder."
        raise InputError(f"{purpose} needs {package}. {advice}") from None


def versions_of(packages: Iterable[str]) -> dict[str, str]:
    """The version of each of these packages that is installed."""
    from importlib.metadata import PackageNotFoundError, version

    versions = {}
    for name in packages:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions
