"""Calibrating a new model's intervals, on the held-out errors that its kind of fit affords."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from qkanc.base.deferred import Deferred
from qkanc.base.threads import serial_blas
from qkanc.data import Table
from qkanc.data.rows import join
from qkanc.data.sampling import picked
from qkanc.fitting.held_out import HeldOut, left_out_nodes
from qkanc.fitting.planning import Plan
from qkanc.fitting.widths import smooth
from qkanc.intervals.calibration import Calibration, Measure, Standing
from qkanc.intervals.lift import Lift
from qkanc.kernels.stack import stack_of
from qkanc.losses import Loss, RowOutputs
from qkanc.model.fitted import Fitted
from qkanc.model.metrics import squared_errors
from qkanc.objective.objective import Objective
from qkanc.objective.rehearsal import RehearsalLoss
from qkanc.objective.rows import Rows, rows_of
from qkanc.objective.statistics_loss import StatisticsLoss
from qkanc.objective.streamed_loss import cells_of
from qkanc.training.lifting import lifted_level
from qkanc.training.task import Lineage

# With this many rows for each control point, leaving one out changes next to nothing.
_AMPLE_ROWS_A_POINT = 200
# Otherwise the Hessian comes from a sample with this many, and the leverages may take these steps.
_ROWS_A_POINT, _MOST_STEPS, _FEWEST_LEVERAGES = 20, 2e9, 1024
# An update fits its new rows more closely than a first fit does, by up to this multiple. With that
# and a margin, the errors on those rows bound the old model's, which drift may have swollen.
_UPDATE_OPTIMISM, _MARGIN = 2.0, 1.05
# Below this share of the targets' spread, a loss that comes from sums is only their rounding.
_ROUNDING = 1e-6
# A fit that passes through its rows has next to no error on them to compare with.
_MOST_RATIO = 100


class Unseen(NamedTuple):
    """Nodes for a sample's first rows, whose errors times the factors are as on new rows."""

    nodes: np.ndarray
    factors: np.ndarray | float = 1.0


# From a measure and the model's own nodes.
Estimate = Callable[[Measure, np.ndarray], Unseen]


def calibration_of(
    fitted: Fitted, plan: Plan, lineage: Lineage, held_out: HeldOut | None
) -> Deferred[Calibration | None]:
    """Nothing is worked out until it is needed. Until then it holds a sample of the rows."""
    objective, wiring = plan.objective, fitted.network.wiring
    if not (rows := held_out.rows if held_out else lineage.sample):
        return carried_calibration(fitted, objective, lineage)
    work = _Work.of(fitted, objective, lineage)
    count = len(rows.weights) if isinstance(rows, Rows) else sum(each.rows for each in rows)
    cells = cells_of(fitted.network, count)
    estimate: Estimate = _as_seen
    most = count
    if held_out and plan.fit is not None:
        estimate = partial(work.by_trial, held_out, plan.fit)
    elif plan.optimism:
        estimate = partial(_by_optimism, objective.loss.per_row, plan.optimism)
    elif plan.styles and plan.fit is not None:
        if isinstance(objective.loss, RehearsalLoss):
            estimate = partial(work.by_forerunner, objective.loss.anchor.points, plan.fit)
    elif work.rows < _AMPLE_ROWS_A_POINT * wiring.size:
        sample = objective.loss.subsample(max(_ROWS_A_POINT * wiring.size, 8192))
        if not (is_summed := isinstance(sample, StatisticsLoss)):
            sample = sample.under(smooth(sample.per_row))
        steps = wiring.size**2 * (wiring.widths[-1] if wiring.depth > 1 else 1)
        most = max(int(_MOST_STEPS / steps), _FEWEST_LEVERAGES)
        estimate = partial(work.by_leverage, replace(objective, loss=sample))
        cells += 3 * wiring.size**2 if is_summed else cells_of(fitted.network, sample.rows)
    return work.deferred(partial(work.measured, rows, most, estimate), cells)


def carried_calibration(
    fitted: Fitted, objective: Objective, lineage: Lineage
) -> Deferred[Calibration | None]:
    """With no new rows, the earlier errors grow or shrink with the loss on the rows held."""
    work = _Work.of(fitted, objective, lineage)
    return work.deferred(work.carried, 0)


def _as_seen(_: Measure, nodes: np.ndarray) -> Unseen:
    return Unseen(nodes)


def _by_optimism(loss: Loss, optimism: float, measure: Measure, nodes: np.ndarray) -> Unseen:
    """The nodes after a Newton step away from each row, where all rows have one leverage."""
    rows = RowOutputs(nodes, measure.rows.targets, np.ones(len(nodes)), np.ones(nodes.shape[1]))
    curvatures = np.sum([root**2 for root in loss.curvature_roots(rows)], axis=0).mean(axis=0)
    return Unseen(nodes + (optimism - 1) * loss.half_gradient(rows) / curvatures)


