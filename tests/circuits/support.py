"""Searches from a line of source, and Qiskit's view of what they find."""

from pathlib import Path

import numpy as np
from qiskit import qasm2
from qiskit.quantum_info import DensityMatrix, Kraus, Pauli, Statevector

import qkanc
from qkanc.api.checking import read_spec
from qkanc.circuits.core.circuit import ENTANGLERS, FIXED, ROTATIONS, Circuit, Gate
from qkanc.circuits.task.problem import resolve

EXAMPLES = Path(__file__).parents[2] / "examples"
PAPER_GATES = "gates = [cx, x, y, z, h, t]"


def source(*settings, before=""):
    return "\n".join([before, "search {", *settings, "}"])


def search(*settings, before="", seed=0):
    return qkanc.search(source=source(*settings, before=before), seed=seed)


def problem_of(*settings):
    return resolve(read_spec(None, source(*settings)).search.value)


def line(qubits):
    return f"coupling = {[[qubit, qubit + 1] for qubit in range(qubits - 1)]}"


def saved(folder, amplitudes):
    np.save(folder / "state.npy", amplitudes)
    return f'target = state("{folder / "state.npy"}")'


def ghz(qubits):
    return np.array([1, *[0] * (2**qubits - 2), 1]) / np.sqrt(2)


def qiskit_state(qasm):
    return Statevector(qasm2.loads(qasm)).data


def qiskit_fidelity(result, amplitudes):
    return abs(np.vdot(amplitudes / np.linalg.norm(amplitudes), qiskit_state(result.qasm))) ** 2


def assert_obeys(result, names, line=False):
    """Qiskit finds only these gates in the file, and the counts that were reported."""
    loaded, ours = qasm2.loads(result.qasm), result.circuit
    assert set(loaded.count_ops()) <= set(names.split())
    counts = len(loaded), loaded.num_nonlocal_gates(), loaded.depth()
    assert counts == (len(ours.gates), ours.cx, ours.depth)
    spans = (np.ptp([loaded.find_bit(q).index for q in step.qubits]) for step in loaded.data)
    assert not line or max(spans) <= 1


def qiskit_density(qasm, flip, depolarising):
    """A bit flip after each one-qubit gate, and depolarising after the others."""
    circuit = qasm2.loads(qasm)
    density = DensityMatrix.from_label("0" * circuit.num_qubits)
    words = [a + b for a in "IXYZ" for b in "IXYZ"]
    mixtures = {
        1: {"I": 1 - flip, "X": flip},
        2: {word: depolarising / 16 + (word == "II") * (1 - depolarising) for word in words},
    }
    for step in circuit.data:
        qubits = [circuit.find_bit(qubit).index for qubit in step.qubits]
        errors = [p**0.5 * Pauli(word).to_matrix() for word, p in mixtures[len(qubits)].items()]
        density = density.evolve(step.operation, qubits).evolve(Kraus(errors), qubits)
    return density.data


def random_circuit(random, qubits, length, names=(*FIXED, *ROTATIONS)):
    gates = []
    for name in random.choice(names, length).tolist():
        places = random.permutation(qubits)[: 1 + (name in ENTANGLERS)].tolist()
        gates.append(Gate(name, tuple(places), random.uniform(-7, 7) * (name in ROTATIONS)))
    return Circuit(qubits, tuple(gates))
