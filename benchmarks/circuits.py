"""The default agent's figures. Every circuit is checked by loading its OpenQASM into Qiskit.

Run with `python -m benchmarks.circuits`, followed by the names of some parts to run only those.
"""

import sys
import time
from itertools import combinations
from statistics import fmean

import numpy as np
from qiskit import QuantumCircuit, qasm2, transpile
from qiskit.circuit.library import StatePreparation
from qiskit.quantum_info import (
    SparsePauliOp,
    StabilizerState,
    Statevector,
    random_clifford,
    random_statevector,
)
from qiskit.synthesis import (
    synth_circuit_from_stabilizers,
    synth_stabilizer_depth_lnn,
    synth_stabilizer_layers,
)
from qiskit.transpiler import CouplingMap

import qkanc
from benchmarks.common import EXAMPLES, print_table
from tests.circuits.support import PAPER_GATES, ghz, line, qiskit_density, qiskit_state, source

STATES = 20


def amplitudes(state):
    listed = ", ".join(f"{each.real:.17f} + {each.imag:.17f}j" for each in state.astype(complex))
    return f"target = state([{listed}])"


def checked(state, *settings, seed=0):
    """A search's result and its CPU seconds, once Qiskit agrees on the fidelity."""
    began = time.process_time()
    result = qkanc.search(source=source(amplitudes(state), *settings), seed=seed)
    seconds = time.process_time() - began
    fidelity = abs(np.vdot(state, qiskit_state(result.qasm))) ** 2 / np.vdot(state, state).real
    assert abs(fidelity - result.best.noiseless_fidelity) < 1e-10
    return result, seconds


def learning():
    def row(qubits):
        settings = PAPER_GATES, f"max_gates = {6 * qubits - 6}", "agent = ddqn()"
        checked(ghz(qubits), *settings, "effort = 0.05")  # compiles the kernels
        runs = [checked(ghz(qubits), *settings, seed=seed) for seed in range(10)]
        rates = [result.learning.success_rate for result, _ in runs]
        greedy = [result.learning.greedy for result, _ in runs]
        fewest = sum(each.reached and len(each.circuit.gates) == qubits for each in greedy)
        return qubits, f"{fmean(rates):.1%}", f"{min(rates):.1%}", fewest, max(s for _, s in runs)

    header = "qubits", "success", "worst seed", "fewest gates, of 10", "most seconds"
    print_table(header, map(row, (2, 3)))


def large_ghz():
    def row(qubits):
        result, seconds = checked(ghz(qubits), PAPER_GATES)
        assert result.reached
        return qubits, len(result.circuit.gates), result.circuit.depth, result.method, seconds

    print_table(("qubits", "gates", "depth", "found by", "seconds"), map(row, range(4, 9)))


def noise():
    def row(levels):
        channels = "noise = bitflip({}) + depolarizing({})".format(*levels)
        result, seconds = checked(ghz(2), PAPER_GATES, "max_gates = 6", channels)
        theirs = (ghz(2) @ qiskit_density(result.qasm, *levels) @ ghz(2)).real
        return *levels, result.fidelity, float(theirs), seconds

    header = "bit flip", "depolarising", "fidelity", "in Qiskit", "seconds"
    print_table(header, map(row, [(0.1, 0.01), (0.3, 0.2)]))


def qiskit_cx(state, others=(), on_line=False):
    """The fewest CX among `StatePreparation` and other circuits, at optimisation level 3.

    Routing may leave the qubits permuted. The second count includes the swaps that undo that.
    """
    qubits = len(state).bit_length() - 1
    prepared = QuantumCircuit(qubits)
    prepared.append(StatePreparation(state, normalize=True), range(qubits))
    options = {"basis_gates": ["cx", "u"], "optimization_level": 3, "seed_transpiler": 0}
    if on_line:
        options |= {
            "coupling_map": CouplingMap.from_line(qubits),
            "initial_layout": [*range(qubits)],
        }
    circuits = transpile([prepared, *others], num_processes=1, **options)
    counts = np.array([circuit.count_ops().get("cx", 0) for circuit in circuits])
    orders = [c.layout.final_index_layout() if c.layout else [] for c in circuits]
    swaps = np.array([sum(a > b for a, b in combinations(order, 2)) for order in orders])
    return int(counts.min()), int((counts + 3 * swaps).min())


