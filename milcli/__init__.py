"""Multiple-instance learning: predict the labels of bags of instances, and find the instance that decides."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from milcli.errors import GateError, InputError, MilError, MilWarning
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
        Boosting,
        Embedding,
        InstanceTrees,
        Linear,
        MISVMBag,
        MISVMInstance,
        SetKernel,
        Trees,
        load_model,
    )
    from milcli.api.evaluate import evaluate
    from milcli.api.explain import explain
    from milcli.api.inputs import read_bags
    from milcli.api.inspect import convert, inspect
    from milcli.api.predict import predict
    from milcli.api.train import train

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
    "Boosting",
    "Embedding",
    "GateError",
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
    "convert",
    "evaluate",
    "explain",
    "inspect",
    "load_model",
    "predict",
    "read_bags",
    "train",
]
_MODULES = {"read_bags": "inputs", "convert": "inspect", "load_model": "estimators"}


def __getattr__(name: str) -> Any:
    """The API loads on first use, so that the command starts quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'milcli' has no attribute {name!r}")
    module = _MODULES.get(name, name if name.islower() else "estimators")
    return getattr(import_module(f"milcli.api.{module}"), name)


def __dir__() -> list[str]:
    return __all__
