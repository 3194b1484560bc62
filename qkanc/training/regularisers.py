"""`roughness` and `ridge`: sums of squares of each curve's own control points."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from qkanc.curves import Curve, Levels
from qkanc.curves.basis import basis_matrix
from qkanc.network.wiring import Edge, Wiring

# In a deep network a steep curve sharpens the bends of the next, so slopes count as well.
_HIDDEN_SLOPE_WEIGHT, _LAST_SLOPE_WEIGHT = 100.0, 1.0
# What a level's distance from the others' mean counts for, beside a curve's bending.
_LEVEL_WEIGHT = 30.0


def root_of(kind: str, edge: Edge, depth: int) -> np.ndarray:
    """R with independent rows, such that the term is |R·points|². Constants cost nothing."""
    slope_weight = _LAST_SLOPE_WEIGHT if edge.layer == depth - 1 else _HIDDEN_SLOPE_WEIGHT
    return _root(kind, edge.curve, slope_weight * (depth > 1))


@cache
def _root(kind: str, curve: Curve, slope_weight: float) -> np.ndarray:
    constant = np.array(curve.constant)
    spread = np.eye(curve.size) - np.outer(constant, constant) / (constant @ constant)
    if kind == "ridge":
        form = spread
    elif isinstance(curve, Levels):
        form = spread * (_LEVEL_WEIGHT + slope_weight * 4)
    else:
        steps = 4 * curve.size
        basis = basis_matrix(curve, np.linspace(0, 1, steps + 1))
        bends, slopes = np.diff(basis, 2, axis=0), np.diff(basis, axis=0)
        form = bends.T @ bends * steps**3 + slopes.T @ slopes * (steps * slope_weight)
    sizes, directions = np.linalg.eigh(form)
    kept = sizes > 1e-14 * max(sizes[-1], 1e3)
    return np.sqrt(sizes[kept, None]) * directions.T[kept] @ spread


@dataclass(frozen=True, eq=False)
class _Family:
    """A layer's edges with the same curve. `points` is edges by control points."""

    edges: np.ndarray
    points: np.ndarray
    root: np.ndarray
    form: np.ndarray


class Regulariser:
    """One kind of term, over all the edges of a network."""

    def __init__(self, kind: str, wiring: Wiring) -> None:
        self._wiring = wiring
        self.roots = [root_of(kind, edge, wiring.depth) for edge in wiring.edges]
        self.ranks = np.array([len(root) for root in self.roots])
        members: dict[tuple[int, Curve], list[int]] = {}
        for index, edge in enumerate(wiring.edges):
            members.setdefault((edge.layer, edge.curve), []).append(index)
        self._families = [
            _Family(np.array(own), np.array([wiring.points[e] for e in own]), root, root.T @ root)
            for own in members.values()
            for root in [self.roots[own[0]]]
        ]

    def by_edge(self, points: np.ndarray) -> np.ndarray:
        values = np.empty(len(self.roots))
        for family in self._families:
            values[family.edges] = np.square(points[family.points] @ family.root.T).sum(axis=1)
        return values

    def _within(self, among: np.ndarray) -> Iterator[tuple[_Family, np.ndarray, np.ndarray]]:
        """For each family, its edges whose points are `among` those, and the points' places."""
        places = np.full(self._wiring.size, -1)
        places[among] = np.arange(len(among))
        for family in self._families:
            own = places[family.points]
            inside = own[:, 0] >= 0
            yield family, family.edges[inside], own[inside]

    def add_to(
        self,
        gradient: np.ndarray,
        hessian: np.ndarray,
        points: np.ndarray,
        weights: np.ndarray,
        among: np.ndarray,
    ) -> None:
        """Add the weighted term to a local model over the points `among`."""
        for family, edges, own in self._within(among):
            weight = weights[edges, None]
            gradient[own] += weight * (points[among[own]] @ family.root.T @ family.root)
            hessian[own[:, :, None], own[:, None, :]] += weight[:, :, None] * family.form

    def traces(self, upper: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The edges within `among`, and for each the trace of its form times a symmetric matrix."""
        found, traces = [], []
        for family, edges, own in self._within(among):
            rows, columns = own[:, :, None], own[:, None, :]
            entries = upper[np.minimum(rows, columns), np.maximum(rows, columns)]
            found.append(edges)
            traces.append((entries * family.form).sum(axis=(1, 2)))
        return np.concatenate(found), np.concatenate(traces)


@lru_cache(maxsize=64)
def regulariser_of(kind: str, wiring: Wiring) -> Regulariser:
    return Regulariser(kind, wiring)
