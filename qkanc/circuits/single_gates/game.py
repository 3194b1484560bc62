"""The paper's game: build a circuit from |0…0⟩, one gate at a time."""

import numpy as np

from qkanc.base.errors import InputError
from qkanc.circuits.core.circuit import Gate
from qkanc.circuits.core.simulator import Operators, noisy, unitary, zero_state
from qkanc.circuits.learning.episodes import METHOD, PAPER_REWARD, Episode, Game
from qkanc.circuits.learning.learner import Transitions
from qkanc.circuits.learning.lookup import CODE
from qkanc.circuits.learning.network import Ports, QNetwork
from qkanc.circuits.single_gates.frontier import ChildKeys
from qkanc.circuits.task.findings import Findings, Found
from qkanc.circuits.task.problem import SearchProblem
from qkanc.circuits.vocabulary import Ddqn

_STOP_REWARD = 0.05  # times the fidelity: worth having only where the target is out of reach
_STEP_PRICE, _COST_PRICE = 0.2, 0.1  # a gate's discount is exp(-step - cost × its cost)
_MAX_TENSOR = 32_000
_START_AMPLITUDES = 1 << 16


def amplitude_features(states: np.ndarray) -> np.ndarray:
    """States as real and imaginary parts, each divided by its first largest amplitude."""
    largest = np.abs(states).round(9).argmax(axis=1)
    return (states / states[np.arange(len(states)), largest, None]).view(float)


class Builders:
    """A batch of circuits under construction. The last action, after the gates, is to stop."""

    def __init__(self, problem: SearchProblem, count: int, steps: int) -> None:
        self.problem, self.steps = problem, steps
        gates = problem.actions
        self.operators = Operators(map(unitary, gates))
        self.ends = np.array([(g.qubits[0], g.qubits[-1]) for g in gates] + [(0, 0)])
        self.undoes_itself = np.array(
            [np.allclose(g.matrix @ g.matrix, np.eye(len(g.matrix))) for g in gates] + [False]
        )
        self.rows = np.arange(count)
        self.states = np.tile(zero_state(problem.qubits), (count, 1))
        self.history = np.zeros((count, self.steps), int)
        self.lengths = np.zeros(count, int)
        self.visited = np.full((count, self.steps + 1), -1)  # the keys of the states so far
        self.latest = np.full((count, problem.qubits), -1)  # the last action on each qubit
        self.clocks = np.zeros((count, problem.qubits), int)
        self.codes = np.zeros((count, self.steps), CODE)
        # The paper's tensor has, for each moment, a row for each CX target and each other gate.
        kinds = [(g.name, g.angle, g.qubits[1] if g.qubits[1:] else None) for g in gates]
        row_of = {kind: row for row, kind in enumerate(dict.fromkeys(kinds))}
        self.cells = np.array([*(row_of[kind] for kind in kinds), 0]) * problem.qubits
        self.cells += self.ends[:, 0]
        self.moment_size = len(row_of) * problem.qubits

    def legal(self) -> np.ndarray:
        """Which actions each circuit may take: any but a gate that directly undoes itself."""
        numbers = np.arange(len(self.ends))
        return ~((self.latest[:, self.ends] == numbers[:, None]).all(axis=2) & self.undoes_itself)

    def place(self, actions: np.ndarray) -> None:
        rows, ends = self.rows[:, None], self.ends[actions]
        self.states = self.operators.apply(self.states, actions)
        moments = self.clocks[rows, ends].max(axis=1)
        self.clocks[rows, ends] = moments[:, None] + 1
        self.latest[rows, ends] = actions[:, None]
        cells = moments * self.moment_size + self.cells[actions]
        self.codes[self.rows, self.lengths] = 2 * cells + 1
        self.history[self.rows, self.lengths] = actions
        self.lengths += actions < self.operators.count

    def restart(self, row: int, state: np.ndarray) -> None:
        self.states[row], self.latest[row], self.visited[row] = state, -1, -1
        self.lengths[row] = self.clocks[row] = self.codes[row] = 0

    def gates(self, row: int) -> list[Gate]:
        return [self.problem.actions[action] for action in self.history[row, : self.lengths[row]]]


