"""An Arrow array -> the cells of a typed table."""

from typing import Any

import numpy as np

from milcli.data.arrays import Array
from milcli.io.extras import library
from milcli.io.rows import OBJECT_CELL, Texts
from milcli.io.typed import Cells


def is_text(kind: Any) -> bool:
    types = library("pyarrow", "Parquet").types
    return bool(types.is_string(kind) or types.is_large_string(kind))


def _is_list(kind: Any) -> bool:
    types = library("pyarrow", "Parquet").types
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def is_vector(kind: Any) -> bool:
    types = library("pyarrow", "Parquet").types
    return _is_list(kind) and (types.is_floating(kind.value_type) or types.is_integer(kind.value_type))


def cells_of(array: Any) -> Cells:
    arrow = library("pyarrow", "Parquet")
    types, kind = arrow.types, array.type
    if isinstance(kind, arrow.BaseExtensionType) and kind.extension_name == "arrow.uuid":
        return Texts.of("" if value is None else str(value) for value in array.to_pylist())
    if types.is_dictionary(kind):
        return _coded(array) if is_text(kind.value_type) else cells_of(array.dictionary_decode())
    if types.is_integer(kind) and array.null_count:
        return cells_of(array.cast(arrow.large_string()))  # as floats, long ids would lose digits
    if types.is_boolean(kind):
        return cells_of(array.cast(arrow.large_string()))
    if types.is_integer(kind) or types.is_floating(kind) or (types.is_temporal(kind) and not types.is_time(kind)):
        return _numpy(array)
    if _is_list(kind):
        return _lists(array)
    if types.is_nested(kind) or isinstance(kind, arrow.BaseExtensionType):
        return Texts.repeated(OBJECT_CELL, len(array))
    try:
        encoded = array.cast(arrow.large_string()).fill_null("").dictionary_encode()
    except (arrow.ArrowInvalid, arrow.ArrowNotImplementedError):  # bytes that are not text
        return Texts.repeated(OBJECT_CELL, len(array))
    return Texts(encoded.dictionary.to_pylist(), _numpy(encoded.indices))


def _coded(array: Any) -> Texts:
    """Text that is stored once for all the rows that have it stays so."""
    present, codes = np.unique(_numpy(array.indices.cast("int64").fill_null(-1)), return_inverse=True)
    words = array.dictionary.take(present[present >= 0]).fill_null("").to_pylist()
    blank = [""] if present[0] < 0 else []
    return Texts.of(blank + words)[codes]


def _lists(array: Any) -> Cells:
    if is_vector(array.type) and not array.null_count:
        lengths = _numpy(array.value_lengths())
        if lengths.min() == lengths.max() > 0:
            return _numpy(array.flatten()).reshape(len(array), -1)
    return list(_numpy(array))


def _numpy(array: Any) -> Array:
    values: Array = array.to_numpy(zero_copy_only=False)
    return values
