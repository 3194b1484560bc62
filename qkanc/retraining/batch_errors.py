"""A model's error on a batch that it has not learnt yet: from the batch's sums, or its rows."""

import numpy as np

from qkanc.data import Selection
from qkanc.losses import RowOutputs
from qkanc.model.batches import Batch
from qkanc.model.fitted import Fitted
from qkanc.model.history import BatchError
from qkanc.model.metrics import squared_errors
from qkanc.model.prediction import Predictor
from qkanc.network.network import Network
from qkanc.network.rows import exposure_column, target_columns, weight_column
from qkanc.retraining.carrying import carried_points
from qkanc.statistics.sums import target_moments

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


def error_on_rows(fitted: Fitted, network: Network, rows: Selection) -> BatchError:
    """For a model without statistics. `rows` were selected for `network`."""
    loss, predictor, weight = fitted.recipe.loss, Predictor(fitted), fitted.recipe.weight
    means, ones = (
        target_moments(fitted.network, fitted.counted["train"])[0],
        np.ones(network.target.width),
    )
    count, sums = 0, np.zeros(4)
    for table in rows.batches():
        nodes, targets = (
            predictor.outputs(table),
            np.column_stack(target_columns(network.target.as_written, table)),
        )
        weights = weight_column(weight, table) if weight else np.ones(table.rows)
        constant = np.broadcast_to(loss.node_moments(means, ones)[0], nodes.shape)
        if exposure := network.target.exposure:
            constant = constant + np.log(exposure_column(exposure, table))[:, None]
        errors = (
            loss.value(RowOutputs(each, targets, weights, ones)) for each in (nodes, constant)
        )
        truth = targets.argmax(axis=1) if len(ones) > 1 else targets[:, 0]
        sums += [*errors, weights @ (predictor.classes(nodes) == truth), weights.sum()]
        count += table.rows
    error, control = (
        np.maximum(sums[:2] / sums[3], 0) ** (0.5 if loss.is_squared_error else 1)
    ).tolist()
    return BatchError(
        count, error, control, float(sums[2] / sums[3]) if network.target.labels else None
    )
