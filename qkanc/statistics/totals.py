"""A set's statistics as the exact sum of its batches', so that removing one leaves no trace."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from math import isqrt
from typing import Any

import numpy as np

from qkanc.network.rows import Tally
from qkanc.statistics.exact_sums import distil, times
from qkanc.statistics.sums import Statistics, require_finite

# Ordinary totals have two or three terms. Decay would add one each time, so there they are cut.
MOST_TERMS = 12
_MOST_DECAYED_TERMS = 2
# Fewer rows than this might be guessed from their sums, or be equal to others by chance.
MANY_ROWS = 16
# A feature with less than this share of the weight could drown in the rounding of the others.
_WEAK = 1e-3
# Long sums are distilled in pieces of this many numbers, which stay in the cache.
_PIECE = 1 << 13

_fractions = np.frompyfunc(Fraction, 1, 1)


@lru_cache(maxsize=8)
def _triangle(side: int) -> np.ndarray:
    return np.tri(side, dtype=bool)


def packed(matrix: np.ndarray) -> np.ndarray:
    """The lower triangle, row by row, so that the targets' rows come last."""
    return matrix[_triangle(len(matrix))]


def rounding_share(rows: int) -> float:
    """The relative difference that the order of summing can make. Kernels sum bounded blocks."""
    return 2.0**-53 * min(max(rows / 8, 16), 1024)


@dataclass(frozen=True, eq=False)
class Doubt:
    """A bound on rounding error, as the statistics of imagined rows that would have as much effect.

    Those rows weigh `mass` in all. Their targets have this `mean`, and `squares` summed about it.
    """

    mass: float
    mean: np.ndarray
    squares: np.ndarray

    def about(self, centres: np.ndarray) -> np.ndarray:
        return self.squares + self.mass * (self.mean - centres) ** 2

    def times(self, factor: float) -> "Doubt":
        return Doubt(self.mass * factor, self.mean, self.squares * factor)

    def __add__(self, other: "Doubt") -> "Doubt":
        if not (self.mass and other.mass):
            return self if self.mass else other
        mass = self.mass + other.mass
        mean = self.mean * (self.mass / mass) + other.mean * (other.mass / mass)
        return Doubt(mass, mean, self.about(mean) + other.about(mean))


