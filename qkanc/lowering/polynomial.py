"""Polynomials in a model's variables, whose coefficients are functions of the inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import add, or_

import numpy as np


@dataclass(frozen=True)
class Algebra:
    """How monomials multiply. A monomial is an integer with one field for each variable's power."""

    field_bits: int
    product: Callable[[int, int], int]

    def monomial(self, variable: int) -> int:
        return 1 << variable * self.field_bits

    def variables(self, monomial: int) -> list[int]:
        """The factors in order, each as often as its power."""
        factors = []
        while monomial:
            variable = ((monomial & -monomial).bit_length() - 1) // self.field_bits
            factors.append(variable)
            monomial -= self.monomial(variable)
        return factors


# A bit is its own square, so polynomials in bits are multilinear.
BITS = Algebra(1, or_)
LEVELS = Algebra(16, add)


@dataclass(frozen=True, eq=False)
class Polynomial:
    """Row k of `coefficients` belongs to `monomials[k]`, and holds its values at some points."""

    algebra: Algebra
    monomials: Sequence[int]
    coefficients: np.ndarray

    def constant(self, value: float) -> Polynomial:
        return Polynomial(self.algebra, [0], np.full((1, self.coefficients.shape[1]), value))

    def __add__(self, other: Polynomial | float) -> Polynomial:
        return total([self, other if isinstance(other, Polynomial) else self.constant(other)])

    def __rsub__(self, other: float) -> Polynomial:
        return self * -1.0 + other

    def __mul__(self, other: Polynomial | float) -> Polynomial:
        if not isinstance(other, Polynomial):
            return Polynomial(self.algebra, self.monomials, self.coefficients * other)
        short, long = sorted((self, other), key=lambda each: len(each.monomials))
        product = self.algebra.product
        # Taking the shorter one a few terms at a time bounds the memory.
        batch = max(1, (1 << 20) // max(long.coefficients.size, 1))
        parts = (
            Polynomial(
                self.algebra,
                [product(a, b) for a in short.monomials[at : at + batch] for b in long.monomials],
                (short.coefficients[at : at + batch, None] * long.coefficients).reshape(
                    -1, long.coefficients.shape[1]
                ),
            )
            for at in range(0, len(short.monomials), batch)
        )
        result = total([next(parts)])
        for part in parts:
            result = total([result, part])
        return result


def total(parts: Iterable[Polynomial]) -> Polynomial:
    """The sum, with like terms collected."""
    parts = list(parts)
    places: dict[int, int] = {}
    rows = [places.setdefault(term, len(places)) for part in parts for term in part.monomials]
    stacked = np.concatenate([part.coefficients for part in parts])
    if len(places) < len(rows):
        order = np.argsort(rows, kind="stable")
        starts = np.searchsorted(np.array(rows)[order], np.arange(len(places)))
        stacked = np.add.reduceat(stacked[order], starts)
    return Polynomial(parts[0].algebra, list(places), stacked)
