"""Summaries of columns that are built up batch by batch, in bounded memory."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from qkanc.base.errors import InputError
from qkanc.data.categories import plain_form
from qkanc.data.numerals import spell
from qkanc.data.table import (
    CATEGORY_LIMIT,
    Category,
    CategorySummary,
    Column,
    Kind,
    NumberSummary,
    Text,
)

# Columns are scanned in blocks of this size, which stay in the CPU cache for a second scan.
_BLOCK = 1 << 17
_SAMPLE = 2048
_WHOLE = 4096
# Below this, a float holds every whole number.
_EXACT = 2**53
_GOLDEN = (math.sqrt(5) - 1) / 2
_SPREAD = np.sort((np.arange(_SAMPLE) * _GOLDEN + 0.5) % 1)

# The least value, the greatest, and the number of empty cells. No values give (inf, -inf).
Extent = tuple[float, float, int]
# Categories, how often each occurs, and the number of empty cells.
_Counted = tuple[tuple[str, ...] | np.ndarray, np.ndarray, int]


def measure(column: np.ndarray) -> Extent:
    """The extent of a column, at the cost of reading it once."""
    low, high, empty = math.inf, -math.inf, 0
    for start in range(0, len(column), _BLOCK):
        block = column[start : start + _BLOCK]
        least = np.minimum.reduce(block)
        if least == least:
            most = np.maximum.reduce(block)
        else:
            empty += int(np.count_nonzero(np.isnan(block)))
            least, most = np.fmin.reduce(block, initial=low), np.fmax.reduce(block, initial=high)
        low, high = min(low, least), max(high, most)
    return float(low), float(high), empty


@lru_cache(maxsize=4)
def sampled_rows(rows: int) -> np.ndarray:
    """The indices of sample rows: spread evenly, but with no period that the data could share."""
    return (_SPREAD * rows).astype(np.intp)


class NumberTally:
    """The extent of a column, and a sample in which each batch counts by its size."""

    def __init__(self) -> None:
        self.low, self.high, self.empty = math.inf, -math.inf, 0
        self._samples: list[tuple[np.ndarray, float]] = []

    @staticmethod
    def condense(column: np.ndarray, extent: Extent) -> tuple[np.ndarray, Extent]:
        """Reduce a column to the sample and extent that `add` needs, to send between processes."""
        if extent[2]:
            column = column[~np.isnan(column)]
        return column[sampled_rows(len(column))] if len(column) > _WHOLE else column, extent

    def add(self, condensed: tuple[np.ndarray, Extent], rows: int) -> None:
        """Add a condensed column that stands for `rows` rows."""
        column, (low, high, empty) = condensed
        self.low, self.high, self.empty = (
            min(self.low, low),
            max(self.high, high),
            self.empty + empty,
        )
        if len(column):
            self._samples.append((np.sort(column), (rows - empty) / len(column)))
        if len(self._samples) > 64:
            self._samples = [self._pooled(_WHOLE)]

    def _pooled(self, size: int) -> tuple[np.ndarray, float]:
        if len(self._samples) < 2:
            return self._samples[0] if self._samples else (np.empty(0), 1)
        values = np.concatenate([sample for sample, _ in self._samples])
        weights = np.concatenate([np.full(len(sample), weight) for sample, weight in self._samples])
        order = np.argsort(values, kind="stable")
        reach = np.cumsum(weights[order])
        if reach[-1] <= _WHOLE:
            return values[order], 1
        step = reach[-1] / size
        return values[order[np.searchsorted(reach, (np.arange(size) + 0.5) * step)]], step

    def summary(self) -> NumberSummary:
        low, high = (self.low, self.high) if self.low <= self.high else (0.0, 0.0)
        return NumberSummary(low, high, self._pooled(_SAMPLE)[0], self.empty)


class CategoryTally:
    """How often each of the first CATEGORY_LIMIT categories occurs."""

    def __init__(self, name: str, kind: Kind) -> None:
        self._name, self._kind = name, kind
        self._counts: dict[Any, int] = {}
        self._empty = self._uncounted = 0

    @staticmethod
    def condense(column: Column, extent: Extent | None) -> _Counted:
        """Reduce a column to the counts that `add` needs. A column of numbers has an `extent`."""
        if isinstance(column, Text):
            counts = np.bincount(column.codes + 1, minlength=len(column.categories) + 1)
            return column.categories, counts[1:], int(counts[0])
        extent = extent or measure(column)
        return *_count_numbers(column, extent), extent[2]

    def add(self, condensed: _Counted, rows: int) -> None:
        categories, counts, empty = condensed
        self._empty += empty
        known = self._counts
        present = np.flatnonzero(counts)
        values = categories.tolist() if isinstance(categories, np.ndarray) else categories
        for index, count in zip(present.tolist(), counts[present].tolist(), strict=True):
            category = values[index]
            if category in known or len(known) < CATEGORY_LIMIT:
                known[category] = known.get(category, 0) + count
            else:
                self._uncounted += count

    def summary(self) -> CategorySummary:
        counts = self._counts
        slips = {} if self._kind == "number" else _slips(counts)
        if self._kind == "number" and max(map(abs, counts), default=0) >= _EXACT:
            raise InputError(
                f"`{self._name}` holds numbers of 16 digits or more, which may stand for several",
                hint="store the column as text, to use it as a class",
            )
        if self._kind == "numeral":
            counts = _as_numbers(counts)
        merged = {category: count for category, count in counts.items() if category not in slips}
        for slip, usual in slips.items():
            merged[usual] += counts[slip]
        return CategorySummary(dict(sorted(merged.items())), self._empty, self._uncounted, slips)


def _as_numbers(counts: dict[str, int]) -> dict[Any, int]:
    """Numerals as numbers, unless that would merge two, or lose the zeros of 007."""
    numbers: dict[Category, int] = {float(category): count for category, count in counts.items()}
    is_faithful = len(numbers) == len(counts) and all(
        abs(float(category)) < _EXACT
        and (not category.isdigit() or category == spell(float(category)))
        for category in counts
    )
    return numbers if is_faithful else counts


def _slips(counts: dict[str, int]) -> dict[str, str]:
    """Map each rare misspelling to the usual spelling, such as one FEMALE among many female.

    Pairs such as Aa and aa, AaBb and AABB, or 001 and 01 stay distinct.
    """
    alike: dict[str, list[str]] = {}
    for category in sorted(counts, key=counts.__getitem__, reverse=True):
        if len(category) > 2 and category.upper() != category.lower():
            alike.setdefault(plain_form(category), []).append(category)
    return {
        category: spellings[0]
        for spellings in alike.values()
        if all(
            each in (each.lower(), each.upper(), each.title(), each.capitalize())
            for each in spellings
        )
        for category in spellings
        if counts[spellings[0]] >= 10 * counts[category]
    }


def _count_numbers(column: np.ndarray, extent: Extent) -> tuple[np.ndarray, np.ndarray]:
    low, high, empty = extent
    # Labels are mostly two numbers, or a few whole ones, and comparing is cheaper than sorting.
    few = low <= high <= low + 8 and low.is_integer()
    guesses = sorted({low, high, *(np.arange(low, high).tolist() if few else ())})
    counts = np.zeros(len(guesses), np.int64)
    for start in range(0, len(column), _BLOCK):
        block = column[start : start + _BLOCK]
        counts += [np.count_nonzero(block == guess) for guess in guesses]
    if counts.sum() + empty == len(column):
        return np.array(guesses) + 0.0, counts
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    return values + 0.0, counts
