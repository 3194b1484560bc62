import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2
from qiskit.quantum_info import Operator, Statevector, random_statevector, random_unitary

from qkanc.circuits.core.circuit import Circuit, Gate
from qkanc.circuits.core.qelib import LIBRARY
from qkanc.circuits.synthesis.dictionary import spellings
from qkanc.circuits.synthesis.drafts import REWRITTEN, drafts
from qkanc.circuits.synthesis.spelling import with_rotations, with_whole_turns
from tests.circuits.support import (
    assert_obeys,
    line,
    problem_of,
    qiskit_fidelity,
    qiskit_state,
    saved,
    search,
)

CLIFFORD_T = "gates = [cx, h, s, t]"
RING = "coupling = [[0, 1], [1, 2], [2, 3], [3, 4], [4, 0]]"
STAR = "coupling = [[2, 0], [2, 1], [2, 3], [2, 4]]"


def written(folder, circuit):
    qasm2.dump(circuit, folder / "given.qasm")
    return f'target = qasm("{folder / "given.qasm"}")'


def assert_prepares(problem, gates, state):
    circuit = Circuit(problem.qubits, tuple(gates))
    assert problem.permits(circuit)
    assert abs(np.vdot(state, qiskit_state(circuit.qasm()))) == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("name", sorted(set(LIBRARY) - {"delay"}))
def test_every_library_gate_is_rewritten(tmp_path, name):
    gate, random = LIBRARY[name], np.random.default_rng(0)
    angles = ",".join(map(str, [1, 0.7, -1.9, 2.3][: gate.angles]))
    wires = ",".join(f"q[{k}]" for k in random.permutation(5)[: gate.qubits])
    opening = "".join(f"u3({1 + k / 3},{k},1) q[{k}];" for k in range(5))
    text = f'OPENQASM 2.0; include "qelib1.inc"; qreg q[5]; {opening} {name}({angles}) {wires};'
    circuit = QuantumCircuit.from_qasm_str(text)
    (tmp_path / "given.qasm").write_text(text)
    problem = problem_of(f'target = qasm("{tmp_path / "given.qasm"}"); gates = [cx, ry, rz]')
    steps = next(each.steps for each in drafts(problem) if each.method == REWRITTEN)
    assert_prepares(problem, with_rotations(problem, steps), Statevector(circuit).data)


@pytest.mark.parametrize(
    ("gates", "coupling"),
    [
        ("cx, ry, rz", ""),
        ("cx, rx, ry, rz", line(5)),
        ("cz, rx, ry", RING),
        ("cz, rx, rz", STAR),
        ("cx, rz, sx", line(5)),
        ("cz, rx, h", ""),
        ("cx, rx, s", ""),
        ("cx, ry, t", ""),
    ],
)
@pytest.mark.parametrize("kept", [32, 5])
def test_any_state_is_worked_out_in_any_gates_on_any_coupling(tmp_path, gates, coupling, kept):
    random = np.random.default_rng(kept)
    state = random_statevector(32, seed=1).data * (random.permutation(32) < kept)
    problem = problem_of(saved(tmp_path, state), f"gates = [{gates}]", coupling)
    ((steps, _),) = drafts(problem)
    for spelling in with_rotations, with_whole_turns:
        assert_prepares(problem, spelling(problem, steps), state / np.linalg.norm(state))
    assert sum(len(step.qubits) == 2 for step in steps) <= (70 if coupling else 26)


def test_a_state_too_large_to_fit_is_still_reached(tmp_path):
    state = random_statevector(2**9, seed=0).data
    result = search(saved(tmp_path, state), "effort = 0.01")
    assert result.circuit.cx <= 2**9 - 9 - 1
    assert qiskit_fidelity(result, state) > 1 - 1e-10


def test_a_large_w_state_takes_two_cx_for_each_qubit():
    result = search("target = w(10); gates = [cx, ry]; effort = 0.01", line(10))
    assert result.circuit.cx <= 2 * 10 - 3
    assert_obeys(result, "cx ry", line=True)
    assert qiskit_fidelity(result, np.bitwise_count(np.arange(2**10)) == 1) > 1 - 1e-10


def test_a_run_on_one_pair_takes_at_most_three_cx(tmp_path):
    circuit = QuantumCircuit(9)
    for qubit in range(9):
        circuit.u(1 + qubit / 5, qubit, 0, qubit)
    for qubit in [*range(0, 8, 2), *range(1, 8, 2)] * 2:
        for gate in circuit.rxx, circuit.ryy, circuit.rzz:
            gate(0.4, qubit, qubit + 1)
    result = search(written(tmp_path, circuit), line(9), "effort = 0.01")
    assert result.circuit.cx <= 3 * 16
    assert qiskit_fidelity(result, Statevector(circuit).data) > 1 - 1e-10


def test_a_given_circuit_is_rewritten_in_other_fixed_gates_and_routed(tmp_path):
    circuit = QuantumCircuit(5)
    circuit.h(range(5))
    for qubit in range(3):
        circuit.ccx(qubit, 4, (qubit + 2) % 4)
        circuit.tdg(qubit)
        circuit.ch(qubit, qubit + 1)
        circuit.swap(qubit, 4)
    result = search(written(tmp_path, circuit), CLIFFORD_T, line(5), "effort = 0.01")
    assert_obeys(result, "cx h s t", line=True)
    assert qiskit_fidelity(result, Statevector(circuit).data) > 1 - 1e-10


def test_words_come_ever_nearer_to_a_matrix():
    matrix = random_unitary(2, seed=0).data
    found = spellings(problem_of("target = bell", CLIFFORD_T).singles, matrix)
    for word, error in found:
        theirs = Operator(qasm2.loads(Circuit(1, word).qasm())).data
        assert error == pytest.approx(1 - abs(np.vdot(matrix, theirs) / 2) ** 2, abs=1e-9)
    assert found[-1].error < 1e-5
    assert spellings((Gate("t", (0,)),), np.diag([1, -1j]))[-1].word == (Gate("t", (0,)),) * 6


def test_fixed_gates_approximate_what_rotations_reach():
    result = search("target = w(3); fidelity = 0.9999; effort = 0.03", CLIFFORD_T)
    assert_obeys(result, "cx h s t")
    assert result.circuit.cx == 3
    assert qiskit_fidelity(result, np.bitwise_count(np.arange(8)) == 1) >= 0.9999
