"""The forms that curves are stored in, and bounds on them. One loop in C evaluates them all."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache
from math import ceil, factorial, floor
from typing import NamedTuple

import numpy as np

from qkanc.curves import Bezier, BSpline, Categories, Curve
from qkanc.curves.basis import basis_matrix
from qkanc.curves.continued import as_declared

MOST_BITS = 16
# What is not on a curve's own lattice is stored with this many more bits.
FINER_BITS = 6
_DENSITIES = 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512
# From a function's values at seven knots to the cubic B-spline's point at the middle one.
_STENCIL = np.array([-1, 12, -75, 344, -75, 12, -1]) / 216
_SAMPLES_AN_INTERVAL = 16
_WEIGHTS_AT_A_KNOT = {1: [1.0], 2: [1 / 2, 1 / 2], 3: [1 / 6, 4 / 6, 1 / 6]}


class Span(NamedTuple):
    """Where a node's true and computed values lie, and the most that they differ by.

    `usual` is its value where every input is at its median. If it `wraps`, 0 and 1 are one place.
    """

    low: float
    high: float
    error: float
    usual: float
    wraps: bool = False


class Family(IntEnum):
    """Outside its intervals a `POLYNOMIAL` goes on as it is, and the others follow a tangent."""

    SPLINE = 0
    POLYNOMIAL = 1
    CONTINUED = 2


def finer(bits: int) -> int:
    return min(bits + FINER_BITS, MOST_BITS)


@dataclass(frozen=True)
class Spline:
    """A uniform B-spline or a Bézier curve; at degree 0, a class with `intervals` categories.

    It has `intervals` from t = 0 to 1, and some more `before` and `after`. If it `is_copy`, it
    stands for a curve of another kind.
    """

    degree: int
    intervals: int
    bits: int
    family: Family = Family.SPLINE
    is_copy: bool = False
    before: int = 0
    after: int = 0

    @property
    def count(self) -> int:
        return self.before + self.intervals + self.after

    @property
    def size(self) -> int:
        return self.count + self.degree

    @property
    def factor(self) -> int:
        """What the value is multiplied by, since de Boor's steps are taken with no division."""
        return factorial(self.degree) if self.family == Family.SPLINE else 1

    @property
    def _pull(self) -> int:
        """The most that the slope can be, over the greatest rise from one point to the next."""
        return 1 if self.family == Family.SPLINE else self.degree

    def covering(self, span: Span) -> "Spline":
        """A copy goes on as far as its source does, since its curve may bend there."""
        if not self.is_copy:
            return self
        before, after = -floor(span.low * self.intervals), ceil((span.high - 1) * self.intervals)
        return replace(self, before=max(before, 0), after=max(after, 0))

    def _beyond(self, span: Span) -> tuple[float, float]:
        """How many intervals the span reaches past each end."""
        below = -span.low * self.intervals - self.before
        return max(below, 0), max((span.high - 1) * self.intervals - self.after, 0)

    def hull(self, points: np.ndarray, span: Span) -> np.ndarray:
        """Numbers, between the least and the greatest of which the curve stays on the span."""
        if not self.degree:
            return points
        if self.family == Family.POLYNOMIAL:
            return _blossom(self.degree, span.low, span.high) @ points
        # At an end, the curve and its slope are averages of these points and of their rises.
        below, above = (each * self._pull for each in self._beyond(span))
        first, last, ends = points[: self.degree + 1], points[-self.degree - 1 :], [points]
        if below:
            ends.append(first[:-1] - below * (first[1:] - first[:-1]))
        if above:
            ends.append(last[1:] + above * (last[1:] - last[:-1]))
        return np.concatenate(ends)

    def steepest(self, points: np.ndarray, span: Span) -> float:
        """A bound on the slope by t."""
        rises = points[1:] - points[:-1]
        if self.family == Family.POLYNOMIAL:
            rises = _blossom(self.degree - 1, span.low, span.high) @ rises
        return float(np.abs(rises).max()) * self.intervals * self._pull

    def jump(self, points: np.ndarray) -> float:
        """How far apart the curve's two ends are."""
        weights = _WEIGHTS_AT_A_KNOT[self.degree if self.family == Family.SPLINE else 1]
        return abs(float((points[-len(weights) :] - points[: len(weights)]) @ weights))

    def growth(self, span: Span) -> float:
        """A bound on every number met in evaluating the curve, if its points lie in [0, 1]."""
        if self.family == Family.POLYNOMIAL:
            return 2 * max(1, 2 * span.high - 1, 1 - 2 * span.low) ** self.degree
        return self.factor * (1 + 2 * max(self._beyond(span)) * self._pull * bool(self.degree))

    def rounding(self, span: Span) -> float:
        """A bound on the error of evaluating the curve, if each product loses less than 1."""
        return self.degree * self.growth(span)

    def points_for(self, part: Curve, points: np.ndarray) -> np.ndarray:
        return _copying(self, part) @ points if self.is_copy else points

    def distance(self, own: np.ndarray, part: Curve, points: np.ndarray, span: Span) -> np.ndarray:
        """Numbers that enclose this curve less the part, each with its points, on the span."""
        if not self.is_copy:
            return self.hull(own - points, span)
        mine, theirs = _sampled(self, part)
        gaps = mine @ own - theirs @ points
        # Between samples a smooth function passes them by an eighth of its second difference.
        slack = np.abs(np.diff(gaps, 2)).max()
        return np.array([gaps.min() - slack, gaps.max() + slack])


