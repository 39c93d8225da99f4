"""A Parquet file -> Arrow batches, in memory that does not grow with the file."""

import math
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from milcli.errors import MilError
from milcli.io.extras import library
from milcli.io.files import EmptyFileError, InputFile, as_damage
from milcli.io.formats.parquet.cells import is_text
from milcli.io.limits import check_claim, check_count, check_rows

PAGE_BYTES = 1 << 25  # of all the columns that are decoded together; pyarrow needs about three times as much

_USUAL_PAGE = 1 << 20  # bytes
_MAX_SLABS = 200  # each is an open file
_DAMAGED = "the Parquet file is cut short or damaged. Copy it again."


@contextmanager
def opened(file: InputFile) -> Iterator[Any]:
    module = library("pyarrow.parquet", f"{file.name}: reading Parquet")
    # Given a name, pyarrow might take it for an address.
    with as_damage(file.name, _DAMAGED), Path(file.path).open("rb") as stream:
        metadata = module.read_metadata(stream)
        _check_size(metadata, file)
        texts = _repeated_texts(metadata)
        with module.ParquetFile(
            stream, metadata=metadata, read_dictionary=texts, pre_buffer=False, buffer_size=1 << 16
        ) as parquet:
            yield parquet


def _check_size(metadata: Any, file: InputFile) -> None:
    check_count(metadata.num_columns, file.name)
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    rows = sum(group.num_rows for group in groups)
    values = sum(group.column(number).num_values for group in groups for number in range(group.num_columns))
    check_rows(max(rows, metadata.num_rows), file.size, file.name)
    check_claim(values, "values", file.size, file.name)
    check_claim(sum(group.total_byte_size for group in groups), "bytes", file.size, file.name)
    if not rows:
        raise EmptyFileError(f"{file.name}: the table has no rows. Check the step that wrote the file.")


def _repeated_texts(metadata: Any) -> list[str]:
    """The columns of text that hold each value once. Written out for every row, they could be huge."""
    names = {field.name for field in metadata.schema.to_arrow_schema() if is_text(field.type)}
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        chunks = map(group.column, range(group.num_columns))
        most = 2 * _USUAL_PAGE + 3 * group.num_rows  # a dictionary, and a code for each row
        names -= {chunk.path_in_schema for chunk in chunks if chunk.total_uncompressed_size > most}
    return sorted(names)


def batches(parquet: Any, names: Sequence[str], size: int, groups: list[int] | None = None) -> Iterator[Any]:
    found = parquet.iter_batches(size, row_groups=groups, columns=names, use_threads=False)
    return (batch for batch in found if batch.num_rows)


def batches_within(parquet: Any, names: Sequence[str], size: int) -> Iterator[Any]:
    """As `batches`. pyarrow holds a page of every column, which comes to gigabytes for a long and wide table.

    Such a table is decoded a slab of columns at a time, into temporary files that are then read side by side.
    """
    groups = range(parquet.metadata.num_row_groups)
    slabs = [_slabs(parquet.metadata.row_group(group), names) for group in groups]
    if max(map(len, slabs)) == 1:
        yield from batches(parquet, names, size)
        return
    arrow = library("pyarrow", "Parquet")
    for group in groups:
        with ExitStack() as stack:
            copies = [_copied(batches(parquet, slab, size, [group]), stack) for slab in slabs[group]]
            for parts in zip(*copies, strict=True):
                columns = [column for part in parts for column in part.columns]
                yield arrow.record_batch(columns, names=names)


def _slabs(group: Any, names: Sequence[str]) -> list[Sequence[str]]:
    pages: Counter[str] = Counter()
    for chunk in map(group.column, range(group.num_columns)):
        pages[chunk.path_in_schema] = min(chunk.total_uncompressed_size, _USUAL_PAGE)
    count = min(_MAX_SLABS, 1 + sum(pages[name] for name in names) // PAGE_BYTES)
    step = max(1, math.ceil(len(names) / count))
    return [names[start : start + step] for start in range(0, max(1, len(names)), step)]


def _copied(found: Iterator[Any], stack: ExitStack) -> Iterator[Any]:
    """The same batches, from a temporary file."""
    ipc = library("pyarrow.ipc", "Parquet")
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115 (the stack closes it)
    writer = None
    for batch in found:
        try:
            writer = writer or ipc.new_stream(copy, batch.schema)
            writer.write_batch(batch)
        except OSError as error:
            raise MilError(f"Writing a temporary file failed: {error.strerror}. Set TMPDIR to a larger disk.") from None
    if writer is None:
        return iter(())
    writer.close()
    copy.seek(0)
    again: Iterator[Any] = iter(ipc.open_stream(copy))
    return again
