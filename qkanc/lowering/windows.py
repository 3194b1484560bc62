"""One move of some control points, each up, down or nowhere, as a BQM with no auxiliaries."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from qkanc.lowering.quadratise import columns_of

if TYPE_CHECKING:
    import dimod


@dataclass(frozen=True, eq=False)
class Window:
    """Setting variable k moves coordinate `points[k]` by `moves[k]` levels."""

    bqm: "dimod.BinaryQuadraticModel"
    points: np.ndarray
    moves: np.ndarray

    def decode(self, samples: "dimod.SampleSet", levels: np.ndarray) -> np.ndarray:
        """The levels after each sample's move."""
        bits = columns_of(samples, list(self.bqm.variables))
        moved = np.tile(levels, (len(bits), 1))
        np.add.at(moved.T, self.points, (bits * self.moves).T)
        return moved


def window(
    points: np.ndarray,
    up: np.ndarray,
    down: np.ndarray,
    step: np.ndarray,
    value: float,
    gradient: np.ndarray,
    hessian: np.ndarray,
) -> Window:
    """The BQM of value + 2·gradient·δ + δ·hessian·δ, for these coordinates.

    Each may rise by `up` or fall by `down` levels of size `step`; a move of 0 gets no variable.
    """
    import dimod

    moves = np.column_stack([up, -down]).ravel()
    owners = np.repeat(np.arange(len(points)), 2)[moves != 0]
    moves = moves[moves != 0]
    sizes = moves * step[owners]
    form = hessian[np.ix_(owners, owners)] * np.outer(sizes, sizes)
    linear = 2 * gradient[owners] * sizes + form.diagonal()
    bqm = dimod.BinaryQuadraticModel(linear, 2 * np.triu(form, 1), value, "BINARY")
    labels = (
        f"p{p}.{'up' if m > 0 else 'down'}" for p, m in zip(points[owners], moves, strict=True)
    )
    bqm.relabel_variables(dict(enumerate(labels)))
    return Window(bqm, points[owners], moves)
