"""Multiple-instance learning: classify bags of instances, and find the instance that decides."""

from typing import TYPE_CHECKING, Any

from milcli.errors import InputError, MilError, MilWarning
from milcli.version import __version__

if TYPE_CHECKING:
    from milcli.api import MKMISVM, SMILE, Auto, Embedding, MISVMBag, MISVMInstance, SetKernel, load_model, read_bags

__all__ = [
    "MKMISVM",
    "SMILE",
    "Auto",
    "Embedding",
    "InputError",
    "MISVMBag",
    "MISVMInstance",
    "MilError",
    "MilWarning",
    "SetKernel",
    "__version__",
    "load_model",
    "read_bags",
]


def __getattr__(name: str) -> Any:
    """The API loads on first use, so that the command starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'milcli' has no attribute {name!r}")
    from milcli import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
