"""The pass over a task's rows, which gives the loss that training minimises."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from qkanc.base.errors import InputError
from qkanc.base.threads import serial_blas
from qkanc.data import Selection, Table
from qkanc.data.sampling import picked, sample
from qkanc.fitting.held_out import SAMPLE_ROWS
from qkanc.losses.robust import RobustLoss, far_fences
from qkanc.model.recipe import Recipe
from qkanc.network.network import Network
from qkanc.network.rows import target_columns
from qkanc.objective.mean_loss import NOISE_ROWS, MeanLoss, TargetScale
from qkanc.objective.row_loss import RowLoss
from qkanc.objective.rows import Rows, rows_of
from qkanc.objective.statistics_loss import StatisticsLoss
from qkanc.objective.streamed_loss import (
    MOST_CELLS_CACHED,
    StreamedLoss,
    StreamedRows,
    cells_of,
    sample_of,
)
from qkanc.statistics.cluster import collect_on
from qkanc.statistics.copies import originals
from qkanc.statistics.sums import Statistics, target_moments
from qkanc.training.task import Task

# The forms in which a set can be held, and the loss over each.
Held = Statistics | Rows | StreamedRows
_LOSSES: dict[type, Any] = {Statistics: StatisticsLoss, Rows: RowLoss, StreamedRows: StreamedLoss}


def read_sets(task: Task) -> tuple[dict[str, Statistics], dict[str, Held], MeanLoss]:
    """Each set's statistics, if the model has any; the sets in the objective; and the loss.

    Sets that are only scored are read too, so that a bad cell is met before the training.
    """
    if task.loss:
        return {}, {}, task.loss
    statistics = dict(task.statistics)
    held: dict[str, Held] = {}
    trained_on = {term.set for term in task.recipe.errors}
    for name, rows in task.sets.items():
        if name in statistics:
            continue
        if task.has_statistics:
            statistics[name] = collect_on(task.cluster, task.network, rows, task.weights[name])
        elif name in trained_on:
            held[name] = _held_rows(task, name)
        else:
            for table in rows.batches():
                target_columns(task.network.target, table)
    held |= {name: each for name, each in statistics.items() if name in trained_on}
    return statistics, held, loss_over(task.network, task.recipe, held)


def _held_rows(task: Task, name: str) -> Rows | StreamedRows:
    network, rows, weight = task.network, task.sets[name], task.weights[name]
    # A cluster trains members on rows that it is sent. Other fits leave the rows with it.
    is_remote = task.cluster is not None and not task.is_fitted_by_members
    if is_remote or cells_of(network, task.training_rows) > MOST_CELLS_CACHED:
        return StreamedRows(network, rows, weight, task.cluster)
    return scaled_rows(network, rows, weight)


def scaled_rows(network: Network, rows: Selection, weight: str | None) -> Rows:
    """The rows in memory, where the copies of a row have become its weight."""
    scaled = rows_of(network, rows.whole(), weight)
    places = originals(rows, network.target.names, weight)
    return scaled if places is None else scaled.merged(places)


def sampled_rows(task: Task, held: Held | None) -> Sequence[Table] | Rows:
    """A sample of the training rows, given the form in which the fit holds them."""
    rows, weight = task.sets["train"], task.weights["train"]
    if isinstance(held, Statistics) and held.copies:
        held = scaled_rows(task.network, rows, weight)
    if isinstance(held, Rows):
        return held.at(picked(len(held.weights), SAMPLE_ROWS))
    return [sample(rows, SAMPLE_ROWS, task.cluster.map if task.cluster else None)]


def loss_over(network: Network, recipe: Recipe, held: Mapping[str, Held]) -> MeanLoss:
    """The objective's mean loss. `held` has each set that it names, all in the same form."""
    for name, each in held.items():
        if not (each.weight > 0 and (not isinstance(each, Statistics) or each.tally.rows)):
            message = f"the set `{name}` has no rows with a target and a weight above 0"
            raise InputError(message, hint="give it some rows, or drop it from the objective")
    terms = sorted(recipe.errors, key=lambda term: term.set != "train")
    sets = [(term.weight, held[str(term.set)]) for term in terms if term.weight]
    if not sets:
        raise InputError("no error in the objective has a weight above 0", hint="add mse(train)")
    first = sets[0][1]
    loss = next(loss for kind, loss in _LOSSES.items() if isinstance(first, kind))
    with serial_blas:
        return loss(network, sets, recipe.loss, target_scale(network, recipe, first))


def target_scale(network: Network, recipe: Recipe, rows: Held) -> TargetScale:
    # Balance the outputs only if a weight is `auto`: explicit weights are taken as written.
    is_open = any(term.weight is None for term in recipe.terms)
    balanced = is_open and not network.target.labels
    if isinstance(rows, Statistics):
        return TargetScale.of(recipe.loss, *target_moments(network, rows), balanced)
    if not isinstance(recipe.loss, RobustLoss):
        return TargetScale.of(recipe.loss, *rows.moments, balanced)
    own = sample_of(rows, NOISE_ROWS / rows.count) if isinstance(rows, StreamedRows) else rows
    some = slice(None, None, len(own.weights) // (4 * NOISE_ROWS) + 1)
    fences = far_fences(own.targets[some], own.weights[some])
    tamed = replace(own, targets=np.clip(own.targets, *fences))
    return replace(TargetScale.of(recipe.loss, *tamed.moments, balanced), fences=fences)
