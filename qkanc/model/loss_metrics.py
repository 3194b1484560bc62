"""The figures that go with some losses: the deviance explained, and the share below a quantile."""

import numpy as np

from qkanc.data import Table
from qkanc.losses import Loss, RowOutputs
from qkanc.losses.deviance import Deviance
from qkanc.losses.robust import Quantile
from qkanc.model.fitted import Metrics
from qkanc.network.network import Target
from qkanc.network.rows import exposure_column

LOSS_FIGURES = ("d2", "below")


def loss_sums(loss: Loss, rows: RowOutputs, target: Target, table: Table) -> np.ndarray:
    """Two sums over a batch, from which `loss_figures` are made."""
    if isinstance(loss, Quantile):
        return np.array([rows.weights @ np.mean(rows.targets <= rows.nodes, axis=1), 0])
    if not isinstance(loss, Deviance):
        return np.zeros(2)
    exposures = exposure_column(target.exposure, table) if target.exposure else np.ones(table.rows)
    at_one = rows._replace(nodes=np.broadcast_to(np.log(exposures)[:, None], rows.nodes.shape))
    return np.array([loss.value(at_one), rows.weights @ exposures])


def loss_figures(
    loss: Loss, value: float, sums: np.ndarray, mass: float, means: np.ndarray
) -> Metrics:
    """`value` is the sum of the loss over rows of this `mass`, whose targets have these `means`."""
    if isinstance(loss, Quantile):
        return {"below": float(sums[0] / mass)}
    if not isinstance(loss, Deviance):
        return {}
    # The deviance at a rate of 1 is that at the best rate, plus the best rate's own from 1.
    rates, at_one = means[None] * (mass / sums[1]), float(sums[0])
    best = at_one - loss.value(RowOutputs(0 * rates, rates, sums[1:], np.ones(len(means))))
    return {"d2": 1 - value / best} if best > 1e-12 * at_one else {}
