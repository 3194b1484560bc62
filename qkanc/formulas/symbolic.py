"""A found formula as a SymPy expression."""

from collections.abc import Sequence
from typing import Any

import sympy

from qkanc.formulas.length import EXPONENTS, spelling
from qkanc.formulas.tree import GROUP, Sum


def _coefficient(value: float) -> Any:
    if (simple := spelling(value)) is None:
        return sympy.Float(value)
    p, q, k, root = simple
    return (1 if value > 0 else -1) * sympy.root(sympy.Rational(p, q) * sympy.pi**k, root)


def _exponent(value: float) -> Any:
    return sympy.Rational(value).limit_denominator(12) if value in EXPONENTS else sympy.Float(value)


def expression_of(formula: Sum, columns: Sequence[Any]) -> Any:
    """Simple numbers are exact, and fitted ones are floats."""
    terms = []
    for term in formula:
        factors = [columns[column] ** _exponent(exponent) for column, exponent in term.powers]
        for function, inner, exponent in term.calls:
            base = expression_of(inner, columns)
            if function != GROUP:
                base = getattr(sympy, "Abs" if function == "abs" else function)(base)
            factors.append(base ** _exponent(exponent))
        terms.append(sympy.Mul(_coefficient(term.coefficient), *factors))
    return sympy.Add(*terms)
