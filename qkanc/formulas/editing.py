"""Propose formulas that are no larger: with a part left out, or with one curve for another."""

from collections.abc import Iterator
from itertools import combinations
from math import copysign

import numpy as np

from qkanc.formulas.fitting import Rows
from qkanc.formulas.growing import Proposal
from qkanc.formulas.tree import (
    GROUP,
    ONE,
    Call,
    Sum,
    Term,
    evaluate,
    replaced,
    scaled,
    spliced,
    sums,
)

# Curves that are the identity near zero.
_STRAIGHT = "sin", "tanh", "atan", "asin", "sinh"
# An exponent below this may stand for a logarithm. Coefficients within this share may be equal.
_FAINT, _NEARLY = 0.2, 0.2


def edits(formula: Sum, rows: Rows) -> Iterator[Proposal]:
    for path, function, terms in sums(formula):
        for new in _edited(terms, function, rows):
            yield Proposal(replaced(formula, path, new))


def _edited(terms: Sum, function: str, rows: Rows) -> Iterator[Sum]:
    whole = evaluate(terms, rows.x)
    for index, term in enumerate(terms):
        values = evaluate((term,), rows.x)
        if len(terms) > 1:
            yield _matched(spliced(terms, index), whole, rows)
        if faint := tuple(each for each in term.powers if abs(each[1]) < _FAINT):
            # u ** e is 1 + log(u ** e) to first order.
            rest = term.times(Term(1.0, faint).raised(-1.0))
            least = min(abs(exponent) for _, exponent in faint)
            whole_powers = tuple((column, float(round(own / least))) for column, own in faint)
            log = Call("log", (Term(1.0, whole_powers),)).alone(least)
            yield spliced(terms, index, rest, rest.times(log))
        for place, call in enumerate(term.calls):
            for calls in _other_calls(call):
                new = term._replace(calls=spliced(term.calls, place, *calls))
                yield spliced(terms, index, *_matched((new,), values, rows))
    yield from _gathered(terms)
    if not function and any(not term.is_constant for term in terms):
        for call in _wrappers(terms, whole):
            yield _matched((call.alone(),), whole, rows)


def _gathered(terms: Sum) -> Iterator[Sum]:
    """Terms that are nearly a square, a sinh or a cosh, written as one."""
    for first, second in combinations(terms, 2):
        others = [term for term in terms if term not in (first, second)]
        ratio = np.divide(second.coefficient, first.coefficient).item()
        if not (first.calls or second.calls):
            u, v = first.raised(0.5), second.raised(0.5)
            for middle in (term for term in others if term[1:] == u.times(v)[1:]):
                half = np.divide(middle.coefficient, 2 * first.coefficient).item()
                if abs(half * half - ratio) < _NEARLY * ratio:
                    square = Call(GROUP, (u, v.scaled(half)), 2.0).alone(first.coefficient)
                    yield *(term for term in others if term != middle), square
        elif first.powers == second.powers and abs(abs(ratio) - 1) < _NEARLY:
            own = [call for term in (first, second) for call in term.calls]
            if [call.function for call in own] == ["exp", "exp"]:
                call = Call("cosh" if ratio > 0 else "sinh", own[0].terms)
                yield *others, Term(2 * first.coefficient, first.powers, (call,))


def _matched(terms: Sum, wanted: np.ndarray, rows: Rows) -> Sum:
    """The terms, scaled to the size of what they stand in for."""
    rows.meter.work += 50
    values = evaluate(terms, rows.x)
    ratio = np.copysign(np.linalg.norm(wanted) / np.linalg.norm(values), wanted @ values)
    return scaled(terms, float(ratio))


def _other_calls(call: Call) -> Iterator[tuple[Call, ...]]:
    yield ()
    function, terms, power = call
    if function in _STRAIGHT:
        yield from ((Call(other, terms, power),) for other in _STRAIGHT if other != function)
    elif function == "exp":
        for exponent in (0.5, -1.0):
            yield (Call(GROUP, (ONE, *scaled(terms, copysign(0.5, exponent))), exponent),)
    elif function == GROUP and len(terms) == 2:
        first, second = terms
        for base, rest in ((first, second), (second, first)):
            ratio = rest.times(base.raised(-1.0)).scaled(power / base.coefficient)
            yield Call(GROUP, (base.raised(1.0),), power), Call("exp", (ratio,))
        if power != 1:  # (a + b) ** p is a ** 2p (a - b) ** -p to first order
            mirrored = Call(GROUP, (first, second.scaled(-0.5)), -power)
            yield Call(GROUP, (first.raised(1.0),), 2 * power), mirrored


def _wrappers(terms: Sum, values: np.ndarray) -> Iterator[Call]:
    """Curves of the whole formula."""
    reach = float(np.abs(values).max())
    if reach > 0:
        yield from (Call(name, scaled(terms, 0.8 / reach)) for name in _STRAIGHT)
    if len(terms) > 1 and (values.min() > 0 or values.max() < 0):
        yield Call("exp", scaled(terms, float(1 / values.mean())))
        yield Call(GROUP, scaled(terms, 1 / np.copysign(reach, values[0])), 0.9)
