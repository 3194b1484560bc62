"""How far a column's upper tail can honestly reach, judged by how it thins out."""

from typing import NamedTuple

import numpy as np

# At most this many different values at one end are doubted, and this share of the rows.
MOST_DOUBTED, _MOST_SHARE = 16, 0.2
_FEWEST_ROWS, _ROWS_A_DOUBT = 12, 25
# A value is doubted if a tail like the others' would give it in one table of this many.
_ODDS = 1000
_WITNESSES = 200
# In counts and claims the rare large values are the point, so fewer are doubted, and further out.
_MANY_ZEROS, _COUNTS_DOUBTED, _COUNTS_REACH = 0.1, 3, 20


class Tail(NamedTuple):
    """The largest different values of a column, falling, and how often each occurs."""

    values: np.ndarray
    counts: np.ndarray

    @staticmethod
    def of(column: np.ndarray, counts: np.ndarray | None = None) -> "Tail":
        values, where = np.unique(column, return_inverse=True)
        top = slice(None, -MOST_DOUBTED - 2, -1)
        return Tail(values[top], np.bincount(where, counts)[top])


def fence(tail: Tail, sample: np.ndarray, rows: int, unseen: float = 1) -> float:
    """The value above which the tail of `rows` rows is doubted. `sample` is theirs, sorted.

    Each number of top values is set aside in turn, so that they cannot vouch for each other. With
    `unseen`, the tail is that of a sample from so many times more rows.
    """
    if rows < _FEWEST_ROWS:
        return np.inf
    floor, median = _low_end(sample), sample[len(sample) // 2]
    are_counts = median >= 0 and (
        np.mean(sample == 0) >= _MANY_ZEROS or (sample[0] == 0 and not (sample % 1).any())
    )
    most = min(_COUNTS_DOUBTED if are_counts else MOST_DOUBTED, rows // _ROWS_A_DOUBT + 1)
    nearest = np.inf
    for aside, end in enumerate(tail.values[1 : most + 1], 1):
        if end <= floor or tail.counts[:aside].sum() > _MOST_SHARE * rows:
            break
        # However light the tail, a value within half the others' span of them does little harm.
        reach = (end - floor) * (_COUNTS_REACH if are_counts else 0.5)
        if tail.values[0] > end + reach:
            others = sample[: np.searchsorted(sample, end, "right")]
            reach = max(reach, _pareto_reach(others, end, _ODDS * aside * unseen))
            if end < 0:  # the tail of a column that keeps one sign ends near 0
                reach = min(reach, max(-end, end - floor))
            beyond = np.count_nonzero(tail.values > end + reach)
            if tail.counts[beyond:aside].sum() <= beyond:
                nearest = min(nearest, end + reach)
    return float(nearest)


def _pareto_reach(others: np.ndarray, end: float, odds: float) -> float:
    """How far beyond `end` a generalised Pareto tail gets in `odds` times as many rows."""
    start = others[-min(_WITNESSES, len(others) // 3) - 1]
    excess = others[others > start] - start
    if len(np.unique(excess)) < 3:
        return 2 * float(end - others[0]) if start > others[0] else np.inf
    # The shape by probability-weighted moments, or by the skew, since a tail whose top is set aside
    # looks light. It is raised by its uncertainty.
    mean = excess.mean()
    ratio = mean / (mean - 2 * np.mean(excess * np.linspace(1, 0, len(excess))))
    low, median, high = (others[len(others) * part // 20] for part in (1, 10, 19))
    skew = np.log((high - median) / (median - low)) if low < median < high else 0
    shape = max(2 - ratio, min(skew / 6, 0.4) if skew > 0.4 else -0.3)
    shape = max(shape + (1.5 + 2 * max(shape, 0)) / np.sqrt(len(excess)), 0.01)
    return float((mean + shape * (end - start)) * (odds**shape - 1) / shape)


def _low_end(sample: np.ndarray) -> float:
    """The low end of a sorted sample, by its quantiles, since that end may be wild too."""
    low, median = sample[int(_MOST_SHARE * len(sample))], sample[len(sample) // 2]
    return float(max(sample[0], median - 3 * (median - low)) if low < median else sample[0])
