"""Noise channels that follow gates, as matrices on density matrices."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np

from qkanc.circuits.core.circuit import PAULIS, Gate
from qkanc.circuits.vocabulary import BitFlip, Depolarizing, NoiseChannel

_MATRICES = {"i": np.eye(2), **PAULIS}


def conjugation(matrix: np.ndarray) -> np.ndarray:
    """ρ → MρM†, for ρ flattened with its row in the low bits."""
    return np.kron(matrix.conj(), matrix)


def _pauli_mixture(channel: NoiseChannel, width: int) -> dict[tuple[str, ...], float]:
    """The probability of each Pauli error on a gate's qubits."""
    p = channel.probability
    if isinstance(channel, Depolarizing):
        mixture = dict.fromkeys(product("ixyz", repeat=width), p / 4**width)
        mixture[("i",) * width] += 1 - p
        return mixture
    flips = product("ix" if isinstance(channel, BitFlip) else "iz", repeat=width)
    return {word: (1 - p) ** word.count("i") * p ** (width - word.count("i")) for word in flips}


@dataclass(frozen=True)
class Noise:
    """Channels, in the order in which they act. It is false when there are none."""

    channels: Sequence[NoiseChannel] = ()

    def __bool__(self) -> bool:
        return bool(self.channels)

    def after(self, gate: Gate) -> list[NoiseChannel]:
        return [
            channel
            for channel in self.channels
            if (
                len(gate.qubits) == channel.default_width
                if channel.gates is None
                else gate.name in channel.gates
            )
            and (channel.qubits is None or set(gate.qubits) <= set(channel.qubits))
        ]

    def hazard(self, gate: Gate) -> float:
        """The expected number of Pauli errors after the gate."""
        width = len(gate.qubits)
        return sum(1 - _pauli_mixture(each, width)[("i",) * width] for each in self.after(gate))

    def superoperator(self, gate: Gate) -> np.ndarray:
        """The gate and then its noise, on the density matrix of the gate's qubits."""
        total = conjugation(gate.matrix)
        for channel in self.after(gate):
            errors = (
                share * conjugation(reduce(np.kron, [_MATRICES[letter] for letter in word]))
                for word, share in _pauli_mixture(channel, len(gate.qubits)).items()
            )
            total = sum(errors) @ total
        return total
