"""Sources -> one stream of rows, whatever the format of each, and from there to bags."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath
from typing import Any

from milcli.data.bags import Bags
from milcli.errors import InputError
from milcli.io.alignment import like_the_first, projected
from milcli.io.empty_bags import EmptyBags
from milcli.io.files import EmptyFileError, InputFile
from milcli.io.folder import Folder
from milcli.io.formats import PARQUET, binary_format, parquet, read_file
from milcli.io.frames import frame_rows
from milcli.io.gather import gather
from milcli.io.label_table import LabelTable
from milcli.io.layout import Reading
from milcli.io.overrides import with_last_label_column
from milcli.io.rows import FRAME, Rows
from milcli.preprocessing.matching import matched
from milcli.progress import track


def read_bags(sources: Sequence[str], reading: Reading = Reading()) -> Bags:  # noqa: B008 (it is frozen)
    """All the bags of these files, folders and pipes, in order of first appearance. `-` is standard input."""
    reading = with_last_label_column(reading)
    files = checked(sources, reading)
    bags = gather(read_rows(files, reading), reading, title(files))
    return matched(bags, reading.wanted) if reading.wanted else bags


def read_frame(frame: Any, reading: Reading = Reading()) -> Bags:  # noqa: B008 (it is frozen)
    """The bags of a pandas or polars frame with one row an instance, by the same rules as those of a file."""
    reading = with_last_label_column(reading)
    table = _label_table(reading, data_has_columns=True)
    batches = frame_rows(frame, table.for_data() if table else reading)
    bags = gather(_labelled(batches, table, FRAME), reading, FRAME)
    return matched(bags, reading.wanted) if reading.wanted else bags


def checked(paths: Sequence[str], reading: Reading) -> list[InputFile]:
    if not paths:
        raise InputError("There is no data. Name a file, a folder, or - for standard input.")
    met = set()
    for path in map(os.fspath, [*paths, *reading.labels]):
        real = path if path == "-" or "\0" in path else os.path.realpath(path)
        if real in met:
            raise InputError(f"{InputFile(path).name}: it is given twice. Name it once.")
        met.add(real)
    return [InputFile(os.fspath(path)) for path in paths]


def title(files: Sequence[InputFile]) -> str:
    more = f" and {len(files) - 3} more" if len(files) > 3 else ""
    return ", ".join(file.name for file in files[:3]) + more


def read_rows(sources: Sequence[InputFile], reading: Reading) -> Iterator[Rows]:
    """Batches that all have the same features, unless they are sparse and none are wanted."""
    folders = {source.path: Folder(source.path, reading.labels) for source in sources if source.is_folder}
    table = None
    if reading.labels or reading.labelled_only:
        loose = [source for source in sources if source.path not in folders]
        has_columns = not all(map(_is_one_bag, loose)) or any(folder.is_table for folder in folders.values())
        table = _label_table(reading, has_columns)
    files = []
    for source in sources:
        files += _bag_files(folders[source.path], table) if source.path in folders else [source]
    batches = _read_files(files, table.for_data() if table else reading, title(sources))
    return _labelled(batches if reading.wanted else like_the_first(batches), table, title(sources))


def _label_table(reading: Reading, data_has_columns: bool) -> LabelTable | None:
    if not reading.labels:
        if reading.layout.labelled_only:
            raise InputError("--labelled-only picks the bags that have a label in a table. Give one with --labels.")
        return None
    is_needed = reading.use_labels != "ignored" or reading.merge_groups or reading.labelled_only
    return LabelTable(reading, data_has_columns) if is_needed else None


def _is_one_bag(file: InputFile) -> bool:
    format = binary_format(file)
    return format is not None and format.one_bag


def _bag_files(folder: Folder, table: LabelTable | None) -> list[InputFile]:
    """Arrays that --labelled-only leaves out are never opened."""
    if table is None:
        return folder.files(None)
    return [file for file in folder.files(table.lists) if PARQUET.names(file.path) or table.is_wanted(file.bag or "")]


def _read_files(files: Sequence[InputFile], reading: Reading, name: str) -> Iterator[Rows]:
    empty_bags = EmptyBags(reading)
    for file in track(files, "Reading", len(files)):
        try:
            batches = read_file(file, reading)
            yield from projected(batches, reading.wanted_names) if reading.wanted else batches
        except EmptyFileError as error:
            if parquet.is_partition(file):
                continue
            if file.folder is None and not _is_one_bag(file):
                raise
            empty_bags.skip(PurePath(file.name).name, str(error))
    empty_bags.warn(name)


def _labelled(batches: Iterable[Rows], table: LabelTable | None, name: str) -> Iterator[Rows]:
    """With the table's labels, and never with no rows at all."""
    empty = True
    for rows in table.applied(batches) if table else batches:
        empty = False
        yield rows
    if empty:
        cause = f"no bag has both instances and a label in {table.source}" if table else "every bag is empty"
        raise InputError(f"{name}: {cause}. Check the {'ids' if table else 'step that wrote them'}.")
