"""Statistics of small polynomial models, from a few dozen sums.

A product of Chebyshev polynomials is a sum of two, so the whole Gram matrix follows from far
fewer moments than it has entries. One loop, written for the model, keeps them all in vectors.
"""

from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import accumulate, combinations_with_replacement, product
from operator import gt, mul

import numpy as np

from qkanc.curves.expression import variable
from qkanc.kernels.emitter import LANES, REAL, REALS, Function, Pointer, Register
from qkanc.kernels.graphs import compute
from qkanc.kernels.jit import address
from qkanc.kernels.kernel import Kernel, kernel
from qkanc.kernels.scaler import BoundColumns
from qkanc.kernels.scaling_loop import STRIP_ROWS, ScalingLoop
from qkanc.statistics.features import Chebyshev, Features

# Beyond these, BLAS is as fast and there is nothing to compile.
MOST_MOMENTS = 160
_MOST_FEATURES = 40
BLOCK_ROWS = 1 << 17
# Sums that fit the vector registers beside their factors.
_REGISTERS = 12
# A stride a little off a power of two avoids cache conflicts between lines.
_STRIDE = STRIP_ROWS + 2 * LANES

# The Chebyshev order of each channel, then the outputs that are multiplied in.
Moment = tuple[tuple[int, ...], tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class MomentKernel:
    """A `GramKernel` that sums Chebyshev moments. `to_gram` maps them linearly to the matrix."""

    kernel: Kernel
    to_gram: np.ndarray

    block_rows = BLOCK_ROWS

    def sums(self, columns: BoundColumns, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        moments, tally = np.empty(self.to_gram.shape[2]), np.zeros(2, np.uint64)
        self.kernel.run(*columns.arguments, start, stop, address(moments), address(tally))
        return moments, tally

    def gram(self, sums: np.ndarray) -> np.ndarray:
        return self.to_gram @ sums

    @property
    def kernels(self) -> list[Kernel]:
        return [self.kernel]


@lru_cache(maxsize=64)
def moment_kernel(features: Features, outputs: int, weighted: bool) -> MomentKernel | None:
    """The model's moment kernel, or None if the model is too large or is not polynomial."""
    polynomial = all(isinstance(curve, Chebyshev) for _, curve in features.bases)
    if not polynomial or len(features) + outputs > _MOST_FEATURES:
        return None
    blank = (0,) * features.channels
    columns: list[Moment] = []
    for feature in features.products:
        own = {features.bases[index][0]: k + 1 for index, k in feature}
        columns.append((tuple(own.get(channel, 0) for channel in range(len(blank))), ()))
    columns += [(blank, (output,)) for output in range(outputs)]

    moments: dict[Moment, int] = {}
    entries = []
    for (i, left), (j, right) in combinations_with_replacement(enumerate(columns), 2):
        choices = [
            (a + b, abs(a - b)) if a and b else (a + b,)
            for a, b in zip(left[0], right[0], strict=True)
        ]
        terms = list(product(*choices))
        for orders_of_term in terms:
            moment = moments.setdefault((orders_of_term, left[1] + right[1]), len(moments))
            entries.append((i, j, moment, 1 / len(terms)))
    if len(moments) > MOST_MOMENTS:
        return None
    to_gram = np.zeros((len(columns), len(columns), len(moments)))
    for i, j, moment, share in entries:
        to_gram[i, j, moment] = to_gram[j, i, moment] = share
    # A lone high order needs no line: the kernel sums Tₙ·Tₖ₋ₙ, and Tₖ = 2·Tₙ·Tₖ₋ₙ - T₂ₙ₋ₖ.
    needs = [
        [-(-order // 2) for order in orders]
        if sum(orders) == max(orders) and not targets
        else orders
        for orders, targets in moments
    ]
    highest = np.max(needs, axis=0).tolist()
    for (orders, _), index in moments.items():
        if any(map(gt, orders, highest)):
            mirror = tuple(
                order and 2 * n - order for order, n in zip(orders, highest, strict=True)
            )
            to_gram[:, :, moments[mirror, ()]] -= to_gram[:, :, index]
            to_gram[:, :, index] *= 2
    return MomentKernel(_moments(tuple(moments), tuple(highest), outputs, weighted), to_gram)


@kernel("irnnnri")
def _moments(
    function: Function,
    moments: tuple[Moment, ...],
    highest: tuple[int, ...],
    outputs: int,
    weighted: bool,
) -> None:
    """For each strip of rows: scale it, evaluate its polynomials, and add up their products."""
    channels = len(moments[0][0])
    # The strip's lines: each channel's t, the targets, the weight, then the polynomials.
    weight_line = channels + outputs
    first_lines = list(accumulate(highest, initial=weight_line + 1))

    def factors(moment: Moment) -> list[int]:
        orders, targets = moment
        lines = [channels + target for target in targets]
        for first, order, n in zip(first_lines, orders, highest, strict=False):
            lines += [first + part - 1 for part in (min(order, n), order - n) if part > 0]
        return [weight_line] * (weighted or not lines) + lines

    products = sorted((factors(moment), index) for index, moment in enumerate(moments))
    t = variable()
    table, parameters, columns, start, stop, out, tally = function.arguments
    scaling = ScalingLoop(function, table, parameters, columns)
    strip = function.scratch(REAL, first_lines[-1] * _STRIDE)
    totals = function.scratch(REAL, len(moments) * LANES)
    with function.loop(len(moments) * LANES) as place:
        totals[place] = 0
    with function.loop(STRIP_ROWS) as row:
        strip[row + weight_line * _STRIDE] = 1

    with function.loop(stop, start, STRIP_ROWS) as first:
        rows = (stop - first).minimum(STRIP_ROWS)
        scaling.strip(first, rows, strip, _STRIDE)
        with function.loop(rows, step=LANES) as row:
            for channel, order in enumerate(highest):
                cells = {t: strip.vector(row + channel * _STRIDE)}
                for k, value in enumerate(compute(Chebyshev(order).window(t).values, cells)):
                    strip[row + (first_lines[channel] + k) * _STRIDE] = value
        strip.clear_spare_lanes(first_lines[-1], _STRIDE, rows)
        passes = -(-len(products) // _REGISTERS)
        for index in range(passes):
            share = slice(*(len(products) * k // passes for k in (index, index + 1)))
            _add_products(function, strip, rows, products[share], totals)
    for index in range(len(moments)):
        out[index] = totals.vector(index * LANES).total()
    scaling.add_tally(tally)


def _add_products(
    function: Function,
    strip: Pointer,
    rows: Register,
    products: list[tuple[list[int], int]],
    totals: Pointer,
) -> None:
    """Sum a few products of lines, in registers. LLVM shares their loads and common factors."""
    sums = [function.variable(REALS) for _ in products]
    with function.loop(rows, step=LANES) as row:
        for total, (lines, _) in zip(sums, products, strict=True):
            total.value += reduce(mul, (strip.vector(row + line * _STRIDE) for line in lines))
    for total, (_, index) in zip(sums, products, strict=True):
        totals.add_to(index * LANES, total.value)
