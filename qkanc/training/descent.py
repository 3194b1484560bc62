"""The continuous fit: damped Gauss-Newton steps within a box."""

from collections.abc import Collection

import numpy as np

from qkanc.base import progress
from qkanc.training.blocks import Block, blocks_of
from qkanc.training.evidence import Evidence
from qkanc.training.linear_algebra import boxed_step
from qkanc.training.loss import Local
from qkanc.training.monotone import FIRST_STIFFNESS, overshoot_cost, with_overshoots
from qkanc.training.objective import Objective

FIRST_DAMPING = 1e-3
_LEAST_DAMPING = 1e-13
_MOST_DAMPING = 1e6
REWEIGH_EVERY = 3
EVIDENCE_DAMPING = 1e-9


class Descent:
    """A fit in progress. Whenever it is stopped, `coordinates` is the best point so far."""

    def __init__(
        self, objective: Objective, start: np.ndarray, bounds: tuple[np.ndarray, np.ndarray]
    ) -> None:
        self.objective, self.coordinates = objective, start
        self.low, self.high = bounds
        self.damping = FIRST_DAMPING if objective.wiring.depth > 1 else 1e-11
        self.stiffness = FIRST_STIFFNESS * objective.loss.variance
        self.evidence: Evidence | None = None

    def tune(self, kinds: Collection[str], in_use: np.ndarray) -> None:
        """From now on, choose these regularisers' weights as the fit goes."""
        self.evidence = Evidence(self.objective.wiring, kinds, in_use)

    def run(self, sweeps: int, tolerance: float, reweigh: bool = False) -> None:
        """Step through the blocks until a few sweeps gain less than this share of the objective."""
        wiring = self.objective.wiring
        every = REWEIGH_EVERY if wiring.depth > 1 else 1
        blocks, calm = blocks_of(wiring), 0
        with progress.task("Fitting", sweeps * len(blocks)) as advance:
            for sweep in range(sweeps):
                gain = 0.0
                observe = reweigh and sweep % every == every - 1
                for block in blocks:
                    gain += self.step(block, observe, block is blocks[-1])
                    advance(1)
                settled = not reweigh or (self.evidence is not None and self.evidence.change < 0.2)
                # With one layer a step all but solves the problem, so only the weights can move it.
                solved = reweigh and len(blocks) == every == 1 and gain < 0.01
                calm = calm + 1 if settled and (gain <= tolerance or solved) else 0
                if calm >= min(every, 2):
                    break

    def _value(self, coordinates: np.ndarray) -> float:
        objective = self.objective
        points = objective.wiring.to_points(coordinates)
        extra = overshoot_cost(objective.wiring, points, self.stiffness)
        return objective.value(coordinates) + extra

    def local(self, block: Block, observe: bool = False, reweigh: bool = False) -> Local:
        """The local model that the steps follow, by coordinates."""
        objective, wiring = self.objective, self.objective.wiring
        points = wiring.to_points(self.coordinates)
        local = objective.loss.local(points, block)
        if observe and self.evidence:
            trial = Local(local.value, local.gradient.copy(), local.hessian.copy())
            curvature = objective.regularised(trial, points, block)
            self.evidence.observe(objective, curvature, block, EVIDENCE_DAMPING)
            if reweigh:
                objective = self.objective = self.evidence.reweigh(objective, points, local.value)
        local = objective.regularised(local, points, block)
        local = with_overshoots(local, wiring, points, block.points, self.stiffness)
        return objective.by_coordinates(local, block)

    def step(self, block: Block, observe: bool = False, is_last: bool = False) -> float:
        """Move within one block, and return the share of the objective gained."""
        among = block.points
        here = self.coordinates[among]
        low, high = self.low[among] - here, self.high[among] - here
        if not observe and not (high > low).any():
            return 0.0
        local = self.local(block, observe, is_last)
        units = self.objective.point_units[among]
        scale = max(local.value, 1e-14 * self.objective.loss.variance)
        for _ in range(8):
            step = boxed_step(local.hessian, local.gradient, units * self.damping, low, high)
            promised = -float(step @ (2 * local.gradient + local.hessian @ step))
            if abs(promised) <= 1e-12 * scale:
                break
            moved = self.coordinates.copy()
            moved[among] += step
            gained = local.value - self._value(moved)
            if gained > 0:
                # Nielsen's rule: the better the model foretold the gain, the less damping.
                foretold = min(gained / promised, 1) if promised > 0 else 0
                easing = max(0.1, 1 - (2 * foretold - 1) ** 3)
                self.coordinates, self.damping = moved, max(self.damping * easing, _LEAST_DAMPING)
                return gained / scale
            self.damping = min(max(self.damping * 4, 1e-9), _MOST_DAMPING)
        return 0.0
