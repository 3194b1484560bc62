"""State vectors and density matrices, many at a time.

A batch is a matrix with one state in each row. A density matrix on n qubits is a row of 4^n
numbers, with its own row index in the low bits, so that one loop serves both.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qkanc.circuits.core.circuit import Circuit, Gate
from qkanc.circuits.core.noise import Noise
from qkanc.circuits.numba_cache import jitted


class Operator(NamedTuple):
    """A sparse matrix that acts on some bits of a state's index."""

    mask: int
    offsets: np.ndarray  # for each entry: the bits of its row, and of its column
    values: np.ndarray


def operator(matrix: np.ndarray, bits: Sequence[int]) -> Operator:
    places = np.zeros(1, np.int64)
    for bit in bits:
        places = np.concatenate([places, places + (1 << bit)])
    entries = np.argwhere(matrix)
    return Operator(int(places[-1]), places[entries], matrix[tuple(entries.T)].astype(complex))


@lru_cache(maxsize=4096)
def unitary(gate: Gate, inverse: bool = False) -> Operator:
    return operator(gate.matrix.conj().T if inverse else gate.matrix, gate.qubits)


@lru_cache(maxsize=4096)
def noisy(gate: Gate, qubits: int, noise: Noise) -> Operator:
    return operator(noise.superoperator(gate), [*gate.qubits, *(q + qubits for q in gate.qubits)])


@jitted
def _apply(
    states: np.ndarray,
    rows: np.ndarray,
    choices: np.ndarray,
    masks: np.ndarray,
    starts: np.ndarray,
    offsets: np.ndarray,
    values: np.ndarray,
    results: np.ndarray,
) -> None:
    for index in range(len(rows)):
        row, choice = rows[index], choices[index]
        mask = masks[choice]
        for entry in range(starts[choice], starts[choice + 1]):
            into, source, value = offsets[entry, 0], offsets[entry, 1], values[entry]
            base = 0
            while base < states.shape[1]:
                results[index, base + into] += value * states[row, base + source]
                base = ((base | mask) + 1) & ~mask  # the next index with none of the mask's bits


_IDENTITY = operator(np.eye(1), ())


class Operators:
    """A numbered set of operators. Number `count`, after the last, is the identity."""

    def __init__(self, operators: Iterable[Operator]) -> None:
        masks, offsets, values = zip(*operators, _IDENTITY, strict=True)
        self.count = len(masks) - 1
        starts = np.cumsum([0, *map(len, values)])
        self._tables = np.array(masks), starts, np.concatenate(offsets), np.concatenate(values)

    def apply(
        self, states: np.ndarray, choices: np.ndarray, rows: np.ndarray | None = None
    ) -> np.ndarray:
        """Result i is operator `choices[i]` on state `rows[i]`, or on state i."""
        rows = np.arange(len(choices)) if rows is None else np.ascontiguousarray(rows, np.int64)
        results = np.zeros((len(rows), states.shape[1]), complex)
        _apply(states, rows, np.ascontiguousarray(choices, np.int64), *self._tables, results)
        return results

    def in_turn(self, state: np.ndarray) -> np.ndarray:
        """Apply all the operators to one state, in order."""
        states, numbers = state.reshape(1, -1), np.arange(self.count + 1)
        for number in range(self.count):
            states = self.apply(states, numbers[number : number + 1], numbers[:1])
        return states[0]


def zero_state(qubits: int) -> np.ndarray:
    state = np.zeros(1 << qubits, complex)
    state[0] = 1
    return state


def state_vector(circuit: Circuit) -> np.ndarray:
    return Operators(map(unitary, circuit.gates)).in_turn(zero_state(circuit.qubits))


def density_matrix(circuit: Circuit, noise: Noise) -> np.ndarray:
    steps = Operators(noisy(gate, circuit.qubits, noise) for gate in circuit.gates)
    size = 1 << circuit.qubits
    return steps.in_turn(zero_state(2 * circuit.qubits)).reshape(size, size).T
