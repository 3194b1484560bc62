"""Clifford circuits as two-qubit gates with the shortest one-qubit words between them."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from qkanc.circuits.core.circuit import Circuit, Gate
from qkanc.circuits.core.simulator import Operators, unitary
from qkanc.circuits.core.words import SIGMAS, Turn, Word, clifford_words
from qkanc.circuits.task.problem import SearchProblem

_BITS = ((1, 0), (1, 1), (0, 1))  # of X, Y and Z in a tableau


class Move(NamedTuple):
    """A two-qubit gate on qubits 0 and 1, then a word on each."""

    gate: Gate
    words: tuple[Word, Word]

    def on(self, pair: Sequence[int]) -> list[Gate]:
        after = [g.on(qubit) for qubit, word in zip(pair, self.words, strict=True) for g in word]
        return [self.gate.on(*(pair[qubit] for qubit in self.gate.qubits)), *after]


class Cliffords:
    """The moves that a set of gates offers, and what undoing each does to a tableau.

    Moves of one kind differ only by one-qubit gates before them, so they entangle alike.
    """

    def __init__(self, problem: SearchProblem) -> None:
        self.problem = problem
        words = clifford_words(problem.singles)
        frames: dict[Turn, list[Word]] = {}
        self._openings: dict[tuple[int, ...], Word] = {}  # from |0⟩ to each Bloch vector
        for turn, word in words.items():
            frames.setdefault(tuple(map(abs, turn)), []).append(word)
            self._openings.setdefault(turn[2::3], word)
        self.alike = {word: group for group in frames.values() for word in group}
        cores = [Gate("cx", (0, 1)), Gate("cx", (1, 0)), Gate("cz", (0, 1))]
        self.moves, columns = [], []
        for core, first, second in product(cores, frames, frames):
            if core.name in problem.gates:
                self.moves.append(Move(core, (frames[first][0], frames[second][0])))
                columns.append(_undone(core, first, second))
        self.columns = np.array(columns, int).reshape(-1, 4)
        spans = [frozenset((x, z, x ^ z)) for x, z, _, _ in columns]
        kinds = list(dict.fromkeys(spans))
        self.kinds = np.array([kinds.index(span) for span in spans], int)
        self.kind_columns = self.columns[[spans.index(kind) for kind in kinds]]
        self.lengths = np.array([[len(word) for word in move.words] for move in self.moves], int)
        # By a lone qubit's stabiliser, as X bit + 2 × Z bit: the gates that it needs at least.
        self.opening_lengths = np.array([0, 99, 99, 99])
        for vector, word in reversed(self._openings.items()):
            x, z = _BITS[int(np.abs(vector).argmax())]
            self.opening_lengths[x + 2 * z] = len(word)

    @property
    def entangle(self) -> bool:
        """Whether the gates can make a superposition and spread it."""
        return bool(self.problem.entanglers) and any(z == 0 for *_, z in self._openings)

    @property
    def mend_signs(self) -> bool:
        """Whether the opening words can set the stabilisers' signs, which tableaux ignore."""
        return (0, 0, -1) in self._openings

    def circuit(self, moves: Sequence[tuple[Move, Sequence[int]]]) -> Circuit | None:
        """The moves, after opening words that make them end at the target; None if none do."""
        gates = [gate for move, pair in moves for gate in move.on(pair)]
        undo = Operators(unitary(gate, True) for gate in reversed(gates))
        state = undo.in_turn(self.problem.target.state)
        peak = int(np.abs(state).argmax())
        opening = []
        for qubit in range(self.problem.qubits):
            alone = state[[peak & ~(1 << qubit), peak | 1 << qubit]]
            vector = (alone.conj() @ SIGMAS @ alone).real / np.vdot(alone, alone).real
            if (word := self._openings.get(tuple(round(v) for v in vector))) is None:
                return None
            opening += [gate.on(qubit) for gate in word]
        return Circuit(self.problem.qubits, (*opening, *gates))


def _undone(core: Gate, *frames: Turn) -> list[int]:
    """The columns x₀, z₀, x₁, z₁ once the move is undone, as bit masks of those before."""
    x, z = [0, 0], [0, 0]
    for qubit, frame in enumerate(frames):
        for mask, row in ((1, frame[:3]), (2, frame[6:])):
            has_x, has_z = _BITS[row.index(1)]
            x[qubit] |= has_x * mask << 2 * qubit
            z[qubit] |= has_z * mask << 2 * qubit
    control, target = core.qubits
    if core.name == "cx":
        x[target], z[control] = x[target] ^ x[control], z[control] ^ z[target]
    else:
        z[control], z[target] = z[control] ^ x[target], z[target] ^ x[control]
    return [x[0], z[0], x[1], z[1]]
