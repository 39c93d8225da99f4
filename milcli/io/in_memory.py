"""Lists of arrays or frames, as the Python API takes them -> `Dataset`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from milcli.data.arrays import Matrix, is_sparse, offsets_of, stack, texts
from milcli.data.bags import Bags
from milcli.data.dataset import Dataset
from milcli.data.instances import InMemory
from milcli.data.schema import Field, Schema, numbered_features
from milcli.errors import FRAME, InputError, listed
from milcli.io.assemble import with_covariates
from milcli.io.cells.arrow import arrow_of
from milcli.io.cells.numbers import is_clean
from milcli.io.formats.files import InputFile
from milcli.io.formats.frames import has_names, is_frame, sheet_of
from milcli.io.formats.sheet import Batch, Header, Sheet
from milcli.io.layout import Reading
from milcli.io.limits import MAX_MAGNITUDE
from milcli.io.load import Loader
from milcli.io.read import dataset_from
from milcli.io.schema.kinds import find_kinds
from milcli.io.table import Table


def dataset_of(data: Bags | Dataset | Sequence[Any], schema: Schema | None = None, covariates: Any = None) -> Dataset:
    """Make a dataset from one matrix (instances, features) or one frame per bag. NaN is a missing value.

    If frames name their columns, only the features of `schema` are read. `covariates` has one row per bag.
    """
    reading = Reading(schema=schema and Schema(schema.features), use_labels="ignored", memory=math.inf)
    dataset = data.as_dataset() if isinstance(data, Bags | Dataset) else _of_items(data, reading)
    if covariates is None:
        return dataset
    return with_covariates(dataset, _covariates(covariates, len(dataset), schema), reading)


def _of_items(data: Sequence[Any], reading: Reading) -> Dataset:
    if is_frame(data):
        raise InputError("This is one DataFrame. Pass a list with one for each bag, or make bags of it with read_bags.")
    items = list(data)
    if not items:
        raise InputError("There are no bags. Pass a list of matrices, one per bag.")
    are_named = [is_frame(item) and has_names(item) for item in items]
    if all(are_named):
        sheets = [sheet_of(frame, f"{FRAME} of bag {number}", True) for number, frame in enumerate(items)]
        return dataset_from(_table(sheets, reading.schema.data if reading.schema else (), "the data"), None, reading)
    if any(are_named):
        raise InputError(
            f"Bag {are_named.index(True)} names its columns, and bag {are_named.index(False)} does not. "
            "Pass DataFrames for all bags, or for none."
        )
    matrices = [_matrix(item, number) for number, item in enumerate(items)]
    width = matrices[0].shape[1]
    for number, matrix in enumerate(matrices):
        if matrix.shape[1] != width:
            raise InputError(f"Bag {number} has {matrix.shape[1]} features, and needs {width}.")
    offsets = offsets_of([matrix.shape[0] for matrix in matrices])
    ids = texts(map(str, range(len(matrices))))
    return Dataset(InMemory(stack(matrices)), offsets, {"bag": ids}, Schema.of_numbers(numbered_features(width)))


def _table(sheets: list[Sheet], known: Sequence[Field], source: str) -> Table:
    """Make a table in which each sheet is a bag, and all columns are features."""

    def draft(header: Header, _: Sequence[Field]) -> list[Field]:
        return [Field(name, kind=header.kinds.get(column, "")) for column, name in enumerate(header.names)]

    loader = Loader(Reading(memory=math.inf), draft, known)
    for number, sheet in enumerate(sheets):
        file = InputFile(sheet.header.where.source, str(number))
        for rows in loader.rows(file, sheet):
            loader.add(file, rows)
    return loader.table(source)


def _matrix(bag: Any, number: int) -> Matrix:
    try:
        # Going through COO sums the entries that CSR may have twice, and leaves the caller's matrix as it is.
        matrix = bag.tocoo(copy=True).tocsr().astype(float) if hasattr(bag, "tocsr") else np.asarray(bag)
        if matrix.dtype not in (np.float16, np.float32):
            matrix = matrix.astype(float, copy=False)
    except (TypeError, ValueError):
        raise InputError(f"Bag {number} is not a matrix of numbers. Give it one row per instance.") from None
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"Bag {number} has the shape {matrix.shape}. Give it one row per instance, and at least one.")
    values: Any = matrix.data if is_sparse(matrix) else matrix
    if not is_clean(values) and (np.abs(values.astype(float)) > MAX_MAGNITUDE).any():
        raise InputError(f"Bag {number} has a value that is infinite or above {MAX_MAGNITUDE:g}. Correct it.")
    return matrix


def _covariates(given: Any, count: int, schema: Schema | None) -> Table:
    source = f"{FRAME} of covariates"
    is_named = is_frame(given) and has_names(given)
    matrix = given if is_named else np.asarray(given.toarray() if hasattr(given, "toarray") else given, object)
    if matrix.shape[:1] != (count,) or 0 in matrix.shape:
        raise InputError(f"covariates has the shape {matrix.shape}, and needs one row for each of the {count} bags.")
    if is_named:
        sheet = sheet_of(given, source, only_features=True)
    else:
        columns = dict(enumerate(map(arrow_of, matrix.reshape(count, -1).T.tolist())))
        sheet = Sheet.of([f"c{number + 1}" for number in columns], Batch(source, np.arange(count) + 1, columns))
    if schema is None:
        table = _table([sheet], (), source)
        find_kinds(table, None, Reading())
        return table
    if not schema.covariates:
        names = listed(sheet.header.names)
        raise InputError(f"The model was trained without covariates, and so cannot use {names}. Leave them out.")
    sheet = replace(sheet, header=replace(sheet.header, is_named=is_named))
    return _table([sheet], [each._replace(role="feature") for each in schema.covariates], source)
