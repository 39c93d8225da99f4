"""Dates in text: those that are read, and those that are only recognised."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np

from milcli.data.arrays import Array

DAY = 86_400e6  # microseconds, in which times are held; a float counts them exactly for centuries

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)(?:[T ](\d\d?)(:\d.*?))?(?: ?(?:UTC|GMT))?|(\d{4}-\d\d)")
_PLAIN = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]{1,6})?)?)?")
_TIME = r"(?:[T ,]+\d\d?[:.]\d\d.*)?"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_LAST = re.compile(rf"\d\d?([-/.]) ?\d\d?\1 ?(?:\d\d|\d{{4}}){_TIME}")
_OTHER = re.compile(
    rf"(?:[a-z]+,? )?(?:\d\d?(?:st|nd|rd|th|\.)?[- /]?{_MONTH}[- /,]*\d{{2,4}}|{_MONTH}[- /]\d\d?\w*,?[- /]\d{{2,4}}"
    rf"|{_MONTH}[- /]\d{{4}}|\d\d?[/.]\d{{4}}|\d{{4}}([-/.])\d\d?\1\d\d?|\d{{8}}T\d{{4,6}}Z?){_TIME}",
    re.IGNORECASE,
)


def times_of(words: Sequence[str]) -> Array:
    """The microseconds since 1970 of each date with the year first, and NaN for other words.

    A time without a zone counts as UTC.
    """
    if all(map(_PLAIN.fullmatch, filter(None, words))):
        with suppress(ValueError):
            return microseconds(np.array(words, "M8[us]"))
    return np.array(list(map(_time_of, words)), float)


def microseconds(dates: Array) -> Array:
    """From datetime64, with NaN for NaT."""
    times: Array = (dates.astype("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "us")
    return times


def _time_of(word: str) -> float | None:
    match = _YEAR_FIRST.fullmatch(word)
    if match is None:
        return None
    year, _, month, day, hour, rest, year_and_month = match.groups()
    iso = f"{year_and_month}-01" if year_and_month else f"{year}-{month:0>2}-{day:0>2}"
    try:
        moment = datetime.fromisoformat(f"{iso}T{hour:0>2}{rest.replace(' ', '')}" if hour else iso)
    except ValueError:
        return None
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / timedelta(microseconds=1)


def date_trouble(word: str) -> str | None:
    """Why a word that looks like a date was not read as one."""
    if _YEAR_LAST.fullmatch(word):
        return "a date in an ambiguous spelling, which may put the day or the month first"
    return "a date that is not a valid ISO one" if _OTHER.fullmatch(word) else None
