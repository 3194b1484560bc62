"""The entanglement across the cuts of a few qubits.

Here a tableau is an array of a `Tableau`'s columns, with no signs.
"""

from collections.abc import Iterable
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from qkanc.circuits.numba_cache import jitted

_ALL_CUTS_UP_TO = 8


def chosen_cuts(qubits: int) -> np.ndarray:
    """The cuts to track, each as a bit mask of its smaller side. Single qubits come first."""
    everything = (1 << qubits) - 1
    sides: Iterable[int] = range(1, everything)
    if qubits > _ALL_CUTS_UP_TO:
        runs = [(1 << stop) - (1 << start) for start, stop in combinations(range(qubits + 1), 2)]
        sides = [*(side for side in sides if side.bit_count() <= 2), *runs]

    def size(side: int) -> tuple[int, int]:
        return side.bit_count(), side

    return np.array(sorted({min(s, everything ^ s, key=size) for s in sides} - {0}, key=size), int)


def crossings(cuts: np.ndarray, pairs: ArrayLike) -> np.ndarray:
    """For each cut, how many of these pairs have a qubit on either side."""
    first, second = np.array(pairs, int).reshape(-1, 2).T[:, :, None]
    return ((cuts >> first ^ cuts >> second) & 1).sum(axis=0)


def cut_weights(sizes: np.ndarray, across: np.ndarray, pairs: int) -> np.ndarray:
    """What a bit of entropy across each cut costs, in gates: most where few pairs cross it."""
    across = across.clip(1)
    weights = sizes / across**4.0
    return weights * pairs / (weights @ across)  # the mean move then counts for at most 1


@jitted
def _reduced(vector: int, basis: np.ndarray, rank: int) -> int:
    """The vector modulo a basis. This is linear in the vector."""
    for index in range(rank):
        vector = min(vector, vector ^ basis[index])
    return vector


@jitted
def _span(tableau: np.ndarray, side: int, basis: np.ndarray) -> tuple[np.int64, np.int64]:
    """Fill `basis` from the columns of some qubits. Returns its rank, and how many qubits."""
    rank = columns = np.int64(0)
    for column in range(len(tableau)):
        if side >> (column >> 1) & 1:
            columns += 1
            basis[rank] = _reduced(tableau[column], basis, rank)
            rank += basis[rank] != 0
    return rank, columns >> 1


@jitted
def entropies_after(
    tableaux: np.ndarray,
    cuts: np.ndarray,
    pairs: np.ndarray,
    moves: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Fill `before[state, cut]` and `after[state, pair, move, cut]` with entropies, in bits.

    A move gives each of a pair's four new columns as a bit mask of the old four.
    """
    basis, sums = scratch[0], scratch[1]
    for state in range(len(tableaux)):
        tableau, entropies, outcomes = tableaux[state], before[state], after[state]
        for cut in range(len(cuts)):
            rank, size = _span(tableau, cuts[cut], basis)
            entropies[cut] = rank - size
        for pair in range(len(pairs)):
            for move in range(len(moves)):
                for cut in range(len(cuts)):
                    outcomes[pair, move, cut] = entropies[cut]
        for cut in range(len(cuts)):
            side = cuts[cut]
            for qubit in range(len(tableau) // 2):
                rank = size = np.int64(-1)  # of the rest of the side, once a pair needs them
                for pair in range(len(pairs) * (side >> qubit & 1)):
                    inside = pairs[pair, 1] == qubit  # which of the two is on this side
                    if pairs[pair, 0 + inside] != qubit or side >> pairs[pair, 1 - inside] & 1:
                        continue
                    if rank < 0:
                        rank, size = _span(tableau, side ^ 1 << qubit, basis)
                    sums[0] = 0
                    for bit in range(4):
                        column = tableau[2 * pairs[pair, bit >> 1] + (bit & 1)]
                        column = _reduced(column, basis, rank)
                        for lower in range(1 << bit):
                            sums[(1 << bit) + lower] = sums[lower] ^ column
                    for move in range(len(moves)):
                        x, z = sums[moves[move, 2 * inside]], sums[moves[move, 2 * inside + 1]]
                        added = np.int64(x != 0) + ((z != 0) & (z != x))
                        outcomes[pair, move, cut] = rank - size - 1 + added
