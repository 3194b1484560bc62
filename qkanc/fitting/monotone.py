"""Keeping a curve with a `shape` monotone when it is a Bézier curve of a hidden node.

Rising control points make a polynomial rise on [0, 1] only, and hidden values are not clamped. So
the continuous fit has a penalty that keeps them there, and a curve that would still fall anywhere
in its node's range is made straighter.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from qkanc.curves import Bezier, Categories, Curve
from qkanc.curves.basis import basis_matrix
from qkanc.fitting import tuning
from qkanc.network.lattice import Lattice
from qkanc.network.wiring import Wiring
from qkanc.objective.mean_loss import QuadraticModel

# A node's least and greatest value, and their derivatives by the control points.
Reach = tuple[np.ndarray, np.ndarray]


@lru_cache(maxsize=64)
def at_risk(wiring: Wiring) -> list[int]:
    """The edges that are sure to be monotone only while their hidden source stays in [0, 1]."""
    return [
        index
        for index, edge in enumerate(wiring.edges)
        if edge.layer and edge.shape and (edge.curve.polynomial_degree or 1) > 1
    ]


@lru_cache(maxsize=256)
def _sampled(curve: Curve, low: float, high: float) -> np.ndarray:
    if isinstance(curve, Categories):
        return np.eye(curve.count)
    return basis_matrix(curve, np.linspace(low, high, 32 * curve.size + 1))


def _reaches(wiring: Wiring, points: np.ndarray, layers: int) -> Iterator[list[Reach]]:
    """For each of the first layers, bounds on its nodes over all inputs."""
    spans = [np.array([0.0, 1.0])] * wiring.widths[0]
    for layer in range(layers):
        nodes = [(np.zeros(2), np.zeros((2, wiring.size))) for _ in range(wiring.widths[layer + 1])]
        for edge, own in zip(wiring.edges, wiring.points, strict=True):
            if edge.layer == layer:
                basis = _sampled(edge.curve, *spans[edge.source].tolist())
                values = basis @ points[own]
                ends = [values.argmin(), values.argmax()]
                nodes[edge.target][0][:] += values[ends]
                nodes[edge.target][1][:, own] = basis[ends]
        spans = [span for span, _ in nodes]
        yield nodes


def _overshoots(wiring: Wiring, points: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
    if not (edges := at_risk(wiring)):
        return
    nodes = {(wiring.edges[index].layer, wiring.edges[index].source) for index in edges}
    reaches = list(_reaches(wiring, points, max(nodes)[0]))
    for layer, node in sorted(nodes):
        (low, high), slopes = reaches[layer - 1][node]
        if low < tuning.SHAPE_MARGIN:
            yield low - tuning.SHAPE_MARGIN, slopes[0]
        if high > 1 - tuning.SHAPE_MARGIN:
            yield high - 1 + tuning.SHAPE_MARGIN, slopes[1]


def strays(wiring: Wiring, points: np.ndarray) -> bool:
    """Whether some hidden node has used over half of its margin inside [0, 1]."""
    return any(abs(amount) > tuning.SHAPE_MARGIN / 2 for amount, _ in _overshoots(wiring, points))


def overshoot_cost(wiring: Wiring, points: np.ndarray, weight: float) -> float:
    return weight * sum(amount**2 for amount, _ in _overshoots(wiring, points))


def with_overshoots(
    quadratic: QuadraticModel, wiring: Wiring, points: np.ndarray, among: np.ndarray, weight: float
) -> QuadraticModel:
    """Add `overshoot_cost` to a quadratic model, changing its arrays in place."""
    value, gradient, hessian = quadratic.value, quadratic.gradient, quadratic.hessian
    for amount, slopes in _overshoots(wiring, points):
        value += weight * amount**2
        gradient += weight * amount * slopes[among]
        hessian += weight * np.outer(slopes[among], slopes[among])
    return QuadraticModel(value, gradient, hessian)


def hold_shapes(wiring: Wiring, lattice: Lattice, levels: np.ndarray) -> np.ndarray:
    """These levels, after straightening each curve that is not monotone over its node's range."""
    for layer in sorted({wiring.edges[index].layer for index in at_risk(wiring)}):
        levels = levels.copy()
        points = wiring.to_points(lattice.values(levels))
        *_, reaches = _reaches(wiring, points, layer)
        for index in at_risk(wiring):
            edge = wiring.edges[index]
            if edge.layer != layer:
                continue
            low, high = reaches[edge.source][0]
            slack = 0.005 * (high - low)  # the bounds come from a grid
            if low - slack >= 0 and high + slack <= 1:
                continue
            # The slope is a Bézier curve of one degree less, through the rises.
            slope = Bezier(edge.curve.size - 2)
            slopes, chain = _sampled(slope, low - slack, high + slack), wiring.chains[index][1:]
            own = levels[chain]
            for share in (0, 0.03, 0.1, 0.25, 0.5, 1):
                rises = np.rint(own * (1 - share) + own.mean() * share)
                if (slopes @ rises[:: 1 if edge.shape == "increasing" else -1]).min() > 0:
                    break
            levels[chain] = rises
    return levels
