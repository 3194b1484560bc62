"""Splits curves into their parts, and parts into polynomial pieces."""

from dataclasses import dataclass
from functools import lru_cache
from math import floor

import numpy as np
from numpy.polynomial import polynomial

from qkanc.curves import BSpline, Curve
from qkanc.curves.expression import Operations, evaluate, variable

# Above this degree, powers of t itself cancel too much, and those of t - ½ are used.
_HIGHEST_PLAIN_DEGREE = 5


@dataclass(frozen=True)
class Pieces:
    """A curve's polynomial pieces.

    Row j of `coefficients` is in ascending powers of t - origins[j]. A spline has a piece from each
    knot on, and the last is a straight line. `slope_before` is the slope of the line before the
    first knot. A polynomial has one piece, which holds everywhere.
    """

    origins: np.ndarray
    coefficients: np.ndarray
    slope_before: float | None = None


def by_part(curve: Curve, values: np.ndarray) -> list[tuple[Curve, np.ndarray]]:
    """Each part of a curve with its slice of `values`, which has an entry for each point."""
    ends = np.cumsum([part.size for part in curve.parts])
    return list(zip(curve.parts, np.split(values, ends[:-1]), strict=True))


def pieces_of(part: Curve, points: np.ndarray) -> Pieces | None:
    """A curve part's polynomial pieces, or None if it is not made of polynomials."""
    if (degree := part.polynomial_degree) is not None:
        origin = 0.5 * (degree > _HIGHEST_PLAIN_DEGREE)
        _, basis = _local_basis(part, origin, 0.0, degree)
        return Pieces(np.array([origin]), (points @ basis)[None])
    if not isinstance(part, BSpline):
        return None
    starts, bases = _spline_bases(part)
    windows = points[starts[:, None] + np.arange(bases.shape[1])]
    before, *others = np.einsum("jk,jkp->jp", windows, bases)
    return Pieces(np.arange(part.intervals + 1) / part.intervals, np.array(others), before[1])


@lru_cache(maxsize=64)
def _spline_bases(part: BSpline) -> tuple[np.ndarray, np.ndarray]:
    """A spline's `_local_basis` results: before the first knot, then after each knot."""
    count = part.intervals
    places = [(0.0, -1.0), *((knot / count, 0.5 / count) for knot in range(count + 1))]
    starts, bases = zip(*(_local_basis(part, *each, part.degree) for each in places), strict=True)
    return np.array(starts), np.array(bases)


def _local_basis(part: Curve, origin: float, probe: float, degree: int) -> tuple[int, np.ndarray]:
    """The window at t = origin + probe: its start, and its functions in powers of t - origin."""
    t = variable()
    window = part.window(t)
    bindings = {t: np.array([origin, 1.0])}
    start, *values = evaluate([window.start, *window.values], bindings, _near(probe))
    return int(start[0]), np.array([np.pad(each, (0, degree + 1 - len(each))) for each in values])


def _near(probe: float) -> Operations:
    """Operations on polynomials, in which each comparison is decided at the point `probe`."""

    def at(value: np.ndarray) -> float:
        return float(polynomial.polyval(probe, value))

    return {
        "constant": lambda number: np.array([number]),
        "add": polynomial.polyadd,
        "subtract": polynomial.polysub,
        "multiply": polynomial.polymul,
        "floor": lambda value: np.array([floor(at(value))], float),
        "maximum": lambda a, b: max(a, b, key=at),
        "minimum": lambda a, b: min(a, b, key=at),
        "if_less": lambda a, b, then, otherwise: then if at(a) < at(b) else otherwise,
    }
