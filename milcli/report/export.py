"""`Bags` -> CSV or JSON-lines that read back as the same bags."""

import csv
import json
import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Literal, TextIO

import numpy as np

from milcli.data.arrays import Array, Matrix, blocks, dense, offsets_of
from milcli.data.bags import Bags
from milcli.data.encoding import Feature, numbered_features
from milcli.errors import InputError, warn
from milcli.io.cells import texts
from milcli.io.dates import DAY
from milcli.io.limits import MAX_LINE, is_too_much_json
from milcli.io.names import is_index, role_of
from milcli.io.numbers import is_number
from milcli.report.text import csv_cell

_SOME_DAY = 10_957 * DAY  # 2000-01-01, where the bags do not know their own dates


def write_bags(bags: Bags, stream: TextIO, format: Literal["csv", "jsonl"]) -> None:
    if format == "csv":
        _write_csv(bags, stream)
    else:
        _warn_of_numeric_categories(bags)
        stream.writelines(_json_lines(bags))


def flat_tables(bags: Bags, format: str) -> Iterator[dict[str, Array]]:
    """One row an instance, a block at a time. Columns (rows,) hold `str` objects, numbers or datetime64."""
    for name in bags.encoding.names:
        if role_of(name) or is_index(name) or name != name.strip():
            raise InputError(
                f"{bags.source}: a {format} column named {name!r} would not be read back as that feature. "
                "Write JSON-lines instead."
            )
    _warn_of_numeric_categories(bags)
    of_bags = {"bag": bags.ids, "label": bags.labels, "group": bags.groups}
    of_instances = {"instance": bags.instance_ids, "instance_label": bags.instance_labels}
    if bags.coordinates is not None:
        of_instances |= {"instance_x": bags.coordinates[:, 0], "instance_y": bags.coordinates[:, 1]}
    for block in blocks(len(bags.instances), len(bags.features) // (1 if format == "CSV" else 8)):
        rows = np.arange(block.start, block.stop)
        owners = bags.bag_of(rows)
        table = {role: cells[owners] for role, cells in of_bags.items() if cells is not None}
        table |= {role: cells[rows] for role, cells in of_instances.items() if cells is not None}
        yield table | dict(zip(bags.encoding.names, _decoded(bags, rows), strict=True))


def _decoded(bags: Bags, rows: Array) -> Iterator[Array]:
    """These instances' features as the user gave them, a column at a time."""
    values = dense(bags.instances.take(rows))
    features = bags.encoding.features
    offsets = offsets_of([len(feature.columns) for feature in features])
    for feature, (start, end) in zip(features, pairwise(offsets), strict=True):
        if feature.kind == "category":
            one_hot = values[:, start:end]
            yield texts([*feature.categories, ""])[np.where(one_hot.any(axis=1), one_hot.argmax(axis=1), -1)]
        elif feature.kind == "date":
            yield _dates(bags, feature, values[:, start], rows)
        else:
            yield values[:, start]


def _dates(bags: Bags, feature: Feature, days: Array, rows: Array) -> Array:
    if bags.origin is not None:
        return bags.as_dataset().columns[feature.name].take(rows).cells()
    dates: Array = np.datetime64(0, "us") + (_SOME_DAY - np.round(days.astype(float) * DAY)).astype("m8[us]")
    return dates


def _warn_of_numeric_categories(bags: Bags) -> None:
    for feature in bags.encoding.features:
        if any(feature.categories) and all(map(is_number, filter(None, feature.categories))):
            warn(f"{bags.source}: the categories of {feature.name!r} will be read back as the numbers they look like.")


def _cells(column: Array) -> list[Any]:
    """As Python's values, with None for a missing one."""
    if column.dtype.kind == "M":
        return [None if text == "NaT" else text for text in np.datetime_as_string(column, "auto").tolist()]
    cells: list[Any] = column.tolist()
    return list(map(_plain, cells)) if column.dtype.kind == "f" else cells


def _plain(value: float) -> float | int | None:
    """The shortest exact form: None for a missing value, and 3 for 3.0."""
    return None if math.isnan(value) else int(value) if value.is_integer() and abs(value) < 1e15 else value


def _write_csv(bags: Bags, stream: TextIO) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    for number, table in enumerate(flat_tables(bags, "CSV")):
        if number == 0:
            writer.writerow(map(csv_cell, table))
        columns = [map(csv_cell, column) if column.dtype == object else _cells(column) for column in table.values()]
        writer.writerows(zip(*columns, strict=True))


def _json_lines(bags: Bags) -> Iterator[str]:
    for bag, (start, end) in enumerate(pairwise(bags.offsets)):
        too_big = InputError(f"{bags.source}: bag {bags.ids[bag]!r} is too big for one line. Write CSV instead.")
        if not bags.instances.sparse and 3 * (end - start) * len(bags.encoding.names) > MAX_LINE:
            raise too_big
        line = json.dumps(_record(bags, bag, np.arange(start, end)))
        if len(line) > MAX_LINE or is_too_much_json(line):
            raise too_big
        yield line + "\n"


def _record(bags: Bags, bag: int, rows: Array) -> dict[str, Any]:
    record: dict[str, Any] = {"bag": bags.ids[bag]}
    for key, cells in (("label", bags.labels), ("group", bags.groups)):
        if cells is not None:
            record[key] = cells[bag]
    for key, cells in (("instance_ids", bags.instance_ids), ("instance_labels", bags.instance_labels)):
        if cells is not None:
            record[key] = [cell or None for cell in cells[rows]]
    if bags.coordinates is not None:
        record["coordinates"] = list(map(_cells, bags.coordinates[rows]))
    names = bags.encoding.names
    if bags.instances.sparse:
        instances = _sparse_instances(bags.instances.take(rows), names)
        if bag == 0:
            instances[0] |= dict.fromkeys(_unused_features(bags), 0)
        return record | {"instances": instances}
    if names != numbered_features(len(names)):
        record["features"] = names
    if all(feature.kind == "number" for feature in bags.encoding.features):
        return record | {"instances": list(map(_cells, bags.instances.take(rows)))}
    return record | {"instances": list(zip(*map(_cells, _decoded(bags, rows)), strict=True))}


def _sparse_instances(matrix: Matrix, features: tuple[str, ...]) -> list[dict[str, Any]]:
    cells = list(zip([features[column] for column in matrix.indices], _cells(matrix.data), strict=True))
    return [dict(cells[start:end]) for start, end in pairwise(matrix.indptr)]


def _unused_features(bags: Bags) -> list[str]:
    """These would be lost if no instance named them."""
    used = bags.instances.matrix().indices
    return [bags.features[column] for column in np.setdiff1d(range(len(bags.features)), used)]
