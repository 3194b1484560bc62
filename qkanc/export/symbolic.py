"""Curves and scales as SymPy expressions.

All are built with `evaluate=False`. SymPy would take minutes to simplify them, and would multiply
out differences such as a date minus the first date, which loses precision.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from math import isinf
from typing import Any

import numpy as np
import sympy

from qkanc.curves import Curve, Fourier
from qkanc.curves.basis import basis_matrix
from qkanc.curves.continued import Continued
from qkanc.curves.expression import Expr, Operations, apply, evaluate, lift, ordered, variable
from qkanc.export.pieces import Pieces, pieces_of

Symbolic = Any
Namer = Callable[[Symbolic], Symbolic] | None
# Sums of truncated powers cancel by about intervals ** degree. Beyond this, pieces are summed.
_MOST_CANCELLATION = 5000
# The curves that leave one node share their knots, and so the expressions of them.
_KEPT = 8192


@lru_cache(maxsize=4096)
def number(value: float) -> Symbolic:
    """A number that prints with all the digits that it takes to get `value` back."""
    if isinf(value):
        return sympy.oo if value > 0 else -sympy.oo
    if value == int(value) and abs(value) < 1e15:
        return sympy.Integer(int(value))
    return sympy.Float(repr(float(value)), 17)


def total(terms: Iterable[Symbolic]) -> Symbolic:
    """A flat sum. Its numbers are added up, and stand where the first of them stood."""
    flat = [each for term in terms for each in sympy.Add.make_args(term)]
    constant = number(sum(float(each) for each in flat if each.is_Number))
    others = [each for each in flat if not each.is_Number]
    if constant:
        others.insert(next(k for k, each in enumerate(flat) if each.is_Number), constant)
    return sympy.Add(*others, evaluate=False)


def product(*factors: Symbolic) -> Symbolic:
    flat = [each for factor in factors for each in sympy.Mul.make_args(factor)]
    constant = number(np.prod([float(each) for each in flat if each.is_Number]))
    others = [each for each in flat if not each.is_Number]
    return (
        sympy.Mul(*[constant] * (constant != 1), *others, evaluate=False) if constant else constant
    )


def power(base: Symbolic, exponent: int) -> Symbolic:
    return sympy.Pow(base, exponent, evaluate=False) if exponent not in (0, 1) else base**exponent


@lru_cache(maxsize=_KEPT)
def _minus(a: Symbolic, b: Symbolic) -> Symbolic:
    return total([a, product(number(-1), b)])


def _maximum(a: Symbolic, b: Symbolic) -> Symbolic:
    return a if b == -sympy.oo else sympy.Max(a, b, evaluate=False)


def _minimum(a: Symbolic, b: Symbolic) -> Symbolic:
    return a if b == sympy.oo else sympy.Min(a, b, evaluate=False)


def choose(*cases: tuple[Symbolic, Symbolic]) -> Symbolic:
    return sympy.Piecewise(*cases, evaluate=False)


@lru_cache(maxsize=_KEPT)
def less(a: Symbolic, b: Symbolic) -> Symbolic:
    return sympy.Lt(a, b, evaluate=False)


OPERATIONS: Operations = {
    "constant": number,
    "add": lambda a, b: total([a, b]),
    "subtract": _minus,
    "multiply": product,
    "divide": lambda a, b: product(a, power(b, -1)),
    "maximum": _maximum,
    "minimum": _minimum,
    "if_less": lambda a, b, then, otherwise: choose((then, less(a, b)), (otherwise, True)),
    **{
        name: lambda value, name=name: getattr(sympy, name)(value, evaluate=False)
        for name in ("floor", "exp", "log", "sin", "cos")
    },
}


def curve_at(part: Curve, points: np.ndarray, t: Symbolic, inside: bool, name: Namer) -> Symbolic:
    """One part of a curve as an expression in t. `inside` promises that t is in [0, 1].

    With `name`, which gives a symbol for an expression, a spline is a `Piecewise`. Without, it is
    a sum of ramps, which can be nested: SymPy multiplies out the cases of any `Piecewise` that
    stands in another's condition.
    """
    if t.is_Number:  # a constant column, or a node that no curve feeds
        return number((basis_matrix(part, np.array([float(t)])) @ points).item())
    if isinstance(part, Continued):
        inner = curve_at(part.inner, points, _ramp(t, False, 0, 1), True, name)
        before, after = (number(float(points @ part.slopes(end))) for end in (0.0, 1.0))
        return total([inner, *_tangents(t, before, after)])
    if (pieces := pieces_of(part, points)) is None:
        return _blend(part, points, t, name)
    if pieces.slope_before is None:
        return _polynomial(pieces.coefficients[0], _minus(t, number(pieces.origins[0])))
    return (_spline_cases if name else _spline_ramps)(pieces, t, inside)


def _polynomial(coefficients: Sequence[float] | np.ndarray, x: Symbolic) -> Symbolic:
    # Drop coefficients that are only rounding noise.
    noise = 1e-15 * np.abs(coefficients[1:]).max(initial=0) * (len(coefficients) < 6)
    terms = [(k, each) for k, each in enumerate(coefficients) if abs(each) > noise]
    return total(product(number(each), power(x, k)) for k, each in terms)


def _spline_cases(pieces: Pieces, t: Symbolic, inside: bool) -> Symbolic:
    values = [
        _polynomial(own, _minus(t, number(origin)))
        for origin, own in zip(pieces.origins, pieces.coefficients, strict=True)
    ]
    conditions = [less(t, number(knot)) for knot in pieces.origins]
    if inside:
        values, conditions = values[:-1], conditions[1:-1]
    else:
        values.insert(0, _polynomial([pieces.coefficients[0, 0], pieces.slope_before or 0.0], t))
    return choose(*zip(values, [*conditions, True], strict=True)) if conditions else values[0]


@lru_cache(maxsize=_KEPT)
def _ramp(t: Symbolic, inside: bool, start: float, stop: float) -> Symbolic:
    """t - start, clamped to [0, stop - start]."""
    run = _minus(t, number(start))
    run = run if inside and start == 0 else _maximum(run, number(0))
    return run if inside and stop == 1 else _minimum(run, number(stop - start))


def _spline_ramps(pieces: Pieces, t: Symbolic, inside: bool) -> Symbolic:
    knots, (*curved, last) = pieces.origins, pieces.coefficients
    degree = len(last) - 1
    ramp = partial(_ramp, t, inside)

    if len(curved) ** degree <= _MOST_CANCELLATION:
        # Only the highest power's coefficient changes at a knot.
        jumps = zip(knots[1:-1], np.diff([each[-1] for each in curved]), strict=True)
        terms = [_polynomial(curved[0], ramp(0, 1))]
        terms += [product(number(jump), power(ramp(knot, 1), degree)) for knot, jump in jumps]
    else:
        terms = [number(curved[0][0])]
        for start, stop, own in zip(knots, knots[1:], curved, strict=False):
            terms.append(_polynomial([0.0, *own[1:]], ramp(start, stop)))
    if not inside:
        terms += _tangents(t, number(pieces.slope_before), number(last[1]))
    return total(terms)


def _tangents(t: Symbolic, before: Symbolic, after: Symbolic) -> list[Symbolic]:
    """What a curve with these slopes gains below t = 0, and above t = 1."""
    return [product(before, _minimum(t, number(0))), product(after, _ramp(t, False, 1, np.inf))]


def _blend(part: Curve, points: np.ndarray, t: Symbolic, name: Namer) -> Symbolic:
    """A curve as a weighted sum of all its basis functions, with any common factor taken out."""
    symbol = variable()
    values, common = list(part.window(symbol).values), lift(1)
    if isinstance(part, Fourier):  # written out, its recurrence would double with each harmonic
        angle, turns = values[1].operands[0], range(1, part.harmonics + 1)
        values[1:] = [apply(wave, angle * k) for k in turns for wave in ("cos", "sin")]
    elif len({each.operands[-1] for each in values}) == 1 and values[0].operation == "multiply":
        values, common = [each.operands[0] for each in values], values[0].operands[1]
    roots, known = [common, *values], {symbol: t}
    nodes = ordered(roots, known)
    uses = Counter([*roots, *(operand for node in nodes for operand in node.operands)])
    for node in nodes:
        if name and node.operands and uses[node] > 1:
            known[node] = name(of_graph(node, known))
    factor, *functions = evaluate(roots, known, OPERATIONS)
    pairs = zip(points.tolist(), functions, strict=True)
    return product(total(product(number(point), each) for point, each in pairs), factor)


def of_graph(root: Expr, bindings: dict[Expr, Symbolic]) -> Symbolic:
    return evaluate([root], bindings, OPERATIONS)[0]
