"""Choosing the layers that a model file leaves out: the smallest network that is about the best."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from qkanc.base import progress
from qkanc.base.threads import serial_blas
from qkanc.data import Selection
from qkanc.fitting import tuning
from qkanc.fitting.ensemble import Trial, folds_of, held_out_error, styles_for
from qkanc.fitting.planning import first_objective, make_plan, plan_of_members, plan_of_relevance
from qkanc.fitting.suitability import suits_relevance
from qkanc.fitting.tuning import Style
from qkanc.kernels.stack import stack_of
from qkanc.model.choice import Choice
from qkanc.model.journal import Journal
from qkanc.model.recipe import Term
from qkanc.network.defaults import ENCODING, MOST_WIDE_POINTS
from qkanc.network.edges import MOST_EDGES
from qkanc.network.resolve import MOST_POINTS
from qkanc.network.wiring import Wiring, wire
from qkanc.objective.mean_loss import MeanLoss
from qkanc.objective.row_loss import RowLoss
from qkanc.training.reading import loss_over, scaled_rows
from qkanc.training.task import Task

# With fewer rows, a held-out fifth says too little to justify a hidden layer.
_FEWEST_ROWS = 50
_NARROW_NODES, _MOST_MEMBERS = 8, 4
# A network is about the best if its held-out error is within this share of the least.
# With little noise, a few rows decide that error, and it is far less certain.
_TOLERANCE, _CLEAN_TOLERANCE = 0.004, 0.1
# Members are picked on the rows that judge them. Under a deviance or a robust loss, where the truth
# is a plain sum, that gains them the loss of up to about this many rows.
_LUCKY_ROWS = 16
# One layer is fitted in earnest if minibatches bring its loss within this share of the least.
_CLOSE = 0.02
# A small one of numbers always is, if it has statistics or few rows. So is one on many inputs that
# have fewer rows each than the last figure.
_MOST_POINTS_ALWAYS_FITTED, _MOST_ROWS_ALWAYS_FITTED, _CROWDED = 300, 1500, 10
# Minibatches cannot resolve less than about this share of the variance, and Gauss-Newton can.
_CLEAN = 0.01
_MOST_ROWS_FOR_NARROW = 8192
# Errors below this share of the variance are all as good as exact.
_EXACT = 1e-6


def chosen_task(plain: Task, with_nodes: Callable[[int], Task]) -> Task:
    """The one-layer task, or that with a hidden layer of some nodes, with its `choice` noted."""
    if not allows_trial(plain) or not member_room(plain):
        return replace(plain, choice=Choice(0))
    journal = Journal()
    with serial_blas, progress.task("Choosing the network"):
        contest = _Contest(plain, with_nodes)
    journal.record("choosing the network", None)
    choice = contest.choice()
    task, styles = contest.task(choice.nodes), contest.styles.get(choice.nodes, ())
    if styles and not task.network.target.labels:
        task = replace(task, trial=contest.trial.held_out(styles, task.training_rows))
    return replace(task, choice=choice, styles=styles, stages=tuple(journal.stages))


def allows_trial(plain: Task) -> bool:
    """Whether the table could show that hidden nodes help."""
    has_cycles = any(each.scaling.is_cycle for each in plain.network.channels)
    return plain.training_rows >= _FEWEST_ROWS and (len(plain.network.inputs) > 1 or has_cycles)


def training_loss(task: Task, sample: Selection) -> MeanLoss:
    """The task's loss on some of its training rows alone."""
    terms = (Term(task.recipe.loss.name, 1.0, "train"), *task.recipe.regularisers)
    rows = scaled_rows(task.network, sample, task.weights["train"])
    return loss_over(task.network, replace(task.recipe, terms=terms), {"train": rows})


