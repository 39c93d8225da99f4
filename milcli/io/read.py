"""Files, folders, pipes and frames -> one stream of rows, whatever the format of each, and from there to a dataset."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from milcli.data.dataset import Dataset
from milcli.errors import InputError, counted, listed, warn
from milcli.io.arrays import ArrayFile, StoredArray
from milcli.io.cells import FRAME
from milcli.io.files import EmptyFileError, InputFile
from milcli.io.folder import Folder
from milcli.io.formats import PARQUET, Content, binary_format, opened
from milcli.io.formats.frames import is_frame, sheet_of
from milcli.io.formats.parquet import is_partition
from milcli.io.gather import gather
from milcli.io.label_table import LabelTable
from milcli.io.layout import Reading
from milcli.io.roles import Features, Header, Selection, select
from milcli.io.tables import Rows, rows_of
from milcli.preprocessing.matching import positions_of
from milcli.progress import track


def read_dataset(sources: Sequence[str] | Any, reading: Reading = Reading()) -> Dataset:  # noqa: B008 (it is frozen)
    """The bags of these files, folders and pipes, or of one frame, in order of appearance. `-` is standard input."""
    if len(set(reading.layout.label_column)) > 1 and not reading.multi_label:
        raise InputError(
            f"--label-column is given for {listed(reading.layout.label_column)}. Name one, or use --task multi-label."
        )
    if is_frame(sources):
        table = _label_table(reading, data_has_columns=True)
        batches = RowReader(table.for_data() if table else reading).rows(InputFile(FRAME), [sheet_of(sources, FRAME)])
        return gather(_wanted(batches, table), reading, FRAME, table)
    given = _checked(sources, reading)
    source = ", ".join(file.name for file in given[:3]) + (f" and {len(given) - 3} more" if len(given) > 3 else "")
    folders = {file.path: Folder(file.path, reading.labels) for file in given if file.is_folder}
    has_columns = any(folders[file.path].is_table if file.path in folders else not _is_one_bag(file) for file in given)
    table, files = _label_table(reading, has_columns, source if folders and not has_columns else None), []
    for file in given:
        found = folders[file.path].files(table.lists if table else lambda _: False) if file.path in folders else [file]
        files += [each for each in found if table is None or _may_be_wanted(each, table)]
    batches = RowReader(table.for_data() if table else reading).of_files(files, source)
    return gather(_wanted(like_the_first(batches), table), reading, source, table)


def _checked(paths: Sequence[str], reading: Reading) -> list[InputFile]:
    if not paths:
        raise InputError("There is no data. Name a file, a folder, or - for standard input.")
    met = set()
    for path in map(os.fspath, [*paths, *reading.labels]):
        real = path if path == "-" or "\0" in path else os.path.realpath(path)
        if real in met:
            raise InputError(f"{InputFile(path).name}: it is given twice. Name it once.")
        met.add(real)
    return [InputFile(os.fspath(path)) for path in paths]


def _is_one_bag(file: InputFile) -> bool:
    format = binary_format(file)
    return format is not None and format.is_one_bag


def _label_table(reading: Reading, data_has_columns: bool, folder: str | None = None) -> LabelTable | None:
    if reading.labels:
        is_needed = (
            reading.needs("group") or reading.labelled_only or reading.needs("cutoff") or reading.covariate_names
        )
        return LabelTable(reading, data_has_columns, folder) if is_needed else None
    if reading.layout.labelled_only:
        raise InputError("--labelled-only picks the bags that have a label in a table. Give one with --labels.")
    if reading.layout.covariates and reading.schema is None:
        raise InputError("--covariates names columns of a table with one row a bag. Give it with --labels.")
    return None


def _may_be_wanted(file: InputFile, table: LabelTable) -> bool:
    """The file of a bag that --labelled-only leaves out is never opened. Parquet may name its bags in a column."""
    return file.bag is None or PARQUET.names(file.path) or table.is_wanted(file.bag)


def _wanted(batches: Iterable[Rows], table: LabelTable | None) -> Iterator[Rows]:
    """Without the bags that --labelled-only leaves out."""
    for rows in batches:
        if table is None or all(map(table.is_wanted, rows.text["bag"].distinct)):
            yield rows
        elif (kept := rows.text["bag"].where(table.is_wanted)).any():
            yield rows[kept]


class RowReader:
    """Files with the same header get the same columns."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._last: tuple[Header, bool, Selection] | None = None
        self._empty: list[str] = []  # the bags that were skipped

    def of_files(self, files: Sequence[InputFile], source: str) -> Iterator[Rows]:
        """A bag's file that cannot be read does not stop the others, so that one refusal can name them all."""
        broken: dict[str, InputError] = {}
        may_skip = self._reading.layout.skip_broken or self._reading.hints.skip_broken
        for file in track(files, "Reading", len(files)):
            is_a_bag = not is_partition(file) if file.folder else _is_one_bag(file)
            try:
                batches = self.rows(*opened(file, self._reading))
                yield from list(map(_verified, batches)) if may_skip and is_a_bag else batches
            except InputError as error:
                if not is_a_bag:
                    raise
                if isinstance(error, EmptyFileError) and self._reading.skip_empty:
                    self._empty.append(PurePath(file.name).name)
                else:
                    broken[PurePath(file.name).name] = error
        if self._empty:
            warn(f"{source}: skipped {counted(len(self._empty), 'bag')} with no instances: {listed(self._empty, 3)}.")
        if not broken:
            return
        (_, first), *others = broken.items()
        are_empty = all(isinstance(error, EmptyFileError) for error in broken.values())
        if len(broken) == len(files) and not are_empty:
            raise first  # the cause is likely the same for all, such as a flag or a missing library
        if not may_skip:
            more = f" Nor can {listed([name for name, _ in others], 100)} be read." if others else ""
            raise InputError(f"{first}{more} Or skip such bags with --skip-{'empty' if are_empty else 'broken'}.")
        warn(f"{source}: skipped {counted(len(broken), 'file')} that cannot be read: {listed(list(broken), 100)}.")

    def rows(self, file: InputFile, contents: Iterable[Content]) -> Iterator[Rows]:
        reading = self._reading
        for content in contents:
            if isinstance(content, EmptyFileError):
                if not reading.skip_empty:
                    raise InputError(f"{content} Or skip such bags with --skip-empty.")
                self._empty.append(str(content).rpartition(": ")[0].removeprefix(f"{file.name}, "))
            elif isinstance(content, ArrayFile):
                yield content.rows(file, self._selection(content.header(file.name), False), reading)
            else:
                needs_bag = file.bag is None if content.needs_bag is None else content.needs_bag
                batches = rows_of(content, self._selection(content.header, needs_bag), reading, file.bag)
                yield from (replace(rows, folder=file.folder) for rows in batches)

    def _selection(self, header: Header, needs_bag: bool) -> Selection:
        if self._last is None or self._last[:2] != (header, needs_bag):
            self._last = header, needs_bag, select(header, self._reading, needs_bag)
        return self._last[2]


def _verified(rows: Rows) -> Rows:
    return replace(rows, values=rows.values.verified()) if isinstance(rows.values, StoredArray) else rows


def like_the_first(batches: Iterable[Rows]) -> Iterator[Rows]:
    """Give all dense rows the features of the first, in its order."""
    names: tuple[str, ...] = ()
    for rows in batches:
        own = rows.features
        if rows.is_sparse:
            yield rows
            continue
        if not names:
            names, owner = own.names_or_numbers, rows.place()
        if own.names == names or (own.names is None and len(own.titles) == len(names)):
            yield rows
            continue
        columns = positions_of(names, own.names, len(own.titles), rows.place(), owner)
        if extra := sorted(set(range(len(own.titles))) - set(columns)):
            lacking = listed([own.names_or_numbers[column] for column in extra])
            raise InputError(f"{rows.place()}: {owner} lacks {lacking}. Give both the same features.")
        others = {position: rows.others[column] for position, column in enumerate(columns) if column in rows.others}
        yield replace(rows, values=rows.values[:, columns], features=Features(names, names), others=others)
