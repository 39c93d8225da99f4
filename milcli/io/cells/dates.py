"""Text -> dates and durations. The whole column decides the order of day and month, and dateutil reads the rest."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

import numpy as np

from milcli.data.arrays import Array
from milcli.io.cells.arrow import Arrow, sort_of, values_of

DAY = 86_400e6  # microseconds, in which times are held
LATEST_SHORT_YEAR = 2035  # a year of two digits is in the hundred years up to this one

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\.?"
_DATE = re.compile(
    r"(?P<day>(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:"
    r"\d{4}([-/.])\d\d?\2\d\d?|\d{4}-(?:0[1-9]|1[0-2])|\d{8}(?=T)|\d\d?/\d{4}"
    r"|(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?)(?P=mark) ?(?P<year>\d\d|\d{4})"
    rf"|(?:\d\d?(?:st|nd|rd|th|\.)?|\d{{4}})[- /]?{_MONTH}[- /,]*\d{{2,4}}|{_MONTH}[- /]\d\d?\w*,?[- /]\d{{2,4}}"
    rf"|{_MONTH}[- /]'?(?P<only_year>\d\d|\d{{4}})"
    r"))(?:[T ,:]+(?P<time>\d\d?[:.]?\d\d.{0,30}?)(?: \([a-z ]+\))?)?",
    re.IGNORECASE,
)
_ZONES = {"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}  # hours ahead of UTC
_ZONES |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}  # CST, IST and BST are unclear
_SECONDS = {"weeks?|w": 604_800, "days?|d": 86_400, "hours?|hrs?|h": 3600, "min(?:ute)?s?|m": 60, "sec(?:ond)?s?|s": 1}
_DURATION = re.compile(
    r"(?!\d+m\Z|pt?\Z)(?:p|(?=-?\d))"  # by itself, 5m may be metres or millions
    + "".join(rf"(?:t?(-?\d+(?:\.\d+)?) ?(?:{unit}),? ?)?" for unit in _SECONDS)
    + r"(?:\+?(?:(\d+):)?(\d+):([0-5]\d(?:\.\d+)?))?",
    re.IGNORECASE,
)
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


def order_of(words: Sequence[str], saved: str) -> str | None:
    """The order of day and month, such as "day-first /". It is "" if it does not matter, and None if it is unclear.

    A model's `saved` order holds for all dates with its separator, so that no bag's dates depend on another's.
    """
    matches = [match for match in map(_DATE.fullmatch, words) if match and match["year"]]
    if not matches:
        return ""
    firsts, seconds, years = ({int(match[part]) for match in matches} for part in ("first", "second", "year"))
    mark = matches[0]["mark"]
    if saved.endswith(("first", mark)):
        return saved
    if max(years) <= 31 and max(seconds) <= 12 and len(firsts) < len(years):
        return None  # as in 24-03-25, the year may come first
    if max(firsts) > 12 or max(seconds) > 12:
        return f"{'day' if max(firsts) > 12 else 'month'}-first {mark}"
    return "" if all(int(match["first"]) == int(match["second"]) for match in matches) else None


def dates_of(words: Sequence[str], order: str = "", format: str | None = None) -> Array:
    """The words as datetime64, with NaT for a word that is not a valid date. A time without a zone counts as UTC."""
    is_day_first = order.startswith("day")

    @cache
    def parsed(text: str, day_first: bool = False) -> datetime:
        from dateutil.parser import parse

        return parse(text, default=datetime(2000, 1, 1), dayfirst=day_first, tzinfos=_offset)

    def moment(word: str) -> datetime | None:
        with suppress(ValueError, re.error):
            if format:
                found = datetime.strptime(word, format)
                return _in_its_century(found) if "%y" in format else found
        match = _DATE.fullmatch(word)
        if match is None or (format and match["year"]):
            return None
        with suppress(ValueError):
            return datetime.fromisoformat(word)
        with suppress(ValueError, OverflowError, KeyError):
            text = "1 " + match["day"] if match["only_year"] else match["day"]
            day = parsed(text, is_day_first and bool(match["year"]))
            if match["year"] and day.month != int(match["second" if is_day_first else "first"]):
                return None  # dateutil has swapped them
            clock = re.sub(r"^(\d\d?)\.(\d\d)", r"\1:\2", match["time"] or "0:00")
            clock = re.sub("(GMT|UTC) ?(?=[-+])", "", clock)  # dateutil would reverse the sign
            day = day if re.search(r"\d{4}", text) else _in_its_century(day)
            return datetime.combine(day, parsed(f"2000-01-01T{clock}").timetz())
        return None

    def in_utc(found: datetime | None) -> datetime | None:
        with suppress(ValueError, OverflowError):
            return found.astimezone(UTC).replace(tzinfo=None) if found and found.tzinfo else found
        return None

    return np.array([in_utc(moment(word)) for word in words], "M8[us]")


def _offset(zone: str | None, seconds: int | None) -> int:
    return seconds if seconds is not None else 3600 * _ZONES[zone or "UTC"]


def _in_its_century(day: datetime) -> datetime:
    return day.replace(year=LATEST_SHORT_YEAR - (LATEST_SHORT_YEAR - day.year) % 100)


def seconds_of(word: str) -> float | None:
    """The seconds of a duration such as `0 days 00:05:12`, `5:12`, `5m 12s` or `PT5M12S`. None for any other word."""
    match = _DURATION.fullmatch(word)
    units = *_SECONDS.values(), 3600, 60, 1
    return match and sum(float(count or 0) * unit for count, unit in zip(match.groups(), units, strict=True))


def written_dates(numbers: Array, format: str = "%Y%m%d") -> Array | None:
    """The dates that numbers such as 20240131 spell out. None if any number is not such a date."""
    distinct, codes = np.unique(numbers, return_inverse=True)
    known = distinct[~np.isnan(distinct)]
    width = len(datetime(2000, 10, 10).strftime(format))
    if not len(known) or (known % 1).any() or len(known) > 100_000:
        return None
    dates = dates_of([f"{number:0{width}.0f}" for number in distinct], format=format)
    in_range = (dates[: len(known)] > np.datetime64("1900")) & (dates[: len(known)] < np.datetime64("2100"))
    return dates[codes] if in_range.all() else None


def counted_dates(numbers: Array) -> Array | None:
    """The dates that a spreadsheet's days, or Unix time, stand for. None if the numbers are out of range."""
    for least, most, start, unit in _COUNTS.values():
        if least < np.fmin.reduce(numbers) <= np.fmax.reduce(numbers) < most:
            return np.datetime64(start, "us") + np.round(numbers.astype(float) * unit).astype("m8[us]")
    return None
