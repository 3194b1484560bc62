from math import pi

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2
from qiskit.quantum_info import DensityMatrix, Kraus, Statevector

from qkanc.circuits.core.circuit import Circuit, Gate
from qkanc.circuits.core.drawing import draw
from qkanc.circuits.core.noise import Noise
from qkanc.circuits.core.simulator import Operators, density_matrix, state_vector, unitary
from qkanc.circuits.vocabulary import BitFlip, Depolarizing, PhaseFlip
from tests.circuits.support import qiskit_density, qiskit_state, random_circuit


@pytest.mark.parametrize("seed", range(10))
def test_state_vectors_agree_with_qiskit(seed):
    circuit = random_circuit(np.random.default_rng(seed), 2 + seed % 5, 60)
    np.testing.assert_allclose(
        *(np.outer(s, s.conj()) for s in (state_vector(circuit), qiskit_state(circuit.qasm()))),
        atol=1e-12,
        rtol=0,
    )
    assert circuit.depth == qasm2.loads(circuit.qasm(), strict=True).depth()
    assert len(QuantumCircuit.from_qasm_str(circuit.qasm())) == 60


@pytest.mark.parametrize("seed", range(6))
def test_noisy_density_matrices_agree_with_qiskit(seed):
    random = np.random.default_rng(seed)
    circuit, (flip, mixing) = random_circuit(random, 2 + seed % 3, 20), random.uniform(0, 0.1, 2)
    ours = density_matrix(circuit, Noise((BitFlip(flip), Depolarizing(mixing))))
    theirs = qiskit_density(circuit.qasm(), flip, mixing)
    np.testing.assert_allclose(ours, theirs, atol=1e-12, rtol=0)


def test_channels_follow_only_their_own_gates_and_qubits():
    circuit = Circuit(2, (Gate("h", (0,)), Gate("h", (1,)), Gate("t", (1,))))
    ours = density_matrix(circuit, Noise((PhaseFlip(0.2, gates=("h",), qubits=(1,)),)))
    flip = Kraus([0.8**0.5 * np.eye(2), 0.2**0.5 * np.diag([1, -1])])
    theirs = DensityMatrix(qiskit_state(circuit.qasm())).evolve(flip, [1])
    np.testing.assert_allclose(ours, theirs.data, atol=1e-12)


def test_each_state_of_a_batch_gets_its_own_gate():
    random = np.random.default_rng(0)
    gates = random_circuit(random, 3, 12).gates
    states = random.normal(size=(5, 16)).view(complex)
    rows, choices = random.integers(5, size=30), random.integers(12, size=30)
    results = Operators(map(unitary, gates)).apply(states, choices, rows)
    for result, row, choice in zip(results, rows, choices, strict=True):
        expected = Statevector(states[row]).evolve(gates[choice].matrix, list(gates[choice].qubits))
        np.testing.assert_allclose(result, expected.data, atol=1e-12)


@pytest.mark.parametrize("angle", [pi, -pi / 2, 3 * pi / 4, 1e-9, 0.0, -2.5])
def test_angles_survive_the_qasm(angle):
    text = Circuit(1, (Gate("ry", (0,), angle),)).qasm()
    assert qasm2.loads(text, strict=True).data[0].params[0] == pytest.approx(angle, abs=1e-15)


def test_the_drawing_keeps_crossing_gates_apart_and_folds():
    circuit = Circuit(3, (Gate("h", (1,)), Gate("cx", (2, 0)), Gate("cz", (0, 1))))
    assert draw(circuit).split("\n") == [
        "q0 ─────⊕──●──",
        "        │  │",
        "q1 ──H──┼──●──",
        "        │",
        "q2 ─────●─────",
    ]
    folded = draw(Circuit(1, (Gate("h", (0,)),) * 30), width=40)
    assert max(map(len, folded.split("\n"))) <= 40
    assert folded.count("H") == 30
