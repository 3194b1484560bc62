"""A whole network, run over rows of channel values."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from qkanc.kernels.layers import LayerKernel
from qkanc.network.wiring import Wiring


class Stack:
    """The layers' kernels, one after another."""

    def __init__(self, wiring: Wiring) -> None:
        self.layers = [
            LayerKernel(bundles, width)
            for bundles, width in zip(wiring.bundles, wiring.widths[1:], strict=True)
        ]

    def forward(self, channels: np.ndarray, points: np.ndarray) -> list[np.ndarray]:
        """The values at every depth, from the channels to the outputs, each rows by nodes."""
        values = [channels]
        for layer in self.layers:
            values.append(layer.forward(values[-1], points))
        return values

    def backward(
        self, values: Sequence[np.ndarray], points: np.ndarray, by_outputs: np.ndarray
    ) -> list[np.ndarray]:
        """For each layer, the derivatives by its nodes."""
        adjoints = [np.ascontiguousarray(by_outputs)]
        for index in range(len(self.layers) - 1, 0, -1):
            adjoints.insert(0, self.layers[index].pull_back(values[index], points, adjoints[0]))
        return adjoints

    def add_gradient(
        self, values: Sequence[np.ndarray], adjoints: Sequence[np.ndarray], gradient: np.ndarray
    ) -> None:
        for layer, inputs, by_nodes in zip(self.layers, values, adjoints, strict=False):
            layer.add_gradient(inputs, by_nodes, gradient)

    def jacobian(
        self, values: Sequence[np.ndarray], points: np.ndarray, by_outputs: np.ndarray
    ) -> np.ndarray:
        """Each row's derivatives by the control points."""
        jacobian = np.zeros((len(by_outputs), len(points)))
        self.add_gradient(values, self.backward(values, points, by_outputs), jacobian)
        return jacobian


@lru_cache(maxsize=64)
def stack_of(wiring: Wiring) -> Stack:
    return Stack(wiring)
