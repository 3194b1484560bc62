"""The squared error from statistics alone, at a cost that does not depend on the rows."""

from collections.abc import Sequence

import numpy as np

from qkanc.kernels.stack import stack_of
from qkanc.losses import Loss
from qkanc.network.network import Network
from qkanc.objective.blocks import Block
from qkanc.objective.mean_loss import MeanLoss, QuadraticModel, TargetScale
from qkanc.statistics.least_squares import least_squares
from qkanc.statistics.sums import Statistics


class StatisticsLoss(MeanLoss):
    """The sum of weight × mean squared error over some sets."""

    def __init__(
        self,
        network: Network,
        sets: Sequence[tuple[float, Statistics]],
        per_row: Loss,
        scale: TargetScale,
    ) -> None:
        rows = max(round(sum(each.effective_rows for _, each in sets)), 1)
        super().__init__(per_row, scale, sum(weight for weight, _ in sets), rows)
        matrices = [(weight, each.matrix) for weight, each in sets]
        self.squares = least_squares(network, matrices, np.sqrt(scale.importance))
        self.lower_bound = self.squares.lower_bound
        self._stack, self._nodes = stack_of(network.wiring), self.squares.interpolation.nodes
        self._is_linear = network.wiring.depth == 1
        self._last: tuple[Block, np.ndarray] | None = None

    def _total(self, residuals: np.ndarray) -> float:
        return max(float(np.vdot(residuals, residuals)) + self.squares.remainder, 0.0)

    def value(self, points: np.ndarray) -> float:
        return self._total(self.squares.residuals(self._stack.forward(self._nodes, points)[-1]))

    def quadratic_model(self, points: np.ndarray, block: Block) -> QuadraticModel:
        values = self._stack.forward(self._nodes, points)
        residuals = self.squares.residuals(values[-1])
        gradient = np.zeros(len(points))
        by_outputs = self.squares.factor.T @ residuals * self.squares.stretches
        adjoints = self._stack.backward(values, points, by_outputs)
        self._stack.add_gradient(values, adjoints, gradient)
        if not (self._is_linear and self._last and self._last[0] is block):
            self._last = block, self._hessian(values, points, block)
        return QuadraticModel(self._total(residuals), gradient[block.points], self._last[1].copy())

    def _hessian(self, values: list[np.ndarray], points: np.ndarray, block: Block) -> np.ndarray:
        hessian = np.zeros((len(block.points),) * 2)
        for output, stretch in enumerate(self.squares.stretches):
            by_outputs = np.zeros(values[-1].shape)
            by_outputs[:, output] = stretch
            jacobian = self._stack.jacobian(values, points, by_outputs)
            weighted = self.squares.factor @ jacobian[:, block.points]
            hessian += weighted.T @ weighted
        return hessian
