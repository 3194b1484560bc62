"""How well a model does on a set of rows."""

from dataclasses import replace
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from qkanc.base.threads import serial_blas
from qkanc.data import Selection
from qkanc.kernels.stack import stack_of
from qkanc.losses import LOSSES, RowOutputs
from qkanc.model.class_metrics import CLASS_FIGURES, ClassSums, class_sums
from qkanc.model.fitted import POSITIVE, Fitted, Metrics
from qkanc.model.loss_metrics import LOSS_FIGURES, loss_figures, loss_sums
from qkanc.model.prediction import Predictor
from qkanc.network.network import Network, spell
from qkanc.network.rows import Tally, log_exposures, target_columns, weight_column
from qkanc.network.wiring import Wiring
from qkanc.statistics.cluster import Cluster
from qkanc.statistics.features import features_of
from qkanc.statistics.sums import Statistics, target_moments

# These losses are reported for models trained on them, and `logloss` for any model of classes.
OTHER_LOSSES = tuple(loss.name for loss in LOSSES if loss.name != "mse")
FIGURES = ("mse", "rmse", "r2", *CLASS_FIGURES, *OTHER_LOSSES, *LOSS_FIGURES)


def _figures(tally: Tally, errors: np.ndarray | None, variances: np.ndarray | None) -> Metrics:
    """Metrics from each output's mean squared error and variance, averaged over the outputs."""
    figures: Metrics = {**dict.fromkeys(FIGURES), **vars(tally)}
    if errors is not None and variances is not None:
        errors = np.maximum(errors, 0)  # a perfect fit can round to below zero
        mse = float(errors.mean())
        figures |= {"mse": mse, "rmse": mse**0.5}
        if (variances > 0).all():
            figures["r2"] = float(np.mean(1 - errors / variances))
    return figures


def needs_rows(fitted: Fitted, thorough: bool = True) -> bool:
    """Whether statistics leave out a metric, or, if `thorough`, only bound one.

    They know nothing of accuracy, nor of what a link does to the predictions.
    """
    target = fitted.network.target
    is_rough = bool(target.labels) or fitted.recipe.loss.has_link(target.width)
    return target.is_logged or (thorough and is_rough)


def squared_errors(
    network: Network, points: np.ndarray, matrix: np.ndarray, centres: np.ndarray
) -> np.ndarray:
    """Each output's mean squared error, from a Gram matrix whose targets have these centres."""
    with serial_blas:
        misses = _misses(network.wiring, points.tobytes(), tuple(centres.tolist()), len(matrix))
        return np.sum(misses * (matrix @ misses), axis=0) / matrix[0, 0]


@lru_cache(maxsize=2)  # a model is scored on each set, and again on the next batch
def _misses(wiring: Wiring, points: bytes, centres: tuple[float, ...], side: int) -> np.ndarray:
    """Each output's error, as a combination of the features and the targets."""
    from qkanc.statistics.interpolation import interpolation_of  # scoring rows needs no scipy

    features = features_of(wiring)
    assert features is not None
    interpolation, width = interpolation_of(features), len(centres)
    outputs = stack_of(wiring).forward(interpolation.nodes, np.frombuffer(points).copy())[-1]
    misses = np.zeros((side, width))
    misses[interpolation.kept] = interpolation.coefficients(outputs - centres)
    misses[-width:] = -np.eye(width)
    return misses


def score_statistics(fitted: Fitted, statistics: Statistics) -> Metrics:
    network = fitted.network
    if features_of(network.wiring) is None or not (statistics.tally.rows and statistics.weight > 0):
        return _figures(statistics.tally, None, None)
    centres = np.array(network.target.centres)
    errors = squared_errors(network, fitted.points, statistics.matrix, centres)
    if (name := fitted.recipe.loss.name) in OTHER_LOSSES:
        return _figures(statistics.tally, None, None) | {name: max(float(errors.mean()), 0.0)}
    return _figures(statistics.tally, errors, target_moments(network, statistics)[1])


