"""What a feature holds: numbers, dates, categories, text or molecules."""

import re

import numpy as np

from milcli.data.arrays import texts
from milcli.data.dataset import Column
from milcli.errors import InputError, quoted
from milcli.io.cells.column import Cells
from milcli.io.cells.dates import counted_dates, dates_of, looks_like_a_date, seconds_of, written_dates
from milcli.io.cells.numbers import is_currency, is_text, split_amount
from milcli.io.layout import Reading
from milcli.io.names import items_of, named
from milcli.io.schema.draft import AS_WRITTEN
from milcli.io.schema.evidence import agreement
from milcli.io.table import Table
from milcli.preprocessing import encoders

SAMPLE = 1000  # different cells, or rows
_NAMED_LIKE_DATES = re.compile(r"(?i:(\A|(?<!to)[-_. ])(date|datetime|timestamp|dob)|_at)\Z|(?<![Tt]o)(?<=[a-z])Date\Z")


def find_kinds(data: Table, table: Table | None, reading: Reading) -> list[InputError]:
    _leave_out_what_describes_molecules(data, reading)
    head = data.values.read(0, 1) if data.slots and not data.values.sparse else None
    questions = []
    for part in filter(None, (data, table)):
        for column in part.having("feature", "covariate"):
            field = part.fields[column]
            kind, why = kind_of(part, column, reading), field.why
            if kind == "number" and field.kind != "number" and not reading.layout.keeps(field.name):
                first = np.nan if head is None or column in part.special else head[0, part.slots[column]]
                if _spells_dates(part, column, float(first), reading.layout.date_format):
                    kind, why = "date", why or "its numbers spell dates"
                elif _NAMED_LIKE_DATES.search(field.name):
                    questions += _ask_about_counted_dates(part, column)
            part.fields[column] = field._replace(kind=kind, why=why, is_guess=why != field.why)
    return questions


def kind_of(table: Table, column: int, reading: Reading) -> str:
    """The column's kind, as the file, a flag or the model declares it, or else as its cells show it."""
    field = table.fields[column]
    if field.kind not in ("", AS_WRITTEN):
        return field.kind
    if column not in table.special:
        return "number"
    if named(field.name, items_of(reading.layout.category_column, [field.name])):
        return "category"
    cells = table.special[column]
    if holds_dates(cells, reading):
        return "date"
    if _holds_numbers(cells):
        return "number"
    if reading.layout.keeps(field.name) and len(cells.words.distinct) > 1:
        return "category"
    return encoders.kind_of(Column(field.name, "category", texts(cells.words.distinct), cells.words.codes))


def holds_dates(cells: Cells, reading: Reading) -> bool:
    sample, format = cells.filled_words[:SAMPLE], reading.layout.date_format
    if cells.parsed is not None and cells.parsed.dtype.kind == "M":
        return True
    if format and sample and not np.isnat(dates_of(sample[:1], format=format)).any():
        return True
    return 2 * sum(map(looks_like_a_date, sample)) >= len(sample) > 0


def _holds_numbers(cells: Cells) -> bool:
    """Whether the column is mainly numbers. A few words among them are refused later, and not made categories."""
    is_word = cells.words.where(is_text)
    words = [word for word in cells.filled_words[: 10 * SAMPLE] if is_text(word)]
    amounts = [amount for amount in map(split_amount, words[:SAMPLE]) if amount]
    if None not in map(seconds_of, words[:SAMPLE]):
        return True
    if len(amounts) == len(words[:SAMPLE]) and words != ["-"]:
        units, digits = {amount.unit for amount in amounts}, [amount.digits for amount in amounts]
        has_a_unit = len(words) > 10 and len(units) == 1 and all(word[0].isdigit() for word in words)
        if has_a_unit or all(unit in ("", "%") or is_currency(unit, digits) for unit in units):
            return True
    if sum(bool(re.fullmatch(r"[A-Z]+\d[\w.]*", word)) for word in words) > 1:  # codes, such as V45 among 250.00
        return False
    is_number = cells.texts.where(lambda cell: cell and not is_text(cell) and cell[-1].isdigit())
    return bool(is_number.sum() >= is_word.sum() or len(np.unique(cells.texts.codes[is_number])) > len(words))


def _spells_dates(table: Table, column: int, first: float, format: str | None) -> bool:
    """Whether the numbers are dates, as 20240131 or in `format`. A small `first` number rules that out quickly."""
    if first < (10_000 if format else 19e6):
        return False
    numbers = _numbers(table, column)
    return any(written_dates(numbers, each) is not None for each in (format, "%Y%m%d") if each)


def _numbers(table: Table, column: int) -> np.ndarray:
    try:
        return table.cells(column).numbers()[0]
    except InputError:  # which is raised again when the feature is read
        return np.full(1, np.nan)


def _ask_about_counted_dates(table: Table, column: int) -> list[InputError]:
    numbers, name = _numbers(table, column), table.name(column)
    if counted_dates(numbers) is None or (np.nanmax(numbers) < 1e8 and np.nan_to_num(numbers % 1).any()):
        return []
    message = (
        f"{table.where}: the numbers in {quoted(name)} may be dates, as a spreadsheet's days or Unix time. If so, give "
        "--date-column; if they are amounts, give --keep-column."
    )
    return [InputError(message, ["--date-column", name])]


def _leave_out_what_describes_molecules(data: Table, reading: Reading) -> None:
    """Leave out the columns beside a bag's one SMILES. Most of them measure the outcome, or are computed from it."""
    features = data.having("feature")
    smiles = next((column for column in features if kind_of(data, column, reading) == "smiles"), None)
    if smiles is None or len(features) == 1:
        return
    ids = next((data.cells(column).texts for column in data.having("bag")), data.ids)
    if ids is not None and np.median(np.bincount(ids.codes)) > 1:
        labels = [data.cells(column).texts for column in data.having("label")]
        if all(agreement(ids, each) == 1 for each in labels):
            return  # the rows are instances, such as conformers
    layout = reading.layout
    asked_for = items_of(layout.text_column + layout.smiles_column + layout.category_column, data.names)
    for column in features:
        if column != smiles and not layout.keeps(data.name(column)) and not named(data.name(column), asked_for):
            data.give(column, "unused", "beside SMILES, only --keep-column makes a feature", is_guess=True)
