"""Logical |0…0⟩ of error-correcting codes by the default agent, each circuit checked by stim.

Run with `python -m benchmarks.codes FOLDER`, followed by the names of some codes to run only those.
FOLDER has the generators of published codes, one a line, in files such as `golay23.txt`.
"""

import sys
import time
from pathlib import Path

import numpy as np
import stim
from qiskit import transpile
from qiskit.quantum_info import StabilizerState
from qiskit.synthesis import synth_circuit_from_stabilizers, synth_stabilizer_layers

import qkanc
from benchmarks.common import print_table
from qkanc.circuits.core.tableau import bit_matrix, dependencies, integers


def css_zero(x_checks):
    """The X checks, and every string of Zs that commutes with them."""
    x_checks = np.array(x_checks, np.uint8) % 2
    z_checks = bit_matrix(list(dependencies(integers(x_checks.T))), x_checks.shape[1])
    return [
        "".join(letter if bit else "I" for bit in row)
        for letter, rows in (("X", x_checks), ("Z", z_checks))
        for row in rows
    ]


def shift(size, power):
    return np.roll(np.eye(size, dtype=int), power, axis=1)


def bicycle(rows, columns, a=((3, 0), (0, 1), (0, 2)), b=((0, 3), (1, 0), (2, 0))):
    """A bivariate bicycle code of arXiv 2308.07915. A term is its powers of x and y."""
    halves = [sum(np.kron(shift(rows, x), shift(columns, y)) for x, y in each) for each in (a, b)]
    return css_zero(np.hstack(halves))


def toric(size):
    return bicycle(size, size, ((0, 0), (1, 0)), ((0, 0), (0, 1)))


def surface(distance):
    """The rotated surface code: X checks on the dark squares, with halves at the top and bottom."""
    rows, columns = np.divmod(np.arange(distance**2), distance)
    corners = [(r, c) for r in range(-1, distance) for c in range(distance - 1) if (r + c) % 2]
    return css_zero([((rows - r) // 2 == 0) & ((columns - c) // 2 == 0) for r, c in corners])


def hamming(checks):
    return css_zero(np.arange(1, 2**checks) >> np.arange(checks)[:, None])


def reed_muller(order, variables):
    points = np.arange(2**variables)
    return css_zero([points & term == term for term in points if int(term).bit_count() <= order])


def cyclic(word):
    """A code whose generators are the shifts of one word, with a logical Z of Zs alone."""
    return [word[k:] + word[:k] for k in range(len(word))] + ["Z" * len(word)]


def disguised(generators, seed, local_cliffords=False):
    """The qubits shuffled and the generators mixed; perhaps with a Clifford on each qubit too."""
    random = np.random.default_rng(seed)
    paulis = [stim.PauliString(each) for each in generators]
    for _ in range(10 * len(paulis)):
        first, second = random.choice(len(paulis), 2, replace=False)
        paulis[first] *= paulis[second]
    if local_cliffords:
        names = ["I", "H", "S", "SQRT_X_DAG", "C_XYZ", "C_ZYX"]
        gates = (f"{random.choice(names)} {qubit}" for qubit in range(len(paulis[0])))
        circuit = stim.Circuit("\n".join(gates))
        paulis = [each.after(circuit) for each in paulis]
    order = random.permutation(len(paulis[0])) + 1
    return [text[0] + "".join(text[place] for place in order) for text in map(str, paulis)]


def completed(checks):
    """A code's checks, with the logical operators that stim chooses."""
    paulis = [*map(stim.PauliString, checks)]
    options = {"allow_redundant": True, "allow_underconstrained": True}
    return [*map(str, stim.Tableau.from_stabilizers(paulis, **options).to_stabilizers())]


def prepared(generators, **settings):
    """A search's result and its CPU seconds, once stim finds every generator in its state."""
    began = time.process_time()
    result = qkanc.search(target=generators, **settings)
    seconds = time.process_time() - began
    simulator = stim.TableauSimulator()
    simulator.do(result.to_stim())
    for written in map(stim.PauliString, generators):
        placed = stim.PauliString(result.circuit.qubits) * written.sign
        for qubit, site in enumerate(result.layout):
            placed[site] = written[qubit]
        assert simulator.peek_observable_expectation(placed) == 1
    return result, seconds


def by_qiskit(generators):
    """The fewest CX of Qiskit's methods for any pair of qubits, at optimisation level 3."""
    labels = [each[0] + each[:0:-1].replace("_", "I") for each in completed(generators)]
    circuit = synth_circuit_from_stabilizers(labels)
    state = StabilizerState(circuit)
    circuits = [circuit, synth_stabilizer_layers(state), state.clifford.to_circuit()]
    options = {"basis_gates": ["cx", "u"], "optimization_level": 3, "seed_transpiler": 0}
    return min(each.count_ops()["cx"] for each in transpile(circuits, num_processes=1, **options))


def main(folder, *names):
    files = "five", "steane7", "carbon12", "hamming15", "colour17", "surface25", "golay23"
    codes = {name: (Path(folder) / f"{name}.txt").read_text().split() for name in files}
    codes |= {
        "bicycle72": bicycle(6, 6),
        "bicycle144": bicycle(12, 6),
        "hamming31": hamming(5),
        "surface49": surface(7),
        "surface121": surface(11),
        "bicycle90": bicycle(15, 3, ((9, 0), (0, 1), (0, 2)), ((0, 0), (2, 0), (7, 0))),
        "toric32": toric(4),
        "reed_muller32": reed_muller(2, 5),
        "gottesman8": completed(["XXXXXXXX", "ZZZZZZZZ", "IXIXYZYZ", "IXZYIXZY", "IYXZXZIY"]),
        "cyclic13": cyclic("XIZZIXIIIIIII"),
        "residue29": cyclic("I" + "".join("XZ"[pow(k, 14, 29) != 1] for k in range(1, 29))),
    }
    prepared(codes["carbon12"], coupling="grid(3, 4)", layout="auto", effort=0.01)  # compiles

    def rows(cases, hidden):
        for name, settings in cases:
            if name in names or not names:
                result, seconds = prepared(disguised(codes[name], 1, hidden), **settings)
                asked = ", ".join(f"{key} = {value}" for key, value in settings.items())
                figures = result.circuit.cx, result.circuit.cx_depth, round(seconds, 1)
                yield name, asked or by_qiskit(codes[name]), *figures

    header = "CX", "two-qubit depth", "seconds"
    print_table(("code", "Qiskit", *header), rows(((name, {}) for name in codes), hidden=True))
    placed = [
        ("carbon12", {"coupling": "grid(3, 4)"}),
        ("carbon12", {"coupling": "grid(3, 4)", "layout": "auto"}),
        ("steane7", {"coupling": "heavy_hex(3)", "layout": "auto"}),
        ("colour17", {"coupling": "heavy_hex(5)", "layout": "auto"}),
        ("surface25", {"coupling": "grid(5, 5)", "layout": "auto"}),
        ("golay23", {"coupling": "grid(5, 5)", "layout": "auto"}),
        ("golay23", {"objective": "depth"}),
    ]
    print_table(("code", "settings", *header), rows(placed, hidden=False))


if __name__ == "__main__":
    main(*sys.argv[1:])
