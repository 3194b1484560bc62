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
    """One block's part in a sweep. The flags are those of `FitState.quadratic_model`."""

    block: Block
    observe: bool = False
    reweigh: bool = False


class Trial(NamedTuple):
    """Where a step leads and the objective there; and the value by which its damping is judged."""

    coordinates: np.ndarray
    value: float
    judged_value: float


class GaussNewton:
    """The plain stepper. Those in `lbfgs` refine it."""

    finishing_sweeps = tuning.GAUSS_NEWTON_FINISHING
    settling_sweeps = tuning.GAUSS_NEWTON_SETTLING
    refit_sweeps = tuning.GAUSS_NEWTON_REFITS
    # Whether `auto` weights are also chosen anew in the sweeps between two observations.
    reweighs_often = False
    # Whether a refit makes up for the rounding of a whole layer on a fine lattice.
    rounds_whole_layers = False
    # The most that one good step lowers the damping, as a factor.
    most_easing = 0.1
    factorise = staticmethod(factor)

    def first_damping(self, wiring: Wiring) -> float:
        return tuning.LINEAR_DAMPING if wiring.depth == 1 else tuning.GAUSS_NEWTON_DAMPING

    def sweeps(self, wiring: Wiring) -> int:
        """The most that a fit from afar takes."""
        return tuning.GAUSS_NEWTON_SWEEPS // (1 if len(blocks_of(wiring)) == 1 else 2)

    def observing_period(self, wiring: Wiring) -> int:
        """The sweeps from one look at the evidence to the next. A look costs as much as a step."""
        return 1 if wiring.depth == 1 else 3

    def sweep(self, fit: FitState, turns: Sequence[Turn]) -> float:
        """Move every block, and return the share of the objective gained."""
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
            promised = -float(step.move @ (2 * model.gradient + model.hessian @ step.move))
            if abs(promised) <= 1e-12 * max(model.value, 1e-14 * fit.objective.loss.variance):
                break
            trial = self.trial(fit, step, among, model.value)
            if trial.value < model.value:
                # Nielsen's rule: the better the model foretold the gain, the less damping.
                gain = model.value - trial.judged_value
                foretold = min(gain / promised, 1) if promised > 0 else 0
                easing = max(self.most_easing, 1 - (2 * foretold - 1) ** 3)
                fit.coordinates = trial.coordinates
                fit.damping = max(fit.damping * easing, tuning.LEAST_DAMPING)
                return fit.share_gained(model.value, trial.value)
            fit.damping = min(max(fit.damping * 4, 1e-9), tuning.MOST_DAMPING)
        return 0.0

    def trial(self, fit: FitState, step: Step, among: np.ndarray, before: float) -> Trial:
        """Try a step in the coordinates `among`, from where the objective is `before`."""
        moved = fit.coordinates.copy()
        moved[among] += step.move
        value = fit.value(moved)
        return Trial(moved, value, value)
