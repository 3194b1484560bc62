"""Routes: the two-qubit gates that take a stabiliser state to a product state, less their signs.

Up to one-qubit gates, every two-qubit gate here is "if Pauli P on a is −1, apply Pauli Q to b",
which is symmetric and its own inverse. CX has P = Z and Q = X. A route has a row (a, P, b, Q) for
each, from the circuit's last gate to its first, so it needs no one-qubit gates at all.

A Pauli's syndrome is the set of generators that anticommute with it. A state is held as the
syndromes of X and of Z on each qubit in turn.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from qkanc.circuits.core.tableau import Tableau

X, Z, Y = 1, 2, 3


def as_route(moves: Iterable[Sequence[int]]) -> np.ndarray:
    return np.array(list(moves), np.int64).reshape(-1, 4)


def syndromes_of(tableau: Tableau) -> list[int]:
    return [tableau.columns[column ^ 1] for column in range(2 * tableau.qubits)]


def syndrome(state: Sequence[int], qubit: int, pauli: int) -> int:
    return state[2 * qubit] * (pauli & 1) ^ state[2 * qubit + 1] * (pauli >> 1)


def lone_pauli(state: Sequence[int], qubit: int) -> int:
    """The Pauli that stabilises a qubit which is free of the others, or else 0."""
    return next((pauli for pauli in (Z, X, Y) if not syndrome(state, qubit, pauli)), 0)


def moved(state: Sequence[int], route: Iterable[Sequence[int]]) -> list[int]:
    state = list(state)
    for a, p, b, q in route:
        ends = (a, p, syndrome(state, b, q)), (b, q, syndrome(state, a, p))
        for qubit, pauli, other in ends:
            state[2 * qubit] ^= other * (pauli >> 1)
            state[2 * qubit + 1] ^= other * (pauli & 1)
    return state


def packed(numbers: Sequence[int], bits: int) -> np.ndarray:
    """The numbers as 64-bit words, a row for each."""
    size = -(-bits // 64) * 8
    data = b"".join(number.to_bytes(size, "little") for number in numbers)
    return np.frombuffer(data, "<i8").reshape(len(numbers), -1).copy()


def depth_of(route: np.ndarray) -> int:
    clocks: dict[int, int] = {}
    for a, _, b, _ in route.tolist():
        clocks[a] = clocks[b] = max(clocks.get(a, 0), clocks.get(b, 0)) + 1
    return max(clocks.values(), default=0)