@dataclass(frozen=True, eq=False)
class _Work:
    """`loss` is that of a model without statistics, and `variance` that of predicting the mean."""

    fitted: Fitted
    rows: float
    weight: float
    loss: float
    variance: float
    lineage: Lineage
    is_by_members: bool

    @staticmethod
    def of(fitted: Fitted, objective: Objective, lineage: Lineage) -> "_Work":
        train, loss, memory = fitted.counted["train"], 0.0, fitted.memory
        if memory:
            with serial_blas:
                loss = fitted.outcome.value - objective.regularisation(fitted.points)
        return _Work(
            replace(fitted, memory=None) if memory else fitted,
            max(train.effective_rows, 1.0),
            train.weight,
            loss,
            objective.loss.variance,
            replace(lineage, sample=()),
            bool(memory and memory.styles),
        )

    def deferred(
        self, work: Callable[[], Calibration | None], cells: int
    ) -> Deferred[Calibration | None]:
        cells += sum(4 * each.matrix.size for each in self.fitted.statistics.values())
        needs = [self.lineage.earlier] if self.lineage.earlier else []
        return Deferred(work, cells + 4 * self.fitted.network.wiring.size, needs)

    @property
    def _earlier(self) -> Calibration | None:
        return self.lineage.earlier.get() if self.lineage.earlier else None

    def _nodes(self, rows: Rows, points: np.ndarray) -> np.ndarray:
        return stack_of(self.fitted.network.wiring).forward(rows.channels.T, points)[-1]

    def _standing(self, optimism: float = 0.0) -> Standing:
        network, losses, variances = self.fitted.network, np.array([self.loss]), self.variance
        if train := self.fitted.statistics.get("train"):
            centres = np.array(network.target.centres)
            losses = squared_errors(network, self.fitted.points, train.matrix, centres)
            variances = train.matrix.diagonal()[-len(centres) :] / train.weight
        least = _ROUNDING * np.sqrt(variances) + 1e-150
        return Standing(self.rows, np.hypot(np.sqrt(np.maximum(losses, 0)), least), optimism)

    def carried(self) -> Calibration | None:
        if not (earlier := self._earlier):
            return None
        is_exact = bool(self.fitted.statistics)
        return earlier.following(self._standing(), is_exact, self.lineage.has_removed)

    def measured(
        self, rows: Sequence[Table] | Rows, most: int, estimate: Estimate
    ) -> Calibration | None:
        network, earlier = self.fitted.network, self._earlier
        if not isinstance(rows, Rows):
            rows = rows_of(network, join(rows), self.fitted.recipe.weight)
        rows = rows.at(picked(len(rows.weights), most))
        with serial_blas, np.errstate(over="ignore"):
            measure, nodes = Measure(network.target, rows), self._nodes(rows, self.fitted.points)
            unseen, factors = estimate(measure, nodes)
            seen, held, count = measure.errors(nodes), measure.errors(unseen) * factors, len(unseen)
            if not (np.isfinite(seen).all() and np.isfinite(held).all()):
                return None
            ratios = np.minimum(measure.size(held) / measure.size(seen[:count]), _MOST_RATIO)
            optimism = max(float(ratios.mean()) - 1, 0.0)
            if earlier and self.is_by_members:  # only a trial can measure it
                optimism = earlier.standing.optimism_at(self.rows, is_exact=False)
                earlier = earlier.times(earlier.standing.progress(self.rows))
            lift = self._lift(seen[:count], held, measure.weights[:count])
            size = lift.size if lift else 0.0
            found = measure.calibration(
                network,
                np.concatenate([unseen, nodes[count:]]) + size,
                np.concatenate([held, seen[count:] * ratios]) - size,
                count,
                self._standing(optimism),
                None if self.lineage.has_forgotten else earlier,
            )
            return replace(found, lift=lift)

    def _lift(self, seen: np.ndarray, held: np.ndarray, weights: np.ndarray) -> Lift | None:
        if not (level := lifted_level(self.fitted)):
            return None
        if (earlier := self._earlier) and earlier.lift:
            fading = earlier.standing.fading(self.rows, is_exact=not self.is_by_members)
            before = held if self.is_by_members else None
            return earlier.lift.after(level, seen, before, weights, fading)
        return Lift.first(level, seen, held, weights)

    def by_trial(self, trial: HeldOut, fit: np.ndarray, _: Measure, nodes: np.ndarray) -> Unseen:
        """The model's nodes, plus what holding the rows out added to those of a like fit."""
        held, unrounded = len(trial.nodes), self.fitted.network.wiring.to_points(fit)
        added = trial.nodes - self._nodes(trial.rows, unrounded)[:held]
        return Unseen(nodes[:held] + trial.share * added)

    def by_leverage(self, objective: Objective, measure: Measure, _: np.ndarray) -> Unseen:
        fitted, rows = self.fitted, measure.rows
        weight = sum(term.weight or 0 for term in fitted.recipe.errors if term.set == "train")
        rows = replace(rows, weights=rows.weights * (weight / self.weight))
        return Unseen(left_out_nodes(objective, fitted.points, fitted.lattice.top > 0, rows))

    def by_forerunner(
        self, old: np.ndarray, fit: np.ndarray, measure: Measure, nodes: np.ndarray
    ) -> Unseen:
        """The old model's errors on the new rows, unless the new one's are clearly smaller."""
        trial = HeldOut(measure.rows, self._nodes(measure.rows, old), 1.0)
        unseen = self.by_trial(trial, fit, measure, nodes).nodes
        if not (earlier := self._earlier):
            return Unseen(unseen)
        optimism = earlier.standing.optimism_at(self.rows, is_exact=False)
        if self.lineage.has_forgotten:  # a fit from the start, like the first
            return Unseen(nodes, 1 + optimism)
        factor, progress = (
            _MARGIN + _UPDATE_OPTIMISM * optimism,
            earlier.standing.progress(self.rows),
        )
        before, after = (measure.size(measure.errors(each)) for each in (unseen, nodes))
        is_better = factor * after < progress * before
        return Unseen(np.where(is_better, nodes, unseen), np.where(is_better, factor, progress))
