"""Stabiliser states with their signs, for any number of qubits.

A one-qubit Pauli is a number: 1 for X, 2 for Z and 3 for Y. A set of bits is a Python integer.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import product
from typing import NamedTuple, Protocol

import numpy as np

from qkanc.circuits.core.circuit import PAULIS

LETTERS = "IXZY"
_MATRICES = [np.eye(2), PAULIS["x"], PAULIS["z"], PAULIS["y"]]

Action = tuple[tuple[int, bool], ...]  # each Pauli's image under a gate, and whether it is negated


class Acting(Protocol):
    """A gate, with bit k of its matrix's indices on `qubits[k]`."""

    @property
    def qubits(self) -> tuple[int, ...]: ...

    @property
    def matrix(self) -> np.ndarray: ...


class Pauli(NamedTuple):
    """The operator i^phase · X^x · Z^z."""

    x: int
    z: int
    phase: int

    @classmethod
    def signed(cls, x: int, z: int, is_negative: bool = False) -> "Pauli":
        return cls(x, z, ((x & z).bit_count() + 2 * is_negative) % 4)

    @property
    def is_negative(self) -> bool:
        return (self.phase - (self.x & self.z).bit_count()) % 4 == 2

    def times(self, other: "Pauli") -> "Pauli":
        phase = self.phase + other.phase + 2 * (self.z & other.x).bit_count()
        return Pauli(self.x ^ other.x, self.z ^ other.z, phase % 4)

    def text(self, qubits: int) -> str:
        letters = (LETTERS[(self.x >> q & 1) + 2 * (self.z >> q & 1)] for q in range(qubits))
        return "-" * self.is_negative + "".join(letters)


def ones(bits: int) -> Iterator[int]:
    while bits:
        yield (bits & -bits).bit_length() - 1
        bits &= bits - 1


