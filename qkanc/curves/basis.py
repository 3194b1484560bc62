"""A curve's basis functions as a dense matrix, for set-up work and for drawing."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from qkanc.curves.curve import Curve, Window
from qkanc.curves.expression import Expr, evaluate, numpy_operations, variable


@lru_cache(maxsize=64)
def _window_of(part: Curve) -> tuple[Expr, Window]:
    return (symbol := variable()), part.window(symbol)


def basis_matrix(curve: Curve, t: np.ndarray) -> np.ndarray:
    """The matrix that takes control points to the curve's values at `t`."""
    matrix = np.zeros((len(t), curve.size))
    rows, offset = np.arange(len(t)), 0
    for part in curve.parts:
        symbol, window = _window_of(part)
        start, *values = evaluate([window.start, *window.values], {symbol: t}, numpy_operations())
        for k, value in enumerate(values):
            matrix[rows, np.asarray(start, dtype=int) + offset + k] = value
        offset += part.size
    return matrix


def points_near(
    curve: Curve, function: Callable[[np.ndarray], np.ndarray], ridge: float
) -> np.ndarray:
    """The control points whose curve comes closest to the function on [0, 1], under a ridge."""
    t = np.linspace(0, 1, 4 * curve.size)
    basis = basis_matrix(curve, t)
    return np.linalg.solve(basis.T @ basis + ridge * np.eye(curve.size), basis.T @ function(t))
