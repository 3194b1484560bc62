"""Keeping a curve with a `shape` monotone and within its range, where its coordinates do not.

Rising control points make a polynomial rise on [0, 1] only, and hidden values are not clamped. So
the continuous fit has a penalty that keeps them there, and a curve that would still fall anywhere
in its node's range is made straighter.

A declared range bounds each rise, but not their sum. So the same penalty holds the highest point
down, and a curve that would still pass the top of its range is levelled off there.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from qkanc.curves import Bezier, Categories, Curve
from qkanc.curves.basis import basis_matrix
from qkanc.encodings.encoding import Span
from qkanc.fitting import tuning
from qkanc.network.lattice import Lattice
from qkanc.network.wiring import Wiring
from qkanc.objective.mean_loss import QuadraticModel
from qkanc.objective.objective import Objective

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


@lru_cache(maxsize=64)
def ceilings(wiring: Wiring) -> dict[int, Span]:
    """The declared range of each edge with a shape, whose rises could add up to pass its top."""
    spans = {index: wiring.edges[index].encoding.span for index in wiring.chains}
    return {index: span for index, span in spans.items() if span}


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


def _overshoots(objective: Objective, points: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
    """How far each highest point or hidden node is out of bounds, and the derivatives of that."""
    wiring = objective.wiring
    for index, (low, high) in ceilings(wiring).items():
        chain, unit = wiring.chains[index], min(objective.spreads[index], high - low)
        amount = (points[chain[-1]] - high) / unit
        # A step from the very top must see the penalty. A curve that is switched off is just 0.
        if amount > -1e-9 and points[chain].any():
            yield amount, np.eye(1, wiring.size, chain[-1])[0] / unit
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


def strays(objective: Objective, points: np.ndarray) -> bool:
    """Whether anything is out of bounds by over half of a hidden node's margin inside [0, 1]."""
    amounts = (abs(amount) for amount, _ in _overshoots(objective, points))
    return max(amounts, default=0) > tuning.SHAPE_MARGIN / 2


def overshoot_cost(objective: Objective, points: np.ndarray, weight: float) -> float:
    return weight * sum(amount**2 for amount, _ in _overshoots(objective, points))


def with_overshoots(
    quadratic: QuadraticModel,
    objective: Objective,
    points: np.ndarray,
    among: np.ndarray,
    weight: float,
) -> QuadraticModel:
    """Add `overshoot_cost` to a quadratic model, changing its arrays in place."""
    value, gradient, hessian = quadratic.value, quadratic.gradient, quadratic.hessian
    for amount, slopes in _overshoots(objective, points):
        value += weight * amount**2
        gradient += weight * amount * slopes[among]
        hessian += weight * np.outer(slopes[among], slopes[among])
    return QuadraticModel(value, gradient, hessian)


def level_off(wiring: Wiring, lattice: Lattice, levels: np.ndarray) -> None:
    """Cut off, in place, each curve with a shape where it passes the top of its declared range."""
    for index in ceilings(wiring):
        chain = wiring.chains[index]
        levels[chain] = np.diff(np.minimum(levels[chain].cumsum(), lattice.top[chain]), prepend=0)


def hold_shapes(wiring: Wiring, lattice: Lattice, levels: np.ndarray) -> np.ndarray:
    """These levels, with each curve cut off at the top of its range, and made monotone."""
    levels = levels.copy() if wiring.chains else levels
    level_off(wiring, lattice, levels)
    for layer in sorted({wiring.edges[index].layer for index in at_risk(wiring)}):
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
            whole = np.floor if index in ceilings(wiring) else np.rint  # the sum must not grow
            for share in (0, 0.03, 0.1, 0.25, 0.5, 1):
                rises = whole(own * (1 - share) + own.mean() * share)
                if (slopes @ rises[:: 1 if edge.shape == "increasing" else -1]).min() > 0:
                    break
            levels[chain] = rises
    return levels