class _Scores(NamedTuple):
    """Weighted sums over one batch. `spreads` are the targets' squares about their `means`."""

    tally: Tally
    mass: float
    errors: np.ndarray
    means: np.ndarray
    spreads: np.ndarray
    classes: ClassSums | None
    loss: float
    loss_sums: np.ndarray


def _score_batches(
    rows: Selection, fitted: Fitted, weight: str | None, constant: np.ndarray | None
) -> _Scores:
    target, predictor = fitted.network.target, Predictor(fitted)
    loss, classes = fitted.recipe.loss, len(target.labels)
    positive = fitted.recipe.decision.positive
    nothing, sums, own = np.zeros(target.width), None, 0.0
    total = blank = _Scores(Tally(), 0.0, nothing, nothing, nothing, None, 0.0, np.zeros(2))
    for table in filter(lambda each: each.rows, rows.batches()):
        outputs, tally = predictor.counted_outputs(table)
        if constant is not None:
            outputs[:] = constant + log_exposures(target, table)
        wanted = np.column_stack(target_columns(target.as_written, table))
        weights = weight_column(weight, table) if weight else np.ones(table.rows)
        mass = float(weights.sum())
        errors = weights @ (loss.predictions(outputs) - wanted) ** 2
        means = wanted[0] + weights @ (wanted - wanted[0]) / (mass or 1)
        if classes:
            truth = wanted.argmax(axis=1) if classes > 2 else wanted[:, 0].astype(int)
            predicted, chances = predictor.classes(outputs), predictor.probabilities(outputs)
            sums = class_sums(truth, predicted, chances, weights if weight else None, positive)
        if target.is_logged and wanted.min() <= 0:
            own = np.nan
        elif loss.name in OTHER_LOSSES:
            seen = np.log(wanted) if target.is_logged else wanted
            own = loss.value(RowOutputs(outputs, seen, weights, np.ones(target.width)))
        more = loss_sums(loss, RowOutputs(outputs, wanted, weights, nothing + 1), target, table)
        spreads = weights @ (wanted - means) ** 2
        total = _pooled(total, _Scores(tally, mass, errors, means, spreads, sums, own, more))
    return _pooled(total, blank._replace(tally=Tally(skipped=rows.skipped)))


def _pooled(a: _Scores, b: _Scores) -> _Scores:
    share, gap = b.mass / (a.mass + b.mass or 1), b.means - a.means
    return _Scores(
        a.tally + b.tally,
        a.mass + b.mass,
        a.errors + b.errors,
        a.means + share * gap,
        a.spreads + b.spreads + a.mass * share * gap**2,
        a.classes.pooled(b.classes) if a.classes and b.classes else a.classes or b.classes,
        a.loss + b.loss,
        a.loss_sums + b.loss_sums,
    )


def score_rows(
    fitted: Fitted,
    rows: Selection,
    weight: str | None,
    cluster: Cluster | None = None,
    constant: np.ndarray | None = None,
) -> Metrics:
    """With `constant`, those output nodes are scored in place of the network's."""
    if cluster is None:
        scores = _score_batches(rows, fitted, weight, constant)
    else:
        light = replace(fitted, statistics={})
        scores = reduce(_pooled, cluster.map(_score_batches, rows.parts(), light, weight, constant))
    if not scores.mass > 0:
        return _figures(scores.tally, None, None)
    figures = _figures(scores.tally, scores.errors / scores.mass, scores.spreads / scores.mass)
    if scores.classes:
        figures |= scores.classes.figures()
    if len(fitted.network.target.labels) == 2:
        figures[POSITIVE] = spell(fitted.network.target.labels[fitted.recipe.decision.positive])
        figures["threshold"] = fitted.recipe.decision.threshold
    if fitted.recipe.loss.name in OTHER_LOSSES and not np.isnan(scores.loss):
        figures[fitted.recipe.loss.name] = scores.loss / scores.mass
    own = scores.loss, scores.loss_sums, scores.mass, scores.means
    return figures | loss_figures(fitted.recipe.loss, *own)
