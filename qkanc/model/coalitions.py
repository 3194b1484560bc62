"""Which coalitions of players to evaluate, and how their values combine into Shapley values."""

from dataclasses import dataclass
from functools import lru_cache
from math import comb

import numpy as np

from qkanc.kernels.fixed_loops import Integers, Reals, fixed_loop

# How many of the players have their places balanced, and in how many sweeps over the orders.
_BALANCED, _SWEEPS = 40, 3


@dataclass(frozen=True, eq=False)
class Coalitions:
    """Coalition 0 is empty, and each later one is its `parent` with one player `added`.

    The Shapley values are `weights` (players by coalitions) times the coalitions' values.
    """

    parents: np.ndarray
    added: np.ndarray
    weights: np.ndarray
    is_exact: bool


@lru_cache(maxsize=8)
def coalitions_of(players: int, most: int) -> Coalitions:
    """All the coalitions if there are at most this many, and otherwise about that many."""
    return _every(players) if 2**players <= most else _sampled(players, most)


def _every(players: int) -> Coalitions:
    masks = np.arange(2**players)
    has = (masks >> np.arange(players)[:, None]) & 1
    shares = np.array([1 / (players * comb(players - 1, size)) for size in range(players)])
    weights = (2 * has - 1) * shares[has.sum(axis=0) - has]
    return Coalitions(masks & (masks - 1), has.argmax(axis=0), weights, is_exact=True)


def _sampled(players: int, most: int) -> Coalitions:
    """The coalitions along some orders of the players, each forwards and backwards.

    That is exact for interactions of two players. Those of three need each to be in the middle
    equally often, which the orders come closest to for the first players.
    """
    pairs = max(most // (2 * players), 1)
    starts = np.random.default_rng(0).integers(0, np.arange(players) + 1, (pairs, players))
    orders, middles = np.zeros_like(starts), np.empty(3 * _BALANCED**2)
    _balance(pairs, players, starts, orders, middles, np.empty(_BALANCED + 1))
    orders = np.vstack([orders, orders[:, ::-1]])
    places = 1 + np.arange(orders.size).reshape(orders.shape)
    parents = places - 1
    parents[:, 0] = 0
    weights = np.zeros((players, orders.size + 1))
    np.add.at(weights, (orders, places), 1 / len(orders))
    np.add.at(weights, (orders, parents), -1 / len(orders))
    return Coalitions(np.append(0, parents), np.append(0, orders), weights, is_exact=False)


@fixed_loop
def _balance(
    count: int, players: int, places: Integers, orders: Integers, middles: Reals, costs: Reals
) -> None:
    """Insert each player into each order, moving it from its random place to the most even one.

    For each pair of earlier players, `middles` counts the orders in which the lower, the new one or
    the higher is in the middle. `costs` has the change from each place to the next.
    """
    for new in range(1, players):
        for cell in range(3 * _BALANCED**2):
            middles[cell] = 0
        for visit in range((1 + _SWEEPS) * count if new < _BALANCED else 0):
            first = visit % count * players
            # After the first sweep, take the order's counts out, choose a place, and put them back.
            for change in range(-1 if visit >= count else 1, 2, 2):
                place = places[first + new]
                for at in range(new + 1):
                    costs[at] = 0
                for a in range(new):
                    for b in range(a + 1, new):
                        i, j = orders[first + a], orders[first + b]
                        between = 3 * (min(i, j) * _BALANCED + max(i, j)) + 1
                        before = between + (1 if i > j else -1)
                        after = 2 * between - before
                        middles[before if place <= a else between if place <= b else after] += (
                            change
                        )
                        weight = 1 / ((i + 1) * (j + 1))
                        costs[a + 1] += weight * (middles[between] - middles[before])
                        costs[b + 1] += weight * (middles[after] - middles[between])
                for at in range(1, new + 1 if change < 0 else 0):
                    costs[at] += costs[at - 1]
                for at in range(new + 1 if change < 0 else 0):
                    if costs[at] < costs[places[first + new]] - 1e-12:
                        places[first + new] = at
        for first in range(0, count * players, players):
            for at in range(first + new, first + places[first + new], -1):
                orders[at] = orders[at - 1]
            orders[first + places[first + new]] = new
