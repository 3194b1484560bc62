"""Statistics of small polynomial models, from a few dozen sums.

A product of Chebyshev polynomials is a sum of two, so the whole Gram matrix follows from far
fewer moments than it has entries. One loop, written for the model, keeps them all in vectors.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations_with_replacement, product

import numpy as np
from llvmlite import ir

from qkanc.curves.expression import variable
from qkanc.kernels.emitter import LANES, REALS, Function, Value
from qkanc.kernels.features import Chebyshev, Features
from qkanc.kernels.jit import Kernel, address, compile_module
from qkanc.kernels.scaler import BoundColumns
from qkanc.kernels.scaling_loop import STRIP_ROWS, ScalingLoop, live_lanes, strip_scratch

# Beyond these, BLAS is as fast and there is nothing to compile.
MOST_MOMENTS = 160
_MOST_FEATURES = 40
BLOCK_ROWS = 1 << 16

# The Chebyshev order of each channel, then the outputs that are multiplied in.
Moment = tuple[tuple[int, ...], tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class MomentKernel:
    kernel: Kernel
    to_gram: np.ndarray

    block_rows = BLOCK_ROWS

    def sums(self, columns: BoundColumns, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        moments, tally = np.empty(self.to_gram.shape[2]), np.empty(2, np.uint64)
        self.kernel["moments"](*columns.arguments, start, stop, address(moments), address(tally))
        return moments, tally

    def gram(self, sums: np.ndarray) -> np.ndarray:
        return self.to_gram @ sums

    @property
    def sources(self) -> list[str]:
        return [self.kernel.source]


@lru_cache(maxsize=64)
def moment_kernel(features: Features, outputs: int, weighted: bool) -> MomentKernel | None:
    """None if the model is too large for this way, or is no polynomial."""
    polynomial = all(isinstance(curve, Chebyshev) for _, curve in features.bases)
    if not polynomial or len(features) + outputs > _MOST_FEATURES:
        return None
    blank = (0,) * features.channels
    columns: list[Moment] = []
    for feature in features.products:
        orders = {features.bases[index][0]: k + 1 for index, k in feature}
        columns.append((tuple(orders.get(channel, 0) for channel in range(len(blank))), ()))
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
    return MomentKernel(_compile(list(moments), outputs, weighted), to_gram)


def _compile(moments: list[Moment], outputs: int, weighted: bool) -> Kernel:
    channels = len(moments[0][0])
    width = channels + outputs + weighted
    module = ir.Module("moments")
    with Function(module, "moments", "irnnnri") as function:
        table, parameters, columns, start, stop, out, tally = function.arguments
        scaling = ScalingLoop(function, table, parameters, columns)
        strip = strip_scratch(function, width)
        totals = [function.variable(REALS) for _ in moments]

        def add_rows(row: Value, live: Value | None) -> None:
            cells = [strip.vector(row + column * STRIP_ROWS) for column in range(width)]
            weight = cells[-1] if weighted else function.widen(1, REALS)
            weight = weight if live is None else live.choose(weight, 0)
            terms = _terms(function, moments, cells, weight)
            for total, term in zip(totals, terms, strict=True):
                total.value += term

        with function.loop(stop, start, STRIP_ROWS) as first:
            rows = (stop - first).minimum(STRIP_ROWS)
            scaling.strip(first, rows, strip, STRIP_ROWS)
            whole = rows.binary("and_", -LANES)
            with function.loop(whole, step=LANES) as row:
                add_rows(row, None)
            with function.when(whole.compare("<", rows)):
                add_rows(whole, live_lanes(function, rows - whole))
        for index, total in enumerate(totals):
            out[index] = total.value.total()
        scaling.store_tally(tally)
    return compile_module(module)


def _terms(
    function: Function, moments: list[Moment], cells: list[Value], weight: Value
) -> list[Value]:
    """Each moment's term for one vector of rows. LLVM shares the common partial products."""
    t = variable()
    highest = np.max([orders for orders, _ in moments], axis=0).tolist()
    polynomials = [
        function.compute(Chebyshev(order).window(t).values, {t: cell})
        for order, cell in zip(highest, cells, strict=False)
    ]
    terms = []
    for orders, outputs in moments:
        term = weight
        for output in outputs:
            term = term * cells[len(orders) + output]
        for values, order in zip(polynomials, orders, strict=True):
            term = term * values[order - 1] if order else term
        terms.append(term)
    return terms
