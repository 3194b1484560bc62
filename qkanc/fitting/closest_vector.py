"""The nearest point of a bounded lattice, under a quadratic form."""

from typing import NamedTuple

import numpy as np

from qkanc.kernels.fixed_loops import Integers, Reals, fixed_loop


class Rules(NamedTuple):
    """Which levels count. Each field has an integer for every coordinate.

    A level is at most its `top`, and so is the sum of those with its number in `groups`.

    `twins` marks sets of coordinates with one bit each, where raising any set by a level does the
    same as raising another. A group rises by the coordinate that it is numbered after. Of the equal
    choices, only those count in which no set could rise while one with a higher bit falls.
    """

    top: np.ndarray
    groups: np.ndarray
    twins: np.ndarray

    def room(self, low: np.ndarray) -> np.ndarray:
        """For each group, how much can be added to these levels."""
        return self.top - np.bincount(self.groups, low, len(low)).astype(int)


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
    order, zeros = np.arange(len(top)), np.zeros(len(top), int)
    terms, rules = np.array([zeros, 2 * slope, -2 * slope * centre]), Rules(top, order, zeros)
    visits = max(visits, len(top))
    found = enumerate_levels(triangle, centre, terms, rules, zeros, top, order, np.inf, visits)
    return zeros if found.levels is None else found.levels


def enumerate_levels(
    triangle: np.ndarray,
    centre: np.ndarray,
    terms: np.ndarray,
    rules: Rules,
    low: np.ndarray,
    high: np.ndarray,
    order: np.ndarray,
    cutoff: float,
    visits: int,
) -> Enumeration:
    """The levels from `low` to `high` of least cost below `cutoff`. Those in `order` are free.

    With x = (levels - low)[order], the cost is |triangle·(x - centre)|² plus a parabola in each x,
    which should be nowhere negative. `terms` has their coefficients of x², x and 1.
    """
    size, best, state = len(order), low.copy(), np.array([visits, 0, 0])
    _search(
        size,
        len(low),
        np.ascontiguousarray(triangle),
        np.ascontiguousarray(centre),
        np.ascontiguousarray(terms.T),
        rules.groups,
        rules.twins,
        rules.room(low),
        low,
        high,
        order,
        cutoff,
        state,
        best,
        np.zeros((size, size + 1)),
        *np.zeros((9, size + 1), int),
        *np.zeros((4, size + 1)),
    )
    left, is_found, is_complete = state.tolist()
    return Enumeration(best if is_found else None, visits - left, bool(is_complete))


@fixed_loop
def _search(
    size: int,
    whole: int,
    triangle: Reals,
    centre: Reals,
    terms: Reals,
    groups: Integers,
    twins: Integers,
    room: Integers,
    low: Integers,
    high: Integers,
    order: Integers,
    cutoff: float,
    state: Integers,
    best: Integers,
    shifts: Reals,
    levels: Integers,
    above: Integers,
    below: Integers,
    untried: Integers,
    highest: Integers,
    stale: Integers,
    unfinished: Integers,
    can_rise: Integers,
    can_fall: Integers,
    aim: Reals,
    pull: Reals,
    errors: Reals,
    cost: Reals,
) -> None:
    """Schnorr-Euchner enumeration into `best`. The arrays after that one are scratch space.

    `state` has the visits left, whether levels were found, and whether the search ended. Row k of
    `shifts` has partial sums of what the fixed levels do to level k, valid above `stale[k]`.
    """
    for j in range(whole):
        can_rise[size] |= twins[j]
    can_fall[size] = can_rise[size]
    for j in range(whole):
        can_rise[size] &= ~(twins[j] * (room[groups[j]] == 0))
        can_fall[size] &= ~(twins[j] * (groups[j] == j and high[j] == 0))
    for k in range(size):
        stale[k], unfinished[k + 1] = size - 1, unfinished[k] | twins[order[k]]

    visits, k, arrived = state[0], size - 1, True
    while k < size and visits > 0:
        j, pivot, bend, slope = order[k], triangle[k * size + k], terms[3 * k], terms[3 * k + 1]
        curvature = pivot**2 + bend
        if arrived:
            shift = shifts[k * (size + 1) + stale[k] + 1]
            for later in range(stale[k], k, -1):
                shift += triangle[k * size + later] * errors[later]
                shifts[k * (size + 1) + later] = shift
            if k:
                stale[k - 1] = max(stale[k - 1], stale[k])
            stale[k], aim[k] = k, pivot * centre[k] - shift
            highest[k] = min(high[j] - low[j], room[groups[j]])
            untried[k], pull[k] = highest[k] + 1, pivot * aim[k] - slope / 2
            if curvature > 0:  # outwards from the vertex
                below[k] = int(min(pull[k] / curvature, highest[k])) if pull[k] >= 0 else -1
                above[k] = below[k] + 1
            else:  # inwards from the ends
                below[k], above[k] = highest[k], 0
        else:
            room[groups[j]] += levels[k]
        visits, arrived, levels[k] = visits - 1, False, 0
        if untried[k] == 0:
            k += 1
            continue
        untried[k] -= 1
        rises = (above[k] - below[k]) * (curvature * (above[k] + below[k]) - 2 * pull[k]) < 0
        rises = (above[k] <= highest[k]) & ((below[k] < 0) | rises)
        level = above[k] if rises else below[k]
        above[k] += rises
        below[k] -= 1 - rises
        own = (pivot * level - aim[k]) ** 2 + (bend * level + slope) * level + terms[3 * k + 2]
        cost[k] = cost[k + 1] + own
        if not cost[k] < cutoff:
            k += 1
            continue
        if can_rise[size]:
            can_rise[k] = can_rise[k + 1] & ~(twins[j] * (room[groups[j]] == level))
            can_fall[k] = can_fall[k + 1] & ~(twins[j] * (groups[j] == j and low[j] + level == 0))
            risers = can_rise[k] & ~unfinished[k]
            if 0 < 2 * (risers & -risers) <= can_fall[k] & ~unfinished[k]:
                continue
        levels[k], errors[k] = level, level - centre[k]
        if k == 0:
            cutoff, state[1], k = cost[0], 1, 1
            for later in range(size):
                best[order[later]] = low[order[later]] + levels[later]
        else:
            room[groups[j]] -= level
            stale[k - 1] = max(stale[k - 1], k)
            k, arrived = k - 1, True
    state[0], state[2] = visits, k == size
