"""A curve's basis functions as a dense matrix, for set-up work and for drawing."""

from collections.abc import Callable

import numpy as np

from qkanc.curves.curve import Curve
from qkanc.curves.expression import evaluate, numpy_operations, variable


def basis_matrix(curve: Curve, t: np.ndarray) -> np.ndarray:
    """The matrix that takes control points to the curve's values at `t`."""
    matrix = np.zeros((len(t), curve.size))
    rows, offset, symbol = np.arange(len(t)), 0, variable()
    for part in curve.parts:
        window = part.window(symbol)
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
