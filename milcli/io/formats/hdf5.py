"""HDF5 as CLAM, TRIDENT and STAMP write it: one bag per file, with its coordinates and its settings."""

import math
import re
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from milcli.data.arrays import Array
from milcli.data.instances import Part
from milcli.data.spool import BinaryPart
from milcli.errors import InputError, quoted
from milcli.io.formats.arrays import ArrayFile, are_coordinates, coordinate_array, feature_array, matrix_shape
from milcli.io.formats.files import InputFile, as_damage
from milcli.io.layout import Reading
from milcli.io.limits import check_claim
from milcli.libraries import library
from milcli.options import number

OLD_STAMP_STEP, OLD_STAMP_MICROMETRES = 224, 256  # a tile's side in the coordinates of STAMP 1, and on the slide
_STAMP_VERSION = re.compile(r"^STAMP-extract-[\d.]+_|-[0-9a-f]{8}$")  # around the name of its extractor
_DAMAGED = "the HDF5 file is cut short or damaged, or is packed in a way that h5py cannot read. Write it again."


def read(file: InputFile, reading: Reading) -> Iterator[ArrayFile]:
    with _opened(file.path) as hdf5:
        names = list(hdf5)
        name = feature_array(file.name, names)
        dataset = _dataset(hdf5, name, file)
        dtype = dataset.dtype
        count, width = matrix_shape(file.name, dataset.shape or (), dtype)
        part = _part(dataset, name, (count, width), file)
        stated = _attributes(hdf5)
        coordinates = None
        if reading.details and (found := coordinate_array(names)):
            places = _dataset(hdf5, found, file)
            if are_coordinates(file.name, places.shape or (), places.dtype, count):
                coordinates = places[()].reshape(-1, 2)
                if _is_old_stamp(hdf5, stated):
                    coordinates = coordinates.astype(float) * OLD_STAMP_MICROMETRES / OLD_STAMP_STEP
    yield ArrayFile(part, width, dtype, coordinates, tuple(_made_with(stated)))


def attributes_of(path: str) -> dict[str, Any]:
    """The file's attributes. For an old STAMP file, they include the unit of the coordinates that `read` gives."""
    with _opened(path) as hdf5:
        stated = _attributes(hdf5)
        return stated | {"unit": "um", "tile_size_um": OLD_STAMP_MICROMETRES} if _is_old_stamp(hdf5, stated) else stated


def _attributes(hdf5: Any) -> dict[str, Any]:
    """The attributes of the file, where STAMP puts them, and of its two arrays, where TRIDENT does."""
    hard_link = library("h5py", "HDF5", "hdf5").HardLink
    arrays = [hdf5[name] for name in ("coords", "features") if isinstance(hdf5.get(name, getlink=True), hard_link)]
    found = {name: value for each in (hdf5, *arrays) for name, value in each.attrs.items() if np.isscalar(value)}
    return {
        name: value.decode(errors="replace") if isinstance(value, bytes) else value for name, value in found.items()
    }


def _is_old_stamp(hdf5: Any, stated: dict[str, Any]) -> bool:
    """Whether the file states no unit and has tiles 224 apart. STAMP recognises its old files in the same way."""
    if not {"feats", "coords"} <= set(hdf5) or stated.get("unit") == "um" or "tile_size_um" in stated:
        return False
    steps = np.diff(np.sort(hdf5["coords"][()].reshape(-1, 2).astype(float), axis=0), axis=0)
    step = number(stated.get("tile_size", steps[steps > 0].min(initial=np.inf)))
    return abs(step - OLD_STAMP_STEP) < 0.5


