"""Fitting fine curves from coarse to fine.

From a rough start, a deep network's fine curves fold its hidden nodes to suit single rows, and the
fit sticks. A passing `roughness` term lets only their broad shape move at first. Easing it does
what adding knots would, for every kind of curve. It is no part of the objective.
"""

from dataclasses import replace

import numpy as np

from qkanc.curves import Categories
from qkanc.fitting import tuning
from qkanc.network.wiring import Edge
from qkanc.objective.objective import Objective
from qkanc.objective.regularisers import is_polyline


def coarser_objectives(objective: Objective) -> list[Objective]:
    """Ever less smooth objectives that lead to this one. A smooth or coarse one needs none."""
    wiring = objective.wiring
    if wiring.depth == 1 or not any(map(_is_fine, wiring.edges)):
        return []
    own = objective.weights.get("roughness", np.zeros(len(wiring.edges)))
    weights = (share * objective.loss.weight for share in tuning.COARSE_WEIGHTS)
    return [
        replace(objective, weights={**objective.weights, "roughness": np.maximum(own, weight)})
        for weight in weights
        if weight > own.min()
    ]


def _is_fine(edge: Edge) -> bool:
    """Whether a smooth curve has many points. A class or a polyline is meant to be jagged."""
    is_smooth = not isinstance(edge.curve, Categories) and not is_polyline(edge.curve)
    return is_smooth and edge.curve.size > tuning.FINE_POINTS