class GateGame(Game):
    """Each action adds one gate. An episode ends at the target, on a stop, or at the gate limit."""

    description = "single gates, from |0…0⟩"

    def __init__(self, findings: Findings, settings: Ddqn, random: np.random.Generator) -> None:
        super().__init__(settings, random)
        self.findings, self.problem = findings, (problem := findings.problem)
        self.sees_circuit = settings.observation == "circuit"
        steps = problem.max_gates or 4 * problem.qubits + 4
        if not self.sees_circuit:  # longer episodes would only wander; the beam goes further
            steps = min(steps, 8 * problem.qubits)
        self.board = board = Builders(problem, settings.environments, steps)
        self._lone = Builders(problem, 1, steps)
        self._child_keys = ChildKeys(problem, backward=False)
        self._zero = zero_state(problem.qubits)
        self.ports = Ports(2 << problem.qubits, len(problem.actions) + settings.stop)
        if self.sees_circuit:
            self.ports = Ports(board.steps * board.moment_size, self.ports.outputs, categories=2)
            if self.ports.inputs > _MAX_TENSOR:
                message = f"the circuit's tensor has more than {_MAX_TENSOR:,} entries"
                raise InputError(message, hint="lower `max_gates`, or observe `amplitudes`")
        costs = np.array([*map(problem.cost, problem.actions), 0])
        self.discounts = np.exp(-_STEP_PRICE - _COST_PRICE * costs)
        if settings.final_discount is not None:
            self.discounts[:] = settings.final_discount ** (1 / board.steps)
        self._densities = None
        if problem.noise and settings.reward == "fidelity":
            self._noisy = Operators(
                noisy(g, problem.qubits, problem.noise) for g in problem.actions
            )
            self._densities = np.tile(zero_state(2 * problem.qubits), (len(board.rows), 1))
        self._share_near = 0 if self.sees_circuit else settings.near_target
        self._starts = self._near_target() if self._share_near else self._zero[None]
        self._whole = np.ones(len(board.rows), bool)
        self._least_error = float(problem.target.errors(self._zero[None])[0])
        self._offered: set[bytes] = set()
        self._seen = self._observe(board)

    def _near_target(self) -> np.ndarray:
        """States a few random gates short of the target."""
        problem, count = self.problem, max(_START_AMPLITUDES >> self.problem.qubits, 64)
        undo = Operators(unitary(gate, True) for gate in problem.actions)
        states = np.tile(problem.target.state, (count, 1))
        walks = self.random.integers(1, min(self.board.steps, 32) + 1, count)
        for step in range(walks.max()):
            choices = self.random.integers(undo.count, size=count)
            states = undo.apply(states, np.where(step < walks, choices, undo.count))
        states = states[problem.target.errors(states) > problem.allowed]
        return states if len(states) else self._zero[None]

    def _observe(self, board: Builders) -> np.ndarray:
        return board.codes.copy() if self.sees_circuit else amplitude_features(board.states)

    def _legal(self, board: Builders) -> np.ndarray:
        """The legal actions. An agent that sees the state may not revisit one in an episode."""
        if self.sees_circuit:
            return board.legal()[:, : self.ports.outputs]
        keys = self._child_keys(board.states)
        board.visited[board.rows, board.lengths] = keys[:, -1]
        legal = (keys != board.visited.T[: board.lengths.max() + 1, :, None]).all(axis=0)
        legal[:, -1] = True
        return legal[:, : self.ports.outputs]

    def play(self, network: QNetwork, epsilon: float) -> Transitions:
        board, problem, seen = self.board, self.problem, self._seen
        actions = self.choose(network(seen), self._legal(board), epsilon)
        board.place(actions)
        self._seen = following = self._observe(board)
        # As in the paper, an agent that sees the circuit learns from every action that follows.
        open_next = self.sees_circuit or self._legal(board)
        errors = problem.target.errors(board.states)
        won = reached = errors <= problem.allowed
        fidelities = 1 - errors
        if self._densities is not None:
            self._densities = self._noisy.apply(self._densities, actions)
            fidelities = (self._densities @ problem.target.projector).real
            won = fidelities >= 1 - problem.allowed
        stopped, full = actions == len(problem.actions), board.lengths == board.steps
        discounts = self.discounts[actions]
        if self.settings.reward == "fidelity":
            rewards = fidelities * np.where(won, PAPER_REWARD, 1)
        else:
            rewards = np.where(won, discounts, stopped * _STOP_REWARD * fidelities)
        ended = won | stopped | full
        # Amplitudes do not show how many gates are left, so running out says nothing of them.
        discounts[ended if self.sees_circuit else won | stopped] = 0
        for row in np.flatnonzero(
            self._whole & (reached | (errors < self._least_error - 1e-12))
        ).tolist():
            self._least_error = min(self._least_error, errors[row])
            if (key := board.history[row, : board.lengths[row]].tobytes()) not in self._offered:
                self._offered.add(key)
                self.findings.offer(board.gates(row), METHOD)
        for row in np.flatnonzero(ended).tolist():
            outcome = bool(reached[row]), int(board.lengths[row]), float(fidelities[row])
            self.episodes.append(Episode(bool(self._whole[row]), *outcome))
            self._restart(row)
        if ended.any():
            self._seen = self._observe(board)
        return Transitions(seen, following, actions, rewards, discounts, open_next)

    def _restart(self, row: int) -> None:
        self._whole[row] = whole = self.random.random() >= self._share_near
        start = self._zero if whole else self._starts[self.random.integers(len(self._starts))]
        self.board.restart(row, start)
        if self._densities is not None:
            self._densities[row] = np.outer(start.conj(), start).ravel()

    def greedy(self, network: QNetwork) -> Found | None:
        board, problem = self._lone, self.problem
        board.restart(0, self._zero)
        for step in range(board.steps):
            if board.lengths[0] < step or problem.target.errors(board.states)[0] <= problem.allowed:
                break
            board.place(self.choose(network(self._observe(board)), self._legal(board), 0))
        return self.findings.offer(board.gates(0), METHOD)

    def guide(self, network: QNetwork, states: np.ndarray, paths: np.ndarray) -> np.ndarray:
        """A beam's heuristic: the cost left after each action, from the network's Q-values."""
        seen = amplitude_features(states)
        if self.sees_circuit:
            board = Builders(self.problem, len(paths), self.board.steps)
            for actions in paths.T:
                board.place(actions)
            seen = board.codes
        values = network(seen)[:, : len(self.problem.actions)]
        return -np.log(np.maximum(values, 1e-3 / (2 - np.minimum(values, 0)))) / _COST_PRICE
