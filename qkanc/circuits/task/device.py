"""A device's coupling map, and the part of it that a search works on."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from qkanc.base.errors import InputError, Located
from qkanc.circuits.vocabulary import CouplingMap, Pair, Pairs


@dataclass(frozen=True)
class Device:
    """Qubits, and the pairs that two-qubit gates may join, each with its lower qubit first."""

    qubits: int
    pairs: Pairs

    @classmethod
    def joining(cls, qubits: int, pairs: Iterable[Sequence[int]]) -> "Device":
        return cls(qubits, tuple(sorted({(min(pair), max(pair)) for pair in pairs})))

    @property
    def is_complete(self) -> bool:
        return 2 * len(self.pairs) == self.qubits * (self.qubits - 1)

    @cached_property
    def neighbours(self) -> list[list[int]]:
        neighbours: list[list[int]] = [[] for _ in range(self.qubits)]
        for first, second in self.pairs:
            neighbours[first].append(second)
            neighbours[second].append(first)
        return neighbours

    def tree(self, roots: Iterable[int], within: Collection[int] | None = None) -> dict[int, int]:
        """Each qubit that the roots can reach, nearest first, with the qubit before it."""
        parents = {root: root for root in roots}
        for qubit in (queue := list(parents)):
            for other in self.neighbours[qubit]:
                if other not in parents and (within is None or other in within):
                    parents[other] = qubit
                    queue.append(other)
        return parents

    @cached_property
    def distances(self) -> np.ndarray:
        """The fewest couplings between each two qubits, or `qubits` if there is no path."""
        distances = np.full((self.qubits, self.qubits), self.qubits)
        for root in range(self.qubits):
            steps = {root: -1}
            for qubit, parent in self.tree([root]).items():
                steps[qubit] = steps[parent] + 1
            distances[root, list(steps)] = list(steps.values())
        return distances

    def part(self, sites: Sequence[int]) -> "Device":
        """The device of these qubits alone, numbered in this order."""
        number = {site: index for index, site in enumerate(sites)}
        inside = ((number[a], number[b]) for a, b in self.pairs if a in number and b in number)
        return Device.joining(len(sites), inside)

    def bridges(self, sites: Sequence[int]) -> list[int]:
        """A few other qubits that join these into one piece, as far as any can."""
        chosen, waiting = dict.fromkeys(sites), set(sites)
        while waiting:
            piece = self.tree([min(waiting)], chosen)
            parents = self.tree(piece)
            if (nearest := next((q for q in parents if q in chosen and q not in piece), -1)) < 0:
                waiting -= set(piece)
                continue
            while (nearest := parents[nearest]) not in piece:
                chosen[nearest] = None
        return list(chosen)[len(sites) :]

    def shortcuts(self, sites: Sequence[int]) -> list[int]:
        """The other qubits that are next to at least two of these."""
        taken = set(sites)
        others = (qubit for qubit in range(self.qubits) if qubit not in taken)
        return [qubit for qubit in others if len(taken.intersection(self.neighbours[qubit])) > 1]


def listed(given: Located[CouplingMap | Pairs]) -> Device:
    """A named map, or a list of pairs, whose qubits go up to the highest that it names."""
    if isinstance(given.value, CouplingMap):
        return Device.joining(given.value.size, given.value.pairs())
    for first, second in given.value:
        if first == second:
            raise InputError(f"[{first}, {second}] is not a pair of two qubits", given.place)
    return Device.joining(max(map(max, given.value), default=0) + 1, given.value)


def device_for(coupling: Located[CouplingMap | Pairs] | None, qubits: int) -> Device:
    if coupling is None:
        everything: Iterable[Pair] = combinations(range(qubits), 2)
        return Device(qubits, tuple(everything))
    device = listed(coupling)
    if isinstance(coupling.value, CouplingMap) and device.qubits < qubits:
        message = f"`{coupling.value}` has {device.qubits} qubits, and the target has {qubits}"
        raise InputError(message, coupling.place, "choose a larger map")
    return Device(max(device.qubits, qubits), device.pairs)
