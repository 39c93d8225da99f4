"""Parquet: one instance per row, in one file or in a folder of partitions."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from milcli.data.spool import temporary_file
from milcli.errors import Place
from milcli.io.cells.arrow import Arrow, arrow_of, sort_of, texts_in
from milcli.io.cells.numbers import Notation
from milcli.io.formats.files import EmptyFileError, InputFile, as_damage
from milcli.io.formats.sheet import HEAD_ROWS, Batch, Header, Sheet, width_of
from milcli.io.layout import Reading
from milcli.io.limits import check_claim, check_count, check_rows
from milcli.progress import track

BATCH_VALUES = 1 << 20
BATCH_ROWS = 1 << 16
PAGE_BYTES = 1 << 25  # of all the columns that are decoded together; pyarrow needs about three times as much

_USUAL_PAGE = 1 << 20  # bytes
_MOST_SLABS = 200  # each is an open file
_LONG = 8  # batches that are worth a progress bar
_DAMAGED = "the Parquet file is cut short or damaged. Copy it again."


def read(file: InputFile, reading: Reading) -> Iterator[Sheet]:
    import pyarrow.parquet as pq

    with ExitStack() as stack:
        with as_damage(file.name, _DAMAGED):
            stream = stack.enter_context(Path(file.path).open("rb"))  # pyarrow might take a name for an address
            metadata = pq.read_metadata(stream)
            groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
            _check_size(metadata, groups, file)
            if not metadata.num_rows and file.is_part:
                return
            parquet = pq.ParquetFile(
                stream,
                metadata=metadata,
                read_dictionary=_repeated_texts(metadata, groups),
                pre_buffer=False,
                buffer_size=1 << 16,
                coerce_int96_timestamp_unit="us",
                page_checksum_verification=True,
            )
            table = _Table(file, parquet, groups)
        yield Sheet(table.header, table.batches, Notation.of(reading))


class _Table:
    """The stored columns come first, then a pandas index that is only described, then the keys of the partition."""

    def __init__(self, file: InputFile, parquet: Any, groups: list[Any]) -> None:
        self._file, self._parquet, self._groups = file, parquet, groups
        schema = parquet.schema_arrow
        pandas = schema.pandas_metadata or {}
        self._stored = schema.names
        self._made: dict[str, Sequence[Any] | str] = {}  # the columns that are not stored
        for index in pandas.get("index_columns", ()):
            if isinstance(index, dict) and index["name"]:
                values = range(index["start"], index["stop"], index["step"])
                if len(values) == parquet.metadata.num_rows:
                    self._made[str(index["name"])] = values
        self._made |= _partition_keys(file)
        self._made = {name: each for name, each in self._made.items() if name not in self._stored}
        self._names = [*self._stored, *self._made]
        categorical = {each["field_name"] for each in pandas.get("columns", ()) if each["pandas_type"] == "categorical"}
        lists = (column for column, field in enumerate(schema) if sort_of(field) == "list")
        widths = {column: next(filter(None, map(width_of, self._arrays(column))), 0) for column in lists}
        self.header = Header(
            tuple(name.strip() for name in self._names),
            Place(file.name),
            cache(self._head),
            kinds={column: "category" for column, name in enumerate(self._stored) if name in categorical},
            widths={column: width for column, width in widths.items() if width},
        )

    def batches(self, needed: list[int], numeric: list[int]) -> Iterator[Batch]:
        stored = [column for column in needed if column < len(self._stored)] or [0]
        size = min(BATCH_ROWS, 1 + BATCH_VALUES // sum(self.header.widths.get(column, 1) for column in stored))
        found = self._within_memory([self._stored[column] for column in stored], size)
        expected = self._parquet.metadata.num_rows // size
        if expected >= _LONG:
            found = chain(track(islice(found, expected), "Reading rows", expected), found)  # short groups make more
        start = 0
        for arrays in found:
            stop = start + len(arrays[0])
            made = {column: self._made_up(column, start, stop) for column in needed if column not in stored}
            yield Batch(self._file.name, np.arange(start, stop) + 1, dict(zip(stored, arrays, strict=True)) | made)
            start = stop

    def _made_up(self, column: int, start: int, stop: int) -> Arrow:
        values = self._made[self._names[column]]
        return arrow_of([values] * (stop - start) if isinstance(values, str) else values[start:stop])

    def _head(self, column: int) -> list[str]:
        count = min(HEAD_ROWS, self._parquet.metadata.num_rows)
        array = next(self._arrays(column)) if column < len(self._stored) else self._made_up(column, 0, count)
        cells = texts_in(array).array().tolist()
        return cells + [""] * (count - len(cells))

    def _arrays(self, column: int) -> Iterator[Arrow]:
        return (arrays[0] for arrays in self._read([self._stored[column]], HEAD_ROWS))

    def _read(self, names: Sequence[str], size: int, groups: list[int] | None = None) -> Iterator[list[Arrow]]:
        with as_damage(self._file.name, _DAMAGED):
            for batch in self._parquet.iter_batches(size, row_groups=groups, columns=names, use_threads=False):
                if batch.num_rows:
                    yield list(map(batch.column, names))

    def _within_memory(self, names: Sequence[str], size: int) -> Iterator[list[Arrow]]:
        """Yield batches of these columns, in limited memory.

        pyarrow holds a page of every column, which comes to gigabytes for a long and wide table. Such a table is
        decoded a few columns (a slab) at a time, into temporary files that are then read side by side.
        """
        slabs = list(map(partial(_slabs, names), self._groups))
        if max(map(len, slabs)) == 1:
            yield from self._read(names, size)
            return
        for group, its_slabs in enumerate(slabs):
            with ExitStack() as stack:
                copies = [_copied(self._read(slab, size, [group]), slab, stack) for slab in its_slabs]
                for parts in zip(*copies, strict=True):
                    yield [column for part in parts for column in part.columns]


def _slabs(names: Sequence[str], group: Any) -> list[Sequence[str]]:
    chunks = map(group.column, range(group.num_columns))
    pages = Counter({chunk.path_in_schema: min(chunk.total_uncompressed_size, _USUAL_PAGE) for chunk in chunks})
    step = math.ceil(len(names) / min(_MOST_SLABS, 1 + sum(pages[name] for name in names) // PAGE_BYTES))
    return [names[start : start + step] for start in range(0, len(names), step)]


def _copied(batches: Iterator[list[Arrow]], names: Sequence[str], stack: ExitStack) -> Iterator[Any]:
    """The same batches, from a temporary file."""
    import pyarrow as pa

    copy = stack.enter_context(temporary_file())
    writer = None
    for batch in (pa.RecordBatch.from_arrays(arrays, names) for arrays in batches):
        writer = writer or pa.ipc.new_stream(copy, batch.schema)
        writer.write_batch(batch)
    if writer is None:
        return iter(())
    writer.close()
    copy.seek(0)
    return iter(pa.ipc.open_stream(copy))


def _check_size(metadata: Any, groups: list[Any], file: InputFile) -> None:
    check_count(metadata.num_columns, file.name)
    values = sum(group.column(number).num_values for group in groups for number in range(group.num_columns))
    check_rows(max(sum(group.num_rows for group in groups), metadata.num_rows), file.size, file.name)
    check_claim(values, "values", file.size, file.name)
    check_claim(sum(group.total_byte_size for group in groups), "bytes", file.size, file.name)
    if not metadata.num_rows and not file.is_part:
        raise EmptyFileError(f"{file.name}: the table has no rows. Check the step that wrote the file.")


def _repeated_texts(metadata: Any, groups: list[Any]) -> list[str]:
    """The columns of text that hold each value once. Written out for every row, they could be huge."""
    names = {field.name for field in metadata.schema.to_arrow_schema() if str(field.type).endswith("string")}
    for group in groups:
        most = 2 * _USUAL_PAGE + 3 * group.num_rows  # a dictionary, and a code for each row
        chunks = map(group.column, range(group.num_columns))
        names -= {chunk.path_in_schema for chunk in chunks if chunk.total_uncompressed_size > most}
    return sorted(names)


def _partition_keys(file: InputFile) -> dict[str, str]:
    """The columns and values that a partition's folders give in their names, `column=value`."""
    folders = Path(file.path).relative_to(file.folder).parent.parts if file.folder else ()
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {unquote(key): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for key, value in pairs}
