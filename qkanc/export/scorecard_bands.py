"""Joins an axis's cells into few bands with round edges, over each of which little changes."""

import numpy as np

from qkanc.export.scorecard_extents import Extents

# Round edges are worth this much more error, or this many more bands, than the best edges have.
SLACK = 1.15
# What a band costs, beside one more digit in an edge. The last makes the fewest bands win.
_PRICES = 0.5, 2, 8, 1e6


class Bands:
    """A band's error is half the range of the node that changes most over it.

    `steps` says for each edge of a cell how round it is.
    """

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
        middles = (cells.low + cells.high) / 2
        self._travel = np.r_[0, 0, np.abs(np.diff(middles, axis=0)).max(axis=1).cumsum()]
        inner = np.log10(steps[1:-1])
        self._digits = np.r_[0, np.quantile(inner, 0.98) - inner if len(inner) else [], 0].clip(0)

    def _reaches(self, error: float) -> np.ndarray:
        """For each cell, the edge at which the longest band from it ends."""
        ends, held = np.arange(1, self._count + 1), self._levels[0]
        for power, level in reversed(list(enumerate(self._levels))):
            trial = np.maximum(held, level[ends.clip(max=self._count - 1)])
            fits = (_errors(trial) <= error) & (ends < self._count)
            ends, held = ends + (fits << power), np.where(fits[:, None], trial, held)
        return ends.clip(max=self._count)

    def _fewest(self, error: float) -> int:
        reaches, at, count = self._reaches(error).tolist(), 0, 0
        while at < self._count:
            at, count = reaches[at], count + 1
        return count

    def least_error(self, most: int) -> float:
        """That of the best `most` bands, or a little more."""
        low, high = self.finest, self.coarsest
        while high - low > 0.01 * high and high > 1e-9 * self.coarsest:
            middle = (low + high) / 2
            low, high = (low, middle) if self._fewest(middle) <= most else (middle, high)
        return high

    def cuts(self, error: float, most: int | None = None) -> np.ndarray:
        """The edges of bands within the error, from the first to the last."""
        error = max(error, self.finest, 1e-300)
        most = most or int(self._fewest(error) * SLACK)
        firsts = np.searchsorted(self._reaches(error), np.arange(self._count + 1))
        for price in _PRICES:
            costs, before = np.zeros(self._count + 1), np.zeros(self._count + 1, int)
            for end in range(1, self._count + 1):
                first = firsts[end]
                # Of bands that are as round, even ones are best.
                sizes = (self._travel[end] - self._travel[first + 1 : end + 1]) / (2 * error)
                own = costs[first:end] + np.minimum(sizes, 1) ** 2
                before[end] = first + (best := own.argmin())
                costs[end] = own[best] + price + self._digits[end]
            found = [self._count]
            while found[-1]:
                found.append(before[found[-1]])
            if len(found) - 1 <= most:
                break
        return np.array(found[::-1])


def _errors(held: np.ndarray) -> np.ndarray:
    nodes = held.shape[1] // 2
    return (held[:, :nodes] + held[:, nodes:]).max(axis=1) / 2
