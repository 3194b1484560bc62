"""Kernels that run one kind of curve over rows, forwards and backwards.

Each kernel walks a table of bundles of one width, whose rows are (source, first target, first
point). A bundle's control points lie point by point, with the targets side by side, so one vector
operation serves every target.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, reduce
from operator import add

from qkanc.curves import Curve
from qkanc.curves.expression import derivatives, variable
from qkanc.kernels.emitter import INTEGER, LANES, REAL, REALS, Function, Pointer, Register
from qkanc.kernels.graphs import compute
from qkanc.kernels.kernel import kernel

# table, bundles, rows, inputs, their row stride, their column stride, nodes, their row stride
_SHARED = "innrnnrn"


# The basis is worked out for a strip of rows at a time, which stays in the first-level cache.
_STRIP_CELLS, _MOST_STRIP_ROWS = 1024, 64


@dataclass(frozen=True)
class _Visit:
    """The registers that the inner loop holds, for one bundle at one row."""

    bundle: Register
    row: Register
    source: Register
    start: Register
    points: list[Register]  # the index of each control point in the window, for the first target
    values: list[Register]
    nodes: Pointer  # the row's first target


@cache
def window_length(curve: Curve) -> int:
    return len(curve.window(variable()).values)


@contextmanager
def _visits(function: Function, curve: Curve, width: int, slopes: bool = False) -> Iterator[_Visit]:
    """Emit the loops over bundles and rows, and yield inside them for the caller to add the body.

    With `slopes`, the values are the basis functions' derivatives.
    """
    table, bundles, rows, inputs, row_stride, column_stride, nodes, stride = function.arguments[:8]
    t = variable()
    window = curve.window(t)
    roots = [window.start, *(derivatives(window.values, t) if slopes else window.values)]
    strip = min(max(_STRIP_CELLS // len(roots) // LANES, 1) * LANES, _MOST_STRIP_ROWS)
    cells, lines = function.scratch(REAL, strip + LANES), function.scratch(REAL, strip * len(roots))
    with function.loop(rows, step=strip) as first, function.loop(bundles) as bundle:
        count = (rows - first).minimum(strip)
        source, target, offset = (table[bundle * 3 + field] for field in range(3))
        column = inputs + source * column_stride + first * row_stride
        with function.loop(count) as place:
            cells[place] = column[place * row_stride]
        cells[count] = function.widen(0, REALS)
        with function.loop(count, step=LANES) as place:
            for line, value in enumerate(compute(roots, {t: cells.vector(place)})):
                lines[place + line * strip] = value
        with function.loop(count) as place:
            start, *values = (lines[place + line * strip] for line in range(len(roots)))
            is_fixed = window.start.value == 0  # LLVM then keeps the points in registers
            start = function.widen(0, INTEGER) if is_fixed else start.cast("fptosi", INTEGER)
            row = first + place
            points = [offset + (start + k) * width for k in range(len(values))]
            yield _Visit(bundle, row, source, start, points, values, nodes + row * stride + target)


def _chunks(width: int) -> list[tuple[int, int]]:
    """Split the targets into vectors, as (first target, lanes). LLVM does badly with odd lanes."""
    chunks, first = [], 0
    while first < width:
        lanes = min(1 << (width - first).bit_length() - 1, 2 * LANES)
        chunks.append((first, lanes))
        first += lanes
    return chunks


def _blend(visit: _Visit, points: Pointer, lanes: int) -> Register:
    pairs = zip(visit.points, visit.values, strict=True)
    return reduce(add, (points.vector(point, lanes) * value for point, value in pairs))


@kernel(_SHARED + "r")
def forward(function: Function, curve: Curve, width: int) -> None:
    """Add each curve's value to its node."""
    points = function.arguments[8]
    with _visits(function, curve, width) as visit:
        for first, lanes in _chunks(width):
            visit.nodes.add_to(first, _blend(visit, points + first, lanes))


@kernel(_SHARED + "rn")
def gradient(function: Function, curve: Curve, width: int) -> None:
    """Given the derivatives by the nodes, add up those by the control points."""
    totals, stride = function.arguments[8:]
    with _visits(function, curve, width) as visit:
        for first, lanes in _chunks(width):
            by_nodes, own = visit.nodes.vector(first, lanes), totals + visit.row * stride + first
            for point, value in zip(visit.points, visit.values, strict=True):
                own.add_to(point, by_nodes * value)


@kernel(_SHARED + "rrn")
def pull_back(function: Function, curve: Curve, width: int) -> None:
    """Given the derivatives by the nodes, add up each row's derivatives by the inputs."""
    points, by_inputs, stride = function.arguments[8:]
    with _visits(function, curve, width, slopes=True) as visit:
        slopes: dict[int, list[Register]] = {}
        for first, lanes in _chunks(width):
            slope = visit.nodes.vector(first, lanes) * _blend(visit, points + first, lanes)
            slopes.setdefault(lanes, []).append(slope)
        total = reduce(add, (reduce(add, alike).total() for alike in slopes.values()))
        by_inputs.add_to(visit.row * stride + visit.source, total)


@kernel(_SHARED + "rni")
def jacobian(function: Function, curve: Curve, width: int) -> None:
    """Store each row's derivatives by the points in its window, and where the window starts."""
    rows = function.arguments[2]
    runs, length, starts = function.arguments[8:]
    with _visits(function, curve, width) as visit:
        slot = visit.bundle * rows + visit.row
        starts[slot] = visit.start
        for first, lanes in _chunks(width):
            by_nodes = visit.nodes.vector(first, lanes)
            for k, value in enumerate(visit.values):
                runs[slot * length + (k * width + first)] = by_nodes * value
