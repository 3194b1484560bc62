"""Score tests: how much of a formula's error each new factor, or each free curve, would remove.

They need no refit. To first order a change moves the formula along one vector of rows, and only
the part of that vector that the formula's own numbers cannot follow is a gain.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qkanc.formulas.dictionary import Dictionary
from qkanc.formulas.fitting import Rows
from qkanc.formulas.length import length
from qkanc.formulas.tree import Sum, evaluate

DEGREE, _PAIRED = 11, 400
_J, _K = np.indices((DEGREE + 1, DEGREE + 1))


class Residual(NamedTuple):
    """What a formula leaves. The lines of `basis` are orthonormal, and span what it can follow."""

    basis: np.ndarray
    direction: np.ndarray
    size: float

    def probes(self, slope: np.ndarray) -> np.ndarray:
        return (np.vstack([self.basis, self.direction]) * slope).astype(np.float32).T


def residual_of(residuals: np.ndarray, jacobian: np.ndarray) -> Residual:
    norms = np.linalg.norm(jacobian, axis=1)
    lines = jacobian[norms > 0] / norms[norms > 0, None]
    spreads, axes = np.linalg.eigh(lines @ lines.T)
    kept = spreads > 1e-12
    basis = (axes[:, kept] / np.sqrt(spreads[kept])).T @ lines
    left = residuals - (basis @ residuals) @ basis
    size = float(np.linalg.norm(left)) + 1e-300
    return Residual(basis, left / size, size)


def factor_scores(
    dictionary: Dictionary, slope: np.ndarray, residual: Residual, rows: Rows
) -> tuple[np.ndarray, np.ndarray]:
    """For `slope` times each factor: the share of the squares that it removes, and its weight."""
    size = np.abs(slope).max()
    slope = slope / size
    cross = dictionary.values @ residual.probes(slope)
    norms = dictionary.squares @ (slope**2).astype(np.float32)
    left = norms - np.einsum("kp,kp->k", cross[:, :-1], cross[:, :-1])
    # Below this share of its norm, what is left of a factor is the rounding of single floats.
    weights = np.where(left > 3e-6 * norms, cross[:, -1] / (left + 1e-6 * norms), 0).astype(float)
    rows.meter.work += 100 + dictionary.values.size * (0.0004 + 0.00003 * cross.shape[1])
    return weights * cross[:, -1], weights * (residual.size / size) / dictionary.sizes


def pair_scores(
    dictionary: Dictionary, slope: np.ndarray, residual: Residual, rows: Rows
) -> tuple[np.ndarray, np.ndarray]:
    """`factor_scores` for each two of the first factors. A weight is that of the line's factor.

    The best single factor is often a blend of two true ones, and hides them both.
    """
    size = np.abs(slope).max()
    lines = dictionary.values[:_PAIRED] * (slope / size)
    whole = np.linalg.norm(lines, axis=1)
    lines -= (lines @ residual.basis.T) @ residual.basis
    norms = np.linalg.norm(lines, axis=1)
    norms[norms <= 1e-3 * whole] = np.inf
    lines /= norms[:, None]
    cosines, along = lines @ lines.T, lines @ residual.direction
    weights = (along[:, None] - cosines * along) / np.maximum(1 - cosines**2, 1e-6)
    shares = weights * along[:, None]
    rows.meter.work += 100 + len(lines) ** 2 * (0.015 + 0.00004 * rows.count)
    scales = residual.size / size / norms / dictionary.sizes[:_PAIRED]
    return np.triu(shares + shares.T, 1), weights * scales[:, None]


class Curves:
    """A Chebyshev curve of each inner, on its logarithm where it is a positive product."""

    def __init__(self, inners: Sequence[Sum], rows: Rows) -> None:
        self.inners, self.bits, self._rows = inners, np.array(list(map(length, inners))), rows
        u = np.array([evaluate(each, rows.x) for each in inners]).reshape(-1, rows.count)
        is_product = np.array([len(each) == 1 and len(each[0].powers) > 1 for each in inners], bool)
        on_logs = is_product & (u > 0).all(axis=1)
        u[on_logs] = np.log(u[on_logs])
        low, middle, high = np.sort(u)[
            :, [rows.count // 8, rows.count // 2, -1 - rows.count // 8]
        ].T
        t = np.arctan((u - middle[:, None]) / (high - low + 1e-300)[:, None])
        t -= t.min(axis=1, keepdims=True)
        t = np.nan_to_num(2 * t / t.max(axis=1, keepdims=True) - 1).astype(np.float32)
        # A product of two of these polynomials is the mean of two others, up to twice the degree.
        self._polynomials = np.ones((2 * DEGREE + 1, *t.shape), np.float32)
        self._polynomials[1] = t
        for k in range(2, len(self._polynomials)):
            self._polynomials[k] = 2 * t * self._polynomials[k - 1] - self._polynomials[k - 2]
        rows.meter.work += 300 + 25 * len(inners) + 0.05 * t.size

    def scores(self, slope: np.ndarray, residual: Residual) -> np.ndarray:
        """The share of the squares that `slope` times a free curve of each inner removes."""
        slope, count = slope / np.linalg.norm(slope), len(self.inners)
        lines = self._polynomials.reshape(-1, len(slope))
        moments = (lines @ (slope**2).astype(np.float32)).reshape(2 * DEGREE + 1, count).T
        probes = residual.probes(slope)
        cross = (lines[: (DEGREE + 1) * count] @ probes).reshape(DEGREE + 1, count, probes.shape[1])
        cross = np.ascontiguousarray(cross.transpose(1, 0, 2))
        followed, along = cross[..., :-1], cross[..., -1:]
        gram = (moments[:, _J + _K] + moments[:, abs(_J - _K)]) / 2
        gram += 2e-5 * np.eye(DEGREE + 1, dtype=np.float32) - followed @ followed.transpose(0, 2, 1)
        self._rows.meter.work += 100 + 5 * count + lines.size * (0.0003 + 0.00002 * probes.shape[1])
        return (np.linalg.solve(gram, along) * along).sum(axis=(1, 2))
