"""The kernel of the minibatch optimiser's passes: a network's gradient on a few rows.

It works in single precision, with the hidden nodes side by side in one vector. A *line* of the
points is one control point of all the curves from one channel or, after the first layer, of all the
curves into one node. Line 0 is added to the first layer's nodes. A *sheet* is the lines of a curve.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import add, mul, truediv
from typing import NamedTuple

from llvmlite import ir

from qkanc.curves import Curve
from qkanc.curves.expression import apply, derivatives, variable
from qkanc.kernels.curve_loops import window_length
from qkanc.kernels.emitter import INTEGER, SINGLE, Function, Pointer, Register
from qkanc.kernels.graphs import compute
from qkanc.kernels.kernel import kernel
from qkanc.losses import Loss

# Rows that go through each stage together. It is also the lanes in which a row's cells are read.
STRIP = 16
_INDEX = ir.IntType(32)
# Beyond this many places for a window to start, the code loops over them instead of listing them.
_MOST_UNROLLED = 8


class Layout(NamedTuple):
    """All that a kernel is compiled for. Counts of sheets and their lines are read at run time.

    A row has a cell for each sheet of the first layer, in the order of the curves in `first`, and
    then its targets and its weight. Each later layer has a sheet for each of its curves and nodes.
    """

    lanes: int
    first: tuple[Curve, ...]
    later: tuple[tuple[Curve, ...], ...]
    outputs: int
    loss: Loss
    stretches: tuple[float, ...] = ()  # as in `losses.loss.Standard`

    def room(self, sheets: int) -> int:
        """The length of the work space, for this many sheets in the first layer."""
        return STRIP * (sheets + STRIP) * sum(1 + window_length(curve) for curve in self.first)


@kernel("rrrininrinnr")
def gradient_kernel(function: Function, layout: Layout) -> None:
    """Add the gradient of the loss on the rows `order[:count]`, a multiple of STRIP.

    `counts` has the sheets for each curve of the first layer, then the nodes of each later layer.
    `lines` has the first line of each such sheet. With `predicts`, the output nodes are stored
    in `out` instead, strip by strip, as nodes by rows.
    """
    points, gradient, cells, order, count, counts, width, room, lines, sheets, predicts, out = (
        function.arguments
    )
    singles = (each.of(SINGLE) for each in (points, gradient, cells, room))
    emitter = _Pass(function, layout, *singles, counts, lines.of(_INDEX), width, sheets)
    with function.loop(count, step=STRIP) as first:
        emitter.forward(order + first, order + (first + STRIP).minimum(count - STRIP))
        with function.when(predicts.compare("!=", 0)), function.loop(layout.outputs) as node:
            place = first * layout.outputs + node * STRIP
            out.of(SINGLE)[place] = emitter.outputs.vector(node * STRIP, STRIP)
        with function.when(predicts.compare("==", 0)):
            emitter.backward(order + first)


class _Pass:
    """Emits the stages for one strip of rows."""

    def __init__(self, function: Function, layout: Layout, *arguments: Pointer | Register) -> None:
        self._function, self._layout, self._lanes = function, layout, layout.lanes
        self._points, self._gradient, self._cells, self._room, self._counts, self._lines = (
            each for each in arguments if isinstance(each, Pointer)
        )
        self._width, self._sheets = (each for each in arguments if isinstance(each, Register))
        self._vector = ir.VectorType(SINGLE, layout.lanes)
        # For each layer, its nodes and the derivatives by them, as rows by lanes.
        self._nodes, self._slopes = (
            [function.scratch(SINGLE, STRIP * self._lanes) for _ in range(len(layout.later) + 1)]
            for _ in range(2)
        )
        # The same for the outputs, as nodes by rows, which is how the loss takes them.
        self.outputs, self._pulls = (function.scratch(SINGLE, STRIP * layout.outputs) for _ in "ab")

    def forward(self, order: Pointer, following: Pointer) -> None:
        function, lanes, last = self._function, self._lanes, len(self._layout.later)
        with function.loop(STRIP) as row:
            with function.loop(self._width + 15, step=16) as cell:
                (self._cells + following[row] * self._width + cell).prefetch()
            self._store_windows(row, self._cells + order[row] * self._width)
        with function.loop(STRIP) as row:
            sums = [function.variable(self._vector) for _ in range(2)]  # so that additions overlap
            sums[0].value = self._points.vector(0, lanes)
            for group in range(len(self._layout.first)):
                with self._windows(row, group) as (start, values):
                    for k, value in enumerate(values):
                        sums[k % 2].value += self._points.vector(start + k * lanes, lanes) * value
            self._nodes[0][row * lanes] = sums[0].value + sums[1].value
            if not last:
                with function.loop(self._layout.outputs) as node:
                    self.outputs[node * STRIP + row] = self._nodes[0][row * lanes + node]
        for layer in range(1, last + 1):
            with function.loop(STRIP) as row:
                self._later_forward(layer, row)

    def backward(self, order: Pointer) -> None:
        function, lanes, last = self._function, self._lanes, len(self._layout.later)
        self._pull(order)
        for layer in range(last, 0, -1):
            with function.loop(STRIP) as row:
                self._later_backward(layer, row)
        with function.loop(STRIP) as row:
            if not last:
                self._slopes[0][row * lanes] = function.widen(0, self._vector)
                with function.loop(self._layout.outputs) as node:
                    self._slopes[0][row * lanes + node] = self._pulls[node * STRIP + row]
            slopes = self._slopes[0].vector(row * lanes, lanes)
            self._gradient.add_to(0, slopes)
            for group in range(len(self._layout.first)):
                with self._windows(row, group) as (start, values):
                    for k, value in enumerate(values):
                        self._gradient.add_to(start + k * lanes, slopes * value)

    def _stored(self, row: Register, group: int) -> list[Pointer]:
        """Where a row's windows lie: their starts, then each of their values."""
        depths = [1 + window_length(curve) for curve in self._layout.first]
        first, length = row * sum(depths) + sum(depths[:group]), self._sheets + STRIP
        return [self._room + (first + k) * length for k in range(depths[group])]

    def _store_windows(self, row: Register, cells: Pointer) -> None:
        before = row.like(0)
        for group, curve in enumerate(self._layout.first):
            window, (starts, *values) = curve.window(t := variable()), self._stored(row, group)
            with self._function.loop(self._counts[group], step=STRIP) as sheet:
                start, *found = compute(
                    [window.start, *window.values], {t: cells.vector(before + sheet, STRIP)}
                )
                line = start.cast("fptosi", _INDEX) + self._lines.vector(before + sheet, STRIP)
                starts.of(_INDEX)[sheet] = line * self._lanes
                for place, value in zip(values, found, strict=True):
                    place[sheet] = value
            before += self._counts[group]

    @contextmanager
    def _windows(self, row: Register, group: int) -> Iterator[tuple[Register, list[Register]]]:
        starts, *values = self._stored(row, group)
        with self._function.loop(self._counts[group]) as sheet:
            yield starts.of(_INDEX)[sheet].cast("zext", INTEGER), [each[sheet] for each in values]

    def _pull(self, order: Pointer) -> None:
        """Store the derivatives of the weighted loss by the output nodes."""
        count = self._layout.outputs
        given = self._function.scratch(SINGLE, STRIP * (count + 1))
        with self._function.loop(STRIP) as row, self._function.loop(count + 1) as cell:
            given[cell * STRIP + row] = self._cells[order[row] * self._width + self._sheets + cell]
        if self._layout.loss.gives_probabilities and count > 1:
            self._pull_classes(given)
            return
        nodes, targets = ([variable() for _ in range(count)] for _ in range(2))
        bindings = {
            symbol: place.vector(k * STRIP, STRIP)
            for symbols, place in ((nodes, self.outputs), (targets, given))
            for k, symbol in enumerate(symbols)
        }
        stretches = self._layout.stretches or [1.0] * count
        slopes = self._layout.loss.slopes(list(map(mul, nodes, stretches)), targets)
        for k, slope in enumerate(compute(list(map(truediv, slopes, stretches)), bindings)):
            self._pulls[k * STRIP] = slope * given.vector(count * STRIP, STRIP)

    def _pull_classes(self, given: Pointer) -> None:
        """The softmax, in loops. Written out for each class, it would take seconds to compile."""
        function, stop = self._function, self._layout.outputs * STRIP
        largest = function.variable(ir.VectorType(SINGLE, STRIP), self.outputs.vector(0, STRIP))
        with function.loop(stop, step=STRIP) as node:
            largest.value = self.outputs.vector(node, STRIP).maximum(largest.value)
        total, x = function.variable(largest.value.ir.type), variable()
        with function.loop(stop, step=STRIP) as node:
            below = self.outputs.vector(node, STRIP) - largest.value
            (odds,) = compute([apply("exp", x)], {x: below})
            self._pulls[node], total.value = odds, total.value + odds
        with function.loop(stop, step=STRIP) as node:
            slope = self._pulls.vector(node, STRIP) / total.value - given.vector(node, STRIP)
            self._pulls[node] = slope * given.vector(stop, STRIP)

    @contextmanager
    def _targets(self, layer: int) -> Iterator[tuple[Register, list[Register]]]:
        """Loop over a later layer's nodes. Yields one, and where each of its sheets starts."""
        layout, counts = self._layout, self._counts + (len(self._layout.first) - 1)
        before = (counts[k] * len(layout.later[k - 1]) for k in range(1, layer))
        first, curves = reduce(add, before, self._sheets), len(layout.later[layer - 1])
        with self._function.loop(layout.outputs if self._is_last(layer) else counts[layer]) as node:
            lines = (self._lines[first + node * curves + k] for k in range(curves))
            yield node, [line.cast("zext", INTEGER) * self._lanes for line in lines]

    def _is_last(self, layer: int) -> bool:
        return layer == len(self._layout.later)

    def _bases(self, layer: int, row: Register, with_slopes: bool) -> list["_Basis"]:
        nodes = self._nodes[layer - 1].vector(row * self._lanes, self._lanes)
        return [_Basis(curve, nodes, with_slopes) for curve in self._layout.later[layer - 1]]

    def _later_forward(self, layer: int, row: Register) -> None:
        bases = self._bases(layer, row, with_slopes=False)
        if not self._is_last(layer):
            self._nodes[layer][row * self._lanes] = self._function.widen(0, self._vector)
        with self._targets(layer) as (node, sheets):
            pairs = zip(bases, sheets, strict=True)
            total = reduce(add, (own.blend(self._points + at, own.values) for own, at in pairs))
            if self._is_last(layer):
                self.outputs[node * STRIP + row] = total.total()
            else:
                self._nodes[layer][row * self._lanes + node] = total.total()

    def _later_backward(self, layer: int, row: Register) -> None:
        bases, slopes = self._bases(layer, row, True), self._function.variable(self._vector)
        with self._targets(layer) as (node, sheets):
            pull = (
                self._pulls[node * STRIP + row]
                if self._is_last(layer)
                else self._slopes[layer][row * self._lanes + node]
            )
            for basis, at in zip(bases, sheets, strict=True):
                slopes.value += basis.blend(self._points + at, basis.slopes) * pull
                basis.spread(self._gradient + at, pull)
        self._slopes[layer - 1][row * self._lanes] = slopes.value


