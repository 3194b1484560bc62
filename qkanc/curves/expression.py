"""Small expression graphs. A curve is written once as one, then printed or evaluated anywhere."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

# How one backend does each operation: LLVM, NumPy, C, torch or SymPy. The keys are
# those of `numpy_operations`; "constant" is given a float.
Operations = Mapping[str, Callable[..., Any]]

ARITHMETIC: Operations = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
}


@dataclass(frozen=True, eq=False)
class Expr:
    """A node of a graph. Nodes are told apart by identity, so a shared one is computed once."""

    operation: str
    operands: tuple[Expr, ...] = ()
    value: float | None = None

    def __add__(self, other: Expr | float) -> Expr:
        return _arithmetic("add", self, other)

    def __sub__(self, other: Expr | float) -> Expr:
        return _arithmetic("subtract", self, other)

    def __rsub__(self, other: float) -> Expr:
        return _arithmetic("subtract", other, self)

    def __mul__(self, other: Expr | float) -> Expr:
        return _arithmetic("multiply", self, other)

    def __truediv__(self, other: Expr | float) -> Expr:
        return _arithmetic("divide", self, other)

    def __rtruediv__(self, other: float) -> Expr:
        return _arithmetic("divide", other, self)

    __radd__ = __add__
    __rmul__ = __mul__


def variable() -> Expr:
    return Expr("variable")


def lift(value: Expr | float) -> Expr:
    return value if isinstance(value, Expr) else Expr("constant", value=float(value))


def apply(operation: str, *operands: Expr | float) -> Expr:
    return Expr(operation, tuple(map(lift, operands)))


def clamp(value: Expr, low: Expr | float, high: Expr | float) -> Expr:
    return apply("minimum", apply("maximum", value, low), high)


def horner(coefficients: Sequence[float], x: Expr) -> Expr:
    """The polynomial with these coefficients, lowest power first."""
    total = lift(0)
    for coefficient in reversed(coefficients):
        total = total * x + coefficient
    return total


def _arithmetic(operation: str, first: Expr | float, second: Expr | float) -> Expr:
    left, right = lift(first), lift(second)
    if left.value is not None and right.value is not None:
        return lift(ARITHMETIC[operation](left.value, right.value))
    additive = operation in ("add", "subtract")
    neutral = 0 if additive else 1
    if right.value == neutral:
        return left
    if left.value == neutral and operation in ("add", "multiply"):
        return right
    if not additive and 0 in (left.value, right.value):
        return lift(0)
    return Expr(operation, (left, right))


def ordered(roots: Sequence[Expr], known: Mapping[Expr, object]) -> list[Expr]:
    """The nodes that `roots` need beyond the known ones, in topological order."""
    done: dict[Expr, None] = {}
    stack = list(reversed(roots))
    while stack:
        node = stack.pop()
        if node in done or node in known:
            continue
        if waiting := [each for each in node.operands if each not in done and each not in known]:
            stack += [node, *waiting]
        else:
            done[node] = None
    return list(done)


def evaluate(
    roots: Sequence[Expr], bindings: Mapping[Expr, Any], operations: Operations
) -> list[Any]:
    """Compute the roots with `operations`. Any node may be bound, and every variable must be."""
    values = dict(bindings)
    for node in ordered(roots, bindings):
        operands = [values[each] for each in node.operands] or [node.value]
        values[node] = operations[node.operation](*operands)
    return [values[root] for root in roots]


def derivatives(roots: Sequence[Expr], by: Expr) -> list[Expr]:
    """The derivative of each root. At a tie, `maximum` and `minimum` follow their first operand."""
    slopes = {by: lift(1)}
    for node in ordered(roots, slopes):
        inner = [slopes[each] for each in node.operands]
        flat = node.operation == "floor" or all(slope.value == 0 for slope in inner)
        slopes[node] = lift(0) if flat else _SLOPES[node.operation](node, *node.operands, *inner)
    return [slopes[root] for root in roots]


_SLOPES: Operations = {
    "add": lambda node, a, b, da, db: da + db,
    "subtract": lambda node, a, b, da, db: da - db,
    "multiply": lambda node, a, b, da, db: da * b + a * db,
    "divide": lambda node, a, b, da, db: (da - node * db) / b,
    "maximum": lambda node, a, b, da, db: apply("if_less", a, b, db, da),
    "minimum": lambda node, a, b, da, db: apply("if_less", b, a, db, da),
    "if_less": lambda node, a, b, x, y, da, db, dx, dy: apply("if_less", a, b, dx, dy),
    "exp": lambda node, a, da: node * da,
    "log": lambda node, a, da: da / a,
    "sin": lambda node, a, da: apply("cos", a) * da,
    "cos": lambda node, a, da: apply("sin", a) * da * -1,
}


@cache
def numpy_operations() -> Operations:
    """Every operation, on arrays. For drawing and for set-up work, not for rows."""
    import numpy as np

    unary = {name: getattr(np, name) for name in ("floor", "exp", "log", "sin", "cos")}
    return {
        **ARITHMETIC,
        **unary,
        "constant": float,
        "maximum": np.maximum,
        "minimum": np.minimum,
        "if_less": lambda a, b, then, otherwise: np.where(a < b, then, otherwise),
    }
