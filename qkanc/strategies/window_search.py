"""A search by windows: linearise, ask the sampler for the best move, and keep it if it helps."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from qkanc.base.seeds import derive
from qkanc.fitting.monotone import hold_shapes
from qkanc.fitting.starts import random_start
from qkanc.lowering.windows import WindowBqm
from qkanc.network.lattice import Lattice
from qkanc.objective.objective import Objective
from qkanc.solvers.contract import Connection
from qkanc.strategies.patience import Patience
from qkanc.strategies.walker import Walker

# With so few points any levels are a fair start. Small curves may all round to the same model.
_FEW_POINTS = 32
_CLOSE = 1.01


def random_levels(objective: Objective, lattice: Lattice, seed: int) -> np.ndarray:
    """The levels of small random curves."""
    levels = lattice.nearest(random_start(objective, lattice, derive(seed, "start")))
    return hold_shapes(objective.wiring, lattice, levels)


def first_window(
    objective: Objective, lattice: Lattice, levels: np.ndarray, variables: int, seed: int
) -> WindowBqm:
    """The first window of a search that starts from the rounded fit."""
    walker = Walker(objective, lattice, levels, derive(seed, "walker", 0), near=True)
    return walker.ask(1, variables).windows[0]


def search_by_windows(
    objective: Objective,
    lattice: Lattice,
    levels: np.ndarray,
    near: bool,
    connection: Connection,
    seed: int,
    known: float,
) -> Iterator[tuple[np.ndarray, float]]:
    """Yield the best levels so far, and their objective, after each job.

    A large model takes all the windows of a job. A small one leaves room for parallel descents.
    `known` is an objective that can be reached. It only keeps the search from giving up too soon.
    """
    if not (variables := 2 * int(np.count_nonzero(lattice.top))) or not connection.jobs_left:
        return
    plan = connection.plan_windows(variables)
    each = min(-(-variables // max(plan.variables // 2 * 2, 2)), plan.side_by_side)
    seeds = (derive(seed, "walker", number) for number in count())
    walkers = [Walker(objective, lattice, levels, next(seeds), near)]
    best, lowest = levels, walkers[0].value
    walkers += [
        _restarted(objective, lattice, best, next(seeds))
        for _ in range(plan.side_by_side // each - 1)
    ]
    jobs_a_round = None if variables <= 2 * _FEW_POINTS else variables / (each * plan.variables)
    patience = Patience(lowest, connection.jobs_left, len(walkers), jobs_a_round)
    for job in count():
        if not connection.jobs_left or (patience.is_spent and lowest <= known * _CLOSE):
            return
        questions = [walker.ask(each, plan.variables) for walker in walkers]
        bqms = [window.bqm for question in questions for window in question.windows]
        answers = iter(connection.sample(bqms, derive(seed, "job", job), "window"))
        patience.count_job()
        for place, (walker, question) in enumerate(zip(walkers, questions, strict=True)):
            walker.tell(question, [next(answers) for _ in question.windows])
            patience.see(walker.value, walker.is_stuck)
            if walker.value < lowest:
                best, lowest = walker.levels, walker.value
            if walker.is_stuck:
                walkers[place] = _restarted(objective, lattice, best, next(seeds))
        yield best, lowest


def _restarted(objective: Objective, lattice: Lattice, best: np.ndarray, seed: int) -> Walker:
    """A new descent, from a random model or, as often, from a random perturbation of the best."""
    random = np.random.default_rng(derive(seed, "restart"))
    if random.random() < 0.5:
        reach = np.maximum((lattice.top + 1) // 8, 1)
        levels = np.clip(best + random.integers(-reach, reach + 1), 0, lattice.top)
    elif np.count_nonzero(lattice.top) <= _FEW_POINTS:
        levels = random.integers(0, lattice.top + 1)
    else:
        levels = random_levels(objective, lattice, seed)
    return Walker(objective, lattice, hold_shapes(objective.wiring, lattice, levels), seed, False)
