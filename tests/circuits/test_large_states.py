"""Stabiliser targets with no state vector, and device maps. stim and Qiskit check the circuits."""

import json

import numpy as np
import pytest
import stim
from qiskit import QuantumCircuit, qasm2
from qiskit.circuit.random import random_clifford_circuit
from qiskit.quantum_info import (
    PauliList,
    SparsePauliOp,
    StabilizerState,
    Statevector,
    random_clifford,
)
from qiskit.transpiler import CouplingMap

import qkanc
from benchmarks.codes import css_zero, cyclic, disguised, hamming, toric
from qkanc import InputError
from qkanc.api.checking import read_spec
from qkanc.circuits import agents
from qkanc.circuits.single_gates.meeting import exhaust
from qkanc.circuits.stabilisers.css import css_axes
from qkanc.circuits.stabilisers.elimination import eliminated
from qkanc.circuits.stabilisers.given import route_of
from qkanc.circuits.stabilisers.map_beam import MapBeam
from qkanc.circuits.stabilisers.rewiring import Rewiring
from qkanc.circuits.stabilisers.routes import lone_pauli, moved, packed, syndromes_of
from qkanc.circuits.stabilisers.scoring import Scorer, sweeps_over
from qkanc.circuits.stabilisers.sweeps import SIGNS
from qkanc.circuits.task.interchange import qiskit_circuit, target_from
from qkanc.circuits.task.problem import resolve
from qkanc.circuits.vocabulary import GridMap, HeavyHex
from tests.circuits.support import problem_of, qiskit_state, search, source


def random_generators(qubits, seed=0):
    return [each[0] + each[:0:-1] for each in random_clifford(qubits, seed).to_labels(mode="S")]


def ghz_generators(qubits):
    return ["X" * qubits, *("I" * k + "ZZ" + "I" * (qubits - 2 - k) for k in range(qubits - 1))]


def target(generators):
    return f"target = stabilisers({json.dumps(generators)})"


def assert_prepares(result, generators, pairs=None):
    """In Qiskit, the file's state has these stabilisers, and |0⟩ on the spare qubits."""
    loaded = qasm2.loads(result.qasm)
    labels = StabilizerState(loaded).clifford.to_labels(mode="S")
    simulator = stim.TableauSimulator()
    simulator.set_state_from_stabilizers([stim.PauliString(s[0] + s[:0:-1]) for s in labels])
    for written in map(stim.PauliString, generators):
        placed = stim.PauliString(loaded.num_qubits) * written.sign
        for qubit, site in enumerate(result.layout):
            placed[site] = written[qubit]
        assert simulator.peek_observable_expectation(placed) == 1
    assert all(simulator.peek_z(q) == 1 for q in {*range(loaded.num_qubits)} - {*result.layout})
    assert (result.reached, result.circuit.cx) == (True, loaded.num_nonlocal_gates())
    joined = {frozenset(gate.qubits) for gate in result.circuit.gates if len(gate.qubits) == 2}
    assert pairs is None or joined <= set(map(frozenset, pairs))


@pytest.mark.parametrize("gates", ["cx, h, s", "cz, rx, ry", "ecr, rz, sx, x"])
def test_signs_come_out_right_in_any_gates(gates):
    generators = random_generators(14)
    result = search(target(generators), f"coupling = grid(2, 7); gates = [{gates}]; effort = 0.01")
    assert_prepares(result, generators, CouplingMap.from_grid(2, 7))
    assert {gate.name for gate in result.circuit.gates} <= set(gates.split(", "))


def test_spare_qubits_join_the_targets_and_end_clean():
    generators = random_generators(6)
    result = search(target(generators), "coupling = heavy_hex(3); effort = 0.01")
    assert (result.circuit.qubits, result.layout) == (19, tuple(range(6)))
    assert_prepares(result, generators, CouplingMap.from_heavy_hex(3))


def test_maps_are_numbered_as_qiskits():
    for ours, theirs in [
        (GridMap(3, 4), CouplingMap.from_grid(3, 4)),
        (HeavyHex(3), CouplingMap.from_heavy_hex(3)),
        (HeavyHex(7), CouplingMap.from_heavy_hex(7)),
    ]:
        assert set(map(frozenset, ours.pairs())) == set(map(frozenset, theirs))
        assert ours.size == theirs.size()


