"""The trivial model, which predicts the same for every row."""

from dataclasses import replace

import numpy as np

from qkanc.data import Table
from qkanc.losses.robust import Quantile, quantiles
from qkanc.model.fitted import Fitted
from qkanc.network.rows import row_weights, target_columns


def trivial_nodes(fitted: Fitted, rows: Table, weight: str | None) -> np.ndarray:
    """The output nodes for these rows' mean target, rate or shares of classes, or a quantile."""
    target, loss = fitted.network.target, fitted.recipe.loss
    targets = np.column_stack(target_columns(replace(target, is_logged=False), rows))
    weights = row_weights(target, weight, rows)
    if isinstance(loss, Quantile):
        return quantiles(targets, weights, [loss.level])[0]
    means = np.average(targets, axis=0, weights=weights)
    return np.log(means) if target.is_logged else loss.node_moments(means, 0 * means)[0]
