"""NumPy's .npy: one bag a file."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from milcli.data.arrays import Array
from milcli.data.instances import Part
from milcli.data.spool import BinaryPart
from milcli.io.files import EmptyFileError, InputFile, as_damage
from milcli.io.layout import Reading
from milcli.io.rows import Rows
from milcli.io.stored import matrix_shape, stored_rows

_DAMAGED = "not a whole .npy array of plain numbers (pickled objects are never loaded). Save it again with numpy.save."


def read(file: InputFile, reading: Reading) -> Iterator[Rows]:
    if not file.size:
        raise EmptyFileError(f"{file.name}: the file is empty. Check the step that wrote it.")
    # Mapping never unpickles, and never allocates what a false header claims.
    with as_damage(file.name, _DAMAGED), warnings.catch_warnings(action="ignore"):
        array = np.lib.format.open_memmap(file.path, mode="r")
    shape = matrix_shape(file.name, array.shape, array.dtype)
    path = str(Path(file.path).absolute())
    part: Part = BinaryPart(path, array.offset, shape, array.dtype.str)
    if not array.flags.c_contiguous:
        part = _ColumnMajorPart(path, array.offset, shape, array.dtype.str)
    yield stored_rows(file, part, shape[1], array.dtype, reading)


@dataclass(frozen=True)
class _ColumnMajorPart(BinaryPart):
    """As `DataFrame.to_numpy` leaves a matrix."""

    def read(self, start: int, stop: int) -> Array:
        count, width = self.shape
        columns = np.empty((width, stop - start), self.dtype)
        with as_damage(self.path, _DAMAGED), Path(self.path).open("rb") as file:
            for number, column in enumerate(columns):
                file.seek(self.offset + (number * count + start) * columns.itemsize)
                column[:] = np.frombuffer(file.read(column.nbytes), self.dtype, len(column))
        return columns.T
