"""Rounding a fit, with a slight ridge if its control points are huge.

Where curves are collinear, as those of one temperature in two units are, the best real numbers are
huge and cancel. An automatic range must span them, so its steps are far too coarse. A slight ridge
gives up that last sliver of the fit. It only guides the rounding, and is no part of the objective.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace

import numpy as np

from qkanc.base import progress
from qkanc.fitting import tuning
from qkanc.fitting.descent import descend, start_fit
from qkanc.fitting.monotone import hold_shapes
from qkanc.fitting.nearest_rounding import round_to_nearest
from qkanc.fitting.rounding import round_curves
from qkanc.fitting.state import FitState
from qkanc.losses.robust import Quantile
from qkanc.network.lattice import Lattice
from qkanc.objective.objective import Objective
from qkanc.objective.regularisers import regulariser_of


def round_fit(
    fit: FitState, relaxed_value: float, lattice: Lattice
) -> tuple[Lattice, np.ndarray, float]:
    """Round a fit. Return the lattice with every range chosen, the levels, and their objective."""
    objective, wiring = fit.objective, fit.objective.wiring

    def rounded(refit: FitState) -> tuple[Lattice, np.ndarray, float]:
        refit.objective = replace(
            refit.objective, loss=objective.loss.subsample(objective.ample_rows)
        )
        with progress.task("Rounding"):
            chosen, levels = round_curves(refit, lattice)
        levels = hold_shapes(wiring, chosen, levels)
        return chosen, levels, objective.value(chosen.values(levels))

    best = chosen, levels, value = rounded(copy(fit))
    is_free = lattice.is_open.all() and lattice.top.min() >= tuning.FINE_LEVELS
    if is_free and isinstance(objective.loss.per_row, Quantile) and not wiring.chains:
        # Its quadratic model rounds the kink off, and so leads a little away from the optimum.
        nearest = round_to_nearest(objective, fit.coordinates, lattice)
        best = chosen, levels, value = min(best, nearest, key=lambda each: each[2])
    # Separable classes have huge log odds, where the loss has no curvature to guide the rounding.
    suspect = chosen.values(levels) if objective.loss.per_row.is_squared_error else fit.coordinates
    tolerated = tuning.TOLERATED_SHALLOW if wiring.depth == 1 else tuning.TOLERATED_DEEP
    if (
        lattice.is_open.any()
        and value > tolerated * relaxed_value
        and _has_huge_points(objective, suspect)
    ):
        best = min(best, *map(rounded, _under_ridges(fit, lattice)), key=lambda each: each[2])
    return best


def _has_huge_points(objective: Objective, coordinates: np.ndarray) -> bool:
    wiring = objective.wiring
    squares = regulariser_of("ridge", wiring).by_edge(wiring.to_points(coordinates))
    spreads = squares * objective.units / np.bincount(wiring.edge_of_point)
    return bool(spreads.max() > tuning.SWOLLEN * objective.loss.variance)


def _under_ridges(fit: FitState, lattice: Lattice) -> Iterator[FitState]:
    """Refits under a sequence of ever weaker ridges."""
    objective = fit.objective
    firsts = [points[0] for points in objective.wiring.points]
    sizes = np.bincount(objective.wiring.edge_of_point)
    ridge = lattice.is_open[firsts] / (sizes * np.maximum(lattice.top[firsts], 1.0) ** 2)
    ridge *= objective.loss.weight
    start = fit.coordinates
    for share in tuning.RIDGE_SHARES:
        weights = {**objective.weights, "ridge": objective.weights.get("ridge", 0) + share * ridge}
        refit = start_fit(replace(objective, weights=weights), start, (fit.low, fit.high))
        refit.stiffness = fit.stiffness
        descend(refit, sweeps=12)
        start = refit.coordinates
        yield refit
