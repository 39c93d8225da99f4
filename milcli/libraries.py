"""The libraries that only some kinds of data need."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

from milcli.errors import InputError


def library(module: str, purpose: str, extra: str) -> Any:
    """The imported module. `purpose` opens the message that says how to install it."""
    try:
        return import_module(module)
    except ImportError:
        package = module.partition(".")[0].replace("_", "-")
        advice = f"Install the extra: pip install '.[{extra}]' in milcli's folder."
        raise InputError(f"{purpose} needs {package}. {advice}") from None


def versions_of(packages: Iterable[str]) -> dict[str, str]:
    """Of those that are installed."""
    from importlib.metadata import distributions

    return {name: found.version for name in packages for found in list(distributions(name=name))[:1]}
