"""The continuous fit: sweeps of the stepper that suits the objective, within a box."""

import numpy as np

from qkanc.base import progress
from qkanc.fitting import tuning
from qkanc.fitting.gauss_newton import GaussNewton, Turn
from qkanc.fitting.lbfgs import BlockLbfgs, Lbfgs
from qkanc.fitting.monotone import at_risk, ceilings
from qkanc.fitting.state import FitState
from qkanc.objective.blocks import blocks_of
from qkanc.objective.objective import Objective
from qkanc.objective.row_loss import RowLoss


def stepper_for(objective: Objective) -> GaussNewton:
    """The optimiser that suits an objective.

    L-BFGS pays where a gradient costs far less than a Hessian: in a deep network over rows.
    """
    wiring = objective.wiring
    has_penalty = at_risk(wiring) or ceilings(wiring)
    if wiring.depth == 1 or not isinstance(objective.loss, RowLoss) or has_penalty:
        return GaussNewton()
    return Lbfgs() if len(blocks_of(wiring)) == 1 else BlockLbfgs()


def start_fit(
    objective: Objective, start: np.ndarray, bounds: tuple[np.ndarray, np.ndarray]
) -> FitState:
    damping = stepper_for(objective).first_damping(objective.wiring)
    stiffness = tuning.FIRST_STIFFNESS * objective.loss.variance * objective.loss.weight
    return FitState(objective, start, *bounds, damping, stiffness)


def descend(
    fit: FitState, sweeps: int, tolerance: float = tuning.TOLERANCE, reweigh: bool = False
) -> None:
    """Run up to `sweeps` sweeps over the blocks, until the relative gain is below `tolerance`.

    With `reweigh`, the evidence rule updates the `auto` weights, and they must have converged too.
    """
    stepper, wiring = stepper_for(fit.objective), fit.objective.wiring
    period, blocks, calm = stepper.observing_period(wiring), blocks_of(wiring), 0
    with progress.task("Fitting", sweeps) as advance:
        for sweep in range(sweeps):
            observe = reweigh and sweep % period == period - 1
            weigh = observe or (reweigh and stepper.reweighs_often and sweep >= period)
            turns = [Turn(block, observe, weigh and block is blocks[-1]) for block in blocks]
            gain = stepper.sweep(fit, turns)
            advance(1)
            settled = not reweigh or (
                fit.evidence is not None and fit.evidence.change < tuning.SETTLED_WEIGHTS
            )
            # With one layer a step all but solves the problem, so only the weights can move it.
            solved = reweigh and len(blocks) == wiring.depth == 1 and gain < 0.01
            calm = calm + 1 if settled and (gain <= tolerance or solved) else 0
            if calm >= min(period, 2):
                break
