"""What a model does: over a table's rows if there are some, and otherwise over its domains."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qkanc.kernels.layers import LayerKernel
from qkanc.kernels.scaler import Scaler
from qkanc.kernels.stack import stack_of
from qkanc.model.fitted import Fitted
from qkanc.model.prediction import Predictor
from qkanc.network.bundle import Bundle
from qkanc.network.rows import channel_columns
from qkanc.report.evidence import SAMPLE_ROWS, Observations

# Fewer rows than this say too little about how the inputs vary.
_FEWEST_ROWS = 10
_ROWS_FOR_A_MEAN = 128


@dataclass(frozen=True)
class Importance:
    """How much one input matters to the prediction.

    `effect` is the standard deviation that the input gives the prediction, the others held still.
    `share` is its square over the sum of all the inputs' squares. With several outputs there is no
    single effect, and their shares are averaged.
    """

    input: int
    name: str
    share: float
    effect: float | None


class Explanation:
    """A model's node values and input importances, over a table's rows or over its domains.

    Depth 0 holds the inputs, in their own units, and each later depth a layer's nodes.
    """

    def __init__(self, fitted: Fitted, evidence: Observations | None = None) -> None:
        self.fitted, self.evidence = fitted, evidence
        self.network, self._points = fitted.averaged.network, fitted.averaged.points
        self.predictor, self._stack = Predictor(fitted), stack_of(self.network.wiring)
        self.is_observed = evidence is not None and evidence.rows >= _FEWEST_ROWS
        self._channels: list[list[int]] = [[] for _ in self.network.inputs]
        for index, channel in enumerate(self.network.channels):
            self._channels[channel.input].append(index)
        self._bundles: dict[tuple[int, int], list[Bundle]] = defaultdict(list)
        for depth, bundles in enumerate(self.network.wiring.bundles):
            for bundle in bundles:
                self._bundles[depth, bundle.source].append(bundle)

    @property
    def basis(self) -> str:
        """What the importances were measured over."""
        if self.evidence and self.is_observed:
            drawn, rows = self.evidence.sample.rows, self.evidence.rows
            return f"{f'{drawn:,} of ' * (drawn < rows)}the {rows:,} rows of {self.evidence.label}"
        return "the inputs' domains, with each input drawn on its own"

    @cached_property
    def sample_cells(self) -> np.ndarray:
        """The sampled rows' inputs (inputs by rows). A class input is its category's index."""
        assert self.evidence
        columns = channel_columns(self.network, self.evidence.sample)
        return np.array([columns[own[0]] for own in self._channels])

    @cached_property
    def values(self) -> list[np.ndarray]:
        """For each depth, the values of its nodes (nodes by rows)."""
        if self.is_observed:
            return self.run(self.sample_cells)
        random, even = np.random.default_rng(0), (np.arange(SAMPLE_ROWS) + 0.5) / SAMPLE_ROWS
        inputs = range(len(self._channels))
        return self.run(np.array([random.permutation(self.along(each, even)) for each in inputs]))

    def run(self, cells: np.ndarray) -> list[np.ndarray]:
        channels = self.network.channels
        scaled = self._scaled(range(len(channels)), [cells[each.input] for each in channels])
        return [cells, *(each.T for each in self._stack.forward(scaled, self._points)[1:])]

    def _scaled(self, channels: range | list[int], columns: list[np.ndarray]) -> np.ndarray:
        scaler = Scaler([self.network.channels[each].scaling for each in channels])
        columns = [np.ascontiguousarray(each, float) for each in columns]
        return scaler.bind(columns).scale_all().T

    def along(self, index: int, shares: np.ndarray) -> np.ndarray:
        """The inverse of an input's scaling: its raw values at these `shares` of its curves."""
        column, channel = self.network.inputs[index], self._channels[index][0]
        if column.categories:
            return np.floor(shares * len(column.categories))
        straight = column.low + shares * (column.high - column.low)
        if self.network.channels[channel].scaling.kind in ("minmax", "periodic"):
            return straight
        near = column.low + np.geomspace(1e-12, 1, 500) * (column.high - column.low)
        grid = np.union1d(near, straight)
        return np.interp(shares, self._scaled([channel], [grid])[:, 0], grid)

    def sent(self, depth: int, node: int, values: np.ndarray) -> np.ndarray:
        """What a node's curves add to each next node when it has `values`: rows by nodes."""
        sources = [node] if depth else self._channels[node]
        seen = values[:, None] if depth else self._scaled(sources, [values] * len(sources))
        bundles = [
            replace(bundle, source=place)
            for place, source in enumerate(sources)
            for bundle in self._bundles[depth, source]
        ]
        layer = LayerKernel(bundles, self.network.wiring.widths[depth + 1])
        return layer.forward(seen, self._points)

    def onward(self, nodes: np.ndarray) -> np.ndarray:
        """From the first layer's nodes to the output nodes, both rows by nodes."""
        for layer in self._stack.layers[1:]:
            nodes = layer.forward(nodes, self._points)
        return nodes

    def answers(self, outputs: np.ndarray) -> np.ndarray:
        """From output nodes (rows by nodes) to predicted values or class probabilities."""
        predictor = self.predictor
        return (predictor.probabilities if self.network.target.labels else predictor.values)(
            outputs
        )

    def dependence(self, index: int, values: np.ndarray) -> np.ndarray:
        """How the mean answer changes if all rows have an input at `values`: values by outputs."""
        cells, first, *_ = self.values
        rows = slice(None, None, -(-cells.shape[1] // _ROWS_FOR_A_MEAN))
        rest = first.T[rows] - self.sent(0, index, cells[index, rows])
        means = [
            self.answers(self.onward(rest + own)).mean(0) for own in self.sent(0, index, values)
        ]
        change = np.array(means) - self.answers(self.values[-1].T[rows]).mean(0)
        return change[:, -self.network.target.width :]  # two classes have one output

    @cached_property
    def importances(self) -> list[Importance]:
        """The inputs, most important first, by Sobol's total effects (Jansen's estimator)."""
        cells, first, *_ = self.values
        before = self.answers(self.values[-1].T)
        order = np.random.default_rng(1).permutation(cells.shape[1])
        other = np.empty_like(order)
        other[order] = np.roll(order, 1)  # no row is paired with itself
        variances = []
        for index, own in enumerate(cells):
            sent = self.sent(0, index, own)
            nodes = self.onward(first.T + (sent[other] - sent))
            variances.append(np.mean((self.answers(nodes) - before) ** 2, axis=0) / 2)
        parts = np.array(variances)
        if has_effect := len(self.network.target.names) == 1:
            parts = parts.mean(axis=1, keepdims=True)
        shares = (parts / np.maximum(parts.sum(axis=0), 1e-300)).mean(axis=1)
        effects = np.sqrt(parts[:, 0]).tolist() if has_effect else [None] * len(parts)
        return [
            Importance(index, self.network.inputs[index].name, float(shares[index]), effects[index])
            for index in np.argsort(-shares, kind="stable").tolist()
        ]
