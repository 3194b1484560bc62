"""Where a search begins: small random curves, and ranges that need no fit."""

from functools import cache

import numpy as np

from qkanc.curves import Categories, Curve
from qkanc.curves.basis import points_near
from qkanc.fitting import tuning
from qkanc.network.lattice import Lattice
from qkanc.objective.objective import Objective
from qkanc.objective.regularisers import is_polyline


@cache
def _line(curve: Curve) -> np.ndarray:
    """Control points that come close to t - ½."""
    if is_polyline(curve):
        return np.linspace(-0.5, 0.5, curve.size)
    return points_near(curve, lambda t: t - 0.5, 1e-6)


def _middles(objective: Objective) -> tuple[np.ndarray, np.ndarray]:
    """Control points of flat curves that centre each node, and each edge's scale of variation."""
    wiring, scale = objective.wiring, objective.loss.scale
    middles, scales = np.zeros(wiring.size), np.zeros(len(wiring.edges))
    for index, (edge, points) in enumerate(zip(wiring.edges, wiring.points, strict=True)):
        meeting, is_last = wiring.widths[edge.layer], edge.layer == wiring.depth - 1
        middle = scale.means[edge.target] if is_last else 0.5
        middles[points] = np.multiply(edge.curve.constant, middle / meeting)
        scales[index] = objective.spreads[index] / np.sqrt(meeting)
    return middles, scales


def constant_value(objective: Objective) -> float:
    """The loss of the network that predicts the mean."""
    return objective.loss.value(_middles(objective)[0])


def random_start(objective: Objective, lattice: Lattice, seed: int) -> np.ndarray:
    """Coordinates of straight lines with random slopes, within the lattice's ranges."""
    wiring, random = objective.wiring, np.random.default_rng(seed)
    points, scales = _middles(objective)
    slopes = random.standard_normal(len(wiring.edges)) * scales
    for edge, own, slope in zip(wiring.edges, wiring.points, slopes, strict=True):
        slope *= tuning.OUTPUT_SLOPE if edge.layer == wiring.depth - 1 else tuning.HIDDEN_SLOPE
        if 0 < edge.layer < wiring.depth - 1:
            # Random slopes alone fade from layer to layer, so each node also passes one on.
            slope += edge.source == edge.target % wiring.widths[edge.layer]
        if edge.shape:
            slope = abs(slope) if edge.shape == "increasing" else -abs(slope)
        is_class = isinstance(edge.curve, Categories)
        points[own] += slope * (random.random(len(own)) - 0.5 if is_class else _line(edge.curve))
    return np.clip(wiring.to_coordinates(points), *lattice.bounds(wiring))


def blind_ranges(objective: Objective, lattice: Lattice) -> Lattice:
    """Choose the automatic ranges without a fit, from the target's mean and variance alone."""
    wiring = objective.wiring
    middles, scales = _middles(objective)
    is_last = wiring.layer_of_point == wiring.depth - 1
    reach = scales[wiring.edge_of_point] * np.where(
        is_last, tuning.OUTPUT_REACH, tuning.HIDDEN_REACH
    )
    low = np.where(wiring.is_rise, 0, middles - reach)
    step = np.where(wiring.is_rise, reach, 2 * reach) / np.maximum(lattice.top, 1)
    is_open = lattice.is_open
    return Lattice(
        np.where(is_open, low, lattice.low), np.where(is_open, step, lattice.step), lattice.top
    )
