"""Which date says when a row happened, and whether a date of the whole bag is its cutoff."""

import re
from collections.abc import Mapping

import numpy as np

from milcli.data.arrays import Array, date_ranges, first_rows
from milcli.data.dataset import Column
from milcli.errors import InputError, listed, quoted
from milcli.io.cells.arrow import Texts
from milcli.io.cohort.members import Members
from milcli.io.layout import Reading
from milcli.io.names import bare
from milcli.io.schema.bags import ids_of
from milcli.io.schema.evidence import could_be_ids
from milcli.io.schema.kinds import holds_dates
from milcli.io.schema.leaks import ID_NAME
from milcli.io.table import Table
from milcli.preprocessing.encoders.text import is_named_like_ids

NEARLY_ALL = 0.98
FEWEST_ROWS = 20  # for values that all differ to be ids
_NAMED_LIKE_CUTOFFS = re.compile(r"(snapshot|asof|prediction|scoring|reference|index)(date|time|dt|day|at)?")


def has_cutoffs(data: Table, table: Table | None, reading: Reading) -> bool:
    in_a_column = any(part.having("cutoff") for part in (data, table) if part)
    return bool(reading.layout.cutoff) or (in_a_column and reading.needs("cutoff"))


def find_row_ids(data: Table, reading: Reading) -> None:
    """Give the role `instance` to a column such as `trans_id`, which has a different value in each dated row."""
    ids = ids_of(data)
    is_dated = any(data.fields[column].kind == "date" for column in data.having("feature", "date"))
    if not is_dated or data.having("instance") or ids is None or len(data) < max(FEWEST_ROWS, len(ids.distinct) + 1):
        return
    for column in data.having("feature"):
        name, kind = data.name(column), data.fields[column].kind
        if (
            kind in ("number", "category")
            and (is_named_like_ids(name) or ID_NAME.search(name))
            and not reading.layout.keeps(name)
        ):
            cells = data.cells(column).texts
            if could_be_ids(cells) and len(cells.compacted().distinct) == len(data):
                data.give(column, "instance", "it names each row", is_guess=True)
                return


def settle_dates(data: Table, table: Table | None, columns: Mapping[str, Column], reading: Reading) -> None:
    """Give the role `date` to at most one column. Refuse cutoffs that no column can be compared with."""
    named, ids = data.having("date"), ids_of(data)
    if ids is None or (reading.schema and (named or not has_cutoffs(data, table, reading))):
        return
    dated = [column for column in data.having("feature") if data.fields[column].kind == "date"]
    dates = {column: columns[data.name(column)].cells() for column in named or dated}
    candidates = named or [column for column in dated if _dates_rows(dates[column], ids)]
    first = next((one for one in candidates if all(_leads(dates[one], dates[each]) for each in candidates)), None)
    for column in set(named) - {first}:
        data.give(column, "feature", "--date-column")
    if first is not None and not named:
        why = "it comes first in each row" if len(candidates) > 1 else "it is the only date that rows have of their own"
        data.give(first, "date", why, is_guess=len(dated) > 1)
    if table and reading.schema is None and candidates and not has_cutoffs(data, table, reading):
        _find_cutoffs(table, ids, dates[candidates[0] if first is None else first], reading)
    if first is None and has_cutoffs(data, table, reading):
        raise _ask_for_the_date(data, [data.name(column) for column in candidates or dated])


def _dates_rows(dates: Array, ids: Texts) -> bool:
    """Whether these may be the dates of the rows. Most rows must have one, and it must vary within a bag."""
    firsts = first_rows(ids.codes, len(ids.distinct))[ids.codes]
    is_further = firsts != np.arange(len(dates))
    varies = (dates.view(np.int64) != dates[firsts].view(np.int64)).any() or is_further.sum() < FEWEST_ROWS
    return bool(varies and np.isnat(dates).mean() < 0.5)


def _leads(one: Array, other: Array) -> bool:
    """Whether `other` comes soon after `one`, as a payment follows its invoice. A product's launch does not count."""
    if one is other:
        return True
    both = ~np.isnat(one) & ~np.isnat(other)
    if both.sum() < max(NEARLY_ALL * (~np.isnat(other)).sum(), 1):
        return False
    has_hours = (other[both] != other[both].astype("M8[D]")).any()
    lags = other[both] - (one[both] if has_hours else one[both].astype("M8[D]"))
    is_soon = np.median(lags) <= np.ptp(other[both]) / 2
    is_as_varied = 2 * len(np.unique(one.astype("M8[D]"))) >= len(np.unique(other.astype("M8[D]")))
    return bool((lags >= np.timedelta64(0)).mean() >= NEARLY_ALL and is_soon and is_as_varied)


def _find_cutoffs(table: Table, ids: Texts, dates: Array, reading: Reading) -> None:
    """Look for the cutoffs in the label table: a date that every bag has, and that falls among its rows' dates."""
    candidates = [
        column
        for column in table.having("unused")
        if not reading.layout.keeps(table.name(column))
        if holds_dates(table.cells(column), reading) or _NAMED_LIKE_CUTOFFS.fullmatch(bare(table.name(column)))
    ]
    if not candidates or not table.having("bag"):
        return
    listing = Members.listed_in(table, np.array(ids.distinct, object))
    earliest, latest = date_ranges(dates, ids.codes, len(ids.distinct))
    for column in sorted(candidates, key=lambda each: not _NAMED_LIKE_CUTOFFS.fullmatch(bare(table.name(each)))):
        name = table.name(column)
        try:
            own = listing.cells(column).dates("", reading.layout.date_format)[0]
        except InputError:
            continue
        if not len(own) or np.isnat(own).mean() > 1 - NEARLY_ALL or not (own < latest[listing.owners]).any():
            continue
        if (own > earliest[listing.owners]).mean() <= 0.5:
            continue
        if _NAMED_LIKE_CUTOFFS.fullmatch(bare(name)):
            table.give(column, "cutoff", "by its name, and since it falls among the rows' dates", is_guess=True)
            return
        raise InputError(
            f"{table.where}: {quoted(name)} falls among the dates of the rows. If later rows were not known when the "
            "prediction would be made, give --cutoff-column. If they were, give --keep-column.",
            ["--cutoff-column", name],
        )


def _ask_for_the_date(data: Table, names: list[str]) -> InputError:
    if len(names) > 1:
        cause = f"{listed(names)} could each say when a row happened"
    elif names:
        cause = f"it is not clear that {listed(names)} says when a row happened"
    else:
        cause = "no column holds dates"
    return InputError(
        f"{data.where}: the cutoff cannot be applied, since {cause}. Name the rows' date with --date-column, and do "
        "not ignore that column. If the rows have none, remove the cutoff.",
        ["--date-column", names[0] if names else "NAME"],
    )
