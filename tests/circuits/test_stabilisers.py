import numpy as np
import pytest
from qiskit import qasm2
from qiskit.quantum_info import Statevector, entropy, partial_trace, random_clifford

from qkanc.circuits.core.circuit import Circuit
from qkanc.circuits.core.tableau import tableau_of
from qkanc.circuits.stabilisers.clifford import Cliffords
from qkanc.circuits.stabilisers.untangling import Untangler
from tests.circuits.support import (
    PAPER_GATES,
    assert_obeys,
    ghz,
    line,
    problem_of,
    qiskit_fidelity,
    qiskit_state,
    random_circuit,
    saved,
    search,
)


def random_stabiliser(qubits, seed):
    return Statevector(random_clifford(qubits, seed=seed).to_circuit()).data


def test_only_stabiliser_states_have_a_tableau():
    assert tableau_of(np.array([0, 1, 1, 0, 1, 0, 0, 0]) / 3**0.5) is None
    assert tableau_of(np.array([1, 0, 0, np.exp(0.001j)]) / 2**0.5) is None
    assert tableau_of(np.array([1, 0, 0, 1j]) / 2**0.5) is not None


@pytest.mark.parametrize("seed", range(3))
def test_entropies_after_a_move_agree_with_qiskit(tmp_path, seed):
    state, random = random_stabiliser(5, seed + 1), np.random.default_rng(seed)
    rules = Untangler(Cliffords(problem_of(saved(tmp_path, state), "gates = [cx, cz, h, s]")))
    outlook = rules.outlook(rules.target[None])
    for _ in range(4):
        pair, move = random.integers(10), random.integers(len(rules.cliffords.moves))
        gates = rules.cliffords.moves[move].on(rules.problem.pairs[pair])
        before = Statevector(state).evolve(qasm2.loads(Circuit(5, tuple(gates)).qasm()).inverse())
        sides = ([q for q in range(5) if not cut >> q & 1] for cut in rules.cuts)
        outcome = outlook.outcomes[0, pair * rules.kinds + rules.cliffords.kinds[move]]
        expected = [entropy(partial_trace(before, side)) for side in sides]
        np.testing.assert_allclose(outlook.entropies[outcome], expected, atol=1e-9)


@pytest.mark.parametrize("seed", [0, 1, 4, 7])
def test_four_qubits_on_a_line_take_as_few_cx_as_exhaustive_search(tmp_path, seed):
    state = random_stabiliser(4, seed)
    settings = saved(tmp_path, state), line(4), "gates = [cx, h, s]"
    learned = search(*settings, "agent = ddqn(episodes = 400)")
    assert learned.circuit.cx == search(*settings, "agent = exhaustive").circuit.cx
    assert all(np.ptp(gate.qubits) <= 1 for gate in learned.circuit.gates)
    assert qiskit_fidelity(learned, state) == pytest.approx(1)


def test_plain_search_is_as_short_as_a_trained_beam_on_a_line_of_eight(tmp_path):
    state = random_stabiliser(8, 1001)
    result = search(saved(tmp_path, state), line(8))
    assert (result.circuit.cx, result.episodes) == (13, 0)  # as `agent = ddqn()`, in seconds
    assert qiskit_fidelity(result, state) == pytest.approx(1)


def test_ghz_has_the_fewest_gates_and_the_least_depth():
    result = search("target = ghz(6); agent = ddqn(episodes = 300)", PAPER_GATES)
    assert (len(result.circuit.gates), result.circuit.cx, result.circuit.depth) == (6, 5, 4)
    assert qiskit_fidelity(result, ghz(6)) == pytest.approx(1)


@pytest.mark.parametrize("gates", ["cz, h, s", "cx, rz, sx", "cz, rx, ry", "cx, h, t"])
def test_other_gate_sets(tmp_path, gates):
    state = random_stabiliser(4, 2)
    result = search(saved(tmp_path, state), f"gates = [{gates}]; effort = 0.2")
    assert {gate.name for gate in result.circuit.gates} <= set(gates.split(", "))
    assert qiskit_fidelity(result, state) == pytest.approx(1)


def test_learning_makes_a_narrow_beam_better(tmp_path):
    settings = saved(tmp_path, random_stabiliser(6, 1)), line(6)
    trained, untrained = (
        search(*settings, f"agent = ddqn(episodes = {episodes}, beam = 2)")
        for episodes in (1500, 0)
    )
    assert trained.reached
    assert trained.best.rank[:3] < untrained.best.rank[:3]


def test_a_long_line_is_untangled_however_little_was_learned(tmp_path):
    circuit = random_circuit(np.random.default_rng(0), 12, 600, ["cx", "h", "s"])
    state = qiskit_state(circuit.qasm())
    result = search(saved(tmp_path, state), line(12), "effort = 0.03")
    assert result.method in ("entropy-guided beam", "KAN-guided beam")
    assert_obeys(result, "cx h s sdg x y z", line=True)
    assert qiskit_fidelity(result, state) == pytest.approx(1)


def test_a_noisy_pair_is_avoided():
    noise = "noise = depolarizing(0.01) + depolarizing(0.3, qubits = [0, 1])"
    result = search("target = ghz(4); effort = 0.3", noise)
    assert result.reached
    assert all(set(gate.qubits) != {0, 1} for gate in result.circuit.gates)
