"""Files, folders, pipes and frames -> tables, whatever the format of each, and from there to a dataset."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import Any

from milcli.data.arrays import texts
from milcli.data.dataset import Dataset
from milcli.data.schema import Field
from milcli.errors import FRAME, InputError, counted, listed, warn
from milcli.io.assemble import assemble
from milcli.io.cells.arrow import Texts
from milcli.io.cohort.cohort import labelled_in
from milcli.io.cohort.ids import IdIndex
from milcli.io.cohort.join import combined
from milcli.io.features import Features
from milcli.io.formats import Content, binary_format, opened
from milcli.io.formats.arrays import StoredArray
from milcli.io.formats.files import EmptyFileError, InputFile
from milcli.io.formats.folder import Folder
from milcli.io.formats.frames import is_frame
from milcli.io.formats.sheet import Header
from milcli.io.layout import Reading
from milcli.io.load import Loader, MismatchError
from milcli.io.schema import infer_schema
from milcli.io.schema.bags import find_table_columns
from milcli.io.schema.dates import settle_dates
from milcli.io.schema.draft import Draft
from milcli.io.schema.leaks import without_text_ids
from milcli.io.side_table import side_table
from milcli.io.table import Table
from milcli.progress import track

_OF_BAGS = ("label", "time", "event", "group", "cutoff", "covariate")  # roles that either table may have


class SchemaError(InputError):
    """Everything that keeps a file from being read. `schema` describes its columns as far as they are known."""

    schema: Sequence[dict[str, Any]] = ()


def read_dataset(sources: Sequence[str] | Any, reading: Reading | None = None) -> Dataset:
    """The bags of these files, folders and pipes, or of one frame, in order of appearance. `-` is standard input."""
    reading = reading or Reading()
    return dataset_from(*_tables([sources] if is_frame(sources) else sources, reading), reading)


def dataset_from(data: Table, table: Table | None, reading: Reading) -> Dataset:
    """Make a dataset from the data and its label table, or raise one error that names all their problems."""
    schema, questions = infer_schema(data, table, reading)
    has_bags = not any(each.flags[:1] == ["--bag-column"] for each in questions)
    try:
        features = Features.of(data, reading)
        if not features.columns and not features.numbers.shape[1] and not questions:
            raise InputError(f"{data.where}: there are no features. Add at least one column of numbers.")
        if has_bags:
            settle_dates(data, table, features.columns, reading)
        dataset = assemble(data, table, features, reading) if has_bags else None
    except InputError as fault:
        # An error that suggests no flag may only follow from an earlier one.
        if fault.flags or all(each.flags[:1] == ["--positive-label"] for each in questions):
            questions.append(fault)
    if questions or dataset is None:
        joined = InputError.joined(questions)
        error = SchemaError(str(joined), joined.flags)
        error.schema = schema.described()
        raise error
    return dataset if reading.schema else without_text_ids(dataset, reading.layout)


def _tables(sources: Sequence[Any], reading: Reading) -> tuple[Table, Table | None]:
    """Read the data and its label table. The files of bags that --labelled-only leaves out are never opened."""
    given = _checked(sources, reading)
    source = ", ".join(file.name for file in given[:3])
    if len(given) > 3:
        source += f" and {len(given) - 3} more"
    tables = [each for each in reading.labels if not is_frame(each)]
    folders = {file.path: Folder(file.path, tables) for file in given if file.is_folder}
    has_columns = any(folders[file.path].is_table if file.path in folders else not _is_one_bag(file) for file in given)
    table = _label_table(reading, has_columns)
    files = []
    for file in given:
        files += folders[file.path].files(partial(_lists, table)) if file.path in folders else [file]
    if table and reading.layout.labelled_only and not has_columns and all(file.bag for file in files):
        ids = texts(file.bag for file in files)
        find_table_columns(table, Texts.of(ids), None, reading)
        files = [file for file, is_kept in zip(files, labelled_in(table, ids, reading), strict=True) if is_kept]
    loader = _data_loader(table, has_columns, reading)
    _load(loader, files, source, reading)
    if not loader.count and table:
        raise InputError(f"{source}: no bag has both instances and a label in {table.source}. Check the ids.")
    if not loader.count:
        raise InputError(f"{source}: every bag is empty. Check the step that wrote them.")
    return loader.table(source), table


def _data_loader(table: Table | None, has_columns: bool, reading: Reading) -> Loader:
    if not table:
        elsewhere = set()  # the roles that the label table may have
    elif has_columns:
        elsewhere = {"label", "covariate", *(each.role for each in table.fields)} - {"bag"}
    else:
        elsewhere = {"bag", *_OF_BAGS}
    known = reading.schema.data if reading.schema else ()
    if reading.schema and not table:
        known += reading.schema.covariates
    return Loader(reading, lambda header, known: Draft(header, known, reading, elsewhere).of_data(), known)


def _checked(sources: Sequence[Any], reading: Reading) -> list[InputFile]:
    if not sources:
        raise InputError("There is no data. Name a file, a folder, or - for standard input.")
    met = set()
    for path in (os.fspath(each) for each in [*sources, *reading.labels] if not is_frame(each)):
        real = path if path == "-" or "\0" in path else os.path.realpath(path)
        if real in met:
            raise InputError(f"{InputFile(path).name}: it is given twice. Name it once.")
        met.add(real)
    return [InputFile(FRAME, frame=each) if is_frame(each) else InputFile(os.fspath(each)) for each in sources]


def _is_one_bag(file: InputFile) -> bool:
    format = binary_format(file)
    return format is not None and format.is_one_bag


def _lists(table: Table | None, bag: str) -> bool:
    return table is not None and any(IdIndex(each.texts.distinct).find(bag) for each in table.special.values())


def _label_table(reading: Reading, data_has_columns: bool) -> Table | None:
    schema, layout = reading.schema, reading.layout
    is_used = any(map(reading.needs, ("group", "cutoff"))) or layout.cutoff or layout.labelled_only or reading.copied
    if not reading.labels or not (is_used or (schema and schema.covariates)):
        return None
    if layout.labelled_only and reading.use_labels == "ignored":
        reading = replace(reading, use_labels="optional")
    elsewhere = {"bag", *_OF_BAGS} if data_has_columns or len(reading.labels) > 1 else {"covariate"}
    if len(reading.labels) == 1:
        elsewhere.discard("label")
    known = (*schema.table, *(each for each in schema.data if each.role in _OF_BAGS)) if schema else ()

    def draft(header: Header, _: Sequence[Field]) -> list[Field]:
        return Draft(header, known, reading, elsewhere).of_label_table()

    own = replace(reading, layout=replace(layout, header=True))
    return combined([side_table(each, own, draft) for each in reading.labels])


def _load(loader: Loader, files: Sequence[InputFile], source: str, reading: Reading) -> None:
    """Load all files. A bag's file that cannot be read does not stop the others, so that one error names them all."""
    layout = reading.layout
    empty: list[str] = []
    broken: dict[str, InputError] = {}
    for file in track(files, "Reading", len(files)):
        is_a_bag = not file.is_part if file.folder else _is_one_bag(file)
        try:
            empty += _load_file(loader, *opened(file, reading), reading, whole=layout.skip_broken and is_a_bag)
        except InputError as error:
            if not is_a_bag or isinstance(error, MismatchError):
                raise
            loader.skip(file.bag or PurePath(file.name).stem)
            if isinstance(error, EmptyFileError) and layout.skip_empty:
                empty.append(PurePath(file.name).name)
            else:
                broken[PurePath(file.name).name] = error
    if empty:
        warn(f"{source}: skipped {counted(len(empty), 'bag')} with no instances: {listed(empty, 3)}.")
    if broken:
        _report_broken(broken, len(files), source, reading)


