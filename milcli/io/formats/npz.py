"""NumPy's .npz: one bag a file, perhaps with its coordinates."""

import warnings
from collections.abc import Iterator

import numpy as np

from milcli.io.files import EmptyFileError, InputFile, as_damage
from milcli.io.formats.zipped import check_archive
from milcli.io.layout import Reading
from milcli.io.rows import Rows
from milcli.io.stored import coordinate_array, feature_array, held_rows

_DAMAGED = "not a whole .npz archive of plain numbers (pickled objects are never loaded). Save it with numpy.savez."


def read(file: InputFile, reading: Reading) -> Iterator[Rows]:
    if not file.size:
        raise EmptyFileError(f"{file.name}: the file is empty. Check the step that wrote it.")
    with as_damage(file.name, _DAMAGED), warnings.catch_warnings(action="ignore"):
        check_archive(file)
        with np.load(file.path, allow_pickle=False) as archive:
            array = np.asarray(archive[feature_array(file.name, archive.files)])
            name = coordinate_array(archive.files, reading)
            coordinates = None if name is None else np.asarray(archive[name])
    yield held_rows(file, array, coordinates, reading)
