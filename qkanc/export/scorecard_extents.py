"""The least and the most that an input adds to the output nodes, over each cell of an axis."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qkanc.base.errors import InputError
from qkanc.curves import Curve
from qkanc.curves.continued import as_declared
from qkanc.curves.expression import evaluate, numpy_operations, variable
from qkanc.export.pieces import by_part
from qkanc.export.scorecard_axes import Axis
from qkanc.model.fitted import Fitted
from qkanc.network.wiring import Edge

_SAMPLES_A_POINT, _MOST_SAMPLES = 128, 1 << 22
_BLOCK = 1 << 14


class Extents(NamedTuple):
    """Both are cells by nodes."""

    low: np.ndarray
    high: np.ndarray

    def joined(self, cuts: np.ndarray) -> "Extents":
        """For the bands from each of these cells to the next."""
        starts = cuts[:-1]
        return Extents(
            np.minimum.reduceat(self.low, starts), np.maximum.reduceat(self.high, starts)
        )


class Curves:
    """A model of one layer, channel by channel."""

    def __init__(self, fitted: Fitted) -> None:
        self._nodes = fitted.network.target.width
        self._by_channel: list[list[tuple[Edge, np.ndarray]]] = [
            [] for _ in fitted.network.channels
        ]
        for edge, points in fitted.averaged_curves:
            self._by_channel[edge.source].append((edge, points))

    def at(self, channel: int, t: np.ndarray) -> np.ndarray:
        """What the channel adds at each t, as places by nodes."""
        found = np.zeros((len(t), self._nodes))
        for edge, points in self._by_channel[channel]:
            found[:, edge.target] += _heights(edge.curve, points, t)
        return found

    def along(self, axis: Axis, values: np.ndarray) -> np.ndarray:
        return np.sum([self.at(at, axis.t(at, values)) for at in axis.scalings], axis=0)

    def extents(self, axis: Axis, is_whole: bool) -> Extents:
        """If it `is_whole`, a cell ends at the whole number before the next edge."""
        low, high = np.zeros((2, len(axis.edges) - 1, self._nodes))
        for at in axis.scalings:
            ends = axis.t(at, axis.edges[:-1]), axis.t(at, axis.edges[1:] - is_whole)
            for edge, points in self._by_channel[at]:
                least, most = _bounds(edge.curve, points, ends)
                low[:, edge.target] += least
                high[:, edge.target] += most
        return Extents(low, high)


def _heights(curve: Curve, points: np.ndarray, t: np.ndarray) -> np.ndarray:
    total = np.zeros(len(t))
    for part, own in by_part(curve, points):
        window = part.window(symbol := variable())
        start, *values = evaluate([window.start, *window.values], {symbol: t}, numpy_operations())
        for k, value in enumerate(values):
            total += value * own[np.asarray(start, int) + k]
    return total


def _bounds(curve: Curve, points: np.ndarray, ends: Sequence[np.ndarray]) -> Extents:
    """Bounds on a curve over intervals of t, which are in order and do not overlap."""
    left, right = ends
    at_ends = [_heights(curve, points, each) for each in ends]
    low, high = np.minimum(*at_ends), np.maximum(*at_ends)
    turns = max(1 / (getattr(as_declared(curve), "period", None) or 1), 1)
    count = int(max(right[-1] - left[0], 1) * turns * curve.size * _SAMPLES_A_POINT)
    if count > _MOST_SAMPLES:
        raise InputError(f"`{curve}` turns too often for bands", hint="export to c or onnx")
    t = np.linspace(left[0], right[-1], count)
    blocks = np.array_split(t, count // _BLOCK + 1)
    heights = np.concatenate([_heights(curve, points, each) for each in blocks])
    cells = np.searchsorted(left, t, "right") - 1
    is_inside = t <= right[cells]
    np.minimum.at(low, cells[is_inside], heights[is_inside])
    np.maximum.at(high, cells[is_inside], heights[is_inside])
    # Between samples a smooth curve leaves its chord by an eighth of the second difference, and
    # one with a corner by at most a half.
    margin = (right > left) * np.abs(np.diff(heights, 2)).max() / 2
    return Extents(low - margin, high + margin)
