"""A search by windows: linearise, ask the sampler for the best move, and keep it if it helps."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from qkanc.base.seeds import derive
from qkanc.fitting.candidates import Candidate, lowest, scored
from qkanc.fitting.ranges import learnt_points, refit_ranges, stretched
from qkanc.fitting.starts import random_start
from qkanc.lowering.windows import WindowBqm
from qkanc.network.lattice import Lattice
from qkanc.objective.objective import Objective
from qkanc.solvers.contract import Connection
from qkanc.strategies.patience import Patience
from qkanc.strategies.walker import Walker

# With so few points any levels are a fair start. Small curves may all round to the same model.
_FEW_POINTS = 32


def _random_lines(objective: Objective, lattice: Lattice, seed: int) -> np.ndarray:
    return lattice.nearest(random_start(objective, lattice, derive(seed, "start")))


def random_model(objective: Objective, lattice: Lattice, seed: int) -> Candidate:
    """Small random curves, on ranges that are fitted to them where they are learnt."""
    levels = _random_lines(objective, lattice, seed)
    if objective.wiring.depth == 1:
        # Fitted to random levels, a range is narrow, and uses all its levels as it grows.
        anywhere = np.random.default_rng(seed).integers(0, lattice.top + 1)
        levels = np.where(learnt_points(objective.wiring, lattice), anywhere, levels)
    return refit_ranges(objective, scored(objective, lattice, levels))


def first_window(
    objective: Objective, lattice: Lattice, levels: np.ndarray, variables: int, seed: int
) -> WindowBqm:
    """The first window of a search that starts from the rounded fit, on its fixed ranges."""
    start = scored(objective, lattice, levels)
    walker = Walker(objective, start, derive(seed, "walker", 0), near=True, refits=False)
    return walker.ask(1, variables).windows[0]


def search_by_windows(
    objective: Objective,
    best: Candidate,
    near: bool,
    refits: bool,
    connection: Connection,
    seed: int,
    good_enough: float,
) -> Iterator[Candidate]:
    """Yield the best model so far after each job. Above `good_enough`, the search goes on.

    A large model takes all the windows of a job. A small one leaves room for parallel descents.
    If it `refits`, learnt ranges follow the levels.
    """
    points, variables = np.count_nonzero(best.lattice.top), whole_window(best.lattice)
    if not variables or not connection.jobs_left:
        return
    plan = connection.plan_windows(variables, refits)
    each = min(-(-variables // max(plan.variables // 2 * 2, 2)), plan.side_by_side)
    seeds = (derive(seed, "walker", number) for number in count())
    walkers = [Walker(objective, best, next(seeds), near, refits)]
    walkers += [
        _restarted(objective, best, next(seeds), refits)
        for _ in range(plan.side_by_side // each - 1)
    ]
    jobs_a_round = None if points <= _FEW_POINTS else variables / (each * plan.variables)
    patience = Patience(best.value, connection.jobs_left, len(walkers), jobs_a_round)
    for job in count():
        if not connection.jobs_left or (patience.is_spent and best.value <= good_enough):
            return
        questions = [walker.ask(each, plan.variables) for walker in walkers]
        bqms = [window.bqm for question in questions for window in question.windows]
        answers = iter(connection.sample(bqms, derive(seed, "job", job), "window"))
        patience.count_job()
        for place, (walker, question) in enumerate(zip(walkers, questions, strict=True)):
            walker.tell(question, [next(answers) for _ in question.windows])
            patience.see(walker.model.value, walker.is_stuck)
            best = lowest(best, walker.model)
            if walker.is_stuck:
                walkers[place] = _restarted(objective, best, next(seeds), refits)
        yield best


def whole_window(lattice: Lattice) -> int:
    """The variables of a window that holds every point. One of two levels can only go one way."""
    return int(np.minimum(lattice.top, 2).sum())


def _restarted(objective: Objective, best: Candidate, seed: int, refits: bool) -> Walker:
    """A new descent, from a random model or from a random perturbation of the best."""
    random, (lattice, levels, _) = np.random.default_rng(derive(seed, "restart")), best
    if random.random() >= 0.5:
        if refits:
            lattice, levels, _ = random_model(objective, lattice, seed)
        elif np.count_nonzero(lattice.top) > _FEW_POINTS:
            levels = _random_lines(objective, lattice, seed)
        else:
            levels = random.integers(0, lattice.top + 1)
    elif refits:
        lattice = stretched(objective.wiring, lattice, random)
        levels = lattice.nearest(best.coordinates)
    else:
        reach = np.maximum((lattice.top + 1) // 8, 1)
        levels = np.clip(levels + random.integers(-reach, reach + 1), 0, lattice.top)
    return Walker(objective, scored(objective, lattice, levels), seed, False, refits)
