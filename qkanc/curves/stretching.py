"""Relates a curve to the one that takes its place on a wider domain."""

from typing import NamedTuple

import numpy as np

from qkanc.curves.basis import basis_matrix
from qkanc.curves.bspline import BSpline
from qkanc.curves.curve import Curve
from qkanc.curves.fourier import Fourier

# Past this magnification of its points, a polynomial is no use as a start, and is levelled off.
_MOST_MAGNIFIED = 1e6
# Where no curve is exact, this is what the new ground counts for beside the old.
_NEW_GROUND = 1e-3
_ROUNDING = 1e-14


class Affine(NamedTuple):
    """The new t is `offset + slope * t`. The slope is 0 if the old domain had no width."""

    offset: float
    slope: float


def _nodes(curve: Curve) -> np.ndarray:
    """Arguments at which the curve's functions are told apart well."""
    count = 4 * curve.size
    if isinstance(curve, Fourier):
        return np.arange(count) * (curve.period or 2) / count
    if isinstance(curve, BSpline) and curve.intervals > curve.degree:
        return np.linspace(0, 1, count)
    return (1 - np.cos(np.linspace(0, np.pi, count))) / 2


def _solved(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    found = np.linalg.lstsq(basis, values, rcond=None)[0]
    return np.where(np.abs(found) > _ROUNDING, found, 0)


def _first_interval(old: Curve, new: Curve, affine: Affine) -> int | None:
    """Where the old domain begins among the new intervals, unless these are wider than its own."""
    own = old.intervals if isinstance(old, BSpline) else 1
    if isinstance(new, BSpline) and abs(affine.slope * new.intervals - own) < 1e-9:
        return round(affine.offset * new.intervals)
    return None


def restriction(old: Curve, new: Curve, affine: Affine) -> np.ndarray:
    """The matrix R, new by old, that makes the new functions from the old, on the old domain.

    So there, new points p give the curve that the old points Rᵀp do. It is exact.
    """
    if not affine.slope:
        return np.outer(basis_matrix(new, np.array([affine.offset])), old.constant)
    if isinstance(old, BSpline) and (first := _first_interval(old, new, affine)) is not None:
        return np.eye(new.size, old.size, -first)
    t = _nodes(old)
    return _solved(basis_matrix(old, t), basis_matrix(new, affine.offset + affine.slope * t)).T


def extension(old: Curve, new: Curve, affine: Affine) -> np.ndarray:
    """The matrix, new by old, that takes points to ones with the same curve on the old domain.

    Beyond it a spline levels off, and a polynomial or a wave goes on. Where intervals were joined,
    the curve is only the nearest one.
    """
    if not affine.slope:
        return np.outer(new.constant, basis_matrix(old, np.zeros(1)))
    if (first := _first_interval(old, new, affine)) is not None:
        own = restriction(old, new, affine)[first : first + old.size]
        own = own if isinstance(old, BSpline) else np.linalg.inv(own.T)
        return own[np.clip(np.arange(new.size) - first, 0, old.size - 1)]
    t = _nodes(new)
    before, basis = (t - affine.offset) / affine.slope, basis_matrix(new, t)
    if not isinstance(new, BSpline):
        with np.errstate(all="ignore"):
            values = basis_matrix(old, before)
        if np.abs(values).max() < _MOST_MAGNIFIED:
            return _solved(basis, values)
    own, level = _nodes(old), basis_matrix(old, np.clip(before, 0, 1))
    return _solved(
        np.vstack([basis_matrix(new, affine.offset + affine.slope * own), _NEW_GROUND * basis]),
        np.vstack([basis_matrix(old, own), _NEW_GROUND * level]),
    )
