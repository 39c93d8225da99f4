"""What is known of whole bags: their typed columns, their covariates, and the cutoffs after which rows do not count."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from milcli.data.arrays import Array, offsets_of
from milcli.data.dataset import Column, Dataset
from milcli.data.encoding import Feature
from milcli.data.instances import InFiles, InMemory
from milcli.errors import InputError, listed, quoted, warn
from milcli.io.cells import Texts, counted, texts
from milcli.io.features import Mixed, UnusableError, Verdicts
from milcli.io.labels import number_of
from milcli.io.layout import Reading
from milcli.io.numbers import is_unknown
from milcli.io.text_table import Field


def typed_values(field: Field, role: str | None, reading: Reading, order: str) -> Array:
    """Numbers, dates or text. Cutoffs that do not settle whether their day comes first have the data's `order`."""
    if role == "time":
        numbers = (
            number_of(cell, field.notation, where, role) for cell, where in zip(field.cells, field.places, strict=True)
        )
        return np.array([number or "nan" for number in numbers], float)
    if role == "cutoff":
        try:
            dates, _ = _mixed(field, reading, Feature("date", "date", spelling=order)).typed()
        except UnusableError as fault:
            where, holds, advice = fault.args
            raise InputError(f"{where}: the cutoff {quoted(field.name)} holds {holds}. {advice}.") from None
        assert isinstance(dates, Column)
        if np.isnat(dates.cells()).any():
            raise InputError(f"{field.places[np.isnat(dates.cells()).argmax()]}: the cutoff is missing. Fill it in.")
        return dates.cells()
    try:
        found, _ = _mixed(replace(field, kind=None), replace(reading, wanted=None)).typed()
    except (UnusableError, InputError):
        return texts("" if is_unknown(cell) else cell for cell in field.cells)
    return found.cells() if isinstance(found, Column) else found


def _mixed(field: Field, reading: Reading, wanted: Feature | None = None) -> Mixed:
    cells, kind = Texts.of(field.cells), wanted.kind if wanted else field.kind
    numbers, words = field.notation.read_texts(cells, lambda row: (field.places[row], field.name))
    if np.isinf(numbers).any():
        raise InputError(f"{field.places[np.isinf(numbers).argmax()]}: {quoted(field.name)} is infinite. Correct it.")
    name, spelling = (wanted.name, wanted.spelling) if wanted else (field.name, "")
    words, bags = words or Texts.repeated("", len(cells)), np.arange(len(cells))
    return Mixed(name, numbers, words, None, field.notation, field.places.__getitem__, bags, reading, kind, spelling)


def covariates_of(fields: Sequence[Field], bags: Dataset, reading: Reading, source: str) -> Dataset:
    """A dataset with one row for each of these bags. Its dates count from the cutoffs, or else from 1970."""
    wanted: Sequence[Feature | None] = [None] * len(fields)
    if reading.wanted and reading.wanted.covariates:
        wanted = reading.wanted.covariates.features
    columns = [_mixed(field, reading, feature) for field, feature in zip(fields, wanted, strict=True)]
    verdicts = Verdicts(reading, [field.name for field in fields], are_covariates=True)
    for position, cells in enumerate(columns):
        verdicts.judge(position, cells)
    verdicts.conclude(source)
    numbers = [each for each in verdicts.typed.values() if not isinstance(each, Column)]
    return Dataset(
        InMemory(np.array(numbers, float).reshape(-1, len(bags)).T),
        np.arange(len(bags) + 1),
        bags.ids,
        tuple(cells.name for cells in columns),
        columns={each.name: each for each in verdicts.typed.values() if isinstance(each, Column)},
        spellings=verdicts.spellings,
        table={"cutoff": np.zeros(len(bags), "M8[us]") if bags.cutoffs is None else bags.cutoffs},
        roles={"cutoff": "cutoff"},
        source=source,
    )


def before_cutoffs(dataset: Dataset, reading: Reading) -> Dataset:
    """Without the rows that have a date after their bag's cutoff, or no date at all."""
    dates = [column.cells() for column in dataset.columns.values() if column.kind == "date"]
    if dataset.cutoffs is None or not dates:
        if reading.layout.cutoff_column:
            lacking = "no feature holds dates" if dataset.cutoffs is not None else "there is no such column"
            raise InputError(
                f"{dataset.source}: --cutoff-column {quoted(reading.layout.cutoff_column)} cannot be used, "
                f"since {lacking}. Leave it out."
            )
        return replace(dataset, roles={role: name for role, name in dataset.roles.items() if role != "cutoff"})
    kept = np.fmax.reduce(dates) <= dataset.cutoffs.repeat(dataset.sizes)
    sizes = np.add.reduceat(kept, dataset.offsets[:-1], dtype=np.int64)
    vacant, late = sizes == 0, int((~kept).sum())
    if vacant.all() and (dataset.covariates is None or not reading.wanted):
        raise InputError(
            f"{dataset.source}: every row has a date after its bag's cutoff. Check the cutoffs, "
            "and drop any column of later dates with --ignore-column."
        )
    kept[dataset.offsets[:-1][vacant]] = True
    cut = _with_rows(dataset, np.flatnonzero(kept), np.maximum(sizes, 1), vacant)
    if dataset.covariates is not None or not vacant.any():
        return replace(cut, vacant=vacant if vacant.any() else None, late_rows=late)
    warn(
        f"{dataset.source}: left out {counted(vacant.sum(), 'bag')} with no row up to the cutoff: "
        f"{listed(list(dataset.ids[vacant]))}. A model with --covariates can score such bags."
    )
    return replace(cut.take(np.flatnonzero(~vacant)), late_rows=late)


def _with_rows(dataset: Dataset, rows: Array, sizes: Array, vacant: Array) -> Dataset:
    """With only these rows, of which the one of a vacant bag is made blank."""
    is_blank, values = vacant.repeat(sizes), dataset.instances
    blank = InMemory(np.full((1, values.shape[1]), np.nan, values.read(0, 1).dtype))
    instances = InFiles([values, blank], values.shape[1]).picked(np.where(is_blank, len(values), rows))
    columns = {}
    for name, column in dataset.columns.items():
        distinct = np.append(column.distinct, np.array(["NaT" if column.kind == "date" else ""], column.distinct.dtype))
        columns[name] = replace(
            column, distinct=distinct, codes=np.where(is_blank, len(column.distinct), column.codes[rows])
        )
    held = InMemory(instances.matrix()) if values.is_held else instances
    return replace(dataset, instances=held, offsets=offsets_of(sizes), columns=columns, **dataset.details_of(rows))
