"""The libraries that only some formats need."""

from importlib import import_module
from typing import Any

from milcli.errors import InputError

_EXTRAS = {"h5py": "hdf5", "pyarrow": "parquet", "python_calamine": "excel"}


def library(module: str, purpose: str) -> Any:
    """The imported module. `purpose` opens the message that says how to install it."""
    package = module.partition(".")[0]
    try:
        import_module(package)
        return import_module(module)
    except ImportError:
        advice = f"Install it: pip install {package}"
        if package in _EXTRAS:
            advice = f"Install the extra: pip install '.[{_EXTRAS[package]}]' in milcli's folder"
        raise InputError(f"{purpose} needs {package.replace('_', '-')}. {advice}.") from None
