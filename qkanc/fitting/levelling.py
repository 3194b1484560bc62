"""The best height for each output of a fit by members."""

import numpy as np

from qkanc.objective.objective import Objective

_STEPS = 4


def levelled(objective: Objective, coordinates: np.ndarray) -> np.ndarray:
    """Move each output up or down by Newton's method, as a fit's intercept would be.

    Adam is biased where gradients are skewed, and counts must add up to those seen.
    """
    wiring, loss = objective.wiring, objective.loss.per_row
    points = wiring.to_points(coordinates).copy()
    rows = objective.loss.outputs(points, objective.ample_rows)
    value, shifts = loss.value(rows), np.zeros(wiring.widths[-1])
    for _ in range(_STEPS):
        curvatures = np.sum([(root**2).sum(axis=0) for root in loss.curvature_roots(rows)], axis=0)
        step = -loss.half_gradient(rows).sum(axis=0) / (curvatures + 1e-300)
        with np.errstate(over="ignore", invalid="ignore"):
            before, value = value, loss.value(rows := rows._replace(nodes=rows.nodes + step))
        if not value < before:
            break
        shifts += step
    for edge, own in zip(wiring.edges, wiring.points, strict=True):
        if edge.layer == wiring.depth - 1 and any(edge.curve.constant):
            points[own] += np.multiply(edge.curve.constant, shifts[edge.target])
            shifts[edge.target] = 0
    return wiring.to_coordinates(points)
