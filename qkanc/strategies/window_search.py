"""A search by windows: linearise, ask the sampler for the best move, and keep it if it helps."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from qkanc.base.seeds import derive
from qkanc.fitting.candidates import Candidate, lowest, scored
from qkanc.fitting.ranges import learnt_points, refit_ranges
from qkanc.fitting.starts import random_start
from qkanc.lowering.windows import WindowBqm
from qkanc.network.lattice import Lattice
from qkanc.objective.objective import Objective
from qkanc.solvers.contract import Connection
from qkanc.strategies.patience import Patience
from qkanc.strategies.walker import Walker

# With so few points any levels are a fair start. Small curves may all round to the same model.
_FEW_POINTS = 32
# A restart from the best model stretches this share of the learnt ranges, by a log-normal factor.
_STRETCHED, _STRETCH = 0.5, 0.4


def random_model(objective: Objective, lattice: Lattice, seed: int) -> Candidate:
    """Small random curves."""
    levels = lattice.nearest(random_start(objective, lattice, derive(seed, "start")))
    return refit_ranges(objective, scored(objective, lattice, levels))


def first_window(
    objective: Objective, lattice: Lattice, levels: np.ndarray, variables: int, seed: int
) -> WindowBqm:
    """The first window of a search that starts from the rounded fit, on its fixed ranges."""
    start = scored(objective, lattice, levels)
    walker = Walker(objective, start, derive(seed, "walker", 0), near=True)
    return walker.ask(1, variables, floats=False).windows[0]


def search_by_windows(
    objective: Objective,
    best: Candidate,
    near: bool,
    connection: Connection,
    seed: int,
    good_enough: float,
) -> Iterator[Candidate]:
    """Yield the best model so far after each job. Above `good_enough`, the search goes on.

    A large model takes all the windows of a job. A small one leaves room for parallel descents.
    """
    points, variables = np.count_nonzero(best.lattice.top), window_variables(best.lattice)
    if not variables or not connection.jobs_left:
        return
    plan = connection.plan_windows(variables)
    each = min(-(-variables // max(plan.variables // 2 * 2, 2)), plan.side_by_side)
    seeds = (derive(seed, "walker", number) for number in count())
    walkers = [Walker(objective, best, next(seeds), near)]
    walkers += [
        _restarted(objective, best, next(seeds)) for _ in range(plan.side_by_side // each - 1)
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
                walkers[place] = _restarted(objective, best, next(seeds))
        yield best


def window_variables(lattice: Lattice) -> int:
    """The variables of a window that holds every point. One of two levels can only go one way."""
    return int(np.minimum(lattice.top, 2).sum())


def _restarted(objective: Objective, best: Candidate, seed: int) -> Walker:
    """A new descent, from a random model or from a random perturbation of the best."""
    random, (lattice, levels, _) = np.random.default_rng(derive(seed, "restart")), best
    wiring = objective.wiring
    if (is_learnt := learnt_points(wiring, lattice)).any():
        # Levels that suit one range are a local minimum, from which another range leads out.
        logs = random.normal(0, _STRETCH, len(wiring.edges))
        logs *= random.random(len(logs)) < _STRETCHED
        step = lattice.step * np.exp(logs[wiring.edge_of_point] * is_learnt)
        low = lattice.low + (lattice.step - step) * np.where(wiring.is_rise, 0, lattice.top / 2)
        lattice = Lattice(low, step, lattice.top)
        return Walker(
            objective, scored(objective, lattice, lattice.nearest(best.coordinates)), seed, True
        )
    if random.random() < 0.5:
        reach = np.maximum((lattice.top + 1) // 8, 1)
        levels = np.clip(levels + random.integers(-reach, reach + 1), 0, lattice.top)
    elif np.count_nonzero(lattice.top) <= _FEW_POINTS:
        levels = random.integers(0, lattice.top + 1)
    else:
        levels = random_model(objective, lattice, seed).levels
    return Walker(objective, scored(objective, lattice, levels), seed, False)
