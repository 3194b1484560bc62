"""Rewrite a formula into its shortest equal form, so that one formula has one spelling."""

from functools import lru_cache
from math import copysign, pi

import numpy as np

from qkanc.formulas.length import COLUMN, exponent_bits, factor_bits, length, settled
from qkanc.formulas.tree import FUNCTIONS, GROUP, Call, Sum, Term, scaled, spliced

_ODD, _EVEN = {"sin", "tanh", "atan", "asin", "sinh"}, {"cos", "cosh", "abs"}
_MOST_EXPANDED = 8


@lru_cache(maxsize=256)
def tidy(formula: Sum, positive: frozenset[int]) -> Sum:
    """`positive` has the columns whose powers may be moved in and out of roots."""
    terms = _collected([_tidy_term(term, positive) for term in formula if term.coefficient])
    flat = _expanded(terms)
    forms = [terms]
    if flat != terms and len(flat) <= _MOST_EXPANDED:
        forms.append(_collected([_tidy_term(term, positive) for term in flat]))
    forms += [_factored(each, positive) for each in forms if len(each) > 1]
    return min(forms, key=length) if len(forms) > 1 else terms


def _collected(terms: list[Term]) -> Sum:
    """Like terms added up, in a fixed order."""
    totals: dict[tuple, float] = {}
    for term in terms:
        for each in _opened(term):
            totals[each[1:]] = totals.get(each[1:], 0.0) + each.coefficient
    return tuple(Term(totals[key], *key) for key in sorted(totals) if totals[key])


def _opened(term: Term) -> Sum:
    """A multiple of a bracket as its terms, unless that repeats a coefficient."""
    if not term.powers and len(term.calls) == 1 and term.calls[0][::2] == (GROUP, 1):
        inner = scaled(term.calls[0].terms, term.coefficient)
        if length(inner) <= length((term,)):
            return inner
    return (term,)


def _expanded(terms: Sum) -> Sum:
    found: list[Term] = []
    for term in terms:
        place = next((k for k, each in enumerate(term.calls) if each[::2] == (GROUP, 1)), None)
        if place is None:
            found.append(term)
        else:
            rest = term._replace(calls=spliced(term.calls, place))
            found += _expanded(tuple(map(rest.times, term.calls[place].terms)))
    return tuple(found)


def _factored(terms: Sum, positive: frozenset[int]) -> Sum:
    shared = tuple(each for each in terms[0].calls if all(each in term.calls for term in terms))
    inner = [term._replace(calls=tuple(c for c in term.calls if c not in shared)) for term in terms]
    whole = _balanced(Term(1.0, (), shared), Call(GROUP, tuple(inner)), positive)
    return (whole._replace(calls=tuple(sorted(whole.calls))),)


def _tidy_term(term: Term, positive: frozenset[int]) -> Term:
    found = Term(term.coefficient, term.powers)
    exponents: dict[tuple[str, Sum], float] = {}
    growth: list[Term] = []
    waiting = [call for call in term.calls if call.exponent]
    while waiting:
        function, terms, exponent = waiting.pop()
        if function == "exp":
            growth += scaled(terms, exponent)
            continue
        terms = tidy(terms, positive)
        if all(each.is_constant for each in terms):
            value = FUNCTIONS[function](np.float64(sum(each.coefficient for each in terms)))
            found = found.scaled(float(value**exponent))
        elif function == GROUP and len(terms) == 1 and _distributes(terms[0], exponent, positive):
            inner = terms[0].raised(exponent)
            found = found.times(Term(_power(terms[0].coefficient, exponent), inner.powers))
            waiting += inner.calls
        else:
            if function == "abs" and exponent % 2 == 0:
                function = GROUP
            if function == "log":
                root, terms = _rooted(terms, positive)
                found = found.scaled(_power(root, exponent))
            sign, function, terms = _upright(function, terms, exponent)
            found = found.scaled(sign)
            exponents[function, terms] = exponents.get((function, terms), 0.0) + exponent
    for (function, terms), exponent in exponents.items():
        if exponent := settled(exponent):
            call = Call(function, terms, exponent)
            found = (
                _balanced(found, call, positive) if function == GROUP else found.times(call.alone())
            )
    if growth:
        inside = tidy(tuple(growth), positive)
        found = found.scaled(float(np.exp(sum(t.coefficient for t in inside if t.is_constant))))
        if inside := tuple(each for each in inside if not each.is_constant):
            found = found.times(Call("exp", inside).alone())
    return _settled(found._replace(calls=tuple(sorted(found.calls))))


