"""PyTorch's .pt: one bag a file, as a bare tensor or a dictionary of them."""

import warnings
from collections.abc import Iterator
from typing import Any

from milcli.data.arrays import Array
from milcli.errors import InputError
from milcli.io.extras import library
from milcli.io.files import InputFile, as_damage
from milcli.io.formats.zipped import check_archive
from milcli.io.layout import Reading
from milcli.io.limits import check_claim
from milcli.io.rows import Rows
from milcli.io.stored import coordinate_array, feature_array, held_rows

_DAMAGED = "not a whole PyTorch file of plain tensors (other objects are never loaded). Save a tensor with torch.save."
_FIRST_SAFE = "2.6"  # before it, a file could run code in spite of `weights_only` (CVE-2025-32434)


def read(file: InputFile, reading: Reading) -> Iterator[Rows]:
    torch = library("torch", f"{file.name}: this is a PyTorch file, and reading it")
    if torch.__version__ < _FIRST_SAFE:  # it compares as a version, not as text
        raise InputError(f"{file.name}: torch before {_FIRST_SAFE} may run code from a PyTorch file. Upgrade it.")
    with as_damage(file.name, _DAMAGED), warnings.catch_warnings(action="ignore"):
        if file.head().startswith(b"PK"):
            check_archive(file)
        content = torch.load(file.path, map_location="cpu", weights_only=True)
        named = content if isinstance(content, dict) else {"features": content}
        tensors = {str(name): value for name, value in named.items() if isinstance(value, torch.Tensor)}
        array = _array(torch, tensors[feature_array(file.name, tensors)], file)
        name = coordinate_array(tensors, reading)
        coordinates = None if name is None else _array(torch, tensors[name], file)
    yield held_rows(file, array, coordinates, reading)


def _array(torch: Any, tensor: Any, file: InputFile) -> Array:
    check_claim(tensor.numel(), "values", file.size, file.name)
    tensor = tensor.detach().to_dense()
    array: Array = (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()
    return array
