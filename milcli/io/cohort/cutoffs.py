"""With cutoffs, a bag is an id at a cutoff, and its rows are what was known by then."""

from dataclasses import replace

import numpy as np

from milcli.data.arrays import Array, date_ranges, offsets_of, segment_rows, texts
from milcli.data.dataset import Column, Dataset
from milcli.errors import InputError, quoted
from milcli.io.cells.numbers import is_unknown
from milcli.io.cohort.cohort import Cohort
from milcli.io.cohort.ids import IdIndex
from milcli.io.cohort.members import Members
from milcli.io.layout import Reading, cutoff_of


def by_cutoff(cohort: Cohort) -> Cohort:
    """Make one bag for each pair of an id and a cutoff.

    If a label table gives the cutoffs, it alone says which bags there are, and in what order. The data cannot say so,
    because an id may be in it only as a result of later events.
    """
    reading, side = cohort.reading, cohort.having("cutoff")
    if side and reading.layout.cutoff and reading.use_labels != "ignored":
        name = quoted(side.table.name(side.table.having("cutoff")[0]))
        raise InputError(f"{side.table.where}: {name} gives each label's cutoff, and so does --cutoff. Drop one.")
    if side is cohort.data and not reading.layout.cutoff:
        data, parents = _split(side, _for_every_row(side, _dates(cohort, side)))
        return replace(cohort, data=data, listed=cohort.listed and _repeated(cohort.listed, parents))
    if cohort.listed is None:
        return cohort
    listed = _with_bags_without_rows(cohort, cohort.listed)
    cutoffs = np.zeros(len(listed.owners), "M8[us]") if reading.layout.cutoff else _dates(cohort, listed)
    data = replace(cohort.data, ids=listed.ids)
    listed, parents = _split(listed, cutoffs)
    return replace(cohort, data=_repeated(data, parents), listed=listed)


def cutoffs_of(cohort: Cohort) -> Array:
    """Each bag's cutoff."""
    side, typed = cohort.having("cutoff"), cohort.reading.layout.cutoff
    if typed or side is None:
        return np.full(len(cohort.ids), cutoff_of(typed))
    cutoffs = side.value(side.cells(side.table.having("cutoff")[0]), _dates(cohort, side), "cutoff")
    if np.isnat(cutoffs).any():
        raise side.fault(int(np.isnat(cutoffs).argmax()), "has no cutoff. Fill it in.")
    return cutoffs


def as_known(dataset: Dataset, reading: Reading, is_listed: bool) -> Dataset:
    """Blank the dates after each cutoff, and make each id's bags a group. The late rows have already been removed.

    A bag with no row before its cutoff is trained on only if a label table lists it (`is_listed`). Without a table,
    the only such bags are those that got rows later, which would leak the future.
    """
    if reading.use_labels != "ignored" and not is_listed:
        dataset = dataset.where(~dataset.marked("empty"))
    assert dataset.cutoffs is not None
    cutoffs = dataset.cutoffs.repeat(dataset.sizes)
    columns = {name: _blank_after(cutoffs, column, reading) for name, column in dataset.columns.items()}
    covariates = dataset.covariates
    if covariates:
        known = {name: _blank_after(dataset.cutoffs, column, reading) for name, column in covariates.columns.items()}
        covariates = replace(covariates, columns=known)
    dataset = replace(dataset, columns=columns, covariates=covariates)
    if dataset.at_latest_cutoffs().all():
        return dataset
    groups = dataset.ids if dataset.groups is None else np.where(dataset.groups == "", dataset.ids, dataset.groups)
    return dataset.with_columns(group=groups, recurs=np.ones(len(dataset), bool))


def _blank_after(cutoffs: Array, column: Column, reading: Reading) -> Column:
    """Blank the dates after the cutoff, unless --keep-column says that they are known in advance, as due dates are."""
    if column.kind != "date" or reading.layout.keeps(column.name):
        return column
    codes = np.where(column.cells() > cutoffs, np.int32(len(column.distinct)), column.codes)
    return replace(column, distinct=np.append(column.distinct, np.datetime64("NaT")), codes=codes)


def _dates(cohort: Cohort, side: Members) -> Array:
    """Each row's cutoff. If these dates do not show whether the day comes first, the data's dates decide."""
    cells, format = side.cells(side.table.having("cutoff")[0]), cohort.reading.layout.date_format
    try:
        return cells.dates("", format)[0]
    except InputError:
        fields = cohort.data.table.fields
        return cells.dates(next((each.spelling for each in fields if each.role == "date"), ""), format)[0]


def _for_every_row(side: Members, cutoffs: Array) -> Array:
    """Copy a bag's only cutoff to those of its rows that give none."""
    earliest, latest = date_ranges(cutoffs, side.owners, len(side.ids))
    return np.where((earliest == latest)[side.owners], latest[side.owners], cutoffs)


def _with_bags_without_rows(cohort: Cohort, listed: Members) -> Members:
    table, reading = listed.table, cohort.reading
    if not len(listed.owners):
        raise InputError(f"{table.source}: none of its ids has a row in {cohort.data.table.source}. Check the ids.")
    keys = table.cells(table.having("bag")[0]).texts
    unmatched = [keys.distinct[code] for code in np.setdiff1d(keys.codes, keys.codes[listed.rows])]
    absent = [each for each in unmatched if not is_unknown(each)]
    index = IdIndex(absent)
    for bag in np.flatnonzero(listed.sizes == 0).tolist():
        cohort.refuse_near_miss(bag, index, table.source)
    if reading.use_labels == "required" and not table.having(*reading.outcomes):
        return listed
    return Members.listed_in(table, texts([*listed.ids, *absent]))


def _split(side: Members, cutoffs: Array) -> tuple[Members, Array]:
    """Make a bag for each pair of a bag and a cutoff, in the order of the rows. Also return each new bag's parent."""
    in_order = np.argsort(side.row_numbers, kind="stable")
    rows, owners = side.row_numbers[in_order], side.owners[in_order]
    distinct, codes = np.unique(cutoffs[in_order], return_inverse=True)
    _, firsts, pairs = np.unique(owners * np.int64(len(distinct)) + codes, return_index=True, return_inverse=True)
    parents = owners[np.sort(firsts)]
    return replace(side, ids=side.ids[parents], owners=np.argsort(np.argsort(firsts))[pairs], rows=rows), parents


def _repeated(side: Members, parents: Array) -> Members:
    """Give each new bag all the rows of its parent."""
    by_bag = side.row_numbers[np.argsort(side.owners, kind="stable")]
    owners = np.arange(len(parents)).repeat(side.sizes[parents])
    rows = by_bag[segment_rows(offsets_of(side.sizes), parents)]
    return replace(side, ids=side.ids[parents], owners=owners, rows=rows)
