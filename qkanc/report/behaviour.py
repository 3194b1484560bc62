"""A model run over some rows: a table's, or simulated ones where there is no table."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np

from qkanc.kernels.layers import LayerKernel
from qkanc.kernels.scaler import Scaler
from qkanc.kernels.stack import stack_of
from qkanc.model.fitted import Fitted
from qkanc.model.prediction import Predictor
from qkanc.network.bundle import Bundle
from qkanc.network.rows import channel_columns, row_weights
from qkanc.report.evidence import Observations, sample_size
from qkanc.statistics.sketch import Bins

# Fewer rows than the first say nothing of how the inputs vary, and a sketch says more than fewer
# than the second, unless they are most of the rows that there are.
_FEWEST_ROWS, _FEWEST_BESIDE_A_SKETCH = 10, 200
_EVEN_ROWS = 2000


def answers_of(fitted: Fitted, predictor: Predictor, outputs: np.ndarray) -> np.ndarray:
    """From output nodes to predictions or probabilities. Of two classes, the positive one's."""
    if not (labels := fitted.network.target.labels):
        return predictor.values(outputs)
    chances = predictor.probabilities(outputs)
    return chances[:, [fitted.recipe.decision.positive]] if len(labels) == 2 else chances


class Behaviour:
    """A model's node values. Depth 0 holds the inputs, in their own units.

    The rows are the table's, or are drawn from the model's sketch of its training rows, or else
    evenly from its domains. `origin` says which.
    """

    def __init__(self, fitted: Fitted, evidence: Observations | None = None) -> None:
        self.fitted, self.evidence = fitted, evidence
        self.network, self._points = fitted.averaged.network, fitted.averaged.points
        self.predictor, self._stack = Predictor(fitted), stack_of(self.network.wiring)
        self.channels: list[list[int]] = [[] for _ in self.network.inputs]
        for index, channel in enumerate(self.network.channels):
            self.channels[channel.input].append(index)
        self._bundles: dict[tuple[int, int], list[Bundle]] = defaultdict(list)
        for depth, bundles in enumerate(self.network.wiring.bundles):
            for bundle in bundles:
                self._bundles[depth, bundle.source].append(bundle)

    @cached_property
    def training_rows(self) -> float:
        """How many rows the model has learnt from; 0 if it does not know."""
        counted, sets = self.fitted.counted, {term.set for term in self.fitted.recipe.errors}
        return sum(own.effective_rows for name, own in counted.items() if name in sets)

    @cached_property
    def origin(self) -> Literal["rows", "sketch", "domains"]:
        memory, rows = self.fitted.memory, self.evidence.rows if self.evidence else 0
        has_sketch = memory is not None and "train" in memory.sketches
        enough = min(_FEWEST_BESIDE_A_SKETCH, self.training_rows / 2) if has_sketch else 0
        if rows >= max(enough, _FEWEST_ROWS):
            return "rows"
        return "sketch" if has_sketch else "domains"

    @property
    def basis(self) -> str:
        """The rows, in words."""
        if self.evidence and self.origin == "rows":
            drawn, rows = self.evidence.sample.rows, self.evidence.rows
            return f"{f'{drawn:,} of ' * (drawn < rows)}the {rows:,} rows of {self.evidence.label}"
        if self.origin == "sketch":
            return "simulated rows that are spread as the training rows were"
        return "the inputs' domains, with each input drawn on its own"

    @cached_property
    def cells(self) -> np.ndarray:
        """The inputs, by rows. A class is its category's index, and an empty cell is NaN."""
        if self.evidence and self.origin == "rows":
            columns = channel_columns(self.network, self.evidence.sample)
            return np.array([columns[own[0]] for own in self.channels])
        cells = self._from_sketch() if self.origin == "sketch" else self._from_domains()
        for index, own in enumerate(self.channels):
            kinds = {self.network.channels[each].scaling.kind for each in own}
            if self.network.inputs[index].kind == "date" and "day" not in kinds:
                cells[index] = np.rint(cells[index])
        return cells

    def _from_sketch(self) -> np.ndarray:
        assert self.fitted.memory
        count = int(np.clip(self.training_rows, _FEWEST_BESIDE_A_SKETCH, sample_size(self.fitted)))
        drawn = self.fitted.memory.sketches["train"].drawn(Bins(self.fitted.network), count, 0)
        cells = np.array([drawn[own[0]] for own in self.channels])
        for index, own in enumerate(self.channels):
            if not self.network.inputs[index].categories:
                # Rounding restores the value of a bin that held only one.
                found = self.along(index, cells[index].round(6))
                is_whole = np.abs(found - np.rint(found)) < 1e-3 * min(np.ptp(found), 1)
                cells[index] = np.where(is_whole, np.rint(found), found)
            for channel in (each for each in own if self.network.channels[each].marks_empty):
                cells[index, drawn[channel] > 0.5] = np.nan
        return cells[:, np.random.default_rng(0).permutation(count)]

    def _from_domains(self) -> np.ndarray:
        random, even = np.random.default_rng(0), (np.arange(_EVEN_ROWS) + 0.5) / _EVEN_ROWS
        inputs = range(len(self.channels))
        return np.array([random.permutation(self.along(each, even)) for each in inputs])

    def along(self, index: int, shares: np.ndarray) -> np.ndarray:
        """The inverse of an input's scaling. A class is spread as its training rows were."""
        column, channel = self.network.inputs[index], self.channels[index][0]
        if column.categories:
            ends = np.cumsum(column.shares or np.ones(len(column.categories)))
            return np.searchsorted(ends / ends[-1], shares).astype(float)
        straight = column.low + shares * (column.high - column.low)
        if self.network.channels[channel].scaling.kind in ("minmax", "line", "periodic"):
            return straight
        steps = np.union1d(np.geomspace(1e-12, 1, 500), np.linspace(0, 1, 2000))
        grid = column.low + steps * (column.high - column.low)
        return np.interp(shares, self.scaled([channel], [grid])[:, 0], grid)

    @cached_property
    def values(self) -> list[np.ndarray]:
        """For each depth, the values of its nodes (nodes by rows)."""
        channels = self.network.channels
        scaled = self.scaled(range(len(channels)), [self.cells[each.input] for each in channels])
        return [self.cells, *(each.T for each in self._stack.forward(scaled, self._points)[1:])]

    def scaled(self, channels: Sequence[int], columns: Sequence[np.ndarray]) -> np.ndarray:
        """Rows by channels, from a raw column for each."""
        scaler = Scaler([self.network.channels[each].scaling for each in channels])
        return scaler.bind([np.ascontiguousarray(each, float) for each in columns]).scale_all().T

    def sent(self, depth: int, node: int, values: np.ndarray) -> np.ndarray:
        """What a node's curves add to each next node when it has `values`: rows by nodes."""
        if depth:
            return self.through(depth, [node], values[:, None])
        own = self.channels[node]
        return self.through(0, own, self.scaled(own, [values] * len(own)))

    def through(self, depth: int, sources: Sequence[int], seen: np.ndarray) -> np.ndarray:
        """As `sent`, for some channels or nodes whose curves are given `seen`."""
        bundles = [
            replace(bundle, source=place)
            for place, source in enumerate(sources)
            for bundle in self._bundles[depth, source]
        ]
        layer = LayerKernel(bundles, self.network.wiring.widths[depth + 1])
        return layer.forward(seen, self._points)

    def answers(self, nodes: np.ndarray) -> np.ndarray:
        """`answers_of` the first layer's nodes, by rows. With an exposure they are rates."""
        for layer in self._stack.layers[1:]:
            nodes = layer.forward(nodes, self._points)
        return answers_of(self.fitted, self.predictor, nodes)

    @cached_property
    def predictions(self) -> np.ndarray:
        """The `answers` for the rows as they are."""
        return self.answers(self.values[1].T)

    @cached_property
    def weights(self) -> np.ndarray:
        """The rows' weights and exposures, with a mean of 1."""
        if not (self.evidence and self.origin == "rows"):
            return np.ones(self.cells.shape[1])
        weight = self.evidence.whole.weight if self.evidence.whole else None
        weights = row_weights(self.network.target, weight, self.evidence.sample)
        return weights / weights.mean()

    @property
    def mean(self) -> np.ndarray:
        return np.average(self.predictions, axis=0, weights=self.weights)
