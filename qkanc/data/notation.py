"""Deciding what a raw column holds, and how it is written."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from qkanc.data.dates import (
    ORDERS,
    Order,
    is_season,
    orders_possible,
    parse_date,
    parse_period,
    parse_time,
)
from qkanc.data.numerals import NO_NUMBER, TRUTH, is_blank, marks_proved, parse_number, unit_of
from qkanc.data.options import ColumnFormat, Measure, ReadOptions
from qkanc.data.table import Column, Kind, Text

_CELLS_SAMPLED, _CELLS_JUDGED = 8191, 200
_FEW_LABELS, _FEW_UNITS = 12, 4
# A number with a control character in it is corrupt, so the cell is read as empty.
_DAMAGED = re.compile(r"[\x00-\x08\x0e-\x1b]")
_PADDED = re.compile(r"0\d+")
_CODE = re.compile(r"(?!YES|TRUE|FALSE)[A-Z]{2,5}")
_WHOLE, _SPACED = re.compile(r"(?m)^\s*-?\d{2,3}\s*$"), re.compile(r"\d \D|\d[.,]\d")
_UNEVEN_TIMES = re.compile(r"\d\d?:\d\d"), re.compile(r"\d:\d\d:\d\d")


@dataclass(frozen=True)
class Notation:
    """How a column is written.

    If several decimal `marks` or date `orders` are possible, all that suit a cell must agree on its
    value.
    """

    kind: Kind | None  # None where every cell is empty
    measure: Measure = "number"
    unit: str = ""  # as in 39.1 mm, or $12
    marks: tuple[str, ...] = (".",)
    is_mark_known: bool = False  # as opposed to assumed
    orders: tuple[Order, ...] = ()
    clash: str = ""  # what it holds, where the model needs something else
    empty: frozenset[str] = frozenset()  # the user's own words for an empty cell
    is_written: bool = True  # as opposed to stored as numbers
    blanks: frozenset[str] = frozenset()  # the usual words for an empty cell that occur
    has_words: bool = False  # too many words among the numbers to be typos, as in 1, 2, 3+
    has_codes: bool = False

    @property
    def settled(self) -> bool:
        """Whether the kind and the date order are decided, so that no more rows need be judged."""
        return self.kind is not None and len(self.orders) < 2

    @property
    def format(self) -> ColumnFormat:
        """The part of the notation that a model saves."""
        order = self.orders[0] if len(self.orders) == 1 else None
        mark = self.marks[0] if self.is_mark_known else None
        return ColumnFormat(self.measure, self.unit, mark, order)

    def readings(self, cell: str) -> dict[str, float]:
        """A cell's value under each decimal mark or date order that suits it. They should agree."""
        is_damaged = self.kind == "number" and _DAMAGED.search(cell)
        if is_damaged or is_blank(cell) or cell.strip() in self.empty:
            return {"": math.nan}
        found: dict[str, float | None]
        if self.measure == "date":
            found = {order: parse_date(cell, order) for order in self.orders or ORDERS}
            found[""] = parse_period(cell)
        elif self.measure == "time":
            found = {"": parse_time(cell)}
        elif self.unit and unit_of(cell) not in ("", self.unit):
            found = {}
        else:
            found = {mark: parse_number(_bare(cell, self.unit), mark) for mark in self.marks}
            found[""] = None if self.kind == "number" else TRUTH.get(cell.strip().casefold())
        return {key: number for key, number in found.items() if number is not None}


STORED_NUMBERS = Notation("number", is_written=False)
_STORED = {
    "b": Notation("text"),
    "M": replace(STORED_NUMBERS, measure="date"),
    "m": replace(STORED_NUMBERS, measure="time"),
}


def judge(
    raw: Column,
    options: ReadOptions,
    known: ColumnFormat | None,
    marks_nearby: Collection[str] = (),
) -> Notation:
    """Decide how a column is written: from the options, then its cells, then the `known` format.

    `marks_nearby` has the decimal marks that the rest of the file proves. If the file proves none
    but is separated by `;`, as files with decimal commas are, it has both marks.
    """
    if isinstance(raw, Text):
        found = _judge_text(raw, options, known or ColumnFormat(), marks_nearby)
    else:
        found = _STORED.get(raw.dtype.kind, STORED_NUMBERS)
    if known and {known.measure, found.measure} == {"date", "time"}:
        return replace(found, clash=f"{found.measure}s, but the model takes {known.measure}s")
    return found


def _judge_text(
    raw: Text, options: ReadOptions, known: ColumnFormat, nearby: Collection[str]
) -> Notation:
    empty = frozenset(options.empty)
    stripped = map(str.strip, raw.categories)
    blank = np.array([cell.casefold() in NO_NUMBER or cell in empty for cell in stripped], bool)
    blanks = frozenset(raw.categories[code].strip() for code in np.flatnonzero(blank))
    cells = _some_filled(raw, np.append(blank, True))
    found = replace(_holding(cells, raw.categories), empty=empty, blanks=blanks)
    if found.measure == "date":
        orders = (options.dates,) if options.dates else orders_possible(raw.categories)
        orders = tuple(each for each in orders if each != "ymd" or not options.as_format_1)
        if known.dates and known.dates in (orders or ORDERS):
            orders = (known.dates,)
        return replace(found, orders=orders)
    if options.as_format_1 and is_number(f"1{found.unit}"):
        found = replace(found, unit="")
    bare = [_bare(cell, found.unit) for cell in raw.categories] if found.unit else raw.categories
    numerals = bare if found.kind == "number" or found.unit else cells
    marks, is_known = _marks(numerals, options.decimal, known.decimal, nearby)
    return replace(found, unit=known.unit or found.unit, marks=marks, is_mark_known=is_known)


