"""The matrices of the gates that Qiskit's OpenQASM 2 files use without defining them."""

from collections.abc import Callable
from math import pi
from typing import NamedTuple

import numpy as np

from qkanc.circuits.core.circuit import FIXED, ROTATIONS, Gate, controlled


class Standard(NamedTuple):
    """A standard gate: how many angles and qubits it takes, and its matrix at given angles."""

    angles: int
    qubits: int
    matrix: Callable[..., np.ndarray]


def _fixed(matrix: np.ndarray) -> Standard:
    return Standard(0, len(matrix).bit_length() - 1, lambda: matrix)


def _rotation(name: str) -> Standard:
    return Standard(1, 1, lambda angle: Gate(name, (0,), angle).matrix)


def _pair_rotation(axis: str) -> Standard:
    pauli = np.kron(FIXED[axis], FIXED[axis])
    return Standard(1, 2, lambda a: np.cos(a / 2) * np.eye(4) - 1j * np.sin(a / 2) * pauli)


def _controlled(gate: Standard, controls: int = 1) -> Standard:
    inner = gate if controls == 1 else _controlled(gate, controls - 1)
    return Standard(gate.angles, inner.qubits + 1, lambda *a: controlled(inner.matrix(*a)))


def _phase(angle: float) -> np.ndarray:
    return np.diag([1, np.exp(1j * angle)])


def _general(theta: float, phi: float, lam: float, gamma: float = 0) -> np.ndarray:
    return np.exp(1j * gamma) * _phase(phi) @ Gate("ry", (0,), theta).matrix @ _phase(lam)


def _library() -> dict[str, Standard]:
    gates = {name: _fixed(matrix) for name, matrix in FIXED.items()}
    gates |= {name: _rotation(name) for name in ROTATIONS}
    gates |= dict.fromkeys(("U", "u", "u3"), Standard(3, 1, _general))
    gates |= dict.fromkeys(("p", "u1"), Standard(1, 1, _phase))
    gates |= dict.fromkeys(("u0", "delay"), Standard(1, 1, lambda _: np.eye(2)))
    gates |= {
        "CX": gates["cx"],
        "id": _fixed(np.eye(2)),
        "u2": Standard(2, 1, lambda phi, lam: _general(pi / 2, phi, lam)),
        "sxdg": _fixed(FIXED["sx"].conj()),
        "swap": _fixed(np.eye(4)[[0, 2, 1, 3]]),
        "rxx": _pair_rotation("x"),
        "rzz": _pair_rotation("z"),
        "cu": _controlled(Standard(4, 1, _general)),
        "ccx": _controlled(gates["x"], 2),
        "c3x": _controlled(gates["x"], 3),
        "c4x": _controlled(gates["x"], 4),
        "c3sqrtx": _controlled(gates["sx"], 3),
    }
    for name in ("y", "h", "sx", "rx", "ry", "rz", "p", "u1", "u3", "swap"):
        gates["c" + name] = _controlled(gates[name])
    gates["rccx"] = _fixed(np.diag([1, 1, 1, -1j, 1, -1, 1, 1j]) @ gates["ccx"].matrix())
    return gates


LIBRARY = _library()


class Operation(NamedTuple):
    """One use of a gate in the library."""

    name: str
    angles: tuple[float, ...]
    qubits: tuple[int, ...]

    @property
    def matrix(self) -> np.ndarray:
        return LIBRARY[self.name].matrix(*self.angles)
