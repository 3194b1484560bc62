"""The kernels that serve many rows, set up once to be run on one."""

from collections.abc import Callable, Sequence
from ctypes import c_int64
from itertools import accumulate, pairwise

import numpy as np

from qkanc.kernels.curve_loops import curve_kernel
from qkanc.kernels.emitter import LANES
from qkanc.kernels.jit import address
from qkanc.kernels.scaler import Scaler, scaling_kernel
from qkanc.kernels.stack import stack_of
from qkanc.network.network import Network


class RowRunner:
    """It owns every array that the kernels touch, so it serves one thread at a time."""

    def __init__(self, network: Network, points: np.ndarray) -> None:
        channels, widths = network.channels, network.wiring.widths[1:]
        self._cells, self._nodes = np.empty(len(network.inputs)), np.empty(sum(widths))
        columns = Scaler([each.scaling for each in channels]).bind(
            [self._cells[each.input : each.input + 1] for each in channels]
        )
        scaled, tally = np.empty((len(channels), LANES)), np.empty(2, np.uint64)
        ends = pairwise(accumulate(widths, initial=0))
        levels = [scaled[:, :1].T, *(self._nodes[None, start:stop] for start, stop in ends)]
        stack = stack_of(network.wiring)
        scale = *columns.arguments, 0, 1, address(scaled), LANES, address(tally)
        calls: list[tuple[Callable[..., None], tuple[int, ...]]] = [
            (scaling_kernel()["scale"], scale)
        ]
        for layer, (inputs, nodes) in zip(stack.layers, pairwise(levels), strict=True):
            calls += [
                (
                    curve_kernel(group.curve, group.width, "forward")["forward"],
                    (*group.arguments(inputs, nodes), address(points)),
                )
                for group in layer.groups
            ]
        self._calls = [(kernel, tuple(map(c_int64, arguments))) for kernel, arguments in calls]
        self._outputs, self._owners = levels[-1], (columns, scaled, tally, stack, points)

    def __call__(self, cells: Sequence[float]) -> np.ndarray:
        """From the inputs, with a class as its level's index, to one row of output nodes."""
        self._cells[:] = cells
        self._nodes.fill(0)
        for kernel, arguments in self._calls:
            kernel(*arguments)
        return self._outputs.copy()
