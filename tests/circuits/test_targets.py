import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2
from qiskit.circuit.library import GraphStateGate
from qiskit.quantum_info import Operator, SparsePauliOp, Statevector

from qkanc import InputError
from qkanc.circuits.core.qasm import read_qasm
from qkanc.circuits.core.qelib import LIBRARY
from tests.circuits.support import problem_of, saved, search

HEADER = 'OPENQASM 2.0;\ninclude "qelib1.inc";\n'


def from_file(folder, call, text, *more):
    (folder / "target.txt").write_text(text)
    return problem_of(f'target = {call}("{folder / "target.txt"}")', *more)


def same_state(ours, theirs):
    return abs(np.vdot(ours, theirs)) == pytest.approx(1, abs=1e-12)


def test_named_states():
    chain = GraphStateGate(np.eye(4, k=1) + np.eye(4, k=-1))
    assert same_state(problem_of("target = cluster(4)").target.state, Statevector(chain).data)
    assert same_state(problem_of("target = w(2)").target.state, np.array([0, 1, 1, 0]) / 2**0.5)
    assert same_state(problem_of("target = state([3e200, 4e200])").target.state, [0.6, 0.8])


@pytest.mark.parametrize("name", sorted(set(LIBRARY) - {"delay"}))
def test_library_gates_are_qiskits(name):
    gate = LIBRARY[name]
    angles = [1, 0.7, -1.9, 2.3][: gate.angles]
    wires = ",".join(f"q[{k}]" for k in range(gate.qubits))
    text = f"{HEADER}qreg q[{gate.qubits}];\n{name}({','.join(map(str, angles))}) {wires};"
    assert Operator(QuantumCircuit.from_qasm_str(text)).equiv(gate.matrix(*angles))


def test_a_program_with_definitions_registers_and_measurements(tmp_path):
    text = f"""{HEADER}// a comment
        gate twist(a, b) p, q {{ ry(a / 2 - b^2) p; barrier p; cu1(-sin(b) * pi) p, q; }}
        gate twice(a) p, q {{ twist(a, 1e-1) p, q; twist(-a, sqrt(2)) q, p; }}
        qreg left[2]; qreg right[2]; creg bits[2];
        h left; cx left, right; twice(.3) left[1], right; barrier left;
        measure left -> bits;"""
    circuit = qasm2.loads(text).remove_final_measurements(inplace=False)
    assert same_state(from_file(tmp_path, "qasm", text).target.state, Statevector(circuit).data)


def test_what_qiskit_writes_for_initialize_and_delay(tmp_path):
    circuit = QuantumCircuit(2)
    circuit.initialize([0.6, 0, 0, 0.8])
    circuit.delay(10, 0)
    for written in circuit, circuit.decompose():
        state = from_file(tmp_path, "qasm", qasm2.dumps(written)).target.state
        assert same_state(state, [0.6, 0, 0, 0.8])


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ("qreg q[2];\nhh q[0];", "c.qasm:4:1: there is no gate `hh`"),
        ("qreg q[2];\nh q[2];", "qubits 0 to 1"),
        ("qreg q[2];\ncx q[0], q[0];", "2 different"),
        ("qreg q[2];\nrx(1/0) q[0];", "not a finite number"),
        ("qreg q[2];\nrx(open(1)) q[0];", "`open` means nothing"),
        ("qreg q[2]; h q;\nreset q[0];", "4:7: this `reset` follows a gate"),
        ("qreg q[1]; creg c[1]; if (c == 1) x q;", "`if` cannot"),
        ("qreg q[1]; creg c[1]; measure q -> c; h q;", "follows a measurement"),
        ("qreg q[401];", "at most 400"),
        ("qreg q[1];\nh q[0]", "not OpenQASM 2"),
        ("qreg q[1]; gate a p { a p; } a q;", "nested too deeply"),
        ('include "other.inc";', "only qelib1.inc"),
        ("", "no qubits"),
    ],
)
def test_a_wrong_program_is_explained(program, words):
    with pytest.raises(InputError, match=words):
        read_qasm(HEADER + program, "c.qasm")


def test_definitions_that_double_are_refused():
    doubling = "".join(f"gate g{k + 1} p {{ g{k} p; g{k} p; }}" for k in range(60))
    with pytest.raises(InputError, match="more than 100,000 gates"):
        read_qasm(f"qreg q[1]; gate g0 p {{ }} {doubling} g60 q;", "c.qasm")


def test_a_ground_state_is_in_qiskits_order(tmp_path):
    text = "# a comment\n0.5 XYZ\n- 1.25 * IZX\nYIY 3e-1\n\nZII  # weight 1\n2 III\n0.1, XYZ"
    terms = {"XYZ": 0.6, "IZX": -1.25, "YIY": 0.3, "ZII": 1, "III": 2}
    matrix = SparsePauliOp.from_list(list(terms.items())).to_matrix()
    target, lowest = from_file(tmp_path, "ground", text).target, np.linalg.eigvalsh(matrix)[0]
    assert target.spectrum.lowest == pytest.approx(lowest)
    np.testing.assert_allclose(matrix @ target.state, lowest * target.state, atol=1e-10)


@pytest.mark.parametrize(
    ("text", "words"),
    [("1 XX\n1 XYZ", ":2:1: this term has 3"), ("1 XQ", "not a term"), ("# only", "no terms")],
)
def test_a_wrong_hamiltonian_is_explained(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        from_file(tmp_path, "ground", text)


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.ones(3), "cannot have 3 amplitudes"),
        (np.eye(2), "cannot have 2 by 2"),
        (np.zeros(4), "not all zero"),
        (np.array([1, np.nan]), "must be finite"),
        (np.array([{}, {}]), "not a .npy file of numbers"),
    ],
)
def test_wrong_amplitudes_are_explained(tmp_path, array, words):
    with pytest.raises(InputError, match=words):
        problem_of(saved(tmp_path, array))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("target = bell; coupling = [[1, 1]]", r":3:\d+: \[1, 1\] is not a pair"),
        ("target = bell; noise = bitflip(0.1, qubits = [5])", "there is no qubit 5"),
        ("target = bell; noise = bitflip(0.1, gates = [t])", "follows none"),
        ("target = ghz(9); noise = bitflip(0.1)", "at most 8 qubits"),
        ("target = bell; tolerance = 0.1", "needs a `ground"),
        ('target = state("missing.npy")', "cannot read missing.npy"),
    ],
)
def test_wrong_settings_are_explained(settings, words):
    with pytest.raises(InputError, match=words):
        problem_of(settings)


@pytest.mark.parametrize(
    ("body", "is_hidden"),
    [
        ("ccx q[0],q[1],q[2]; cx q[0],q[1];", True),  # an adder of zeros
        ("x q[0]; ccx q[0],q[1],q[2]; cx q[0],q[1];", True),
        ("t q[0];", True),
        ("h q[0];", False),
        ("h q[0]; cx q[0],q[1];", False),
    ],
)
def test_a_program_whose_state_hides_its_gates_gets_a_warning(tmp_path, recwarn, body, is_hidden):
    (tmp_path / "adder.qasm").write_text(f"{HEADER}qreg q[3];{body}")
    search(f'target = qasm("{tmp_path / "adder.qasm"}")')
    assert any("Only the state" in str(each.message) for each in recwarn) == is_hidden
