"""One move of some control points, each up, down or nowhere, as a BQM with no auxiliaries."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from qkanc.lowering.quadratise import columns_of, dense_bqm

if TYPE_CHECKING:
    import dimod


@dataclass(frozen=True, eq=False)
class Window:
    """Setting variable k moves coordinate `points[k]` by `moves[k]` levels."""

    bqm: "dimod.BinaryQuadraticModel"
    points: np.ndarray
    moves: np.ndarray

    def shifts(self, samples: "dimod.SampleSet", among: np.ndarray) -> np.ndarray:
        """For each sample, how many levels each of these coordinates moves."""
        bits = columns_of(samples, list(self.bqm.variables))
        return bits @ ((self.points[:, None] == among) * self.moves[:, None])

    def decode(self, samples: "dimod.SampleSet", levels: np.ndarray) -> np.ndarray:
        """The levels after each sample's move."""
        among = np.unique(self.points)
        moved = np.tile(levels, (len(samples), 1))
        moved[:, among] += self.shifts(samples, among)
        return moved


def window(
    points: np.ndarray,
    up: np.ndarray,
    down: np.ndarray,
    value: float,
    gradient: np.ndarray,
    hessian: np.ndarray,
) -> Window:
    """The BQM of value + 2·gradient·δ + δ·hessian·δ, for a move of δ levels in these coordinates.

    Each may rise by `up` or fall by `down` levels; a move of 0 gets no variable.
    """
    moves = np.column_stack([up, -down]).ravel()
    owners = np.repeat(np.arange(len(points)), 2)[moves != 0]
    moves = moves[moves != 0]
    form = hessian[np.ix_(owners, owners)] * moves * moves[:, None]
    linear = 2 * gradient[owners] * moves + form.diagonal()
    labels = (
        f"p{point}.{'up' if move > 0 else 'down'}"
        for point, move in zip(points[owners].tolist(), moves.tolist(), strict=True)
    )
    return Window(dense_bqm(linear, 2 * np.triu(form, 1), value, labels), points[owners], moves)
