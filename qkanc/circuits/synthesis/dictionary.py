"""Approximating a one-qubit unitary by a word of fixed gates, by meeting in the middle.

A unitary, up to its phase, is a unit quaternion: the two complex numbers of its first column.
"""

from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from qkanc.circuits.core.circuit import Gate
from qkanc.circuits.core.words import Word

EXACT_WORD = 1e-20  # the error that rounding may leave
_SIZES = 1000, 250_000  # most words that are exact are in the small dictionary
_SALT = np.array([1, 2**0.5, 3**0.5, 5**0.5]) * 2.0**34


class Spelling(NamedTuple):
    """A word that approximates a unitary, and the most infidelity that it can cause."""

    word: Word
    error: float


def _quaternion(matrix: np.ndarray) -> np.ndarray:
    return matrix[:, 0] / np.sqrt(np.linalg.det(matrix) + 0j)


def _product(later: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    a, b, c, d = later[..., 0], later[..., 1], earlier[..., 0], earlier[..., 1]
    return np.stack([a * c - b.conj() * d, b * c + a.conj() * d], axis=-1)


class Dictionary:
    """The shortest word for each of about `size` matrices, shortest first."""

    def __init__(self, letters: tuple[Gate, ...], size: int) -> None:
        self.letters = letters
        factors = np.array([_quaternion(gate.matrix) for gate in letters]).reshape(-1, 2)
        by_length, arrivals = [np.array([[1, 0j]])], [np.zeros(1, int)]
        known, first = self._keys(by_length[0]), 0
        while len(by_length[-1]) and len(known) < size:
            longer = _product(factors, by_length[-1][:, None]).reshape(-1, 2)
            keys, places = np.unique(self._keys(longer), return_index=True)
            fresh = known[np.searchsorted(known, keys).clip(max=len(known) - 1)] != keys
            places = np.sort(places[fresh])
            arrivals.append(first * len(letters) + places)
            first, known = len(known), np.sort(np.append(known, keys[fresh]), kind="stable")
            by_length.append(longer[places])
        self.is_complete = not len(by_length[-1])
        self._quaternions, self._arrivals = np.concatenate(by_length), np.concatenate(arrivals)
        self._lengths = np.repeat(np.arange(len(by_length)), list(map(len, by_length)))

    @staticmethod
    def _keys(quaternions: np.ndarray) -> np.ndarray:
        return np.abs(quaternions.view(float) @ _SALT).round().astype(np.int64)

    def _word(self, index: int) -> Word:
        backwards = []
        while index:
            index, letter = divmod(int(self._arrivals[index]), len(self.letters))
            backwards.append(self.letters[letter])
        return tuple(reversed(backwards))

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        points = self._quaternions.view(float)
        return KDTree(np.concatenate([points, -points]), balanced_tree=False)

    @cached_property
    def _openings(self) -> np.ndarray:
        """The first halves to try: one of each class of words that differ by a final Clifford."""
        zero, one = _product(self._quaternions, np.array([0.8, 0.6 * np.exp(1j)])).T
        across, along = 2 * zero.conj() * one, np.abs(zero) ** 2 - np.abs(one) ** 2
        marks = across.real**4 + across.imag**4 + along**4
        return np.unique(marks.round(11), return_index=True)[1]

    def spellings(self, matrix: np.ndarray) -> list[Spelling]:
        """Words that approximate `matrix`, from short to long, each nearer than the one before."""
        wanted, count = _quaternion(matrix), len(self._lengths)
        infidelities = 1 - (self._quaternions.view(float) @ wanted.view(float)) ** 2
        singles = np.flatnonzero(np.diff(np.minimum.accumulate(infidelities), prepend=2) < 0)
        openings = self._openings if infidelities[singles[-1]] > 1e-13 else np.zeros(1, int)
        undone = self._quaternions[openings] * [1, -1]
        undone[:, 0] = undone[:, 0].conj()
        distances, closings = self._tree.query(_product(wanted, undone).view(float))
        errors = np.append(
            distances**2 * (1 - distances**2 / 4), np.maximum(infidelities[singles], 1e-13)
        )
        openings, closings = np.append(openings, singles * 0), np.append(closings % count, singles)
        order = np.lexsort((errors, self._lengths[openings] + self._lengths[closings]))
        least = np.minimum.accumulate(np.maximum(errors[order], EXACT_WORD))
        return [
            Spelling(self._word(openings[index]) + self._word(closings[index]), errors[index])
            for index in order[np.diff(least, prepend=3) < -1e-6 * least]
        ]


@lru_cache(maxsize=4)
def _dictionary(letters: tuple[Gate, ...], size: int) -> Dictionary:
    return Dictionary(letters, size)


def are_dense(letters: tuple[Gate, ...]) -> bool:
    """Whether words of these gates can approximate any one-qubit unitary."""
    return not _dictionary(letters, _SIZES[0]).is_complete


def spellings(letters: tuple[Gate, ...], matrix: np.ndarray) -> list[Spelling]:
    for size in _SIZES:
        found = _dictionary(letters, size).spellings(matrix)
        if found[-1].error < EXACT_WORD:
            break
    return found
