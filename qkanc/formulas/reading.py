"""Read products and sums of many columns off a residual, where a dictionary would be too long."""

from collections.abc import Iterator

import numpy as np

from qkanc.formulas.fitting import Rows
from qkanc.formulas.scoring import Residual
from qkanc.formulas.tree import Sum, Term, power_of


def least_squares(lines: np.ndarray, target: np.ndarray) -> np.ndarray:
    gram = lines @ lines.T
    return np.linalg.solve(gram + np.diag(1e-9 * gram.diagonal() + 1e-300), lines @ target)


def envelope(values: np.ndarray, weights: np.ndarray, rows: Rows) -> Term:
    """The product of whole powers that best follows the size of `values`: a line on logarithms."""
    usable = np.isfinite(values) & (values != 0)
    weights = np.where(usable, weights / weights.max(), 0)
    logs = np.log(np.abs(np.where(usable, values, 1)))
    lines = np.vstack([rows.logs - rows.logs.mean(axis=1, keepdims=True), np.ones(rows.count)])
    exponents = np.rint(least_squares(lines * weights, logs * weights)[:-1]).tolist()
    pairs = zip(rows.active, exponents, strict=True)
    return Term(1.0, tuple((column, each) for column, each in pairs if 0 < abs(each) <= 6))


def ridges(slope: np.ndarray, residual: Residual, rows: Rows) -> Iterator[Sum]:
    """A product and a sum along which the residual bends most.

    The second derivatives of a curve of w·z are a multiple of w wᵀ, so w is their main axis.
    """
    plain = [column for column in rows.active if column not in rows.binary]
    positive = [column for column in plain if column in rows.positive]
    if len(positive) > 2 and (axis := _main_axis(np.log(rows.x[positive]), slope, residual)).any():
        axis /= np.abs(axis).max()
        whole = min((axis, 2 * axis), key=lambda own: np.abs(own - np.rint(own)).max())
        powers = zip(positive, np.rint(whole).tolist(), strict=True)
        yield (Term(1.0, tuple(each for each in powers if each[1])),)
    if len(plain) > 1 and (axis := _main_axis(rows.x[plain], slope, residual)).any():
        sizes = np.abs(axis) * rows.x[plain].std(axis=1)
        kept = np.flatnonzero(sizes > 0.2 * sizes.max())
        if len(kept) > 1:
            yield tuple(power_of(plain[k], 1, float(axis[k] / axis[kept[0]])) for k in kept)


def _main_axis(z: np.ndarray, slope: np.ndarray, residual: Residual) -> np.ndarray:
    spreads = z.std(axis=1) + 1e-300
    z = (z - z.mean(axis=1, keepdims=True)) / spreads[:, None]
    first, second = np.triu_indices(len(z))
    lines = np.vstack([z[first] * z[second], z, np.ones(len(slope))]) * slope / np.abs(slope).max()
    lines -= (lines @ residual.basis.T) @ residual.basis
    bends = np.zeros((len(z), len(z)))
    bends[first, second] = np.nan_to_num(least_squares(lines, residual.direction)[: len(first)])
    sizes, axes = np.linalg.eigh(bends + bends.T)
    return axes[:, np.abs(sizes).argmax()] / spreads * bends.any()
