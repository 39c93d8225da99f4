"""Lists of arrays or frames, as the Python API takes them -> `Dataset`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from milcli.data.arrays import Array, Matrix, is_sparse, offsets_of, stack
from milcli.data.bags import Bags
from milcli.data.dataset import Dataset
from milcli.data.encoding import Encoding, numbered_features
from milcli.data.instances import InMemory
from milcli.data.labels import usual_spellings
from milcli.errors import InputError, listed
from milcli.io.bag_table import covariates_of
from milcli.io.cells import FRAME, arrow_of, texts
from milcli.io.files import InputFile
from milcli.io.formats.frames import has_names, is_frame, sheet_of
from milcli.io.gather import gather
from milcli.io.layout import Reading
from milcli.io.limits import MAX_MAGNITUDE
from milcli.io.numbers import is_clean
from milcli.io.read import RowReader, like_the_first
from milcli.io.tables import Batch, Sheet
from milcli.io.text_table import TextTable
from milcli.preprocessing.matching import positions_of


def dataset_of(
    data: Bags | Dataset | Sequence[Any],
    schema: Encoding | None = None,
    covariates: Any = None,
    allow_missing: bool = True,
) -> Dataset:
    """One matrix (instances, features) or one frame a bag. NaN is a missing value.

    Of frames with names, only the `schema` columns are read, each as its kind. `covariates` is a frame or a matrix
    with one row a bag, in which values may be missing only with `allow_missing`.
    """
    reading = Reading(schema=schema, use_labels="ignored", allow_missing=True, memory=math.inf)
    dataset = (
        data.as_dataset() if isinstance(data, Bags) else data if isinstance(data, Dataset) else _of_items(data, reading)
    )
    if covariates is None:
        return dataset
    return replace(dataset, covariates=_covariates(covariates, dataset, replace(reading, allow_missing=allow_missing)))


def _of_items(data: Sequence[Any], reading: Reading) -> Dataset:
    if is_frame(data):
        raise InputError("This is one DataFrame. Pass a list with one for each bag, or make bags of it with read_bags.")
    items = list(data)
    if not items:
        raise InputError("There are no bags. Pass a list of matrices, one a bag.")
    are_named = [is_frame(item) and has_names(item) for item in items]
    if all(are_named):
        reader, sources = RowReader(reading), [f"{FRAME} of bag {number}" for number in range(len(items))]
        batches = (
            rows
            for number, (frame, source) in enumerate(zip(items, sources, strict=True))
            for rows in reader.rows(InputFile(source, str(number)), [sheet_of(frame, source, only_features=True)])
        )
        return gather(like_the_first(batches), reading, "the data")
    if any(are_named):
        raise InputError(
            f"Bag {are_named.index(True)} names its columns, and bag {are_named.index(False)} does not. "
            "Pass DataFrames for all bags, or for none."
        )
    matrices = [_matrix(item, number) for number, item in enumerate(items)]
    width = len(reading.schema.columns) if reading.schema else matrices[0].shape[1]
    for number, matrix in enumerate(matrices):
        if matrix.shape[1] != width:
            raise InputError(f"Bag {number} has {matrix.shape[1]} features, and needs {width}.")
    offsets, ids = offsets_of([matrix.shape[0] for matrix in matrices]), texts(map(str, range(len(matrices))))
    return Dataset(InMemory(stack(matrices)), offsets, ids, numbered_features(width))


def _matrix(bag: Any, number: int) -> Matrix:
    try:
        # Going through COO sums the entries that CSR may have twice, and leaves the caller's matrix as it is.
        matrix = bag.tocoo(copy=True).tocsr().astype(float) if hasattr(bag, "tocsr") else np.asarray(bag)
        if matrix.dtype not in (np.float16, np.float32):
            matrix = matrix.astype(float, copy=False)
    except (TypeError, ValueError):
        raise InputError(f"Bag {number} is not a matrix of numbers. Give it one row an instance.") from None
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"Bag {number} has the shape {matrix.shape}. Give it one row an instance, and at least one.")
    values: Any = matrix.data if is_sparse(matrix) else matrix
    if not is_clean(values) and (np.abs(values.astype(float)) > MAX_MAGNITUDE).any():
        raise InputError(f"Bag {number} has a value that is infinite or above {MAX_MAGNITUDE:g}. Correct it.")
    return matrix


def _covariates(given: Any, bags: Dataset, reading: Reading) -> Dataset:
    source, is_named = f"{FRAME} of covariates", is_frame(given) and has_names(given)
    matrix = given if is_named else np.asarray(given.toarray() if hasattr(given, "toarray") else given, object)
    if matrix.shape[:1] != (len(bags),) or 0 in matrix.shape:
        raise InputError(
            f"covariates has the shape {matrix.shape}, and needs one row for each of the {len(bags)} bags."
        )
    if is_named:
        sheet = sheet_of(given, source, only_features=True)
    else:
        columns = dict(enumerate(map(arrow_of, matrix.reshape(len(bags), -1).T.tolist())))
        sheet = Sheet.of([f"c{number + 1}" for number in columns], Batch(source, np.arange(len(bags)) + 1, columns))
    table = TextTable.of(sheet, source)
    if reading.schema and not reading.covariate_names:
        raise InputError(
            f"The model was trained without covariates, and so cannot use {listed(table.names)}. Leave them out."
        )
    names = table.names if is_named else None
    positions = positions_of(reading.covariate_names or table.names, names, len(table.names), source)
    return covariates_of([table.fields[position] for position in positions], bags, reading, source)


def texts_of(values: Any, count: int, name: str, unify: bool = False) -> Array:
    """One text for each bag. With `unify`, the spellings of a label become its first."""
    items = np.asarray(values)
    if items.shape != (count,):
        raise InputError(f"{name} has the shape {items.shape}, and needs one value for each of the {count} bags.")
    words = [str(item) for item in items.tolist()]
    if unify and any(item is None or item != item for item in items.tolist()):
        raise InputError(f"{name} has missing values. Leave those bags out.")
    return texts(map(usual_spellings(dict.fromkeys(words)).__getitem__, words) if unify else words)
