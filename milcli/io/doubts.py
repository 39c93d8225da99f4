"""Warnings of features that are read as numbers, but whose names and values suggest ids or calendar dates."""

import re

import numpy as np

from milcli.data.arrays import Array
from milcli.errors import listed, warn
from milcli.io.rows import Rows

_ID = re.compile(r"(?i:(?:\A|[-_. ])id)\Z|[a-z]I[dD]\Z")
_DATE = re.compile(r"(?i:(?:\A|[-_. ])(?:date|datetime|timestamp)(?:\Z|[-_. ]))|[a-z]Date\Z")
_EARLIEST_DATE = 20_000  # 1954 as a spreadsheet counts days; 20240131 and seconds since 1970 are far above it
_ENOUGH_IDS = 20


def warn_of_disguises(rows: Rows) -> None:
    """Judged on the first rows of the data."""
    if not isinstance(rows.values, np.ndarray):
        return
    ids, dates = [], []
    for column, name in enumerate(rows.features.names or ()):
        if column in rows.features.kinds or column in rows.words:
            continue
        if _ID.search(name) and _look_like_ids(rows.values[:, column]):
            ids.append(name)
        elif _DATE.search(name) and _look_like_dates(rows.values[:, column]):
            dates.append(name)
    if ids:
        warn(
            f"{rows.source}: the numbers in {listed(ids)} look like ids, but are used as a feature. "
            "Give the column a role, such as --instance-column, or drop it with --ignore-column."
        )
    if dates:
        warn(
            f"{rows.source}: the numbers in {listed(dates)} look like calendar dates, from which a model learns "
            "nothing that holds next month. Write dates as 2024-01-31, or drop the column with --ignore-column."
        )


def _look_like_ids(values: Array) -> bool:
    return bool((values == np.round(values)).all()) and len(np.unique(values)) >= _ENOUGH_IDS


def _look_like_dates(values: Array) -> bool:
    known = values[~np.isnan(values)]
    return len(known) > 0 and float(known.min()) > _EARLIEST_DATE