def _some_filled(raw: Text, is_empty: np.ndarray) -> list[str]:
    """A sample of non-empty cells from all over the column. `is_empty` is indexed by code."""
    codes = raw.codes
    if len(codes) > _CELLS_SAMPLED:
        codes = codes[np.linspace(0, len(codes) - 1, _CELLS_SAMPLED).astype(int)]
    if len(filled := codes[~is_empty[codes]]) < _CELLS_JUDGED:
        filled = raw.codes[~is_empty[raw.codes]]
    spread = np.linspace(0, len(filled) - 1, min(len(filled), _CELLS_JUDGED)).astype(int)
    return [raw.categories[code] for code in filled[spread].tolist()]


def _holding(cells: Sequence[str], distinct: Sequence[str]) -> Notation:
    """The notation that most cells have. A form that labels may also have needs 90% of them."""
    if not cells:
        return Notation(None)
    counts = Counter(cells)

    def passing(test: Callable[[str], object]) -> int:
        return sum(count for cell, count in counts.items() if test(cell))

    most, numbers = 0.9 * len(cells), passing(is_number)
    units = Counter(filter(None, map({cell: unit_of(cell) for cell in counts}.get, cells)))
    unit, count = units.most_common(1)[0] if units else ("", 0)
    if 2 * numbers > len(cells):
        kind: Kind = "text" if _are_padded_codes(cells) else "number"
        currency = next((each for each, _ in units.most_common() if is_number(f"1{each}")), "")
        return Notation(kind, unit=currency, has_words=len(cells) > numbers + 1)
    periods = passing(lambda cell: parse_period(cell) is not None)
    are_seasons = len(distinct) > 1 and all(map(is_season, cells))
    if (periods >= most and not are_seasons) or 2 * passing(is_date) > len(cells):
        return Notation("number", "date")
    # Beside 1:02:10, 59:30 may be minutes and seconds.
    is_uneven = all(any(map(form.fullmatch, cells)) for form in _UNEVEN_TIMES)
    if passing(lambda cell: parse_time(cell) is not None) >= most and not is_uneven:
        return Notation("number", "time")
    # Codes such as 1a and 1b vary in their letters, but have no space or decimals before them.
    is_mixed = len(units) <= _FEW_UNITS and passing(_SPACED.search) >= most
    if (units.total() if is_mixed else count) >= most:
        return Notation("number" if len(distinct) > _FEW_LABELS else "text", unit=unit)  # 4G, 5G
    return Notation("text", has_codes=are_codes(cells))


def _marks(
    cells: Sequence[str], given: str | None, known: str | None, nearby: Collection[str]
) -> tuple[tuple[str, ...], bool]:
    """The decimal marks that a column may have, and whether that is known or only assumed."""
    if proved := {given} if given else marks_proved(cells):
        return tuple(proved), True
    whole = "\n".join(cells)
    # Whoever writes 1.250 for a number under 2 does not write 980 without decimals.
    is_mixed = "." in whole and _WHOLE.search(whole)
    if len(nearby) == 1 and not (is_mixed and "." in nearby):
        return tuple(nearby), True
    if known and not (known == "." and nearby and "," in whole):
        return (known,), True
    is_open = nearby or "," in whole or is_mixed
    return (".", ",") if is_open else (".",), False


def are_codes(labels: Sequence[str]) -> bool:
    """Whether all labels are upper-case codes such as EU and APAC, so that NA is a label too."""
    return all(_CODE.fullmatch(label.strip()) for label in labels)


def _are_padded_codes(cells: Sequence[str]) -> bool:
    """Whether cells such as 01 are labels: they are few, or only their zeros tell them apart."""
    cells = [cell.strip() for cell in cells]
    if 20 * sum(bool(_PADDED.fullmatch(cell)) for cell in cells) < len(cells):
        return False
    labels, numbers = set(cells), {cell.lstrip("0") for cell in cells}
    is_few = len(labels) <= _FEW_LABELS and 2 * len(labels) <= len(cells)
    return all(map(str.isdigit, labels)) and (is_few or len(numbers) < len(labels))


def _bare(cell: str, unit: str) -> str:
    return (cell.rstrip().removesuffix(unit) or cell) if unit.strip("%") else cell


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark, or empty."""
    return parse_number(cell) is not None or parse_number(cell, ",") is not None


def is_date(cell: str) -> bool:
    """Whether a cell is a whole date in some order."""
    return any(parse_date(cell, order) is not None for order in ORDERS)
