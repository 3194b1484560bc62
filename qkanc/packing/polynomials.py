"""The logarithm and the exponential in integers: a polynomial on 16 bits of an octave."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

LOG_BITS, EXP_BITS = 24, 29
_DEGREE = 6


class Polynomial(NamedTuple):
    """Whole coefficients, the highest power first, and the worst error on any of the fractions."""

    coefficients: list[int]
    error: float


@cache
def logarithm() -> Polynomial:
    """log2(1 + f). Its error includes the bits that f lacks."""
    coefficients, error = _fitted(lambda f: np.log2(1 + f), LOG_BITS)
    return Polynomial(coefficients, error + 2.0**-16 / np.log(2))


@cache
def exponential() -> Polynomial:
    """2 to the power of f."""
    return _fitted(np.exp2, EXP_BITS)


def _fitted(function: Callable[[np.ndarray], np.ndarray], bits: int) -> Polynomial:
    series = np.polynomial.Chebyshev.interpolate(function, _DEGREE, domain=[0, 1])
    powers = series.convert(kind=np.polynomial.Polynomial).coef[::-1]
    coefficients = [round(each * 2**bits) for each in powers.tolist()]
    fractions, found = np.arange(2**16), np.zeros(2**16, np.int64)
    for each in coefficients:
        found = (found * fractions >> 16) + each
    error = np.abs(found / 2**bits - function(fractions / 2**16)).max()
    return Polynomial(coefficients, float(error))
