"""The layers of a Q-network. Their parameters are views into the network's one vector."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from math import sqrt

import numpy as np

from qkanc.circuits.numba_cache import jitted
from qkanc.curves import Curve
from qkanc.curves.basis import basis_matrix
from qkanc.curves.bspline import Silu
from qkanc.kernels import curve_loops
from qkanc.kernels.jit import address
from qkanc.kernels.layers import grouped
from qkanc.network.bundle import Bundle

_LEAK = 0.01
# Each activation, and its slope.
ACTIVATIONS: dict[str | None, tuple[Callable[[np.ndarray], np.ndarray], ...]] = {
    None: (np.asarray, np.ones_like),
    "relu": (lambda x: np.maximum(x, 0), lambda x: x > 0),
    "leaky_relu": (lambda x: np.maximum(x, _LEAK * x), lambda x: np.maximum(x > 0, _LEAK)),
    "elu": (
        lambda x: np.maximum(x, np.exp(np.minimum(x, 0)) - 1),
        lambda x: np.exp(np.minimum(x, 0)),
    ),
}


class QLayer(ABC):
    """A layer, whose nodes are sums of functions that are linear in `points[input, :, node]`."""

    inputs: int
    outputs: int
    size: int
    points: np.ndarray
    by_points: np.ndarray

    @abstractmethod
    def bind(self, parameters: np.ndarray, gradient: np.ndarray) -> None:
        """Adopt views of `size` parameters, and of their gradient."""

    @abstractmethod
    def initialise(self, random: np.random.Generator) -> None: ...

    @abstractmethod
    def basis(self, values: np.ndarray) -> np.ndarray:
        """The basis functions at rows of input values: inputs by rows by points."""

    @abstractmethod
    def forward(self, values: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def differentiate(self, values: np.ndarray, by_nodes: np.ndarray) -> None:
        """Set `by_points`, the derivatives by `points`, given those by the nodes."""

    @abstractmethod
    def pull_back(self, values: np.ndarray, by_nodes: np.ndarray) -> np.ndarray: ...

    def refresh(self) -> None:  # noqa: B027
        """Bring `points` up to date with the parameters."""

    def settle(self, by_nodes: np.ndarray) -> None:  # noqa: B027
        """Turn `by_points` into the derivatives by the parameters."""


class Dense(QLayer):
    """An activation, unless this is the first layer, then weights and a bias."""

    def __init__(self, inputs: int, outputs: int, activation: str | None) -> None:
        self.inputs, self.outputs, self.activation = inputs, outputs, activation
        self.size = (inputs + 1) * outputs
        self._activate, self._slope = ACTIVATIONS[activation]

    def bind(self, parameters: np.ndarray, gradient: np.ndarray) -> None:
        shape, split = (self.inputs, 1, self.outputs), self.inputs * self.outputs
        self.points, self.bias = parameters[:split].reshape(shape), parameters[split:]
        self.by_points, self._by_bias = gradient[:split].reshape(shape), gradient[split:]

    def initialise(self, random: np.random.Generator) -> None:
        for array in self.points, self.bias:
            array[:] = random.uniform(-1, 1, array.shape) / sqrt(self.inputs)

    def basis(self, values: np.ndarray) -> np.ndarray:
        return self._activate(values).T[:, :, None]

    def forward(self, values: np.ndarray) -> np.ndarray:
        nodes = self._activate(values) @ self.points[:, 0]
        nodes += self.bias
        return nodes

    def differentiate(self, values: np.ndarray, by_nodes: np.ndarray) -> None:
        self.by_points[:, 0] = self._activate(values).T @ by_nodes

    def settle(self, by_nodes: np.ndarray) -> None:
        self._by_bias[:] = np.ones(len(by_nodes)) @ by_nodes

    def pull_back(self, values: np.ndarray, by_nodes: np.ndarray) -> np.ndarray:
        return by_nodes @ self.points[:, 0].T * self._slope(values)


@jitted
def _scale(stored: np.ndarray, points: np.ndarray) -> None:
    """Compute `points` from `stored`: each edge's spline points, SiLU weight and spline scale."""
    last = points.shape[1] - 1
    for source in range(points.shape[0]):
        for k in range(last + 1):
            for node in range(points.shape[2]):
                scale = stored[source, last + 1, node] if k < last else 1.0
                points[source, k, node] = stored[source, k, node] * scale


@jitted
def _unscale(stored: np.ndarray, by_points: np.ndarray, by_stored: np.ndarray) -> None:
    last = by_points.shape[1] - 1
    for source in range(by_points.shape[0]):
        for node in range(by_points.shape[2]):
            total = 0.0
            for k in range(last):
                slope = by_points[source, k, node]
                total += slope * stored[source, k, node]
                by_stored[source, k, node] = slope * stored[source, last + 1, node]
            by_stored[source, last, node] = by_points[source, last, node]
            by_stored[source, last + 1, node] = total


