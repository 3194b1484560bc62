"""A saved KAN guide against plain search, an MLP guide and Qiskit, on new random stabiliser states.

Run with `python -m benchmarks.guides`. It trains the MLP as qkanc's own KAN was trained, unless
`--mlp` names a saved one. stim checks each of qkanc's circuits, and Qiskit's own tableaux Qiskit's.
"""

import argparse
import time
from statistics import fmean, stdev

import numpy as np
import stim
from qiskit import transpile
from qiskit.quantum_info import StabilizerState, random_clifford
from qiskit.synthesis import (
    synth_circuit_from_stabilizers,
    synth_clifford_greedy,
    synth_stabilizer_depth_lnn,
    synth_stabilizer_layers,
)
from qiskit.transpiler import CouplingMap

import qkanc
from benchmarks.common import print_table
from qkanc.api.searching import block_of
from qkanc.base.threads import serial_blas
from qkanc.circuits.core.tableau import dependencies
from qkanc.circuits.stabilisers.clifford import Cliffords
from qkanc.circuits.stabilisers.plain import PlainSearch
from qkanc.circuits.stabilisers.scoring import Scorer
from qkanc.circuits.task.findings import Findings
from qkanc.circuits.task.interchange import stim_circuit, target_from
from qkanc.circuits.task.problem import resolve


def generators_of(clifford):
    return [each[0] + each[:0:-1] for each in clifford.to_labels(mode="S")]


def beam_gates(clifford, shape, scorer, effort):
    """The CX and the CPU seconds of the beam on the map, from generators to a checked circuit."""
    began, generators = time.process_time(), generators_of(clifford)
    block = block_of({"target": "bell", "coupling": f"grid{shape}", "effort": f"{effort:.3f}"})
    findings = Findings(problem := resolve(block, target_from(generators)))
    PlainSearch(findings, Cliffords(problem), np.random.default_rng(0)).follow(scorer)
    seconds, circuit = time.process_time() - began, findings.best.circuit
    simulator, pairs = stim.TableauSimulator(), set(CouplingMap.from_grid(*shape))
    simulator.do(stim_circuit(circuit))
    assert all(simulator.peek_observable_expectation(stim.PauliString(g)) == 1 for g in generators)
    assert all(gate.qubits in pairs for gate in circuit.gates if len(gate.qubits) == 2)
    return circuit.cx, seconds


def qiskit_gates(clifford, shape):
    """The fewest CX of four methods at level 3, which may leave the qubits in any order."""
    began, state = time.process_time(), StabilizerState(clifford)
    circuits = [
        synth_circuit_from_stabilizers(clifford.to_labels(mode="S")),
        synth_stabilizer_layers(state),
        synth_stabilizer_depth_lnn(state),
        synth_clifford_greedy(clifford),
    ]
    assert all(StabilizerState(each).equiv(state) for each in circuits)
    options = {"basis_gates": ["cx", "u"], "optimization_level": 3, "seed_transpiler": 0}
    coupling = CouplingMap.from_grid(*shape)
    routed = transpile(circuits, coupling_map=coupling, num_processes=1, **options)
    return min(each.count_ops()["cx"] for each in routed), time.process_time() - began


def lower_bound(clifford, shape):
    """The entropies across the straight cuts: a CX crosses one cut, and adds at most one bit."""
    columns = np.vstack([clifford.stab_x.T, clifford.stab_z.T]).astype(object)
    numbers = columns @ (1 << np.arange(clifford.num_qubits, dtype=object))
    sides = [place < k for place in np.indices(shape) for k in range(1, place.max() + 1)]
    inside = [numbers[np.tile(side.ravel(), 2)].tolist() for side in sides]
    return sum(len(each) // 2 - len([*dependencies(each)]) for each in inside), 0.0


def contest(shape, scorers, states, seconds):
    qubits = shape[0] * shape[1]
    spares, cliffords = (
        [random_clifford(qubits, seed=first + k) for k in range(count)]
        for first, count in ((0, 2), (5000, states))
    )
    runs = {"lower bound": [lower_bound(each, shape) for each in cliffords]}
    for name, scorer in scorers.items():
        beam_gates(spares[0], shape, scorer, effort := 0.01)  # compiles the loops
        for spare in spares * 2:  # sets the effort that fills the time, on other states
            taken = beam_gates(spare, shape, scorer, effort)[1]
            effort = max(effort * min(0.9 * seconds / taken, 20), 0.01)
        runs[name] = [beam_gates(each, shape, scorer, effort) for each in cliffords]
    runs["Qiskit's best"] = [qiskit_gates(each, shape) for each in cliffords]
    plain = [gates for gates, _ in runs["plain search"]]

    def row(name):
        gates, times = zip(*runs[name], strict=True)
        changes = np.subtract(gates, plain).tolist()
        error = stdev(changes) / states**0.5
        against = f"{fmean(changes) / fmean(plain):+.1%} ± {error / fmean(plain):.1%}"
        return name, fmean(gates), against, round(fmean(times), 2), round(max(times), 2)

    header = "{} × {}".format(*shape), "mean CX", "against plain", "mean seconds", "most seconds"
    print_table(header, map(row, runs))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=["1x16", "4x5"], help="grids; 1xN is a line")
    parser.add_argument("--states", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=2.0)
    parser.add_argument("--mlp")
    arguments = parser.parse_args()
    kan = qkanc.load_guide().guide
    if arguments.mlp:
        mlp = qkanc.load_guide(arguments.mlp)
    else:
        settings = vars(kan.training).copy()
        mlp = qkanc.train_guide(*settings.pop("maps"), network="mlp", **settings)
    scorers = {"plain search": Scorer(), "KAN guide": kan, "MLP guide": mlp.guide}
    with serial_blas:
        for shape in arguments.shapes:
            contest(tuple(map(int, shape.split("x"))), scorers, arguments.states, arguments.seconds)


if __name__ == "__main__":
    main()
