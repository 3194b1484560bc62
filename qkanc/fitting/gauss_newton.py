"""Damped Gauss-Newton steps (Levenberg-Marquardt), one block of control points after another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qkanc.fitting import tuning
from qkanc.fitting.linear_algebra import Step, boxed_step, factor
from qkanc.fitting.state import FitState
from qkanc.network.wiring import Wiring
from qkanc.objective.blocks import Block, blocks_of


class Turn(NamedTuple):
    """A block to step in a sweep, with the flags to pass to `FitState.quadratic_model`."""

    block: Block
    observe: bool = False
    reweigh: bool = False


class TrialStep(NamedTuple):
    """The coordinates after a proposed step, and the objective there.

    `judged_value` is the objective that the damping update compares with the predicted one.
    """

    coordinates: np.ndarray
    value: float
    judged_value: float


class GaussNewton:
    """The Levenberg-Marquardt stepper, and the base class of those in `lbfgs`."""

    finishing_sweeps = tuning.GAUSS_NEWTON_FINISHING
    settling_sweeps = tuning.GAUSS_NEWTON_SETTLING
    refit_sweeps = tuning.GAUSS_NEWTON_REFITS
    # Whether `auto` weights are updated in every sweep, not only in those with `Evidence.observe`.
    reweighs_often = False
    # Whether one refit is enough after rounding a whole layer at once, on a fine lattice.
    rounds_whole_layers = False
    # The most that one good step lowers the damping, as a factor.
    most_easing = 0.1
    factorise = staticmethod(factor)

    def first_damping(self, wiring: Wiring) -> float:
        return tuning.LINEAR_DAMPING if wiring.depth == 1 else tuning.GAUSS_NEWTON_DAMPING

    def sweeps(self, wiring: Wiring) -> int:
        """The most sweeps for a fit that starts far from its optimum."""
        return tuning.GAUSS_NEWTON_SWEEPS // (1 if len(blocks_of(wiring)) == 1 else 2)

    def observing_period(self, wiring: Wiring) -> int:
        """The sweeps between calls of `Evidence.observe`, which costs as much as a step."""
        return 1 if wiring.depth == 1 else 3

    def sweep(self, fit: FitState, turns: Sequence[Turn]) -> float:
        """Step every block, and return the relative decrease in the objective."""
        return sum(self.step(fit, turn) for turn in turns)

    def step(self, fit: FitState, turn: Turn) -> float:
        """Move one block. The damping grows until the step lowers the objective."""
        among = turn.block.points
        here = fit.coordinates[among]
        low, high = fit.low[among] - here, fit.high[among] - here
        if not turn.observe and not (high > low).any():
            return 0.0
        model = fit.quadratic_model(*turn)
        units = fit.objective.point_units[among]
        for _ in range(8):
            damping = units * fit.damping
            step = boxed_step(model.hessian, model.gradient, damping, low, high, self.factorise)
            predicted = -float(step.move @ (2 * model.gradient + model.hessian @ step.move))
            if abs(predicted) <= 1e-12 * max(model.value, 1e-14 * fit.objective.loss.variance):
                break
            trial = self.trial(fit, step, among, model.value)
            if fit.objective.wiring.depth == 1 and not fit.objective.is_quadratic:
                trial = self._shortened(fit, trial, model.value)
            if trial.value < model.value:
                # Nielsen's rule: the better the model predicted the gain, the less damping.
                gain = model.value - trial.judged_value
                gain_ratio = min(gain / predicted, 1) if predicted > 0 else 0
                easing = max(self.most_easing, 1 - (2 * gain_ratio - 1) ** 3)
                fit.coordinates = trial.coordinates
                fit.damping = max(fit.damping * easing, tuning.LEAST_DAMPING)
                return fit.share_gained(model.value, trial.value)
            fit.damping = min(max(fit.damping * 4, 1e-9), tuning.MOST_DAMPING)
        return 0.0

    def _shortened(self, fit: FitState, trial: TrialStep, before: float) -> TrialStep:
        """Backtrack along a step until it lowers the objective. The damping judges the whole."""
        for _ in range(tuning.MOST_SHORTENINGS):
            if trial.value < before:
                break
            moved = fit.coordinates + (trial.coordinates - fit.coordinates) * tuning.SHORTENING
            trial = TrialStep(moved, fit.value(moved), before)
        return trial

    def trial(self, fit: FitState, step: Step, among: np.ndarray, before: float) -> TrialStep:
        """Evaluate `step`, which moves the coordinates `among`. `before` is the objective now."""
        moved = fit.coordinates.copy()
        moved[among] += step.move
        value = fit.value(moved)
        return TrialStep(moved, value, value)
