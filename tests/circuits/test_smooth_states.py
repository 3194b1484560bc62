"""Smooth amplitudes and ground states, which are near simpler states."""

import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp, Statevector

from qkanc.circuits.rotations.truncation import cores, truncated
from tests.circuits.support import line, problem_of, qiskit_fidelity, qiskit_state, saved, search


def bell_curve(qubits):
    return np.exp(-(np.linspace(-4, 4, 2**qubits) ** 2) / 4)


def test_more_pairs_never_cost_more_gates(tmp_path):
    settings = saved(tmp_path, bell_curve(10)), "fidelity = 0.998; effort = 0.05"
    free, lined = search(*settings), search(*settings, line(10))
    assert free.circuit.cx <= lined.circuit.cx <= 8
    assert min(qiskit_fidelity(each, bell_curve(10)) for each in (free, lined)) >= 0.998


def test_a_bell_curve_on_twelve_qubits_takes_four_gates(tmp_path):
    result = search(saved(tmp_path, bell_curve(12)), "fidelity = 0.99; effort = 0.2")
    assert result.circuit.cx <= 4 and qiskit_fidelity(result, bell_curve(12)) >= 0.99


def test_a_tolerance_buys_gates(real_tables):
    if not (path := real_tables.parent / "suites" / "circuits" / "lih10.txt").exists():
        pytest.skip("there is no Hamiltonian of LiH beside the tables")
    result = search(f'target = ground("{path}"); tolerance = 0.0016; effort = 0.05')
    terms = [each.split() for each in path.read_text().splitlines()]
    hamiltonian = SparsePauliOp.from_list([(string, float(weight)) for weight, string in terms])
    lowest = np.linalg.eigvalsh(hamiltonian.to_matrix().real)[0]
    energy = Statevector(qiskit_state(result.qasm)).expectation_value(hamiltonian).real
    assert 1e-4 < energy - lowest <= 0.0016 and result.circuit.cx <= 20


def test_a_truncated_state_has_small_bonds_and_loses_only_their_tails():
    state = np.random.default_rng(0).normal(size=256) * 0.02 + bell_curve(8) * 1j
    state /= np.linalg.norm(state)
    near, bond = truncated(state, 2, 0.0)
    cuts = [(2**left, -1) for left in range(1, 8)]
    tails = [(np.linalg.svd(state.reshape(cut), compute_uv=False)[2:] ** 2).sum() for cut in cuts]
    assert bond == max(np.linalg.matrix_rank(near.reshape(cut), 1e-10) for cut in cuts) == 2
    assert max(tails) <= 1 - abs(np.vdot(near, state)) ** 2 <= sum(tails)


def test_a_qubit_that_others_are_coupled_through_stays_in_the_core(tmp_path):
    pair, idle = np.array([1, 0, 0, 2]), np.array([3, 4j])
    target = saved(tmp_path, np.kron(np.kron(idle, pair), np.kron(idle, pair)))
    assert [core.kept for core in cores(problem_of(target))] == [[0, 1, 3, 4]]
    assert [core.kept for core in cores(problem_of(target, line(6)))] == [[0, 1, 2, 3, 4]]
    assert search(target, "effort = 0.02").circuit.cx == 2


def test_a_search_says_when_its_budget_ran_out(tmp_path):
    amplitudes = np.random.default_rng(0).normal(size=32)
    assert "used up its budget" in search(saved(tmp_path, amplitudes), "effort = 0.01").notes[0]
    assert not search("target = w(3)", "effort = 0.2").notes
