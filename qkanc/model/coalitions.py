"""Which coalitions of players to evaluate, and how their values combine into Shapley values."""

from dataclasses import dataclass
from functools import lru_cache
from math import comb

import numpy as np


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
    """The coalitions along some orders of the players, each forwards and backwards."""
    pairs = max(most // (2 * players), 1)
    orders = np.random.default_rng(0).random((pairs, players)).argsort(axis=1)
    orders = np.vstack([orders, orders[:, ::-1]])
    places = 1 + np.arange(orders.size).reshape(orders.shape)
    parents = places - 1
    parents[:, 0] = 0
    weights = np.zeros((players, orders.size + 1))
    np.add.at(weights, (orders, places), 1 / len(orders))
    np.add.at(weights, (orders, parents), -1 / len(orders))
    return Coalitions(np.append(0, parents), np.append(0, orders), weights, is_exact=False)