def stabiliser_states(qubits, count, agents):
    """Each agent on the same random states, on a line."""
    cliffords = [random_clifford(qubits, seed=1000 + seed) for seed in range(count)]
    states = [Statevector(clifford.to_circuit()).data for clifford in cliffords]

    def by_qiskit(clifford, state):
        others = [
            synth_circuit_from_stabilizers(clifford.to_labels(mode="S")),
            synth_stabilizer_layers(StabilizerState(clifford)),
            synth_stabilizer_depth_lnn(StabilizerState(clifford)),
        ]
        return qiskit_cx(state, others, on_line=True)

    theirs = np.mean(list(map(by_qiskit, cliffords, states)), axis=0)

    def rows():
        yield "Qiskit's best, qubits left permuted", float(theirs[0]), "", "", count, ""
        yield "Qiskit's best, qubits swapped back", float(theirs[1]), "", "", count, ""
        for label, agent in agents.items():
            runs = [checked(state, line(qubits), agent) for state in states]
            assert not any(result.notes for result, _ in runs)
            counts = [result.circuit.cx for result, _ in runs if result.reached]
            mean = fmean(counts) if counts else np.nan
            shares = (f"{share:.1%}" for share in mean / theirs)
            yield label, mean, *shares, len(counts), max(seconds for _, seconds in runs)

    header = "mean CX", "of permuted", "of swapped back", "reached", "most seconds"
    print_table((f"{qubits} qubits", *header), rows())


def four_qubits():
    exhaustive = "gates = [cx, h, s]; agent = exhaustive(states = 10_000_000)"
    stabiliser_states(4, STATES, {"default agent": "", "exhaustive search": exhaustive})


BEAMS = {
    "default agent": "",
    "`ddqn`, with its beam of 256": "agent = ddqn()",
    "the same beam, untrained": "agent = ddqn(episodes = 0)",
    "a beam of 8, untrained": "agent = ddqn(episodes = 0, beam = 8)",
}


def six_qubits():
    stabiliser_states(6, STATES, BEAMS | {"a beam of 8, trained": "agent = ddqn(beam = 8)"})


def eight_qubits():
    stabiliser_states(8, 3, BEAMS)


def w(qubits):
    return 1.0 * (np.bitwise_count(np.arange(2**qubits)) == 1)


def rotations():
    def row(name, state, *settings):
        result, seconds = checked(state, *settings)
        return name, result.circuit.cx, qiskit_cx(state)[0], f"{result.fidelity:.10f}", seconds

    def rows():
        for qubits in 3, 4, 6, 10:
            yield row(f"W-{qubits}", w(qubits))
        for qubits in 3, 4, 5, 9:
            yield row(f"random, {qubits} qubits", random_statevector(2**qubits, seed=1).data)

    print_table(("target", "CX", "Qiskit's CX", "fidelity", "seconds"), rows())
    result = qkanc.search(EXAMPLES / "h2.qkan")
    terms = [
        each.split()[::-1] for each in (EXAMPLES / "h2.txt").read_text("utf-8").splitlines()[2:]
    ]
    hamiltonian = SparsePauliOp.from_list([(string, float(weight)) for string, weight in terms])
    energy = Statevector(qasm2.loads(result.qasm)).expectation_value(hamiltonian).real
    excess = 1000 * (energy - np.linalg.eigvalsh(hamiltonian.to_matrix())[0])
    print(f"\nH₂: {result.circuit.cx} CX, {excess:.2g} millihartree above the ground state")


def smooth():
    """Smooth amplitudes, with every pair and on a line."""

    def row(name, qubits, fidelity, density):
        state = np.sqrt(density(np.linspace(-4, 4, 2**qubits)))
        free, seconds = checked(state, f"fidelity = {fidelity}")
        lined, _ = checked(state, f"fidelity = {fidelity}", line(qubits))
        assert free.reached and lined.reached
        return name, qubits, fidelity, free.circuit.cx, lined.circuit.cx, seconds

    cases = (
        ("normal", 10, 0.998, lambda x: np.exp(-(x**2) / 2)),
        ("normal", 12, 0.99, lambda x: np.exp(-(x**2) / 2)),
        ("log-normal", 8, 0.999, lambda x: np.exp(-2 * np.log(x / 2 + 2.01) ** 2) / (x + 4.02)),
        ("Cauchy", 9, 0.9999, lambda x: 1 / (1 + (x - 1) ** 2)),
    )
    header = "density", "qubits", "fidelity", "CX", "on a line", "seconds"
    print_table(header, (row(*case) for case in cases))


def clifford_t():
    def row(qubits, fidelity):
        gates = "gates = [cx, h, s, sdg, t, tdg, x]"
        result, seconds = checked(w(qubits), gates, f"fidelity = {fidelity}")
        circuit = result.circuit
        return f"W-{qubits}", f"{result.fidelity:.6f}", circuit.cx, len(circuit.gates), seconds

    rows = (row(3, 0.99), row(3, 0.9999), row(4, 1))
    print_table(("target", "fidelity", "CX", "gates", "seconds"), rows)


PARTS = learning, large_ghz, noise, four_qubits, six_qubits, eight_qubits
PARTS += rotations, smooth, clifford_t

if __name__ == "__main__":
    for part in PARTS:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
