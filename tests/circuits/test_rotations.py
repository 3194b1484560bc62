import numpy as np
import pytest
from qiskit import qasm2
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import SparsePauliOp, Statevector, random_statevector

import qkanc
from qkanc.circuits.core.circuit import Circuit
from qkanc.circuits.rotations.angles import Fitter
from qkanc.circuits.task.bounds import Bounds
from tests.circuits.support import (
    EXAMPLES,
    line,
    problem_of,
    qiskit_density,
    qiskit_fidelity,
    qiskit_state,
    random_circuit,
    saved,
    search,
)

W = np.array([0, 1, 1, 0, 1, 0, 0, 0])


def test_a_fit_reports_the_error_that_qiskit_finds(tmp_path):
    state = random_statevector(8, seed=1).data
    circuit = random_circuit(np.random.default_rng(0), 3, 30)
    fit = Fitter(problem_of(saved(tmp_path, state)).target)(circuit.gates)

    def error(gates):
        return 1 - abs(np.vdot(state, qiskit_state(Circuit(3, tuple(gates)).qasm()))) ** 2

    assert fit.error == pytest.approx(error(fit.gates), abs=1e-12)
    assert fit.error < error(circuit.gates)


@pytest.mark.parametrize("gates", ["cx, ry", "cx, rx, ry, rz", "cz, rx, rz", "cx, rz, sx, x"])
def test_w_takes_three_two_qubit_gates(gates):
    result = search(f"target = w(3); gates = [{gates}]; effort = 0.05", line(3))
    assert result.circuit.cx == 3
    assert qiskit_fidelity(result, W) > 1 - 1e-10


def test_the_agent_can_choose_the_gates_around_which_angles_are_fitted():
    result = search("target = w(3); fidelity = 0.9999; agent = ddqn(beam = 0)")
    assert (result.method, result.circuit.cx) == ("Q-learning", 3)
    assert result.learning.success_rate > 0.9
    assert qiskit_fidelity(result, W) > 0.9999


def test_hydrogen_to_chemical_accuracy():
    result = qkanc.search(EXAMPLES / "h2.qkan")
    lines = [each.split() for each in (EXAMPLES / "h2.txt").read_text().splitlines()[2:]]
    hamiltonian = SparsePauliOp.from_list([(string, float(weight)) for weight, string in lines])
    energy = Statevector(qiskit_state(result.qasm)).expectation_value(hamiltonian).real
    assert energy == pytest.approx(result.energy, abs=1e-10)
    assert energy == pytest.approx(-1.1373, abs=0.0016)
    assert (result.circuit.cx, result.circuit.depth) == (3, 3)


@pytest.mark.parametrize(("qubits", "most"), [(1, 0), (2, 1), (3, 3), (4, 8)])
def test_arbitrary_amplitudes(tmp_path, qubits, most):
    state = random_statevector(2**qubits, seed=qubits).data
    result = search(saved(tmp_path, state), "effort = 0.03")
    assert result.circuit.cx <= most
    assert qiskit_fidelity(result, state) > 1 - 1e-10


def test_a_given_circuit_is_rewritten_and_never_gains_two_qubit_gates(tmp_path):
    circuit = efficient_su2(6, reps=2)
    circuit.assign_parameters(np.random.default_rng(0).uniform(0, 6, 36), inplace=True)
    circuit.cp(0.4, 1, 4)
    qasm2.dump(circuit, tmp_path / "c.qasm")
    result = search(f'target = qasm("{tmp_path / "c.qasm"}"); gates = [cz, rx, rz]; effort = 0.01')
    assert result.circuit.cx <= 12
    assert qiskit_fidelity(result, Statevector(circuit).data) > 1 - 1e-10


def test_too_few_gates_leave_the_nearest_circuit():
    result = search("target = w(3); max_gates = 5; effort = 0.05")
    assert not result.reached
    assert len(result.circuit.gates) <= 5
    assert 0.6 < result.fidelity == pytest.approx(qiskit_fidelity(result, W))


def test_under_noise_a_low_bar_does_not_stop_the_search_early():
    result = search("target = w(3); fidelity = 0.6; noise = depolarizing(0.001); effort = 0.03")
    assert W @ qiskit_density(result.qasm, 0, 0.001) @ W / 3 == pytest.approx(result.fidelity)
    assert result.fidelity > 0.99


def test_the_cheapest_of_many_ground_states_is_found(tmp_path):
    (tmp_path / "h.txt").write_text("-1 XXXX")
    result = search(f'target = ground("{tmp_path / "h.txt"}"); gates = [cx, ry]; effort = 0.03')
    assert (result.circuit.cx, result.energy) == (0, pytest.approx(-1))


def test_bounds_count_the_entangled_parts(tmp_path):
    assert Bounds(problem_of(saved(tmp_path, np.kron(W, [1, 0, 0, 1])))).fewest == 3
    assert Bounds(problem_of("target = w(3); fidelity = 0.3")).fewest == 0
