"""A table's columns as the numbers that a formula can use."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from qkanc.base.errors import InputError, Place
from qkanc.drafting.profile import Cells, Profile

FEWEST_ROWS = 3
_MOST_CATEGORIES, _RAREST_CATEGORY = 8, 5
# Squares and products of larger or smaller numbers would leave the range of floats.
_LARGEST = 1e60


@dataclass(frozen=True)
class Numbers:
    """`x[k]` is the input `names[k]`, on the rows that have no empty cell."""

    names: list[str]
    x: np.ndarray
    y: np.ndarray
    left_out: dict[str, str]  # columns, and why
    incomplete_rows: int = 0


def numbers_of(profile: Profile, target: str, place: Place) -> Numbers:
    outcome = profile.columns[target]
    if outcome.categories is not None or outcome.is_date:
        kind = "dates or times" if outcome.is_date else "text"
        hint = "name a column of numbers, or train a model with `qkanc init` and `qkanc run`"
        raise InputError(f"`{target}` holds {kind}, and a formula gives a number", place, hint)
    y, left_out = outcome.values, dict(profile.unreadable)
    if len(y) < FEWEST_ROWS:
        message = f"a formula needs {FEWEST_ROWS} rows with a `{target}`, and there are {len(y)}"
        raise InputError(message, place)
    if why := _why_out_of_range(y):
        raise InputError(f"`{target}` {why}", place, "change its unit")
    kept = {}
    for name, cells in profile.columns.items():
        if name != target and (why := _why_unusable(cells)):
            left_out[name] = why
        elif name != target:
            kept[name] = cells
    # The fullest columns come first, for as long as half the rows stay complete.
    complete = np.ones(len(y), bool)
    for name in sorted(kept, key=lambda name: -len(kept[name].filled)):
        with_it = complete & ~np.isnan(kept[name].values)
        if with_it.sum() >= max(len(y) / 2, FEWEST_ROWS):
            complete = with_it
        else:
            left_out[name] = f"is empty in {len(y) - len(kept.pop(name).filled):,} rows"
    lines = {
        own: line
        for name, cells in kept.items()
        for own, line in _lines(name, cells, complete)
        if np.ptp(line) and (own == name or own not in profile.columns)
    }
    if not lines:
        why = "; ".join(f"`{name}` {reason}" for name, reason in list(left_out.items())[:5])
        message = f"no column is left to write `{target}` in" + f": {why}" * bool(why)
        raise InputError(message, place, "give a table with other columns of numbers")
    x = np.array(list(lines.values()))
    return Numbers(list(lines), x, y[complete], left_out, int((~complete).sum()))


def _why_out_of_range(values: np.ndarray) -> str:
    size = np.abs(values).max()
    return f"reaches {size:.3g}" * bool(size and not 1 / _LARGEST < size < _LARGEST)


def _why_unusable(cells: Cells) -> str:
    if len(cells.distinct) < 2:
        return "never changes" if len(cells.distinct) else "is empty"
    if cells.is_date:
        return "holds dates or times"
    if cells.categories is None:
        return _why_out_of_range(cells.filled)
    counts = np.unique(cells.filled, return_counts=True)[1]
    if len(counts) > _MOST_CATEGORIES or counts.max() < _RAREST_CATEGORY:
        return f"is text with {len(counts):,} different values"
    return ""


def _lines(name: str, cells: Cells, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """A column of numbers; or for each category, a column that is 1 on its rows."""
    values = cells.values[rows]
    if cells.categories is None:
        yield name, values
        return
    for code in cells.distinct[len(cells.distinct) == 2 :]:
        if (is_own := values == code).sum() >= _RAREST_CATEGORY:
            yield f"{name}={cells.categories[int(code)]}", is_own.astype(float)