@jitted
def _rescale(values: np.ndarray, low: np.ndarray, stretch: np.ndarray, results: np.ndarray) -> None:
    """(values - low) * stretch, in a loop, since NumPy broadcasts slowly over such short rows."""
    for column in range(values.shape[1]):
        start, factor = low[column], stretch[column]
        for row in range(len(values)):
            results[row, column] = (values[row, column] - start) * factor


@cache
def _interpolation(curve: Curve) -> tuple[np.ndarray, np.ndarray]:
    """Places in the domain, and the matrix that fits control points to values there."""
    places = np.linspace(0, 1, 4 * curve.size)
    return places, np.linalg.pinv(basis_matrix(curve, places))


class CurveLayer(QLayer):
    """A curve on every edge. Each input's grid spans `low` to `low + 1 / stretch`.

    With a SiLU term the edge is pykan's: that term sees the input itself, and the spline has a
    scale of its own.
    """

    def __init__(self, inputs: int, outputs: int, curve: Curve, span: tuple[float, float]) -> None:
        self.inputs, self.outputs, self.curve = inputs, outputs, curve
        self.has_base = isinstance(curve.parts[-1], Silu)
        self.size = inputs * (curve.size + self.has_base) * outputs
        self.low = np.full(inputs, float(span[0]))
        self.stretch = np.full(inputs, 1 / (span[1] - span[0]))
        self._gridded, self._zeros = curve.parts[0], np.zeros(inputs)
        self._groups = grouped(
            [
                Bundle(part, source, 0, outputs, (source * curve.size + first) * outputs)
                for part, first in zip(curve.parts, (0, self._gridded.size), strict=False)
                for source in range(inputs)
            ]
        )

    def bind(self, parameters: np.ndarray, gradient: np.ndarray) -> None:
        self.stored = self.points = parameters.reshape(self.inputs, -1, self.outputs)
        self._by_stored = self.by_points = gradient.reshape(self.stored.shape)
        if self.has_base:
            self.points, self.by_points = np.zeros((2, self.inputs, self.curve.size, self.outputs))

    def initialise(self, random: np.random.Generator) -> None:
        self.stored[:] = random.uniform(-1, 1, self.stored.shape) / sqrt(self.inputs)
        if self.has_base:
            self.stored[:, :-2] *= 0.03 * sqrt(self.inputs)
            self.stored[:, -1] = 1 / sqrt(self.inputs)
        else:
            self.stored *= 0.3

    def refresh(self) -> None:
        if self.has_base:
            _scale(self.stored, self.points)

    def settle(self, by_nodes: np.ndarray) -> None:
        if self.has_base:
            _unscale(self.stored, self.by_points, self._by_stored)

    def _on_grid(self, values: np.ndarray) -> np.ndarray:
        places = np.empty(values.shape)
        _rescale(values, self.low, self.stretch, places)
        return places

    def basis(self, values: np.ndarray) -> np.ndarray:
        seen = self._on_grid(values), values
        parts = [basis_matrix(p, x.T.ravel()) for p, x in zip(self.curve.parts, seen, strict=False)]
        return np.hstack(parts).reshape(self.inputs, len(values), -1)

    def forward(self, values: np.ndarray) -> np.ndarray:
        nodes = np.zeros((len(values), self.outputs))
        for group, seen in zip(self._groups, (self._on_grid(values), values), strict=False):
            group.call(curve_loops.forward, seen, nodes, address(self.points))
        return nodes

    def differentiate(self, values: np.ndarray, by_nodes: np.ndarray) -> None:
        self.by_points[:] = 0
        for group, seen in zip(self._groups, (self._on_grid(values), values), strict=False):
            group.call(curve_loops.gradient, seen, by_nodes, address(self.by_points), 0)

    def pull_back(self, values: np.ndarray, by_nodes: np.ndarray) -> np.ndarray:
        by_values = np.zeros(values.shape)
        results = address(self.points), address(by_values), self.inputs
        self._groups[0].call(curve_loops.pull_back, self._on_grid(values), by_nodes, *results)
        _rescale(by_values, self._zeros, self.stretch, by_values)
        if self.has_base:
            self._groups[1].call(curve_loops.pull_back, values, by_nodes, *results)
        return by_values

    def regrid(self, low: np.ndarray, high: np.ndarray) -> None:
        """Move the grids to these ranges, and refit the curves to keep their shapes there."""
        moved = (high - low > 1e-6) & ((low != self.low) | ((high - low) * self.stretch != 1))
        if not moved.any():
            return
        size = self._gridded.size
        places, refit = _interpolation(self._gridded)
        old = self._on_grid(low + places[:, None] * (high - low))[:, moved]
        before = basis_matrix(self._gridded, old.T.ravel()).reshape(-1, len(places), size)
        self.stored[moved, :size] = refit @ before @ self.stored[moved, :size]
        self.low[moved], self.stretch[moved] = low[moved], 1 / (high - low)[moved]
