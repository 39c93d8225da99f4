"""Text -> dates. dateutil reads them, once the column has shown whether its day or its month comes first."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

import numpy as np

from milcli.data.arrays import Array
from milcli.io.cells import Arrow, sort_of, values_of

DAY = 86_400e6  # microseconds, in which times are held

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_DATE = re.compile(
    r"(?P<day>(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:"
    r"\d{4}([-/.])\d\d?\2\d\d?|\d{4}-(?:0[1-9]|1[0-2])|\d{8}(?=T)|\d\d?/\d{4}"
    r"|(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?)(?P=mark) ?(?P<year>\d\d|\d{4})"
    rf"|(?:\d\d?(?:st|nd|rd|th|\.)?|\d{{4}})[- /]?{_MONTH}[- /,]*\d{{2,4}}|{_MONTH}[- /]\d\d?\w*,?[- /]\d{{2,4}}"
    rf"|{_MONTH}[- /]'?(?P<only_year>\d\d|\d{{4}})"
    r"))(?:[T ,:]+(?P<time>\d\d?[:.]?\d\d.{0,30}))?",
    re.IGNORECASE,
)
_NAMED_LIKE_DATES = re.compile(r"(?i:(?:\A|[-_. ])(?:date|datetime|timestamp|day|dob)(?:\Z|[-_. ])|_at\Z)|[a-z]Date\Z")
_COUNTS = {  # how programs count time: the range of such numbers, their start, and their unit in microseconds
    "spreadsheet days": (20_000, 80_000, "1899-12-30", DAY),
    "unix seconds": (1e8, 5e9, "1970-01-01", 1e6),
    "unix milliseconds": (1e11, 5e12, "1970-01-01", 1e3),
}


def looks_like_a_date(word: str) -> bool:
    return bool(_DATE.fullmatch(word))


def evident_dates(array: Arrow) -> Array | None:
    """A column of typed dates, or of nothing but ISO dates, as datetime64."""
    if sort_of(array) == "text" and looks_like_a_date(array[0].as_py() or ""):
        import pyarrow as pa

        for zone in (None, "UTC"):
            with suppress(ValueError):
                return values_of(array.cast("large_string").cast(pa.timestamp("us", zone)))
    return values_of(array) if sort_of(array) == "date" else None


def order_of(words: Sequence[str], remembered: str) -> str | None:
    """One of day-first and month-first; "" if it does not matter; or None if the words leave it open."""
    matches = [match for match in map(_DATE.fullmatch, words) if match and match["year"]]
    firsts, seconds, years = ({int(match[part]) for match in matches} for part in ("first", "second", "year"))
    if not matches:
        return ""
    if not remembered and max(years) <= 31 and max(seconds) <= 12 and len(firsts) < len(years):
        return None  # as in 24-03-25, the year may come first
    if max(firsts) > 12 or max(seconds) > 12:
        return "day-first" if max(firsts) > 12 else "month-first"
    if remembered in ("day-first", "month-first"):
        return remembered
    return "" if all(int(match["first"]) == int(match["second"]) for match in matches) else None


def dates_of(words: Sequence[str], order: str = "", format: str | None = None) -> Array:
    """As datetime64, with NaT for a word that is no valid date. A time without a zone counts as UTC."""

    @cache
    def parsed(text: str, day_first: bool = False) -> datetime:
        from dateutil.parser import parse

        return parse(text, default=datetime(2000, 1, 1), dayfirst=day_first, tzinfos=lambda _, at: at or 0)

    def moment(word: str) -> datetime | None:
        with suppress(ValueError, re.error):
            if format:
                return datetime.strptime(word, format)
        match = _DATE.fullmatch(word)
        if match is None or (format and match["year"]):
            return None
        with suppress(ValueError):
            return datetime.fromisoformat(word)
        with suppress(ValueError, OverflowError):
            day = parsed("1 " * bool(match["only_year"]) + match["day"], order == "day-first" and bool(match["year"]))
            if match["year"] and day.month != int(match["second" if order == "day-first" else "first"]):
                return None  # dateutil has swapped them
            clock = re.sub(r"^(\d\d?)\.(\d\d)", r"\1:\2", match["time"] or "0:00")
            return datetime.combine(day, parsed(f"2000-01-01T{clock}").timetz())
        return None

    def in_utc(found: datetime | None) -> datetime | None:
        with suppress(ValueError, OverflowError):
            return found.astimezone(UTC).replace(tzinfo=None) if found and found.tzinfo else found
        return None

    return np.array([in_utc(moment(word)) for word in words], "M8[us]")


def is_named_like_dates(name: str) -> bool:
    return bool(_NAMED_LIKE_DATES.search(name))


def counted_dates(numbers: Array, format: str | None) -> Array | None:
    """The dates that numbers stand for: 20240131, a spreadsheet's days, or Unix time. None if they are no such."""
    distinct, codes = np.unique(numbers, return_inverse=True)
    known = distinct[~np.isnan(distinct)]
    for form in filter(None, [format, "%Y%m%d"] if len(known) and (known % 1 == 0).all() else []):
        width = len(datetime(2000, 10, 10).strftime(form))
        dates = dates_of([f"{number:0{width}.0f}" for number in distinct], format=form)
        if (dates[: len(known)] > np.datetime64("1900")).all():
            return np.asarray(dates[codes])
    for least, most, start, unit in _COUNTS.values():
        if len(known) and least < known[0] <= known[-1] < most:
            return np.asarray(np.datetime64(start, "us") + np.round(numbers.astype(float) * unit).astype("m8[us]"))
    return None
