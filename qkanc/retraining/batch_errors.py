"""A model's error on a batch that it has not learnt yet: from the batch's sums, or its rows."""

import numpy as np

from qkanc.losses import RowOutputs
from qkanc.model.batches import Batch
from qkanc.model.fitted import Fitted
from qkanc.model.history import BatchError
from qkanc.model.metrics import squared_errors
from qkanc.model.prediction import Predictor
from qkanc.network.network import Network
from qkanc.retraining.carrying import carried_points

# Below this share of the targets' squares, an error that comes from sums is only their rounding.
_ROUNDING = 1e-13


def error_on_sums(fitted: Fitted, network: Network, batch: Batch) -> BatchError:
    """`batch` was summed for `network`, which is the model's own or has grown from it."""
    first, *others = (each.matrix() for each in batch.sets.values())
    matrix, centres, width = sum(others, first), batch.centres, network.target.width
    errors = squared_errors(network, carried_points(fitted, network), matrix, centres)
    held = fitted.statistics["train"].matrix
    shift = held[0, -width:] / held[0, 0] + (fitted.network.target.centres - centres)
    squares = float(matrix.diagonal()[-width:].sum() / matrix[0, 0])
    control = squares + float(shift @ (shift - 2 * matrix[0, -width:] / matrix[0, 0]))
    error, control = (max(each, _ROUNDING * squares) for each in (float(errors.sum()), control))
    return BatchError(batch.tally.rows, (error / width) ** 0.5, (control / width) ** 0.5)


def error_on_rows(
    fitted: Fitted, nodes: np.ndarray, targets: np.ndarray, weights: np.ndarray, means: np.ndarray
) -> BatchError:
    """From the model's output nodes and the targets as its loss takes them, both rows by nodes.

    `means` are the means of those targets over the rows that the model has learnt.
    """
    loss, ones, mass = fitted.recipe.loss, np.ones(nodes.shape[1]), float(weights.sum())
    constant = np.broadcast_to(loss.node_moments(means, ones)[0], nodes.shape)
    error, control = (
        max(loss.value(RowOutputs(each, targets, weights, ones)) / mass, 0.0)
        ** (0.5 if loss.is_squared_error else 1)
        for each in (nodes, constant)
    )
    if not fitted.network.target.labels:
        return BatchError(len(nodes), error, control)
    truth = targets.argmax(axis=1) if len(ones) > 1 else targets[:, 0]
    hits = Predictor(fitted).classes(nodes) == truth
    return BatchError(len(nodes), error, control, float(weights @ hits) / mass)
