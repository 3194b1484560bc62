"""A route as a circuit in the search's gates, with few one-qubit gates and the right signs.

A qubit's frame says which Paulis of the circuit stand for the route's X and Z at some moment. Each
two-qubit gate needs frames that put the route's Paulis on its own axes, and words change frames.
"""

from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from qkanc.circuits.core.circuit import Circuit, Gate
from qkanc.circuits.core.words import Word
from qkanc.circuits.stabilisers.clifford import ENDS, SAME, Cliffords, Frame
from qkanc.circuits.stabilisers.routes import lone_pauli, moved, syndromes_of

_FRAMES: list[Frame] = [(0, *each) for each in permutations((1, 2, 3))]


def spelt(cliffords: Cliffords, route: np.ndarray) -> Iterator[Circuit]:
    """Circuits for the route, for each kind of two-qubit gate whose one-qubit gates can be made."""
    problem, moves = cliffords.problem, route[::-1].tolist()
    assert problem.tableau is not None
    start = moved(syndromes_of(problem.tableau), route.tolist())
    axes = [lone_pauli(start, qubit) for qubit in range(problem.qubits)]
    flips = _directions(moves)
    for name in [name for name in ENDS if name in problem.gates] or ["cx"] * (not moves):
        for reverse in (False, True)[: 1 + (name != "cz")]:
            turned = [
                move[2:] + move[:2] if flip != reverse else move
                for move, flip in zip(moves, flips, strict=True)
            ]
            if (gates := _gates(cliffords, name, turned, axes)) is not None and (
                circuit := cliffords.opened(gates)
            ):
                yield circuit


def _directions(moves: Sequence[Sequence[int]]) -> list[bool]:
    """Which moves to turn round, so that most neighbours on a qubit need no word between them.

    Two in a row need none if they have the same Pauli and the same role, or differ in both.
    """
    links: list[list[tuple[int, bool]]] = [[] for _ in moves]
    latest: dict[int, tuple[int, int, int]] = {}
    for index, move in enumerate(moves):
        for role in 0, 1:
            qubit, pauli = move[2 * role : 2 * role + 2]
            if qubit in latest:
                earlier, its_role, its_pauli = latest[qubit]
                differ = (role != its_role) != (pauli != its_pauli)
                links[index].append((earlier, differ))
                links[earlier].append((index, differ))
            latest[qubit] = index, role, pauli
    flips: dict[int, bool] = {}
    for first, move in enumerate(moves):
        if first not in flips:
            flips[first] = move[1] < move[3]  # so that Z controls X
            for index in (queue := [first]):
                for other, differ in links[index]:
                    if other not in flips:
                        flips[other] = flips[index] != differ
                        queue.append(other)
    for index in [*flips] * 2:
        against = sum(flips[index] != (flips[other] != differ) for other, differ in links[index])
        flips[index] ^= 2 * against > len(links[index])
    return [flips[index] for index in range(len(moves))]


def _gates(
    cliffords: Cliffords, name: str, moves: Sequence[Sequence[int]], axes: Sequence[int]
) -> list[Gate] | None:
    """The gates that follow the opening words."""
    needs: list[list[tuple[int, int, Frame]]] = [[] for _ in axes]
    for a, p, b, q in moves:
        needs[a].append((p, *ENDS[name][0]))
        needs[b].append((q, *ENDS[name][1]))
    words = []
    for axis, own in zip(axes, needs, strict=True):
        if (found := _words(cliffords, axis, own)) is None:
            return None
        words.append(found)
    gates = []
    for a, _, b, _ in moves:
        gates.append(Gate(name, (a, b)))
        gates += [gate.on(qubit) for qubit in (a, b) for gate in words[qubit].pop()]
    return gates


def _words(
    cliffords: Cliffords, axis: int, needs: Sequence[tuple[int, int, Frame]]
) -> list[Word] | None:
    """The shortest words to follow each of one qubit's two-qubit gates, the last first.

    A need is the route's Pauli, the gate's axis, and the change of frame that the gate makes.
    """
    # By the frame after the gates so far: their cost, and their words as a linked list.
    paths: dict[Frame, tuple[int, tuple]] = {}
    for index, (pauli, wanted, change) in enumerate([*needs, (0, 0, SAME)]):
        earlier, paths = paths, {}
        for frame in [f for f in _FRAMES if f[pauli] == wanted] if pauli else [SAME]:
            opening = int(cliffords.opening_lengths[frame[axis]])
            ways: list[tuple[int, tuple]] = [] if index else [(opening, ())]
            for before, (cost, link) in earlier.items():
                step = tuple(frame[before.index(each)] for each in range(4))
                if (word := cliffords.frame_words.get(step)) is not None:
                    ways.append((cost + len(word), (word, link)))
            if ways:
                paths[tuple(change[each] for each in frame)] = min(ways, key=lambda way: way[0])
    if not paths:
        return None
    words, link = [], paths[SAME][1]
    while link:
        word, link = link
        words.append(word)
    return words