def _made_with(stated: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """The settings that change the features. A tile's size at level 0 does not: it only depends on the scanner."""
    if encoder := stated.get("encoder") or stated.get("extractor"):
        yield "encoder", _STAMP_VERSION.sub("", str(encoder)).lower()
    if (magnification := number(stated.get("target_magnification"))) > 0:
        yield "magnification", f"{magnification:g}x"
    if (pixels := number(stated.get("patch_size" if magnification > 0 else "tile_size_px"))) > 0:
        yield "tile size", f"{pixels:g} pixels"
    if stated.get("unit") == "um" and (side := number(stated.get("tile_size_um", stated.get("tile_size")))) > 0:
        yield "tile size on the slide", f"{side:g} micrometres"


def refuse_anndata(file: InputFile, reading: Reading) -> Iterator[ArrayFile]:
    raise InputError(
        f"{file.name}: this is an AnnData file, which mil does not read. Write one row per cell, with its sample and "
        "label, as in adata.to_df().join(adata.obs[['sample', 'label']]).to_parquet('cells.parquet')."
    )


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    h5py = library("h5py", f"{path}: reading HDF5", "hdf5")
    with as_damage(path, _DAMAGED), h5py.File(path, "r", locking=False) as hdf5:
        yield hdf5


def _dataset(hdf5: Any, name: str, file: InputFile) -> Any:
    """The array of this name. It is refused unless all of it is stored in this file."""
    h5py = library("h5py", "HDF5", "hdf5")
    dataset = hdf5[name] if isinstance(hdf5.get(name, getlink=True), h5py.HardLink) else None
    if dataset is not None and not isinstance(dataset, h5py.Dataset):
        raise InputError(f"{file.name}: {quoted(name)} is a group, not an array. Save one bag per file, as 'features'.")
    if dataset is None or dataset.is_virtual or dataset.external:
        raise InputError(
            f"{file.name}: {quoted(name)} is a link to data elsewhere, and links are never followed. "
            "Save the array itself in the file."
        )
    if dataset.size:
        values = max(dataset.size, math.prod(dataset.chunks or ()))
        check_claim(values, "values", file.size, file.name)
        if not _is_written(dataset):
            raise InputError(f"{file.name}: not all of {quoted(name)} was ever written. Write the file again.")
    return dataset


def _is_written(dataset: Any) -> bool:
    """Whether all of the array was written. HDF5 would give zeros for what an interrupted job did not reach."""
    if dataset.chunks is None:
        return bool(dataset.id.get_storage_size())
    needed = math.prod(math.ceil(length / chunk) for length, chunk in zip(dataset.shape, dataset.chunks, strict=True))
    return bool(dataset.id.get_num_chunks() >= needed)


def _part(dataset: Any, name: str, shape: tuple[int, int], file: InputFile) -> Part:
    h5py = library("h5py", "HDF5", "hdf5")
    path, offset = str(Path(file.path).absolute()), dataset.id.get_offset()
    is_native = dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype)
    if offset is not None and is_native and offset + dataset.nbytes <= file.size:
        return BinaryPart(path, offset, shape, dataset.dtype.str)
    if is_native and _has_plain_chunks(dataset, shape):
        return _StripedPart(path, shape, dataset.dtype.str, *_stripes(dataset))
    return _ChunkedPart(path, name, shape)


def _has_plain_chunks(dataset: Any, shape: tuple[int, int]) -> bool:
    """Whether each chunk is whole rows, stored as they are, at a place that h5py can tell."""
    if dataset.shape != shape or dataset.chunks is None or dataset.chunks[1] != shape[1]:
        return False
    is_packed = dataset.id.get_create_plist().get_nfilters() > 0
    return not is_packed and not dataset.file.userblock_size and hasattr(dataset.id, "chunk_iter")


def _stripes(dataset: Any) -> tuple[Array, Array]:
    """The first row and the first byte of each run of chunks that follow one another in the file."""
    places = array("q")
    dataset.id.chunk_iter(lambda chunk: places.extend((chunk.chunk_offset[0], chunk.byte_offset)))
    rows, offsets = np.frombuffer(places, np.int64).reshape(-1, 2).T
    order = np.argsort(rows)
    rows, offsets = rows[order], offsets[order]
    row_bytes = dataset.shape[1] * dataset.dtype.itemsize
    opens_a_run = np.append(True, np.diff(offsets) != np.diff(rows) * row_bytes)
    return rows[opens_a_run], offsets[opens_a_run]


@dataclass(frozen=True)
class _StripedPart:
    """Reads runs of chunks directly. CLAM makes each row a chunk, and HDF5 takes several times as long over those."""

    path: str
    shape: tuple[int, int]
    dtype: str
    rows: Array  # (stripes,): the first of each
    offsets: Array  # (stripes,): in bytes

    def __len__(self) -> int:
        return self.shape[0]

    def read(self, start: int, stop: int) -> Array:
        values = np.empty((stop - start, self.shape[1]), self.dtype)
        firsts = np.append(start, self.rows[(self.rows > start) & (self.rows < stop)])
        stripes = np.searchsorted(self.rows, firsts, side="right") - 1
        offsets = self.offsets[stripes] + (firsts - self.rows[stripes]) * values.strides[0]
        with as_damage(self.path, _DAMAGED), Path(self.path).open("rb") as file:
            for offset, stripe in zip(offsets.tolist(), np.split(values, firsts[1:] - start), strict=True):
                file.seek(offset)
                if file.readinto(stripe.data) != stripe.nbytes:
                    raise EOFError
        return values


@dataclass(frozen=True)
class _ChunkedPart:
    path: str
    name: str
    shape: tuple[int, int]

    def __len__(self) -> int:
        return self.shape[0]

    def read(self, start: int, stop: int) -> Array:
        with _opened(self.path) as hdf5:
            dataset = hdf5[self.name]
            if len(self) == 1:
                return dataset[:].reshape(self.shape)
            leading = [slice(None)] * dataset.shape.index(len(self))  # axes of length 1
            return dataset[*leading, start:stop].reshape(stop - start, self.shape[1])
