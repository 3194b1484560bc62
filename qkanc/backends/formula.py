"""A trained model in its columns' own names and units: as equations, or as one expression."""

from collections.abc import Iterator
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np
import sympy

from qkanc.backends.classes import class_codes
from qkanc.backends.pieces import by_part
from qkanc.backends.symbolic import Symbolic, choose, curve_at, number, of_graph, total
from qkanc.base.errors import InputError
from qkanc.curves import Curve, Levels
from qkanc.curves.expression import lift, variable
from qkanc.network.network import Input
from qkanc.network.scaling import SHAPES, admitted
from qkanc.network.wiring import Edge
from qkanc.training.fitted import Fitted

# Written out as a tree, which is how SymPy prints it. A cubic [8, 8, 1] has under a million.
MOST_NODES = 20_000_000


class Equation(NamedTuple):
    symbol: Symbolic
    expression: Symbolic


class _Builder:
    """Builds each node when it is first asked for. With `named`, its parts become equations."""

    def __init__(self, fitted: Fitted, named: bool, clamped: bool = True) -> None:
        self.network, self.named, self.clamped = fitted.network, named, clamped
        self.equations: dict[Symbolic, Symbolic] = {}
        self._into: dict[tuple[int, int], list[tuple[Edge, Curve, np.ndarray]]] = {}
        for edge, points in fitted.curves:
            terms = self._into.setdefault((edge.layer + 1, edge.target), [])
            terms += [(edge, part, own) for part, own in by_part(edge.curve, points)]
        self._columns = {each.name for each in self.network.inputs} | {*self.network.target.names}
        self._numbers = count(1)
        self._sizes: dict[int, tuple[Symbolic, int]] = {}
        self.node = cache(self._node)

    def outputs(self) -> Iterator[Equation]:
        depth = self.network.wiring.depth
        for node in range(self.network.target.width):
            yield Equation(sympy.Symbol(self.network.node_name(depth, node)), self.sum(depth, node))

    def _name(self, name: str, expression: Symbolic) -> Symbolic:
        if not self.named or expression.is_Number:
            return expression
        while name in self._columns:
            name += "_"
        symbol = sympy.Symbol(name)
        self.equations[symbol] = expression
        return symbol

    def _node(self, level: int, node: int) -> Symbolic:
        if level:
            return self._name(f"h{level}_{node + 1}", self.sum(level, node))
        channel, cell = self.network.channels[node], variable()
        x = sympy.Symbol(self.network.inputs[channel.input].name)
        settings = [lift(each) for each in channel.scaling.parameters]
        if self.clamped:
            x = of_graph(admitted(cell, settings), {cell: x})
            x = self._name(f"x{node + 1}", x) if channel.scaling.kind == "quantile" else x
        t = of_graph(SHAPES[channel.scaling.kind](cell, settings[3:]), {cell: x})
        return self._name(f"t{node + 1}", t)

    def sum(self, level: int, node: int) -> Symbolic:
        terms = self._into.get((level, node), [])
        # Long terms get names, which run on within a sum.
        names = [f"f{next(self._numbers)}" if _is_long(part) else None for _, part, _ in terms]
        values = (self._term(*each) for each in terms)
        pairs = zip(names, values, strict=True)
        found = total(self._name(name, value) if name else value for name, value in pairs)
        if not self.named and self._size(found) > MOST_NODES:
            raise InputError(
                f"written as one expression, this model has over {MOST_NODES:,} symbols",
                hint="use `model.equations()`, which names each node",
            )
        return found

    def _term(self, edge: Edge, part: Curve, points: np.ndarray) -> Symbolic:
        if isinstance(part, Levels):
            return _by_level(self.network.inputs[self.network.channels[edge.source].input], points)
        t = self.node(edge.layer, edge.source)
        return curve_at(part, points, t, inside=edge.layer == 0, cases=self.named)

    def _size(self, expression: Symbolic) -> int:
        if id(expression) not in self._sizes:
            self._sizes[id(expression)] = expression, 1 + sum(map(self._size, expression.args))
        return self._sizes[id(expression)][1]


def _is_long(part: Curve) -> bool:
    return part.polynomial_degree is None and part.size > 1


def _by_level(column: Input, points: np.ndarray) -> Symbolic:
    """The usual level comes last, and takes every cell that is no other."""
    x, usual = sympy.Symbol(column.name), int(column.fill)
    cases = [
        (number(point), sympy.Eq(x, number(code), evaluate=False))
        for index, (code, point) in enumerate(zip(class_codes(column), points, strict=True))
        if index != usual
    ]
    return choose(*cases, (number(points[usual]), True)) if cases else number(points[usual])


def formula(fitted: Fitted, clamped: bool = True) -> Symbolic | dict[str, Symbolic]:
    """The output node; or, if there are several, each by its name."""
    outputs = list(_Builder(fitted, named=False, clamped=clamped).outputs())
    if len(outputs) == 1:
        return outputs[0].expression
    return {each.symbol.name: each.expression for each in outputs}


def equations(fitted: Fitted) -> list[Equation]:
    """Each uses only inputs and the symbols of those before it. The outputs come last."""
    builder = _Builder(fitted, named=True)
    outputs = list(builder.outputs())
    return [*(Equation(*each) for each in builder.equations.items()), *outputs]


def reading_order(found: list[Equation], outputs: int) -> list[Equation]:
    """The outputs first, and every other equation soon after its first use."""
    waiting = {each.symbol: each for each in found[:-outputs]}
    ordered, stack = [], found[: -outputs - 1 : -1]
    while stack:
        ordered.append(equation := stack.pop())
        used = (each for each in sympy.preorder_traversal(equation.expression) if each.is_Symbol)
        stack += reversed([waiting.pop(each) for each in used if each in waiting])
    return ordered
