"""Translating steps into a search's gate set. A turn is a one-qubit unitary between CX."""

from collections.abc import Iterator, Sequence

import numpy as np

from qkanc.circuits.core.circuit import FIXED, ROTATIONS, Gate
from qkanc.circuits.core.words import bloch, clifford_words, exact_turn
from qkanc.circuits.synthesis.dictionary import EXACT_WORD, Spelling, spellings
from qkanc.circuits.synthesis.euler import Euler
from qkanc.circuits.synthesis.steps import Controlled, H
from qkanc.circuits.task.problem import SearchProblem

_MOST_APPROXIMATED = 300  # different matrices, at an effort of 1
_PRICES = 10 ** np.arange(1, 9, 0.2)  # of an error, in gates

Turn = tuple[np.ndarray, int, Gate | None]  # a matrix, its qubit, and the gate that it meets next


def _turns(problem: SearchProblem, steps: Sequence[Controlled]) -> Iterator[Turn | Gate]:
    """The steps as two-qubit gates of the cheapest kind, and one merged turn between each two."""
    name = min(problem.entanglers, key=problem.cost).name if problem.entanglers else ""
    frame, waiting = H if name == "cz" else np.eye(2), [np.eye(2)] * problem.qubits
    for matrix, qubits in steps:
        if len(qubits) == 1:
            waiting[qubits[0]] = matrix @ waiting[qubits[0]]
            continue
        (control, target), gate = qubits, Gate(name, qubits)
        if name == "ecr":  # S and SX, then CX, then X on the control, which no Z turn passes
            yield FIXED["sdg"] @ waiting[control], control, None
            yield FIXED["sx"].conj() @ waiting[target], target, Gate("cx", qubits)
            yield gate
            waiting[control], waiting[target] = FIXED["x"], frame
            continue
        yield from ((waiting[control], control, gate), (frame @ waiting[target], target, gate))
        yield gate
        waiting[control], waiting[target] = np.eye(2), frame
    yield from ((matrix, qubit, None) for qubit, matrix in enumerate(waiting))


def _eulers(problem: SearchProblem) -> list[Euler]:
    return [Euler(name, problem.singles) for name in reversed(ROTATIONS) if name in problem.gates]


def with_whole_turns(problem: SearchProblem, steps: Sequence[Controlled]) -> list[Gate] | None:
    """The steps as gates, with every angle that a fit could use, or None if impossible."""
    euler, gates = _eulers(problem)[0], []
    for turn in _turns(problem, steps):
        if isinstance(turn, Gate):
            gates.append(turn)
        elif (word := euler.whole(turn[0])) is None:
            return None
        else:
            gates += [gate.on(turn[1]) for gate in word]
    return gates


def with_rotations(problem: SearchProblem, steps: Sequence[Controlled]) -> list[Gate] | None:
    """The steps in few gates, or None if impossible.

    A rotation that commutes with the next two-qubit gate is carried through it to the next turn.
    """
    eulers, words = _eulers(problem), clifford_words(problem.singles)
    gates: list[Gate] = []
    carried: dict[int, np.ndarray] = {}
    for turn in _turns(problem, steps):
        if isinstance(turn, Gate):
            gates.append(turn)
            continue
        matrix, qubit, ahead = turn
        is_first, matrix = qubit not in carried, matrix @ carried.get(qubit, np.eye(2))
        choices: list[tuple[Sequence[Gate] | None, np.ndarray]]
        if (word := words.get(exact_turn(bloch(matrix)))) is not None:
            choices = [(word, np.eye(2))]
        else:
            choices = [(euler(matrix), np.eye(2)) for euler in eulers]
            axis = "rx" if ahead and ahead.name == "cx" and ahead.qubits[1] == qubit else "rz"
            for euler in eulers if ahead else ():
                spared = euler.spared(matrix, axis).matrix
                choices.append((euler(spared.conj().T @ matrix), spared))
        if not (possible := [(w, spared) for w, spared in choices if w is not None]):
            return None
        shortest, carried[qubit] = min(possible, key=lambda choice: len(choice[0]))
        does_nothing = bool(is_first and shortest and shortest[0].name == "rz")
        gates += [gate.on(qubit) for gate in shortest[does_nothing:]]
    return gates


def with_fixed_gates(problem: SearchProblem, steps: Sequence[Controlled]) -> Iterator[list[Gate]]:
    """Ever longer and closer approximations, each spending gates where they remove most error."""
    known: dict[bytes, list[Spelling]] = {}
    parts: list[Gate | tuple[bytes, int]] = []
    approximated = 0
    for turn in _turns(problem, steps):
        if isinstance(turn, Gate):
            parts.append(turn)
            continue
        if (key := (bloch(turn[0]).round(11) + 0.0).tobytes()) not in known:
            known[key] = spellings(problem.singles, turn[0])
            approximated += known[key][-1].error > EXACT_WORD
            if approximated > _MOST_APPROXIMATED * problem.effort:
                return
        parts.append((key, turn[1]))
    before = None
    for price in (*_PRICES, np.inf):
        chosen = {
            key: min(found, key=lambda each: len(each.word) / price + each.error).word
            for key, found in known.items()
        }
        if before != (before := chosen):
            yield [
                gate
                for part in parts
                for gate in (
                    [part] if isinstance(part, Gate) else (g.on(part[1]) for g in chosen[part[0]])
                )
            ]
