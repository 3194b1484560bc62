"""The values that a network's coordinates may take."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from qkanc.network.wiring import Wiring


@dataclass(frozen=True, eq=False)
class Lattice:
    """Coordinate p is `low[p] + step[p] * level`, for a level from 0 to `top[p]`.

    A curve that is switched off has the single value 0 for each point. Until a range is chosen,
    its `low` and `step` are NaN.
    """

    low: np.ndarray
    step: np.ndarray
    top: np.ndarray

    @staticmethod
    @lru_cache(maxsize=64)
    def declared(wiring: Wiring) -> "Lattice":
        """The lattice with only the ranges that encodings declare. Cached, so it can key caches."""
        is_uniform = len(wiring.encodings) == 1
        encodings = [edge.encoding for edge in wiring.edges[: 1 if is_uniform else None]]
        spans = np.array([each.span or (np.nan, np.nan) for each in encodings], float).T
        tops = np.array([each.level_count - 1 for each in encodings])
        owners = wiring.edge_of_point * (not is_uniform)
        low, high, top = (each[owners] for each in (*spans, tops))
        step = (high - low) / top
        lattice = Lattice(np.where(wiring.is_rise, step * 0, low), step, top)
        is_off = np.array([edge.is_off for edge in wiring.edges])
        return lattice.without(is_off[wiring.edge_of_point]) if is_off.any() else lattice

    @property
    def high(self) -> np.ndarray:
        return self.low + self.step * self.top

    @property
    def is_open(self) -> np.ndarray:
        """Which coordinates still lack a range."""
        return np.isnan(self.step)

    def values(self, levels: np.ndarray) -> np.ndarray:
        return self.low + self.step * levels

    def nearest(self, coordinates: np.ndarray) -> np.ndarray:
        """The level nearest to each coordinate."""
        return np.clip(np.rint((coordinates - self.low) / self.step), 0, self.top).astype(np.int64)

    def bounds(self, wiring: Wiring) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper bounds on each coordinate in a continuous fit."""
        floor = np.where(wiring.is_rise, 0.0, -np.inf)
        return np.where(self.is_open, floor, self.low), np.where(self.is_open, np.inf, self.high)

    def without(self, points: np.ndarray) -> "Lattice":
        """The lattice with these coordinates switched off."""
        low, step, top = self.low.copy(), self.step.copy(), self.top.copy()
        low[points], step[points], top[points] = 0.0, 1.0, 0
        return Lattice(low, step, top)

    def edges_in_use(self, wiring: Wiring) -> np.ndarray:
        """For each edge, whether it is switched on."""
        return np.bincount(wiring.edge_of_point, self.top > 0) > 0