class _Contest:
    """The held-out errors of the networks that stand a chance, by their hidden nodes."""

    def __init__(self, plain: Task, with_nodes: Callable[[int], Task]) -> None:
        self.task = cache(lambda nodes: with_nodes(nodes) if nodes else plain)
        spread, rows = plain.cluster.map if plain.cluster else None, plain.training_rows
        self._sample = plain.sets["train"].sample(tuning.TRIAL_SAMPLE_ROWS / rows, spread)
        self._loss, self._tolerance = self._loss_of(tuning.MEMBER_NODES), _TOLERANCE
        self._inputs = len(plain.network.inputs)
        self._folds = folds_of(self._loss.rows, plain.recipe.seed, self._inputs)
        self._errors: dict[int, float] = {}
        self.styles: dict[int, tuple[Style, ...]] = {}
        if not self.task(tuning.MEMBER_NODES).is_fitted_by_members:  # the regularisers are written
            self._fit(0, _NARROW_NODES)
            return
        least = self._try_members()
        unexplained = least / self._loss.variance if self._loss.per_row.is_squared_error else np.inf
        is_short = self._loss.per_row.measures_noise and rows <= _MOST_ROWS_ALWAYS_FITTED
        is_small = plain.network.wiring.size <= _MOST_POINTS_ALWAYS_FITTED
        is_cheap = is_small and (plain.has_statistics or is_short)
        if rows < _CROWDED * self._inputs:
            is_cheap |= suits_relevance(plain.network.wiring, plain.recipe, rows)
        if is_cheap or self._try_plain_sum() < (1 + _CLOSE + self._luck) * least:
            self._fit(0)
        is_clean = min(unexplained, self._errors[0] / self._loss.variance) < _CLEAN
        # A date alone is there to be forecast, which a few free nodes do wildly.
        is_clean &= len(plain.network.inputs) > 1
        if is_clean and self._loss.per_row.is_squared_error and rows <= _MOST_ROWS_FOR_NARROW:
            self._tolerance = _CLEAN_TOLERANCE
            if self._errors[0] > least and not self.task(_NARROW_NODES).is_fitted_by_members:
                self._fit(_NARROW_NODES)

    def choice(self) -> Choice:
        power = 0.5 if self._loss.per_row.is_squared_error else 1
        errors = {
            nodes: max(error, _EXACT * self._loss.variance) ** power
            for nodes, error in sorted(self._errors.items())
            if error < np.inf
        }
        enough = min(errors.values(), default=0) * (1 + self._tolerance)
        if errors.get(0, np.inf) <= enough * (1 + self._luck):
            return Choice(0, tuple(errors.items()))
        return Choice(next((n for n in errors if errors[n] <= enough), 0), tuple(errors.items()))

    @property
    def _luck(self) -> float:
        """The share by which the best of the members may beat one layer by chance."""
        if not self._loss.per_row.measures_noise:
            return 0.0
        return _LUCKY_ROWS / sum(len(held) for _, held in self._folds)

    def _loss_of(self, nodes: int) -> MeanLoss:
        return training_loss(self.task(nodes), self._sample)

    def _try_members(self) -> float:
        task = self.task(tuning.MEMBER_NODES)
        trial = Trial(
            task.network.wiring, self._loss, styles_for(self._loss), task.recipe.seed, self._inputs
        )
        self.trial = trial
        for members in 1, member_room(self.task(0)):
            nodes = members * tuning.MEMBER_NODES
            self.styles[nodes], self._errors[nodes] = trial.best(members)
        return min(self._errors.values())

    def _try_plain_sum(self) -> float:
        """Minibatches tell quickly whether one layer stands a chance."""
        task, styles = (
            self.task(tuning.MEMBER_NODES),
            styles_for(self._loss, tuning.ONE_LAYER_STYLES),
        )
        trial = Trial(
            _first_layer(task.network.wiring), self._loss, styles, task.recipe.seed, self._inputs
        )
        self._errors[0] = trial.best(1)[1]
        return self._errors[0]

    def _fit(self, *candidates: int) -> None:
        for nodes in candidates:
            self._errors[nodes] = _fitted_error(
                self.task(nodes), self._loss_of(nodes), self._inputs
            )


def _first_layer(wiring: Wiring) -> Wiring:
    """One layer with the same channels and curves, which go straight to the outputs."""
    firsts = [edge for edge in wiring.edges if not edge.layer and not edge.target]
    edges = (replace(edge, target=node) for edge in firsts for node in range(wiring.widths[-1]))
    return wire((wiring.widths[0], wiring.widths[-1]), tuple(edges))


def member_room(plain: Task) -> int:
    """How many members fit within the limits on a network's size, and any budget."""
    wiring, outputs = plain.network.wiring, plain.network.target.width
    curves = wiring.widths[0] + outputs
    points = wiring.size // outputs + curves * MOST_WIDE_POINTS
    budget = plain.recipe.budget
    most = min(MOST_POINTS, budget.most_bits // ENCODING.bits) if budget else MOST_POINTS
    nodes = min(MOST_EDGES // curves, most // points)
    return min(nodes // tuning.MEMBER_NODES, _MOST_MEMBERS)


def _fitted_error(task: Task, loss: MeanLoss, inputs: int) -> float:
    """The held-out error of the task's own fit, on the folds of a `Trial`."""
    ((rows, _),) = loss.stretches()
    folds, wiring, found = (
        folds_of(len(rows.weights), task.recipe.seed, inputs),
        task.network.wiring,
        [],
    )
    for trained, held in folds:
        own = RowLoss(task.network, [(1.0, rows.at(trained))], loss.per_row, loss.scale)
        objective, journal = first_objective(wiring, own, task.recipe), Journal()
        if suits_relevance(wiring, task.recipe, len(trained)):
            plan = plan_of_relevance(objective, task.recipe.seed, journal)
        elif task.is_fitted_by_members:
            plan = plan_of_members(objective, task.recipe.seed, journal)
        else:
            plan = make_plan(objective, task.recipe, task.recipe.seed, journal)
        if plan.journal.interrupted:
            raise KeyboardInterrupt
        points = wiring.to_points(plan.lattice.values(plan.levels))
        found.append(stack_of(wiring).forward(rows.channels.T[held], points)[-1])
    return held_out_error(loss, rows, folds)(np.concatenate(found))
