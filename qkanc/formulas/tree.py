"""A formula: a sum of terms, each a product of powers of columns and of named curves of sums.

This is a KAN whose nodes alternate between sums and sums of logarithms.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

GROUP = "group"  # plain brackets
FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    GROUP: lambda value: value,
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
    "atan": np.arctan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "cosh": np.cosh,
    "sinh": np.sinh,
    "abs": np.abs,
}


class Term(NamedTuple):
    coefficient: float
    powers: tuple[tuple[int, float], ...] = ()  # a column, and its exponent
    calls: tuple["Call", ...] = ()

    @property
    def is_constant(self) -> bool:
        return not (self.powers or self.calls)

    def scaled(self, factor: float) -> "Term":
        return Term(self.coefficient * factor, self.powers, self.calls)

    def times(self, other: "Term") -> "Term":
        powers = dict(self.powers)
        for column, exponent in other.powers:
            powers[column] = powers.get(column, 0.0) + exponent
        kept = tuple(sorted(each for each in powers.items() if abs(each[1]) > 1e-12))
        return Term(self.coefficient * other.coefficient, kept, self.calls + other.calls)

    def raised(self, power: float) -> "Term":
        """The factors to a power, without the coefficient."""
        powers = tuple((column, exponent * power) for column, exponent in self.powers)
        return Term(1.0, powers, tuple(each.raised(power) for each in self.calls))


class Call(NamedTuple):
    """function(terms) ** exponent"""

    function: str
    terms: tuple[Term, ...]
    exponent: float = 1.0

    def raised(self, power: float) -> "Call":
        return Call(self.function, self.terms, self.exponent * power)

    def alone(self, coefficient: float = 1.0) -> Term:
        return Term(coefficient, (), (self,))


Sum = tuple[Term, ...]
# The way down to a sum: at each step, the number of a term and of one of its calls.
Path = tuple[tuple[int, int], ...]
ONE = Term(1.0)


def power_of(column: int, exponent: float = 1.0, coefficient: float = 1.0) -> Term:
    return Term(coefficient, ((column, float(exponent)),))


def scaled(terms: Sum, factor: float) -> Sum:
    return tuple(term.scaled(factor) for term in terms)


def as_term(terms: Sum) -> Term:
    return terms[0] if len(terms) == 1 else Call(GROUP, terms).alone()


def spliced(items: tuple[Any, ...], index: int, *new: Any) -> tuple[Any, ...]:
    """The items, with `new` in the place of one."""
    return (*items[:index], *new, *items[index + 1 :])


def sums(terms: Sum, path: Path = (), function: str = "") -> Iterator[tuple[Path, str, Sum]]:
    """Every sum, outermost first, with the function that it is the argument of."""
    yield path, function, terms
    for index, term in enumerate(terms):
        for place, call in enumerate(term.calls):
            yield from sums(call.terms, (*path, (index, place)), call.function)


def replaced(formula: Sum, path: Path, new: Sum) -> Sum:
    if not path:
        return new
    index, place = path[0]
    term = formula[index]
    call = term.calls[place]
    call = Call(call.function, replaced(call.terms, path[1:], new), call.exponent)
    calls = spliced(term.calls, place, call)
    return spliced(formula, index, Term(term.coefficient, term.powers, calls))


def columns_of(formula: Sum) -> set[int]:
    return {column for *_, terms in sums(formula) for term in terms for column, _ in term.powers}


def skeleton(formula: Sum) -> tuple[Any, ...]:
    """What is left of a formula without its numbers and its powers of columns."""
    calls = (
        sorted((each.function, skeleton(each.terms)) for each in term.calls) for term in formula
    )
    return tuple(sorted(map(tuple, calls)))


def outline(formula: Sum) -> tuple[Any, ...]:
    """A formula without its coefficients and the last digits of its exponents."""
    return tuple(
        (
            tuple((column, round(exponent, 1)) for column, exponent in term.powers),
            tuple((c.function, outline(c.terms), round(c.exponent, 1)) for c in term.calls),
        )
        for term in formula
    )


def evaluate(formula: Sum, x: np.ndarray) -> np.ndarray:
    """The values, where `x[k]` is column k. They are NaN where the formula is not defined."""
    total = np.zeros(x.shape[1:], x.dtype)
    for term in formula:
        value: Any = term.coefficient
        for column, exponent in term.powers:
            value = value * x[column] ** exponent
        for call in term.calls:
            value = value * FUNCTIONS[call.function](evaluate(call.terms, x)) ** call.exponent
        total += value
    return total
