"""Stabiliser targets with no state vector, and device maps. stim and Qiskit check the circuits."""

import json

import numpy as np
import pytest
import stim
from qiskit import qasm2
from qiskit.quantum_info import StabilizerState, random_clifford
from qiskit.transpiler import CouplingMap

from qkanc import InputError
from qkanc.circuits.stabilisers.map_beam import MapBeam, after
from qkanc.circuits.stabilisers.routes import packed, syndromes_of
from qkanc.circuits.stabilisers.scoring import Scorer, sweeps_over
from qkanc.circuits.vocabulary import GridMap, HeavyHex
from tests.circuits.support import problem_of, search


def random_generators(qubits, seed=0):
    return [each[0] + each[:0:-1] for each in random_clifford(qubits, seed).to_labels(mode="S")]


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
    entropies = sweeps.entropies(after(state.repeat(60, axis=0), moves[chosen]))
    totals = table[np.arange(len(table)), entropies].sum(axis=1)
    np.testing.assert_array_equal(sweeps.outlook(state, table)[0, chosen], totals)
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
