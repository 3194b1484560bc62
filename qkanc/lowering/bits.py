"""Levels to bits, and back."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from qkanc.encodings import Encoding
from qkanc.lowering.expansion import EdgeVariables, edge_variables
from qkanc.network.lattice import Lattice
from qkanc.network.wiring import Edge, Wiring


@dataclass(frozen=True, eq=False)
class BitLayout:
    """The order and labels of the bits of the curves in use: by edge, then by control point."""

    wiring: Wiring
    lattice: Lattice
    stamp: str = ""

    @cached_property
    def _edges(self) -> list[int]:
        return self.lattice.edges_in_use(self.wiring).nonzero()[0].tolist()

    @cached_property
    def bits(self) -> list[tuple[int, int, int]]:
        """For each bit: its edge, the index of its control point, and its index in the encoding."""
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
        edges = (self.wiring.edges[index] for index in self._edges)
        return [label + self.stamp for edge in edges for label in _labels(edge)]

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
            edge = self.wiring.edges[index]
            in_levels = _in_levels(edge.curve.size, edge.encoding)
            indices = np.arange(first, first := first + in_levels.shape[1] - 1)
            found[index] = edge_variables(self.wiring, self.lattice, index, indices, in_levels)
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


@lru_cache(maxsize=16)
def _in_levels(points: int, encoding: Encoding) -> np.ndarray:
    """The matrix from (1, a curve's bits) to the levels of its points."""
    by_bits = np.kron(np.eye(points), encoding.weights)
    return np.column_stack([np.full(points, encoding.empty_level), by_bits])


@lru_cache(maxsize=256)
def _labels(edge: Edge) -> list[str]:
    curve = f"L{edge.layer + 1}.{edge.source + 1}>{edge.target + 1}"
    places = range(len(edge.encoding.weights))
    return [f"{curve}.p{point}.b{place}" for point in range(edge.curve.size) for place in places]
