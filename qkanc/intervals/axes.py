"""The grids on which the size of the errors is tabulated: one for each channel."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from qkanc.network.network import Network

GRID_POINTS = 17


class Axis(NamedTuple):
    """A class has a point for each index, and a number's points are evenly spread in t."""

    size: int
    is_class: bool = False
    is_time: bool = False

    def places(self, channel: np.ndarray) -> np.ndarray:
        return np.clip(channel * (1 if self.is_class else self.size - 1), 0, self.size - 1)


def axes_of(network: Network) -> list[Axis]:
    inputs = (network.inputs[each.input] for each in network.channels)
    return [
        Axis(each.size, True) if each.categories else Axis(GRID_POINTS, False, each.kind == "date")
        for each in inputs
    ]


def places_on(axes: Sequence[Axis], channels: np.ndarray) -> Iterator[np.ndarray]:
    return (axis.places(channel) for axis, channel in zip(axes, channels, strict=True))


def read(table: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The table's rows at these places, which may lie between them."""
    below = places.astype(np.intp)
    steps = np.diff(table, axis=0, append=table[-1:])
    return table.take(below, 0) + (steps.take(below, 0).T * (places - below)).T


def binned(size: int, places: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each point's sum of the weights. A place between two points gives some to both."""
    below = places.astype(np.intp)
    upper = weights * (places - below)
    sums = np.bincount(below, weights - upper, size)
    sums[1:] += np.bincount(below, upper, size)[:-1]
    return sums
