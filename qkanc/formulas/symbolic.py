"""A found formula as a SymPy expression, as text and as LaTeX."""

import re
from collections.abc import Sequence
from typing import Any

import sympy
from sympy.printing.latex import greek_letters_set

from qkanc.export.formula_text import latex_text, plain_name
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


def _shortened(expression: Any, digits: int) -> Any:
    floats = expression.atoms(sympy.Float)
    return expression.xreplace({each: sympy.Float(each, digits) for each in floats})


def text_of(expression: Any, digits: int) -> str:
    """Python's notation, with quotes around a column whose name is no identifier."""
    names = {each: sympy.Symbol(plain_name(each.name)) for each in expression.free_symbols}
    return str(sympy.sstr(_shortened(expression, digits).xreplace(names), full_prec=False))


def latex_name(name: str) -> str:
    """A letter, with any digits as its subscript; or else words."""
    is_letter = re.fullmatch(r"[A-Za-z]_?[0-9]*", name) or name in greek_letters_set
    return str(sympy.latex(sympy.Symbol(name))) if is_letter else latex_text(name)


def latex_of(expression: Any, digits: int) -> str:
    names = {each: latex_name(each.name) for each in expression.free_symbols}
    return str(sympy.latex(_shortened(expression, digits), symbol_names=names, mul_symbol=r"\,"))