@pytest.mark.parametrize("qubits", [6, 66])
def test_the_sweeps_know_the_entropies_after_each_move(qubits):
    problem = problem_of(target(random_generators(qubits)), f"coupling = grid(2, {qubits // 2})")
    random = np.random.default_rng(0)
    sweeps = sweeps_over(problem.device, random)
    moves = MapBeam(sweeps, Scorer(), random).moves
    state = np.ascontiguousarray(packed(syndromes_of(problem.tableau), qubits).T)[None]
    table = random.integers(1000, size=(len(sweeps.sizes), qubits))
    chosen = random.permutation(len(moves))[:60]
    after = (moved(syndromes_of(problem.tableau), [move]) for move in moves[chosen].tolist())
    entropies = sweeps.entropies(np.array([packed(each, qubits).T for each in after]))
    totals = table[np.arange(len(table)), entropies].sum(axis=1)
    prices = np.zeros((*table.shape, SIGNS), int)
    np.testing.assert_array_equal(sweeps.outlook(state, table, prices)[0, chosen], totals)
    for cut in random.integers(len(table), size=10):
        basis = []
        for vector in np.array(problem.tableau.columns, object)[sweeps.sides[cut].repeat(2)]:
            for earlier in basis:
                vector = min(vector, vector ^ earlier)
            basis += [vector] * bool(vector)
        assert sweeps.entropies(state)[0, cut] == len(basis) - sweeps.sides[cut].sum()


def test_a_few_generators_also_give_amplitudes():
    generators = random_generators(4, seed=3)
    theirs = stim.Tableau.from_stabilizers([*map(stim.PauliString, generators)]).to_state_vector()
    assert abs(np.vdot(theirs, problem_of(target(generators)).target.state)) == pytest.approx(1)


@pytest.mark.parametrize(
    ("generators", "words"),
    [
        (["XXI", "IZZ", "ZIZ"], r"generators 1 \(`XXI`\) and 2 \(`IZZ`\) do not commute"),
        (["XXX", "ZZI"], "need 3 independent generators, and there are 2"),
        (["ZZI", "IZZ", "ZIZ"], r"nothing is added by generator 3 \(`ZIZ`\)"),
        (["XX", "ZZ", "YY"], r"1 \(`XX`\), 2 \(`ZZ`\) and 3 \(`YY`\): the product is −1"),
        (["XX", "ZZZ"], "generator 2 has 3 qubits"),
        (["XX", "iZZ?"], "generator 2 is not a Pauli string"),
        (["iX", "ZI"], "generator 1 has an imaginary phase"),
        (["−XX", "ix", "xx"], r"1 \(`-XX`\) and 3 \(`XX`\): the product is −1"),
        ([], "there are 0 generators"),
    ],
)
def test_wrong_generators_are_named(generators, words):
    with pytest.raises(InputError, match=words):
        problem_of(target(generators))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("target = ghz(7); coupling = grid(2, 3)", "has 6 qubits, and the target has 7"),
        ("target = bell; coupling = heavy_hex(4)", "is odd"),
        ("target = bell; coupling = grid(1000, 1000)", "at most 1,200 qubits"),
        ("target = bell; coupling = line(3); layout = [0, 3]", "there is no qubit 3"),
        ("target = bell; layout = [1, 1]", "a different qubit for each"),
        ("target = w(9); coupling = heavy_hex(3)", "with the spare qubits that join them"),
        ("target = w(3); objective = depth", "only the searches for stabiliser states"),
        ("target = ghz(13); agent = ddqn()", "at most 12 qubits, not 13"),
        ("target = graph([])", "has some edges"),
    ],
)
def test_wrong_settings_for_a_device_are_explained(settings, words):
    with pytest.raises(InputError, match=words):
        search(settings)


def assert_stim_agrees(result, generators):
    wanted = [*map(stim.PauliString, generators)]
    theirs = stim.Tableau.from_stabilizers(wanted, allow_redundant=True)
    ours = result.to_stim().to_tableau()
    assert ours.to_stabilizers(canonicalize=True) == theirs.to_stabilizers(canonicalize=True)


@pytest.mark.parametrize("hidden", [False, True])
def test_a_disguised_hamming_code_takes_the_published_22(hidden):
    generators = disguised(hamming(4), 0, hidden)
    result = qkanc.search(target=generators, effort=0.05)
    assert result.circuit.cx == 22
    assert_prepares(result, generators)
    assert css_axes(syndromes_of(result.problem.tableau)) is not None


def test_the_five_qubit_code_is_not_taken_for_a_css_state():
    assert css_axes(syndromes_of(problem_of(target(cyclic("XZZXI"))).tableau)) is None


def test_annealing_shortens_a_poor_route_and_keeps_its_state():
    problem, random = problem_of(target(toric(3))), np.random.default_rng(0)
    state = syndromes_of(problem.tableau)
    poor = eliminated(state, problem.device)
    route = Rewiring(state, problem.device, random).shortened(poor, 5e7, (0.3, 0.15), (0, 0.001))
    assert len(route) < 0.9 * len(poor)
    assert all(lone_pauli(moved(state, route.tolist()), qubit) for qubit in range(18))


