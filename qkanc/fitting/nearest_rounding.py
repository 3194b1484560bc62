"""Rounding each point to its nearest level. With many bits and many curves, the errors cancel."""

import numpy as np

from qkanc.fitting.ranges import range_width
from qkanc.network.lattice import Lattice
from qkanc.objective.objective import Objective


def round_to_nearest(
    objective: Objective, coordinates: np.ndarray, lattice: Lattice
) -> tuple[Lattice, np.ndarray, float]:
    """Return the lattice with a range that spans each curve, the levels, and their objective."""
    wiring, owners = objective.wiring, objective.wiring.edge_of_point
    # Along a shape, the range is that of the rises, and the lowest point lies where it is.
    is_base = np.isin(owners, list(wiring.chains)) & ~wiring.is_rise
    low, high = wiring.extents(np.where(is_base, 0, coordinates))
    step = range_width(low, high, objective.spreads)[owners] / lattice.top
    lows = np.where(is_base, coordinates - step * (lattice.top // 2), low[owners])
    chosen = Lattice(lows, step, lattice.top)
    levels = chosen.nearest(coordinates)
    return chosen, levels, objective.value(chosen.values(levels))
