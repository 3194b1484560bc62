"""Sums of float64 arrays with no rounding: each is kept as terms that do not overlap."""

from collections.abc import Iterable

import numpy as np


def two_sum(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rounded sum, and all that the rounding lost (Knuth)."""
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def two_product(a: np.ndarray, b: float) -> tuple[np.ndarray, np.ndarray]:
    """The rounded product, and all that the rounding lost (Dekker)."""
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(np.array(b))
    product = a * b
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def _halves(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mantissas, exponents = np.frexp(numbers)
    high = np.ldexp(np.rint(mantissas * 2.0**26), exponents - 26)
    return high, numbers - high


def distil(terms: Iterable[np.ndarray]) -> list[np.ndarray]:
    """Terms with the same sum, each too small to change the one before it. All are finite."""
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
    """Terms, not yet distilled, whose sum is `factor` times that of these."""
    if factor in (1, -1):
        return [term * factor for term in terms]
    return [part for term in terms for part in two_product(term, factor)]
