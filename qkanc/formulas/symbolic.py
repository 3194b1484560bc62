"""A found formula as a SymPy expression, as text and as LaTeX."""

import re
from collections.abc import Sequence
from typing import Any

import sympy
from sympy.printing.latex import greek_letters_set

from qkanc.export.formula_text import latex_text, plain_name
from qkanc.formulas.length import EXPONENTS, spelling
from qkanc.formulas.tree import GROUP, Call, Sum, spliced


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
    for coefficient, powers, calls in formula:
        factors = (_call(each, columns) for each in calls)
        terms.append(sympy.Mul(_coefficient(coefficient), _product(powers, columns), *factors))
    return sympy.Add(*terms)


def _product(powers: Sequence[tuple[int, float]], columns: Sequence[Any]) -> Any:
    """Square roots of several columns are written as one."""
    halves = [each for each in powers if each[1] % 1 == 0.5]
    halves *= len(halves) > 1
    root = sympy.sqrt(sympy.Mul(*(columns[k] ** int(2 * own) for k, own in halves)))
    others = (columns[k] ** _exponent(own) for k, own in powers if (k, own) not in halves)
    return sympy.Mul(root, *others)


def _call(call: Call, columns: Sequence[Any]) -> Any:
    """exp(v log u) is written u ** v."""
    function, terms, exponent = call
    factors, rest = [], []
    for term in terms:
        logs = [k for k, own in enumerate(term.calls) if own[::2] == ("log", 1)]
        if function == "exp" and len(logs) == 1:
            power = term._replace(calls=spliced(term.calls, logs[0]))
            base = expression_of(term.calls[logs[0]].terms, columns)
            factors.append(base ** expression_of((power,), columns))
        else:
            rest.append(term)
    inner = expression_of(tuple(rest), columns)
    if function != GROUP:
        inner = getattr(sympy, "Abs" if function == "abs" else function)(inner)
    return sympy.Mul(inner, *factors) ** _exponent(exponent)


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
