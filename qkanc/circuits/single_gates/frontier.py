"""Breadth-first search over states, from |0…0⟩ or back from the target, one shell a gate."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from qkanc.circuits.core.simulator import Operators, unitary, zero_state
from qkanc.circuits.task.problem import SearchProblem

_COST_UNIT = 4096  # costs are whole numbers of 1 / this, so that equal ones compare equal
_KEY_UNIT = 2.0**30


@dataclass(frozen=True)
class Shell:
    """The states at one distance in gates, sorted by key, each at its least cost.

    Arrivals `starts[i]` to `starts[i + 1]` are the ways to state i. An arrival is the index of a
    state in the shell before, times the number of actions, plus an action.
    """

    keys: np.ndarray
    costs: np.ndarray
    starts: np.ndarray
    arrivals: np.ndarray

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The keys that this shell holds: their indices in `keys`, and in the shell."""
        places = np.searchsorted(self.keys, keys).clip(max=len(self) - 1)
        present = np.flatnonzero(self.keys[places] == keys)
        return present, places[present]


class ChildKeys:
    """Hashes the children of states: a key for each action's result, and last the state's own.

    A key comes from the overlaps with two fixed random states, so it ignores the global phase.
    Undoing each action on those two gives every child's key by one matrix product.
    """

    def __init__(self, problem: SearchProblem, backward: bool) -> None:
        probes = np.random.default_rng(0).normal(0, 0.3, (2, 2 << problem.qubits)).view(complex)
        undo = Operators(unitary(gate, not backward) for gate in problem.actions)
        choices = np.arange(undo.count + 1)
        self._probes = [undo.apply(probes, choices, choices * 0 + k).conj().T for k in (0, 1)]

    def __call__(self, states: np.ndarray) -> np.ndarray:
        high, low = ((np.abs(states @ p) * _KEY_UNIT + 0.5).astype(np.int64) for p in self._probes)
        return high << 31 ^ low


class Frontier:
    """The shells so far in one direction. A state is revisited only at a lower cost."""

    def __init__(self, problem: SearchProblem, backward: bool) -> None:
        self.backward, self.actions = backward, len(problem.actions)
        self._operators = Operators(unitary(gate, backward) for gate in problem.actions)
        self._costs = np.array([in_cost_units(problem.cost(g)) for g in problem.actions])
        start = problem.target.state if backward else zero_state(problem.qubits)
        self._keys = ChildKeys(problem, backward)
        self._parents = start[None].copy()
        key = self._keys(self._parents)[:, -1]
        self.shells = [Shell(key, np.zeros(1, int), np.arange(2), np.array([self.actions]))]
        self.tried = 0
        self.exhausted = False

    @property
    def depth(self) -> int:
        return len(self.shells) - 1

    @property
    def next_work(self) -> int:
        return len(self.shells[-1]) * self.actions

    def states(self, which: slice | np.ndarray = np.s_[:]) -> np.ndarray:
        """Some of the last shell's states. Only the shell before it is held in full."""
        if not self.depth:
            return self._parents[which]
        shell = self.shells[-1]
        parents, actions = np.divmod(shell.arrivals[shell.starts[:-1][which]], self.actions)
        return self._operators.apply(self._parents, actions, parents)

    def grow(self, guesses: np.ndarray | None = None, width: int = 0) -> None:
        """Add a shell. Given `guesses` of the cost left after each action, keep `width` states."""
        states, last = self.states(), self.shells[-1]
        self.tried += self.next_work
        blocks = np.array_split(states, len(states) // 4096 + 1)
        keys = np.concatenate([self._keys(block)[:, :-1].ravel() for block in blocks])
        arrivals = np.argsort(keys)
        keys, costs = keys[arrivals], (last.costs[:, None] + self._costs).ravel()[arrivals]
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        keys, least = keys[firsts], np.minimum.reduceat(costs, firsts)
        fresh = np.ones(len(keys), bool)
        for shell in self.shells:
            here, there = shell.find(keys)
            fresh[here[shell.costs[there] <= least[here]]] = False
        if guesses is not None:
            totals = (last.costs[:, None] / _COST_UNIT + guesses).ravel()[arrivals]
            estimates = np.where(fresh, np.minimum.reduceat(totals, firsts), np.inf)
            fresh[np.argsort(estimates, kind="stable")[width:]] = False
        if not fresh.any():
            self.exhausted = True
            return
        owners = np.repeat(np.arange(len(keys)), np.diff(firsts, append=len(costs)))
        kept = fresh[owners] & (costs == least[owners])
        # Sorting the ways to each state makes the result independent of the sort above.
        owners, arrivals = np.divmod(
            np.sort(owners[kept] * len(costs) + arrivals[kept]), len(costs)
        )
        starts = np.flatnonzero(np.diff(owners, prepend=-1, append=len(keys)))
        self._parents = states
        self.shells.append(Shell(keys[fresh], least[fresh], starts, arrivals))

    def paths(self, depth: int, index: int) -> Iterator[tuple[int, ...]]:
        """The cheapest ways to a state, as actions in the order in which a circuit has them."""
        if not depth:
            yield ()
            return
        shell = self.shells[depth]
        for arrival in shell.arrivals[shell.starts[index] : shell.starts[index + 1]]:
            parent, action = divmod(int(arrival), self.actions)
            for path in self.paths(depth - 1, parent):
                yield (action, *path) if self.backward else (*path, action)

    def first_paths(self) -> np.ndarray:
        """One path to each state of the last shell of a forward frontier."""
        indices = np.arange(len(self.shells[-1]))
        paths = np.zeros((len(indices), self.depth), int)
        for depth in range(self.depth, 0, -1):
            shell = self.shells[depth]
            arrivals = shell.arrivals[shell.starts[indices]]
            indices, paths[:, depth - 1] = np.divmod(arrivals, self.actions)
        return paths


def in_cost_units(cost: float) -> int:
    return round(cost * _COST_UNIT)
