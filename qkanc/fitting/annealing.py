"""Annealing over levels: on the exact objective if that is small, else on its quadratic model."""

from functools import lru_cache
from math import prod

import numpy as np

from qkanc.base.seeds import derive
from qkanc.fitting import tuning
from qkanc.fitting.candidates import Candidate
from qkanc.fitting.monotone import ceilings, hold_shapes
from qkanc.lowering.expansion import Expansion, expand_in_levels, quadratic_form
from qkanc.lowering.size import level_monomials
from qkanc.network.lattice import Lattice
from qkanc.network.wiring import Wiring
from qkanc.objective.blocks import blocks_of
from qkanc.objective.objective import Objective
from qkanc.objective.statistics_loss import StatisticsLoss
from qkanc.solvers.annealing import Monomials, anneal


def anneals_exactly(objective: Objective) -> bool:
    wiring = objective.wiring
    return (
        isinstance(objective.loss, StatisticsLoss)
        and level_monomials(wiring) <= tuning.MOST_MONOMIALS
    )


def is_coarse(wiring: Wiring) -> bool:
    """Whether a deep network has so few levels that a continuous fit says little about the best."""
    return (
        wiring.depth > 1
        and wiring.size <= tuning.COARSE
        and all(edge.encoding.level_count <= tuning.COARSE for edge in wiring.edges)
        and level_monomials(wiring) <= tuning.MOST_MONOMIALS
    )


def anneal_levels(
    objective: Objective, start: Candidate, effort: float, seed: int
) -> tuple[np.ndarray, float]:
    """Anneal from `start`. Return the best levels, which are no worse, and their objective."""
    wiring, (lattice, levels, value) = objective.wiring, start
    exact = anneals_exactly(objective)
    for turn, block in enumerate([None] if exact else blocks_of(wiring)):
        if not effort or not lattice.top.any():
            break
        own_seed = derive(seed, "anneal", turn)
        if block is None:
            found = _anneal_exactly(objective, lattice, levels, effort, own_seed)
        else:
            among, found = block.points, levels.copy()
            quadratic, step = (
                objective.quadratic_model(lattice.values(levels), block),
                lattice.step[among],
            )
            form = quadratic.hessian * step * step[:, None]
            # Hotter than this, points wander off along flat directions, where the model fails.
            temperature = max(0.02 * float(np.median(form.diagonal())), 1e-300)
            found[among] = anneal(
                Monomials.linear(len(among)),
                form + np.eye(len(among)) * temperature * (wiring.depth > 1),
                quadratic.gradient * step,
                levels[among],
                lattice.top[among],
                np.array([temperature]),
                temperature / 30,
                max(round(effort * tuning.QUADRATIC_MOVES_A_POINT * len(among)), 1),
                own_seed,
            )
        found = hold_shapes(wiring, lattice, found)
        if (found_value := objective.value(lattice.values(found))) < value:
            levels, value = found, found_value
    return levels, value


@lru_cache(maxsize=4)
def monomials_of(expansion: Expansion) -> Monomials:
    variables = sum(len(own.indices) for own in expansion.edges if own)
    return Monomials.of(list(map(expansion.algebra.variables, expansion.monomials)), variables)


_in_levels = lru_cache(maxsize=4)(expand_in_levels)


@lru_cache(maxsize=2)
def _every_model(monomials: Monomials, counts: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Every assignment of levels on a lattice, and the monomials' values at each."""
    every = np.indices((*counts, 1)).reshape(len(counts) + 1, -1).T
    every[:, -1] = 1  # for the filler among the factors
    return every[:, :-1], every[:, monomials.factors].prod(axis=2, dtype=float)


def _anneal_exactly(
    objective: Objective,
    lattice: Lattice,
    levels: np.ndarray,
    effort: float,
    seed: int,
) -> np.ndarray:
    wiring, loss = objective.wiring, objective.loss
    assert isinstance(loss, StatisticsLoss)
    expansion = _in_levels(wiring, lattice, loss.squares.interpolation)
    form = quadratic_form(expansion, loss.squares, objective.roots())
    monomials = monomials_of(expansion)
    counts = tuple((lattice.top + 1).tolist())
    if wiring.size <= tuning.COARSE and prod(counts) * len(form) <= tuning.MOST_CELLS_LISTED:
        every, products = _every_model(monomials, counts)
        values = np.einsum("ij,ij->i", products @ form, products)
        for chain in map(wiring.chains.__getitem__, ceilings(wiring)):
            values[every[:, chain].sum(axis=1) > lattice.top[chain[0]]] = np.inf
        return every[values.argmin()].copy()
    size, bound = wiring.size, loss.squares.lower_bound
    runs = (
        effort
        * tuning.ANNEALS
        * min(1, (tuning.COARSE / size) ** 2)
        * (1 if wiring.depth > 1 else 0.25)
    )
    if wiring.depth == 1 and size > tuning.COARSE and lattice.top.max() < tuning.FEW_LEVELS**2:
        runs = max(runs, effort * tuning.ANNEALS)  # the rounding is far from the best
    # Temperatures follow the distance to the lower bound, so a first short round measures that.
    for share in (0.15, 0.85):
        values = monomials.values(levels)
        excess = max(float(values @ form @ values) - bound, 1e-12 * loss.variance)
        # Every run is hot enough to forget its start on a coarse lattice, but only some otherwise.
        powers = np.linspace(1, 0.7 if is_coarse(wiring) else 0, max(round(runs * share), 1))
        temperatures = excess * (4 * loss.variance / excess + 1) ** powers / size**0.5
        cold = min(excess, 0.1 * loss.variance) * (2 if is_coarse(wiring) else 0.1) / size
        seed, moves = derive(seed, "round"), tuning.MOVES_A_POINT * size
        levels = anneal(
            monomials, form, form @ values, levels, lattice.top, temperatures, cold, moves, seed
        )
    return levels
