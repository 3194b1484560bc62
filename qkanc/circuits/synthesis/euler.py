"""Any one-qubit matrix as at most three rotations, with the fixed gates that they need."""

from collections.abc import Sequence
from math import pi

import numpy as np

from qkanc.circuits.core.circuit import PAULIS, ROTATIONS, Gate
from qkanc.circuits.core.words import Word, bloch, clifford_words, matrix_of
from qkanc.circuits.synthesis.steps import TINY


def _rotation(name: str, angle: float) -> Gate:
    return Gate(name, (0,), (float(angle) + pi) % (2 * pi) - pi)


def sideways(axis: str, singles: Sequence[Gate]) -> Word | None:
    """The fewest fixed gates that carry a rotation's axis to one at right angles."""
    words = clifford_words([gate for gate in singles if gate.name not in ROTATIONS])
    return next((word for turn, word in words.items() if not turn[4 * ROTATIONS.index(axis)]), None)


class Euler:
    """An Euler decomposition: rotations about `outer`, an axis at right angles, then `outer`.

    With only one kind of rotation, the second axis is reached by a fixed word on either side.
    """

    def __init__(self, outer: str, singles: Sequence[Gate]) -> None:
        others = [n for n in ("ry", "rx", "rz") if n != outer and any(g.name == n for g in singles)]
        self.outer, self._inner = outer, others[0] if others else outer
        self._word = () if others else sideways(outer, singles)
        axis, word = PAULIS[outer[1]], matrix_of(self._word or ())
        inner = word @ PAULIS[self._inner[1]] @ word.conj().T
        # In this frame the outer axis is Z and the inner one is Y.
        frame = np.linalg.eigh(axis)[1][:, ::-1]
        if self._word is not None:
            frame = frame * [1, -1j * (frame.conj().T @ inner @ frame)[1, 0]]
        self._frame, self._twice = frame, word @ word
        self._sign = np.trace(axis @ self._twice @ axis @ self._twice.conj().T).real / 2

    def _angles(self, matrix: np.ndarray) -> tuple[float, float, float]:
        """A matrix's three Euler angles, in the order in which they act."""
        turned = self._frame.conj().T @ matrix @ self._frame
        bottom, corner = turned[1] / np.sqrt(np.linalg.det(turned) + 0j)
        total, difference = np.angle(corner), np.angle(bottom)
        if abs(bottom) < TINY or abs(corner) < TINY:
            total = difference = total if abs(bottom) < TINY else difference
        return total - difference, 2 * np.arctan2(abs(bottom), abs(corner)), total + difference

    def spared(self, matrix: np.ndarray, axis: str) -> Gate:
        """A rotation about `axis` to split off the matrix's end, so that the rest needs two."""
        if axis == self.outer:
            return _rotation(axis, self._angles(matrix)[2])
        # No first rotation is needed once the inner axis ends up at right angles to the outer.
        end = bloch(matrix @ self._twice.conj().T) @ bloch(self._frame)[:, 1]
        outer, about = (ROTATIONS.index(name) for name in (self.outer, axis))
        return _rotation(axis, np.arctan2(end[outer], np.cross(np.eye(3)[about], end)[outer]))

    def whole(self, matrix: np.ndarray) -> list[Gate] | None:
        """The decomposition with rotations by 0 kept, or None if the gates cannot make it."""
        if self._word is None:
            _, middle, last = self._angles(matrix)
            return [_rotation(self.outer, last)] if middle < TINY else None
        first, middle, last = self._angles(matrix @ self._twice.conj().T)
        if not self._word and abs(_rotation(self.outer, first).angle) > pi - TINY:
            first, middle, last = 0, -middle, last + pi
        inner = *self._word, _rotation(self._inner, middle), *self._word
        return [_rotation(self.outer, first * self._sign), *inner, _rotation(self.outer, last)]

    def __call__(self, matrix: np.ndarray) -> list[Gate] | None:
        _, middle, last = self._angles(matrix)
        gates = [_rotation(self.outer, last)] if middle < TINY else self.whole(matrix)
        return gates and [g for g in gates if g.name not in ROTATIONS or abs(g.angle) > TINY]
