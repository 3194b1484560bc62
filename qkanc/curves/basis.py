"""A curve's basis functions as a dense matrix, for set-up work and for drawing."""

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
