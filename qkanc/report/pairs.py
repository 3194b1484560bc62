"""The pairs of factors that act together most, and the effect of each pair over its rows."""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from qkanc.report.effects import Effect
from qkanc.report.factors import Factor
from qkanc.report.svg import ticks

MOST_PAIRS, CANDIDATES = 4, 12
_COARSE_BINS, MOST_BINS = 6, 12
# A pair that adds less than this share of the predictions' deviation is not worth a reader's time.
_WEAKEST = 0.02
# Nor is one with less than this share of the strongest pair's: it is mostly that one's echo.
_WEAKEST_BESIDE = 0.25
# In a table of this many rows or more, a cell needs a few of them: one is mostly noise.
_MANY_ROWS, _FEWEST_IN_A_CELL = 1000, 3


class Bins(NamedTuple):
    """Each row's bin, or -1 if it is in none. A number with many values also has `edges`."""

    codes: np.ndarray
    names: list[str]
    edges: np.ndarray | None = None


class Pair(NamedTuple):
    """`strength` is the standard deviation that the two add together, beyond their own effects."""

    factors: tuple[Factor, Factor]
    strength: float

    @property
    def names(self) -> tuple[str, str]:
        return self.factors[0].name, self.factors[1].name


class PairMap(NamedTuple):
    """`counts` is by the bins of the first factor and then of the second.

    `changes` has each cell's effect, with a last axis for the outputs, and NaN where it is masked.
    """

    factors: tuple[Factor, Factor]
    bins: tuple[Bins, Bins]
    counts: np.ndarray
    changes: np.ndarray


def _bins(factor: Factor, heights: np.ndarray | None = None) -> Bins:
    """Levels with no order of their own are sorted by their `heights`."""
    own = factor.values
    if factor.levels or len(factor.distinct) <= MOST_BINS:
        counts = (own[:, None] == factor.distinct).sum(axis=0)
        places = np.sort(np.argsort(-counts, kind="stable")[:MOST_BINS])
        if heights is not None and not factor.is_ordered:
            places = places[np.argsort(heights[places], kind="stable")]
        kept = factor.distinct[places]
        codes = (own[:, None] == kept) @ np.arange(1, len(kept) + 1) - 1
        return Bins(codes, list(map(factor.spell, kept)))
    low, high = factor.span
    marks = factor.scale.ticks(factor.span, MOST_BINS + 3)
    marks = marks if len(marks) >= _COARSE_BINS - 1 else ticks(factor.span, 2 * MOST_BINS)
    sliver = (high - low) / len(marks) / 3
    inner = [at for at, _ in marks if low + sliver < at < high - sliver]
    edges = np.array([low, *inner, high])
    codes = np.where((own >= low) & (own <= high), np.searchsorted(inner, own, "right"), -1)
    names = [f"{factor.spell(start)} to {factor.spell(stop)}" for start, stop in pairwise(edges)]
    return Bins(codes, names, edges)


def _coarse(factor: Factor) -> np.ndarray:
    """Each row's bin, among a few that hold about as many rows each."""
    if factor.levels or len(factor.distinct) <= _COARSE_BINS:
        return _bins(factor).codes + 1
    cuts = np.nanquantile(factor.values, np.arange(1, _COARSE_BINS) / _COARSE_BINS)
    return np.where(np.isnan(factor.values), _COARSE_BINS, np.searchsorted(cuts, factor.values))


def _means(codes: np.ndarray, values: np.ndarray, size: int = 0) -> np.ndarray:
    counts = np.maximum(np.bincount(codes, minlength=size), 1)
    return np.column_stack([np.bincount(codes, each, size) / counts for each in values.T])


def _joint(first: np.ndarray, second: np.ndarray, left: np.ndarray) -> tuple[float, np.ndarray]:
    """The variance of `left` that two binnings explain only together, and that part by rows."""
    for codes in (first, second) * 3:
        left = left - _means(codes, left)[codes]
    cells = first * (second.max() + 1) + second
    part = _means(cells, left)[cells]
    filled = [np.count_nonzero(np.bincount(codes)) for codes in (cells, first, second)]
    free = max(filled[0] - filled[1] - filled[2] + 1, 0)
    by_chance = free * np.mean((left - part) ** 2) / max(len(left) - filled[0], 1)
    return float(np.mean(part**2) - by_chance) if len(left) > 2 * filled[0] else 0.0, part


def strongest_pairs(
    factors: Sequence[Factor], leftover: np.ndarray, answers: np.ndarray
) -> Iterator[Pair]:
    """`leftover` is what a sum of curves leaves of the `answers`. Both are rows by outputs.

    Each pair's part is taken off before the next is sought, so inputs that say the same thing do
    not bring the same pair again.
    """
    coarse = {each: _coarse(each) for each in factors}
    left, least = list(combinations(factors, 2)), _WEAKEST**2 * answers.var(axis=0).mean()
    for _ in range(min(MOST_PAIRS, len(left))):
        best = max(left, key=lambda two: _joint(coarse[two[0]], coarse[two[1]], leftover)[0])
        variance, part = _joint(coarse[best[0]], coarse[best[1]], leftover)
        if variance <= least:
            return
        yield Pair(best, variance**0.5)
        least = max(least, _WEAKEST_BESIDE**2 * variance)
        left.remove(best)
        leftover = leftover - part


def pair_map(first: Effect, second: Effect, unexplained: np.ndarray) -> PairMap:
    """The mean in each cell of the two effects, and of what all the effects leave `unexplained`.

    Only rows as they are go into it, so it cannot show a combination that does not occur.
    """
    own = unexplained + (first.by_rows + second.by_rows)[:, : unexplained.shape[1]]
    one, other = first.factor, second.factor
    if one.levels and (not other.levels or len(one.distinct) > len(other.distinct)):
        first, second = second, first  # names are easier to read down the side
    across, up = (_bins(each.factor, each.changes[:, 0]) for each in (first, second))
    shape, is_in = (len(across.names), len(up.names)), (across.codes >= 0) & (up.codes >= 0)
    cells = (across.codes * shape[1] + up.codes)[is_in]
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
    changes = _means(cells, own[is_in], counts.size).reshape(*shape, -1)
    changes[counts < fewest_rows(len(own))] = np.nan
    return PairMap((first.factor, second.factor), (across, up), counts, changes)


def fewest_rows(rows: int) -> int:
    """How many rows a cell needs, out of this many."""
    return _FEWEST_IN_A_CELL if rows >= _MANY_ROWS else 1
