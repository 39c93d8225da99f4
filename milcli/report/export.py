"""A dataset -> CSV or JSON-lines that read back as the same bags."""

import csv
import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Literal, TextIO

import numpy as np

from milcli.data.arrays import Array, Matrix, blocks, texts
from milcli.data.bags import Bags
from milcli.data.dataset import Dataset
from milcli.data.labels import spelled
from milcli.data.schema import numbered_features
from milcli.errors import InputError, warn
from milcli.io.cells.numbers import is_number
from milcli.io.limits import MAX_LINE, is_too_much_json
from milcli.io.names import is_index, role_of
from milcli.report.text import csv_cell, plain_number


def write_bags(bags: Dataset | Bags, stream: TextIO, format: Literal["csv", "jsonl"]) -> None:
    if format == "csv":
        _write_csv(bags.as_dataset(), stream)
    else:
        stream.writelines(_json_lines(bags.as_dataset()))


def flat_tables(bags: Dataset, format: str) -> Iterator[dict[str, Array]]:
    """Yield blocks with one row per instance. Columns (rows,) hold `str` objects, numbers or datetime64."""
    of_bags = _of_bags(bags)
    for name in bags.features:
        if role_of(name) or (is_index(name) and name != "index") or name != name.strip() or name in of_bags:
            raise InputError(
                f"{bags.source}: a {format} column named {name!r} would not be read back as that feature. "
                "Write JSON-lines instead."
            )
    of_instances = {role: bags.instance_table.get(role) for role in ("instance", "instance_label")}
    if bags.coordinates is not None:
        of_instances |= {"instance_x": bags.coordinates[:, 0], "instance_y": bags.coordinates[:, 1]}
    for block in blocks(len(bags.instances), len(bags.features) // (1 if format == "CSV" else 8)):
        rows = np.arange(block.start, block.stop)
        table = {role: cells[bags.bag_of(rows)] for role, cells in of_bags.items()}
        table |= {role: cells[rows] for role, cells in of_instances.items() if cells is not None}
        yield table | bags.cells(rows)


def _of_bags(bags: Dataset) -> dict[str, Array]:
    """The columns that have one value per bag, under the usual names of their roles."""
    for name, column in bags.columns.items():
        if column.kind == "category" and any(column.distinct) and all(map(is_number, filter(None, column.distinct))):
            warn(f"{bags.source}: the categories of {name!r} will be read back as the numbers they look like.")
    roles = ("bag", "label", "group", "time", "event", "cutoff")
    columns = {role: bags.bag_table[role] for role in roles if role in bags.bag_table}
    if "label" in columns:
        columns["label"] = texts(map(spelled, columns["label"]))
    return columns | (bags.covariates.cells(np.arange(len(bags))) if bags.covariates else {})


def _cells(column: Array) -> list[Any]:
    """The column as Python values, with None for a missing one."""
    if column.dtype.kind == "M":
        return [None if text == "NaT" else text for text in np.datetime_as_string(column, "auto").tolist()]
    return list(map(plain_number, column.tolist())) if column.dtype.kind == "f" else column.tolist()


def _write_csv(bags: Dataset, stream: TextIO) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    for number, table in enumerate(flat_tables(bags, "CSV")):
        if number == 0:
            writer.writerow(map(csv_cell, table))
        columns = [map(csv_cell, column) if column.dtype == object else _cells(column) for column in table.values()]
        writer.writerows(zip(*columns, strict=True))


def _json_lines(bags: Dataset) -> Iterator[str]:
    of_bags = {key: _cells(cells) for key, cells in _of_bags(bags).items()}
    for bag, (start, end) in enumerate(pairwise(bags.offsets)):
        too_big = InputError(f"{bags.source}: bag {bags.ids[bag]!r} is too big for one line. Write CSV instead.")
        if not bags.instances.sparse and 3 * (end - start) * len(bags.features) > MAX_LINE:
            raise too_big
        record = {key: cells[bag] for key, cells in of_bags.items()}
        line = json.dumps(record | _record(bags, bag, np.arange(start, end)))
        if len(line) > MAX_LINE or is_too_much_json(line):
            raise too_big
        yield line + "\n"


def _record(bags: Dataset, bag: int, rows: Array) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for key, role in (("instance_ids", "instance"), ("instance_labels", "instance_label")):
        if role in bags.instance_table:
            record[key] = [cell or None for cell in bags.instance_table[role][rows]]
    if bags.coordinates is not None:
        record["coordinates"] = list(map(_cells, bags.coordinates[rows]))
    names = bags.features
    if bags.instances.sparse:
        instances = _sparse_instances(bags.instances.take(rows), names)
        if bag == 0:
            instances[0] |= dict.fromkeys(_unused_features(bags), 0)
        return record | {"instances": instances}
    if names != numbered_features(len(names)):
        record["features"] = names
    if not bags.columns:
        return record | {"instances": list(map(_cells, bags.instances.take(rows)))}
    return record | {"instances": list(zip(*map(_cells, bags.cells(rows).values()), strict=True))}


def _sparse_instances(matrix: Matrix, features: tuple[str, ...]) -> list[dict[str, Any]]:
    cells = list(zip([features[column] for column in matrix.indices], _cells(matrix.data), strict=True))
    return [dict(cells[start:end]) for start, end in pairwise(matrix.indptr)]


def _unused_features(bags: Dataset) -> list[str]:
    """The sparse features that are 0 everywhere. They would be lost if no instance named them."""
    used = bags.instances.matrix().indices
    return [bags.features[column] for column in np.setdiff1d(range(len(bags.features)), used)]
