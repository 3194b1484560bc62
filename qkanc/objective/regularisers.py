"""`roughness` and `ridge`: sums of squares of each curve's own control points."""

from collections.abc import Iterator, Mapping
from functools import cache, cached_property, lru_cache

import numpy as np

from qkanc.curves import BSpline, Categories, Curve, Polyline
from qkanc.curves.basis import basis_matrix
from qkanc.network.wiring import Edge, Run, Wiring

# In a deep network a steep curve sharpens the bends of the next, so slopes count as well.
_HIDDEN_SLOPE_WEIGHT, _LAST_SLOPE_WEIGHT = 100.0, 1.0
# What a category's distance from the others' mean counts for, beside a curve's bending.
_CATEGORY_WEIGHT = 30.0
_JAGGED_SLOPE_WEIGHT = 3.0


def is_polyline(curve: Curve) -> bool:
    return isinstance(curve, BSpline) and (curve.degree, curve.base) == (1, "none")


def is_jagged(edge: Edge, depth: int) -> bool:
    """Whether slopes alone are penalised: in a date's polyline, or a deep network's first ones."""
    is_chosen = depth > 1 or (isinstance(edge.curve, Polyline) and not edge.is_extended)
    return edge.layer == 0 and is_chosen and is_polyline(edge.curve)


def root_of(kind: str, edge: Edge, depth: int) -> np.ndarray:
    """The matrix R, of full row rank, for which the term is |R·points|². Constants cost nothing."""
    if kind == "roughness" and is_jagged(edge, depth):
        return _differences(edge.curve.size)
    slope_weight = _LAST_SLOPE_WEIGHT if edge.layer == depth - 1 else _HIDDEN_SLOPE_WEIGHT
    return _root(kind, edge.curve, slope_weight * (depth > 1 or edge.is_level))


@lru_cache(maxsize=16)
def _differences(size: int) -> np.ndarray:
    return np.diff(np.eye(size), axis=0) * np.sqrt(_JAGGED_SLOPE_WEIGHT * (size - 1))


def _contrasts(size: int) -> np.ndarray:
    """Orthonormal rows that span all but the constants (Helmert's)."""
    counts = np.arange(1, size)[:, None]
    contrasts = np.tri(size - 1, size) - counts * np.eye(size - 1, size, 1)
    return contrasts / np.sqrt(counts * (counts + 1))


@cache
def _root(kind: str, curve: Curve, slope_weight: float) -> np.ndarray:
    if isinstance(curve, Categories):
        weight = 1 if kind == "ridge" else _CATEGORY_WEIGHT + slope_weight * 4
        return _contrasts(curve.size) * np.sqrt(weight)
    constant = np.array(curve.constant)
    spread = np.eye(curve.size) - np.outer(constant, constant) / (constant @ constant)
    if kind == "ridge":
        form = spread
    else:
        steps = 4 * curve.size
        # Each part counts alone, or a spline and its base could grow huge and cancel.
        parts = [basis_matrix(part, np.linspace(0, 1, steps + 1)) for part in curve.parts]
        basis = np.hstack(parts)
        bends, slopes = np.diff(basis, 2, axis=0), np.diff(basis, axis=0)
        form = bends.T @ bends * steps**3 + slopes.T @ slopes * (steps * slope_weight)
        owners = np.repeat(range(len(parts)), [part.shape[1] for part in parts])
        form *= owners[:, None] == owners
    sizes, directions = np.linalg.eigh(form)
    kept = sizes > 1e-14 * max(sizes[-1], 1e3)
    return np.sqrt(sizes[kept, None]) * directions.T[kept] @ spread


