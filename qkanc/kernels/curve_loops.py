"""The loops over rows for one kind of curve that feeds a given number of nodes.

Each function walks a table of bundles, whose rows are (source, first target, first point). A
bundle's control points lie point by point, with the targets side by side, so one vector
operation serves every target.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

from llvmlite import ir

from qkanc.curves import Curve
from qkanc.curves.expression import derivatives, variable
from qkanc.kernels.emitter import INTEGER, LANES, REAL, Function, Pointer, Value
from qkanc.kernels.jit import Kernel, compile_module

# table, bundles, rows, inputs, their row stride, their column stride, nodes, their row stride
_SHARED = "innrnnrn"


@dataclass(frozen=True)
class _Visit:
    """One bundle at one row."""

    bundle: Value
    row: Value
    source: Value
    start: Value
    points: list[Value]  # the index of each control point in the window, for the first target
    values: list[Value]
    nodes: Pointer  # the row's first target


@cache
def window_length(curve: Curve) -> int:
    return len(curve.window(variable()).values)


@cache
def curve_kernel(curve: Curve, width: int, name: str) -> Kernel:
    """Compile one of `forward`, `gradient`, `pull_back` and `jacobian`."""
    emit, signature = _EMITTERS[name]
    module = ir.Module(name)
    with Function(module, name, _SHARED + signature) as function:
        emit(function, curve, width)
    return compile_module(module)


@contextmanager
def _visits(function: Function, curve: Curve, width: int, slopes: bool = False) -> Iterator[_Visit]:
    table, bundles, rows, inputs, row_stride, column_stride, nodes, stride = function.arguments[:8]
    t = variable()
    window = curve.window(t)
    roots = [window.start, *(derivatives(window.values, t) if slopes else window.values)]
    lanes = function.scratch(REAL, LANES * len(roots))
    with function.loop(bundles) as bundle:
        source, target, offset = (table[bundle * 3 + field] for field in range(3))
        column = inputs + source * column_stride
        with function.loop(rows, step=LANES) as first:
            # Lanes past the end repeat the last row, and are not visited.
            loaded = [
                column[(first + lane).minimum(rows - 1) * row_stride] for lane in range(LANES)
            ]
            for index, value in enumerate(function.compute(roots, {t: function.pack(loaded)})):
                lanes[index * LANES] = value
            with function.loop((rows - first).minimum(LANES)) as lane:
                start, *values = (lanes[lane + index * LANES] for index in range(len(roots)))
                start, row = start.cast("fptosi", INTEGER), first + lane
                points = [offset + (start + k) * width for k in range(len(values))]
                here = nodes + row * stride + target
                yield _Visit(bundle, row, source, start, points, values, here)


def _blend(visit: _Visit, points: Pointer, width: int) -> Value:
    pairs = zip(visit.points, visit.values, strict=True)
    first, *others = (points.vector(point, width) * value for point, value in pairs)
    return sum(others, first)


def _forward(function: Function, curve: Curve, width: int) -> None:
    """Add each curve's value to its node."""
    points = function.arguments[8]
    with _visits(function, curve, width) as visit:
        visit.nodes.add_to(0, _blend(visit, points, width))


def _gradient(function: Function, curve: Curve, width: int) -> None:
    """With derivatives by the nodes, add up the derivatives by the control points."""
    gradient, stride = function.arguments[8:]
    with _visits(function, curve, width) as visit:
        pull = visit.nodes.vector(0, width)
        for point, value in zip(visit.points, visit.values, strict=True):
            gradient.add_to(visit.row * stride + point, pull * value)


def _pull_back(function: Function, curve: Curve, width: int) -> None:
    """With derivatives by the nodes, add up each row's derivatives by the inputs."""
    points, by_inputs, stride = function.arguments[8:]
    with _visits(function, curve, width, slopes=True) as visit:
        slope = (visit.nodes.vector(0, width) * _blend(visit, points, width)).total()
        by_inputs.add_to(visit.row * stride + visit.source, slope)


def _jacobian(function: Function, curve: Curve, width: int) -> None:
    """Store each row's derivatives by the points in its window, and where the window starts."""
    rows = function.arguments[2]
    runs, length, starts = function.arguments[8:]
    with _visits(function, curve, width) as visit:
        slot = visit.bundle * rows + visit.row
        starts[slot] = visit.start
        pull = visit.nodes.vector(0, width)
        for k, value in enumerate(visit.values):
            runs[slot * length + k * width] = pull * value


_EMITTERS = {
    "forward": (_forward, "r"),
    "gradient": (_gradient, "rn"),
    "pull_back": (_pull_back, "rrn"),
    "jacobian": (_jacobian, "rni"),
}
