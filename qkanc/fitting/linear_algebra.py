"""Damped normal equations, through LAPACK with no checks or copies around it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dtrsv, idamax, strsv
from scipy.linalg.lapack import dpotrf, spotrf

# Single precision's rounding errors stay below this share of the diagonal.
_ROUGH_FLOOR = 2e-6


def factor(hessian: np.ndarray, damping: np.ndarray) -> np.ndarray:
    """The upper Cholesky factor of hessian + diag(damping), more damped if rounding demands it."""
    floor = 1e-14 * np.abs(hessian.diagonal())
    for _ in range(40):
        matrix = hessian.copy()
        matrix.flat[:: len(matrix) + 1] += damping + floor
        triangle, failed = dpotrf(matrix.T, lower=True, overwrite_a=True)
        if not failed:
            return triangle.T
        floor = floor * 10 + 1e-300
    return np.diag(np.full(len(hessian), 1e150))  # not finite, so no step can be trusted


def rough_factor(hessian: np.ndarray, damping: np.ndarray) -> np.ndarray:
    """`factor` in single precision, at twice the speed, for a step that will be corrected."""
    diagonal = hessian.diagonal() + damping
    if diagonal.min() > 1e-20 and diagonal.max() < 1e20:
        matrix = hessian.astype(np.float32)
        matrix.flat[:: len(matrix) + 1] = diagonal * (1 + _ROUGH_FLOOR)
        triangle, failed = spotrf(matrix.T, lower=True, overwrite_a=True)
        if not failed:
            return triangle.T
    return factor(hessian, damping)


def solve(triangle: np.ndarray, right: np.ndarray) -> np.ndarray:
    if triangle.dtype == np.float64:
        half = dtrsv(triangle.T, right, lower=True)
        return dtrsv(triangle.T, half, lower=True, trans=1, overwrite_x=True)
    unit = abs(right[idamax(right)]) or 1.0  # the target's units may overflow single precision
    half = strsv(triangle.T, right / unit, lower=True)
    return strsv(triangle.T, half, lower=True, trans=1, overwrite_x=True).astype(float) * unit


def restricted(matrix: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The square submatrix with the rows and columns `kept`."""
    return matrix.take(kept, 0).take(kept, 1)


@dataclass(frozen=True, eq=False)
class Step:
    """A move, and the factor of the damped Hessian over the coordinates that it left free."""

    move: np.ndarray
    free: np.ndarray
    triangle: np.ndarray

    def solve(self, right: np.ndarray) -> np.ndarray:
        solution = np.zeros(len(right))
        if len(self.free):
            solution[self.free] = solve(self.triangle, right[self.free])
        return solution


def boxed_step(
    hessian: np.ndarray,
    gradient: np.ndarray,
    damping: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    factorise: Callable[[np.ndarray, np.ndarray], np.ndarray] = factor,
) -> Step:
    """A move between `low` and `high` that nearly minimises the damped quadratic.

    Coordinates that would leave the box are pinned to it, and the rest are solved for again.
    """
    step = np.zeros(len(gradient))
    pinned = ((low >= 0) & (gradient >= 0)) | ((high <= 0) & (gradient <= 0))
    shifted_gradient, triangle = gradient, np.empty((0, 0))
    for _ in range(4):
        free = np.flatnonzero(~pinned)
        if not len(free):
            break
        inner = hessian if len(free) == len(step) else restricted(hessian, free)
        triangle = factorise(inner, damping[free])
        step[free] = -solve(triangle, shifted_gradient[free])
        outside = (step < low) | (step > high)
        if not outside.any():
            break
        step, pinned = np.minimum(np.maximum(step, low), high), pinned | outside
        shifted_gradient = gradient + hessian @ (step * pinned)
    return Step(step, free, triangle)
