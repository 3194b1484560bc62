"""A network run from raw columns to its output nodes."""

import ctypes
from collections.abc import Sequence

import numpy as np

from qkanc.kernels.curve_loops import forward
from qkanc.kernels.emitter import LANES
from qkanc.kernels.jit import REAL_BYTES, address
from qkanc.kernels.scaler import BoundColumns, Scaler
from qkanc.kernels.stack import stack_of
from qkanc.kernels.strips import ROWS, Call, Moving, Strips
from qkanc.network.network import Network

_STRIP_ROWS = 256


class Forward:
    """The forward pass from raw columns into `outputs` (rows by nodes). Not thread-safe.

    `tally` is the scaling's (see `ScalingLoop`), summed over all runs so far.
    """

    def __init__(
        self, network: Network, points: np.ndarray, columns: BoundColumns, outputs: np.ndarray
    ) -> None:
        rows, layers = min(_STRIP_ROWS, columns.rows), stack_of(network.wiring).layers
        scaled = np.empty((len(network.channels), rows + -rows % LANES + 2 * LANES))
        self.tally, self._owners = np.zeros(2, np.uint64), (columns, outputs)
        calls: list[Call] = [columns.call(scaled, self.tally)]
        inputs = scaled.T
        for layer in layers:
            nodes, row_bytes = np.empty((rows, layer.width)), REAL_BYTES * layer.width
            place = Moving(address(outputs), by_first=row_bytes) if layer is layers[-1] else nodes
            calls.append((ctypes.memset, (place, 0, Moving(0, by_rows=row_bytes))))
            for group in layer.groups:
                arguments = *group.over(ROWS, inputs), place, layer.width, points
                calls.append((group.kernel(forward).run, arguments))
            inputs = nodes
        self.run = Strips(calls, _STRIP_ROWS).run


class RowRunner:
    """`Forward`, set up once to be run on one row after another."""

    def __init__(self, network: Network, points: np.ndarray) -> None:
        self._cells = np.empty(len(network.inputs))
        self._outputs = np.empty((1, network.target.width))
        columns = Scaler([each.scaling for each in network.channels]).bind(
            [self._cells[each.input : each.input + 1] for each in network.channels]
        )
        self._forward = Forward(network, points, columns, self._outputs)

    def __call__(self, cells: Sequence[float]) -> np.ndarray:
        """The output nodes for one row of inputs. A class input is its category's index."""
        self._cells[:] = cells
        self._forward.run(0, 1)
        return self._outputs.copy()
