"""Choosing the layers that a model file leaves out: the smallest network that is about the best."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from qkanc.base import progress
from qkanc.base.threads import serial_blas
from qkanc.fitting import tuning
from qkanc.fitting.ensemble import Trial, folds_of, held_out_error, styles_for
from qkanc.fitting.planning import first_objective, make_plan
from qkanc.kernels.stack import stack_of
from qkanc.model.choice import Choice
from qkanc.model.journal import Journal
from qkanc.model.recipe import Term
from qkanc.network.defaults import MOST_WIDE_POINTS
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
# One layer is fitted in earnest if minibatches bring its loss within this share of the least.
_CLOSE = 0.02
# Minibatches cannot resolve less than about this share of the variance, and Gauss-Newton can.
_CLEAN = 0.01
_MOST_ROWS_FOR_NARROW = 8192
# Errors below this share of the variance are all as good as exact.
_EXACT = 1e-6


def chosen_task(plain: Task, with_nodes: Callable[[int], Task]) -> Task:
    """The one-layer task, or that with a hidden layer of some nodes, with its `choice` noted."""
    if plain.training_rows < _FEWEST_ROWS or len(plain.network.inputs) < 2 or not _room(plain):
        return replace(plain, choice=Choice(0))
    journal, seed = Journal(), plain.recipe.seed
    spread = plain.cluster.map if plain.cluster else None
    sample = plain.sets["train"].sample(tuning.TRIAL_SAMPLE_ROWS / plain.training_rows, spread)

    def loss_of(task: Task) -> MeanLoss:
        terms = (Term(task.recipe.loss.name, 1.0, "train"), *task.recipe.regularisers)
        rows = scaled_rows(task.network, sample, task.weights["train"])
        return loss_over(task.network, replace(task.recipe, terms=terms), {"train": rows})

    nodes = tuning.MEMBER_NODES
    tasks = {0: plain, nodes: with_nodes(nodes)}
    with serial_blas, progress.task("Choosing the network"):
        loss, wiring = loss_of(tasks[nodes]), tasks[nodes].network.wiring
        trial = Trial(wiring, loss, styles_for(loss), seed)
        best = {nodes * members: trial.best(members) for members in {1, _room(plain)}}
        errors = {count: error for count, (_, error) in best.items()}
        least = min(errors.values())
        is_clean = loss.per_row.is_squared_error and least < _CLEAN * loss.variance
        # Minibatches tell quickly whether a plain sum of curves stands a chance.
        styles = styles_for(loss, tuning.ONE_LAYER_STYLES)
        errors[0] = Trial(_first_layer(wiring), loss, styles, seed).best(1)[1]
        if is_clean or (errors[0] < (1 + _CLOSE) * least and not plain.is_fitted_by_members):
            errors[0] = _exact_error(plain, loss_of(plain))
        is_short = plain.training_rows <= _MOST_ROWS_FOR_NARROW
        if is_clean and is_short and not (narrow := with_nodes(_NARROW_NODES)).is_fitted_by_members:
            tasks[_NARROW_NODES], errors[_NARROW_NODES] = (
                narrow,
                _exact_error(narrow, loss_of(narrow)),
            )
    power = 0.5 if loss.per_row.is_squared_error else 1
    errors = {
        count: max(error, _EXACT * loss.variance) ** power
        for count, error in sorted(errors.items())
        if error < np.inf
    }
    if not errors:
        return replace(plain, choice=Choice(0))
    enough = min(errors.values()) * (
        1 + (_CLEAN_TOLERANCE if is_clean and is_short else _TOLERANCE)
    )
    count = next(count for count, error in errors.items() if error <= enough)
    task = tasks.get(count) or with_nodes(count)
    journal.record("choosing the network", None)
    return replace(
        task,
        choice=Choice(count, tuple(errors.items())),
        styles=best[count][0] if count in best else (),
        stages=tuple(journal.stages),
    )


def _first_layer(wiring: Wiring) -> Wiring:
    """One layer with the same channels and curves, which go straight to the outputs."""
    firsts = [edge for edge in wiring.edges if not edge.layer and not edge.target]
    edges = (replace(edge, target=node) for edge in firsts for node in range(wiring.widths[-1]))
    return wire((wiring.widths[0], wiring.widths[-1]), tuple(edges))


def _room(plain: Task) -> int:
    """How many members fit within the limits on a network's size."""
    wiring, outputs = plain.network.wiring, plain.network.target.width
    curves = wiring.widths[0] + outputs
    points = wiring.size // outputs + curves * MOST_WIDE_POINTS
    nodes = min(MOST_EDGES // curves, MOST_POINTS // points)
    return min(nodes // tuning.MEMBER_NODES, _MOST_MEMBERS)


def _exact_error(task: Task, loss: MeanLoss) -> float:
    """The held-out error of the task's own fit, on the folds of a `Trial`."""
    ((rows, _),) = loss.stretches()
    folds, wiring, found = folds_of(len(rows.weights), task.recipe.seed), task.network.wiring, []
    for trained, held in folds:
        own = RowLoss(task.network, [(1.0, rows.at(trained))], loss.per_row, loss.scale)
        plan = make_plan(first_objective(wiring, own, task.recipe), task.recipe, 0, Journal())
        if plan.journal.interrupted:
            raise KeyboardInterrupt
        points = wiring.to_points(plan.lattice.values(plan.levels))
        found.append(stack_of(wiring).forward(rows.channels.T[held], points)[-1])
    return held_out_error(loss, rows, folds)(np.concatenate(found))
