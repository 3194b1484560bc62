"""A found formula as a SymPy expression, as text and as LaTeX."""

import re
from collections.abc import Mapping, Sequence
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


def counted_from(expression: Any, origins: Mapping[str, float]) -> Any:
    """The expression with each column less its origin. Multiplied out, that would lose digits."""
    moved = {each: own for each in expression.free_symbols if (own := origins.get(each.name))}
    if not moved:
        return expression
    numbers = {each: sympy.Float(-e) if e % 1 else sympy.Integer(-e) for each, e in moved.items()}
    with sympy.evaluate(False):
        return expression.xreplace({each: each + own for each, own in numbers.items()})


def text_of(expression: Any, digits: int, origins: Mapping[str, float] = {}) -> str:
    """Python's notation, with quotes around a column whose name is no identifier, or is `pi`."""
    names = {each: sympy.Symbol(_text_name(each.name)) for each in expression.free_symbols}
    origins = {_text_name(name): own for name, own in origins.items()}
    named = _shortened(expression, digits).xreplace(names)
    return str(sympy.sstr(counted_from(named, origins), full_prec=False))


def _text_name(name: str) -> str:
    return '"pi"' if name == "pi" else plain_name(name)


def latex_name(name: str) -> str:
    """A letter, with any digits as its subscript; or else words."""
    is_letter = re.fullmatch(r"[A-Za-z]_?[0-9]*", name) or name in greek_letters_set - {"pi"}
    return str(sympy.latex(sympy.Symbol(name))) if is_letter else latex_text(name)


def latex_of(expression: Any, digits: int, origins: Mapping[str, float] = {}) -> str:
    names = {each: latex_name(each.name) for each in expression.free_symbols}
    shown = counted_from(_shortened(expression, digits), origins)
    return str(sympy.latex(shown, symbol_names=names, mul_symbol=r"\,"))