def test_a_random_state_of_more_than_one_word_of_qubits():
    generators = random_generators(66)
    result = qkanc.search(target=generators, effort=0.01, gates=["cz", "h", "s"])
    assert result.circuit.cx < 66 * 65 / 8  # half the edges of a random graph
    assert "used up its budget" in result.notes[0]
    assert_stim_agrees(result, generators)


def test_ghz_on_150_qubits_doubles_in_each_layer():
    result = qkanc.search(target="ghz(150)", effort=0.05)
    assert (result.circuit.cx, result.circuit.cx_depth, result.notes) == (149, 8, ())
    assert_stim_agrees(result, ghz_generators(150))


def test_a_graph_state_on_its_own_map():
    settings = {"coupling": CouplingMap.from_grid(4, 4), "objective": "depth", "effort": 0.01}
    result = qkanc.search(target="graph(grid(4, 4))", **settings)
    assert result.circuit.cx_depth <= 4
    edges = " ".join(f"{a} {b}" for a, b in GridMap(4, 4).pairs())
    graph = stim.Circuit(f"H {' '.join(map(str, range(16)))}\nCZ {edges}").to_tableau()
    assert_stim_agrees(result, graph.to_stabilizers())


def test_depth_can_come_first():
    settings = {"target": random_generators(12), "coupling": "grid(3, 4)", "effort": 0.1}
    fewest, shallow = (qkanc.search(objective=o, **settings).circuit for o in ("cx", "depth"))
    assert shallow.cx_depth < fewest.cx_depth
    assert shallow.cx >= fewest.cx


def test_a_large_clifford_program_keeps_its_state_and_gains_no_gates():
    circuit = random_clifford_circuit(14, 60, seed=1)
    circuit.rz(np.pi / 2, 0)
    problem = resolve(read_spec(None, source("target = bell")).search.value, target_from(circuit))
    state = syndromes_of(problem.tableau)
    route = route_of(problem.target.operations, state, problem.device)
    assert all(lone_pauli(moved(state, route.tolist()), qubit) for qubit in range(14))
    result = qkanc.search(target=circuit, effort=0.01)
    assert StabilizerState(result.to_qiskit()).equiv(StabilizerState(circuit))
    assert result.circuit.cx <= len(route)
    circuit.t(3)
    with pytest.raises(InputError, match="`t` on qubit 3 is not a Clifford gate"):
        qkanc.search(target=circuit)


def test_objects_of_qiskit_and_stim_are_targets():
    clifford, generators = random_clifford(3, seed=0), random_generators(3)
    tableau = stim.Tableau.from_stabilizers([*map(stim.PauliString, generators)])
    vector = Statevector(clifford.to_circuit())
    objects = clifford, StabilizerState(clifford), vector, tableau, tableau.to_circuit()
    paulis = PauliList(clifford.to_labels(mode="S"))
    lists = tableau.to_stabilizers(), paulis, [*paulis], np.array(generators), vector.data
    (holder := QuantumCircuit(3)).append(clifford, range(3))
    (simulator := stim.TableauSimulator()).do_tableau(tableau, range(3))
    for given in (*objects, *lists, holder, simulator):
        assert abs(np.vdot(target_from(given).state, vector.data)) == pytest.approx(1)
    circuits = map(stim.Circuit, ["M 0\nH 0", "H 0\nR 0", "X_ERROR(0.1) 0", "MPP X0*X1"])
    for wrong in *circuits, object(), 3, SparsePauliOp("Z" * 40):
        with pytest.raises(InputError, match="target"):
            qkanc.search(target=wrong)


def test_a_stim_circuit_may_open_with_resets_and_end_with_measurements():
    gates = stim.Circuit("RX 0\nRY 1\nR 2 3\nTICK\nCX 0 2 1 0")
    (simulator := stim.TableauSimulator()).do(gates)
    ours = target_from(gates + stim.Circuit("M 0 1\nDETECTOR rec[-1]")).state
    assert abs(np.vdot(ours, simulator.state_vector())) == pytest.approx(1)


def test_amplitudes_of_a_stabiliser_state_may_have_more_qubits():
    circuit = random_clifford_circuit(13, 60, seed=2)
    result = qkanc.search(target=(vector := Statevector(circuit)), effort=0.01)
    assert StabilizerState(result.to_qiskit()).equiv(StabilizerState(circuit))
    with pytest.raises(InputError, match="at most 12 qubits, or 18 of a stabiliser state"):
        qkanc.search(target=vector.data + 0.01)
    with pytest.raises(InputError, match="no Q-network is trained on more than 12 qubits"):
        result.plot("never.svg")


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"max_gates": 13}, "circuit found has 14 gates"), ({"gates": ["cx", "x"]}, "in these gates")],
)
def test_a_large_state_that_is_missed_says_why(settings, words):
    result = qkanc.search(target="ghz(14)", effort=0.01, **settings)
    assert not result.reached
    assert words in result.notes[0]


