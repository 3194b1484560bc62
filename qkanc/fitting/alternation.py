"""The classical search where ranges are learnt: levels, then ranges, and again."""

import numpy as np

from qkanc.base import progress
from qkanc.base.seeds import derive
from qkanc.fitting import tuning
from qkanc.fitting.candidates import Candidate, scored
from qkanc.fitting.range_annealing import Schedule, anneal_with_ranges
from qkanc.fitting.ranges import refit_ranges
from qkanc.objective.blocks import Block, blocks_of
from qkanc.objective.objective import Objective


def alternate(objective: Objective, model: Candidate, effort: float, seed: int) -> Candidate:
    """Anneal the levels and refit the ranges in turn. The result is no worse than `model`."""
    blocks = [each for each in blocks_of(objective.wiring) if model.lattice.top[each.points].any()]
    is_exact = objective.is_quadratic and len(blocks) == 1
    rounds = tuning.ROUNDS * min(1, tuning.ROUNDS_POINTS / objective.wiring.size)
    rounds = max(round(effort * (tuning.EXACT_ROUNDS if is_exact else rounds)), 1)
    damping = 0.0 if objective.wiring.depth == 1 else tuning.ALTERNATION_DAMPING
    model = refit_ranges(objective, model)
    with progress.task("Learning ranges", rounds) as advance:
        for turn in range(rounds * len(blocks)):
            block, own_seed = blocks[turn % len(blocks)], derive(seed, "alternation", turn)
            start = model
            if is_exact and turn % 2:  # where inputs are alike, another may have to take the lead
                levels = np.random.default_rng(own_seed).integers(0, model.lattice.top + 1)
                start = scored(objective, model.lattice, levels)
            found = _annealed(objective, start, block, damping, is_exact, own_seed)
            is_same = (found.levels == model.levels).all()
            found = refit_ranges(objective, found, sweeps=1)
            damping *= 0.3 if is_same else 0.6 if found.value < model.value else 3.0
            model = found if found.value < model.value else model
            advance(1 / len(blocks))
    return model


def _annealed(
    objective: Objective, model: Candidate, block: Block, damping: float, is_exact: bool, seed: int
) -> Candidate:
    lattice, levels, _ = model
    places = np.flatnonzero(lattice.top[block.points])
    places = places[np.argsort(objective.wiring.edge_of_point[block.points[places]], kind="stable")]
    among = block.points[places]
    quadratic = objective.quadratic_model(model.coordinates, block).restricted(places)
    quadratic.hessian[np.diag_indices(len(among))] += damping * objective.point_units[among]
    heats, sweeps = tuning.EXACT_SCHEDULE if is_exact else tuning.ROUND_SCHEDULE
    # A sweep costs the square of the points.
    sweeps = max(round(sweeps * min(1, tuning.SCHEDULE_POINTS / len(among)) ** 1.5), 10)
    schedule = Schedule(np.array(heats), sweeps)
    found = anneal_with_ranges(objective, lattice, levels, quadratic, among, schedule, seed)
    return scored(objective, *found)
