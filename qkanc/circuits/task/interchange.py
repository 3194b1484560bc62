"""Targets from Qiskit's and stim's objects, and circuits as theirs."""

from collections.abc import Iterable
from contextlib import suppress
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
_OPENINGS = {"R": "I", "RX": "H", "RY": "H_YZ"}  # what each of stim's resets is to |0⟩


def target_from(given: Any) -> TargetState:
    """The state that an object stands for. A library is imported only if it made the object."""
    kinds = _kinds(given)
    if "qiskit.QuantumCircuit" in kinds:
        return from_qasm(_qasm_of(given), _PLACE.file)
    if kinds & {"qiskit.StabilizerState", "qiskit.Clifford"}:
        return _stabilised(map(_reversed, getattr(given, "clifford", given).to_labels(mode="S")))
    if "qiskit.PauliList" in kinds:
        return _stabilised(map(_reversed, given.to_labels()))
    if "stim.Circuit" in kinds:
        return target_from(_tableau_of(given))
    if "stim.Tableau" in kinds:
        return _stabilised(given.to_stabilizers())
    if "stim.TableauSimulator" in kinds:
        return _stabilised(given.canonical_stabilizers())
    is_list = isinstance(given, list | tuple) or (isinstance(given, np.ndarray) and given.ndim)
    if is_list and (generators := _texts(given)) is not None:
        return _stabilised(generators)
    # An operator turns into an array too, and a large one would fill the memory first.
    amplitudes = None
    if "qiskit.BaseOperator" not in kinds:
        with suppress(TypeError, ValueError):
            amplitudes = np.asarray(given, complex)
    if amplitudes is None:
        hint = "give a Qiskit circuit or state, a stim tableau or circuit, generators or amplitudes"
        raise InputError(f"this {type(given).__name__} is not a target", _PLACE, hint)
    return from_amplitudes(amplitudes, _PLACE)


def _kinds(given: object) -> set[str]:
    return {f"{str(kind.__module__).split('.')[0]}.{kind.__name__}" for kind in type(given).__mro__}


def _reversed(label: str) -> str:
    """Qiskit's label, whose last letter is qubit 0, as a generator."""
    letters = label.lstrip("+-i")
    return label.removesuffix(letters) + letters[::-1]


def _texts(items: Iterable[Any]) -> list[str] | None:
    """The items as generators, or None unless they are all Paulis."""
    texts = []
    for item in items:
        if not (kinds := _kinds(item)) & {"builtins.str", "stim.PauliString", "qiskit.Pauli"}:
            return None
        texts.append(_reversed(item.to_label()) if "qiskit.Pauli" in kinds else str(item))
    return texts


def _stabilised(generators: Iterable[object]) -> TargetState:
    return from_tableau(stabilised_by([(str(each), _PLACE) for each in generators], _PLACE))


def _qasm_of(circuit: Any) -> str:
    qasm2 = require("qiskit.qasm2", "qiskit")
    gates = circuit.copy_empty_like()
    for step in circuit.data:  # OpenQASM has no word for a whole Clifford
        if "qiskit.Clifford" in _kinds(step.operation):
            gates.compose(step.operation.to_circuit(), step.qubits, inplace=True)
        else:
            gates.append(step)
    hint = "bind its parameters, and leave out control flow"
    try:
        return qasm2.dumps(gates)
    except qasm2.QASM2ExportError as error:
        raise InputError(f"this circuit is no target: {error.message}", _PLACE, hint) from None
    except AttributeError:  # how Qiskit fails on an operation that is no instruction
        hint = "turn it into gates with `qiskit.transpile`"
        raise InputError("this circuit has an operation that is no gate", _PLACE, hint) from None


def _tableau_of(circuit: Any) -> Any:
    """A stim circuit's tableau. It may open with resets, and end with measurements."""
    stim = require("stim", "stim")
    gates = stim.Circuit(f"I {max(circuit.num_qubits - 1, 0)}")
    used, measured = set[int](), set[int]()
    for step in circuit.flattened():
        data = stim.gate_data(step.name)
        qubits = {each.qubit_value for each in step.targets_copy()}
        if data.is_unitary and None not in qubits and not qubits & measured:
            gates.append(step)
        elif step.name in _OPENINGS and not qubits & (used | measured):
            gates.append(_OPENINGS[step.name], sorted(qubits))
        elif step.name in ("M", "MX", "MY"):
            measured |= qubits
        elif data.is_unitary or data.is_reset or data.is_noisy_gate or data.produces_measurements:
            message = f"`{step.name}` cannot be here in a target"
            hint = "leave out noise and feedback, reset only at the start, measure only at the end"
            raise InputError(message, _PLACE, hint)
        else:
            continue  # an annotation
        used |= qubits
    return gates.to_tableau()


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
