"""Bags, and tables of results -> Parquet."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import IO, Any

import pyarrow as arrow
from pyarrow import parquet

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.data.dataset import Dataset
from milcli.report.export import flat_tables


def write_bags(bags: Dataset | Bags, stream: IO[bytes]) -> None:
    """Write one row per instance, at the bags' own precision, so that the file reads back as the same bags."""
    with ExitStack() as stack:
        writer = None
        for columns in flat_tables(bags.as_dataset(), "Parquet"):
            table = arrow.table({name: _array(column) for name, column in columns.items()})
            writer = writer or stack.enter_context(parquet.ParquetWriter(stream, table.schema))
            writer.write_table(table)


def write_tables(tables: Iterable[dict[str, Sequence[Any]]], stream: IO[bytes]) -> None:
    """Write the rows of all the tables. A column may be absent from some, or hold only None."""
    parts = [arrow.table({name: _array(column) for name, column in table.items()}) for table in tables]
    types: dict[str, set[Any]] = {}
    for part in parts:
        for field in part.schema:
            types.setdefault(field.name, set()).add(field.type)
    schema = arrow.schema({name: _common_type(found) for name, found in types.items()})
    with parquet.ParquetWriter(stream, schema) as writer:
        for part in parts:
            absent = arrow.nulls(part.num_rows)
            columns = [part[name] if name in part.schema.names else absent for name in schema.names]
            writer.write_table(arrow.table(columns, schema.names).cast(schema))


def _array(column: Array | Sequence[Any]) -> Any:
    try:
        return arrow.array(column, from_pandas=True)
    except (arrow.ArrowInvalid, arrow.ArrowTypeError, UnicodeError):  # text among numbers, or that is not UTF-8
        return arrow.array([None if cell is None else _text(cell) for cell in column])


def _text(cell: Any) -> str:
    return str(cell).encode(errors="backslashreplace").decode()


def _common_type(types: set[Any]) -> Any:
    known = types - {arrow.null()}
    if len(known) == 1:
        return known.pop()
    if known and all(map(arrow.types.is_integer, known)):
        return arrow.int64()
    is_numeric = all(arrow.types.is_integer(each) or arrow.types.is_floating(each) for each in known)
    return arrow.float64() if is_numeric else arrow.string()
