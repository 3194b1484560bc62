"""A BQM before quadratisation: a polynomial in the bits alone."""

from math import comb
from typing import TYPE_CHECKING

from qkanc.base.errors import InputError
from qkanc.lowering.polynomial import BITS
from qkanc.lowering.quadratise import Lowered

if TYPE_CHECKING:
    import dimod

# Each term is a set, so this many take about a gigabyte.
_MOST_TERMS = 2_000_000


def hubo_terms(lowered: Lowered) -> dict[frozenset[int], float]:
    """The BQM's energy by monomial, where each auxiliary is the product that it stands for."""
    # Sets, since the hashes of long integers repeat every 61 bits, and a dict of them crawls.
    monomials = [frozenset(BITS.variables(each)) for each in lowered.monomials]
    bits, degree = len(lowered.labels) - len(lowered.products), 2 * max(map(len, monomials))
    most = min(comb(len(monomials), 2) + 1, sum(comb(bits, k) for k in range(degree + 1)))
    if most > _MOST_TERMS:
        raise InputError(
            f"the HUBO may have {most:,} terms, and the limit is {_MOST_TERMS:,}",
            hint="use the BQM, or fewer bits or points",
        )
    terms: dict[frozenset[int], float] = {}
    for index, (left, row) in enumerate(zip(monomials, lowered.form, strict=True)):
        terms[left] = terms.get(left, 0.0) + float(row[index])
        for right, value in zip(monomials[:index], row[:index].tolist(), strict=True):
            if value:
                both = left | right
                terms[both] = terms.get(both, 0.0) + 2 * value
    for first, second in lowered.implications:
        pair = frozenset([first, second])
        terms[frozenset([first])] += lowered.penalty
        terms[pair] = terms.get(pair, 0.0) - lowered.penalty
    return terms


def hubo(lowered: Lowered) -> "dimod.BinaryPolynomial":
    """`hubo_terms` by label. It has a term for the constant and for every bit, even one of 0."""
    import dimod

    terms = {
        frozenset(lowered.labels[bit] for bit in monomial): value
        for monomial, value in hubo_terms(lowered).items()
    }
    return dimod.BinaryPolynomial(terms, dimod.BINARY)
