"""Annealing over levels, in which every move is judged with its curve's range refitted."""

from typing import NamedTuple

import numpy as np

from qkanc.fitting import tuning
from qkanc.fitting.ranges import Projection, learnt_points, upright
from qkanc.kernels.fixed_loops import Integers, Reals, fixed_loop
from qkanc.network.lattice import Lattice
from qkanc.objective.mean_loss import QuadraticModel
from qkanc.objective.objective import Objective


class Schedule(NamedTuple):
    """The runs of an anneal, and the sweeps of each.

    Each starts from the best levels so far, and cools from one of `heats`: a share of what one
    level costs at a typical point.
    """

    heats: np.ndarray
    sweeps: int


def anneal_with_ranges(
    objective: Objective,
    lattice: Lattice,
    levels: np.ndarray,
    quadratic: QuadraticModel,
    among: np.ndarray,
    schedule: Schedule,
    seed: int,
) -> tuple[Lattice, np.ndarray]:
    """Lower `quadratic`, a model at these levels of the coordinates `among`, sorted by curve."""
    wiring = objective.wiring
    projection = Projection.of(quadratic, wiring, lattice, among)
    hessian, gradient = np.ascontiguousarray(projection.model.hessian), projection.model.gradient
    starts = np.flatnonzero(np.diff(wiring.edge_of_point[among], prepend=-1, append=-1))
    own, step, firsts = levels[among], lattice.step[among], starts[:-1]
    steps, is_learnt = step[firsts], learnt_points(wiring, lattice)[among[firsts]]
    has_rises = np.logical_or.reduceat(wiring.is_rise[among], firsts)
    least = np.where(is_learnt, np.where(has_rises, 0.0, -np.inf), steps)
    cost = max(float(np.median(hessian.diagonal() * step**2)), 1e-300)
    found, longest = own.copy(), int(np.diff(starts).max())
    _anneal(
        len(among),
        len(steps),
        starts,
        hessian,
        gradient.copy(),
        lattice.top[among],
        least,
        np.where(is_learnt, np.inf, steps),
        len(schedule.heats),
        schedule.heats * cost,
        tuning.COLD_SHARE * cost,
        schedule.sweeps,
        seed,
        found,
        steps,
        own.copy(),
        steps.copy(),
        *np.empty((3, longest)),
    )
    new_step, levels = lattice.step.copy(), levels.copy()
    new_step[among], levels[among] = np.repeat(steps, np.diff(starts)), found
    low = projection.lattice_after(lattice, new_step[among] * found - step * own).low
    return upright(objective, Lattice(low, new_step, lattice.top), levels)


@fixed_loop
def _anneal(
    size: int,
    curves: int,
    starts: Integers,
    hessian: Reals,
    gradient: Reals,
    top: Integers,
    least: Reals,
    most: Reals,
    runs: int,
    temperatures: Reals,
    cold: float,
    sweeps: int,
    seed: int,
    best: Integers,
    best_steps: Reals,
    levels: Integers,
    steps: Reals,
    pull: Reals,
    push: Reals,
    before: Reals,
) -> None:
    """Anneal into `best` and `best_steps`. `levels` and `steps` start as copies of them.

    With the other curves held, one with levels L and step s costs 2·s·(pull·L) + s²·(push·L),
    where push = hessian·L. So its best step is known at once for each L.
    """
    state = np.uint64(seed)
    energy = lowest = 0.0
    for run in range(runs):
        temperature = temperatures[run]
        cooling = (cold / temperature) ** (1 / sweeps)
        for sweep in range(sweeps + 1):
            temperature *= cooling
            for curve in range(curves):
                first, step = starts[curve], steps[curve]
                count, linear, square = starts[curve + 1] - first, 0.0, 0.0
                for p in range(count):
                    total = 0.0
                    for q in range(count):
                        total += hessian[(first + p) * size + first + q] * levels[first + q]
                    push[p], pull[p] = total, gradient[first + p] - step * total
                    before[p] = step * levels[first + p]
                    linear += pull[p] * levels[first + p]
                    square += total * levels[first + p]
                cost = step * (2 * linear + step * square)
                energy -= cost
                # Below this the levels are all alike, and what is left of `square` is rounding.
                flat = 1e-7 * hessian[first * size + first] + 1e-300
                for move in range(2 * count + 1 if sweep < sweeps else 0):
                    state += np.uint64(0x9E3779B97F4A7C15)  # SplitMix64
                    word = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
                    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
                    bits = np.int64((word ^ word >> np.uint64(31)) >> np.uint64(1))
                    # One point moves, or also a near neighbour. The last move is the step's alone.
                    p = (bits & 0xFFFF) * count >> 16
                    q = min(p + 1 + (bits & 0x30000 == 0), count - 1)
                    a, b = (bits >> 17 & 2) - 1, ((bits >> 18 & 2) - 1) * (move & 1) * (p != q)
                    a = a if 0 <= levels[first + p] + a <= top[first + p] else -a
                    b = b if 0 <= levels[first + q] + b <= top[first + q] else -b
                    a *= move < 2 * count
                    at_p, at_q = (first + p) * size + first, (first + q) * size + first
                    new_linear = linear + a * pull[p] + b * pull[q]
                    new_square = square + a * (2 * push[p] + a * hessian[at_p + p])
                    new_square += b * (
                        2 * (push[q] + a * hessian[at_p + q]) + b * hessian[at_q + q]
                    )
                    new_step = -new_linear / new_square if new_square > flat else step
                    new_step = min(max(new_step, least[curve]), most[curve])
                    rise = new_step * (2 * new_linear + new_step * new_square) - cost
                    chance = ((bits >> 32 & 0xFFFFF) + 0.5) / 0x100000
                    if rise <= 0 or (
                        rise < 15 * temperature and chance < np.exp(-rise / temperature)
                    ):
                        levels[first + p] += a
                        levels[first + q] += b
                        for other in range(count):
                            push[other] += a * hessian[at_p + other] + b * hessian[at_q + other]
                        linear, square, step, cost = new_linear, new_square, new_step, cost + rise
                if sweep == sweeps:  # each run ends by going back to the best
                    step = best_steps[curve]
                    for p in range(first, first + count):
                        levels[p] = best[p]
                steps[curve], energy = step, energy + cost
                for p in range(count):
                    change, row = step * levels[first + p] - before[p], (first + p) * size
                    for other in range(size if change != 0 else 0):
                        gradient[other] += hessian[row + other] * change
            if energy < lowest and sweep < sweeps:
                lowest = energy
                for p in range(size):
                    best[p] = levels[p]
                for curve in range(curves):
                    best_steps[curve] = steps[curve]
        energy = lowest
