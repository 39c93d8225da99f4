"""Multiple-instance learning: predict the labels of bags of instances, and find the instance that decides."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from milcli.errors import InputError, MilError, MilWarning
from milcli.version import __version__

if TYPE_CHECKING:
    from milcli.api.estimators import (
        APR,
        DD,
        DDSVM,
        EMDD,
        MINN,
        MKMISVM,
        SMILE,
        Attention,
        Auto,
        Embedding,
        InstanceTrees,
        Linear,
        MISVMBag,
        MISVMInstance,
        SetKernel,
        Trees,
        load_model,
    )
    from milcli.api.reading import read_bags

__all__ = [
    "APR",
    "DD",
    "DDSVM",
    "EMDD",
    "MINN",
    "MKMISVM",
    "SMILE",
    "Attention",
    "Auto",
    "Embedding",
    "InputError",
    "InstanceTrees",
    "Linear",
    "MISVMBag",
    "MISVMInstance",
    "MilError",
    "MilWarning",
    "SetKernel",
    "Trees",
    "__version__",
    "load_model",
    "read_bags",
]


def __getattr__(name: str) -> Any:
    """The API loads on first use, so that the command starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'milcli' has no attribute {name!r}")
    return getattr(import_module("milcli.api.reading" if name == "read_bags" else "milcli.api.estimators"), name)


def __dir__() -> list[str]:
    return __all__
