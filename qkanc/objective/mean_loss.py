"""The part of an objective that measures the error: a loss, averaged over sets of rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from qkanc.base.errors import InputError
from qkanc.losses import Loss, RowOutputs
from qkanc.objective.blocks import Block
from qkanc.objective.rows import Rows

_LEAST_VARIANCE_RATIO = 1e-200
# These many rows tell the size of the errors well enough.
NOISE_ROWS = 8192


@dataclass(frozen=True, eq=False)
class QuadraticModel:
    """A function near a point: value + 2·gradient·δ + δ·hessian·δ, for a move δ within a block."""

    value: float
    gradient: np.ndarray
    hessian: np.ndarray

    def restricted(self, places: np.ndarray) -> "QuadraticModel":
        """The model of moves in these of its coordinates alone."""
        hessian = self.hessian.take(places, 0).take(places, 1)
        return QuadraticModel(self.value, self.gradient[places], hessian)


@dataclass(frozen=True, eq=False)
class Residuals:
    """The largest weighted residuals: their `squares` over the mean square, and their Jacobian.

    `rest` is the mean of the other residuals' squares, in the same unit.
    """

    squares: np.ndarray
    jacobian: np.ndarray
    rest: float


@dataclass(frozen=True, eq=False)
class TargetScale:
    """For each output node: its mean and variance, the weight of its error, and `curvatures`.

    Those are the loss's `usual_curvatures`. Under a robust loss, targets beyond the two rows of
    `fences` count for the mean and the variance as if they lay on them.
    """

    means: np.ndarray
    variances: np.ndarray
    importance: np.ndarray
    curvatures: np.ndarray
    fences: np.ndarray | None = None

    @property
    def worth(self) -> np.ndarray:
        """About what a squared step of each node adds to the loss."""
        return self.importance * self.curvatures

    @property
    def variance(self) -> float:
        """About the loss of predicting the mean, which for a squared error is the variance."""
        return float(np.mean(self.variances * self.worth))

    def fenced(self, targets: np.ndarray) -> np.ndarray:
        """The targets for comparing networks, where wild ones would hide the differences."""
        return targets if self.fences is None else np.clip(targets, *self.fences)

    @staticmethod
    def of(loss: Loss, means: np.ndarray, variances: np.ndarray, balanced: bool) -> "TargetScale":
        """From the targets' moments. If `balanced`, each output is weighted up to the largest."""
        means, variances = loss.node_moments(means, variances)
        widest = variances.max() if variances.max() > 1e-290 else 1.0
        # A constant target still needs a scale, and a wider one's would drown it.
        least = widest * _LEAST_VARIANCE_RATIO
        sizes = np.clip(np.where(means**2 > 1e-290, means**2, 1.0), least, widest)
        variances = np.where(variances > 1e-290 + 1e-28 * means**2, variances, sizes)
        if variances.min() < least:
            message = "one output varies over 1e100 times as much as another"
            raise InputError(message, hint="express them in closer units")
        curvatures = loss.usual_curvatures(means, variances)
        losses = variances * curvatures
        importance = losses.max() / losses if balanced else np.ones(len(means))
        return TargetScale(means, variances, importance, curvatures)


class MeanLoss(ABC):
    """The sum of weight × mean loss over some sets, as a function of the control points.

    `weight` is the sum of the sets' weights. `rows` leaves out the copies of a row.
    """

    lower_bound: float | None = None

    def __init__(self, per_row: Loss, scale: TargetScale, weight: float, rows: int) -> None:
        self.per_row, self.scale, self.weight, self.rows = per_row, scale, weight, rows

    @cached_property
    def variance(self) -> float:
        """`TargetScale.variance`, which is for a set of weight 1."""
        return self.scale.variance

    @property
    def effective_rows(self) -> float:
        """The effective sample size of the weighted rows (Kish)."""
        return self.rows

    @abstractmethod
    def value(self, points: np.ndarray) -> float: ...

    @abstractmethod
    def quadratic_model(self, points: np.ndarray, block: Block) -> QuadraticModel:
        """The Gauss-Newton model at `points`. The caller may change its arrays."""

    def under(self, per_row: Loss) -> Self:
        """The same rows under another loss."""
        other = copy(self)
        other.per_row = per_row
        return other

    def tame(self, value: float) -> float:
        """A value of the objective, less the constant that wild targets add. Judge gains by it."""
        return value

    def outputs(self, points: np.ndarray, rows: int) -> RowOutputs:
        """The output nodes, on a `subsample` of about this many rows."""
        raise NotImplementedError("statistics have no rows")

    def errors(self, points: np.ndarray) -> RowOutputs:
        """The output nodes on enough real rows to tell the size of the errors."""
        return self.outputs(points, NOISE_ROWS)

    def noise(self, points: np.ndarray, value: float, freedom: float) -> float:
        """The rise in the loss when a fitted point moves by one standard error.

        `value` is the loss at `points`, and `freedom` the fit's effective degrees of freedom.
        """
        if self.per_row.noise is not None:
            return self.per_row.noise * self.weight / self.rows
        cells = self.rows * len(self.scale.means)
        if self.per_row.measures_noise:
            rows = self.errors(points)
            share = float(rows.weights.sum() / (rows.weights @ rows.weights))
            measured = self.per_row.dispersion(rows) * share * self.weight
            value = max(measured * cells / self.effective_rows, 1e-15 * self.variance * self.weight)
        return value / max(cells - freedom, 0.1 * cells)

    def largest_residuals(self, points: np.ndarray, block: Block) -> Residuals | None:
        """The largest residuals, or None unless the loss is a sum of squares over rows."""
        return None

    def stretches(self) -> Iterator[tuple[Rows, float]]:
        """The rows, in random parts that fit in memory, each with the share read by its end."""
        raise NotImplementedError("statistics have no rows")

    def subsample(self, rows: int) -> "MeanLoss":
        """The same loss on a sample of about this many rows, or else this loss itself."""
        return self
