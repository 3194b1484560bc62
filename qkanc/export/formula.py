"""A trained model in its columns' own names and units: as equations, or as one expression."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from graphlib import TopologicalSorter
from itertools import count
from typing import NamedTuple

import numpy as np
import sympy

from qkanc.base.errors import InputError
from qkanc.curves import Categories, Curve
from qkanc.curves.expression import clamp, lift, variable
from qkanc.export.classes import class_codes
from qkanc.export.pieces import by_part
from qkanc.export.symbolic import Symbolic, choose, curve_at, less, number, of_graph, total
from qkanc.model.fitted import Fitted
from qkanc.network.network import NO_FENCE, Input
from qkanc.network.scaling import SHAPES
from qkanc.network.wiring import Edge

# The largest formula allowed, in nodes of the expression tree that SymPy prints.
MOST_NODES = 20_000_000
# SymPy takes about ten seconds to build and print the equations of so many control points.
MOST_POINTS = 50_000
_MOST_TERMS_IN_A_CALL = 8


class Equation(NamedTuple):
    symbol: Symbolic
    expression: Symbolic


class _Builder:
    """Builds SymPy expressions. With `named`, their parts are symbols, expanded on demand."""

    def __init__(self, fitted: Fitted, named: bool, clamped: bool = True) -> None:
        self.network, self.named, self.clamped = fitted.averaged.network, named, clamped
        self._loss = fitted.recipe.loss
        self.waiting: dict[Symbolic, Callable[[], Symbolic]] = {}
        self._into: dict[tuple[int, int], list[tuple[Edge, Curve, np.ndarray]]] = {}
        for edge, points in fitted.averaged_curves:
            terms = self._into.setdefault((edge.layer + 1, edge.target), [])
            terms += [(edge, part, own) for part, own in by_part(edge.curve, points)]
        self._columns = {*self.network.given_names, *self.network.target.names}
        self._curve_numbers, self._shared_numbers = count(1), count(1)
        self._sizes: dict[int, tuple[Symbolic, int]] = {}
        self.node, self.shared = cache(self._node), cache(self._shared)

    def outputs(self) -> Iterator[Equation]:
        """The predicted numbers; or, for a classifier, its output nodes."""
        depth, target = self.network.wiring.depth, self.network.target
        symbols = [variable() for _ in range(target.width)]
        links = symbols if target.labels else self._loss.link(symbols)
        for node, (symbol, link) in enumerate(zip(symbols, links, strict=True)):
            inner = self.sum(depth, node)
            # Only a sum that stands alone can be broken into lines.
            if link is not symbol and inner.is_Add and len(inner.args) > _MOST_TERMS_IN_A_CALL:
                inner = self.shared(inner)
            value = of_graph(link, {symbol: inner})
            if target.exposure:
                value = sympy.Mul(sympy.Symbol(target.exposure), value, evaluate=False)
            yield Equation(sympy.Symbol(self.network.node_name(depth, node)), value)

    def _name(self, name: str, work: Callable[[], Symbolic]) -> Symbolic:
        if not self.named:
            return work()
        while name in self._columns:
            name += "_"
        self.waiting[symbol := sympy.Symbol(name)] = work
        return symbol

    def _shared(self, expression: Symbolic) -> Symbolic:
        return self._name(f"u{next(self._shared_numbers)}", lambda: expression)

    def _node(self, depth: int, node: int) -> Symbolic:
        if depth:
            return self._name(f"h{depth}_{node + 1}", partial(self.sum, depth, node))
        return self._name(f"t{node + 1}", partial(self._scaled, node))

    def _scaled(self, index: int) -> Symbolic:
        channel, cell = self.network.channels[index], variable()
        column = self.network.inputs[channel.input]
        x = sympy.Symbol(column.name)
        settings = [lift(each) for each in channel.scaling.parameters]
        if self.clamped:
            filled = choose((x, _is_full(column)), (number(channel.scaling.parameters[0]), True))
            held = partial(of_graph, clamp(cell, *settings[1:3]), {cell: filled})
            x = self._name(f"x{index + 1}", held) if channel.scaling.kind == "quantile" else held()
        return of_graph(SHAPES[channel.scaling.kind](cell, settings[3:]), {cell: x})

    def sum(self, depth: int, node: int) -> Symbolic:
        terms = self._into.get((depth, node), [])
        if depth > 1 and not self.named:  # SymPy is slow to nest large nodes, so refuse before that
            uses = ((self.node(e.layer, e.source), part.size - 1) for e, part, _ in terms)
            _require_small(sum(self._size(source) * count for source, count in uses))
        found = total(
            self._name(f"f{next(self._curve_numbers)}", partial(self._term, edge, part, points))
            if _is_long(part)
            else self._term(edge, part, points)
            for edge, part, points in terms
        )
        if not self.named:
            _require_small(self._size(found))
        return found

    def _term(self, edge: Edge, part: Curve, points: np.ndarray) -> Symbolic:
        if isinstance(part, Categories):
            column = self.network.inputs[self.network.channels[edge.source].input]
            return _by_category(column, points, self.clamped and column.has_empty)
        t = self.node(edge.layer, edge.source)
        is_inside = not (edge.layer or edge.is_extended)
        return curve_at(part, points, t, is_inside, self.shared if self.named else None)

    def _size(self, expression: Symbolic) -> int:
        if id(expression) not in self._sizes:
            self._sizes[id(expression)] = expression, 1 + sum(map(self._size, expression.args))
        return self._sizes[id(expression)][1]


def _require_small(size: int) -> None:
    if size > MOST_NODES:
        raise InputError(
            f"written as one expression, this model has over {MOST_NODES:,} symbols",
            hint="use `model.equations()`, which names each node",
        )


def _is_long(part: Curve) -> bool:
    return part.polynomial_degree is None and part.size > 1


def _is_full(column: Input) -> Symbolic:
    """The condition that a cell is not empty, which NaN fails."""
    x, (low, high) = sympy.Symbol(column.name), map(number, column.fence)
    if column.fence == NO_FENCE:
        return less(x, high)
    return sympy.And(less(low, x), less(x, high), evaluate=False)


def _by_category(column: Input, points: np.ndarray, tells_empty: bool) -> Symbolic:
    """The curve of a class, or of whether a number is empty, as a `Piecewise`."""
    x, count = sympy.Symbol(column.name), len(column.categories)
    empty, other = map(number, points[count:] if count else points[::-1])
    cases = [
        (number(point), sympy.Eq(x, number(code), evaluate=False))
        for code, point in zip(class_codes(column), points, strict=False)
    ]
    if tells_empty:
        return choose(*cases, (other, _is_full(column)), (empty, True))
    return choose(*cases, (other, True)) if cases else other


def point_count(fitted: Fitted) -> int:
    return sum(len(points) for _, points in fitted.curves)


def require_writable(fitted: Fitted) -> None:
    """Refuse a model that is too large for its whole formula to be written."""
    if (count := point_count(fitted)) > MOST_POINTS:
        raise InputError(
            f"this model has {count:,} control points, and a formula may have {MOST_POINTS:,}",
            hint="export it to Python or C, or declare fewer nodes, such as `layer * -> *`",
        )


def formula(fitted: Fitted, clamped: bool = True) -> Symbolic | dict[str, Symbolic]:
    """The output as one expression; or, for several outputs, a dict of them by name."""
    require_writable(fitted)
    outputs = list(_Builder(fitted, named=False, clamped=clamped).outputs())
    if len(outputs) == 1:
        return outputs[0].expression
    return {each.symbol.name: each.expression for each in outputs}


def reading_order(fitted: Fitted) -> Iterator[Equation]:
    """The equations, built lazily: each output, then those that it uses, depth first."""
    builder = _Builder(fitted, named=True)

    def unfolded(equation: Equation) -> Iterator[Equation]:
        yield equation
        for each in sympy.preorder_traversal(equation.expression):
            if each.is_Symbol and each in builder.waiting:
                yield from unfolded(Equation(each, builder.waiting.pop(each)()))

    for output in builder.outputs():
        yield from unfolded(output)


def equations(fitted: Fitted) -> list[Equation]:
    """The equations, each using only inputs and earlier symbols. The outputs come last."""
    require_writable(fitted)
    found = dict(reading_order(fitted))
    uses = {symbol: sorted(value.free_symbols, key=str) for symbol, value in found.items()}
    used = {each for own in uses.values() for each in own}
    steps = [
        each for each in TopologicalSorter(uses).static_order() if each in found and each in used
    ]
    return [Equation(each, found[each]) for each in [*steps, *(k for k in found if k not in used)]]
