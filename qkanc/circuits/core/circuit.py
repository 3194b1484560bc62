"""Gates and circuits, with Qiskit's matrices and bit order, and their OpenQASM 2 text."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import cos, pi, sin
from operator import attrgetter
from typing import NamedTuple

import numpy as np

PAULIS = {
    "x": np.array([[0, 1], [1, 0]], complex),
    "y": np.array([[0, -1j], [1j, 0]]),
    "z": np.array([[1, 0], [0, -1]], complex),
}
ROTATIONS = ("rx", "ry", "rz")
ENTANGLERS = ("cx", "cz", "ecr")


def controlled(matrix: np.ndarray) -> np.ndarray:
    """The gate with one more qubit, its first, as the control."""
    return np.kron(np.eye(len(matrix)), np.diag([1, 0])) + np.kron(matrix, np.diag([0, 1]))


FIXED = {
    **PAULIS,
    "h": (PAULIS["x"] + PAULIS["z"]) / np.sqrt(2),
    "s": np.diag([1, 1j]),
    "sdg": np.diag([1, -1j]),
    "sx": np.array([[1 + 1j, 1 - 1j], [1 - 1j, 1 + 1j]]) / 2,
    "t": np.diag([1, np.exp(0.25j * pi)]),
    "tdg": np.diag([1, np.exp(-0.25j * pi)]),
    "cx": controlled(PAULIS["x"]),
    "cz": controlled(PAULIS["z"]),
}
ECR = (np.kron(np.eye(2), PAULIS["x"]) - np.kron(PAULIS["x"], PAULIS["y"])) / np.sqrt(2)
# The standard qelib1.inc lacks these.
_DEFINITIONS = {
    "sx": "gate sx a { h a; s a; h a; }",
    "ecr": "gate ecr a,b { s a; h b; s b; h b; cx a,b; x a; }",
}
_QUBITS = attrgetter("qubits")


class Gate(NamedTuple):
    """A gate on some qubits, control first. Only rotations have an angle."""

    name: str
    qubits: tuple[int, ...]
    angle: float = 0.0

    @property
    def matrix(self) -> np.ndarray:
        """Bit k of a row or a column is `qubits[k]`."""
        if self.name not in ROTATIONS:
            return ECR if self.name == "ecr" else FIXED[self.name]
        return cos(self.angle / 2) * np.eye(2) - 1j * sin(self.angle / 2) * PAULIS[self.name[1]]

    def on(self, *qubits: int) -> "Gate":
        return Gate(self.name, qubits, self.angle)

    def label(self, digits: int | None = None) -> str:
        """The name and any angle, which is exact unless it is cut to `digits` places."""
        if self.name not in ROTATIONS:
            return self.name
        turns = Fraction(self.angle / pi).limit_denominator(16)
        if turns and abs(turns * pi - self.angle) < 1e-14:
            factor = {1: "", -1: "-"}.get(turns.numerator, f"{turns.numerator}*")
            divisor = f"/{turns.denominator}" if turns.denominator > 1 else ""
            return f"{self.name}({factor}pi{divisor})"
        return f"{self.name}({np.format_float_positional(self.angle, digits, trim='0')})"

    def __str__(self) -> str:
        return f"{self.label(4)} {','.join(map(str, self.qubits))}"


@dataclass(frozen=True)
class Circuit:
    """Gates in the order in which they act on |0…0⟩."""

    qubits: int
    gates: tuple[Gate, ...] = ()

    @cached_property
    def layers(self) -> tuple[tuple[Gate, ...], ...]:
        """The gates in layers, each as early as it can be. Equal layers mean the same circuit."""
        clocks = [0] * self.qubits
        layers: list[list[Gate]] = []
        for gate in self.gates:
            first, last = gate.qubits[0], gate.qubits[-1]
            moment = max(clocks[first], clocks[last])
            if moment == len(layers):
                layers.append([])
            layers[moment].append(gate)
            clocks[first] = clocks[last] = moment + 1
        return tuple([tuple(sorted(layer, key=_QUBITS)) for layer in layers])

    @property
    def depth(self) -> int:
        return len(self.layers)

    @cached_property
    def cx(self) -> int:
        """How many two-qubit gates there are."""
        return sum(len(gate.qubits) == 2 for gate in self.gates)

    @cached_property
    def cx_depth(self) -> int:
        """The depth of the two-qubit gates alone."""
        return Circuit(self.qubits, tuple(g for g in self.gates if len(g.qubits) == 2)).depth

    def on(self, sites: Sequence[int], qubits: int) -> "Circuit":
        """The circuit with its qubit k on `sites[k]`, among so many qubits."""
        return Circuit(qubits, tuple(g.on(*(sites[q] for q in g.qubits)) for g in self.gates))

    def qasm(self) -> str:
        """The circuit as an OpenQASM 2 program."""
        lines = ["OPENQASM 2.0;", 'include "qelib1.inc";']
        used = {gate.name for gate in self.gates}
        lines += [definition for name, definition in _DEFINITIONS.items() if name in used]
        lines.append(f"qreg q[{self.qubits}];")
        for gate in self.gates:
            lines.append(f"{gate.label()} {','.join(f'q[{qubit}]' for qubit in gate.qubits)};")
        return "\n".join(lines) + "\n"

    def __str__(self) -> str:
        return "; ".join(map(str, self.gates)) or "no gates"