class _Basis:
    """A curve's window at each of a row's nodes.

    Each lane's window starts elsewhere. Trying every start under a mask is quicker than a gather.
    """

    def __init__(self, curve: Curve, nodes: Register, with_slopes: bool) -> None:
        window, length = curve.window(t := variable()), window_length(curve)
        slopes = derivatives(window.values, t) if with_slopes else []
        self._start, *found = compute([window.start, *window.values, *slopes], {t: nodes})
        self.values, self.slopes = found[:length], found[length:]
        self._starts, self._lanes = curve.size - length + 1, nodes.ir.type.count

    def _each_start(self) -> Iterator[tuple[Register, Register | int]]:
        """For each start: the lanes that have it, and where its first line is."""
        if self._starts <= _MOST_UNROLLED:
            yield from (
                (self._start.compare("==", k), k * self._lanes) for k in range(self._starts)
            )
            return
        with self._start.function.loop(self._starts) as k:
            yield self._start.compare("==", k.cast("sitofp", SINGLE)), k * self._lanes

    def blend(self, points: Pointer, weights: Sequence[Register]) -> Register:
        """The sum of the window's points times `weights`."""
        lanes, function = self._lanes, self._start.function
        chosen = [
            function.variable(self._start.ir.type, points.vector(k * lanes, lanes))
            for k in range(len(weights))
        ]
        for mask, first in self._each_start():
            for k, each in enumerate(chosen):
                each.value = mask.choose(points.vector(first + k * lanes, lanes), each.value)
        return reduce(add, (a.value * b for a, b in zip(chosen, weights, strict=True)))

    def spread(self, gradient: Pointer, pull: Register) -> None:
        """Add the window's values times `pull` to the gradient."""
        shares = [value * pull for value in self.values]
        for mask, first in self._each_start():
            for k, share in enumerate(shares):
                old = gradient.vector(place := first + k * self._lanes, self._lanes)
                gradient[place] = mask.choose(old + share, old)
