"""Joins an axis's cells into few bands with round edges: for the typical error, or the worst."""

from collections.abc import Callable
from itertools import count

import numpy as np

from qkanc.export.scorecard_extents import Extents

# What one more digit in an edge costs, beside a band.
_DIGIT = 0.2
# The share of the weight that goes to all cells alike, so that no band strays far where rows are
# few.
_EVEN = 0.1
# Round edges are worth this many more bands than a worst error needs.
_SLACK = 1.1

# The cost of each band that ends at an edge, as the first edge that one may start at and an array.
Costs = Callable[[int], tuple[int, np.ndarray]]


def _digits(steps: np.ndarray) -> np.ndarray:
    """For each edge, about how many more digits it has than the roundest."""
    inner = np.log10(steps[1:-1])
    return np.r_[0, np.quantile(inner, 0.98) - inner if len(inner) else [], 0].clip(0)


def _cheapest(costs: Costs, prices: np.ndarray) -> np.ndarray:
    """The edges, from the first to the last, whose `prices` and bands cost the least."""
    totals, before = np.zeros(len(prices)), np.zeros(len(prices), int)
    for end in range(1, len(prices)):
        first, own = costs(end)
        own = own + totals[first:end]
        before[end] = first + (best := own.argmin())
        totals[end] = own[best] + prices[end]
    found = [len(prices) - 1]
    while found[-1]:
        found.append(before[found[-1]])
    return np.array(found[::-1])


class TypicalBands:
    """Bands that cost the variance within them. `values` is cells by nodes."""

    def __init__(self, values: np.ndarray, shares: np.ndarray | None, steps: np.ndarray) -> None:
        weights = np.full(len(values), _EVEN / len(values))
        weights += (1 - _EVEN) * (1 / len(values) if shares is None else shares)
        values = values - weights @ values
        parts = np.column_stack(
            [weights, weights * (values**2).sum(axis=1), weights[:, None] * values]
        )
        # By the edge at which a band ends, and then the one at which it starts.
        sums = (own[:, None] - own for own in np.pad(parts.cumsum(axis=0), [(1, 0), (0, 0)]).T)
        masses, squares = np.abs(next(sums)).clip(1e-300), next(sums)
        self._variances = squares - sum(each**2 for each in sums) / masses
        self._prices = 1 + _DIGIT * _digits(steps)

    def cuts(self, price: float) -> np.ndarray:
        """The bands of which each lowers the variance by more than its price."""
        return _cheapest(lambda end: (0, self._variances[end, :end]), price * self._prices)

    def price_of(self, most: int, least: float) -> float:
        """About the lowest price from `least` up at which there are no more than so many bands."""
        low, high = least, max(2 * self._variances[-1, 0], least)
        if len(self.cuts(low)) <= most + 1:
            return low
        while high > 1.1 * low:
            middle = np.sqrt(low * high)
            low, high = (low, middle) if len(self.cuts(middle)) <= most + 1 else (middle, high)
        return high


class WorstBands:
    """Bands whose error is half the range of the node that changes most over them."""

    def __init__(self, cells: Extents, steps: np.ndarray) -> None:
        self._count = len(cells.low)
        # Level k has the most, and the least with its sign turned, over 2 ** k cells from each.
        self._levels = [np.hstack([cells.high, -cells.low])]
        while (size := 1 << (len(self._levels) - 1)) < self._count:
            last = self._levels[-1]
            later = last[np.minimum(np.arange(self._count) + size, self._count - 1)]
            self._levels.append(np.maximum(last, later))
        self.finest = float(_errors(self._levels[0]).max())
        self.coarsest = float(_errors(self._levels[-1])[0])
        self._digits = _digits(steps)

    def _reaches(self, error: float) -> np.ndarray:
        """For each cell, the edge at which the longest band from it ends."""
        ends, held = np.arange(1, self._count + 1), self._levels[0]
        for power, level in reversed(list(enumerate(self._levels))):
            trial = np.maximum(held, level[ends.clip(max=self._count - 1)])
            fits = (_errors(trial) <= error) & (ends < self._count)
            ends, held = ends + (fits << power), np.where(fits[:, None], trial, held)
        return ends.clip(max=self._count)

    def cuts(self, error: float) -> np.ndarray:
        """Nearly the fewest bands within the error, or else within the `finest`."""
        reaches = self._reaches(max(error, self.finest))
        firsts = np.searchsorted(reaches, np.arange(self._count + 1))
        fewest, at = 0, 0
        while at < self._count:
            fewest, at = fewest + 1, reaches[at]
        free = np.zeros(1)
        for power in count():
            found = _cheapest(lambda end: (firsts[end], free), 8**power + self._digits)
            if len(found) - 1 <= fewest * _SLACK:
                break
        return found


def _errors(held: np.ndarray) -> np.ndarray:
    nodes = held.shape[1] // 2
    return (held[:, :nodes] + held[:, nodes:]).max(axis=1) / 2
