from itertools import product

import numpy as np
import pytest

import qkanc
from qkanc import InputError
from qkanc.circuits.core.circuit import Circuit
from qkanc.circuits.single_gates.game import Builders
from tests.circuits.support import (
    EXAMPLES,
    PAPER_GATES,
    assert_obeys,
    ghz,
    problem_of,
    qiskit_density,
    qiskit_fidelity,
    qiskit_state,
    random_circuit,
    saved,
    search,
)


@pytest.mark.parametrize(("qubits", "rate", "shortest"), [(2, 0.99, 2), (3, 0.98, 12)])
def test_ddqn_learns_the_shortest_circuit(qubits, rate, shortest):
    result = search(
        f"target = ghz({qubits}); max_gates = {6 * qubits - 6}; agent = ddqn()", PAPER_GATES
    )
    assert result.learning.success_rate >= rate
    assert len(result.learning.greedy.circuit.gates) == qubits
    assert (result.method, len(result.shortest)) == ("Q-learning", shortest)
    assert qiskit_fidelity(result, ghz(qubits)) == pytest.approx(1)


@pytest.mark.parametrize(("flip", "mixing", "best"), [(0.1, 0.01, 0.9925), (0.3, 0.2, 0.85)])
def test_noisy_bell_reaches_the_best_fidelity(flip, mixing, best):
    result = search(f"target = bell; noise = bitflip({flip}) + depolarizing({mixing})", PAPER_GATES)
    assert result.reached
    assert result.fidelity == pytest.approx(best)
    assert ghz(2) @ qiskit_density(result.qasm, flip, mixing) @ ghz(2) == pytest.approx(best)


def test_noise_that_favours_doing_nothing_is_pointed_out():
    result = search("target = bell; noise = depolarizing(0.9); agent = exhaustive")
    assert (result.reached, result.fidelity) == (True, pytest.approx(0.325))
    assert "0 two-qubit gates has fidelity 0.5" in result.notes[0]


def test_the_papers_agent_learns():
    result = search(
        "target = bell; max_gates = 6; fidelity = 0.98",
        PAPER_GATES,
        """agent = ddqn(kan_bell, episodes = 500, observation = circuit, reward = fidelity,
            stop = false, environments = 1, batch = 64, grid_updates = true,
            final_discount = 0.005, epsilon_decay = 0.998, beam = 0)""",
        before="import std.agents",
    )
    first, *_, last = result.learning.curve("success", 4)
    assert first < 0.5 < last


@pytest.mark.parametrize(
    ("example", "agent", "noise"),
    [
        ("bell", "paper_bell(episodes = 150)", (0, 0)),
        ("ghz", "paper_ghz(episodes = 80)", (0, 0)),
        ("noisy_bell_low", "paper_bell(mlp_deep(), 120)", (0.1, 0.01)),
        ("noisy_bell_high", "paper_noisy(episodes = 175)", (0.3, 0.2)),
    ],
)
def test_qiskit_agrees_on_the_circuits_of_the_papers_agents(example, agent, noise):
    text = (EXAMPLES / f"{example}.qkan").read_text().replace("agent = ddqn()", f"agent = {agent}")
    result = qkanc.search(source=text)
    assert result.reached
    assert result.learning.updates
    assert_obeys(result, "cx x y z h t")
    state = ghz(result.circuit.qubits)
    for found in (*result.successful[:5], result.learning.greedy):
        qasm = found.circuit.qasm()
        assert state @ qiskit_density(qasm, *noise) @ state == pytest.approx(found.fidelity)
        assert found.reached == (abs(state @ qiskit_state(qasm)) ** 2 >= 0.98)


def test_the_papers_tensor_has_a_cell_for_each_gate_at_its_moment():
    problem = problem_of("target = ghz(3); max_gates = 12", PAPER_GATES)
    number = {str(gate): index for index, gate in enumerate(problem.actions)}
    board = Builders(problem, 1, 12)
    for gate in "h 0", "t 2", "cx 0,1", "x 2":
        board.place(np.array([number[gate]]))
    moments, _, qubits = np.unravel_index(board.codes[0, :4] // 2, (12, 3 + 5, 3))
    assert (moments.tolist(), qubits.tolist()) == ([0, 0, 1, 1], [0, 2, 0, 2])
    assert set(np.flatnonzero(~board.legal()[0])) == {number["cx 0,1"], number["x 2"]}


@pytest.mark.parametrize("seed", range(4))
def test_exhaustive_search_agrees_with_brute_force(tmp_path, seed):
    random = np.random.default_rng(seed)
    state = qiskit_state(random_circuit(random, 2, 5, ["h", "h", "t", "cx"]).qasm())
    settings = saved(tmp_path, state), "gates = [cx, h, t]; max_gates = 5; agent = exhaustive"
    actions = problem_of(*settings).actions
    matrices = [
        np.kron(*[gate.matrix, np.eye(2)][:: 2 * gate.qubits[0] - 1])
        if gate.name != "cx"
        else np.eye(4)[[0, 3, 2, 1] if gate.qubits == (0, 1) else [0, 1, 3, 2]]
        for gate in actions
    ]
    states, reached = np.eye(4)[:1], []
    for length in range(6):
        for index in np.flatnonzero(abs(states @ state.conj()) > 1 - 1e-9):
            path = np.unravel_index(index, (len(actions),) * length) if length else ()
            reached.append((Circuit(2, tuple(actions[a] for a in path)).cx, length))
        states = np.array([matrix @ each for each, matrix in product(states, matrices)])
    result = search(*settings)
    assert (result.circuit.cx, len(result.circuit.gates)) == min(reached)
    assert qiskit_fidelity(result, state) == pytest.approx(1)


def test_exhaustive_search_lists_the_shortest_and_owns_up_to_its_limit():
    result = search("target = ghz(3); agent = exhaustive", PAPER_GATES)
    assert (result.method, len(result.shortest), result.episodes) == ("exhaustive search", 12, 0)
    cut_short = search("target = ghz(5); agent = exhaustive(states = 100)", PAPER_GATES)
    assert not cut_short.reached
    assert "limit of 100 states" in cut_short.notes[0]
    with pytest.raises(InputError, match="cannot try every angle"):
        search("target = w(3); agent = exhaustive")


@pytest.mark.parametrize("observation", ["amplitudes", "circuit"])
def test_the_beam_finishes_what_learning_began(observation):
    agent = f"agent = ddqn(mlp(8), episodes = 32, moves = gates, observation = {observation})"
    result = search("target = ghz(4)", PAPER_GATES, agent)
    assert (result.method, len(result.circuit.gates)) == ("Q-guided beam", 4)


def test_a_target_out_of_the_gates_reach_is_approximated():
    result = search("target = state([3, 4]); gates = [h, t]; fidelity = 0.999; effort = 0.02")
    assert result.reached
    assert qiskit_fidelity(result, np.array([3, 4])) == pytest.approx(result.fidelity)


def test_one_seed_gives_one_run():
    settings = "target = bell; agent = ddqn(episodes = 300)"
    first, again, other = (search(settings, seed=seed).learning for seed in (5, 5, 6))
    assert first.episodes == again.episodes != other.episodes
    np.testing.assert_array_equal(first.network.parameters, again.network.parameters)
