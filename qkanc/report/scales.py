"""How values are written for a reader, and where an axis has its marks: numbers and dates."""

from collections.abc import Callable
from datetime import date, timedelta
from math import floor, log10
from typing import NamedTuple

from qkanc.base.days import EPOCH, FIRST_DAY, LAST_DAY, iso_of_days
from qkanc.report.svg import Span, Ticks, ticks

DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
# The days of the year are those of a leap year.
_NEW_YEAR, YEAR_DAYS = date(2000, 1, 1), 366


class Scale(NamedTuple):
    spell: Callable[[float], str]
    ticks: Callable[[Span, int], Ticks]


def amount(value: float, digits: int = 3, signed: bool = False) -> str:
    """A number rounded to some significant digits, with separators, and seldom an exponent."""
    rounded = float(f"{abs(value):.{digits}g}")
    words = f"{rounded:g}"
    if 1e-4 <= rounded < 1e15:
        words = f"{rounded:,.{max(digits - 1 - floor(log10(rounded)), 0)}f}"
        words = words.rstrip("0").rstrip(".") if "." in words else words
    return ("−" if value < 0 else "+" if signed and value else "") + words


def quoted(label: str) -> str:
    """A class in a sentence, where a bare one could be read as one of its words."""
    return f'"{label}"'


def _number(value: float) -> str:
    """A value of an input. A whole one, such as a year, is not rounded."""
    if 1000 <= abs(value) < 1e15:
        return f"{value:{',' * (abs(value) >= 10_000)}.0f}".replace("-", "−")
    return amount(value, 6)


def _month(day: date) -> str:
    return _MONTHS.split()[day.month - 1]


def _clock(hours: float) -> str:
    return "{:02}:{:02}".format(*divmod(round(hours * 60), 60))


def _day(days: float) -> date:
    return EPOCH + timedelta(min(max(floor(days), FIRST_DAY), LAST_DAY))


def _date(days: float) -> str:
    day = _day(days)
    return f"{day.day} {_month(day)} {day.year}{iso_of_days(days)[10:]}"


def _day_of_year(days: float) -> str:
    day = _NEW_YEAR + timedelta(floor(days))
    return f"{day.day} {_month(day)}"


def _date_ticks(span: Span, most: int) -> Ticks:
    first, last = map(_day, span)
    if span[1] - span[0] < 2:
        return [(at, iso_of_days(at)[5:]) for at in span]
    if span[1] - span[0] < 62:
        days = range(floor(span[0]) + 1, floor(span[1]) + 1, int(span[1] - span[0]) // most + 1)
        return [(at, f"{_day(at).day} {_month(_day(at))}") for at in days]
    months = range(first.year * 12 + first.month, last.year * 12 + last.month)
    steps = (1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 12_000)
    step = next((each for each in steps if len(months) / each <= most), steps[-1])
    starts = [date(each // 12, each % 12 + 1, 1) for each in months if not each % step]
    return [((day - EPOCH).days, f"{f'{_month(day)} ' * (step < 12)}{day.year}") for day in starts]


def _cycle(spell: Callable[[float], str], marks: Ticks) -> Scale:
    return Scale(spell, lambda span, _: [each for each in marks if span[0] <= each[0] <= span[1]])


_FIRSTS = [_NEW_YEAR.replace(month=month) for month in range(1, 13)]
SCALES = {
    "number": Scale(_number, ticks),
    "date": Scale(_date, _date_ticks),
    "day": _cycle(_clock, [(hour, _clock(hour)) for hour in range(0, 24, 4)]),
    "week": _cycle(
        lambda days: f"{DAY_NAMES[int(days) % 7]} {_clock(days % 1 * 24)}",
        [(at, name[:3]) for at, name in enumerate(DAY_NAMES)],
    ),
    "year": _cycle(_day_of_year, [((day - _NEW_YEAR).days, _month(day)) for day in _FIRSTS]),
}
