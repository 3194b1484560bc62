"""The length of a formula in bits, and the simple numbers that are short to write.

A number that is none of these is *free*: it is fitted to the rows.
"""

from math import gcd, log2, pi

from qkanc.formulas.tree import GROUP, Call, Sum, Term

FREE_COEFFICIENT, FREE_EXPONENT = 11.0, 13.0
COLUMN, TERM = 3.0, 2.0
_FUNCTION = {GROUP: 2.0, "exp": 5.0, "log": 6.0, "sin": 6.0, "cos": 6.0}
_RARE_FUNCTION = 9.0

_SIZES = {1: 0, 2: 1.5, 1 / 2: 2.5, 3: 3.5, 4: 4.5, 3 / 2: 5, 5: 6, 6: 6.5, 1 / 3: 7, 5 / 2: 7.5}
_SIZES |= dict.fromkeys((2 / 3, 1 / 4, 3 / 4, 4 / 3, 5 / 3, 7 / 2, 7, 8, 9, 10, 12), 9)
# The bits of each simple exponent.
EXPONENTS = {0.0: 0.0} | {
    float(sign * size): bits + (sign < 0) / 2 for size, bits in _SIZES.items() for sign in (1, -1)
}
_EXPONENT_NEAR = {round(each, 9): each for each in EXPONENTS}

# A simple coefficient is (p / q * pi ** k) ** (1 / root): these are p, q, k and the root.
Spelling = tuple[int, int, int, int]


def _key(value: float) -> str:
    return f"{abs(value):.11e}"


def _coefficients() -> dict[str, tuple[float, float, Spelling]]:
    found = [(0.0, 1.0, (1, 1, 0, 1))]
    fractions = [(p, q) for p in range(1, 129) for q in range(1, 128 // p + 1) if gcd(p, q) == 1]
    for p, q in fractions:
        bits = 2 + 1.6 * log2(p * q)
        found += [(bits + 3 * abs(k), p / q * pi**k, (p, q, k, 1)) for k in range(-2, 3)]
        if p * q <= 6:
            found += [(bits + 6, (p / q * pi**k) ** 0.5, (p, q, k, 2)) for k in (-1, 0, 1)]
    table: dict[str, tuple[float, float, Spelling]] = {}
    for each in sorted(found):
        table.setdefault(_key(each[1]), each)
    return table


# The bits, size and spelling of each simple coefficient, shortest first.
COEFFICIENTS = _coefficients()


def spelling(coefficient: float) -> Spelling | None:
    """How the size of a simple coefficient is written. None for a free one."""
    found = COEFFICIENTS.get(_key(coefficient))
    return found[2] if found else None


def settled(exponent: float) -> float:
    """An exponent without the rounding error of the arithmetic that made it."""
    return _EXPONENT_NEAR.get(round(exponent, 9), exponent)


def exponent_bits(exponent: float) -> float:
    return EXPONENTS.get(exponent, FREE_EXPONENT)


def factor_bits(term: Term) -> float:
    """The length of a term without its coefficient."""
    total = 0.0
    for _, exponent in term.powers:
        total += COLUMN + exponent_bits(exponent)
    for call in term.calls:
        total += _FUNCTION.get(call.function, _RARE_FUNCTION) + exponent_bits(call.exponent)
        total += length(call.terms)
    return total


def length(formula: Sum) -> float:
    total = TERM * max(len(formula) - 1, 0)
    for term in formula:
        if abs(term.coefficient) == 1:
            total += term.is_constant
        else:
            simple = COEFFICIENTS.get(_key(term.coefficient))
            total += min(simple[0], FREE_COEFFICIENT - 1) if simple else FREE_COEFFICIENT
        total += factor_bits(term)
    return total


def rounded(formula: Sum, digits: int) -> Sum:
    """The formula with its free numbers rounded to this many digits."""

    def short(number: float, is_simple: object) -> float:
        return number if is_simple else float(f"{number:.{digits}g}")

    return tuple(
        Term(
            short(term.coefficient, spelling(term.coefficient)),
            tuple((column, short(own, own in EXPONENTS)) for column, own in term.powers),
            tuple(
                Call(function, rounded(terms, digits), short(own, own in EXPONENTS))
                for function, terms, own in term.calls
            ),
        )
        for term in formula
    )
