"""The nearest point of a bounded lattice, under a quadratic form."""

from typing import NamedTuple

import numpy as np

from qkanc.kernels.fixed_loops import Integers, Reals, fixed_loop


class Enumeration(NamedTuple):
    """The best levels seen, if any, and whether the search ended before its limit."""

    levels: np.ndarray | None
    visits: int
    is_complete: bool


def nearest_levels(
    triangle: np.ndarray, centre: np.ndarray, slope: np.ndarray, top: np.ndarray, visits: int
) -> np.ndarray:
    """Integers 0 ≤ x ≤ top that make |triangle·(x - centre)|² + 2·slope·(x - centre) small.

    The last coordinate is fixed first, and each later choice makes up for the earlier ones. The
    first answer is Babai's nearest plane. The search then goes on in Schnorr and Euchner's order:
    if it ends within `visits`, and the slope's term is never negative, the answer is the best.
    """
    size = len(centre)
    terms = np.array([np.zeros(size), 2 * slope, -2 * slope * centre])
    found = enumerate_levels(triangle, centre, terms, top, np.arange(size), top, np.inf, visits)
    return np.zeros(size, int) if found.levels is None else found.levels


def enumerate_levels(
    triangle: np.ndarray,
    centre: np.ndarray,
    terms: np.ndarray,
    top: np.ndarray,
    groups: np.ndarray,
    room: np.ndarray,
    cutoff: float,
    visits: int,
) -> Enumeration:
    """The levels of least cost below `cutoff`, where those of each group add up to `room` at most.

    The cost is |triangle·(x - centre)|² plus a parabola in each level, which should be nowhere
    negative. `terms` has their coefficients of x², x and 1. With no cutoff, there is always time
    for a first answer.
    """
    size = len(centre)
    best, left = np.full(size, -1), np.array([max(visits, size * (cutoff == np.inf)), 0])
    allowed = int(left[0])
    integers, reals = np.zeros((6, size + 1), int), np.zeros((4, size + 1))
    _search(
        size,
        np.ascontiguousarray(triangle / triangle.diagonal()[:, None]),
        triangle.diagonal() ** 2,
        np.ascontiguousarray(centre),
        np.ascontiguousarray(terms.T),
        np.ascontiguousarray(top),
        np.ascontiguousarray(groups),
        np.array(room, int),
        cutoff,
        left,
        best,
        np.zeros((size, size + 1)),
        *integers,
        *reals,
    )
    return Enumeration(best if best.min() >= 0 else None, allowed - int(left[0]), bool(left[1]))


@fixed_loop
def _search(
    size: int,
    rows: Reals,
    stiffness: Reals,
    centre: Reals,
    terms: Reals,
    top: Integers,
    groups: Integers,
    room: Integers,
    cutoff: float,
    left: Integers,
    best: Integers,
    shifts: Reals,
    levels: Integers,
    above: Integers,
    below: Integers,
    untried: Integers,
    highest: Integers,
    stale: Integers,
    aim: Reals,
    ideal: Reals,
    errors: Reals,
    cost: Reals,
) -> None:
    """Schnorr-Euchner enumeration into `best`. The arrays after that one are scratch space.

    `left` has the visits left, and then whether the search ended. Row k of `shifts` keeps the
    partial sums of what the fixed levels do to level k, which are out of date from `stale[k]` down.
    """
    visits, k, arrived = left[0], size - 1, True
    for j in range(size):
        stale[j] = size - 1
    while k < size and visits > 0:
        bend, slope = terms[3 * k], terms[3 * k + 1]
        curvature = stiffness[k] + bend
        if arrived:
            shift = shifts[k * (size + 1) + stale[k] + 1]
            for j in range(stale[k], k, -1):
                shift += rows[k * size + j] * errors[j]
                shifts[k * (size + 1) + j] = shift
            if k:
                stale[k - 1] = max(stale[k - 1], stale[k])
            stale[k], aim[k] = k, centre[k] - shift
            highest[k] = min(top[k], room[groups[k]])
            untried[k] = highest[k] + 1
            ideal[k] = stiffness[k] * aim[k] - slope / 2  # times the curvature
            if curvature > 0:  # outwards from the vertex
                vertex = ideal[k] / curvature
                below[k] = int(min(vertex, highest[k])) if vertex >= 0 else -1
                above[k] = below[k] + 1
            else:  # inwards from the ends
                below[k], above[k] = highest[k], 0
        else:
            room[groups[k]] += levels[k]
        arrived = False
        visits -= 1
        if untried[k] == 0:
            k += 1
            continue
        untried[k] -= 1
        rises = (above[k] - below[k]) * (curvature * (above[k] + below[k]) - 2 * ideal[k]) < 0
        rises = (above[k] <= highest[k]) & ((below[k] < 0) | rises)
        level = above[k] if rises else below[k]
        above[k] += rises
        below[k] -= 1 - rises
        own = stiffness[k] * (level - aim[k]) ** 2 + (bend * level + slope) * level
        cost[k] = cost[k + 1] + own + terms[3 * k + 2]
        if not cost[k] < cutoff:
            k += 1
            continue
        levels[k], errors[k] = level, level - centre[k]
        if k == 0:
            cutoff, k = cost[0], 1
            for j in range(size):
                best[j] = levels[j]
        else:
            room[groups[k]] -= level
            stale[k - 1] = max(stale[k - 1], k)
            k, arrived = k - 1, True
    left[0], left[1] = visits, k == size
