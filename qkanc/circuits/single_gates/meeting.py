"""Meet-in-the-middle searches over single gates: exhaustive, or a guided beam."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

import numpy as np

from qkanc.base import progress
from qkanc.circuits.single_gates.frontier import Frontier, in_cost_units
from qkanc.circuits.task.bounds import Bounds
from qkanc.circuits.task.findings import Findings

# Given states and the paths to them: the cost left after each action.
Guide = Callable[[np.ndarray, np.ndarray], np.ndarray]

_LISTED = 3000  # equally good circuits that are compared by depth, and listed
_PATIENCE = 2  # shells past the first circuit, where no bound says that it is the cheapest
_BLOCK_AMPLITUDES = 1 << 18
_OVERLAPS = 20_000  # states on each side, among which the closest two are looked for
_DEEPEST = 100


class Meeting:
    """A forward and a backward frontier, and the circuits through the states that both hold."""

    def __init__(self, findings: Findings, method: str) -> None:
        self.findings, self.method, self.problem = findings, method, findings.problem
        self.forward, self.backward = (Frontier(self.problem, flag) for flag in (False, True))
        self.floor = in_cost_units(Bounds(self.problem).fewest)
        self.cost = np.inf
        self.first_length: int | None = None
        self.longest = min(self.problem.longest, _DEEPEST)

    @property
    def length(self) -> int:
        return self.forward.depth + self.backward.depth

    @property
    def tried(self) -> int:
        return self.forward.tried + self.backward.tried

    def _offer(self, paths: Iterable[tuple[int, ...]], limit: int) -> None:
        size = 2 ** (self.problem.qubits * (2 if self.problem.noise else 1))  # of a simulation
        for path in islice(paths, max(limit * 64 // max(size, 64), min(limit, 10))):
            found = self.findings.offer((self.problem.actions[a] for a in path), self.method)
            if found and found.reached and self.first_length is None:
                self.first_length = self.length

    def _joined(self, ours: Iterable[int], depth: int, theirs: Iterable[int]) -> Iterator[tuple]:
        for here, there in zip(ours, theirs, strict=True):
            for head in self.forward.paths(self.forward.depth, here):
                yield from (head + tail for tail in self.backward.paths(depth, there))

    def _cheapest(self, costs: np.ndarray) -> np.ndarray:
        """The indices of the least costs, if they beat the best so far.

        Under noise a cost is only an estimate, so all are returned, cheapest first.
        """
        if not len(costs) or (costs.min() >= self.cost and not self.problem.noise):
            return np.zeros(0, int)
        self.cost = min(self.cost, costs.min())
        order = np.argsort(costs, kind="stable")
        return order if self.problem.noise else order[costs[order] == self.cost]

    def meet(self, depth: int, limit: int) -> None:
        """Join the last forward shell to one backward shell."""
        ahead, behind = self.forward.shells[-1], self.backward.shells[depth]
        here, there = behind.find(ahead.keys)
        best = self._cheapest(ahead.costs[here] + behind.costs[there])
        self._offer(self._joined(here[best], depth, there[best]), limit)

    def inspect(self, limit: int) -> None:
        """Offer the last forward shell's states that reach the target, or else the nearest."""
        side, size = self.forward, max(_BLOCK_AMPLITUDES >> self.problem.qubits, 1)
        shell = side.shells[-1]
        blocks = (side.states(np.s_[at : at + size]) for at in range(0, len(shell), size))
        errors = np.concatenate([self.problem.target.errors(block) for block in blocks])
        near = np.flatnonzero(errors <= self.problem.allowed)
        chosen = near[self._cheapest(shell.costs[near])]
        if not len(near):
            chosen, limit = np.lexsort((shell.costs, errors.round(10)))[:1], 1
        self._offer((path for index in chosen for path in side.paths(side.depth, index)), limit)

    def approach(self) -> None:
        """Offer circuits through the nearest pairs of states in the two last shells.

        This is for frontiers that do not meet exactly.
        """
        count = _OVERLAPS * 4 // max(4, int(2 ** (self.problem.qubits / 2)))
        ours, theirs = (
            np.argsort(side.shells[-1].costs, kind="stable")[:count]
            for side in (self.forward, self.backward)
        )
        bras = self.backward.states(theirs).conj().T.astype(np.complex64)
        blocks = np.array_split(self.forward.states(ours).astype(np.complex64), len(ours) // 64 + 1)
        partners, overlaps = [], []
        for block in blocks:
            sizes = np.abs(block @ bras)
            partners.append(sizes.argmax(axis=1))
            overlaps.append(sizes.max(axis=1))
        order = np.argsort(-np.concatenate(overlaps).round(5), kind="stable")[:100]
        for here, there in zip(ours[order], theirs[np.concatenate(partners)[order]], strict=True):
            self._offer(self._joined([here], self.backward.depth, [there]), 1)

    def settled(self, patience: int) -> bool:
        if self.first_length is None:
            return False
        if self.problem.noise:
            return self.length >= self.first_length + _PATIENCE
        return self.cost <= self.floor or self.length >= self.first_length + patience


def exhaust(findings: Findings, states: int) -> bool:
    """Try circuits in order of length. Return false if the budget of `states` ran out first."""
    meeting = Meeting(findings, "exhaustive search")
    problem, forward, backward = findings.problem, meeting.forward, meeting.backward
    budget = states // max(1, 2**problem.qubits // 32)
    # Only the forward side can see that a state is near enough without being the target.
    lenient = problem.is_lenient
    with progress.task("Trying every circuit", budget) as advance:
        while meeting.length < meeting.longest and not meeting.settled(meeting.longest):
            side = min(forward, backward, key=lambda each: each.next_work)
            if meeting.tried + side.next_work > budget:
                break
            advance(side.next_work)
            side.grow()
            if side.exhausted:
                break
            meeting.meet(backward.depth, _LISTED)
            if side is forward:
                meeting.inspect(_LISTED)
        if meeting.settled(meeting.longest) and not lenient:
            return True
        if meeting.first_length is not None and not lenient:
            return meeting.length >= meeting.longest or forward.exhausted or backward.exhausted
        meeting.approach()
        while forward.depth < meeting.longest and not forward.exhausted:
            if meeting.cost <= meeting.floor and forward.depth >= (meeting.first_length or 0):
                break
            if forward.tried + forward.next_work > budget:
                return False
            forward.grow()
            meeting.inspect(_LISTED)
    return True


def beam(findings: Findings, guide: Guide, width: int, steps: int, method: str) -> None:
    """Keep the `width` best circuits of each length by `guide`, and finish any near the target."""
    meeting = Meeting(findings, method)
    forward, backward = meeting.forward, meeting.backward
    while backward.next_work <= width * backward.actions and backward.depth < steps // 2:
        backward.grow()
        if backward.exhausted:
            break
    with progress.task("Searching with a beam", steps) as advance:
        while forward.depth < min(steps, meeting.longest) and not meeting.settled(3 * _PATIENCE):
            forward.grow(guide(forward.states(), forward.first_paths()), width)
            if forward.exhausted:
                break
            meeting.inspect(_LISTED // 20)
            for depth in range(1, min(backward.depth, meeting.longest - forward.depth) + 1):
                meeting.meet(depth, _LISTED // 20)
            advance(1)
