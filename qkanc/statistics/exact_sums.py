"""Exact sums of float64 arrays, held as floating-point expansions: terms that do not overlap."""

from collections.abc import Iterable

import numpy as np


def two_sum(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rounded sum and its exact rounding error (Knuth)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def two_product(a: np.ndarray, b: float) -> tuple[np.ndarray, np.ndarray]:
    """The rounded product and its exact rounding error (Dekker)."""
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(np.array(b))
    product = a * b
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def _halves(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mantissas, exponents = np.frexp(numbers)
    high = np.ldexp(np.rint(mantissas * 2.0**26), exponents - 26)
    return high, numbers - high


def distil(terms: Iterable[np.ndarray]) -> list[np.ndarray]:
    """Renormalise finite terms: the same sum, with each too small to change the one before it."""
    found, settled = list(terms), False
    while not settled:
        settled = True
        for index in range(len(found) - 1, 0, -1):
            total, lost = two_sum(found[index - 1], found[index])
            settled = settled and bool((total == found[index - 1]).all())
            found[index - 1 : index + 1] = total, lost
        while len(found) > 1 and not found[-1].any():
            found.pop()
        settled = settled or len(found) < 3
    return found


def times(terms: Iterable[np.ndarray], factor: float) -> list[np.ndarray]:
    """Terms whose exact sum is `factor` times that of `terms`. They are not distilled."""
    if factor in (1, -1):
        return [term * factor for term in terms]
    return [part for term in terms for part in two_product(term, factor)]
