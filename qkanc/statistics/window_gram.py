"""The Gram matrix of one layer of local curves, whose basis functions are mostly 0 in a row."""

from dataclasses import dataclass

import numpy as np

from qkanc.curves import Curve, Window
from qkanc.curves.expression import Expr, lift
from qkanc.kernels.curve_loops import jacobian, window_length
from qkanc.kernels.emitter import LANES
from qkanc.kernels.kernel import Kernel
from qkanc.kernels.layers import grouped
from qkanc.kernels.scaler import BoundColumns, scaling_kernel
from qkanc.kernels.sparse_gram import SparseGram, gram_kernel
from qkanc.network.bundle import Bundle
from qkanc.statistics.features import Features

_STRIP_ROWS = 4096


@dataclass(frozen=True)
class _ConstantAndTarget(Curve):
    """Puts the constant and a target among the features."""

    name = "target"

    @property
    def size(self) -> int:
        return 2

    def window(self, t: Expr) -> Window:
        return Window(lift(0), (lift(1), t))


def windows_pay(features: Features) -> bool:
    """Whether skipping the zeros beats dense products, which do four times more in a cycle."""
    touched = sum(-(-window_length(curve) // LANES) * LANES for _, curve in features.bases)
    functions = sum(curve.size for _, curve in features.bases)
    return features.degree == 1 and 2 * (touched + 3 * LANES) < functions


class WindowGram:
    """A sparse `GramKernel`. One layer's features are its Jacobian, so `SparseGram` sums them."""

    block_rows = 8 * _STRIP_ROWS

    def __init__(self, features: Features, outputs: int, weighted: bool) -> None:
        self._weighted = weighted
        targets = [(features.channels + output, _ConstantAndTarget()) for output in range(outputs)]
        bundles, offset = [], 0
        for source, curve in (*features.bases, *targets):
            bundles.append(Bundle(curve, source, 0, 1, offset))
            offset += curve.size
        self._groups = grouped(bundles)
        self._gram = SparseGram(self._groups)
        ends = [bundle.offset for bundle in bundles[-outputs:]]
        functions = [bundles[base].offset + k for ((base, k),) in features.products[1:]]
        self._kept = np.array([ends[0], *functions, *(end + 1 for end in ends)])

    def sums(self, columns: BoundColumns, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        scaled, tally = columns.scale(start, stop)
        roots = np.sqrt(scaled[-1]) if self._weighted else np.ones(stop - start)
        matrix = self._gram.empty()
        for first in range(0, stop - start, _STRIP_ROWS):
            strip = slice(first, first + _STRIP_ROWS)
            self._gram.add(matrix, [(scaled.T[strip], roots[strip, None])] * len(self._groups))
        return matrix, tally

    def gram(self, sums: np.ndarray) -> np.ndarray:
        return self._gram.finish(sums)[np.ix_(self._kept, self._kept)]

    @property
    def kernels(self) -> list[Kernel]:
        return [
            scaling_kernel(),
            *(jacobian(each.curve, 1) for each in self._groups),
            gram_kernel(),
        ]
