"""Dates as numbers of days, counted as spreadsheets count them."""

from datetime import date, datetime, time, timedelta

# With the spreadsheets' epoch, a date that was exported as a number keeps its meaning.
EPOCH = date(1899, 12, 30)
UNIT = "days since 30 December 1899"
FIRST_DAY, LAST_DAY = ((end - EPOCH).days for end in (date.min, date.max))
_MIDNIGHT = datetime.combine(EPOCH, time())


def days_of_iso(text: str) -> float | None:
    """The days of a date such as 2024-12-31 or 2024-12-31 23:00, or None if it is none."""
    try:
        return (datetime.fromisoformat(text) - _MIDNIGHT) / timedelta(days=1)
    except (ValueError, TypeError):  # the second is for a time zone
        return None


def iso_of_days(days: float) -> str:
    """The date, with its time to the minute unless that is midnight."""
    minutes = round(min(max(days, FIRST_DAY), LAST_DAY) * 1440)
    return (_MIDNIGHT + timedelta(minutes=minutes)).isoformat(" ", "minutes").removesuffix(" 00:00")
