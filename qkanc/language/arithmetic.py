"""Operators and functions, on constants, on the columns of a sample, and on weighted terms."""

import cmath
from collections.abc import Callable
from typing import Any

from qkanc.base.errors import Place
from qkanc.language.conversion import Converter
from qkanc.language.functions import OPERATORS, MathFunction
from qkanc.language.problems import Problems, each
from qkanc.language.signatures import type_of
from qkanc.language.values import NUMBERS, Sum, Value, Varying, Word, is_word

QUANTITY = type_of(float | Varying)
_EXACT = 2**64  # whole numbers stay exact up to here, which covers every seed


def operate(sign: str, left: Value, right: Value, place: Place, converter: Converter) -> Value:
    scalar, ufunc = OPERATORS[sign]
    if isinstance(left.data, NUMBERS) and isinstance(right.data, NUMBERS):
        return Value(_constant(scalar, (left.data, right.data), place, converter.problems), place)
    if (terms := _weighted(sign, left, right)) is not None:
        converter.spend(len(terms), place)
        return Value(Sum(terms), place)
    _refuse_terms(sign, left, right, place, converter)
    what = f"each side of `{sign}`"
    operands = each(lambda side: converter.convert(side, QUANTITY, what), (left, right))
    return Value(Varying(ufunc, tuple(operands), place), place)


def _refuse_terms(sign: str, left: Value, right: Value, place: Place, converter: Converter) -> None:
    """Report a specific error if `sign` is misused on the terms of an objective."""
    named = converter.vocabulary.named

    def is_term(name: str) -> bool:
        return any(builtin.family == "term" for builtin in named.get(name, ()))

    words = [term.data.text for side in (left, right) for _, term in terms_of(side) or ()]
    if words and all(map(is_term, words)):
        hint = "write a sum such as `mse(train) + 1e-4 * roughness`"
        for name in filter(is_term, converter.root.names):
            hint = f"`{name}` here is your own value, which hides the term; rename it"
        message = f"`{sign}` cannot be used so: terms are only weighted by numbers, and added"
        converter.problems.fail(message, place, hint)


def apply(function: MathFunction, place: Place, problems: Problems) -> Value:
    operands = tuple(vars(function).values())
    if any(isinstance(operand, Varying) for operand in operands):
        return Value(Varying(function.ufunc, operands, place), place)
    return Value(_constant(type(function).scalar, operands, place, problems), place)


def _constant(
    function: Callable[..., Any], operands: tuple[Any, ...], place: Place, problems: Problems
) -> int | float | complex:
    try:
        result = function(*operands)
        if isinstance(result, complex) and not any(isinstance(x, complex) for x in operands):
            raise ValueError
        if not cmath.isfinite(result):
            raise OverflowError
    except ZeroDivisionError:
        problems.fail("this divides by zero", place)
    except OverflowError:
        problems.fail("this is larger than the limit of 1.8e308", place)
    except (ValueError, TypeError):
        problems.fail(f"this has no value for {' and '.join(f'{x:g}' for x in operands)}", place)
    if isinstance(result, int):
        return int(result) if abs(result) <= _EXACT else float(result)
    return result


def terms_of(value: Value) -> list[tuple[float | None, Value]] | None:
    """A word or a sum of words as (weight, word) pairs, or None for any other value."""
    if isinstance(value.data, Sum):
        return value.data.terms
    return [(1.0, value)] if isinstance(value.data, Word) and not is_word(value, "auto") else None


def _weighted(sign: str, left: Value, right: Value) -> list[tuple[float | None, Value]] | None:
    """The terms of `left sign right`, or None unless that adds terms or weights them."""
    first, second = terms_of(left), terms_of(right)
    if first and second:
        negated = _scaled(second, -1.0) if sign == "-" else None
        return first + second if sign == "+" else negated and first + negated
    terms, factor = (first, right) if first else (second, left)
    if not terms:
        return None
    if sign == "*" and is_word(factor, "auto"):
        return [(None, terms[0][1])] if len(terms) == 1 and terms[0][0] == 1 else None
    if isinstance(factor.data, int | float):
        if sign == "*":
            return _scaled(terms, factor.data)
        if sign == "/" and first and factor.data:
            return _scaled(terms, 1 / factor.data)
    return None


def _scaled(
    terms: list[tuple[float | None, Value]], factor: float
) -> list[tuple[float | None, Value]] | None:
    scaled = [(weight * factor, term) for weight, term in terms if weight is not None]
    return list(scaled) if len(scaled) == len(terms) else None
