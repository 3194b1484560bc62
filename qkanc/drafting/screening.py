"""Screens columns for `init`: drops constants, ids and copies of the target, and flags suspects."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from qkanc.data import CategorySummary, NumberSummary
from qkanc.drafting.leaks import (
    FEW_CATEGORIES,
    formula_terms,
    groups_of,
    is_copy,
    standardised,
    why_a_leak,
)
from qkanc.drafting.profile import Cells
from qkanc.language.spec import Pick
from qkanc.network.columns import MOST_CATEGORIES, NUMBERS_THE_ROWS, why_an_id, why_left_out

# Fewer rows than these can equal the target, or seem to settle it, by chance.
_ROWS_FOR_COPIES, _ROWS_FOR_LEAKS = 10, 30
_LONG_NUMBER = 1e8
_IN_ORDER = 0.9  # the correlation of the dates' ranks with the rows' numbers
# Seconds and milliseconds since 1970, from 2001 on.
_UNIX_TIMES = (1e9, 4e9), (1e12, 4e12)


@dataclass(frozen=True)
class Screening:
    """The result of `screen`. `ignored` and `doubts` map columns to reasons; doubts stay inputs."""

    target: Cells
    has_classes: bool
    inputs: dict[str, Cells]
    ignored: dict[str, str]
    doubts: dict[str, str]


def screen(
    columns: Mapping[str, Cells], target: Cells, has_classes: bool, row_labels: Collection[str]
) -> Screening:
    rows = len(target.values)
    ignored = {name: why for name, cells in columns.items() if (why := _why_useless(cells))}
    suspects, kept = dict[str, str](), dict[str, str]()
    for name, cells in columns.items():
        is_repeated = name in ignored and 2 <= len(cells.distinct) <= min(rows / 2, MOST_CATEGORIES)
        if is_repeated and _informs(cells, target, has_classes):
            kept[name] = f"{ignored.pop(name)}, but it tells of the target"
    # In a table that is sorted by its target or by date, a count of the rows only repeats that.
    is_ordered = any(
        map(_is_sorted, [target, *(each for each in columns.values() if each.is_date)])
    )
    for name in columns.keys() - ignored.keys():
        if name in row_labels:
            ignored[name] = "is the index of the frame that was saved"
        elif why := _why_an_id(name, columns[name], target, has_classes):
            may_measure = why == NUMBERS_THE_ROWS and not is_ordered
            is_measure = may_measure and _informs(columns[name], target, has_classes)
            (kept if is_measure else suspects)[name] = why
        elif rows >= _ROWS_FOR_COPIES and is_copy(columns[name], target, has_classes):
            suspects[name] = "is the target under another name"
    # If every column would be dropped, as in a table of x = 1, 2, 3, … and y, keep the suspects.
    is_all = len(ignored) + len(suspects) == len(columns)
    ignored, doubts = (ignored, suspects) if is_all else (ignored | suspects, kept)
    inputs = {name: cells for name, cells in columns.items() if name not in ignored}
    if inputs and not has_classes:
        doubts = formula_terms(inputs, target) | doubts
    for name, cells in inputs.items():
        if rows >= _ROWS_FOR_LEAKS and (why := why_a_leak(cells, target, has_classes)):
            doubts[name] = suspects.get(name, why)
    return Screening(
        target, has_classes, inputs, ignored, {n: doubts[n] for n in inputs if n in doubts}
    )


def latest_end(inputs: Mapping[str, Cells]) -> tuple[str, Pick] | None:
    """The date whose order the rows are in, if any, and the end of the table with the latest."""
    for name, cells in inputs.items():
        if cells.measure == "date" and len(cells.distinct) > FEW_CATEGORIES and _is_sorted(cells):
            # Dates that start again for each shop or person are sorted in all but a few places.
            ranks = np.searchsorted(np.sort(cells.filled), cells.filled)
            order = np.corrcoef(np.arange(len(ranks)), ranks)[0, 1]
            if abs(order) > _IN_ORDER:
                return name, "last" if order > 0 else "first"
    return None


def _why_useless(cells: Cells) -> str | None:
    if len(cells.distinct) < 2:
        return "never changes" if len(cells.distinct) else "is empty"
    if cells.categories is None:
        return None
    codes, counts = np.unique(cells.filled, return_counts=True)
    # Judge by the number of training rows, which is 80% of these.
    summary = CategorySummary(dict(zip(codes.tolist(), counts.tolist(), strict=True)), 0)
    is_unique = len(codes) == counts.sum()
    cause = why_left_out(summary, len(codes) if is_unique else int(0.8 * len(cells.filled)))
    return cause and f"is {cause}"


def _why_an_id(name: str, cells: Cells, target: Cells, has_classes: bool) -> str | None:
    if cells.is_date or not cells.is_whole:
        return None
    low, high, rows = cells.distinct[0], cells.distinct[-1], len(cells.filled)
    if why := why_an_id(name, NumberSummary(low, high, np.sort(cells.filled)), rows):
        return why
    if not (low >= _LONG_NUMBER and high < 10 * low and len(cells.distinct) > 0.99 * rows):
        return None
    # In a table sorted by the target, serial numbers seem to predict it too.
    is_time = any(first < low and high < last for first, last in _UNIX_TIMES)
    is_measure = (is_time or not _is_sorted(cells)) and _informs(cells, target, has_classes)
    return None if is_measure else "is an id: a long number for each row"


def _is_sorted(cells: Cells) -> bool:
    steps = np.diff(cells.filled)
    return bool(min(np.mean(steps < 0), np.mean(steps > 0)) < 0.01)


def _informs(cells: Cells, target: Cells, has_classes: bool) -> bool:
    """Whether the target differs between the column's groups by clearly more than chance."""
    values, groups = target.values, groups_of(cells)
    if has_classes:
        labels, counts = np.unique(values, return_counts=True)
        outcomes = values[:, None] == labels[np.argsort(-counts)[:FEW_CATEGORIES]]
    else:
        outcomes = np.searchsorted(np.sort(values), values)[:, None]
    counts = np.bincount(groups)
    between = [np.sum(np.bincount(groups, each) ** 2 / counts) for each in standardised(outcomes).T]
    chance = len(counts) - 1
    return bool(np.mean(between) > chance + 4 * np.sqrt(2 * chance) + 0.01 * len(groups))