def _settled(term: Term) -> Term:
    powers = tuple((column, own) for column, exponent in term.powers if (own := settled(exponent)))
    size = term.coefficient
    return Term(copysign(1.0, size) if abs(abs(size) - 1) < 1e-13 else size, powers, term.calls)


def _power(base: float, exponent: float) -> float:
    return float(np.float64(base) ** exponent)  # Python's own may raise, or be complex


def _distributes(term: Term, exponent: float, positive: frozenset[int]) -> bool:
    """Whether the power of a product is the product of the powers."""
    if exponent % 1 == 0:
        return True
    signed = [own for column, own in term.powers if column not in positive]
    signed += [call.exponent for call in term.calls if call.function != "exp"]
    return term.coefficient > 0 and len(signed) < 2 and all(own % 2 for own in signed)


def _rooted(terms: Sum, positive: frozenset[int]) -> tuple[float, Sum]:
    """A root of a logarithm's argument that makes its least exponent 1, and which root that is."""
    (size, powers, calls), *others = terms
    if others or calls or size <= 0 or not positive.issuperset(dict(powers)):
        return 1.0, terms
    least = min(abs(exponent) for _, exponent in powers)
    rooted = _settled(terms[0].raised(1 / least).scaled(_power(size, 1 / least)))
    is_shorter = factor_bits(rooted) < factor_bits(terms[0]) and 0 < rooted.coefficient < np.inf
    return (least, (rooted,)) if is_shorter else (1.0, terms)


def _upright(function: str, terms: Sum, exponent: float) -> tuple[float, str, Sum]:
    """A sign and an equal call, whose argument has a positive last term and the least phase."""
    sign = 1.0
    if exponent % 1 and function not in _EVEN:
        return sign, function, terms
    if terms[-1].coefficient < 0 and function in _ODD | _EVEN:
        terms, sign = scaled(terms, -1.0), -1.0 if function in _ODD else 1.0
    phase = terms[0].coefficient if terms[0].is_constant else 0.0
    if function in ("sin", "cos") and 0 < abs(phase) < 1e9 and exponent % 1 == 0:
        quarters = round(phase / (pi / 2))
        phase -= quarters * pi / 2
        terms = (Term(phase),) * (abs(phase) > 1e-12) + terms[1:]
        quarters += function == "cos"
        function, sign = ("sin", "cos")[quarters % 2], -sign if quarters % 4 > 1 else sign
    return _power(sign, exponent), function, terms


def _balanced(outer: Term, call: Call, positive: frozenset[int]) -> Term:
    """`outer` times a bracket, with powers and a coefficient on whichever side is shorter."""
    terms, power, outside = call.terms, call.exponent, dict(outer.powers)
    inside = [dict(term.powers) for term in terms]

    def bits(column: int, shift: float) -> tuple[float, int, float]:
        own = [settled(each.get(column, 0.0) - shift) for each in inside]
        exponents = [*own, settled(outside.get(column, 0.0) + shift * power)]
        total = sum(COLUMN + exponent_bits(each) for each in exponents if each)
        return total, sum(each < 0 for each in own), shift

    for column in sorted({column for each in inside for column in each}):
        own = [each.get(column, 0.0) for each in inside]
        shifts = {0.0}
        if column in positive:
            shifts |= {*own, -outside.get(column, 0.0) / power}
        elif power % 1 == 0:
            shifts.add(min(own))
        if len(shifts) > 1 and (shift := min(bits(column, each) for each in shifts)[-1]):
            terms = tuple(_settled(term.times(Term(1.0, ((column, -shift),)))) for term in terms)
            outer = outer.times(Term(1.0, ((column, shift * power),)))
    terms = tuple(sorted(terms, key=lambda term: term[1:]))
    pivot = min(terms, key=lambda t: (abs(t.coefficient) != 1, t.is_constant, factor_bits(t)))
    size = abs(pivot.coefficient)
    if power % 1 == 0 and max(terms, key=lambda t: abs(t.coefficient) == size).coefficient < 0:
        size = -size
    terms = tuple(_settled(term.scaled(1 / size)) for term in terms)
    return _settled(outer.times(Call(GROUP, terms, power).alone(_power(size, power))))
