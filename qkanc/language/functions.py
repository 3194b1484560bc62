"""The functions of numbers, which work on constants and on the columns of a sample alike."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from qkanc.base.builtin import Builtin, option
from qkanc.language.values import Varying

CONSTANTS = {"pi": math.pi, "e": math.e}


class MathFunction(Builtin):
    family = "function"
    scalar: ClassVar[Callable[..., Any]]
    ufunc: ClassVar[str]  # NumPy's name for it


@dataclass(frozen=True)
class _OfOne(MathFunction):
    x: float | Varying = option(doc="The argument.")


@dataclass(frozen=True)
class _OfTwo(MathFunction):
    a: float | Varying = option(doc="The first argument.")
    b: float | Varying = option(doc="The second argument.")


def _function(base: type, name: str, scalar: Callable[..., Any], ufunc: str, doc: str) -> Any:
    members = {"name": name, "scalar": staticmethod(scalar), "ufunc": ufunc, "__doc__": doc}
    return type(name.title(), (base,), members)


FUNCTIONS: tuple[type[MathFunction], ...] = (
    _function(_OfOne, "abs", abs, "abs", "The absolute value."),
    _function(_OfOne, "sign", lambda x: (x > 0) - (x < 0), "sign", "-1, 0 or 1."),
    _function(_OfOne, "floor", math.floor, "floor", "The nearest whole number below."),
    _function(_OfOne, "ceil", math.ceil, "ceil", "The nearest whole number above."),
    _function(_OfOne, "round", round, "rint", "The nearest whole number; halves go to the even."),
    _function(_OfOne, "sqrt", math.sqrt, "sqrt", "The square root."),
    _function(_OfOne, "exp", math.exp, "exp", "e to the power x."),
    _function(_OfOne, "log", math.log, "log", "The natural logarithm."),
    _function(_OfOne, "log2", math.log2, "log2", "The logarithm to base 2."),
    _function(_OfOne, "log10", math.log10, "log10", "The logarithm to base 10."),
    _function(_OfOne, "sin", math.sin, "sin", "The sine of an angle in radians."),
    _function(_OfOne, "cos", math.cos, "cos", "The cosine of an angle in radians."),
    _function(_OfOne, "tan", math.tan, "tan", "The tangent of an angle in radians."),
    _function(_OfOne, "asin", math.asin, "arcsin", "The inverse sine, in radians."),
    _function(_OfOne, "acos", math.acos, "arccos", "The inverse cosine, in radians."),
    _function(_OfOne, "atan", math.atan, "arctan", "The inverse tangent, in radians."),
    _function(_OfOne, "sinh", math.sinh, "sinh", "The hyperbolic sine."),
    _function(_OfOne, "cosh", math.cosh, "cosh", "The hyperbolic cosine."),
    _function(_OfOne, "tanh", math.tanh, "tanh", "The hyperbolic tangent."),
    _function(_OfTwo, "atan2", math.atan2, "arctan2", "The angle of the point (b, a), in radians."),
    _function(_OfTwo, "min", min, "minimum", "The smaller of two numbers."),
    _function(_OfTwo, "max", max, "maximum", "The larger of two numbers."),
    _function(_OfTwo, "mod", operator.mod, "mod", "The remainder of a / b, with the sign of b."),
)

# Each operator on constants, and NumPy's name for it.
OPERATORS: dict[str, tuple[Callable[[Any, Any], Any], str]] = {
    "+": (operator.add, "add"),
    "-": (operator.sub, "subtract"),
    "*": (operator.mul, "multiply"),
    "/": (operator.truediv, "divide"),
    "^": (lambda base, power: (base * 1.0) ** power, "power"),  # floats overflow; ints only grow
    "<": (operator.lt, "less"),
    "<=": (operator.le, "less_equal"),
    ">": (operator.gt, "greater"),
    ">=": (operator.ge, "greater_equal"),
}
