"""Deciding what a column holds, and reading its cells as numbers or as text.

A raw column is a Text of cells as they were written, or an array of numbers, truths or times.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from unicodedata import normalize

import numpy as np

from qkanc.base.errors import InputError, Place
from qkanc.data.dates import ORDERS, Order, days_of, iso_days, orders_possible, parse_date
from qkanc.data.numerals import EMPTY, NO_NUMBER, TRUTH, is_blank, marks_proved, parse_number, spell
from qkanc.data.rows import look_up, relabel
from qkanc.data.table import Column, Kind, Text

_CELLS_SAMPLED, _CELLS_JUDGED = 8191, 200
_FEW_LABELS = 12
# Nobody types a control character into a number: its digits are lost, so the cell is empty.
_DAMAGED = re.compile(r"[\x00-\x08\x0e-\x1b]")
_PADDED = re.compile(r"0\d+")
_CODE = re.compile(r"(?!YES|TRUE|FALSE)[A-Z]{2,5}")
_WITH_UNIT = re.compile(r"\s*[-+]?\d[\d.,]*\s?((?:[^\W\d]|°)[^\s\d]{0,9})\s*")


@dataclass(frozen=True)
class Notation:
    """How a column is written. Where two marks or orders remain, a cell must suit both alike."""

    kind: Kind | None  # None where every cell is empty
    marks: tuple[str, ...] = (".",)
    orders: tuple[Order, ...] = ORDERS
    dated: bool = False
    unit: str = ""  # follows the numbers, as in 39.1 mm
    is_written: bool = True  # as opposed to stored as numbers
    blanks: frozenset[str] = frozenset()  # the words for an empty cell that occur
    has_words: bool = False  # too many among the numbers to be slips, as in 1, 2, 3+
    has_codes: bool = False

    @property
    def settled(self) -> bool:
        """Whether further rows have nothing to add."""
        return self.kind is not None and not (self.dated and len(self.orders) > 1)

    def readings(self, cell: str) -> set[float]:
        """The numbers that a cell may mean: one, if all is well."""
        if is_blank(cell) or (self.kind == "number" and _DAMAGED.search(cell)):
            return {math.nan}
        if self.dated:
            found = {parse_date(cell, order) for order in self.orders}
        else:
            found = {parse_number(_bare(cell, self.unit), mark) for mark in self.marks}
            if self.kind != "number":
                found.add(TRUTH.get(cell.strip().casefold()))
        return {number for number in found if number is not None}


STORED_NUMBERS = Notation("number", is_written=False)


def judge(raw: Column, marks_nearby: Collection[str] = ()) -> Notation:
    """How most cells of a column are written. `marks_nearby` tells of the rest of its file."""
    if not isinstance(raw, Text):
        return Notation("text") if raw.dtype.kind == "b" else STORED_NUMBERS
    blank = np.array(list(map(is_blank, raw.categories)), bool)
    blanks = frozenset(raw.categories[code].strip() for code in np.flatnonzero(blank))
    codes = raw.codes
    if len(codes) > _CELLS_SAMPLED:
        codes = codes[np.linspace(0, len(codes) - 1, _CELLS_SAMPLED).astype(int)]
    is_empty = np.append(blank, True)
    if len(filled := codes[~is_empty[codes]]) < _CELLS_JUDGED:
        filled = raw.codes[~is_empty[raw.codes]]
    if not len(filled):
        return Notation(None, blanks=blanks)
    spread = np.linspace(0, len(filled) - 1, min(len(filled), _CELLS_JUDGED)).astype(int)
    cells = [raw.categories[code] for code in filled[spread].tolist()]
    return replace(_judge_filled(raw, cells, marks_nearby), blanks=blanks)


def _judge_filled(raw: Text, cells: Sequence[str], marks_nearby: Collection[str]) -> Notation:
    numbers = sum(map(is_number, cells))
    if 2 * numbers > len(cells):
        kind: Kind = "text" if _are_padded_codes(cells) else "number"
        return Notation(
            kind, _marks(raw.categories, marks_nearby), has_words=len(cells) > numbers + 1
        )
    if 2 * sum(map(is_date, cells)) > len(cells):
        return Notation("number", orders=orders_possible(raw.categories), dated=True)
    units = Counter(found[1] for cell in cells if (found := _WITH_UNIT.fullmatch(cell)))
    for unit, count in units.most_common(1):
        if count >= 0.9 * len(cells):  # codes such as 1a and 1b vary more
            bare = [_bare(category, unit) for category in raw.categories]
            kind = "number" if len(bare) > _FEW_LABELS else "text"  # such as 4G and 5G
            return Notation(kind, _marks(bare, marks_nearby), unit=unit)
    return Notation("text", has_codes=are_codes(cells))


def are_codes(labels: Sequence[str]) -> bool:
    """Whether labels are like EU and APAC, among which NA is one more."""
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
    return (cell.rstrip().removesuffix(unit) or cell) if unit else cell


def is_number(cell: str) -> bool:
    """Whether a cell is a number with either decimal mark, or empty."""
    return parse_number(cell) is not None or parse_number(cell, ",") is not None


def is_date(cell: str) -> bool:
    """Whether a cell is a date in either order."""
    return any(parse_date(cell, order) is not None for order in ORDERS)


def _marks(categories: Sequence[str], nearby: Collection[str]) -> tuple[str, ...]:
    if "," not in nearby and "," not in "".join(categories):
        return (".",)
    if proved := marks_proved(categories):
        return tuple(proved)
    return tuple(nearby) if len(nearby) == 1 else (".", ",")


def convert(
    raw: Column, kind: Kind, name: str, locate: Callable[[int], Place], notation: Notation
) -> Column:
    """Read a raw column as numbers or as text."""
    if not isinstance(raw, Text):
        return _numbers_of_array(raw) if kind == "number" else _text_of_array(raw)
    if kind == "number":
        return look_up(raw, _numbers_of_categories(raw, name, locate, notation), math.nan)
    labels = [normalize("NFC", category.rstrip("\0").strip()) for category in raw.categories]
    if kind == "numeral":
        numbers = _numbers_of_categories(raw, name, locate, notation).tolist()
        return relabel(raw, map(_numeral, labels, numbers))
    empty = EMPTY if kind == "text" else (EMPTY - frozenset(kind)) | {""}
    return relabel(raw, (None if label in empty else label for label in labels))


def _numbers_of_array(raw: np.ndarray) -> np.ndarray:
    return days_of(raw) if raw.dtype.kind in "mM" else np.ascontiguousarray(raw, np.float64)


def _text_of_array(raw: np.ndarray) -> Text:
    values, codes = np.unique(raw, return_inverse=True)
    write = spell if raw.dtype.kind == "f" else str
    cells = values if raw.dtype.kind in "mM" else values.tolist()
    labels = [write(value) if value == value else None for value in cells]
    return relabel(Text(codes, ()), labels)


def _numeral(label: str, number: float) -> str | None:
    """One spelling for each number, unless this one may be a code: 007, or the version 1.10."""
    if math.isnan(number):
        return None
    is_code = label.isdigit() or ("." in label and label.rstrip("0") == spell(number))
    return label if is_code else spell(number)


def _numbers_of_categories(
    raw: Text, name: str, locate: Callable[[int], Place], notation: Notation
) -> np.ndarray:
    with suppress(ValueError):
        return _plain_numbers(raw.categories, notation)
    readings = [notation.readings(category) for category in raw.categories]
    wrong = look_up(raw, np.array([len(found) != 1 for found in readings], bool), False)
    if wrong.any():
        row = int(wrong.argmax())
        raise _misfit(raw.categories[raw.codes[row]], name, locate(row), notation)
    return np.array([min(found, default=math.nan) for found in readings], np.float64)


def _plain_numbers(cells: Sequence[str], notation: Notation) -> np.ndarray:
    """The usual spellings, read several times faster. Any other is a ValueError."""
    if notation.dated:
        return iso_days(["NaT" if cell in NO_NUMBER else cell for cell in cells])
    if notation.marks != (".",) or "_" in "".join(cells):
        raise ValueError("Python would misread these")
    unit = notation.unit
    return np.array(
        [math.nan if cell in NO_NUMBER else float(cell.removesuffix(unit)) for cell in cells]
    )


def _misfit(cell: str, name: str, place: Place, notation: Notation) -> InputError:
    shown = cell if len(cell) <= 60 else cell[:60] + "…"
    start = f"column `{name}` holds {shown!r}, which"
    if not notation.readings(cell):
        return InputError(
            f"{start} is not a {'date like the others' if notation.dated else 'number'}",
            place,
            "correct the cell or empty it; if the column holds labels, list them: "
            '`NAME in [1, 2, "other"]: class`',
        )
    if notation.dated:
        return InputError(
            f"{start} is ambiguous: no date here shows whether the day or the month comes first",
            place,
            "write dates year first, as 2024-12-31, or ignore the column",
        )
    return InputError(
        f"{start} is ambiguous: the mark may set off decimals or thousands",
        place,
        "write numbers with a decimal point and no thousands separator",
    )
