"""The stepwise strategy: linearise, ask the solver for the best move, keep it if it helps."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from qkanc.base import progress
from qkanc.base.seeds import derive
from qkanc.lowering.windows import Window, window
from qkanc.network.lattice import Lattice
from qkanc.solvers.contract import Connection
from qkanc.training.blocks import blocks_of
from qkanc.training.direct import best_of
from qkanc.training.journal import Journal
from qkanc.training.monotone import hold_shapes
from qkanc.training.objective import Objective
from qkanc.training.starts import random_start

_CANDIDATES = 5
_MOST_RESTARTS = 8
_DAMPING = 0.01


def random_levels(objective: Objective, lattice: Lattice, seed: int) -> np.ndarray:
    levels = lattice.nearest(random_start(objective, lattice, derive(seed, "start")))
    return hold_shapes(objective.wiring, lattice, levels)


def first_stride(lattice: Lattice) -> int:
    return max(int(lattice.top.max() + 1) // 8, 1)


def window_at(
    objective: Objective, lattice: Lattice, levels: np.ndarray, stride: int, size: int, seed: int
) -> Window:
    """A move of up to `size` coordinates of one block, by `stride` levels each."""
    random = np.random.default_rng(seed)
    blocks = blocks_of(objective.wiring)
    block = blocks[random.integers(len(blocks))]
    local = objective.local(lattice.values(levels), block)
    places = np.sort(random.permutation(np.flatnonzero(lattice.top[block.points]))[:size])
    points = block.points[places]
    hessian = local.hessian[np.ix_(places, places)]
    hessian += np.diag(hessian.diagonal() * _DAMPING * (objective.wiring.depth > 1))
    strides = np.maximum(stride * lattice.top[points] // lattice.top.max(), 1)
    up = np.minimum(strides, lattice.top[points] - levels[points])
    down = np.minimum(strides, levels[points])
    return window(
        points, up, down, lattice.step[points], local.value, local.gradient[places], hessian
    )


def stepwise(
    objective: Objective,
    lattice: Lattice,
    levels: np.ndarray,
    stride: int,
    connection: Connection,
    seed: int,
    journal: Journal,
) -> tuple[np.ndarray, float]:
    """The best levels found within the connection's budget, and their objective."""
    best = levels, objective.value(lattice.values(levels))
    try:
        with progress.task(f"Windows on {connection.label}", connection.jobs_left) as advance:
            for found in _search(objective, lattice, levels, stride, connection, seed):
                best = min(best, found, key=lambda pair: pair[1])
                advance(1)
    except KeyboardInterrupt:
        journal.interrupted = True
    journal.record(f"windows: {connection.label}", best[1])
    return best


def _search(
    objective: Objective,
    lattice: Lattice,
    levels: np.ndarray,
    stride: int,
    connection: Connection,
    seed: int,
) -> Iterator[tuple[np.ndarray, float]]:
    movable = int(np.count_nonzero(lattice.top))
    size = max(connection.plan_windows(2 * movable).variables // 2, 1)
    patience = -(-movable // size)
    jobs = count()
    for restart in range(_MOST_RESTARTS):
        value, failures = objective.value(lattice.values(levels)), 0
        while stride and connection.jobs_left:
            job = derive(seed, "window", next(jobs))
            asked = window_at(objective, lattice, levels, stride, size, job)
            (samples,) = connection.sample([asked.bqm], job)
            moves = asked.decode(samples.aggregate().truncate(_CANDIDATES), levels)
            found, found_value = best_of(objective, lattice, moves)
            if found_value < value:
                levels, value, failures = found, found_value, 0
            elif (failures := failures + 1) >= patience:
                stride, failures = stride // 2, 0
            yield levels, value
        levels = random_levels(objective, lattice, derive(seed, "restart", restart))
        stride = first_stride(lattice)
