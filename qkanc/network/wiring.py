"""A network's curves and the order of their control points. Nothing here depends on rows."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from math import prod
from typing import NamedTuple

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
    If it `is_budgeted`, a budget chose them instead. If that gave it none it `is_off`, and is 0.
    If it `is_extended`, its channel's t may lie outside [0, 1]. If it `is_level`, it is a date's
    level, which leaves the rise from end to end to the date's line.
    """

    layer: int
    source: int
    target: int
    curve: Curve
    encoding: Encoding
    shape: Shape | None = None
    chooses_bits: bool = False
    is_budgeted: bool = False
    is_off: bool = False
    is_extended: bool = False
    is_level: bool = False

    def __hash__(self) -> int:
        """By the ends alone, which tell a wiring's edges apart at a fraction of the cost."""
        return hash((self.layer, self.source, self.target))

    @property
    def bit_count(self) -> int:
        return 0 if self.is_off else self.curve.size * len(self.encoding.weights)


class Run(NamedTuple):
    """Consecutive edges that differ in their targets: where they start, and the first of them.

    `points` has the indices of their control points, with a column for each edge.
    """

    start: int
    first: Edge
    points: np.ndarray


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
        return sum(run.points.size for run in self.runs)

    @cached_property
    def bit_count(self) -> int:
        return sum(edge.bit_count for edge in self.edges)

    @cached_property
    def encodings(self) -> set[Encoding]:
        return set({id(edge.encoding): edge.encoding for edge in self.edges}.values())

    def with_bits(self, bits: int) -> "Wiring":
        """The same wiring, with this many bits on the edges that choose theirs."""
        chosen = Binary(bits)
        if self.encodings == {chosen} or all(
            e.encoding == chosen for e in self.edges if e.chooses_bits
        ):
            return self
        edges = (replace(e, encoding=chosen) if e.chooses_bits else e for e in self.edges)
        return wire(self.widths, tuple(edges))

    @cached_property
    def runs(self) -> tuple[Run, ...]:
        """The edges in runs of like curves from one source, in the order of their points."""
        runs, offset, first, start = [], 0, self.edges[0], 0
        for index, edge in enumerate([*self.edges[1:], None], 1):
            if (
                edge is not None
                and edge.target - first.target == index - start
                and edge.target % _WIDEST
                and (edge.source, edge.layer, edge.curve)
                == (first.source, first.layer, first.curve)
            ):
                continue
            size = first.curve.size * (index - start)
            runs.append(
                Run(start, first, np.arange(offset, offset + size).reshape(-1, index - start))
            )
            offset, first, start = offset + size, edge or first, index
        return tuple(runs)

    @cached_property
    def bundles(self) -> tuple[tuple[Bundle, ...], ...]:
        """The bundles of each layer."""
        bundles: list[list[Bundle]] = [[] for _ in range(self.depth)]
        for _, first, points in self.runs:
            offset, width = int(points[0, 0]), points.shape[1]
            for part in first.curve.parts:
                bundles[first.layer].append(Bundle(part, first.source, first.target, width, offset))
                offset += part.size * width
        return tuple(map(tuple, bundles))

    @cached_property
    def points(self) -> tuple[np.ndarray, ...]:
        """For each edge, the indices of its control points."""
        return tuple(own for run in self.runs for own in run.points.T.copy())

    @cached_property
    def ends(self) -> np.ndarray:
        """The layers, the sources and the targets of the edges."""
        firsts = [(e.layer, e.source, e.target - at, own.shape[1]) for at, e, own in self.runs]
        *fields, widths = np.array(firsts).T
        ends = np.repeat(fields, widths, axis=1)
        ends[2] += np.arange(len(self.edges))
        return ends

    @cached_property
    def edge_of_point(self) -> np.ndarray:
        owners = ((own - own[:, :1] + start).ravel() for start, _, own in self.runs)
        return np.concatenate(list(owners))

    @cached_property
    def layer_of_point(self) -> np.ndarray:
        return self.ends[0][self.edge_of_point]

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

    def extents(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each edge, the least and the greatest of the values at its points."""
        low, high = np.full(len(self.edges), np.inf), np.full(len(self.edges), -np.inf)
        np.minimum.at(low, self.edge_of_point, values)
        np.maximum.at(high, self.edge_of_point, values)
        return low, high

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
            [run.first.curve.polynomial_degree for run in self.runs if run.first.layer == layer]
            for layer in range(1, self.depth)
        ]
        if any(None in layer for layer in degrees):
            return None
        return prod(max(filter(None, layer)) for layer in degrees)


@lru_cache(maxsize=64)
def wire(widths: tuple[int, ...], edges: tuple[Edge, ...]) -> Wiring:
    """The wiring of these edges, which are sorted by layer, source and target."""
    return Wiring(widths, edges)
