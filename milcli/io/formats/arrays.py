"""A bag that is one array in a file, and that is read only when its values are needed."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from milcli.data.arrays import Array, blocks
from milcli.data.instances import InMemory, Part
from milcli.data.schema import numbered_features
from milcli.errors import InputError, Place, counted, listed
from milcli.io.cells.numbers import check
from milcli.io.formats.files import EmptyFileError, InputFile
from milcli.io.formats.sheet import Header
from milcli.io.layout import Reading
from milcli.io.limits import check_count

FEATURE_NAMES = ("features", "feats", "embeddings", "patch_embeddings", "instances")  # of the bag, among several
COORDINATE_NAMES = ("coords", "coordinates")

Loader = Callable[[InputFile], tuple[Array, Array | None]]  # gives a file's features, and perhaps its coordinates


class ArrayFile(NamedTuple):
    part: Part
    width: int
    dtype: np.dtype[Any]
    coordinates: Array | None = None  # (instances, 2)
    made_with: tuple[tuple[str, str], ...] = ()  # the settings that the file states, each with its value

    def header(self, source: str) -> Header:
        check_count(self.width, source)
        columns, kinds = range(self.width), _numbers(self.width)
        return Header(
            _names(self.width), Place(source), kinds=kinds, only_features=columns, is_named=False, needs_bag=False
        )

    def stored(self, source: str, columns: list[int]) -> "StoredArray":
        chosen = None if columns == list(range(self.width)) else columns
        return StoredArray(self.part, source, (len(self.part), len(columns)), float_type(self.dtype), chosen)


_names = cache(numbered_features)


@cache
def _numbers(width: int) -> dict[int, str]:
    return dict.fromkeys(range(width), "number")


@dataclass(frozen=True)
class StoredArray:
    """A `Part` that gives only some columns, as floats, and refuses bad values until it is trusted."""

    part: Part
    source: str
    shape: tuple[int, int]
    dtype: np.dtype[Any]
    columns: list[int] | None  # None for all
    is_trusted: bool = False

    def __len__(self) -> int:
        return self.shape[0]

    def read(self, start: int, stop: int) -> Array:
        values = self.part.read(start, stop)
        with np.errstate(all="ignore"):
            values = np.ascontiguousarray(values if self.columns is None else values[:, self.columns], self.dtype)
        if not self.is_trusted:
            for rows in blocks(len(values), self.shape[1] // 2):
                self._check(values[rows], start + rows.start)
        return values

    def whole(self) -> Array:
        return np.concatenate([self.read(rows.start, rows.stop) for rows in _pieces(len(self), 1024)])

    def verified(self) -> "StoredArray":
        """Check all values now, and return an array whose reads need no check."""
        for rows in _pieces(*self.shape):
            self.read(rows.start, rows.stop)
        return replace(self, is_trusted=True)

    def _check(self, values: Array, start: int) -> None:
        columns = self.columns or range(self.shape[1])
        check(values, lambda row, at: (Place(f"{self.source}, row {start + row + 1}"), f"f{columns[at] + 1}"))


def float_type(*dtypes: np.dtype[Any]) -> np.dtype[Any]:
    """The smallest float that holds such numbers."""
    return np.dtype(f"f{min(8, np.result_type(np.float16, *dtypes).itemsize)}" if dtypes else float)


def _pieces(rows: int, width: int) -> Iterator[slice]:
    """Cut a matrix into a few million values at a time."""
    return blocks(rows, width // 4)


def whole_file(load: Loader, file: InputFile, reading: Reading) -> ArrayFile:
    """Load a file that can only be read whole. With `reading.once`, its values are dropped and loaded again later."""
    array, coordinates = load(file)
    count, width = matrix_shape(file.name, array.shape, array.dtype)
    if coordinates is not None and are_coordinates(file.name, coordinates.shape, coordinates.dtype, count):
        coordinates = coordinates.reshape(-1, 2)
    else:
        coordinates = None
    part: Part = _Reloaded(load, file, count, width) if reading.once else InMemory(array.reshape(count, width))
    return ArrayFile(part, width, array.dtype, coordinates)


@dataclass(frozen=True, eq=False)
class _Reloaded:
    load: Loader
    file: InputFile
    count: int
    width: int

    def __len__(self) -> int:
        return self.count

    def read(self, start: int, stop: int) -> Array:
        return _loaded(self)[start:stop]


@lru_cache(1)
def _loaded(part: _Reloaded) -> Array:
    return part.load(part.file)[0].reshape(part.count, part.width)


def matrix_shape(source: str, shape: Sequence[int], dtype: np.dtype[Any]) -> tuple[int, int]:
    """(instances, features). A vector is one instance, and further axes of length 1 do not count."""
    if shape and 0 in shape:
        raise EmptyFileError(f"{source}: an empty array, of shape {tuple(shape)}. Save at least one row.")
    if dtype.kind not in "biuf" or not shape or sum(length > 1 for length in shape) > 2:
        raise InputError(
            f"{source}: an array of {dtype.name} with shape {tuple(shape)}. "
            "Save real numbers, with one row per instance and one file per bag."
        )
    axes = list(shape)
    while len(axes) > 2:
        axes.pop(-1 if axes[-1] == 1 else axes.index(1))
    return math.prod(axes[:-1]), axes[-1]


def feature_array(source: str, names: Collection[str]) -> str:
    """Which of a file's arrays is the bag: the one with a usual name, or else the only one."""
    others = [name for name in names if name.lower() not in (*COORDINATE_NAMES, "label", "labels")]
    found = [name for usual in FEATURE_NAMES for name in names if name.lower() == usual][:1] or others
    if coordinate_array(names) and not others:
        raise InputError(f"{source}: it holds coordinates, but no features. Name the folder that has the features.")
    if len(found) != 1:
        raise InputError(
            f"{source}: no array named 'features' or 'feats'; the file holds {listed(list(names)) or 'no array'}. "
            "Save one bag per file, with its instances under one of those names."
        )
    return found[0]


def coordinate_array(names: Collection[str]) -> str | None:
    return next((name for name in names if name.lower() in COORDINATE_NAMES), None)


def are_coordinates(source: str, shape: Sequence[int], dtype: np.dtype[Any], count: int) -> bool:
    """Whether there is one pair per instance. If not, they are refused, unless the bag is one vector for a slide."""
    fit = dtype.kind in "iuf" and math.prod(shape) == 2 * count and shape[-1] == 2
    if not fit and count > 1:
        raise InputError(
            f"{source}: the coordinates are {dtype.name} with shape {tuple(shape)}, but the bag has "
            f"{counted(count, 'instance')}. Save an x and a y for each."
        )
    return fit