def _report_broken(broken: dict[str, InputError], file_count: int, source: str, reading: Reading) -> None:
    """Refuse the files that cannot be read, or with --skip-broken warn of them."""
    first_name, *others = broken
    first = broken[first_name]
    are_empty = all(isinstance(error, EmptyFileError) for error in broken.values())
    if len(broken) == file_count and not are_empty:
        raise first  # the cause is likely the same for all, such as a flag or a missing library
    if not reading.layout.skip_broken:
        more = f" Nor can {listed(others, 100)} be read." if others else ""
        flag = "--skip-empty" if are_empty else "--skip-broken"
        raise InputError(f"{first}{more} Or skip such bags with {flag}.", [flag])
    warn(f"{source}: skipped {counted(len(broken), 'file')} that cannot be read: {listed(list(broken), 100)}.")


def _load_file(
    loader: Loader, file: InputFile, contents: Iterator[Content], reading: Reading, whole: bool
) -> list[str]:
    """Load one file, and return the places of its empty bags. With `whole`, add nothing until all has been read."""
    empty, held = [], []
    for content in contents:
        if isinstance(content, EmptyFileError):
            if not reading.layout.skip_empty:
                raise InputError(f"{content} Or skip such bags with --skip-empty.", ["--skip-empty"])
            empty.append(f"line {content.line}")
            loader.skip(content.bag)
            continue
        for rows in loader.rows(file, content):
            if not whole:
                loader.add(file, rows)
            elif isinstance(rows.values, StoredArray):
                held.append(replace(rows, values=rows.values.verified()))
            else:
                held.append(rows)
    for rows in held:
        loader.add(file, rows)
    return empty
