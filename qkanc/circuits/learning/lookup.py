"""A first layer whose inputs take only the values 0, 1, 2, …, computed from a table.

An observation lists codes, `input * categories + value`, and may leave out the inputs that are 0.
Code 0 adds nothing, so it also serves as padding.
"""

import numpy as np

from qkanc.circuits.learning.layers import QLayer
from qkanc.circuits.numba_cache import jitted


@jitted
def _tabulate(basis: np.ndarray, points: np.ndarray, table: np.ndarray, transposed: bool) -> None:
    """Fill the table with what each code adds to the nodes, beyond its input's value at 0.

    The last row is the sum of the values at 0. If `transposed`, take derivatives by the table to
    those by the points instead.
    """
    inputs, categories, size = basis.shape
    for source in range(inputs):
        for category in range(categories):
            row = source * categories + category if category else inputs * categories
            for k in range(size):
                weight = basis[source, category, k]
                if weight == 0:
                    continue
                for node in range(points.shape[2]):
                    if transposed:
                        points[source, k, node] += weight * table[row, node]
                    else:
                        table[row, node] += weight * points[source, k, node]


@jitted
def _sum_rows(codes: np.ndarray, table: np.ndarray, nodes: np.ndarray) -> None:
    """Add up the table's rows for each observation's codes.

    Four nodes are summed at a time, in registers, so the last node may be computed more than once.
    """
    last, top = len(table) - 1, table.shape[1] - 1
    for first in range(0, top + 1, 4):
        a, b = np.uint64(first), np.uint64(min(first + 1, top))
        c, d = np.uint64(min(first + 2, top)), np.uint64(min(first + 3, top))
        for row in range(len(codes)):
            p, q, r, s = table[last, a], table[last, b], table[last, c], table[last, d]
            for index in range(codes.shape[1]):
                at = codes[row, index]
                p, q, r, s = p + table[at, a], q + table[at, b], r + table[at, c], s + table[at, d]
            nodes[row, a], nodes[row, b], nodes[row, c], nodes[row, d] = p, q, r, s


@jitted
def _spread_rows(codes: np.ndarray, by_nodes: np.ndarray, by_table: np.ndarray) -> None:
    for row in range(len(codes)):
        for index in range(codes.shape[1] + 1):
            at = np.uint64(codes[row, index] if index < codes.shape[1] else len(by_table) - 1)
            if at:
                for node in range(by_table.shape[1]):
                    by_table[at, node] += by_nodes[row, node]


CODE = np.uint16


class Lookup:
    """A layer as a table over sparse codes. It gives what the layer would for the dense inputs."""

    def __init__(self, layer: QLayer, categories: int) -> None:
        self.layer, self.categories = layer, categories
        self._table = np.zeros((layer.inputs * categories + 1, layer.outputs))
        self.rebase()

    def rebase(self) -> None:
        """Recompute the basis. Call this after the layer's grids have moved."""
        values = np.repeat(np.arange(float(self.categories))[:, None], self.layer.inputs, axis=1)
        self.basis = self.layer.basis(values).copy()
        self.basis[:, 1:] -= self.basis[:, :1]

    def refresh(self) -> None:
        self._table[:] = 0
        self._table[-1] = getattr(self.layer, "bias", 0)
        _tabulate(self.basis, self.layer.points, self._table, False)

    def forward(self, codes: np.ndarray) -> np.ndarray:
        nodes = np.empty((len(codes), self.layer.outputs))
        _sum_rows(codes, self._table, nodes)
        return nodes

    def differentiate(self, codes: np.ndarray, by_nodes: np.ndarray) -> None:
        by_table = np.zeros(self._table.shape)
        _spread_rows(codes, by_nodes, by_table)
        self.layer.by_points[:] = 0
        _tabulate(self.basis, self.layer.by_points, by_table, True)

    def highest(self, codes: np.ndarray) -> np.ndarray:
        """Each input's greatest value in some observations."""
        seen = np.bincount(codes.ravel(), minlength=len(self._table) - 1) > 0
        return (seen.reshape(-1, self.categories) * np.arange(float(self.categories))).max(axis=1)
