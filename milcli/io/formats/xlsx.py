"""Excel workbooks. The rows of a sheet are read in the same way as those of a CSV file."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from milcli.errors import InputError, listed, quoted, warn
from milcli.io.cells.arrow import text_of
from milcli.io.cells.numbers import Notation, usual_mark
from milcli.io.formats.files import EmptyFileError, InputFile, as_damage
from milcli.io.formats.records import Record, Records
from milcli.io.formats.sheet import HEAD_ROWS, Batch, Sheet
from milcli.io.layout import Reading
from milcli.io.limits import FREE_CLAIM
from milcli.libraries import library

_BATCH_CELLS = 1 << 18
_DAMAGED = "the Excel workbook is damaged or has a password. Save it again as .xlsx, or as CSV."
_FILLED_CELL = re.compile(rb"""c\s(?:[^<>]*?\s)?r\s*=\s*["']([A-Za-z]{1,7})(\d{1,12})["'][^<>]*(?<!/)>""")
_FORMULA = re.compile(rb"""<c r="([A-Z]+)(\d+)"([^<>]*)>(<f[^<>]*/>|<f[^<>]*>[^<>]*</f>)?(?:<v>([^<>]*)</v>)?""")


def read(file: InputFile, reading: Reading) -> Iterator[Sheet]:
    """The sheet that has the table, and any others with the same columns."""
    calamine = library("python_calamine", f"{file.name}: reading an Excel workbook", "excel")
    with as_damage(file.name, _DAMAGED), Path(file.path).open("rb") as stream:
        file.check_archive()
        _check_extent(file)
        workbook = calamine.CalamineWorkbook.from_filelike(stream)
        shown = calamine.SheetVisibleEnum.Visible, calamine.SheetTypeEnum.WorkSheet
        names = [sheet.name for sheet in workbook.sheets_metadata if (sheet.visible, sheet.typ) == shown]
        loaded = (workbook.get_sheet_by_name(name, load_merged_cells=True) for name in names)
        sheets = [sheet for sheet in loaded if sheet.start is not None]
        if not sheets:
            raise EmptyFileError(f"{file.name}: the workbook is empty. Check the step that wrote it.")
        is_known = file.is_known or reading.is_known
        headings = {sheet.name: _heading(sheet, is_known) for sheet in sheets}
        best = max(headings.values(), key=lambda heading: sum(map(is_known, heading)))
        chosen = [sheet for sheet in sheets if headings[sheet.name] == best]
        tables = [(sheet.name, sheet.start[0] + 1, _cells(file, sheet)) for sheet in chosen]
    if rivals := [name for name, heading in headings.items() if heading != best and sum(map(is_known, heading)) > 1]:
        warn(f"{file.name}: only the sheet {quoted(tables[0][0])} is read, and not {listed(rivals, 3)}.")
    for name, start, cells in tables:
        texts = (cell for cell in chain.from_iterable(cells[:HEAD_ROWS]) if isinstance(cell, str))
        mark = reading.layout.decimal or usual_mark(texts)
        text = _with_point if mark == "," else text_of
        rows = ((line, [text(cell).strip() for cell in row]) for line, row in enumerate(cells, start))
        filled = [(line, row) for line, row in rows if any(row)]
        if filled:
            named = replace(file, path=f"{file.path} ({name})") if len(tables) > 1 else file
            records = Records(named, filled[:HEAD_ROWS], reading)
            yield Sheet(records.header, partial(_batches, records, filled), Notation(is_settled=bool(mark)))


def _batches(records: Records, rows: list[Record], needed: list[int], numeric: list[int]) -> Iterator[Batch]:
    rows = [row for row in rows if row[0] >= records.first_line]
    step = 1 + _BATCH_CELLS // len(records.header.names)
    for start in range(0, len(rows), step):
        yield from records.batches(rows[start : start + step], needed)


def _with_point(cell: Any) -> str:
    """The cell as text. A number that is stored as text with a decimal comma gets a decimal point."""
    with suppress(ValueError):
        if isinstance(cell, str) and re.search(r"\d[.,]\d", cell):
            return text_of(Notation(",").value_of(cell.strip())) or cell
    return text_of(cell)


def _heading(sheet: Any, is_known: Callable[[str], bool]) -> frozenset[str]:
    """The cells of the row that names the most columns we look for. A codebook names one in each of its rows."""
    rows = [frozenset(filter(None, map(text_of, row))) for row in sheet.to_python(nrows=HEAD_ROWS // 5)]
    return max(rows, key=lambda row: (sum(map(is_known, row)), len(row)))


def _cells(file: InputFile, sheet: Any) -> list[list[Any]]:
    """The sheet's rows. A cell that is merged down a column, such as a bag's id, is copied to each of its rows."""
    _check_formulas(file, sheet.name)
    # An error, such as #N/A, is the only kind of cell that has a value of its own.
    cells = [[getattr(cell, "value", cell) for cell in row] for row in sheet.to_python(preserve_errors=True)]
    top, left = sheet.start
    for (first, column), (last, last_column) in sheet.merged_cell_ranges:
        if column == last_column and first >= top and 0 <= column - left < len(cells[0]):
            for cells_of_row in islice(cells, first - top + 1, last - top + 1):
                cells_of_row[column - left] = cells[first - top][column - left]
    return cells


def _check_formulas(file: InputFile, name: str) -> None:
    """Refuse formulas that were never computed, which the library would read as blanks or zeros."""
    from xml.etree.ElementTree import fromstring
    from zipfile import ZipFile

    with ZipFile(file.path) as archive:
        parts = {part.lower().replace("\\", "/"): part for part in archive.namelist()}  # their case does not count
        book = fromstring(archive.read(parts["xl/workbook.xml"]))
        [sheet] = [each for each in book.iterfind(".//{*}sheet") if each.get("name") == name]
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        links = fromstring(archive.read(parts["xl/_rels/workbook.xml.rels"]))
        target = next(each.get("Target", "") for each in links if each.get("Id") == link)
        xml = archive.read(parts["xl/" + target.lower().removeprefix("/").removeprefix("xl/")])
    cells = _FORMULA.findall(xml) if b"<f" in xml else []
    formulas = {
        (column + row).decode(): value or b"str" in kind for column, row, kind, formula, value in cells if formula
    }
    is_pending = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr"))
    if formulas and (not any(formulas.values()) or (is_pending and set(formulas.values()) == {b"0"})):
        raise InputError(
            f"{file.name}: the formulas in {listed(list(formulas), 3)} were never computed. "
            "Open the workbook in a spreadsheet program and save it, or write values instead."
        )


def _check_extent(file: InputFile) -> None:
    """Refuse a few cells that lie far apart. The library would allocate the whole rectangle around them."""
    from zipfile import ZipFile

    with ZipFile(file.path) as archive:
        for member in archive.namelist():
            found = _FILLED_CELL.findall(archive.read(member))
            width = max(map(_column_number, {column for column, _ in found}), default=0)
            last_row = max((int(row) for _, row in found), default=0)
            if width * last_row > FREE_CLAIM // 8 + 20 * len(found):
                raise InputError(
                    f"{file.name}: a sheet has only {len(found):,} cells, but they span {last_row:,} rows and "
                    f"{width:,} columns. Clear the cells that lie far outside the table."
                )


def _column_number(letters: bytes) -> int:
    return int(sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters.upper()))))
