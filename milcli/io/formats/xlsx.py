"""Excel workbooks. A sheet is written out as lines of text, and so gets all the care that a CSV file does."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from milcli.errors import InputError, listed, quoted, warn
from milcli.io.extras import library
from milcli.io.files import Block, EmptyFileError, InputFile, as_damage
from milcli.io.formats import delimited
from milcli.io.formats.delimited.sniffing import SAMPLE_ROWS
from milcli.io.formats.zipped import check_archive
from milcli.io.layout import Reading
from milcli.io.limits import FREE_CLAIM
from milcli.io.numbers import usual_mark
from milcli.io.rows import Rows
from milcli.io.text_table import TextTable, role_names
from milcli.io.typed import spelled

BLOCK_CELLS = 1 << 17

_DAMAGED = "the Excel workbook is damaged or has a password. Save it again as .xlsx, or as CSV."
_FILLED_CELL = re.compile(rb"""c\s(?:[^<>]*?\s)?r\s*=\s*["']([A-Za-z]{1,7})(\d{1,12})["'][^<>]*(?<!/)>""")


def read(file: InputFile, reading: Reading) -> Iterator[Rows]:
    return delimited.read(*_as_text(file, reading, role_names(reading)))


def read_table(file: InputFile, reading: Reading, is_known: Callable[[str], bool]) -> TextTable:
    return delimited.read_table(*_as_text(file, reading, is_known), is_known)


def _as_text(file: InputFile, reading: Reading, is_known: Callable[[str], bool]) -> tuple[InputFile, Reading]:
    calamine = library("python_calamine", f"{file.name}: reading an Excel workbook")
    with as_damage(file.name, _DAMAGED), Path(file.path).open("rb") as stream:
        check_archive(file)
        _check_extent(file)
        workbook = calamine.CalamineWorkbook.from_filelike(stream)
        visible = [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible and sheet.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        sheet = _choose_sheet(file, map(workbook.get_sheet_by_name, visible), is_known)
        cells = sheet.to_python()
        _fill_merged(cells, sheet)
    texts = (cell for cell in chain.from_iterable(cells[:SAMPLE_ROWS]) if isinstance(cell, str))
    has_commas = (reading.layout.decimal or usual_mark(texts)) == ","
    layout = replace(reading.layout, delimiter="\t", decimal="," if has_commas else reading.layout.decimal)
    hints = replace(reading.hints, decimal=None)  # it must not turn the sheet's true numbers into others
    blocks = _blocks(cells, sheet.start[0] + 1, "," if has_commas else ".")
    return replace(file, text=blocks), replace(reading, layout=layout, remembered=hints)


def _check_extent(file: InputFile) -> None:
    """The library sets aside memory for the whole rectangle around the filled cells, however few they are."""
    from zipfile import ZipFile

    with ZipFile(file.path) as archive:
        for member in archive.namelist():
            letters: set[bytes] = set()
            last_row = filled = 0
            with archive.open(member) as stream:
                rest = b""
                while piece := stream.read(1 << 20):
                    text, _, rest = (rest + piece).rpartition(b"<")
                    found = _FILLED_CELL.findall(text)
                    letters.update(column for column, _ in found)
                    last_row = max([last_row, *(int(row) for _, row in found)])
                    filled += len(found)
            width = max(map(_column_number, letters), default=0)
            if width * last_row > FREE_CLAIM // 8 + 20 * filled:
                raise InputError(
                    f"{file.name}: a sheet has only {filled:,} cells, but they span {last_row:,} rows and "
                    f"{width:,} columns. Clear the cells that lie far outside the table."
                )


def _column_number(letters: bytes) -> int:
    return int(sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters.upper()))))


def _choose_sheet(file: InputFile, sheets: Iterator[Any], is_known: Callable[[str], bool]) -> Any:
    """The first that names a column we look for, or else the first that is not empty."""
    filled = [sheet for sheet in sheets if sheet.start is not None]
    if not filled:
        raise EmptyFileError(f"{file.name}: the workbook is empty. Check the step that wrote it.")

    def has_names(sheet: Any) -> bool:
        top = chain.from_iterable(sheet.to_python(nrows=SAMPLE_ROWS // 5))
        return any(isinstance(cell, str) and is_known(cell) for cell in top)

    chosen = max(filled, key=has_names)
    if others := [sheet.name for sheet in filled if sheet is not chosen]:
        warn(f"{file.name}: only the sheet {quoted(chosen.name)} is read, and not {listed(others, 3)}.")
    return chosen


def _fill_merged(cells: list[list[Any]], sheet: Any) -> None:
    """A cell that is merged down a column, such as a bag's id, stands for each of its rows."""
    top, left = sheet.start
    for (first, column), (last, last_column) in sheet.merged_cell_ranges or ():
        if column == last_column and first >= top and 0 <= column - left < len(cells[0]):
            for row in islice(cells, first - top + 1, last - top + 1):
                row[column - left] = cells[first - top][column - left]


def _blocks(cells: list[list[Any]], first_row: int, mark: str) -> Iterator[Block]:
    """One line a row, so that messages give the sheet's own row numbers."""

    def text(cell: Any) -> str:
        if isinstance(cell, str):
            return " ".join(cell.splitlines())
        return spelled(cell).replace(".", mark) if isinstance(cell, float) else spelled(cell)

    step = max(SAMPLE_ROWS, BLOCK_CELLS // len(cells[0]))
    for start in range(0, len(cells), step):
        stream = io.StringIO()
        writer = csv.writer(stream, delimiter="\t", lineterminator="\n")
        writer.writerows(map(text, row) for row in cells[start : start + step])
        yield Block(first_row + start, stream.getvalue().removesuffix("\n").split("\n"))
