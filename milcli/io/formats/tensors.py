"""NumPy's .npy and .npz, and PyTorch's .pt: one bag per file."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from milcli.data.arrays import Array
from milcli.data.spool import BinaryPart
from milcli.errors import InputError
from milcli.io.formats.arrays import ArrayFile, coordinate_array, feature_array, matrix_shape, whole_file
from milcli.io.formats.files import InputFile, as_damage
from milcli.io.layout import Reading
from milcli.io.limits import check_claim
from milcli.libraries import library

_BAD_NPY = "not a whole .npy array of plain numbers (pickled objects are never loaded). Save it again with numpy.save."
_BAD_NPZ = "not a whole .npz archive of plain numbers (pickled objects are never loaded). Save it with numpy.savez."
_BAD_PT = "not a whole PyTorch file of plain tensors (other objects are never loaded). Save a tensor with torch.save."
_FIRST_SAFE = "2.6"  # before it, a file could run code in spite of `weights_only` (CVE-2025-32434)
_NUMPY_NAMES = (
    "numpy.ndarray",
    "numpy.dtype",
    "numpy.core.multiarray._reconstruct",
    "numpy._core.multiarray._reconstruct",
)


def read_npy(file: InputFile, reading: Reading) -> Iterator[ArrayFile]:
    array = _mapped(file)
    shape = matrix_shape(file.name, array.shape, array.dtype)
    kind = BinaryPart if array.flags.c_contiguous else _ColumnMajorPart
    yield ArrayFile(kind(str(Path(file.path).absolute()), array.offset, shape, array.dtype.str), shape[1], array.dtype)


def read_npz(file: InputFile, reading: Reading) -> Iterator[ArrayFile]:
    yield whole_file(_load_npz, file, reading)


def read_pt(file: InputFile, reading: Reading) -> Iterator[ArrayFile]:
    yield whole_file(_load_pt, file, reading)


def _mapped(file: InputFile) -> Any:
    """Map the file into memory. This never unpickles, and never allocates what a false header claims."""
    with as_damage(file.name, _BAD_NPY), warnings.catch_warnings(action="ignore"):
        return np.lib.format.open_memmap(file.path, mode="r")


@dataclass(frozen=True)
class _ColumnMajorPart(BinaryPart):
    """An array that is stored column by column, as `DataFrame.to_numpy` gives it."""

    def read(self, start: int, stop: int) -> Array:
        count, width = self.shape
        columns = np.empty((width, stop - start), self.dtype)
        with as_damage(self.path, _BAD_NPY), Path(self.path).open("rb") as file:
            for number, column in enumerate(columns):
                file.seek(self.offset + (number * count + start) * columns.itemsize)
                column[:] = np.frombuffer(file.read(column.nbytes), self.dtype, len(column))
        return columns.T


def _load_npz(file: InputFile) -> tuple[Array, Array | None]:
    with as_damage(file.name, _BAD_NPZ), warnings.catch_warnings(action="ignore"):
        file.check_archive()
        with np.load(file.path, allow_pickle=False) as archive:
            name = coordinate_array(archive.files)
            return np.asarray(archive[feature_array(file.name, archive.files)]), archive[name] if name else None


class _PickledArray:
    """Stands in for NumPy's classes while a file is unpickled, since they are not safe with hostile arguments."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def array(self) -> Array:
        _, shape, dtype, is_column_major, data = self.state
        values = np.frombuffer(data, f"{dtype.state[1]}{dtype.arguments[0]}")  # the byte order and a type such as f4
        return values.reshape(shape, order="F" if is_column_major else "C").copy()


def _load_pt(file: InputFile) -> tuple[Array, Array | None]:
    torch = library("torch", f"{file.name}: this is a PyTorch file, and reading it", "neural")
    if torch.__version__ < _FIRST_SAFE:  # it compares as a version, not as text
        raise InputError(f"{file.name}: torch before {_FIRST_SAFE} may run code from a PyTorch file. Upgrade it.")

    def array(tensors: list[Any]) -> Array:
        """A list has one tensor per instance, or per batch of them. TRIDENT saves a NumPy array instead."""
        if isinstance(tensors[0], _PickledArray):
            return np.vstack([each.array() for each in tensors])
        check_claim(sum(tensor.numel() for tensor in tensors), "values", file.size, file.name)
        tensors = [tensor.detach().to_dense() for tensor in tensors]
        whole = tensors[0] if len(tensors) == 1 else torch.vstack(tensors)
        return (whole.float() if whole.dtype == torch.bfloat16 else whole).numpy()

    with as_damage(file.name, _BAD_PT), warnings.catch_warnings(action="ignore"):
        if file.head().startswith(b"PK"):
            file.check_archive()
        with torch.serialization.safe_globals([(_PickledArray, name) for name in _NUMPY_NAMES]):
            content = torch.load(file.path, map_location="cpu", weights_only=True)
        named = content if isinstance(content, dict) else {"features": content}
        lists = {str(name): value if isinstance(value, list) else [value] for name, value in named.items()}
        tensors = {
            name: each for name, each in lists.items() if each and isinstance(each[0], torch.Tensor | _PickledArray)
        }
        name = coordinate_array(tensors)
        return array(tensors[feature_array(file.name, tensors)]), array(tensors[name]) if name else _index_of(file)


def _index_of(file: InputFile) -> Array | None:
    """The tiles' coordinates from the index file that slideflow keeps beside a slide's features, if there is one."""
    zipped, plain = (InputFile(str(Path(file.path).with_suffix(f".index.{ending}"))) for ending in ("npz", "npy"))
    if zipped.is_plain:
        return _load_npz(zipped)[0]
    return np.array(_mapped(plain)) if plain.is_plain else None
