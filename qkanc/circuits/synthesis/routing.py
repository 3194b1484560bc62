"""Swaps that bring the qubits of each CX together.

The circuit is routed backwards from its end, where each qubit is in its place. All qubits start
as |0⟩, so it does not matter where that leaves them, and none has to be swapped back.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from qkanc.circuits.synthesis.steps import Controlled, cx

_WORK, _WIDEST = 10_000, 100  # the beam's width times the gates, and its greatest width
# The beam's heuristic, in CX: the price of each gate still to route, and for the next few gates
# the price of each extra coupling between their qubits.
_GATE_PRICE = 2.0
_DISTANCE_PRICES = [2 * 0.85**rank for rank in range(16)]


def distances_between(qubits: int, pairs: Sequence[tuple[int, int]]) -> np.ndarray:
    """All shortest distances on the coupling graph. With no path, the distance is `qubits`."""
    distances = qubits * (1 - np.eye(qubits, dtype=int))
    for first, second in pairs:
        distances[first, second] = distances[second, first] = 1
    for via in range(qubits):
        distances = np.minimum(distances, distances[:, via, None] + distances[via])
    return distances


class _Route(NamedTuple):
    """A partial routing. `moves` is a linked list, last first, of gate numbers and swaps."""

    places: tuple[int, ...]  # where each qubit is
    waiting: tuple[int, ...]  # the gates before `reached` that are still to come
    reached: int
    added: int  # CX
    latest: tuple[int, ...]  # for each place, its last gate, or -1 after a swap
    moves: Any


class _Router:
    """A beam over the swaps. A gate is placed as soon as its qubits meet."""

    def __init__(self, joins: Sequence[tuple[int, ...]], distances: np.ndarray) -> None:
        self.joins, self.distances = joins, distances.tolist()
        self.neighbours = [np.flatnonzero(row == 1).tolist() for row in distances]

    def _apart(self, gate: int, places: Sequence[int]) -> int:
        first, second = self.joins[gate]
        return self.distances[places[first]][places[second]]

    def _advanced(self, route: _Route) -> _Route:
        places, _, reached, added, _, moves = route
        waiting, blocked, latest = [], set[int](), list(route.latest)
        for gate in chain(route.waiting, range(reached, len(self.joins))):
            first, second = self.joins[gate]
            reached = max(reached, gate + 1)
            if first in blocked or second in blocked or self._apart(gate, places) > 1:
                waiting.append(gate)
                blocked.update((first, second))
                if len(waiting) >= len(_DISTANCE_PRICES) and gate >= route.reached - 1:
                    break
            else:
                latest[places[first]] = latest[places[second]] = gate
                moves = gate, moves
        return _Route(places, tuple(waiting), reached, added, tuple(latest), moves)

    def _children(self, route: _Route) -> Iterator[_Route]:
        """The routes after each swap that helps a ready gate, and hinders no earlier one."""
        blocked, ready = set[int](), list[int]()
        for gate in route.waiting:
            if blocked.isdisjoint(self.joins[gate]):
                ready.append(gate)
            blocked.update(self.joins[gate])
        before = [self._apart(gate, route.places) for gate in ready]
        ends = [route.places[qubit] for gate in ready for qubit in self.joins[gate]]
        for here, there in ((end, other) for end in ends for other in self.neighbours[end]):
            places = tuple(there if p == here else here if p == there else p for p in route.places)
            if [self._apart(gate, places) for gate in ready] < before:
                # Straight after a CX on the same pair, two of the four cancel.
                added = route.added + (1 if route.latest[here] == route.latest[there] >= 0 else 3)
                latest = list(route.latest)
                latest[here] = latest[there] = -1
                moves = (here, there), route.moves
                yield self._advanced(
                    _Route(places, route.waiting, route.reached, added, tuple(latest), moves)
                )

    def _estimate(self, route: _Route) -> float:
        left = len(route.waiting) + len(self.joins) - route.reached
        ahead = zip(_DISTANCE_PRICES, route.waiting, strict=False)
        far = sum(price * (self._apart(gate, route.places) - 1) for price, gate in ahead)
        return route.added + _GATE_PRICE * left + far

    def moves(self) -> list[int | tuple[int, int]]:
        qubits, width = len(self.distances), min(_WORK // (len(self.joins) + 1) + 1, _WIDEST)
        beam = [self._advanced(_Route(tuple(range(qubits)), (), 0, 0, (-1,) * qubits, None))]
        best: _Route | None = None
        while beam:
            children: dict[object, _Route] = {}
            for route in beam:
                if best is not None and route.added >= best.added:
                    continue
                best = best if route.waiting else route
                for child in self._children(route):
                    if child.added < children.setdefault(child[:3], child).added:
                        children[child[:3]] = child
            beam = sorted(children.values(), key=self._estimate)[:width]
        assert best is not None
        moves, link = [], best.moves
        while link:
            move, link = link
            moves.append(move)
        return moves[::-1]


def routed(steps: Sequence[Controlled], distances: np.ndarray) -> list[Controlled] | None:
    """The steps with swaps added, or None if a CX's qubits have no path between them."""
    joins, groups = [], []  # each CX, and it with the turns that follow it
    turns: list[list[Controlled]] = [[] for _ in distances]
    for step in reversed(steps):
        if len(step.qubits) == 1:
            turns[step.qubits[0]].append(step)
            continue
        if distances[step.qubits] == len(distances):
            return None
        control, target = step.qubits
        joins.append(step.qubits)
        groups.append([*turns[control], *turns[target], step])
        turns[control], turns[target] = [], []
    groups.append([step for opening in turns for step in opening])
    places, backwards = list(range(len(distances))), list[Controlled]()
    latest: dict[frozenset[int], tuple[int, ...]] = {}  # the direction of each pair's last CX
    for move in [*_Router(joins, distances).moves(), -1]:
        if isinstance(move, int):
            for step in groups[move]:
                backwards.append(step.on(*(places[qubit] for qubit in step.qubits)))
                latest[frozenset(backwards[-1].qubits)] = backwards[-1].qubits
        else:
            here, there = latest.get(frozenset(move), move)
            backwards += [cx(here, there), cx(there, here), cx(here, there)]
            places = [there if p == here else here if p == there else p for p in places]
    return backwards[::-1]
