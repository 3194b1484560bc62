"""Choosing among models that a sampler has proposed."""

from typing import NamedTuple

import numpy as np

from qkanc.fitting.monotone import hold_shapes
from qkanc.network.lattice import Lattice
from qkanc.objective.objective import Objective


class Candidate(NamedTuple):
    """A model: a lattice with every range chosen, levels on it, and their objective."""

    lattice: Lattice
    levels: np.ndarray
    value: float

    @property
    def coordinates(self) -> np.ndarray:
        return self.lattice.values(self.levels)


def scored(objective: Objective, lattice: Lattice, levels: np.ndarray) -> Candidate:
    """The model with these levels, once its shapes are held."""
    held = hold_shapes(objective.wiring, lattice, levels)
    return Candidate(lattice, held, objective.value(lattice.values(held)))


def lowest(*candidates: Candidate) -> Candidate:
    """The first of the models with the lowest objective."""
    return min(candidates, key=lambda each: each.value)


def best_of(
    objective: Objective, lattice: Lattice, candidates: np.ndarray
) -> tuple[np.ndarray, float]:
    """The candidate levels with the lowest true objective, once shapes are held, and that value."""
    distinct = {row.tobytes(): row for row in candidates}.values()
    return lowest(*(scored(objective, lattice, row) for row in distinct))[1:]
