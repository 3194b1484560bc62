"""A network's curves and the order of their control points. Nothing here depends on rows."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import groupby
from math import prod

import numpy as np

from qkanc.curves import Curve
from qkanc.encodings import Binary, Encoding
from qkanc.language.spec import Shape
from qkanc.network.bundle import Bundle

# The most targets in one bundle, which bounds the size of a kernel.
_WIDEST = 32


@dataclass(frozen=True)
class Edge:
    """One curve. Layers and nodes count from 0; in the first layer the source is a channel.

    `chooses_bits` says that the model file gives no encoding, so the fit may take more bits.
    """

    layer: int
    source: int
    target: int
    curve: Curve
    encoding: Encoding
    shape: Shape | None = None
    chooses_bits: bool = False

    @property
    def bit_count(self) -> int:
        return self.curve.size * len(self.encoding.weights)


@dataclass(frozen=True, eq=False)
class Wiring:
    """A network's widths and edges. Make it with `wire`, so that equal ones share one cache key.

    What is fitted and encoded are *coordinates*. They are the control points themselves, except
    along a curve with a shape: there they are its lowest point, then the rise to each next one.
    """

    widths: tuple[int, ...]
    edges: tuple[Edge, ...]

    @property
    def depth(self) -> int:
        return len(self.widths) - 1

    @cached_property
    def size(self) -> int:
        """How many control points there are."""
        return sum(edge.curve.size for edge in self.edges)

    @cached_property
    def bit_count(self) -> int:
        return sum(edge.bit_count for edge in self.edges)

    def with_bits(self, bits: int) -> "Wiring":
        """The same wiring, with this many bits on the edges that choose theirs."""
        chosen = Binary(bits)
        if all(edge.encoding == chosen for edge in self.edges if edge.chooses_bits):
            return self
        edges = (replace(e, encoding=chosen) if e.chooses_bits else e for e in self.edges)
        return wire(self.widths, tuple(edges))

    @cached_property
    def _layout(self) -> tuple[tuple[tuple[Bundle, ...], ...], tuple[np.ndarray, ...]]:
        bundles: list[list[Bundle]] = [[] for _ in range(self.depth)]
        points: list[np.ndarray] = []
        offset = 0

        def likeness(item: tuple[int, Edge]) -> tuple[object, ...]:
            index, edge = item
            return edge.layer, edge.source, edge.curve, edge.target - index, edge.target // _WIDEST

        for _, run in groupby(enumerate(self.edges), likeness):
            first, *others = (edge for _, edge in run)
            width = 1 + len(others)
            points += [offset + j + width * np.arange(first.curve.size) for j in range(width)]
            for part in first.curve.parts:
                bundles[first.layer].append(Bundle(part, first.source, first.target, width, offset))
                offset += part.size * width
        return tuple(map(tuple, bundles)), tuple(points)

    @property
    def bundles(self) -> tuple[tuple[Bundle, ...], ...]:
        """The bundles of each layer."""
        return self._layout[0]

    @property
    def points(self) -> tuple[np.ndarray, ...]:
        """For each edge, the indices of its control points."""
        return self._layout[1]

    @cached_property
    def edge_of_point(self) -> np.ndarray:
        owners = np.empty(self.size, int)
        for index, points in enumerate(self.points):
            owners[points] = index
        return owners

    @cached_property
    def layer_of_point(self) -> np.ndarray:
        return np.array([edge.layer for edge in self.edges])[self.edge_of_point]

    @cached_property
    def chains(self) -> dict[int, np.ndarray]:
        """For each edge with a shape, its control points from the lowest to the highest."""
        return {
            index: self.points[index][:: 1 if edge.shape == "increasing" else -1]
            for index, edge in enumerate(self.edges)
            if edge.shape
        }

    @cached_property
    def is_rise(self) -> np.ndarray:
        """Which coordinates are differences, and so never negative."""
        rises = np.zeros(self.size, bool)
        for chain in self.chains.values():
            rises[chain[1:]] = True
        return rises

    def to_points(self, coordinates: np.ndarray) -> np.ndarray:
        points = np.array(coordinates, float)
        for chain in self.chains.values():
            points[chain] = np.cumsum(points[chain], axis=0)
        return points

    def to_coordinates(self, points: np.ndarray) -> np.ndarray:
        coordinates = np.array(points, float)
        for chain in self.chains.values():
            coordinates[chain[1:]] = np.diff(points[chain])
        return coordinates

    def by_coordinates(self, derivatives: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Convert derivatives in place, from the sorted points `among` to their coordinates."""
        for chain in self.chains.values():
            if chain[0] in among:
                places = np.searchsorted(among, chain[::-1])
                for axis in range(derivatives.ndim):
                    view = np.moveaxis(derivatives, axis, 0)
                    view[places] = np.cumsum(view[places], axis=0)
        return derivatives

    @cached_property
    def outer_degree(self) -> int | None:
        """The output's degree in the first layer's nodes, or None if it is no polynomial."""
        degrees = [
            [edge.curve.polynomial_degree for edge in self.edges if edge.layer == layer]
            for layer in range(1, self.depth)
        ]
        if any(None in layer for layer in degrees):
            return None
        return prod(max(filter(None, layer)) for layer in degrees)


@lru_cache(maxsize=64)
def wire(widths: tuple[int, ...], edges: tuple[Edge, ...]) -> Wiring:
    """The wiring of these edges, which are sorted by layer, source and target."""
    return Wiring(widths, edges)
