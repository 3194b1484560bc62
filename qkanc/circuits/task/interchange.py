"""Targets from Qiskit's and stim's objects, and circuits as theirs."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from qkanc.base.errors import InputError, Place
from qkanc.base.extras import require
from qkanc.circuits.core.circuit import ROTATIONS, Circuit
from qkanc.circuits.core.tableau import LETTERS, actions
from qkanc.circuits.task.generators import stabilised_by
from qkanc.circuits.task.targets import TargetState, from_amplitudes, from_qasm, from_tableau

_PLACE = Place("target")


def target_from(given: Any) -> TargetState:
    """The state that an object stands for. A library is imported only if it made the object."""
    kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(given).__mro__}
    if ("qiskit", "QuantumCircuit") in kinds:
        return from_qasm(_qasm_of(given), _PLACE.file)
    if kinds & {("qiskit", "StabilizerState"), ("qiskit", "Clifford")}:
        labels = getattr(given, "clifford", given).to_labels(mode="S")
        return _stabilised(label[0] + label[:0:-1] for label in labels)
    if ("stim", "Circuit") in kinds:
        try:
            return target_from(given.to_tableau())
        except ValueError:
            hint = "leave out its measurements, resets and noise"
            raise InputError("this stim circuit is not unitary", _PLACE, hint) from None
    if ("stim", "Tableau") in kinds:
        return _stabilised(given.to_stabilizers())
    if isinstance(given, list | tuple) and all(map(_is_pauli, given)):
        return _stabilised(given)
    try:
        amplitudes = np.asarray(given, complex)
    except (TypeError, ValueError):
        hint = "give a Qiskit circuit or state, a stim tableau or circuit, generators or amplitudes"
        raise InputError(f"a {type(given).__name__} is not a target", _PLACE, hint) from None
    return from_amplitudes(amplitudes, _PLACE)


def _is_pauli(item: object) -> bool:
    return isinstance(item, str) or type(item).__name__ == "PauliString"


def _stabilised(generators: Iterable[object]) -> TargetState:
    return from_tableau(stabilised_by([(str(each), _PLACE) for each in generators], _PLACE))


def _qasm_of(circuit: Any) -> str:
    qasm2 = require("qiskit.qasm2", "qiskit")
    try:
        return qasm2.dumps(circuit)
    except qasm2.QASM2ExportError as error:
        hint = "bind its parameters, and leave out control flow"
        raise InputError(f"this circuit is no target: {error.message}", _PLACE, hint) from None


def qiskit_circuit(circuit: Circuit) -> Any:
    theirs = require("qiskit", "qiskit").QuantumCircuit(circuit.qubits)
    for name, qubits, angle in circuit.gates:
        getattr(theirs, name)(*[angle] * (name in ROTATIONS), *qubits)
    return theirs


@cache
def _stim_names() -> dict[tuple[tuple[int, bool], ...], str]:
    """The name of each one-qubit Clifford, by what it makes of X and of Z."""
    names = {}
    for name, gate in require("stim", "stim").gate_data().items():
        if gate.is_unitary and gate.is_single_qubit_gate:
            images = map(str, (gate.tableau.x_output(0), gate.tableau.z_output(0)))
            names[tuple((LETTERS.index(text[1]), text[0] == "-") for text in images)] = name
    return names


def stim_circuit(circuit: Circuit) -> Any:
    """The circuit for stim, with each run of one-qubit gates as one gate."""
    spellings = {"cx": "CX {0} {1}", "cz": "CZ {0} {1}"}
    spellings["ecr"] = "S {0}\nSQRT_X {1}\nCX {0} {1}\nX {0}"
    pairs = (gate.name for gate in circuit.gates if len(gate.qubits) == 2)
    lines = [f"I {circuit.qubits - 1}"]  # stim counts qubits up to the last that it sees
    for action, qubits in actions(circuit.gates):
        if action is None:
            raise InputError("stim takes only Clifford circuits", hint="use `to_qiskit()`")
        spelling = spellings[next(pairs)] if qubits[1:] else _stim_names()[action[1:3]] + " {0}"
        lines.append(spelling.format(*qubits))
    return require("stim", "stim").Circuit("\n".join(lines))
