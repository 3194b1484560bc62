"""Fitting under a robust loss: its widths follow the errors, and a quantile's kink comes last."""

from dataclasses import replace

import numpy as np

from qkanc.fitting import tuning
from qkanc.fitting.descent import descend, stepper_for
from qkanc.fitting.state import FitState
from qkanc.losses import Loss
from qkanc.losses.robust import Quantile, RobustLoss
from qkanc.objective.mean_loss import MeanLoss


def smooth(loss: Loss) -> Loss:
    """The loss that a fit begins under. A kink gives no curvature to steer by."""
    return loss.softened(tuning.FIRST_BEND) if isinstance(loss, Quantile) else loss


def _go_on_under(fit: FitState, per_row: Loss) -> None:
    fit.objective = replace(fit.objective, loss=fit.objective.loss.under(per_row))


def follow_errors(fit: FitState) -> RobustLoss:
    """Measure the widths on the fit's errors, and fit again, until they stay. Return that loss."""
    wiring, loss, per_row = fit.objective.wiring, fit.objective.loss, fit.objective.loss.per_row
    assert isinstance(per_row, RobustLoss)
    for _ in range(tuning.WIDTH_ROUNDS):
        rows = loss.errors(wiring.to_points(fit.coordinates))
        freedom = fit.evidence.freedom if fit.evidence else wiring.size - len(wiring.edges)
        # A fit has smaller errors on its own rows than on others.
        left = max(1 - freedom / (loss.rows * wiring.widths[-1]), 0.25)
        errors = rows.targets - rows.nodes
        widths = per_row.widths_of(errors, rows.weights) / left
        if isinstance(per_row, Quantile):
            # A quantile's fit passes through a row for each degree of freedom, so errors crowd at
            # it. Where those rows rival the tail beyond it, the bulk of the errors tells more.
            crowding = min((1 - left) / min(per_row.level, 1 - per_row.level), 1)
            bulk = Quantile().widths_of(errors, rows.weights) / left
            widths = np.maximum(widths, crowding * bulk)
        widths = np.maximum(widths, tuning.LEAST_WIDTH * np.sqrt(loss.scale.variances))
        change = np.abs(np.log(widths / per_row.width_array(len(widths)))).max()
        per_row = per_row.measured(widths)
        if change < tuning.SETTLED_WIDTHS:
            break
        _go_on_under(fit, per_row)
        descend(fit, stepper_for(fit.objective).finishing_sweeps, reweigh=bool(fit.evidence))
    return per_row


def sharpen(fit: FitState, exact: MeanLoss) -> None:
    """From a fit under the `smooth` quantile loss, narrow the bend while the `exact` one gains."""
    follow_errors(fit)
    soft, judge = fit.objective.loss.per_row, replace(fit.objective, loss=exact)
    assert isinstance(soft, Quantile)
    enough = tuning.PLAIN_SHARE if judge.is_plain else tuning.SHARPENING_GAIN
    sweeps = stepper_for(judge).finishing_sweeps * (3 if judge.is_plain else 1)
    value, calm = judge.value(fit.coordinates), 0
    for stage in range(1, tuning.SHARPENINGS + 1):
        _go_on_under(fit, soft.softened(tuning.FIRST_BEND / tuning.SHARPENING**stage))
        descend(fit, sweeps, enough / 10)
        before, value = value, judge.value(fit.coordinates)
        calm = calm + 1 if fit.share_gained(before, value) < enough else 0
        if calm > judge.is_plain:
            break
    fit.objective = judge
