"""Surveying large Parquet files from their footers and a few rows, without a pass over them."""

from collections.abc import Collection, Sequence
from itertools import islice

import numpy as np

from qkanc.data.parquet import RowGroups
from qkanc.data.rows import join
from qkanc.data.selection import Streamed, Wanted
from qkanc.data.summaries import Extent, NumberTally
from qkanc.data.table import (
    CategorySummary,
    Nonzero,
    NumberSummary,
    Required,
    Spread,
    Survey,
    exceptions,
)

_PIECES_SAMPLED = 5
_ROWS_SAMPLED = 4096


class FooterSurveyed(Streamed):
    """A selection of row groups, whose survey reads a column only if the footers fall short."""

    def __init__(self, groups: Sequence[RowGroups], wanted: Wanted, required: Required):
        super().__init__(groups, wanted, required)
        self._groups = groups

    def survey(self, classes: Collection[str] = (), spread: Spread | None = None) -> Survey:
        rows = sum(group.rows for group in self._groups)
        are_all_counted = rows and not exceptions(self._required)
        summaries = self._from_footers(rows, classes) if are_all_counted else {}
        if rest := {key: column for key, column in self._wanted.items() if key not in summaries}:
            read = Streamed(self._groups, rest, self._required).survey(classes, spread)
            if read.rows < rows and summaries:  # the footers count rows that are left out
                return super().survey(classes, spread)
            rows, summaries = read.rows, summaries | dict(read.columns)
        return Survey(rows, {key: summaries[key] for key in self._wanted})

    def _from_footers(
        self, rows: int, classes: Collection[str]
    ) -> dict[str, NumberSummary | CategorySummary]:
        stated = [group.extents(self._wanted) for group in self._groups]
        extents = {
            key: _overall([each[key] for each in stated])
            for key in self._wanted
            if all(key in each for each in stated)
        }
        if not extents or any(
            (empty and key in self._required) or (low <= 0 and Nonzero(key) in self._required)
            for key, (low, _, empty) in extents.items()
        ):
            return {}
        wanted = {key: self._wanted[key] for key in extents}
        spread = np.unique(np.linspace(0, len(stated) - 1, _PIECES_SAMPLED).round().astype(int))
        heads = [
            head
            for at in spread
            for head in islice(self._groups[at].read(wanted, _ROWS_SAMPLED), 1)
        ]
        sample = join(heads)
        summaries: dict[str, NumberSummary | CategorySummary] = {}
        for key, extent in extents.items():
            column = np.asarray(sample.columns[key])
            values = column[~np.isnan(column)]
            # Footers count nulls but not NaN, which only the rows themselves show.
            if (len(values) < len(column) and not extent[2]) or not _is_typical(values, extent):
                continue
            if key not in classes:
                tally = NumberTally()
                tally.add(tally.condense(values, extent), rows)
                summaries[key] = tally.summary()
            elif extent[1] - extent[0] == 1 and self._is_whole(key):
                summaries[key] = _two_categories(values, extent, rows)
        return summaries

    def _is_whole(self, key: str) -> bool:
        return all(group.holds_whole_numbers(self._wanted[key][0]) for group in self._groups)


def _overall(extents: Sequence[Extent]) -> Extent:
    lows, highs, empties = zip(*extents, strict=True)
    return min(lows), max(highs), sum(empties)


def _is_typical(values: np.ndarray, extent: Extent) -> bool:
    """Whether sampled values can stand for the whole column: they are in range, and not sorted."""
    low, high, _ = extent
    if len(values) < 2 or values.min() < low or values.max() > high:
        return False
    # Von Neumann's ratio is 2 for rows in random order, and near 0 for sorted ones.
    return low == high or np.mean(np.diff(values) ** 2) > np.var(values)


def _two_categories(values: np.ndarray, extent: Extent, rows: int) -> CategorySummary:
    low, high, empty = extent
    filled = rows - empty
    highs = min(max(round(filled * float(np.mean(values == high))), 1), filled - 1)
    return CategorySummary({low: filled - highs, high: highs}, empty)
