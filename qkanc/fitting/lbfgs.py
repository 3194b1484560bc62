"""Steppers that follow a Gauss-Newton step with L-BFGS, preconditioned by its Cholesky factor.

In a deep network over rows, a gradient costs a small share of a new Hessian and its factor. So each
factor is used for many gradient steps.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np

from qkanc.fitting import tuning
from qkanc.fitting.gauss_newton import GaussNewton, TrialStep, Turn
from qkanc.fitting.linear_algebra import Step, boxed_step, rough_factor
from qkanc.fitting.state import FitState
from qkanc.network.wiring import Wiring
from qkanc.objective.regularisers import regulariser_of
from qkanc.objective.row_loss import RowLoss

# The objective after a move, and half its gradient.
ValueAndGradient = Callable[[np.ndarray], tuple[float, np.ndarray]]


class _WithGradients(GaussNewton):
    finishing_sweeps = tuning.LBFGS_FINISHING
    settling_sweeps = tuning.LBFGS_SETTLING

    def first_damping(self, wiring: Wiring) -> float:
        return tuning.LBFGS_DAMPING


class Lbfgs(_WithGradients):
    """The L-BFGS stepper for a network whose control points are all in one block."""

    refit_sweeps = tuning.LBFGS_REFITS
    reweighs_often = True
    rounds_whole_layers = True
    most_easing = 0.2
    factorise = staticmethod(rough_factor)

    def sweeps(self, wiring: Wiring) -> int:
        affordable = tuning.LBFGS_SWEEP_POINTS // wiring.size
        return min(max(affordable, tuning.FEWEST_LBFGS_SWEEPS), tuning.MOST_LBFGS_SWEEPS)

    def observing_period(self, wiring: Wiring) -> int:
        return 2

    def trial(self, fit: FitState, step: Step, among: np.ndarray, before: float) -> TrialStep:
        low, high = fit.low - fit.coordinates, fit.high - fit.coordinates
        iterates = lbfgs(partial(_value_and_gradient, fit), step.solve, step.move, low, high)
        with np.errstate(over="ignore", invalid="ignore"):  # a wild move is just turned down
            found = list(islice(iterates, 1 + tuning.LBFGS_CORRECTIONS))
            corrected = found[-1][1]
            if corrected < before:
                found += islice(iterates, tuning.LBFGS_ITERATIONS - tuning.LBFGS_CORRECTIONS)
        move, value = found[-1]
        return TrialStep(np.clip(fit.coordinates + move, fit.low, fit.high), value, corrected)


class BlockLbfgs(_WithGradients):
    """The L-BFGS stepper for several blocks: all move at once, with a block preconditioner."""

    def sweeps(self, wiring: Wiring) -> int:
        return tuning.BLOCK_LBFGS_SWEEPS

    def observing_period(self, wiring: Wiring) -> int:
        return 1

    def sweep(self, fit: FitState, turns: Sequence[Turn]) -> float:
        low, high = fit.low - fit.coordinates, fit.high - fit.coordinates
        steps = []
        for turn in turns:
            model, among = fit.quadratic_model(*turn), turn.block.points
            box = fit.objective.point_units[among] * fit.damping, low[among], high[among]
            steps.append((among, boxed_step(model.hessian, model.gradient, *box, rough_factor)))

        def solve(right: np.ndarray) -> np.ndarray:
            total = np.zeros(len(right))
            for among, step in steps:
                total[among] += step.solve(right[among])
            return total

        iterates = lbfgs(
            partial(_value_and_gradient, fit), solve, np.zeros(len(low)), low, high, len(steps)
        )
        with np.errstate(over="ignore", invalid="ignore"):
            found = list(islice(iterates, 1 + tuning.BLOCK_LBFGS_ITERATIONS))
        (_, before), (move, value) = found[0], found[-1]
        fit.coordinates = np.clip(fit.coordinates + move, fit.low, fit.high)
        fit.damping = max(fit.damping * tuning.BLOCK_LBFGS_EASING, tuning.LEAST_BLOCK_DAMPING)
        return fit.share_gained(before, value)


def _value_and_gradient(fit: FitState, move: np.ndarray) -> tuple[float, np.ndarray]:
    objective, wiring = fit.objective, fit.objective.wiring
    assert isinstance(objective.loss, RowLoss)
    points = wiring.to_points(fit.coordinates + move)
    value, gradient = objective.loss.gradient(points)
    for kind, weights in objective.weights.items():
        term = regulariser_of(kind, wiring)
        value += term.add_gradient(gradient, points, weights * objective.units)
    gradient = wiring.by_coordinates(gradient, np.arange(wiring.size))
    return value + objective.constant, gradient


def lbfgs(
    evaluate: ValueAndGradient,
    solve: Callable[[np.ndarray], np.ndarray],
    step: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    overlap: int = 1,
) -> Iterator[tuple[np.ndarray, float]]:
    """Projected L-BFGS. Yields the best step and its value, at the start and after each iteration.

    It starts from `step`. `solve` applies the preconditioner. If that is a sum over `overlap`
    blocks, it may overshoot by that factor.
    """
    value, gradient = evaluate(step)
    solved = solve(gradient)
    # For each iteration: the move s, the gradient's change y, y preconditioned, and s·y.
    memory: list[tuple[np.ndarray, np.ndarray, np.ndarray, float]] = []
    length, trust, stalls = 1.0, 1 / overlap, 0
    yield step, value
    while np.isfinite(value) and stalls < 2:
        rest, direction, shares = gradient.copy(), solved.copy(), []
        for move, change, solved_change, curvature in reversed(memory):
            shares.append(move @ rest / curvature)
            rest -= shares[-1] * change
            direction -= shares[-1] * solved_change
        direction *= trust
        for (move, change, _, curvature), share in zip(memory, reversed(shares), strict=True):
            direction += move * (share - change @ direction / curvature)
        if not np.isfinite(direction).all():
            return
        tried = np.minimum(np.maximum(step - length * direction, low), high)
        tried_value, tried_gradient = evaluate(tried)
        tried_solved = solve(tried_gradient)
        move, change, solved_change = tried - step, tried_gradient - gradient, tried_solved - solved
        curvature, reach = float(move @ change), float(change @ solved_change)
        if np.isfinite(tried_value) and curvature > 0 and 0 < reach < np.inf:
            memory.append((move, change, solved_change, curvature))
            trust = min(curvature / reach, 1)
        stalls += abs(tried_value - value) < tuning.LBFGS_STALLED * value
        if tried_value < value:
            step, value, gradient, solved = tried, tried_value, tried_gradient, tried_solved
            length = 1.0
        else:
            length /= 2
        yield step, value
