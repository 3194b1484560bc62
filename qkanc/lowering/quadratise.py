"""Quadratisation: from a quadratic form in monomials of bits to a BQM.

Both the exact BQM and windows are made here. Each monomial of several bits gets an auxiliary
variable, which a penalty holds to its product.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import isfinite
from typing import TYPE_CHECKING, Any

import numpy as np

from qkanc.base.errors import InputError
from qkanc.lowering.penalty import Penalty
from qkanc.lowering.polynomial import BITS

if TYPE_CHECKING:
    import dimod

# Couplings this far below their variables' own terms are rounding errors in place of a zero.
_NEGLIGIBLE = 1e-13


@dataclass(frozen=True, eq=False)
class BqmVariables:
    """The bits, then an auxiliary for each product of them that the monomials need.

    `monomials` lists the constant, each bit in order, and then products. Each row of `products`
    is an auxiliary and the two variables that it multiplies, after the rows that it builds on. In
    each pair of `implications`, the first bit may be set only if the second is.
    """

    labels: list[str]
    monomials: Sequence[int]
    products: np.ndarray
    implications: Sequence[tuple[int, int]]

    @staticmethod
    def of(
        bits: Sequence[str], monomials: Sequence[int], implications: Sequence[tuple[int, int]] = ()
    ) -> "BqmVariables":
        products = _auxiliaries(monomials[1:])
        labels = [*bits, *[""] * len(products)]
        for auxiliary, left, right in products:
            labels[auxiliary] = f"{labels[left]}*{labels[right]}"
        return BqmVariables(labels, monomials, np.array(products, int).reshape(-1, 3), implications)


@dataclass(frozen=True, eq=False)
class Lowered(BqmVariables):
    """A BQM whose energy is mᵀ·form·m for the monomials m, wherever no constraint is broken."""

    form: np.ndarray
    penalty: float
    bqm: "dimod.BinaryQuadraticModel"

    def size(self) -> dict[str, Any]:
        """The BQM's counts and the range of its coefficients, ready for JSON."""
        linear, (_, _, couplings), _ = self.bqm.to_numpy_vectors(sort_labels=False)
        sizes = np.abs(np.concatenate([linear, couplings]))
        sizes = sizes[sizes > 0] if sizes.any() else np.zeros(1)
        total, auxiliary = self.bqm.num_variables, len(self.products)
        return {
            "variables": {"bits": total - auxiliary, "auxiliary": auxiliary, "total": total},
            "interactions": self.bqm.num_interactions,
            "coefficients": {"smallest": float(sizes.min()), "largest": float(sizes.max())},
            "penalty": self.penalty or None,
        }


def _dense_bqm(
    linear: np.ndarray, couplings: np.ndarray, offset: float, labels: Iterable[str]
) -> "dimod.BinaryQuadraticModel":
    """A BQM from arrays, by dimod's fastest route. It adds the two triangles, and drops zeros."""
    import dimod

    bqm = dimod.BinaryQuadraticModel(dimod.BINARY)
    bqm.add_linear_from_array(linear)
    bqm.add_quadratic_from_dense(couplings)
    bqm.offset = offset
    return bqm.relabel_variables(dict(enumerate(labels)))


def quadratise(variables: BqmVariables, form: np.ndarray, penalty: Penalty) -> Lowered:
    """The BQM of `form`, a symmetric matrix with a row for each of the variables' monomials."""
    size, known = len(variables.labels), len(form) - 1
    linear, couplings = np.zeros(size), np.zeros((size, size))
    own = form.diagonal()[1:]
    linear[:known] = own + 2 * form[0, 1:]
    noise = np.sqrt(abs(own) * _NEGLIGIBLE)
    np.copyto(
        couplings[:known, :known], form[1:, 1:], where=abs(form[1:, 1:]) > noise[:, None] * noise
    )
    couplings.ravel()[:: size + 1] = 0
    weight = penalty.value
    if penalty.times_largest:
        weight *= max(abs(linear).max(initial=0), 2 * abs(couplings).max(initial=0))

    # xy - 2xa - 2ya + 3a is 0 when a = xy, and otherwise at least 1.
    if len(variables.products):
        auxiliary, left, right = variables.products.T
        couplings[left, right] += weight
        couplings[left, auxiliary] -= 2 * weight
        couplings[right, auxiliary] -= 2 * weight
        linear[auxiliary] += 3 * weight
    # x(1 - y) is 1 when x is set without y.
    if variables.implications:
        first, second = np.array(variables.implications).T
        couplings[first, second] -= weight
        linear[first] += weight

    if not isfinite(linear.sum() + couplings.sum() + form[0, 0]):
        hint = "narrow the ranges, lower the degrees, or lower the penalty"
        raise InputError("the BQM's biases overflow", hint=hint)
    bqm = _dense_bqm(linear, couplings, float(form[0, 0]), variables.labels)
    return Lowered(**vars(variables), form=form, penalty=weight, bqm=bqm)


def _auxiliaries(monomials: Sequence[int]) -> list[tuple[int, int, int]]:
    """Split each product into a shorter one, which is added if need be, and a bit."""
    places = {monomial: place for place, monomial in enumerate(monomials)}
    products: dict[int, tuple[int, int, int]] = {}

    def define(monomial: int) -> int:
        place = places.setdefault(monomial, len(places))
        if monomial & (monomial - 1) and monomial not in products:
            bit = 1 << monomial.bit_length() - 1
            if monomial ^ bit not in places:
                bits = map(BITS.monomial, BITS.variables(monomial))
                bit = next((other for other in bits if monomial ^ other in places), bit)
            products[monomial] = place, define(monomial ^ bit), places[bit]
        return place

    for monomial in monomials:
        if monomial.bit_count() > 1:
            define(monomial)
    return list(products.values())
