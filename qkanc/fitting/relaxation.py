"""A lower bound on a quadratic over levels, from the dual of its semidefinite relaxation.

Take a parabola in each level out of the quadratic. If the rest is convex, its minimum over real
numbers plus each parabola's minimum over its levels is a lower bound. That holds for any
parabolas, so a rough choice costs time but never the proof. A concave one stands for the ends of a
range, and a convex one for the gaps between levels.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dgeqrf, dposv, dpotrf, dpotrs, dtrtri

# The temperature, as a share of the gap for each coordinate. The levels are colder by `_SHARPNESS`.
_HEAT, _SHARPNESS = 0.4, 8.0


@dataclass(frozen=True, eq=False)
class Quadratic:
    """`value + 2·gradient·x + x·hessian·x`, over the integers from 0 to `top`."""

    value: float
    gradient: np.ndarray
    hessian: np.ndarray
    top: np.ndarray

    def at(self, levels: np.ndarray) -> float:
        return float(self.value + (2 * self.gradient + self.hessian @ levels) @ levels)

    def within(self, low: np.ndarray, high: np.ndarray) -> "Quadratic":
        """The same over the levels that these bounds leave free, counted from `low`."""
        free = np.flatnonzero(high > low)
        gradient = (self.gradient + self.hessian @ low)[free]
        return Quadratic(self.at(low), gradient, self.hessian[free][:, free], (high - low)[free])


class Relaxation(NamedTuple):
    """The quadratic as `bound + |triangle·(x - centre)|²` plus parabolas that are never negative.

    `terms` has their coefficients of x², x and 1.
    """

    bound: float
    triangle: np.ndarray
    centre: np.ndarray
    terms: np.ndarray

    @staticmethod
    def of(quadratic: Quadratic, bends: np.ndarray, slopes: np.ndarray) -> "Relaxation | None":
        """Take out bends·x² + slopes·x. None if the rest is not convex."""
        triangle, failed = dpotrf(quadratic.hessian - np.diag(bends))
        if failed:
            return None
        gradient, top = quadratic.gradient - slopes / 2, quadratic.top
        centre = -dpotrs(triangle, gradient)[0]
        vertex = np.clip(np.rint(-slopes / np.where(bends > 0, 2 * bends, np.inf)), 0, top)
        floors = np.minimum((bends * vertex + slopes) * vertex, (bends * top + slopes) * top)
        bound = float(quadratic.value + gradient @ centre + floors.sum())
        return Relaxation(bound, triangle, centre, np.array([bends, slopes, -floors]))

    def reordered(self, order: np.ndarray) -> "Relaxation":
        triangle = np.triu(dgeqrf(self.triangle[:, order])[0])
        return Relaxation(self.bound, triangle, self.centre[order], self.terms[:, order])

    def spread(self) -> np.ndarray:
        """The inverse of the convex part's Hessian."""
        inverse = dtrtri(self.triangle)[0]
        return inverse @ inverse.T


def first_relaxation(quadratic: Quadratic, cutoff: float) -> Relaxation:
    """A relaxation by x·(top - x) alone, which gives up a little of its bound to be convex."""
    top, gap = quadratic.top, 0.0
    bends = -1e-15 * np.abs(quadratic.hessian.diagonal()) - 1e-15 * abs(cutoff) / top**2.0 - 1e-100
    for _ in range(2):  # the first time measures the gap
        bends -= gap / (4 * len(top) * top**2.0)
        while not (convex := Relaxation.of(quadratic, bends, -bends * top)):
            bends *= 10
        relaxation = convex
        gap = max(cutoff - relaxation.bound, 0.0)
    return relaxation


def tightened(
    quadratic: Quadratic, relaxation: Relaxation, cutoff: float, steps: int
) -> tuple[Relaxation, int]:
    """Improve the parabolas by Newton's method. Also return the steps taken.

    The highest bound would leave the convex part singular, so that fixing levels would hardly
    raise it. So this maximises a free energy instead, at a temperature that falls with the gap.
    Its gradient is the difference between the moments of a Gaussian and those of the levels.
    """
    size, each = len(quadratic.top), np.arange(len(quadratic.top))

    def free_energy(own: Relaxation, heat: float) -> tuple[float, np.ndarray]:
        """That, and the chance of each of the current step's `levels`."""
        costs = ((own.terms[0] * levels + own.terms[1]) * levels + own.terms[2]) * _SHARPNESS / heat
        least = np.where(counts > 0, costs, np.inf).min(axis=0)
        weights = counts * np.exp(np.minimum(least - costs, 0))
        sums = weights.sum(axis=0)
        entropy = (np.log(sums) - least).sum() / _SHARPNESS - np.log(own.triangle.diagonal()).sum()
        return own.bound - heat * entropy, weights / sums

    for step in range(steps):
        if relaxation.bound >= cutoff:
            return relaxation, step
        heat, centre = _HEAT * (cutoff - relaxation.bound) / size, relaxation.centre
        levels, counts = _cells(quadratic.top, centre)
        energy, chances = free_energy(relaxation, heat)
        spread, offsets = relaxation.spread(), levels - centre
        powers = np.array([offsets**2, offsets])
        means = (powers * chances).sum(axis=1)
        powers -= means[:, None]
        own = np.einsum("ilk,jlk->ijk", powers * chances, powers) * (_SHARPNESS / heat)
        means[0] -= spread.diagonal() * heat / 2
        hessian = np.zeros((2, size, 2, size))
        hessian[0, :, 0], hessian[1, :, 1] = spread**2 * (heat / 2), spread / 2
        hessian[:, each, :, each] += own.transpose(2, 0, 1)
        _, move, failed = dposv(hessian.reshape(2 * size, -1).T, means.ravel(), overwrite_a=True)
        gain = float(move @ means.ravel())
        if failed or not gain > 0.02 * size * heat:
            return relaxation, step + 1
        move = np.array([move[:size], move[size:] - 2 * move[:size] * centre])
        for share in 0.5 ** np.arange(20):
            trial = Relaxation.of(quadratic, *(relaxation.terms[:2] + share * move))
            if trial and free_energy(trial, heat)[0] > energy + 0.1 * share * gain:
                relaxation = trial
                break
        else:
            return relaxation, step + 1
    return relaxation, steps


def _cells(top: np.ndarray, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each coordinate, a column of levels and how many each stands for: more, far from here."""
    most = int(top.max())
    if most < 32:
        edges = np.minimum(np.arange(most + 2)[:, None], top + 1)
    else:
        inner = np.clip(np.rint(np.clip(centre, 0, top)) + _offsets(most)[:, None], 1, top)
        edges = np.vstack([0 * top, inner, top + 1])  # each end is a cell of its own
    return np.minimum((edges[1:] + edges[:-1] - 1) / 2, top), np.diff(edges, axis=0)


@lru_cache(maxsize=64)
def _offsets(most: int) -> np.ndarray:
    outwards = np.unique(np.ceil(1.2 ** np.arange(np.log(most + 1) / np.log(1.2) + 1)))
    return np.concatenate([-outwards[::-1], [0], outwards])