class _Family:
    """A layer's edges with the same curve. `points` is edges by control points."""

    def __init__(self, runs: list[Run], root: np.ndarray) -> None:
        self.edges = np.concatenate([start + np.arange(own.shape[1]) for start, _, own in runs])
        self.points, self.root = np.concatenate([run.points.T for run in runs]), root

    def parts(self, values: np.ndarray) -> np.ndarray:
        """R times each edge's values, which are its points or a matrix with a row for each."""
        if values.ndim == 2:
            return values @ self.root.T
        return self.root.astype(values.dtype) @ values

    def gradients(self, parts: np.ndarray) -> np.ndarray:
        """Rᵀ times each edge's `parts`, which is half the term's gradient."""
        return parts @ self.root

    @cached_property
    def entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The rows, columns and values of RᵀR."""
        rows, columns = np.indices((self.root.shape[1],) * 2)
        return rows.ravel(), columns.ravel(), (self.root.T @ self.root).ravel()


class _JaggedFamily(_Family):
    """A family whose R takes first differences, which needs no matrix product."""

    def parts(self, values: np.ndarray) -> np.ndarray:
        return (values[:, 1:] - values[:, :-1]) * float(self.root[0, 1])

    def gradients(self, parts: np.ndarray) -> np.ndarray:
        gradients = np.zeros((len(parts), self.root.shape[1]))
        gradients[:, 1:] = parts
        gradients[:, :-1] -= parts
        return gradients * self.root[0, 1]

    @cached_property
    def entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        each = np.arange(self.root.shape[1])
        diagonal = 2.0 - (each == 0) - (each == each[-1])
        values = np.r_[diagonal, np.full(2 * each[-1], -1.0)] * self.root[0, 1] ** 2
        return np.r_[each, each[1:], each[:-1]], np.r_[each, each[:-1], each[1:]], values


class Regulariser:
    """The `roughness` or the `ridge` term, over all the edges of a network."""

    def __init__(self, kind: str, wiring: Wiring) -> None:
        self._wiring = wiring
        members: dict[tuple[int, Curve, bool, bool], list[Run]] = {}
        for run in wiring.runs:
            edge = run.first
            key = edge.layer, edge.curve, edge.is_extended, edge.is_level
            members.setdefault(key, []).append(run)
        self._families, self.ranks = [], np.empty(len(wiring.edges), int)
        for runs in members.values():
            jagged = kind == "roughness" and is_jagged(runs[0].first, wiring.depth)
            root = root_of(kind, runs[0].first, wiring.depth)
            self._families.append(family := (_JaggedFamily if jagged else _Family)(runs, root))
            self.ranks[family.edges] = len(root)

    @cached_property
    def roots(self) -> list[np.ndarray]:
        by_edge = {edge: own.root for own in self._families for edge in own.edges.tolist()}
        return [by_edge[edge] for edge in range(len(by_edge))]

    @cached_property
    def stiffnesses(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each family, its edges, and the term's eigenvalues that are not zero."""
        return [(own.edges, np.linalg.eigvalsh(own.root @ own.root.T)) for own in self._families]

    def by_edge(self, points: np.ndarray) -> np.ndarray:
        values = np.empty(len(self.ranks))
        for family in self._families:
            values[family.edges] = np.square(family.parts(points[family.points])).sum(axis=1)
        return values

    def add_gradient(self, gradient: np.ndarray, points: np.ndarray, weights: np.ndarray) -> float:
        """Add half the weighted term's gradient, and return the term."""
        value = 0.0
        for family in self._families:
            parts = family.parts(points[family.points])
            weighted = parts * weights[family.edges, None]
            gradient[family.points] += family.gradients(weighted)
            value += float(np.vdot(parts, weighted))
        return value

    def _within(self, among: np.ndarray) -> Iterator[tuple[_Family, np.ndarray, np.ndarray]]:
        """For each family: itself, its edges with points in `among`, and their indices there."""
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
        """Add the weighted term to a quadratic model over the points `among`."""
        for family, edges, own in self._within(among):
            weight, (rows, columns, values) = weights[edges, None], family.entries
            gradient[own] += weight * family.gradients(family.parts(points[among[own]]))
            hessian[own[:, rows], own[:, columns]] += weight * values

    def traces(self, spread: np.ndarray, among: np.ndarray) -> np.ndarray:
        """For each edge, the term's mean if the points `among` have covariance spread·spreadᵀ."""
        traces = np.zeros(len(self.ranks))
        for family, edges, own in self._within(among):
            parts = family.parts(spread[own])
            traces[edges] = np.einsum("ijk,ijk->ij", parts, parts).sum(axis=1)
        return traces


@lru_cache(maxsize=64)
def regulariser_of(kind: str, wiring: Wiring) -> Regulariser:
    return Regulariser(kind, wiring)


def prior_shares(wiring: Wiring, weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """For each term and edge, the degrees of freedom that the term would fix without any rows.

    Two terms split each eigendirection in proportion to their strengths in it, and `ridge` is
    equally strong in all.
    """
    shares = {kind: regulariser_of(kind, wiring).ranks.astype(float) for kind in weights}
    if len(weights) == 2:
        for edges, stiffness in regulariser_of("roughness", wiring).stiffnesses:
            rough = weights["roughness"][edges, None] * stiffness
            shares["roughness"][edges] = (rough / (rough + weights["ridge"][edges, None])).sum(1)
        shares["ridge"] -= shares["roughness"]
    return shares