def bit_matrix(numbers: Sequence[int], width: int) -> np.ndarray:
    """A row of 0s and 1s for each number, lowest bit first."""
    data = b"".join(number.to_bytes(width // 8 + 1, "little") for number in numbers)
    rows = np.frombuffer(data, np.uint8).reshape(len(numbers), width // 8 + 1)
    return np.unpackbits(rows, axis=1, count=width, bitorder="little")


def integers(matrix: np.ndarray) -> list[int]:
    """The inverse of `bit_matrix`."""
    rows = np.packbits(matrix, axis=1, bitorder="little")
    return [int.from_bytes(row.tobytes(), "little") for row in rows]


def dependencies(vectors: Iterable[int]) -> Iterator[int]:
    """For each vector that is a sum of earlier ones, the bit mask of it and them."""
    basis: dict[int, tuple[int, int]] = {}  # by the highest bit
    for index, vector in enumerate(vectors):
        parts = 1 << index
        while earlier := basis.get(vector.bit_length()):
            vector, parts = vector ^ earlier[0], parts ^ earlier[1]
        if vector:
            basis[vector.bit_length()] = vector, parts
        else:
            yield parts


def product_of(paulis: Sequence[Pauli], chosen: int) -> Pauli:
    return reduce(Pauli.times, (paulis[index] for index in ones(chosen)), Pauli(0, 0, 0))


def action_of(matrix: np.ndarray) -> Action | None:
    """What a gate does to each Pauli on its qubits, two bits a qubit; None unless a Clifford."""
    return _action(np.asarray(matrix, complex).tobytes(), len(matrix)) if len(matrix) < 8 else None


@lru_cache(maxsize=4096)
def _action(entries: bytes, size: int) -> Action | None:
    matrix = np.frombuffer(entries, complex).reshape(size, size)
    paulis = np.array([reduce(np.kron, each) for each in product(_MATRICES, repeat=size // 2)])
    overlaps = np.einsum("iab,jba->ji", paulis, matrix @ paulis @ matrix.conj().T).real / size
    if np.abs(overlaps - overlaps.round()).max() > 1e-7:
        return None
    return tuple((int(np.abs(row).argmax()), bool(row.sum() < 0)) for row in overlaps)


def actions(gates: Iterable[Acting]) -> Iterator[tuple[Action | None, tuple[int, ...]]]:
    """The gates' actions. A run on one qubit counts as one gate, as T then T is a Clifford."""
    runs: dict[int, np.ndarray] = {}
    for gate in gates:
        if len(gate.qubits) == 1:
            earlier = runs.get(gate.qubits[0])
            runs[gate.qubits[0]] = gate.matrix if earlier is None else gate.matrix @ earlier
            continue
        yield from ((action_of(runs.pop(q)), (q,)) for q in gate.qubits if q in runs)
        yield action_of(gate.matrix), gate.qubits
    yield from ((action_of(run), (qubit,)) for qubit, run in runs.items())


@dataclass(frozen=True)
class Tableau:
    """A stabiliser state. Each of its integers has a bit for each generator."""

    columns: tuple[int, ...]  # for each qubit, the generators with an X there, then those with a Z
    signs: int = 0

    @classmethod
    def of(cls, generators: Sequence[Pauli]) -> "Tableau":
        """The state with these generators, which are independent, and one for each qubit."""
        x, z, _ = zip(*generators, strict=True)
        bits = np.stack([bit_matrix(part, len(generators)).T for part in (x, z)], axis=1)
        signs = sum(each.is_negative << index for index, each in enumerate(generators))
        return cls(tuple(integers(bits.reshape(-1, len(generators)))), signs)

    @property
    def qubits(self) -> int:
        return len(self.columns) // 2

    def padded(self, qubits: int) -> "Tableau":
        """The state with more qubits, in |0⟩."""
        more = (column for q in range(self.qubits, qubits) for column in (0, 1 << q))
        return Tableau((*self.columns, *more), self.signs)

    def generators(self) -> list[Pauli]:
        bits = bit_matrix(self.columns, self.qubits).T
        parts = enumerate(zip(integers(bits[:, ::2]), integers(bits[:, 1::2]), strict=True))
        return [Pauli.signed(x, z, bool(self.signs >> index & 1)) for index, (x, z) in parts]

    def after(self, gates: Iterable[Acting], undo: bool = False) -> "Tableau | None":
        """The state after the gates, or before them if `undo`; None unless they are Cliffords."""
        columns, signs = list(self.columns), self.signs
        for action, qubits in list(actions(gates))[:: -1 if undo else 1]:
            if action is None:
                return None
            places = [2 * qubit + part for qubit in qubits for part in (0, 1)]
            having = [(1 << self.qubits) - 1]  # for each Pauli here, the generators that have it
            for place in places:
                column, columns[place] = columns[place], 0
                having = [each & ~column for each in having] + [each & column for each in having]
            for pauli, (image, is_negated) in enumerate(action):
                old, new = (image, pauli) if undo else (pauli, image)
                if having[old]:
                    signs ^= having[old] * is_negated
                    for bit in ones(new):
                        columns[places[bit]] |= having[old]
        return Tableau(tuple(columns), signs)

    def diagonal(self) -> list[Pauli]:
        """Generators of the stabilisers that have only Zs."""
        generators = self.generators()
        return [product_of(generators, each) for each in dependencies(g.x for g in generators)]

    def chance_of_zeros(self) -> float:
        """The fidelity with |0…0⟩."""
        diagonal = self.diagonal()
        is_possible = not any(each.is_negative for each in diagonal)
        return is_possible * 2.0 ** (len(diagonal) - self.qubits)

    def lone_stabilisers(self) -> list[tuple[int, bool]] | None:
        """For a product state, each qubit's Pauli and whether it is negated; or else None."""
        planes = list(zip(self.columns[::2], self.columns[1::2], strict=True))
        if any(x and z and x != z for x, z in planes):
            return None
        # A generator's sign is the product of those of its qubits.
        negated = next(dependencies([*(x | z for x, z in planes), self.signs]))
        return [(bool(x) + 2 * bool(z), bool(negated >> q & 1)) for q, (x, z) in enumerate(planes)]

    def amplitudes(self) -> np.ndarray:
        index = np.arange(1 << self.qubits)
        possible = np.ones(len(index), bool)
        for each in self.diagonal():
            possible &= np.bitwise_count(index & each.z) % 2 == each.is_negative
        state = (index == possible.argmax()).astype(complex)
        for x, z, phase in self.generators():
            state += (1j**phase * (-1.0) ** np.bitwise_count(index & z) * state)[index ^ x]
        return state / np.linalg.norm(state)


def _independent(vectors: Sequence[int]) -> list[int]:
    dependent = {each.bit_length() - 1 for each in dependencies(vectors)}
    return [vector for index, vector in enumerate(vectors) if index not in dependent]


def _certain(state: np.ndarray, flips: int) -> dict[int, Pauli]:
    """By z, each multiple of X^flips Z^z that stabilises the state, from a Walsh transform."""
    values = state[np.arange(len(state)) ^ flips].conj() * state
    for _ in range(len(state).bit_length() - 1):
        values = np.concatenate([values[::2] + values[1::2], values[::2] - values[1::2]])
    found = np.flatnonzero(np.abs(values) > 1 - 1e-10).tolist()
    return {z: Pauli(flips, z, round(-2 * np.angle(values[z]) / np.pi) % 4) for z in found}


def tableau_of(state: np.ndarray) -> Tableau | None:
    """The tableau of some amplitudes, or None if they are not a stabiliser state's."""
    support, diagonal = np.flatnonzero(np.abs(state) > 1e-4), _certain(state, 0)
    generators = [diagonal[z] for z in _independent(list(diagonal))]
    for flips in _independent((support ^ support[0]).tolist()):
        generators += list(_certain(state, flips).values())[:1]
    return Tableau.of(generators) if 1 << len(generators) == len(state) else None
