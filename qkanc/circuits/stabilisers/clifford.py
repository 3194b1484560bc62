"""Clifford circuits as two-qubit gates with the shortest one-qubit words between them."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from qkanc.circuits.core.circuit import Circuit, Gate
from qkanc.circuits.core.words import Turn, Word, clifford_words
from qkanc.circuits.task.problem import SearchProblem

_BITS = ((1, 0), (1, 1), (0, 1))  # of X, Y and Z in a tableau

Frame = tuple[int, ...]  # what a one-qubit Clifford makes of I, X, Z and Y, less the signs
SAME: Frame = (0, 1, 2, 3)
# For each end of a two-qubit gate: its axis, and the one-qubit Clifford that it adds.
ENDS: dict[str, tuple[tuple[int, Frame], ...]] = {
    "cx": ((2, SAME), (1, SAME)),
    "cz": ((2, SAME), (2, SAME)),
    "ecr": ((2, (0, 3, 2, 1)), (1, (0, 1, 3, 2))),
}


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
        self.frame_words = {_frame(turn): group[0] for turn, group in frames.items()}
        cores = [Gate(name, (0, 1)) for name in ENDS] + [Gate("cx", (1, 0)), Gate("ecr", (1, 0))]
        cores.sort(key=lambda core: core.name)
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
        return bool(self.problem.pairs and self.moves) and any(z == 0 for *_, z in self._openings)

    def circuit(self, moves: Sequence[tuple[Move, Sequence[int]]]) -> Circuit | None:
        """The moves, after opening words that make them end at the target; None if none do."""
        return self.opened([gate for move, pair in moves for gate in move.on(pair)])

    def opened(self, gates: Sequence[Gate]) -> Circuit | None:
        """The same for gates."""
        start = self.problem.tableau and self.problem.tableau.after(gates, undo=True)
        if not (lone := start and start.lone_stabilisers()):
            return None
        opening = []
        for qubit, (pauli, is_negated) in enumerate(lone):
            vector = tuple((1 - 2 * is_negated) * (pauli == each) for each in (1, 3, 2))
            if (word := self._openings.get(vector)) is None:
                return None
            opening += [gate.on(qubit) for gate in word]
        return Circuit(self.problem.qubits, (*opening, *gates))


def _frame(turn: Turn) -> Frame:
    x, y, z = ((1, 3, 2)[turn[axis::3].index(1)] for axis in range(3))
    return 0, x, z, y


def _undone(core: Gate, *frames: Turn) -> list[int]:
    """The columns x₀, z₀, x₁, z₁ once the move is undone, as bit masks of those before."""
    x, z = [0, 0], [0, 0]
    for qubit, frame in enumerate(frames):
        for mask, row in ((1, frame[:3]), (2, frame[6:])):
            has_x, has_z = _BITS[row.index(1)]
            x[qubit] |= has_x * mask << 2 * qubit
            z[qubit] |= has_z * mask << 2 * qubit
    control, target = core.qubits
    if core.name == "ecr":  # CX, with S on the control and SX on the target
        z[control], x[target] = z[control] ^ x[control], x[target] ^ z[target]
    if core.name != "cz":
        x[target], z[control] = x[target] ^ x[control], z[control] ^ z[target]
    else:
        z[control], z[target] = z[control] ^ x[target], z[target] ^ x[control]
    return [x[0], z[0], x[1], z[1]]
