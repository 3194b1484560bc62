"""The state of a continuous fit, which the steppers read and update."""

from dataclasses import dataclass, replace

import numpy as np

from qkanc.fitting.evidence import Evidence
from qkanc.fitting.monotone import overshoot_cost, with_overshoots
from qkanc.objective.blocks import Block
from qkanc.objective.mean_loss import QuadraticModel
from qkanc.objective.objective import Objective


@dataclass(eq=False)
class FitState:
    """A continuous fit in progress. `coordinates` is always its best point within `low`, `high`.

    `stiffness` weighs the penalty that keeps a `shape`. With `evidence`, `auto` weights can change.
    """

    objective: Objective
    coordinates: np.ndarray
    low: np.ndarray
    high: np.ndarray
    damping: float
    stiffness: float
    evidence: Evidence | None = None

    def value(self, coordinates: np.ndarray) -> float:
        """What the steps minimise: the objective, plus the penalty that keeps a `shape`."""
        wiring = self.objective.wiring
        extra = overshoot_cost(self.objective, wiring.to_points(coordinates), self.stiffness)
        return self.objective.value(coordinates) + extra

    def quadratic_model(
        self, block: Block, observe: bool = False, reweigh: bool = False
    ) -> QuadraticModel:
        """The quadratic model of `value`, in the block's coordinates.

        With `observe`, its Hessian is passed to `Evidence.observe`. With `reweigh`, the `auto`
        weights are then updated, and the model is that of the new objective.
        """
        objective, wiring = self.objective, self.objective.wiring
        points = wiring.to_points(self.coordinates)
        model = objective.loss.quadratic_model(points, block)
        error, model = model.value, objective.regularised(model, points, block)
        if self.evidence and observe:
            self.evidence.observe(objective, points, model, block)
        if self.evidence and reweigh:
            self.objective = self.evidence.reweigh(objective, points, error)
            more = {kind: w - objective.weights[kind] for kind, w in self.objective.weights.items()}
            model = replace(objective, weights=more, constant=0.0).regularised(model, points, block)
        model = with_overshoots(model, objective, points, block.points, self.stiffness)
        return objective.by_coordinates(model, block)

    def share_gained(self, before: float, after: float) -> float:
        """The relative decrease in the objective from `before` to `after`."""
        loss = self.objective.loss
        return (before - after) / max(loss.tame(before), 1e-14 * loss.variance)
