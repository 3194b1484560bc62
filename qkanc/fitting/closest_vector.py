"""The nearest point of a bounded lattice, under a quadratic form."""

import numpy as np

from qkanc.kernels.fixed_loops import Integers, Reals, fixed_loop


def nearest_levels(
    triangle: np.ndarray, centre: np.ndarray, slope: np.ndarray, top: np.ndarray, visits: int
) -> np.ndarray:
    """Integers 0 ≤ x ≤ top that make |triangle·(x - centre)|² + 2·slope·(x - centre) small.

    The last coordinate is fixed first, and each later choice makes up for the earlier ones. The
    first answer is Babai's nearest plane. The search then goes on in Schnorr and Euchner's order:
    if it ends within `visits`, and the slope's term is never negative, the answer is the best.
    """
    size = len(centre)
    best, choices, reals = np.zeros(size, int), np.zeros((3, size), int), np.zeros((3, size + 1))
    _search(
        size, np.ascontiguousarray(triangle), centre, slope, top, visits, best, *choices, *reals
    )
    return best


@fixed_loop
def _search(
    size: int,
    triangle: Reals,
    centre: Reals,
    slope: Reals,
    top: Integers,
    visits: int,
    best: Integers,
    levels: Integers,
    above: Integers,
    below: Integers,
    aim: Reals,
    ideal: Reals,
    cost: Reals,
) -> None:
    """Schnorr-Euchner enumeration into `best`. The arrays after that one are scratch space."""
    best_cost, k, arrived = np.inf, size - 1, True
    while k < size and (visits > 0 or best_cost == np.inf):
        visits -= 1
        pivot = triangle[k * size + k]
        if arrived:
            shift = 0.0
            for j in range(k + 1, size):
                shift += triangle[k * size + j] * (levels[j] - centre[j])
            aim[k] = centre[k] - shift / pivot
            ideal[k] = aim[k] - slope[k] / pivot**2
            below[k] = int(np.floor(min(max(ideal[k], -1.0), top[k])))
            above[k] = below[k] + 1
        arrived = False
        can_rise, can_fall = above[k] <= top[k], below[k] >= 0
        if can_rise and (not can_fall or above[k] - ideal[k] < ideal[k] - below[k]):
            levels[k] = above[k]
            above[k] += 1
        elif can_fall:
            levels[k] = below[k]
            below[k] -= 1
        else:
            k += 1
            continue
        own = (pivot * (levels[k] - aim[k])) ** 2 + 2 * slope[k] * (levels[k] - centre[k])
        cost[k] = cost[k + 1] + own
        if cost[k] >= best_cost:
            k += 1
        elif k == 0:
            best_cost = cost[0]
            for j in range(size):
                best[j] = levels[j]
        else:
            k, arrived = k - 1, True
