"""Simpler states near the target: matrix product states, and the target less its idle qubits."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from qkanc.circuits.core.circuit import Gate
from qkanc.circuits.synthesis.routing import distances_between
from qkanc.circuits.synthesis.spelling import with_rotations
from qkanc.circuits.synthesis.steps import Controlled
from qkanc.circuits.task.hamiltonian import ground_space
from qkanc.circuits.task.problem import SearchProblem
from qkanc.circuits.task.targets import Spectrum, TargetState

# What leaving qubits unentangled may cost, as a share of the error allowed.
_LITTLE_SPENT, _MOST_SPENT = 0.3, 0.95
_LEAST_CORE = 4  # qubits, on which fits are already cheap


def truncated(state: np.ndarray, bond: int, slack: float) -> tuple[np.ndarray, int]:
    """A matrix product state near this one, along the qubits' order, and its largest bond.

    No bond is over `bond`, or keeps Schmidt weights that add up to under its share of `slack`.
    """
    qubits = len(state).bit_length() - 1
    left, rest, largest = np.ones((1, 1)), state[None], 1
    for _ in range(qubits - 1):
        columns, weights, rows = np.linalg.svd(rest.reshape(2 * len(rest), -1), full_matrices=False)
        beyond = np.cumsum(weights[::-1] ** 2)[::-1]
        kept = int(np.clip((beyond > slack / qubits).sum(), 1, bond))
        left = (left @ columns[:, :kept].reshape(len(rest), -1)).reshape(-1, kept)
        rest, largest = weights[:kept, None] * rows[:kept], max(largest, kept)
    near = (left @ rest).ravel()
    return near / np.linalg.norm(near), largest


def on_a_line(problem: SearchProblem) -> SearchProblem | None:
    """The problem with only neighbours coupled, if it has more pairs and its bonds are small."""
    line = tuple(pairwise(range(problem.qubits)))
    if problem.qubits <= _LEAST_CORE or not set(line) < set(problem.pairs):
        return None
    whole = 2 ** (problem.qubits // 2)
    is_smooth = truncated(problem.target.state, whole, problem.allowed)[1] <= 0.75 * whole
    return replace(problem, pairs=line) if is_smooth else None


@dataclass(frozen=True)
class Core:
    """A problem on the qubits `kept`. Each of the others is left in a state of its own."""

    problem: SearchProblem
    kept: list[int]
    idle: dict[int, np.ndarray]

    def widened(self, whole: SearchProblem, gates: Iterable[Gate]) -> list[Gate]:
        """A circuit for the core, as one for the whole problem."""
        turns = [
            Controlled(np.array([[zero, -one.conjugate()], [one, zero.conjugate()]]), (qubit,))
            for qubit, (zero, one) in self.idle.items()
        ]
        moved = (gate.on(*(self.kept[qubit] for qubit in gate.qubits)) for gate in gates)
        return [*(with_rotations(whole, turns) or ()), *moved]

    def narrowed(self, gates: Iterable[Gate]) -> list[Gate]:
        """The gates that lie within the core."""
        within = (gate for gate in gates if self.idle.keys().isdisjoint(gate.qubits))
        return [gate.on(*map(self.kept.index, gate.qubits)) for gate in within]


def cores(problem: SearchProblem) -> list[Core]:
    """The smallest core that can reach the target, then the smallest that leaves room to spare.

    Each qubit that is left out halves the work of a fit. The last core may be the whole problem.
    """
    roomy = least = Core(problem, list(range(problem.qubits)), {})
    if problem.noise or problem.max_gates:  # the idle qubits' gates would count
        return [roomy]
    while len(least.kept) > _LEAST_CORE and (less := _smaller(least)):
        if (spent := 1 - less.problem.allowed / problem.allowed) > _MOST_SPENT:
            break
        least, roomy = less, less if spent <= _LITTLE_SPENT else roomy
    return [roomy] if least is roomy else [least, roomy]


def _smaller(core: Core) -> Core | None:
    """The core less its least entangled qubit, of those that no path between others needs."""
    problem, options = core.problem, []
    state = problem.target.state
    state = state / state[np.abs(state).argmax()] * np.abs(state).max()  # real, if it can be
    for qubit in range(problem.qubits):
        within = [pair for pair in problem.pairs if qubit not in pair]
        pairs = tuple((a - (a > qubit), b - (b > qubit)) for a, b in within)
        if distances_between(problem.qubits - 1, pairs).max() < problem.qubits - 1:
            halves = state.reshape(-1, 2, 1 << qubit).swapaxes(0, 1).reshape(2, -1)
            weights, directions = np.linalg.eigh(np.real_if_close(halves @ halves.conj().T, 1e4))
            options.append((round(weights[0], 14), qubit, directions[:, 1], pairs))
    if not options:
        return None
    _, qubit, direction, pairs = min(options, key=lambda option: option[:2])
    direction = direction * np.exp(-1j * np.angle(direction[np.abs(direction).argmax()]))
    target, allowed = _projected(problem, qubit, direction)
    less = replace(problem, target=target, tableau=None, pairs=pairs, allowed=allowed)
    kept = core.kept[:qubit] + core.kept[qubit + 1 :]
    return Core(less, kept, core.idle | {core.kept[qubit]: direction})


def _projected(
    problem: SearchProblem, qubit: int, direction: np.ndarray
) -> tuple[TargetState, float]:
    """The best target for the other qubits, with this one in that state, and the error left."""
    from scipy.sparse import csr_array, eye_array, kron

    above, below = eye_array(1 << problem.qubits - 1 - qubit), eye_array(1 << qubit)
    widening = csr_array(kron(kron(above, csr_array(direction[:, None])), below))
    if (whole := problem.target.spectrum) is None:
        state = widening.conj().T @ problem.target.state
        kept = float(np.linalg.norm(state))
        return TargetState(state / kept, state[None] / kept), 1 - (1 - problem.allowed) / kept**2
    excess = widening.conj().T @ whole.excess @ widening
    energies, space = ground_space(excess)
    excess = csr_array(excess - energies[0] * eye_array(len(energies)))
    gap = float(energies[1] - energies[0]) * (len(space) == 1)
    spectrum = Spectrum(excess, whole.lowest + energies[0] * whole.spread, whole.spread, gap)
    return TargetState(space[0], space, spectrum), problem.allowed - float(energies[0])
