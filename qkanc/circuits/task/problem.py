"""A `search` block with its defaults resolved: the target, the legal gates and their costs."""

import sys
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import pi

import numpy as np

from qkanc.base.errors import InputError, Located
from qkanc.circuits.core.circuit import ENTANGLERS, ROTATIONS, Circuit, Gate
from qkanc.circuits.core.noise import Noise
from qkanc.circuits.task.tableau import stabilisers
from qkanc.circuits.task.targets import TargetState, load_target
from qkanc.circuits.vocabulary import MAX_NOISY_QUBITS, NoiseChannel, Search

EXACT = 1e-10  # the error that rounding and fitted angles may leave
CLIFFORD_GATES = ("cx", "h", "s", "sdg", "x", "y", "z")
UNIVERSAL_GATES = ("cx", "ry", "rz")
CLIFFORD_ANGLES = (pi / 2, -pi / 2, pi)

Pair = tuple[int, int]


@dataclass(frozen=True)
class SearchProblem:
    """What to search for. `allowed` is the greatest error that counts as reaching the target."""

    target: TargetState
    tableau: np.ndarray | None  # if the target is a stabiliser state
    gates: tuple[str, ...]
    pairs: tuple[Pair, ...]
    max_gates: int | None
    allowed: float
    noise: Noise
    effort: float

    @property
    def qubits(self) -> int:
        return self.target.qubits

    @property
    def has_rotations(self) -> bool:
        return any(name in ROTATIONS for name in self.gates)

    @property
    def is_lenient(self) -> bool:
        """Whether states other than `target.state` reach the target."""
        return self.allowed > EXACT or len(self.target.space) > 1

    @property
    def longest(self) -> int:
        return self.max_gates or sys.maxsize

    @cached_property
    def entanglers(self) -> tuple[Gate, ...]:
        return tuple(
            Gate(name, qubits)
            for name in ENTANGLERS
            if name in self.gates
            for pair in self.pairs
            for qubits in ([pair, pair[::-1]] if name == "cx" else [pair])
        )

    @cached_property
    def singles(self) -> tuple[Gate, ...]:
        """The one-qubit gates, on qubit 0. Here a rotation makes only quarter and half turns."""
        return tuple(
            Gate(name, (0,), angle)
            for name in self.gates
            if name not in ENTANGLERS
            for angle in (CLIFFORD_ANGLES if name in ROTATIONS else [0.0])
        )

    @cached_property
    def actions(self) -> tuple[Gate, ...]:
        singles = (gate.on(qubit) for qubit in range(self.qubits) for gate in self.singles)
        return (*self.entanglers, *singles)

    def cost(self, gate: Gate) -> float:
        """A gate's cost: 1 for a two-qubit gate, or under noise its relative rate of errors."""
        if not self.noise:
            return len(gate.qubits) - 1
        return self.noise.hazard(gate) / self._greatest_hazard + (len(gate.qubits) - 1) / 64

    @cached_property
    def _greatest_hazard(self) -> float:
        return max(map(self.noise.hazard, self.actions), default=0.0) or 1.0

    def permits(self, circuit: Circuit) -> bool:
        return len(circuit.gates) <= self.longest and all(
            gate.name in self.gates
            and (len(gate.qubits) == 1 or tuple(sorted(gate.qubits)) in self.pairs)
            for gate in circuit.gates
        )


def resolve(search: Search) -> SearchProblem:
    target = load_target(search.target.value, search.target.place)
    tableau = stabilisers(target.state)
    gates: tuple[str, ...] = UNIVERSAL_GATES if tableau is None else CLIFFORD_GATES
    if search.gates is not None:
        gates = tuple(dict.fromkeys(search.gates.value))
    for channel in search.noise:
        _check_channel(channel, gates, target.qubits)
    if target.spectrum is None:
        allowed = 0.0 if search.fidelity is None else 1 - search.fidelity
    else:
        allowed = (search.tolerance or 0.0) / target.spectrum.spread
    problem = SearchProblem(
        target,
        tableau,
        gates,
        _pairs(search.coupling, target.qubits),
        search.max_gates,
        allowed + 1e-14 if allowed > 1e-13 else EXACT,
        Noise(tuple(channel.value for channel in search.noise)),
        search.effort,
    )
    if not problem.actions:
        place = (search.gates or search.target).place
        raise InputError("none of these gates can be placed", place, "add a one-qubit gate")
    return problem


def _numbering(qubits: int) -> str:
    return f"the target's qubits are numbered from 0 to {qubits - 1}"


def _pairs(coupling: Located[tuple[Pair, ...]] | None, qubits: int) -> tuple[Pair, ...]:
    if coupling is None:
        return tuple(combinations(range(qubits), 2))
    for first, second in coupling.value:
        if first == second or not (0 <= first < qubits and 0 <= second < qubits):
            message = f"[{first}, {second}] is not a pair of the target's qubits"
            raise InputError(message, coupling.place, _numbering(qubits))
    return tuple(sorted({(min(pair), max(pair)) for pair in coupling.value}))


def _check_channel(channel: Located[NoiseChannel], gates: tuple[str, ...], qubits: int) -> None:
    if qubits > MAX_NOISY_QUBITS:
        message = f"noise is simulated on at most {MAX_NOISY_QUBITS} qubits, not {qubits}"
        raise InputError(message, channel.place, "leave the noise out")
    if outside := [q for q in channel.value.qubits or () if not 0 <= q < qubits]:
        raise InputError(f"there is no qubit {outside[0]}", channel.place, _numbering(qubits))
    if channel.value.gates and not set(channel.value.gates) & set(gates):
        hint = f"the search's gates are {', '.join(gates)}"
        raise InputError("this noise follows none of the search's gates", channel.place, hint)
