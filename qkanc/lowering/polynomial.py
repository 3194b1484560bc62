"""Polynomials in a model's variables, whose coefficients are functions of the inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, count
from operator import add, or_

import numpy as np


@dataclass(frozen=True)
class Algebra:
    """How monomials multiply. A monomial is an integer with one field for each variable's power."""

    field_bits: int
    product: Callable[[int, int], int]

    def monomial(self, variable: int) -> int:
        return 1 << variable * self.field_bits

    def monomials(self, variables: Iterable[int]) -> list[int]:
        """The constant, and then each of these variables."""
        return [0, *[1 << variable * self.field_bits for variable in variables]]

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
    """A sum of monomials, whose coefficients are functions of the inputs.

    Row k of `coefficients` belongs to `monomials[k]`, and holds that function's weights in some
    basis. Two polynomials can be multiplied only if the weights are values at shared points. Like
    terms are collected only before a product, where they would multiply the work.
    """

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
        short, long = sorted((self.collected(), other.collected()), key=len)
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
            for at in range(0, len(short), batch)
        )
        return reduce(lambda so_far, part: (so_far + part).collected(), parts)

    def __len__(self) -> int:
        return len(self.monomials)

    def squared(self, gram: np.ndarray) -> np.ndarray:
        """The mean square as a quadratic form in the monomials, given the basis's Gram matrix."""
        upper = np.triu(self.coefficients @ (gram @ self.coefficients.T))
        return upper + np.triu(upper, 1).T

    def collected(self) -> Polynomial:
        places = dict(zip(dict.fromkeys(self.monomials), count(), strict=False))
        if len(places) == len(self):
            return self
        return Polynomial(self.algebra, list(places), self.in_places(places))

    def in_places(self, places: Mapping[int, int]) -> np.ndarray:
        """The coefficients, added up in the row that `places` gives each monomial."""
        width = self.coefficients.shape[1]
        rows = np.fromiter(map(places.__getitem__, self.monomials), int, len(self))
        cells = (rows * width)[:, None] + np.arange(width)
        sums = np.bincount(cells.ravel(), self.coefficients.ravel(), len(places) * width)
        return sums.reshape(-1, width)


def total(parts: Sequence[Polynomial]) -> Polynomial:
    monomials = list(chain.from_iterable(part.monomials for part in parts))
    return Polynomial(parts[0].algebra, monomials, np.concatenate([p.coefficients for p in parts]))