def test_ghz_spreads_from_the_middle_of_a_line():
    result = qkanc.search(target="ghz(40)", coupling="line(40)", effort=0.3)
    assert (result.circuit.cx, result.circuit.cx_depth) == (39, 20)
    assert_stim_agrees(result, ghz_generators(40))


def test_a_layout_avoids_noisy_couplings():
    noise = "depolarizing(0.01) + depolarizing(0.3, qubits = [0, 1, 2, 3, 4, 5])"
    result = qkanc.search(target="ghz(3)", coupling="grid(3, 3)", layout="auto", noise=noise)
    quiet = qkanc.search(target="ghz(3)", coupling="line(3)", noise="depolarizing(0.01)")
    assert result.fidelity == pytest.approx(quiet.fidelity, abs=1e-3)


def test_the_golay_code_takes_at_most_46():
    word = [1, 0, 1, 0, 0, 1, 0, 0, 1, 1, 1, 1, 1, *[0] * 10]  # (1 + x) times its generator
    generators = disguised(css_zero([np.roll(word, k) for k in range(11)]), 0)
    result = qkanc.search(target=generators, effort=0.05)
    assert result.circuit.cx <= 46
    assert_stim_agrees(result, generators)


def test_a_layout_follows_a_shuffled_chain():
    order = np.random.default_rng(0).permutation(9)
    chain = f"graph({np.column_stack([order[:-1], order[1:]]).tolist()})"
    result = qkanc.search(target=chain, coupling="heavy_hex(3)", layout="auto", effort=0.3)
    assert result.circuit.cx == 8
    generators = problem_of(f"target = {chain}").tableau.generators()
    assert_prepares(result, [each.text(9) for each in generators], CouplingMap.from_heavy_hex(3))


@pytest.mark.parametrize(("layout", "most"), [("auto", 3), ([0, 1, 13], 3), ([0, 1, 2], 12)])
def test_any_state_goes_on_a_device_with_ecr(layout, most):
    amplitudes = np.array([0, 1, 2, 0, 3, 0, 0, 0]) / 14**0.5
    settings = {"coupling": "heavy_hex(3)", "gates": ["ecr", "rz", "sx", "x"], "effort": 0.01}
    result = qkanc.search(target=amplitudes, layout=layout, **settings)
    assert result.reached
    assert result.circuit.cx <= most
    sites = result.problem.sites
    own = result.circuit.on([sites.index(q) if q in sites else -1 for q in range(19)], len(sites))
    assert abs(np.vdot(amplitudes, qiskit_state(own.qasm())[:8])) == pytest.approx(1)
    assert Statevector(qiskit_circuit(own)).equiv(Statevector(qiskit_state(own.qasm())))
    with pytest.raises(InputError, match="only Clifford"):
        result.to_stim()


def test_qubits_that_the_map_keeps_apart_are_pointed_out():
    result = qkanc.search(target="ghz(14)", coupling=[[0, 1]])
    assert (result.reached, result.fidelity) == (False, 0.5)
    assert "no path" in result.notes[0]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("target = ghz(3); coupling = [[0, 1]]", "no path"),
        ("target = w(3); coupling = [[0, 1]]; effort = 0.02", "no path"),
        ("target = bell; gates = [h, s]", "needs cx, cz or ecr"),
    ],
)
def test_no_effort_is_asked_for_where_none_would_do(settings, words):
    result = search(settings)
    assert not result.reached
    assert result.learning is None
    assert [words in note for note in result.notes] == [True]


def test_a_tie_goes_to_plain_search(monkeypatch):
    settings = "target = state([1, 0, 0, 0.5 ^ 0.5 + 0.5 ^ 0.5 * 1j]); gates = [cx, h, t]"
    learned = search(settings, "agent = ddqn(episodes = 300)")
    assert (learned.method[:2], len(learned.circuit.gates)) == ("Q-", 3)
    # As if its budget had run out, so that the network plays too.
    monkeypatch.setattr(agents, "exhaust", lambda *arguments: exhaust(*arguments) and False)
    result = search(settings, "effort = 0.15")
    assert result.learning.greedy.rank == result.best.rank
    assert result.method == "exhaustive search"
    assert "used up its budget" in result.notes[0]
