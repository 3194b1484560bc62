"""How many two-qubit gates the target's entanglement demands, whatever the other gates are."""

from collections.abc import Sequence

import numpy as np

from qkanc.circuits.task.cuts import chosen_cuts, crossings
from qkanc.circuits.task.problem import SearchProblem


class Bounds:
    """Lower bounds on the two-qubit gates across each cut.

    A CX across a cut at most doubles the Schmidt rank there, which caps the fidelity.
    """

    def __init__(self, problem: SearchProblem) -> None:
        self.qubits, spectrum = problem.qubits, problem.target.spectrum
        self._cuts = chosen_cuts(self.qubits)
        slack = problem.allowed
        if spectrum is not None:
            slack = slack / spectrum.gap if spectrum.gap else 1.0
        tensor = problem.target.state.reshape((2,) * self.qubits).T
        self._needed = np.array([_gates_across(tensor, int(cut), slack) for cut in self._cuts], int)
        self._is_exact = slack < 1e-8

    @property
    def fewest(self) -> int:
        """A lower bound on the two-qubit gates of any circuit that reaches the target."""
        entangled = int((self._needed[: self.qubits] > 0).sum())
        least = max(int(self._needed.max(initial=0)), (entangled + 1) // 2)
        if self._needed.all():
            return max(least, self.qubits - 1)
        if not self._is_exact or len(self._cuts) < 2 ** (self.qubits - 1) - 1:
            return least
        # A product of k entangled parts has 2^(k-1) - 1 cuts with nothing across them.
        return max(least, self.qubits - int((self._needed == 0).sum() + 1).bit_length())

    def can_be_met(self, pairs: Sequence[Sequence[int]]) -> bool:
        """Whether one of these pairs crosses each cut that a gate must cross."""
        return bool(np.all((self._needed == 0) | (crossings(self._cuts, pairs) > 0)))

    def missing(self, pairs: Sequence[Sequence[int]]) -> np.ndarray:
        """For each cut, how many more two-qubit gates must cross it than those on these pairs."""
        return np.maximum(self._needed - crossings(self._cuts, pairs), 0)


def _gates_across(tensor: np.ndarray, cut: int, slack: float) -> int:
    side = [qubit for qubit in range(tensor.ndim) if cut >> qubit & 1]
    matrix = np.moveaxis(tensor, side, range(len(side))).reshape(1 << len(side), -1)
    held = np.cumsum(np.linalg.svd(matrix, compute_uv=False) ** 2)
    return int((held < 1 - slack - 1e-12).sum()).bit_length()
