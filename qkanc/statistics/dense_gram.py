"""The Gram matrix of any model: write out the features of a strip of rows, and multiply them."""

from itertools import accumulate

import numpy as np

from qkanc.curves import Curve
from qkanc.curves.expression import variable
from qkanc.kernels.emitter import INTEGER, LANES, REALS, Function
from qkanc.kernels.graphs import compute
from qkanc.kernels.jit import aligned_zeros
from qkanc.kernels.kernel import Kernel, kernel
from qkanc.kernels.scaler import BoundColumns, scaling_kernel
from qkanc.kernels.strips import ROWS, Call, Strips, strips_kernel
from qkanc.statistics.features import Features

# BLAS copies its operands first, which only pays for more features than this.
_MOST_WITHOUT_BLAS = 200
_STRIP_ROWS, _BLAS_STRIP_ROWS = 256, 1024
# A block goes to one thread, and is worth about this many products.
_BLOCK_WORK, _FEWEST_BLOCK_ROWS = 1 << 26, 1 << 14
# A tile of this size and its operands fill the sixteen vector registers.
_DOWN, _ACROSS = 3, 4


@kernel("innnrn")
def _basis_kernel(function: Function, curve: Curve) -> None:
    """Writes every basis function, for a table of (channel, first line after the channels)."""
    t = variable()
    window = curve.window(t)
    table, count, channels, rows, scaled, stride = function.arguments
    with function.loop(count) as entry, function.loop(rows, step=LANES) as row:
        cells = scaled.vector(table[entry * 2] * stride + row)
        lines = scaled + (channels + table[entry * 2 + 1]) * stride + row
        start, *values = compute([window.start, *window.values], {t: cells})
        if len(values) == curve.size:
            for k, value in enumerate(values):
                lines[stride * k] = value
        else:
            with function.loop(curve.size) as line:
                lines[line * stride] = function.widen(0, REALS)
            for lane in range(LANES):
                first = start.lane(lane).cast("fptosi", INTEGER)
                for k, value in enumerate(values):
                    lines[(first + k) * stride + lane] = value.lane(lane)


@kernel("innrn")
def _product_kernel(function: Function) -> None:
    """Multiplies lines, for a table of (product, left, right)."""
    table, count, rows, lines, stride = function.arguments
    with function.loop(count) as entry:
        product, left, right = (lines + table[entry * 3 + k] * stride for k in range(3))
        with function.loop(rows, step=LANES) as row:
            product[row] = left.vector(row) * right.vector(row)


@kernel("rnnnnrn")
def _square_kernel(function: Function, weighted: bool) -> None:
    """Adds the product of each pair of lines to the upper triangle, a tile at a time."""
    lines, count, stride, weight_line, rows, total, side = function.arguments
    weights = lines + weight_line * stride
    lines.clear_spare_lanes(count, stride, rows)
    with function.loop(count, step=_DOWN) as top, function.loop(count, top, _ACROSS) as left:
        tile = {place: function.variable(REALS) for place in np.ndindex(_DOWN, _ACROSS)}
        with function.loop(rows, step=LANES) as row:
            down = [lines.vector((top + i) * stride + row) for i in range(_DOWN)]
            down = [each * weights.vector(row) for each in down] if weighted else down
            for j in range(_ACROSS):
                across = lines.vector((left + j) * stride + row)
                for i in range(_DOWN):
                    tile[i, j].value += down[i] * across
        for i in range(_DOWN):
            sums = function.pack([tile[i, j].value.total() for j in range(_ACROSS)])
            total.add_to((top + i) * side + left, sums)


class DenseGram:
    """The general `GramKernel`. It works in an array with one line of values for each function.

    The lines are the targets, any weight, the constant, each basis function, then their products.
    They follow the scaled channels in one array, so the scaling writes the targets and the weight.
    """

    def __init__(self, features: Features, outputs: int, weighted: bool) -> None:
        self._channels, self._outputs, self._weighted = features.channels, outputs, weighted
        self._constant = one = outputs + weighted
        firsts = list(accumulate((curve.size for _, curve in features.bases), initial=one + 1))
        tables: dict[Curve, list[tuple[int, int]]] = {}
        for (channel, curve), first in zip(features.bases, firsts, strict=False):
            tables.setdefault(curve, []).append((channel, first))
        self._bases = [(_basis_kernel(curve), np.array(rows)) for curve, rows in tables.items()]

        lines: dict[tuple[tuple[int, int], ...], int] = {(): one}
        products: list[tuple[int, int, int]] = []
        for feature in features.products[1:]:
            base, k = feature[-1]
            lines[feature] = firsts[base] + k if len(feature) == 1 else firsts[-1] + len(products)
            if len(feature) > 1:
                products.append((lines[feature], lines[feature[:-1]], firsts[base] + k))
        self._products = np.array(products, np.int64)
        self._lines = firsts[-1] + len(products)
        self._kept = np.array([*lines.values(), *range(outputs)])
        self._by_blas = self._lines > _MOST_WITHOUT_BLAS
        # A power of two divides a batch evenly, so that no thread waits for another.
        wanted = max(_BLOCK_WORK // self._lines**2, _FEWEST_BLOCK_ROWS)
        self.block_rows = 1 << wanted.bit_length() - 1

    def sums(self, columns: BoundColumns, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        rows = min(_BLAS_STRIP_ROWS if self._by_blas else _STRIP_ROWS, stop - start)
        # An odd number of cache lines keeps the lines out of each other's cache sets.
        side, stride = self._lines + _ACROSS, rows + -rows % 16 + 8
        scaled = aligned_zeros(self._channels + side, stride)
        lines, total = scaled[self._channels :], np.zeros((side, side))
        lines[self._constant], tally = 1, np.zeros(2, np.uint64)
        calls: list[Call] = [columns.call(scaled, tally)]
        calls += [
            (basis.run, (table, len(table), self._channels, ROWS, scaled, stride))
            for basis, table in self._bases
        ]
        if count := len(self._products):
            calls += [(_product_kernel().run, (self._products, count, ROWS, lines, stride))]
        if not self._by_blas:
            square = _square_kernel(self._weighted).run
            calls += [(square, (lines, self._lines, stride, self._outputs, ROWS, total, side))]
            Strips(calls, rows).run(start, stop)
            return total, tally
        strips = Strips(calls, rows)
        for first in range(start, stop, rows):
            strips.run(first, last := min(first + rows, stop))
            strip = lines[:, : last - first]
            strip = strip * np.sqrt(strip[self._outputs]) if self._weighted else strip
            if first == start:  # a wide matrix takes as long to allocate as to fill
                np.matmul(strip, strip.T, out=total)
            else:
                total += strip @ strip.T
        return total, tally

    def gram(self, sums: np.ndarray) -> np.ndarray:
        whole = sums if self._by_blas else np.triu(sums) + np.triu(sums, 1).T
        return whole[np.ix_(self._kept, self._kept)]

    @property
    def kernels(self) -> list[Kernel]:
        square = [] if self._by_blas else [_square_kernel(self._weighted)]
        bases = [basis for basis, _ in self._bases]
        return [strips_kernel(), scaling_kernel(), *bases, _product_kernel(), *square]
