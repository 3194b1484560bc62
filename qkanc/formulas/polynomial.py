"""Sparse polynomials and their ratios, whose terms are too alike to be found one at a time."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np

from qkanc.formulas.fitting import Rows
from qkanc.formulas.tree import GROUP, ONE, Call, Sum, Term, as_term, evaluate

_HIGHEST_DEGREE, _HIGHEST_IN_A_RATIO, _MOST_TRIED, _MOST_KEPT = 8, 4, 130, 12
# The bits of the residuals that a term must save.
_PRICE = 12.0
# Below this share of the target, a residual may be the rounding of an ill-conditioned fit.
_ROUNDING = 1e-10


def polynomials(rows: Rows) -> Iterator[Sum]:
    """For each degree, a polynomial and a ratio of two, if they need only a few of its terms."""
    terms = [ONE]
    for degree in range(1, _HIGHEST_DEGREE + 1):
        for columns in combinations_with_replacement(rows.active, degree):
            powers = Counter(columns)
            if all(powers[column] < 2 for column in rows.binary):
                terms.append(Term(1.0, tuple((k, float(own)) for k, own in powers.items())))
        if len(terms) > min(_MOST_TRIED, rows.count / 2):
            return
        lines = np.array([evaluate((term,), rows.x) for term in terms]) * rows.weights
        weights = _sparse_fit(lines, rows.y * rows.weights, rows)
        if 0 < np.count_nonzero(weights) <= _MOST_KEPT:
            yield _sum_of(terms, weights)
        if degree <= _HIGHEST_IN_A_RATIO and len(terms) < rows.count / 4 and weights.any():
            yield from _ratio(terms, lines, rows)


def _sum_of(terms: list[Term], weights: np.ndarray) -> Sum:
    return tuple(terms[k].scaled(float(weights[k])) for k in np.flatnonzero(weights))


def _ratio(terms: list[Term], lines: np.ndarray, rows: Rows) -> Iterator[Sum]:
    """y = p / q is linear as y q = p, once one term of q is given the weight 1."""
    basis = np.linalg.qr(lines.T)[0]
    moved = basis * rows.y[:, None]
    # Of all q of one size, this is the one for which y q is nearest to a polynomial.
    q = basis @ np.linalg.svd(moved - basis @ (basis.T @ moved), full_matrices=False)[2][-1]
    units = lines / np.linalg.norm(lines, axis=1, keepdims=True)
    pivot = int(np.abs(np.linalg.lstsq(units.T, q)[0]).argmax())
    others = np.vstack([lines, -rows.y * np.delete(lines, pivot, axis=0)])
    weights = _sparse_fit(others, rows.y * lines[pivot], rows)
    above, below = weights[: len(terms)], np.insert(weights[len(terms) :], pivot, 1.0)
    if above.any() and np.count_nonzero(below) > 1 and np.count_nonzero(weights) < _MOST_KEPT:
        divisor = Call(GROUP, _sum_of(terms, below), -1.0).alone()
        yield (as_term(_sum_of(terms, above)).times(divisor),)


def _sparse_fit(lines: np.ndarray, y: np.ndarray, rows: Rows) -> np.ndarray:
    """Fit all the lines, and drop the least useful for as long as that saves bits."""
    found, sizes = np.zeros(len(lines)), np.linalg.norm(lines, axis=1)
    rows.meter.work += len(lines) * (60 + len(lines) * rows.count * 0.004)
    if not (np.isfinite(sizes).all() and sizes.all()):
        return found
    lines = lines / sizes[:, None]
    # A slight ridge lets lines be dependent. `root` is a square root of the inverse Gram matrix.
    basis, triangle = np.linalg.qr(np.vstack([lines.T, _ROUNDING * np.eye(len(lines))]))
    root, kept = np.linalg.inv(triangle), np.arange(len(lines))
    weights = root @ (y @ basis[: len(y)])
    squares = float(np.sum((y - weights @ lines) ** 2) + (30 * _ROUNDING) ** 2 * (y @ y))
    while len(kept):
        variances = np.einsum("kr,kr->k", root, root)
        rises = weights**2 / variances
        k = int(rises.argmin())
        if (len(y) - len(kept)) / 2 * np.log2(1 + rises[k] / squares) > _PRICE:
            break
        along, squares = root @ root[k] / variances[k], squares + rises[k]
        weights, root = weights - along * weights[k], root - along[:, None] * root[k]
        weights, root, kept = (np.delete(each, k, axis=0) for each in (weights, root, kept))
    found[kept] = weights / sizes[kept]
    return found
