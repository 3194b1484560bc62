"""Scaling raw columns to t, the argument of the first layer's curves."""

from collections.abc import Sequence

import numpy as np

from qkanc.base.threads import ordered_map
from qkanc.kernels.emitter import LANES, REAL, Function
from qkanc.kernels.jit import REAL_BYTES, address
from qkanc.kernels.kernel import kernel
from qkanc.kernels.scaling_loop import KINDS, STRIP_ROWS, ScalingLoop
from qkanc.kernels.strips import FIRST, STOP, Call
from qkanc.network.scaling import MOST_PARAMETERS, Scaling

_BLOCK_ROWS = 1 << 17


@kernel("irnnnrni")
def scaling_kernel(function: Function) -> None:
    table, parameters, columns, start, stop, out, stride, tally = function.arguments
    scaling = ScalingLoop(function, table, parameters, columns)
    with function.loop(stop, start, STRIP_ROWS) as first:
        scaling.strip(first, (stop - first).minimum(STRIP_ROWS), out + (first - start), stride)
    scaling.add_tally(tally)


@kernel("irnni")
def _hashing_kernel(function: Function) -> None:
    table, parameters, columns, stop, out = function.arguments
    scaling = ScalingLoop(function, table, parameters, columns)
    unused = function.scratch(REAL, STRIP_ROWS)
    with function.loop(stop, 0, STRIP_ROWS) as first:
        rows = (stop - first).minimum(STRIP_ROWS)
        scaling.strip(first, rows, unused, 0)
        scaling.store_hashes(rows, out + first)


class Scaler:
    """Scales columns, one scaling each."""

    def __init__(self, scalings: Sequence[Scaling]) -> None:
        self.kinds = [KINDS[scaling.kind] for scaling in scalings]
        self.parameters = np.zeros((len(scalings), MOST_PARAMETERS))
        for row, scaling in zip(self.parameters, scalings, strict=True):
            row[: len(scaling.parameters)] = scaling.parameters

    def bind(self, columns: Sequence[np.ndarray]) -> "BoundColumns":
        return BoundColumns(self, columns)


class BoundColumns:
    """Contiguous float64 columns of one length, ready for a kernel."""

    def __init__(self, scaler: Scaler, columns: Sequence[np.ndarray]) -> None:
        self.rows = len(columns[0])
        table = np.array(list(zip(map(address, columns), scaler.kinds, strict=True)), np.int64)
        self.arguments = address(table), address(scaler.parameters), len(columns)
        self._owners = scaler, columns, table

    def blocks(self, rows: int) -> list[tuple[int, int]]:
        return [(start, min(start + rows, self.rows)) for start in range(0, self.rows, rows)]

    def call(self, out: np.ndarray, tally: np.ndarray) -> Call:
        """The call for `Strips` that scales a strip into the top of `out`, and adds to `tally`."""
        return scaling_kernel().run, (*self.arguments, FIRST, STOP, out, out.shape[1], tally)

    def hashes(self) -> np.ndarray:
        """Each row's hash. A tally holds their sum."""
        out = np.empty(self.rows + LANES, np.uint64)
        _hashing_kernel().run(*self.arguments, self.rows, address(out))
        return out[: self.rows]

    def scale_all(self) -> np.ndarray:
        """All the scaled values, as columns by rows. Blocks of rows are shared among threads."""
        out = np.empty((self.arguments[2], self.rows + -self.rows % LANES))

        def run(block: tuple[int, int]) -> None:
            place, tally = address(out) + block[0] * REAL_BYTES, np.zeros(2, np.uint64)
            scaling_kernel().run(*self.arguments, *block, place, out.shape[1], address(tally))

        list(ordered_map(run, self.blocks(_BLOCK_ROWS)))
        return out[:, : self.rows]

    def scale(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """The scaled values (columns by rows, padded in memory to whole vectors), and the tally."""
        stride = stop - start + -(stop - start) % LANES
        out, tally = np.empty((self.arguments[2], stride)), np.zeros(2, np.uint64)
        scaling_kernel().run(*self.arguments, start, stop, address(out), stride, address(tally))
        return out[:, : stop - start], tally
