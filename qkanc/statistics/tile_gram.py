"""The Gram matrix of one layer of a few curves whose windows have up to four points.

Each pair of windows has a tile of 16 sums, so a row adds one vector for each pair of curves. The
tiles are folded into the matrix once, at the end.
"""

from dataclasses import dataclass
from itertools import accumulate, combinations

import numpy as np

from qkanc.curves import Categories, Curve, Window
from qkanc.curves.expression import Expr, lift, variable
from qkanc.kernels.curve_loops import window_length
from qkanc.kernels.emitter import INTEGER, LANES, REALS, Function, Register
from qkanc.kernels.graphs import compute
from qkanc.kernels.jit import aligned_zeros
from qkanc.kernels.kernel import Kernel, kernel
from qkanc.kernels.scaler import BoundColumns, scaling_kernel
from qkanc.kernels.strips import ROWS, Call, Strips, strips_kernel
from qkanc.statistics.features import Chebyshev, Features

_WINDOW, _TILE, _STRIP_ROWS, _VECTOR_ROWS = 4, 16, 128, 8
# More tiles than this fall out of the cache.
_MOST_TILES = 1 << 15
# Beyond these, dense products are as quick.
_MOST_CURVES, _FEWEST_FEATURES_A_CURVE = 16, 6
# The two factors of each sum in a tile: for two curves, and for a curve with itself and the target.
# The target comes after the window's values, and only the first curve's sum of its square is used.
_CROSS = [(left, right) for left in range(_WINDOW) for right in range(_WINDOW)]
_OWN = [(left, right) for left, right in _CROSS if left <= right]
_OWN += [(_WINDOW, right) for right in range(_WINDOW)] + [(_WINDOW, _WINDOW)] * 2


@dataclass(frozen=True)
class _WithConstant(Chebyshev):
    """T₀ … Tₙ."""

    @property
    def size(self) -> int:
        return self.degree + 1

    @property
    def constant(self) -> tuple[float, ...]:
        return (1.0,) + (0.0,) * self.degree

    def window(self, t: Expr) -> Window:
        return Window(lift(0), (lift(1), *super().window(t).values))


def _curves(features: Features) -> list[Curve]:
    curves = (curve for _, curve in features.bases)
    return [_WithConstant(each.degree) if isinstance(each, Chebyshev) else each for each in curves]


def _windows(curve: Curve) -> int:
    return curve.size - window_length(curve) + 1


def tiles_pay(features: Features, outputs: int) -> bool:
    """Whether the features suit tiles, and are so many for each curve that dense products lose."""
    curves = _curves(features)
    most = min(_MOST_CURVES, len(features) / _FEWEST_FEATURES_A_CURVE)
    if features.degree > 1 or outputs > 1 or len(curves) > most:
        return False
    is_small = sum(map(_windows, curves)) ** 2 <= 2 * _MOST_TILES
    return is_small and all(window_length(e) <= _WINDOW and any(e.constant) for e in curves)


@kernel("innrnri")
def _window_kernel(function: Function, curve: Curve) -> None:
    """Writes each row's window and where it starts, for a table of (channel, curve)."""
    table, count, rows, scaled, stride, values, starts = function.arguments
    window = curve.window(t := variable())
    roots = [window.start, *window.values, *[lift(0)] * (_WINDOW - len(window.values))]
    by_rows = [k * _VECTOR_ROWS + row for row in range(_VECTOR_ROWS) for k in range(_WINDOW)]
    with function.loop(count) as entry, function.loop(rows, step=_VECTOR_ROWS) as row:
        cells = scaled.vector(table[entry * 2] * stride + row, _VECTOR_ROWS)
        start, a, b, c, d = compute(roots, {t: cells})
        place = table[entry * 2 + 1] * _STRIP_ROWS + row
        starts[place] = start.cast("fptosi", INTEGER) * _TILE
        values[place * _WINDOW] = a.joined(b).joined(c.joined(d)).shuffled(by_rows)


