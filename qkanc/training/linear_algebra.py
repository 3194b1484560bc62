"""Damped normal equations, through LAPACK with no checks or copies around it."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs


def factor(hessian: np.ndarray, damping: np.ndarray) -> np.ndarray:
    """Upper R with RᵀR = hessian + diag(damping), more damped if rounding demands it."""
    floor = 1e-14 * np.abs(hessian.diagonal())
    for _ in range(40):
        matrix = hessian.copy()
        matrix.flat[:: len(matrix) + 1] += damping + floor
        triangle, failed = dpotrf(matrix.T, lower=True, overwrite_a=True)
        if not failed:
            return triangle.T
        floor = floor * 10 + 1e-300
    return np.diag(np.full(len(hessian), 1e150))  # not finite, so no step can be trusted


def solve(triangle: np.ndarray, right: np.ndarray) -> np.ndarray:
    return dpotrs(triangle.T, right, lower=True)[0]


def restricted(matrix: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The rows and columns at these places."""
    return matrix.take(kept, 0).take(kept, 1)


def boxed_step(
    hessian: np.ndarray,
    gradient: np.ndarray,
    damping: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
) -> np.ndarray:
    """A move between `low` and `high` that nearly minimises the damped quadratic.

    Coordinates that would leave the box are pinned to it, and the rest are solved for again.
    """
    step = np.zeros(len(gradient))
    pinned = ((low >= 0) & (gradient >= 0)) | ((high <= 0) & (gradient <= 0))
    pull = gradient
    for _ in range(4):
        free = np.flatnonzero(~pinned)
        if not len(free):
            break
        inner = hessian if len(free) == len(step) else restricted(hessian, free)
        step[free] = -solve(factor(inner, damping[free]), pull[free])
        outside = (step < low) | (step > high)
        if not outside.any():
            break
        step, pinned = np.minimum(np.maximum(step, low), high), pinned | outside
        pull = gradient + hessian @ (step * pinned)
    return step