@dataclass(frozen=True, eq=False)
class Totals:
    """Statistics that can be added and subtracted without rounding.

    The packed matrix is the exact sum of `terms`, and the first term is that sum rounded.
    `effective_rows` counts each row by the weight that decay has left it, unless it is a copy of
    another in its batch. `copies` counts those.
    """

    terms: Sequence[np.ndarray]
    centres: np.ndarray
    tally: Tally
    fingerprint: int
    effective_rows: float
    doubt: Doubt
    copies: float = 0

    @staticmethod
    def of(statistics: Statistics, centres: Sequence[float] | np.ndarray) -> "Totals":
        at = np.array(centres, float)
        tally, doubt = statistics.tally, Doubt(0.0, at, np.zeros(len(at)))
        terms, rows = [packed(statistics.matrix)], statistics.effective_rows
        return Totals(terms, at, tally, statistics.fingerprint, rows, doubt, statistics.copies)

    def emptied(self) -> "Totals":
        return Totals.of(Statistics(np.zeros((self.side,) * 2), Tally(), 0), self.centres)

    @property
    def side(self) -> int:
        return isqrt(2 * len(self.terms[0]))

    @property
    def weight(self) -> float:
        return float(self.terms[0][0])

    def _target_sums(self) -> tuple[np.ndarray, np.ndarray]:
        """Σ w·y and Σ w·y² of each output, about its centre."""
        rows = np.arange(self.side - len(self.centres), self.side)
        starts = rows * (rows + 1) // 2
        return self.terms[0][starts], self.terms[0][starts + rows]

    def target_moments(self) -> tuple[np.ndarray, np.ndarray]:
        """How far each output's mean is from its centre, and its variance."""
        sums, squares = self._target_sums()
        weight = self.weight if self.weight > 0 else np.inf
        return sums / weight, squares / weight - (sums / weight) ** 2

    def _unpacked(self) -> np.ndarray:
        side = self.side
        matrix = np.empty((side, side))
        matrix[_triangle(side)] = matrix.T[_triangle(side)] = self.terms[0]
        return matrix

    def matrix(self) -> np.ndarray:
        side, matrix = self.side, self._unpacked()
        if self.doubt.mass:
            # A feature whose rows have all left holds only noise, which a fit must not follow.
            own = np.arange(1, side - len(self.centres))
            weak = own[matrix[own, own] < _WEAK * self.weight]
            matrix[weak, weak] = np.maximum(matrix[weak, weak], 0) + self.doubt.mass / 4
        return matrix

    def doubted(self, share: float) -> "Totals":
        """These totals, with a relative error of `share` added to their error bound."""
        sizes = np.abs([self.weight, *self._target_sums()[1]])
        if self.tally.rows < MANY_ROWS:  # the bound outlives the rows, so keep only a magnitude
            sizes = np.ldexp(np.sign(sizes), np.frexp(sizes)[1] | 1)
        own = Doubt(float(sizes[0]), self.centres, sizes[1:])
        return replace(self, doubt=self.doubt + own.times(share))

    def transformed(self, combinations: Any) -> "Totals":
        """The totals of new features, which are `combinations` times the present ones."""
        terms = [packed(combinations @ (combinations @ self._unpacked()).T)]
        return replace(self, terms=terms).doubted(rounding_share(self.tally.rows))

    def plus(self, other: "Totals") -> "Totals":
        other, copies = other.about(self.centres), self.copies + other.copies
        return Totals(
            [*self.terms, *other.terms],
            self.centres,
            self.tally + other.tally,
            (self.fingerprint + other.fingerprint) % 2**64,
            max(self.effective_rows + other.effective_rows + min(copies, 0), 0),
            self.doubt + other.doubt,
            max(copies, 0),
        )._distilled(MOST_TERMS)

    def as_copies(self) -> "Totals":
        """For rows that may have copies left behind: removing them uses up the `copies` first."""
        return replace(self, effective_rows=0, copies=self.effective_rows + self.copies)

    def opposite(self, share: Sequence[float] = (1.0,)) -> "Totals":
        """The totals to add to remove these rows, once decay has scaled them by `sum(share)`."""
        return Totals(
            [term for part in share if part for term in times(self.terms, -part)]
            or [self.terms[0] * 0],
            self.centres,
            Tally(**{key: -count for key, count in vars(self.tally).items()}),
            -self.fingerprint,
            -self.effective_rows * share[0],
            self.doubt.times(share[0]),
            -self.copies * share[0],
        )._distilled(MOST_TERMS)

    def decayed(self, factor: float) -> "Totals":
        return replace(
            self,
            terms=times(self.terms, factor),
            effective_rows=self.effective_rows * factor,
            doubt=self.doubt.times(factor),
            copies=self.copies * factor,
        )._distilled(_MOST_DECAYED_TERMS)

    def about(self, centres: np.ndarray) -> "Totals":
        """The same totals about other centres. The targets' rows are shifted in exact fractions."""
        if (centres == self.centres).all():
            return self
        side, features = self.side, self.side - len(centres)
        starts = np.arange(side) * (np.arange(side) + 1) // 2

        def exact(places: np.ndarray | slice) -> np.ndarray:
            return _fractions(np.array([term[places] for term in self.terms], object)).sum(axis=0)

        first, shifts = (
            exact(starts),
            _fractions(self.centres.tolist()) - _fractions(centres.tolist()),
        )
        rows = []
        for count, shift in enumerate(shifts, 1):
            end, start = features + count, starts[features + count - 1]
            row = exact(slice(start, start + end)) + shift * first[:end]
            row[features:] += shifts[:count] * (first[end - 1] + shift * first[0])
            rows.append(row)
        tails = _float_terms(np.concatenate(rows))
        terms = np.zeros((max(len(tails), len(self.terms)), len(self.terms[0])))
        for term, old in zip(terms, self.terms, strict=False):
            term[: starts[features]] = old[: starts[features]]
        terms[: len(tails), starts[features] :] = tails
        return replace(self, terms=list(terms), centres=centres)._distilled(MOST_TERMS)

    def _distilled(self, most: int) -> "Totals":
        """Renormalised to at most `most` terms. What is cut off is added to the error bound."""
        terms = _distil_in_pieces(self.terms)
        require_finite(terms[0])
        kept = replace(self, terms=terms[:most])
        if len(terms) <= most:
            return kept
        sizes = np.full(self.side, abs(kept.weight))
        sizes[-len(self.centres) :] = np.abs(kept._target_sums()[1])
        roots = np.sqrt(sizes) + 1e-150
        return kept.doubted(2 * float(np.max(np.abs(terms[most]) / packed(np.outer(roots, roots)))))


def _distil_in_pieces(terms: Sequence[np.ndarray]) -> list[np.ndarray]:
    size, found = len(terms[0]), list[np.ndarray]()
    if size <= _PIECE or len(terms) == 1:
        return distil(terms)
    for start in range(0, size, _PIECE):
        pieces = distil(term[start : start + _PIECE] for term in terms)
        found += [np.zeros(size) for _ in pieces[len(found) :]]
        for term, piece in zip(found, pieces, strict=False):
            term[start : start + _PIECE] = piece
    return found


def _float_terms(exact: np.ndarray) -> list[np.ndarray]:
    require_finite(np.array(float(min(np.abs(exact).max(), Fraction(1e308)))))
    terms = [exact.astype(float)]
    while True:
        exact = exact - _fractions(terms[-1].tolist())
        if not (term := exact.astype(float)).any():
            return terms
        terms.append(term)
