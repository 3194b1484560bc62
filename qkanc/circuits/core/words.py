"""The shortest word (sequence of one-qubit gates) for each one-qubit Clifford, in a gate set."""

from collections.abc import Sequence
from functools import reduce
from heapq import heappop, heappush
from itertools import product

import numpy as np

from qkanc.circuits.core.circuit import PAULIS, Gate

Word = tuple[Gate, ...]  # on qubit 0
Turn = tuple[int, ...]  # a rotation of the Bloch sphere that permutes its axes, flattened

SIGMAS = np.array(list(PAULIS.values()))


def bloch(matrix: np.ndarray) -> np.ndarray:
    """A one-qubit unitary as a rotation of the Bloch sphere. Column j is the image of Pauli j."""
    return np.einsum("iab,jba->ij", SIGMAS, matrix @ SIGMAS @ matrix.conj().T).real / 2


def exact_turn(rotation: np.ndarray, rounding: float = 1e-9) -> Turn:
    """A rotation of the Bloch sphere as a `Turn`, or () if it is not a Clifford's."""
    whole = rotation.round()
    return tuple(whole.astype(int).ravel().tolist()) * bool(abs(rotation - whole).max() < rounding)


def matrix_of(word: Word) -> np.ndarray:
    return reduce(lambda so_far, gate: gate.matrix @ so_far, word, np.eye(2))


def clifford_words(singles: Sequence[Gate]) -> dict[Turn, Word]:
    """The shortest word for each one-qubit Clifford that these gates make, shortest first."""
    letters = []
    for gate, count in product(singles, (1, 2)):
        turn = np.linalg.matrix_power(bloch(gate.matrix), count)
        if np.allclose(turn, turn.round()):
            letters.append(((gate,) * count, turn.round().astype(int)))
    words: dict[Turn, Word] = {}
    waiting: list[tuple[int, Word, Turn]] = [(0, (), (1, 0, 0, 0, 1, 0, 0, 0, 1))]
    while waiting:
        _, word, so_far = heappop(waiting)
        if so_far not in words:
            words[so_far] = word
            for letter, turn in letters:
                later = tuple((turn @ np.reshape(so_far, (3, 3))).ravel().tolist())
                heappush(waiting, (len(word + letter), word + letter, later))
    return words


def shortened(gates: Sequence[Gate], words: dict[Turn, Word]) -> list[Gate]:
    """The gates, with each run of one-qubit gates replaced by a shorter word where there is one."""
    runs: dict[int, list[Gate]] = {}
    done: list[Gate] = []
    for gate in gates:
        if len(gate.qubits) == 2:
            done += [*(each for qubit in gate.qubits for each in runs.pop(qubit, ())), gate]
            continue
        run, turn = runs.setdefault(gate.qubits[0], []), np.eye(3)
        run.append(gate)
        for start in reversed(range(len(run))):
            turn = turn @ bloch(run[start].matrix)
            word = words.get(exact_turn(turn, 1e-7))
            if word is not None and len(word) < len(run) - start:
                run[start:] = [letter.on(*gate.qubits) for letter in word]
                break
    return done + [gate for run in runs.values() for gate in run]
