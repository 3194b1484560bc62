"""Columns far from 0, such as years or timestamps, may be counted from a nearer origin.

Every power of such a column is nearly the same straight line, so a search cannot tell them apart.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from qkanc.formulas.length import FREE_COEFFICIENT
from qkanc.formulas.noise import weights_at
from qkanc.formulas.search import Search
from qkanc.formulas.tree import Sum, columns_of, evaluate

# A column is far if its least value is this many times its range.
_FAR = 4
# The share of the effort that nearer origins get on top.
_EFFORT = 0.5
# No formula with an origin to pay for is shorter than this.
_SHORT = 35.0
# Below this share of the target's spread, an error may come from the rounding of a far column.
_EXACT = 1e-9


class Searched(NamedTuple):
    """A search whose columns were counted from these `origins`."""

    search: Search
    is_finished: bool
    origins: np.ndarray

    def origin_bits(self, formula: Sum) -> float:
        return FREE_COEFFICIENT * np.count_nonzero(self.origins[list(columns_of(formula))])


def near_origins(x: np.ndarray) -> np.ndarray:
    """For each far column a round number up to its least value, and for the others 0."""
    low, span = x.min(axis=1), np.ptp(x, axis=1)
    unit = 10 ** np.floor(np.log10(np.where(span > 0, span, 1)))
    origins = np.where((span > 0) & (low > _FAR * span), np.floor(low / unit) * unit, 0)
    return np.array([float(f"{each:.15g}") for each in origins])


def better_search(
    x: np.ndarray, y: np.ndarray, origins: np.ndarray, seed: int, effort: float, evidence: float
) -> Searched:
    """From 0, which may mean something, as in kelvins; or from the `origins`, if that saves bits.

    Two approximations are compared as if there were at most `evidence` rows.
    """

    def run(origins: np.ndarray, effort: float) -> Searched:
        search = Search(x - origins[:, None], y, seed)
        return Searched(search, search.run(effort), origins)

    plain = run(np.zeros(len(x)), effort)
    best = plain.search.best
    if not origins.any() or (best.is_exact and best.bits <= _SHORT):
        return plain
    moved = run(origins, _EFFORT * effort)
    weights = weights_at(plain.search.knee, evaluate(best.formula, x))
    rows = min(len(y), inf if plain.is_finished or moved.is_finished else evidence)

    def cost(own: Searched) -> float:
        formula, bits = own.search.best[:2]
        misses = weights * (evaluate(formula, x - own.origins[:, None]) - y)
        error = np.sqrt(np.mean(misses**2) / np.mean(weights**2)) / y.std()
        return float(bits + own.origin_bits(formula) + rows * np.log2(max(error, _EXACT)))

    return min(plain, moved, key=cost)
