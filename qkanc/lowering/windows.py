"""A window: a small BQM that asks which control points should go up, down or nowhere."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from qkanc.lowering.decoding import columns_of
from qkanc.lowering.penalty import Penalty
from qkanc.lowering.polynomial import BITS, Polynomial
from qkanc.lowering.quadratise import BqmVariables, Lowered, quadratise

if TYPE_CHECKING:
    import dimod


@dataclass(frozen=True, eq=False)
class Moves:
    """Setting the bit `labels[k]` moves coordinate `points[k]` by `strides[k]` levels."""

    labels: list[str]
    points: np.ndarray
    strides: np.ndarray

    def shifts(self, samples: "dimod.SampleSet", among: np.ndarray) -> np.ndarray:
        """For each sample, how many levels each of these coordinates moves."""
        bits = columns_of(samples, self.labels)
        return bits @ ((self.points[:, None] == among) * self.strides[:, None])

    def decode(self, samples: "dimod.SampleSet", levels: np.ndarray) -> np.ndarray:
        """The levels after each sample's move."""
        among = np.unique(self.points)
        moved = np.tile(levels, (len(samples), 1))
        moved[:, among] += self.shifts(samples, among)
        return moved


@dataclass(frozen=True, eq=False)
class WindowBqm(Lowered):
    """A window. Its energy is the objective after a move, as the linearised network predicts it."""

    moves: Moves

    def stamped(self, stamp: str) -> "WindowBqm":
        """The window with this suffix on its labels."""
        labels = [label + stamp for label in self.labels]
        bqm = self.bqm.relabel_variables(dict(zip(self.labels, labels, strict=True)), inplace=False)
        return replace(self, labels=labels, bqm=bqm, moves=replace(self.moves, labels=labels))


def window(
    points: np.ndarray,
    up: np.ndarray,
    down: np.ndarray,
    value: float,
    gradient: np.ndarray,
    hessian: np.ndarray,
) -> WindowBqm:
    """The BQM of value + 2·gradient·δ + δ·hessian·δ, for a move of δ levels in these coordinates.

    Each may rise by `up` or fall by `down` levels; a move of 0 gets no bit.
    """
    strides = np.column_stack([up, -down]).ravel()
    owners, strides = np.repeat(np.arange(len(points)), 2)[strides != 0], strides[strides != 0]
    labels = [
        f"p{point}.{'up' if stride > 0 else 'down'}"
        for point, stride in zip(points[owners].tolist(), strides.tolist(), strict=True)
    ]
    # The linearised network is the present one, plus its derivative by each coordinate times
    # that coordinate's move. In the basis of those functions it is linear in the bits.
    coefficients = np.zeros((1 + len(labels), 1 + len(points)))
    coefficients[range(len(coefficients)), np.r_[0, 1 + owners]] = np.r_[1, strides]
    linearised = Polynomial(BITS, BITS.monomials(range(len(labels))), coefficients)
    gram = np.block([[np.array([[value]]), gradient[None]], [gradient[:, None], hessian]])
    variables = BqmVariables.of(labels, linearised.monomials)
    lowered = quadratise(variables, linearised.squared(gram), Penalty(0.0))
    return WindowBqm(**vars(lowered), moves=Moves(labels, points[owners], strides))
