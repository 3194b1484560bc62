"""Levels to bits, and back."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from qkanc.lowering.expansion import EdgeVariables, edge_variables
from qkanc.network.lattice import Lattice
from qkanc.network.wiring import Edge, Wiring


@dataclass(frozen=True, eq=False)
class BitLayout:
    """The bits of every curve in use: edge by edge, and within an edge point by point."""

    wiring: Wiring
    lattice: Lattice

    @cached_property
    def _edges(self) -> list[int]:
        return np.flatnonzero(self.lattice.edges_in_use(self.wiring)).tolist()

    @cached_property
    def bits(self) -> list[tuple[int, int, int]]:
        """For each bit: its edge, its control point there, and its place in the encoding."""
        return [
            (index, point, place)
            for index in self._edges
            for edge in [self.wiring.edges[index]]
            for width in [len(edge.encoding.weights)]
            for point in range(edge.curve.size)
            for place in range(width)
        ]

    @cached_property
    def labels(self) -> list[str]:
        """`L2.3>1.p0.b4` is bit 4 of point 0, on the curve from node 3 to node 1 in layer 2."""
        return [label for index in self._edges for label in _labels(self.wiring.edges[index])]

    @cached_property
    def implications(self) -> list[tuple[int, int]]:
        """Pairs of bits in which the first may be set only if the second is."""
        pairs = {index: self.wiring.edges[index].encoding.implications for index in self._edges}
        if not any(pairs.values()):
            return []
        return [
            (bit + first, bit + second)
            for bit, (edge, _, place) in enumerate(self.bits)
            if place == 0
            for first, second in pairs[edge]
        ]

    @cached_property
    def variables(self) -> list[EdgeVariables | None]:
        found: list[EdgeVariables | None] = [None] * len(self.wiring.edges)
        first = 0
        for index in self._edges:
            encoding, points = self.wiring.edges[index].encoding, self.wiring.points[index]
            step = self.lattice.step[points]
            origin = self.lattice.low[points] + step * encoding.empty_level
            weights = np.multiply.outer(np.diag(step), encoding.weights).reshape(len(points), -1)
            indices = np.arange(first, first + weights.shape[1])
            found[index] = edge_variables(self.wiring, index, indices, origin, weights)
            first += len(indices)
        return found

    def encode(self, levels: np.ndarray) -> list[int]:
        return [
            bit
            for index in self._edges
            for level in levels[self.wiring.points[index]].tolist()
            for bit in self.wiring.edges[index].encoding.encode(level)
        ]

    def decode(self, bits: np.ndarray) -> np.ndarray:
        """The levels of each row of bits. Any pattern gives a model on the lattice."""
        levels = np.zeros((len(bits), self.wiring.size), np.int64)
        for index, own in enumerate(self.variables):
            if own:
                encoding, points = self.wiring.edges[index].encoding, self.wiring.points[index]
                by_point = bits[:, own.indices].reshape(len(bits), len(points), -1)
                levels[:, points] = by_point @ np.array(encoding.weights) + encoding.empty_level
        return levels


@lru_cache(maxsize=256)
def _labels(edge: Edge) -> list[str]:
    curve = f"L{edge.layer + 1}.{edge.source + 1}>{edge.target + 1}"
    places = range(len(edge.encoding.weights))
    return [f"{curve}.p{point}.b{place}" for point in range(edge.curve.size) for place in places]
