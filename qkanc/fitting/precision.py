"""Choosing the bits that a model file leaves out: as few as keep the rounding from showing."""

from bisect import bisect
from collections.abc import Callable
from dataclasses import replace
from math import ceil, log
from typing import NamedTuple

import numpy as np

from qkanc.fitting import tuning
from qkanc.lowering.size import MOST_VARIABLES, bqm_variables
from qkanc.network.defaults import ENCODING
from qkanc.network.lattice import Lattice
from qkanc.network.wiring import Wiring
from qkanc.objective.objective import Objective

# Given a lattice: the same with every range chosen, levels on it, and their objective.
Rounding = Callable[[Lattice], tuple[Lattice, np.ndarray, float]]


class Rounded(NamedTuple):
    """A rounded fit. The objective's wiring has the bits that were chosen."""

    objective: Objective
    lattice: Lattice
    levels: np.ndarray
    value: float


def round_finely(
    objective: Objective,
    relaxed_value: float,
    lattice: Lattice,
    rounding: Rounding,
    most: int = tuning.MOST_BITS,
) -> Rounded:
    """Round on `lattice`, and again with more bits while that shows beside `relaxed_value`."""
    best, bits = Rounded(objective, *rounding(lattice)), ENCODING.bits
    if not any(edge.chooses_bits for edge in objective.wiring.edges):
        return best
    share = tuning.PLAIN_SHARE if objective.is_plain else tuning.ROUNDING_SHARE
    allowed = max(
        share * objective.loss.tame(relaxed_value - objective.constant),
        tuning.LEAST_ROUNDING * objective.loss.variance * objective.loss.weight,
    )
    while bits < most and (excess := best.value - relaxed_value) > allowed:
        # Each bit quarters the squared error of rounding. Aim at half of what is allowed.
        bits += ceil(min(log(2 * excess / allowed, 4), most - bits))
        wiring = objective.wiring.with_bits(bits)
        finer = Lattice.declared(wiring).without(np.flatnonzero(lattice.top == 0))
        trial = Rounded(replace(objective, wiring=wiring), *rounding(finer))
        if trial.value > best.value - min(allowed, excess / 2):
            break  # the cause is elsewhere, as in an encoding that was declared
        best = trial
    return best


def fewest_bits(wiring: Wiring) -> Wiring:
    """The wiring as it was before its bits were chosen."""
    return wiring.with_bits(ENCODING.bits)


def most_bits_for_bqm(wiring: Wiring) -> int:
    """The most bits that can be chosen without making the exact BQM too large."""
    more = range(ENCODING.bits + 1, tuning.MOST_BITS + 1)
    fitting = bisect(more, MOST_VARIABLES, key=lambda bits: bqm_variables(wiring.with_bits(bits)))
    return ENCODING.bits + fitting
