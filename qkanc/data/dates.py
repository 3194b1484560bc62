"""Dates and times in their common spellings, as days since 1 January 1970."""

import re
from collections.abc import Iterable
from datetime import date
from typing import Literal

Order = Literal["day first", "month first"]
ORDERS: tuple[Order, ...] = ("day first", "month first")

MICROSECONDS_A_DAY = 86_400_000_000
_EPOCH = date(1970, 1, 1).toordinal()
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


def parse_date(cell: str, order: Order) -> float | None:
    """The days in a cell, or None if it is no date. `order` settles 01/02/2024."""
    match = _DATE.fullmatch(cell.strip().casefold())
    if not match:
        return None
    first, second, third = match["first"], match["second"], match["third"]
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, third
    elif first.isalpha() or (second.isdigit() and order == "month first"):
        year, month, day = third, first, second
    else:
        year, month, day = third, second, first
    if len(year) not in (2, 4) or (match["gap"] == " " and (month + day).isdigit()):
        return None
    century = 0 if len(year) == 4 else 1900 if int(year) > 68 else 2000
    try:
        days = date(century + int(year), _MONTHS.get(month) or int(month), int(day)).toordinal()
    except ValueError:
        return None
    # Divided as a frame's timestamps are, so that both give the same bits.
    return float((days - _EPOCH) * MICROSECONDS_A_DAY + _microseconds(match)) / MICROSECONDS_A_DAY


def _microseconds(match: re.Match[str]) -> int:
    hour = int(match["hour"] or 0)
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "pm")
    zone = 60 * int(match["hours"] or 0) + int(match["minutes"] or 0)
    minutes = 60 * hour + int(match["minute"] or 0) + (zone if match["sign"] == "-" else -zone)
    return 60_000_000 * minutes + round(1e6 * float((match["seconds"] or "0").replace(",", ".")))


def orders_possible(cells: Iterable[str]) -> tuple[Order, ...]:
    """The order that the first telling date needs, or both where no date tells."""
    for cell in cells:
        if cell[:4].isdigit() and parse_date(cell, ORDERS[0]) is not None:
            return ORDERS[:1]  # the year comes first, so either will do
        fitting = tuple(order for order in ORDERS if parse_date(cell, order) is not None)
        if len(fitting) == 1:
            return fitting
    return ORDERS
