"""Sums of Pauli strings: their file, their matrix and their ground space."""

import math
import re
from typing import TYPE_CHECKING

import numpy as np

from qkanc.base.errors import InputError, Place

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_HAMILTONIAN_QUBITS = 10
_NUMBER = r"(?P<sign>[+-]?)\s*(?P<number>(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)"
_STRING = r"(?P<string>[IXYZ]+)"
_TERMS = (rf"{_NUMBER}?[\s*,]*{_STRING}", rf"{_STRING}[\s,:]+{_NUMBER}")


def read_terms(text: str, file: str) -> dict[str, float]:
    """The weight of each Pauli string, whose last letter acts on qubit 0."""
    terms: dict[str, float] = {}
    for number, line in enumerate(text.splitlines(), 1):
        if not (written := " ".join(line.partition("#")[0].split())):
            continue
        place = Place(file, number, 1, min(len(line), 200), line[:200])
        matches = (re.fullmatch(pattern, written[:200], re.IGNORECASE) for pattern in _TERMS)
        term = next(filter(None, matches), None)
        if not term or not math.isfinite(weight := float(term["sign"] + (term["number"] or "1"))):
            hint = "write a real weight and a string of I, X, Y and Z, such as `-0.5 XXIZ`"
            raise InputError("this is not a term", place, hint)
        string = term["string"].upper()
        if len(string) > MAX_HAMILTONIAN_QUBITS:
            raise InputError(f"a Hamiltonian has at most {MAX_HAMILTONIAN_QUBITS} qubits", place)
        if len(string) != (first := len(next(iter(terms), string))):
            message = f"this term has {len(string)} qubits, and the first has {first}"
            raise InputError(message, place, "pad the shorter one with I")
        terms[string] = terms.get(string, 0.0) + weight
    if not terms:
        raise InputError("there are no terms", Place(file), "write one a line: `-0.5 XXIZ`")
    return terms


def pauli_sum(terms: dict[str, float]) -> "csr_array":
    from scipy.sparse import csr_array

    size = 1 << len(next(iter(terms)))
    columns = np.arange(size)
    by_flip: dict[int, np.ndarray] = {}
    for string, weight in terms.items():
        flips = int("".join(str(int(letter in "XY")) for letter in string), 2)
        signs = int("".join(str(int(letter in "YZ")) for letter in string), 2)
        values = weight * 1j ** string.count("Y") * (-1.0) ** np.bitwise_count(columns & signs)
        by_flip[flips] = by_flip.get(flips, 0) + values
    rows = np.concatenate([columns ^ flips for flips in by_flip])
    entries = np.concatenate(list(by_flip.values())), (rows, np.tile(columns, len(by_flip)))
    return csr_array(entries, shape=(size, size))


def ground_space(hamiltonian: "csr_array") -> tuple[np.ndarray, np.ndarray]:
    """All the energies, lowest first, and a basis of the ground space, one state a row."""
    dense = hamiltonian.toarray()
    energies, states = np.linalg.eigh(dense if dense.imag.any() else dense.real)
    lowest = energies - energies[0] <= 1e-11 * np.abs(energies).max()
    return energies, states[:, lowest].T.astype(complex)
