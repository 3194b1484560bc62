"""Functions of the target that undo a formula's outermost curve."""

from collections.abc import Callable, Iterator

import numpy as np

from qkanc.formulas.tree import GROUP, Call, Sum

Inverse = Callable[[Sum], Sum]


def _inverse(function: str, exponent: float = 1.0, sign: float = 1.0) -> Inverse:
    return lambda terms: (Call(function, terms, exponent).alone(sign),)


def views(y: np.ndarray) -> Iterator[tuple[np.ndarray, Inverse]]:
    """Each new target, and the way from a formula of it to one of `y`."""
    sign = 1.0 if np.median(y) > 0 else -1.0
    if np.mean(sign * y >= 0) > 0.98:  # noise may carry a few rows past zero
        yield y**2, _inverse(GROUP, 0.5, sign)
    if (sign * y > 0).all():
        yield 1 / y, _inverse(GROUP, -1.0)
        yield np.log(sign * y), _inverse("exp", 1.0, sign)
    if 0.3 < np.ptp(y) < 12 and np.abs(y).max() < 50:
        yield np.exp(y), _inverse("log")
    if y.min() > -0.1 and 0.5 < y.max() < 3.3:
        yield np.cos(y), _inverse("acos")
