"""The error from a pass over the rows, for networks and losses that have no statistics."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property, partial
from typing import Self

import numpy as np

from qkanc.base.threads import ordered_map
from qkanc.kernels.stack import stack_of
from qkanc.losses import Loss, RowOutputs
from qkanc.network.network import Network
from qkanc.objective.blocks import Block
from qkanc.objective.mean_loss import MeanLoss, QuadraticModel, Residuals, TargetScale
from qkanc.objective.rows import Rows

_BLOCK_ROWS = 4096
_GRAM_ROWS = 1024
# Curvature is an average, which this many rows for each control point pin down well enough.
_CURVATURE_ROWS_A_POINT = 12
_LARGEST_RESIDUALS = 64


def curvature_rows(block: Block) -> int:
    return max(_CURVATURE_ROWS_A_POINT * len(block.points), 2 * _BLOCK_ROWS)


class RowLoss(MeanLoss):
    """The mean loss over rows that are held in memory, already scaled."""

    def __init__(
        self,
        network: Network,
        sets: Sequence[tuple[float, Rows]],
        per_row: Loss,
        scale: TargetScale,
    ) -> None:
        self._stack = stack_of(network.wiring)
        self._rows = Rows.joined([each.weighing(weight) for weight, each in sets])
        weight = sum(weight for weight, _ in sets)
        super().__init__(per_row, scale, weight, len(self._rows.weights))
        self._subsamples: dict[int, RowLoss] = {}

    @property
    def effective_rows(self) -> float:
        return 1 / float(np.square(self._rows.weights / self.weight).sum())

    def under(self, per_row: Loss) -> Self:
        other = super().under(per_row)
        other._subsamples = {}
        return other

    def tame(self, value: float) -> float:
        return value if self.scale.fences is None else max(value - self._wild, 1e-9 * value)

    @cached_property
    def _wild(self) -> float:
        rows = self._with_targets(self.scale.means + 0 * self._rows.targets, slice(None))
        tamed = rows._replace(targets=self.scale.fenced(rows.targets))
        return self.per_row.value(rows) - self.per_row.value(tamed)

    def outputs(self, points: np.ndarray, rows: int) -> RowOutputs:
        sample = self.subsample(rows)
        nodes = ordered_map(partial(sample._nodes, points), sample._blocks())
        return sample._with_targets(np.concatenate(list(nodes)), slice(None))

    def _nodes(self, points: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
        return self._stack.forward(self._rows.channels.T[rows], points)[-1]

    def stretches(self) -> Iterator[tuple[Rows, float]]:
        yield self._rows, 1.0

    def _blocks(self) -> list[slice]:
        starts = range(0, len(self._rows.weights), _BLOCK_ROWS)
        return [slice(start, start + _BLOCK_ROWS) for start in starts]

    def _with_targets(self, nodes: np.ndarray, rows: slice | np.ndarray) -> RowOutputs:
        own = self._rows
        return RowOutputs(nodes, own.targets[rows], own.weights[rows], self.scale.importance)

    def _error(self, nodes: np.ndarray, rows: slice) -> float:
        with np.errstate(over="ignore", invalid="ignore"):  # a wild step is simply turned down
            return self.per_row.value(self._with_targets(nodes, rows))

    def value(self, points: np.ndarray) -> float:
        def error(rows: slice) -> float:
            return self._error(self._nodes(points, rows), rows)

        return sum(ordered_map(error, self._blocks()))

    def gradient(self, points: np.ndarray) -> tuple[float, np.ndarray]:
        """The value, and half its gradient."""
        return self._pass(points, None)[:2]

    def quadratic_model(self, points: np.ndarray, block: Block) -> QuadraticModel:
        sample = self.subsample(curvature_rows(block))
        value, gradient, matrix = self._pass(points, block if sample is self else None)
        if sample is not self:
            matrix = sample._pass(points, block)[2]
        return QuadraticModel(value, gradient[block.points], block.gram.finish(matrix))

    def largest_residuals(self, points: np.ndarray, block: Block) -> Residuals | None:
        if not self.per_row.is_squared_error:
            return None
        rows, stack = self._rows, self._stack
        outputs = ordered_map(partial(self._nodes, points), self._blocks())
        weights = rows.weights[:, None] * (self.scale.importance / len(self.scale.importance))
        squares = (weights * (np.concatenate(list(outputs)) - rows.targets) ** 2).ravel()
        count, mean = min(_LARGEST_RESIDUALS, len(squares) // 2), squares.mean()
        if not count or not 0 < mean < np.inf:
            return None
        worst = np.argpartition(squares, -count)[-count:]
        places, nodes = np.unravel_index(worst, weights.shape)
        by_outputs = np.eye(weights.shape[1])[nodes] * np.sqrt(weights[places])
        values = stack.forward(rows.channels.T[places], points)
        jacobian, shares = stack.jacobian(values, points, by_outputs), squares[worst] / mean
        rest = (len(squares) - shares.sum()) / (len(squares) - count)
        return Residuals(shares, jacobian[:, block.points], rest)

    def _pass(
        self, points: np.ndarray, block: Block | None
    ) -> tuple[float, np.ndarray, np.ndarray]:
        parts = ordered_map(partial(self._part, points, block), self._blocks())
        value, gradient, matrix = next(parts)
        for more_value, more_gradient, more_matrix in parts:
            value += more_value
            gradient += more_gradient
            matrix += more_matrix
        return value, gradient, matrix

    def _part(
        self, points: np.ndarray, block: Block | None, rows: slice
    ) -> tuple[float, np.ndarray, np.ndarray]:
        values = self._stack.forward(self._rows.channels.T[rows], points)
        outputs = self._with_targets(values[-1], rows)
        by_outputs = self.per_row.half_gradient(outputs)
        gradient = np.zeros(len(points))
        self._stack.add_gradient(values, self._stack.backward(values, points, by_outputs), gradient)
        matrix = block.gram.empty() if block else np.zeros(0)
        for root in self.per_row.curvature_roots(outputs) if block else ():
            assert block
            adjoints = self._stack.backward(values, points, root)
            for start in range(0, len(root), _GRAM_ROWS):
                some = slice(start, start + _GRAM_ROWS)
                ends = [(values[layer][some], adjoints[layer][some]) for layer, _ in block.groups]
                block.gram.add(matrix, ends)
        return self._error(outputs.nodes, rows), gradient, matrix

    def subsample(self, rows: int) -> "RowLoss":
        if len(self._rows.weights) <= 1.5 * rows:
            return self
        if rows not in self._subsamples:
            # Under a robust loss a far target tells no more than a near one, so none is favoured.
            means, variances = self._rows.moments
            moments = means, variances * (self.scale.fences is None)
            drawn = self._rows.drawn(self.weight / rows, moments, seed=0)
            sample = self._subsamples[rows] = copy(self)
            sample.rows, sample._subsamples = len(drawn.weights), {}
            sample._rows = drawn.weighing(self.weight)
            vars(sample).pop("_wild", None)
        return self._subsamples[rows]
