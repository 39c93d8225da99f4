"""A bag that is one array in a file, and that is read only when its values are needed."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from milcli.data.arrays import Array, blocks
from milcli.data.instances import Part
from milcli.errors import InputError, listed
from milcli.io.files import EmptyFileError, InputFile
from milcli.io.layout import Reading
from milcli.io.numbers import check
from milcli.io.rows import Rows, counted
from milcli.io.selection import array_selection

FEATURE_NAMES = ("features", "feats", "embeddings", "instances")  # of the array that is the bag, among several
COORDINATE_NAMES = ("coords", "coordinates")


@dataclass(frozen=True)
class StoredArray:
    """A `Part` that gives only the features, as floats, and refuses bad values until it is `trusted`."""

    part: Part
    source: str
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    columns: list[int] | None  # None for all
    allow_missing: bool
    trusted: bool = False

    def __len__(self) -> int:
        return self.shape[0]

    def read(self, start: int, stop: int) -> Array:
        values = self.part.read(start, stop)
        if self.columns is not None:
            values = values.take(self.columns, axis=1)
        with np.errstate(all="ignore"):
            values = np.ascontiguousarray(values, self.dtype)
        if not self.trusted:
            for rows in blocks(len(values), self.shape[1] // 2):
                self._check(values[rows], start + rows.start)
        return values

    def verified(self) -> "StoredArray":
        """Read it all once, so that no later read has to look at the values."""
        for rows in pieces(*self.shape):
            self.read(rows.start, rows.stop)
        return replace(self, trusted=True)

    def _check(self, values: Array, start: int) -> None:
        def locate(row: int, feature: int) -> tuple[str, str]:
            column = feature if self.columns is None else self.columns[feature]
            return f"{self.source}, row {start + row + 1}", f"f{column + 1}"

        check(values, locate, self.allow_missing)


@dataclass(frozen=True)
class _HeldPart:
    matrix: Array

    def __len__(self) -> int:
        return len(self.matrix)

    def read(self, start: int, stop: int) -> Array:
        return self.matrix[start:stop]


def pieces(rows: int, width: int) -> Iterator[slice]:
    """Cut a matrix into a few million values at a time."""
    return blocks(rows, width // 4)


def is_sparse_batch(rows: Rows) -> bool:
    return not isinstance(rows.values, np.ndarray | StoredArray)


def matrix_shape(source: str, shape: Sequence[int], dtype: np.dtype[Any]) -> tuple[int, int]:
    """(instances, features). A vector is one instance, and further axes of length 1 do not count."""
    if shape and 0 in shape:
        raise EmptyFileError(f"{source}: an empty array, of shape {tuple(shape)}. Save at least one row.")
    if dtype.kind not in "biuf" or not shape or sum(length > 1 for length in shape) > 2:
        raise InputError(
            f"{source}: an array of {dtype.name} with shape {tuple(shape)}. "
            "Save real numbers, with one row an instance and one file a bag."
        )
    axes = list(shape)
    while len(axes) > 2:
        axes.remove(1)
    return math.prod(axes[:-1]), axes[-1]


def feature_array(source: str, names: Collection[str]) -> str:
    """Which of a file's arrays is the bag: the one with a usual name, or else the only one."""
    others = [name for name in names if name.lower() not in COORDINATE_NAMES]
    found = [name for usual in FEATURE_NAMES for name in names if name.lower() == usual][:1] or others
    if names and not others:
        raise InputError(f"{source}: it holds coordinates, but no features. Name the folder that has the features.")
    if len(found) != 1:
        holds = listed(list(names)) if names else "no array"
        raise InputError(
            f"{source}: no array named 'features' or 'feats'; the file holds {holds}. "
            "Save one bag a file, with its instances under one of those names."
        )
    return found[0]


def coordinate_array(names: Collection[str], reading: Reading) -> str | None:
    return next((name for name in names if name.lower() in COORDINATE_NAMES and reading.details), None)


def check_coordinates(source: str, shape: Sequence[int], dtype: np.dtype[Any], count: int) -> None:
    """Called before they are read, since their shape may be false."""
    if dtype.kind not in "iuf" or math.prod(shape) != 2 * count or shape[-1] != 2:
        raise InputError(
            f"{source}: the coordinates are {dtype.name} with shape {tuple(shape)}, but the bag has "
            f"{counted(count, 'instance')}. Save an x and a y for each."
        )


def stored_rows(
    file: InputFile, part: Part, width: int, dtype: np.dtype[Any], reading: Reading, coordinates: Array | None = None
) -> Rows:
    """The bag in `part`, which has `width` columns."""
    selection = array_selection(None, width, reading, file.name)
    if len(selection.used_roles) == 2:
        axes = [selection.roles["x"], selection.roles["y"]]
        coordinates = np.concatenate([part.read(rows.start, rows.stop)[:, axes] for rows in pieces(len(part), width)])
    columns = None if len(selection.columns) == width else selection.columns
    shape = len(part), len(selection.columns)
    values = StoredArray(part, file.name, shape, float_type(dtype), columns, reading.allow_missing)
    lines = np.broadcast_to(np.int32(0), len(part))
    if coordinates is not None:
        coordinates = coordinates.reshape(-1, 2)
    return Rows(file.name, lines, values, selection.features, {}, coordinates=coordinates, whole=True).in_bag(file.bag)


def held_rows(file: InputFile, array: Array, coordinates: Array | None, reading: Reading) -> Rows:
    """The bag of a file that can only be read whole."""
    count, width = matrix_shape(file.name, array.shape, array.dtype)
    if coordinates is not None:
        check_coordinates(file.name, coordinates.shape, coordinates.dtype, count)
    rows = stored_rows(file, _HeldPart(array.reshape(count, width)), width, array.dtype, reading, coordinates)
    return replace(rows, values=rows.values.read(0, count))


def float_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The smallest float that holds such numbers."""
    return np.dtype(f"f{min(8, np.promote_types(dtype, np.float16).itemsize)}")