@lru_cache(maxsize=1024)
def spline_for(part: Curve, bits: int) -> Spline:
    """The form of a curve part whose levels have these bits. Other kinds get a cubic copy."""
    own = min(bits, MOST_BITS)
    if isinstance(part, Categories):
        return Spline(0, part.count, own)
    if isinstance(inner := as_declared(part), Bezier):
        family = Family.POLYNOMIAL if inner is part else Family.CONTINUED
        return Spline(inner.degree, 1, own, family if inner.degree > 1 else Family.SPLINE)
    if isinstance(part, BSpline) and part.degree <= 3:
        return Spline(part.degree, part.intervals, own)
    for density in _DENSITIES:
        copy = Spline(3, density, finer(bits), is_copy=True)
        if 2 * density >= part.size:
            mine, theirs = _sampled(copy, part)
            if np.abs(mine @ _copying(copy, part) - theirs).max() <= 2.0 ** (1 - copy.bits):
                break
    return copy


@lru_cache(maxsize=16)
def _copying(copy: Spline, part: Curve) -> np.ndarray:
    """The matrix from the part's points to the copy's."""
    knots = (np.arange(copy.size + 6) - 4 - copy.before) / copy.intervals
    values = basis_matrix(part, knots)
    return np.sum([w * values[k : k + copy.size] for k, w in enumerate(_STENCIL)], axis=0)


@lru_cache(maxsize=4)
def _sampled(copy: Spline, part: Curve) -> tuple[np.ndarray, np.ndarray]:
    """The basis functions of both, all over the copy's intervals."""
    along = np.linspace(0, 1, _SAMPLES_AN_INTERVAL * copy.count + 1)
    t = (along * copy.count - copy.before) / copy.intervals
    return basis_matrix(BSpline(copy.count), along), basis_matrix(part, t)


@lru_cache(maxsize=64)
def _blossom(degree: int, low: float, high: float) -> np.ndarray:
    """The matrix from a Bézier curve's points to those of its stretch from `low` to `high`."""
    rows = []
    for count in range(degree + 1):
        row = np.ones(1)
        for t in [low] * (degree - count) + [high] * count:
            row = np.convolve(row, [1 - t, t])
        rows.append(row)
    return np.array(rows)
