"""One layer of a network, run forwards and backwards over rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from qkanc.curves import Categories, Curve
from qkanc.kernels import curve_loops
from qkanc.kernels.jit import REAL_BYTES, address
from qkanc.kernels.kernel import Kernel
from qkanc.kernels.strips import Argument
from qkanc.network.bundle import Bundle


@dataclass(frozen=True)
class Group:
    """Bundles with the same curve and width, which one kernel call handles together."""

    curve: Curve
    width: int
    bundles: tuple[Bundle, ...]
    table: np.ndarray

    def call(
        self,
        loop: Callable[[Curve, int], Kernel],
        inputs: np.ndarray,
        nodes: np.ndarray,
        *more: int,
    ) -> None:
        arguments = (*self.over(len(inputs), inputs), nodes, nodes.shape[1], *more)
        self.kernel(loop).run(*[address(a) if isinstance(a, np.ndarray) else a for a in arguments])

    def kernel(self, loop: Callable[[Curve, int], Kernel]) -> Kernel:
        """A class's window is the same for any count of categories, so one kernel serves all."""
        return loop(Categories(1) if isinstance(self.curve, Categories) else self.curve, self.width)

    def over(self, rows: Argument, inputs: np.ndarray) -> tuple[Argument, ...]:
        """The arguments that all the curve's kernels begin with."""
        down, across = (stride // REAL_BYTES for stride in inputs.strides)
        return self.table, len(self.bundles), rows, inputs, down, across


def grouped(bundles: Sequence[Bundle]) -> list[Group]:
    alike: dict[tuple[Curve, int], list[Bundle]] = {}
    for bundle in bundles:
        alike.setdefault((bundle.curve, bundle.width), []).append(bundle)
    return [
        Group(
            curve,
            width,
            tuple(members),
            np.array([(each.source, each.target, each.offset) for each in members], np.int64),
        )
        for (curve, width), members in alike.items()
    ]


class LayerKernel:
    """The forward and backward passes of one layer.

    All arrays are float64. `inputs` is rows by sources, with any strides; the others are in C
    order. A few thousand rows at a time keep the work in the processor's cache.
    """

    def __init__(self, bundles: Sequence[Bundle], width: int) -> None:
        self.groups = grouped(bundles)
        self.width = width

    def forward(self, inputs: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The nodes' values, rows by nodes."""
        nodes = np.zeros((len(inputs), self.width))
        for group in self.groups:
            group.call(curve_loops.forward, inputs, nodes, address(points))
        return nodes

    def add_gradient(self, inputs: np.ndarray, by_nodes: np.ndarray, gradient: np.ndarray) -> None:
        """Given derivatives by the nodes, add those by the control points to `gradient`.

        If `gradient` is a matrix, each row's derivatives go to its own row of it.
        """
        stride = gradient.shape[1] if gradient.ndim == 2 else 0
        for group in self.groups:
            group.call(curve_loops.gradient, inputs, by_nodes, address(gradient), stride)

    def pull_back(self, inputs: np.ndarray, points: np.ndarray, by_nodes: np.ndarray) -> np.ndarray:
        """Given derivatives by the nodes, return those by the inputs."""
        by_inputs = np.zeros(inputs.shape)
        for group in self.groups:
            more = address(points), address(by_inputs), inputs.shape[1]
            group.call(curve_loops.pull_back, inputs, by_nodes, *more)
        return by_inputs
