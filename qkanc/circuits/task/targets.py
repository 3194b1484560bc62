"""The state that a search aims at, and how far any other state is from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from qkanc.base.errors import InputError, Place
from qkanc.circuits import vocabulary
from qkanc.circuits.core.qelib import Operation
from qkanc.circuits.core.simulator import Operators, operator, zero_state
from qkanc.circuits.core.tableau import Tableau, action_of, actions, tableau_of
from qkanc.circuits.task.device import listed
from qkanc.circuits.task.generators import generators_in, ghz_state, graph_state, stabilised_by
from qkanc.circuits.task.hamiltonian import ground_space, pauli_sum, read_terms
from qkanc.circuits.vocabulary import MAX_QUBITS, MAX_STABILISER_QUBITS

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_FILE_BYTES = 4_000_000
_RECOGNISED_QUBITS = 18  # of a stabiliser state that is given as amplitudes


@dataclass(frozen=True)
class Spectrum:
    """A Hamiltonian. `excess` is (H − lowest) / spread, whose values lie between 0 and 1."""

    excess: "csr_array"
    lowest: float
    spread: float
    gap: float  # of `excess`, and 0 if the ground state is not unique


@dataclass(frozen=True)
class TargetState:
    """What a circuit must prepare: any state in the span of `space`'s rows, such as `state`.

    A state's error is its infidelity, or its excess energy as a share of the whole spectrum.
    A stabiliser state of more than `MAX_QUBITS` has only its tableau, and the arrays are empty.
    """

    state: np.ndarray
    space: np.ndarray
    spectrum: Spectrum | None = None
    operations: Sequence[Operation] = ()  # of a circuit that came with the target
    tableau: Tableau | None = None  # if `state` is a stabiliser state

    @property
    def qubits(self) -> int:
        return self.tableau.qubits if self.tableau else len(self.state).bit_length() - 1

    @property
    def has_amplitudes(self) -> bool:
        return bool(len(self.state))

    def padded(self, qubits: int) -> "TargetState":
        """The target with spare qubits after its own, which must end in |0⟩."""
        if qubits == self.qubits:
            return self
        tableau = self.tableau and self.tableau.padded(qubits)
        if tableau and qubits > MAX_QUBITS:
            return from_tableau(tableau, self.operations)
        added, spectrum = (1 << qubits) - len(self.state), self.spectrum
        if spectrum:
            from scipy.sparse import block_diag, eye_array

            excess = block_diag([spectrum.excess, eye_array(added)], format="csr")
            spectrum = replace(spectrum, excess=excess)
        state, space = np.pad(self.state, (0, added)), np.pad(self.space, [(0, 0), (0, added)])
        return TargetState(state, space, spectrum, self.operations, tableau)

    @cached_property
    def _bras(self) -> np.ndarray:
        return self.space.conj().T.copy()

    def fidelities(self, states: np.ndarray) -> np.ndarray:
        return (np.abs(states @ self._bras) ** 2).sum(axis=1)

    def errors(self, states: np.ndarray) -> np.ndarray:
        if self.spectrum is None:
            return 1 - self.fidelities(states)
        return np.einsum("ij,ji->i", states.conj(), self.spectrum.excess @ states.T).real

    @cached_property
    def projector(self) -> np.ndarray:
        """The projector on `space`, flat: its dot product with a density row is the fidelity."""
        return (self.space.T @ self.space.conj()).ravel()

    def mixed_error(self, density: np.ndarray) -> float:
        if self.spectrum is None:
            return 1 - float((density.T.ravel() @ self.projector).real)
        return float((self.spectrum.excess @ density).trace().real)


def load_target(call: vocabulary.TargetCall, place: Place) -> TargetState:
    match call:
        case vocabulary.Bell():
            return from_tableau(ghz_state(2))
        case vocabulary.Ghz(qubits=n):
            return from_tableau(ghz_state(n))
        case vocabulary.W(qubits=n):
            return from_amplitudes(np.bitwise_count(np.arange(1 << n)) == 1, place)
        case vocabulary.ClusterState(qubits=n):
            return _graph(tuple(vocabulary.LineMap(n).pairs()), n)
        case vocabulary.GraphState(edges=edges):
            if isinstance(edges.value, vocabulary.CouplingMap) or edges.value:
                graph = listed(edges)
                if graph.qubits <= MAX_STABILISER_QUBITS:
                    return _graph(graph.pairs, graph.qubits)
            message = f"a graph has some edges, and at most {MAX_STABILISER_QUBITS} qubits"
            raise InputError(message, place, "write `graph([[0, 1], [1, 2]])`")
        case vocabulary.Stabilisers(generators=Path() as path):
            entries = generators_in(_read_text(path, place), str(path))
            return from_tableau(stabilised_by(entries, Place(str(path))))
        case vocabulary.Stabilisers(generators=tuple() as given):
            return from_tableau(stabilised_by([(each.value, each.place) for each in given], place))
        case vocabulary.State(amplitudes=Path() as path):
            return from_amplitudes(_read_array(path, place), Place(str(path)))
        case vocabulary.State(amplitudes=amplitudes):
            return from_amplitudes(np.array(amplitudes, complex), place)
        case vocabulary.Qasm(path=path):
            return from_qasm(_read_text(path, place), str(path))
        case vocabulary.Ground(path=path):
            return _ground(path, place)
    raise TypeError(f"not a target: {call!r}")


def from_tableau(tableau: Tableau, operations: Sequence[Operation] = ()) -> TargetState:
    state = tableau.amplitudes() if tableau.qubits <= MAX_QUBITS else np.zeros(0, complex)
    return TargetState(state, state[None], None, operations, tableau)


def _graph(edges: vocabulary.Pairs, qubits: int) -> TargetState:
    """A graph state, with the circuit that defines it if it is too large to search thoroughly."""
    opening = [Operation("h", (), (qubit,)) for qubit in range(qubits)]
    layers, busy = {}, [0] * qubits  # each edge takes the first layer that is free at both ends
    for a, b in edges:
        layers[a, b] = layer = ~(taken := busy[a] | busy[b]) & (taken + 1)
        busy[a], busy[b] = busy[a] | layer, busy[b] | layer
    circuit = opening + [
        Operation("cz", (), edge) for edge in sorted(edges, key=layers.__getitem__)
    ]
    return from_tableau(graph_state(edges, qubits), circuit * (qubits > MAX_QUBITS))


def from_amplitudes(
    amplitudes: np.ndarray, place: Place, operations: Sequence[Operation] = ()
) -> TargetState:
    count = amplitudes.size
    refusal = InputError(
        f"a state cannot have {' by '.join(map(str, amplitudes.shape or (1,)))} amplitudes",
        place,
        f"give one list of 2, 4, 8, … numbers, for at most {MAX_QUBITS} qubits, "
        f"or {_RECOGNISED_QUBITS} of a stabiliser state",
    )
    is_vector = count in amplitudes.shape and count.bit_count() == 1
    if not is_vector or not 2 <= count <= 1 << _RECOGNISED_QUBITS:
        raise refusal
    state = np.array(amplitudes, complex).ravel()
    if not np.isfinite(state).all() or not state.any():
        raise InputError("the amplitudes must be finite and not all zero", place)
    state /= np.abs(state).max()
    state /= np.linalg.norm(state)
    tableau = tableau_of(state)
    if count <= 1 << MAX_QUBITS:
        return TargetState(state, state[None], None, operations, tableau)
    if tableau is None:
        raise refusal
    return from_tableau(tableau, operations)


def _unreadable(path: Path, place: Place, error: OSError) -> InputError:
    hint = "a path is taken from the folder of the search file"
    return InputError(f"cannot read {path}: {error.strerror}", place, hint)


def _read_array(path: Path, place: Place) -> np.ndarray:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
        if array.dtype.kind in "biufc":
            return array
    except OSError as error:
        raise _unreadable(path, place, error) from None
    except (ValueError, EOFError):
        pass
    hint = "write it with numpy.save(path, amplitudes)"
    raise InputError("this is not a .npy file of numbers", Place(str(path)), hint)


def _read_text(path: Path, place: Place) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise _unreadable(path, place, error) from None
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text", Place(str(path)), "save it as UTF-8") from None
    if len(text) > MAX_FILE_BYTES:
        raise InputError(f"a target's file has at most {MAX_FILE_BYTES:,} bytes", Place(str(path)))
    return text


def from_qasm(text: str, file: str) -> TargetState:
    from qkanc.circuits.core.qasm import read_qasm

    qubits, operations = read_qasm(text, file)
    if qubits > MAX_QUBITS:
        return from_tableau(_clifford_state(qubits, operations, Place(file)), operations)
    steps = Operators(operator(each.matrix, each.qubits) for each in operations)
    return from_amplitudes(steps.in_turn(zero_state(qubits)), Place(file), operations)


def _clifford_state(qubits: int, operations: Sequence[Operation], place: Place) -> Tableau:
    if tableau := Tableau(()).padded(qubits).after(operations):
        return tableau
    where = next(touched for action, touched in actions(operations) if action is None)
    name = next(o.name for o in operations if o.qubits == where and not action_of(o.matrix))
    message = (
        f"a circuit of more than {MAX_QUBITS} qubits must be a Clifford circuit, "
        f"and `{name}` on qubit {where[0]} is not a Clifford gate"
    )
    raise InputError(message, place, "use gates such as h, s, x, cx, cz and swap")


def _ground(path: Path, place: Place) -> TargetState:
    terms = read_terms(_read_text(path, place), str(path))
    identity = "I" * len(next(iter(terms)))
    offset = terms.pop(identity, 0.0)  # kept apart, so that a large one costs no precision
    energies, space = ground_space(pauli_sum({identity: 0.0, **terms}))
    spread = float(energies[-1] - energies[0]) or 1.0
    excess = pauli_sum({identity: -energies[0], **terms}) / spread
    gap = float(energies[1] - energies[0]) / spread if len(space) == 1 else 0.0
    # Projecting one basis state picks a sparse member of a degenerate space.
    state = space[:, np.argmax((np.abs(space) ** 2).sum(axis=0).round(9))].conj() @ space
    spectrum = Spectrum(excess, float(energies[0]) + offset, spread, gap)
    state /= np.linalg.norm(state)
    return TargetState(state, space, spectrum, tableau=tableau_of(state))
