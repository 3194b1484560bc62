"""Emits expression graphs as vector instructions, one row to a lane.

LLVM's exp, log, sin and cos call libm for each lane. The versions here reduce the argument to a
short range, and sum a Taylor series there in all lanes at once.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import factorial, inf, log, nan, pi, sqrt

from qkanc.curves.expression import ARITHMETIC, Expr, Operations, evaluate
from qkanc.kernels.emitter import INTEGER, REAL, Register

# High and low parts (Cody-Waite). A high part ends in zero bits, so its multiples are exact.
_LN2 = 0.6931471803691238, 1.9082149292705877e-10
_PI = 3.1415926534682512, 1.2154201013012384e-10
_MANTISSA_BITS, _BIAS = 52, 1023
# An integer added to this lies in the lowest bits of the sum.
_SHIFT = 2.0**_MANTISSA_BITS


def _series(coefficients: Sequence[float], x: Register) -> Register:
    """A polynomial by Estrin's scheme, whose steps are more parallel than Horner's."""
    terms = [x.like(each) for each in coefficients]
    while len(terms) > 1:
        pairs = (terms[k : k + 2] for k in range(0, len(terms), 2))
        terms, x = [pair[0] + pair[1] * x if pair[1:] else pair[0] for pair in pairs], x * x
    return terms[0]


def _reduced(x: Register, unit: tuple[float, float]) -> tuple[Register, Register]:
    """Range reduction: x / unit to the nearest integer, and the remainder."""
    count = (x * (1 / sum(unit)) + 0.5).floor()
    return count, x - count * unit[0] - count * unit[1]


def _exp(x: Register) -> Register:
    inside = x.maximum(-708).minimum(709)
    twos, rest = _reduced(inside, _LN2)
    power = (twos + (_SHIFT + _BIAS)).cast("bitcast", INTEGER).binary("shl", _MANTISSA_BITS)
    result = _series([1 / factorial(k) for k in range(14)], rest) * power.cast("bitcast", REAL)
    # Beyond the range this gives 0 or infinity, and NaN stays NaN.
    beyond = x.compare("<", 0).choose(x.like(0), x * inf)
    return x.compare("==", inside).choose(result, beyond)


def _log(x: Register) -> Register:
    """With x = 2^k·m and m near 1, log m is 2·atanh((m - 1) / (m + 1))."""
    is_tiny = x.compare("<", 1e-300)

    def bits(value: Register | float) -> Register:
        return x.like(value).cast("bitcast", INTEGER)

    normal = bits(is_tiny.choose(x * _SHIFT, x))
    biased = (normal + bits(1) - bits(sqrt(0.5))).binary("lshr", _MANTISSA_BITS)
    near_one = (normal + bits(1) - biased.binary("shl", _MANTISSA_BITS)).cast("bitcast", REAL)
    twos = (biased + bits(_SHIFT)).cast("bitcast", REAL) - (_SHIFT + _BIAS)
    twos = is_tiny.choose(twos - _MANTISSA_BITS, twos)
    ratio = (near_one - 1) / (near_one + 1)
    result = _series([2 / (2 * k + 1) for k in range(11)], ratio * ratio) * ratio + twos * log(2)
    special = x.compare("==", 0).choose(x.like(-inf), x.compare(">", 0).choose(x, nan))
    return x.compare(">", 0).binary("and_", x.compare("<", inf)).choose(result, special)


def _sin_or_cos(x: Register, is_sine: bool) -> Register:
    half_turns, rest = _reduced(x, _PI)
    # Far enough out, rounding leaves no angle at all, and the series must still stay bounded.
    rest = rest.compare(">", pi).choose(x * 0, rest.compare("<", -pi).choose(x * 0, rest))
    series = _series([(-1) ** k / factorial(2 * k + is_sine) for k in range(11)], rest * rest)
    sign = ((half_turns * 0.5).floor() * 2 - half_turns) * 2 + 1
    return series * (rest * sign if is_sine else sign)


def _in_double(operation: Callable[[Register], Register], x: Register) -> Register:
    """The series are for double precision. Casting to a register's own type emits nothing."""
    return operation(x.cast("fpext", REAL)).cast("fptrunc", x.ir.type)


def compute(roots: Sequence[Expr], bindings: Mapping[Expr, Register]) -> list[Register]:
    """Emit code for the expressions `roots`, given a register for each of their variables."""
    operations: Operations = {
        **ARITHMETIC,
        "constant": next(iter(bindings.values())).like,
        "maximum": Register.maximum,
        "minimum": Register.minimum,
        "if_less": lambda a, b, then, otherwise: a.compare("<", b).choose(then, otherwise),
        "floor": Register.floor,
        "exp": partial(_in_double, _exp),
        "log": partial(_in_double, _log),
        "sin": partial(_in_double, partial(_sin_or_cos, is_sine=True)),
        "cos": partial(_in_double, partial(_sin_or_cos, is_sine=False)),
    }
    return evaluate(roots, bindings, operations)
