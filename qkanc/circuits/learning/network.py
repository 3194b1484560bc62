"""Q-networks: a KAN from a `model` block, or an MLP."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from qkanc.base.errors import InputError
from qkanc.circuits.learning.layers import CurveLayer, Dense, QLayer
from qkanc.circuits.learning.lookup import Lookup
from qkanc.circuits.vocabulary import Mlp
from qkanc.curves import BSpline, Curve
from qkanc.language.spec import LayerSpec, ModelSpec

DEFAULT_CURVE = BSpline(intervals=5, degree=3, base="silu")
MAX_PARAMETERS = 20_000_000


@dataclass(frozen=True)
class Kan:
    """The design of a KAN: its hidden widths, and each layer's curve."""

    widths: tuple[int, ...]
    curves: tuple[Curve, ...]


@dataclass(frozen=True)
class Ports:
    """A network's input and output sizes. With `categories`, inputs are codes for a `Lookup`."""

    inputs: int
    outputs: int
    categories: int | None = None


Design = Kan | Mlp


def design_of(network: ModelSpec | Design, ports: Ports) -> Design:
    if not isinstance(network, ModelSpec):
        return network
    ends = (network.layers[0].width_in, ports.inputs), (network.layers[-1].width_out, ports.outputs)
    for width, needed in ends:
        if width.value not in (None, needed):
            message = f"this search needs a width of {needed} here, not {width.value}"
            raise InputError(message, width.place, "write `*`")
    widths = []
    for before, after in pairwise(network.layers):
        if (hidden := before.width_out.value or after.width_in.value) is None:
            raise InputError("a hidden width is missing", before.width_out.place, "write a number")
        widths.append(hidden)
    return Kan(tuple(widths), tuple(map(_curve_of, network.layers)))


def _curve_of(layer: LayerSpec) -> Curve:
    options = layer.options
    if extra := options.encoding or options.scale or options.shape or next(iter(layer.rules), None):
        hint = "its control points are real numbers, and a layer's edges are all alike"
        raise InputError("a Q-network's layer sets only `curve`", extra.place, hint)
    return options.curve.value if options.curve else DEFAULT_CURVE


def parameter_count(design: Design, ports: Ports) -> int:
    edges = list(pairwise([ports.inputs, *design.widths, ports.outputs]))
    if isinstance(design, Mlp):
        return sum((inputs + 1) * outputs for inputs, outputs in edges)
    sizes = (curve.size + len(curve.parts) - 1 for curve in design.curves)
    return sum(a * b * size for (a, b), size in zip(edges, sizes, strict=True))


class QNetwork:
    """Takes observations, one in each row, to the value of each action."""

    def __init__(self, design: Design, ports: Ports) -> None:
        if (count := parameter_count(design, ports)) > MAX_PARAMETERS:
            message = f"the Q-network has {count:,} parameters, and the most is {MAX_PARAMETERS:,}"
            raise InputError(message, hint="use narrower layers or fewer intervals")
        self.design, self.ports = design, ports
        self.widths = (ports.inputs, *design.widths, ports.outputs)
        self.layers = [self._layer(index) for index in range(len(self.widths) - 1)]
        self.parameters, self.gradient = np.zeros((2, count))
        for layer, (start, stop) in zip(
            self.layers, pairwise(np.cumsum([0, *(each.size for each in self.layers)])), strict=True
        ):
            layer.bind(self.parameters[start:stop], self.gradient[start:stop])
        self._lookup = Lookup(self.layers[0], ports.categories) if ports.categories else None
        self._steps: list[QLayer | Lookup] = [self._lookup or self.layers[0], *self.layers[1:]]

    def _layer(self, index: int) -> QLayer:
        inputs, outputs = self.widths[index : index + 2]
        if isinstance(self.design, Mlp):
            return Dense(inputs, outputs, self.design.activation if index else None)
        highest = 1 if index else (self.ports.categories or 2) - 1
        return CurveLayer(inputs, outputs, self.design.curves[index], (-1, highest))

    def initialise(self, random: np.random.Generator) -> "QNetwork":
        for layer in self.layers:
            layer.initialise(random)
        self.refresh()
        return self

    def refresh(self) -> None:
        """Recompute what derives from the parameters. Call this after they have changed."""
        for layer in self.layers:
            layer.refresh()
        if self._lookup:
            self._lookup.refresh()

    def trace(self, observations: np.ndarray) -> list[np.ndarray]:
        """The values at every depth, from the observations to the outputs."""
        values = [observations]
        for step in self._steps:
            values.append(step.forward(values[-1]))
        return values

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        return self.trace(observations)[-1]

    def differentiate(self, values: Sequence[np.ndarray], by_nodes: np.ndarray) -> None:
        """Set `gradient` from a trace and the derivatives by the outputs."""
        for index in reversed(range(len(self.layers))):
            self._steps[index].differentiate(values[index], by_nodes)
            self.layers[index].settle(by_nodes)
            if index:
                by_nodes = self.layers[index].pull_back(values[index], by_nodes)

    def regrid(self, observations: np.ndarray) -> None:
        """Move each curve's grid to the range of its inputs on these observations."""
        if isinstance(self.design, Mlp):
            return
        for layer, values in zip(self.layers, self.trace(observations), strict=False):
            assert isinstance(layer, CurveLayer)
            if self._lookup and layer is self._lookup.layer:
                before = layer.low.copy()
                layer.regrid(np.zeros(layer.inputs), self._lookup.highest(values))
                if self.ports.categories != 2 or (before != layer.low).any():
                    self._lookup.rebase()
            else:
                layer.regrid(values.min(axis=0), values.max(axis=0))
        self.refresh()

    def copy_from(self, other: "QNetwork") -> "QNetwork":
        self.parameters[:] = other.parameters
        for mine, theirs in zip(self.layers, other.layers, strict=True):
            if isinstance(mine, CurveLayer) and isinstance(theirs, CurveLayer):
                mine.low[:], mine.stretch[:] = theirs.low, theirs.stretch
        if self._lookup and other._lookup:
            self._lookup.basis = other._lookup.basis
        self.refresh()
        return self

    def copy(self) -> "QNetwork":
        return QNetwork(self.design, self.ports).copy_from(self)

    @property
    def label(self) -> str:
        if isinstance(self.design, Mlp):
            return f"MLP {list(self.widths)}, {self.design.activation}"
        curves = (str(curve).replace("intervals = ", "") for curve in self.design.curves)
        return f"KAN {list(self.widths)}, {', '.join(dict.fromkeys(curves))}"

    def __str__(self) -> str:
        return f"{self.label}, {len(self.parameters):,} parameters"
