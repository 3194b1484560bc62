"""Choosing among models that a sampler has proposed."""

import numpy as np

from qkanc.fitting.monotone import hold_shapes
from qkanc.network.lattice import Lattice
from qkanc.objective.objective import Objective


def best_of(
    objective: Objective, lattice: Lattice, candidates: np.ndarray
) -> tuple[np.ndarray, float]:
    """The candidate levels with the lowest true objective, once shapes are held, and that value."""
    distinct = {row.tobytes(): row for row in candidates}.values()
    held = [hold_shapes(objective.wiring, lattice, row) for row in distinct]
    values = [objective.value(lattice.values(levels)) for levels in held]
    best = int(np.argmin(values))
    return held[best], values[best]
