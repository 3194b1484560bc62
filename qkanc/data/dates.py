"""Parses dates and times into a number of days, counted as spreadsheets count them."""

import re
from collections.abc import Iterable
from datetime import date, timedelta
from typing import Literal

import numpy as np

from qkanc.base.days import EPOCH

Order = Literal["dmy", "mdy", "ymd"]
ORDERS: tuple[Order, ...] = ("dmy", "mdy", "ymd")

_MICROSECONDS_A_DAY = 86_400_000_000
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, None)
}
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<gap>[-/. ]|\. )"
    r"(?P<second>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/. ]|[.,] )(?P<third>\d{1,4})"
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<seconds>[0-6]\d(?:[.,]\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt|(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?)?"
)
_NEEDS_ORDER = re.compile(r"\s*\d\d?[-/.] ?\d\d?[-/.] ?\d")
_SAS = re.compile(r"^(\d\d?)([a-z]{3})(\d{4}|\d\d):?")
_YEAR = r"(?P<year>(?:1[6-9]|2[01])\d\d)"
_PERIODS = (
    re.compile(_YEAR + r"(?:[-/m](?P<month>\d\d|[a-z]{3})|[- ]?q(?P<quarter>[1-4]))"),
    re.compile(r"(?:(?P<month>\d\d?(?=[-/])|[a-z]{3,9})|q(?P<quarter>[1-4]))[-/ ]?" + _YEAR),
)
_TIMES = (
    re.compile(
        r"(?:(?P<days>-?\d+) days?,? ?\+?|(?P<minus>-))?(?:(?P<hour>\d{1,5}):(?P<minute>[0-5]\d)"
        r"(?::(?P<seconds>[0-5]\d(?:[.,]\d+)?))? ?(?P<half>[ap]m)?)?(?<=[\dmsy])"
    ),
    re.compile(  # as ISO 8601 has a duration
        r"(?P<minus>-)?p(?:(?P<days>\d+)d)?"
        r"(?:t(?:(?P<hour>\d+)h)?(?:(?P<minute>\d+)m)?(?:(?P<seconds>\d+(?:\.\d+)?)s)?)?(?<=[dhms])"
    ),
)
_ISO = re.compile(r"[1-9]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?Z?)?|NaT", re.ASCII)


def parse_date(cell: str, order: Order) -> float | None:
    """A date as days since the epoch, or None if it is no date. `order` settles 01/02/2024."""
    match = _DATE.fullmatch(_SAS.sub(r"\1 \2 \3 ", cell.casefold().strip()).strip())
    if not match:
        return None
    first, second, third = match["first"], match["second"], match["third"]
    if (first.isdigit() and len(first) == 4) or (order == "ymd" and (first + second).isdigit()):
        year, month, day = first, second, third
    elif first.isalpha() or (second.isdigit() and order == "mdy"):
        year, month, day = third, first, second
    else:
        year, month, day = third, second, first
    if len(year) not in (2, 4) or len(day) > 2 or (match["gap"] == " " and (month + day).isdigit()):
        return None
    century = 0 if len(year) == 4 else 1900 if int(year) > 68 else 2000
    try:
        since = date(century + int(year), _MONTHS.get(month) or int(month), int(day)) - EPOCH
    except ValueError:
        return None
    # The same division as in `days_of`, so that text and timestamps give identical floats.
    return float(since.days * _MICROSECONDS_A_DAY + _microseconds(match)) / _MICROSECONDS_A_DAY


def parse_period(cell: str) -> float | None:
    """The first day of a month or a quarter, such as 2024-01, Jan 2024 or 2024Q1."""
    for match in filter(None, (form.fullmatch(cell.strip().casefold()) for form in _PERIODS)):
        month = match["month"] or 3 * int(match["quarter"]) - 2
        return parse_date(f"{match['year']}-{month}-01", "ymd")
    return None


def is_season(cell: str) -> bool:
    """Whether a cell such as 2008-09 may name two years, and not a month."""
    match = re.fullmatch(r"\d\d(\d\d)[-/](\d\d)", cell.strip())
    return match is not None and (int(match[1]) + 1) % 100 == int(match[2])


def parse_time(cell: str) -> float | None:
    """The days in a time of day or a duration, such as 08:30, 2 days 01:00:00 or PT90M."""
    for match in filter(None, (form.fullmatch(cell.strip().casefold()) for form in _TIMES)):
        ticks = int(match["days"] or 0) * _MICROSECONDS_A_DAY + _microseconds(match)
        return float(-ticks if match["minus"] else ticks) / _MICROSECONDS_A_DAY
    return None


def days_of(times: np.ndarray) -> np.ndarray:
    """An array of times or durations, in days."""
    if times.dtype.kind == "M":
        times = times.astype("M8[us]") - np.datetime64(EPOCH)
    ticks = times.astype("m8[us]").view(np.int64)
    return np.where(np.isnat(times), np.nan, ticks / _MICROSECONDS_A_DAY)


def iso_days(cells: list[str]) -> np.ndarray:
    """Parse ISO dates, such as 2024-12-31 23:59:59 or NaT, to days. Others raise ValueError."""
    if not all(map(_ISO.fullmatch, cells)):
        raise ValueError("NumPy would misread these")
    return days_of(np.array([cell.removesuffix("Z") for cell in cells], "M8[us]"))


def _microseconds(match: re.Match[str]) -> int:
    parts = match.groupdict()
    hour = int(parts["hour"] or 0)
    if half := parts.get("half"):
        hour = hour % 12 + 12 * (half == "pm")
    zone = 60 * int(parts.get("hours") or 0) + int(parts.get("minutes") or 0)
    minutes = 60 * hour + int(parts["minute"] or 0) + (zone if parts.get("sign") == "-" else -zone)
    return 60_000_000 * minutes + round(1e6 * float((parts["seconds"] or "0").replace(",", ".")))


def orders_possible(cells: Iterable[str]) -> tuple[Order, ...]:
    """The orders of day, month and year that suit these dates; empty if none depends on order."""
    left: tuple[Order, ...] = ()
    cells = list(filter(_NEEDS_ORDER.match, cells))
    for cell in cells:
        # A date written with points, such as 01.02.24, never starts with a two-digit year.
        tried = left or ORDERS[: 2 if "." in cell[:3] else 3]
        left = tuple(order for order in tried if parse_date(cell, order) is not None) or left
        if len(left) == 1:
            return left
    # In 31/01/24, …, 01/02/24, a year that came first would change more often than the day.
    fields = [re.split(r"\D+", cell.strip()) for cell in cells]
    firsts, lasts = {each[0] for each in fields}, {each[2] for each in fields}
    return tuple(order for order in left if order != "ymd" or len(firsts) <= 2 * len(lasts))


def spell_date(days: float) -> str:
    return f"{EPOCH + timedelta(days):%d %B %Y}".lstrip("0")