@kernel("innrirrr")
def _tile_kernel(function: Function, weighted: bool) -> None:
    """For a table of (left curve, right curve, first tile, the right's windows)."""
    table, count, rows, values, starts, tiles, targets, weights = function.arguments

    def add(place: Register, row: Register, left: Register, right: Register, sums: list) -> None:
        left = left * weights[row] if weighted else left
        lefts, rights = zip(*sums, strict=True)
        tiles.add_to(place, left.shuffled(lefts) * right.shuffled(rights))

    with function.loop(count) as entry:
        left, right, first, windows = (table[entry * 4 + field] for field in range(4))
        is_own = left.compare("==", right)
        left, right = left * _STRIP_ROWS, right * _STRIP_ROWS
        with function.when(is_own), function.loop(rows) as row:
            own = values.vector((left + row) * _WINDOW).joined(function.widen(targets[row], REALS))
            add(first + starts[left + row], row, own, own, _OWN)
        with function.when(left.compare("!=", right)), function.loop(rows) as row:
            place = first + starts[left + row] * windows + starts[right + row]
            down, across = (values.vector((each + row) * _WINDOW) for each in (left, right))
            add(place, row, down, across, _CROSS)


class TileGram:
    """A `GramKernel` for the usual single layer: splines, classes and low polynomials."""

    block_rows = 1 << 18

    def __init__(self, features: Features, outputs: int, weighted: bool) -> None:
        self._channels, self._weighted = features.channels, weighted
        self._curves = curves = _curves(features)
        tables: dict[Curve, list[tuple[int, int]]] = {}
        for index, ((channel, _), curve) in enumerate(zip(features.bases, curves, strict=True)):
            alike = Categories(1) if isinstance(curve, Categories) else curve
            tables.setdefault(alike, []).append((channel, index))
        self._bases = [(_window_kernel(curve), np.array(rows)) for curve, rows in tables.items()]
        windows, each = [_windows(curve) for curve in curves], range(len(curves))
        pairs = [*zip(each, each, strict=True), *combinations(each, 2)]
        sizes = (_TILE * windows[a] * (windows[b] if a != b else 1) for a, b in pairs)
        *firsts, self._size = accumulate(sizes, initial=0)
        self._pairs = np.array(
            [(*e, at, windows[e[1]]) for e, at in zip(pairs, firsts, strict=True)]
        )
        # Each curve has a margin for the zeros that pad its window. The target comes last.
        self._lines = list(accumulate((count + _WINDOW - 1 for count in windows), initial=0))
        self._kept = [
            self._lines[base] + k + isinstance(curves[base], _WithConstant)
            for ((base, k),) in features.products[1:]
        ]

    def sums(self, columns: BoundColumns, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        count, stride = len(self._curves), _STRIP_ROWS + 2 * LANES
        scaled, tally = aligned_zeros(self._channels + 2, stride), np.zeros(2, np.uint64)
        values = aligned_zeros(count, _STRIP_ROWS * _WINDOW)
        starts, (tiles,) = aligned_zeros(count, _STRIP_ROWS, np.int64), aligned_zeros(1, self._size)
        calls: list[Call] = [columns.call(scaled, tally)]
        calls += [
            (basis.run, (table, len(table), ROWS, scaled, stride, values, starts))
            for basis, table in self._bases
        ]
        given = self._pairs, len(self._pairs), ROWS, values, starts, tiles, scaled[-2], scaled[-1]
        Strips([*calls, (_tile_kernel(self._weighted).run, given)], _STRIP_ROWS).run(start, stop)
        return tiles, tally

    def gram(self, sums: np.ndarray) -> np.ndarray:
        side, places = self._lines[-1] + 2, []
        target, one = side - 2, side - 1
        for left, right, _, windows in self._pairs.tolist():
            factors = np.array(_OWN if left == right else _CROSS)
            if left == right:
                own = self._lines[left] + np.arange(windows)[:, None, None] + factors
                down, across = np.where(factors < _WINDOW, own, target).transpose(2, 0, 1)
                spare = slice(-2 if left else -1, None)
                down[:, spare] = across[:, spare] = one  # which is written over below
            else:
                down = np.arange(self._lines[left], self._lines[left + 1] - _WINDOW + 1)
                down = down[:, None, None] + factors[:, 0]
                across = self._lines[right] + np.arange(windows)[:, None] + factors[:, 1]
            places.append((down * side + across).ravel())
        half = np.bincount(np.concatenate(places), sums, side * side).reshape(side, side)
        whole = half + half.T - np.diag(half.diagonal())
        # The constant is a sum of the first curve's functions.
        constant = np.array(self._curves[0].constant)
        whole[one] = constant @ whole[: len(constant)]
        whole[:, one] = whole[:, : len(constant)] @ constant
        kept = [one, *self._kept, target]
        return whole[np.ix_(kept, kept)]

    @property
    def kernels(self) -> list[Kernel]:
        bases = [basis for basis, _ in self._bases]
        return [strips_kernel(), scaling_kernel(), *bases, _tile_kernel(self._weighted)]
