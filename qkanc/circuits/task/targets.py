"""The state that a search aims at, and how far any other state is from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from qkanc.base.errors import InputError, Place
from qkanc.circuits import vocabulary
from qkanc.circuits.core.qelib import Operation
from qkanc.circuits.core.simulator import Operators, operator, zero_state
from qkanc.circuits.task.hamiltonian import ground_space, pauli_sum, read_terms
from qkanc.circuits.vocabulary import MAX_QUBITS

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_FILE_BYTES = 4_000_000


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
    """

    state: np.ndarray
    space: np.ndarray
    spectrum: Spectrum | None = None
    operations: Sequence[Operation] = ()  # of a circuit that came with the target

    @property
    def qubits(self) -> int:
        return len(self.state).bit_length() - 1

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
            return _pure(np.array([1, 0, 0, 1]), place)
        case vocabulary.Ghz(qubits=n):
            return _pure(np.isin(np.arange(1 << n), [0, (1 << n) - 1]), place)
        case vocabulary.W(qubits=n):
            return _pure(np.bitwise_count(np.arange(1 << n)) == 1, place)
        case vocabulary.ClusterState(qubits=n):
            index = np.arange(1 << n)
            return _pure((-1.0) ** np.bitwise_count(index & (index >> 1)), place)
        case vocabulary.State(amplitudes=Path() as path):
            return _pure(_read_array(path, place), Place(str(path)))
        case vocabulary.State(amplitudes=amplitudes):
            return _pure(np.array(amplitudes, complex), place)
        case vocabulary.Qasm(path=path):
            return _prepared(path, place)
        case vocabulary.Ground(path=path):
            return _ground(path, place)
    raise TypeError(f"not a target: {call!r}")


def _pure(
    amplitudes: np.ndarray, place: Place, operations: Sequence[Operation] = ()
) -> TargetState:
    count = amplitudes.size
    if count not in amplitudes.shape or count & (count - 1) or not 2 <= count <= 1 << MAX_QUBITS:
        raise InputError(
            f"a state cannot have {' by '.join(map(str, amplitudes.shape or (1,)))} amplitudes",
            place,
            f"give one list of 2, 4, 8, … numbers, for at most {MAX_QUBITS} qubits",
        )
    state = np.array(amplitudes, complex).ravel()
    if not np.isfinite(state).all() or not state.any():
        raise InputError("the amplitudes must be finite and not all zero", place)
    state /= np.abs(state).max()
    state /= np.linalg.norm(state)
    return TargetState(state, state[None], operations=operations)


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


def _prepared(path: Path, place: Place) -> TargetState:
    from qkanc.circuits.core.qasm import read_qasm

    qubits, operations = read_qasm(_read_text(path, place), str(path))
    steps = Operators(operator(each.matrix, each.qubits) for each in operations)
    return _pure(steps.in_turn(zero_state(qubits)), place, operations)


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
    return TargetState(state / np.linalg.norm(state), space, spectrum)
