"""Writes results to files."""

import codecs
import gzip
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any, Literal, TextIO, cast

from milcli.data.dataset import Dataset
from milcli.errors import InputError
from milcli.report import predictions
from milcli.report.predictions import Table
from milcli.store.atomic import Output

FileFormat = Literal["csv", "jsonl", "parquet"]

_ENDINGS: dict[FileFormat, tuple[str, ...]] = {
    "csv": (".csv",),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "parquet": (".parquet", ".pq"),
}
_NEVER_WRITTEN = re.compile(r"\.(xls[xm]?|ods|tsv|arff|h5|hdf5|np[yz]|pt|feather|arrow|zip|bz2|xz|zst)\Z")


def format_of(typed: str | None, output: str) -> FileFormat:
    """The format that --format names, or else that of the output's name. It is CSV by default."""
    if typed:
        if typed.lower() not in _ENDINGS:
            raise InputError(f"--format cannot be {typed!r}: it must be csv, jsonl or parquet.")
        return cast(FileFormat, typed.lower())
    name = output.lower().removesuffix(".gz")
    if ending := _NEVER_WRITTEN.search(name):
        raise InputError(f"{output}: mil does not write {ending[0]} files. End the name in .csv, .jsonl or .parquet.")
    return next((format for format, endings in _ENDINGS.items() if name.endswith(endings)), "csv")


@contextmanager
def _binary(output: Output) -> Iterator[Any]:
    """Open the output, compressed if its name ends in .gz. The file is replaced only if all of it is written."""
    with ExitStack() as stack:
        binary: Any = stack.enter_context(output.replacing())
        if output.path.lower().endswith(".gz"):
            binary = stack.enter_context(gzip.GzipFile("", "wb", 6, binary, mtime=0))
        yield binary


@contextmanager
def _text(output: Output) -> Iterator[TextIO]:
    """Open the output as UTF-8 text, whatever the locale."""
    with _binary(output) as binary:
        yield cast(TextIO, codecs.getwriter("utf-8")(binary, "backslashreplace"))


def write_text(text: str, output: Output) -> None:
    with _text(output) as stream:
        stream.write(text)


def write_tables(tables: Sequence[Table], output: Output, format: FileFormat) -> None:
    """Write the rows of all the tables, with every column that any of them has."""
    if format == "parquet":
        from milcli.report import parquet

        with _binary(output) as binary:
            parquet.write_tables(tables, binary)
        return
    names = list(dict.fromkeys(name for table in tables for name in table))
    with _text(output) as stream:
        stream.write(predictions.header(names, format))
        for table in tables:
            stream.write(predictions.rows(predictions.with_columns(table, names), format))


def write_bags(bags: Dataset, output: Output, format: FileFormat) -> None:
    if format == "parquet":
        from milcli.report import parquet

        with _binary(output) as binary:
            parquet.write_bags(bags, binary)
    else:
        from milcli.report import export

        with _text(output) as stream:
            export.write_bags(bags, stream, format)


def write_features(features: Iterable[str], output: Output) -> None:
    """Write a GeoJSON collection of these features."""
    with _text(output) as stream:
        stream.write('{"type": "FeatureCollection", "features": [')
        for number, feature in enumerate(features):
            stream.write(f"{',' if number else ''}\n{feature}")
        stream.write("\n]}\n")


def pages(report: Output) -> ModuleType:
    """The module that writes reports, which no other run needs to import."""
    if report.path == "-":
        raise InputError("Standard output is for the results. Give --report a file.")
    return import_module("milcli.report.pages")
