"""What a fit would predict for its own rows, had each been left out."""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri

from qkanc.fitting.linear_algebra import factor, restricted
from qkanc.kernels.stack import stack_of
from qkanc.losses import RowOutputs
from qkanc.objective.blocks import Block, blocks_of
from qkanc.objective.objective import Objective
from qkanc.objective.rows import Rows

# The rows whose errors are measured: in a first training, and in an update.
SAMPLE_ROWS, UPDATE_ROWS = 4096, 2048
_MOST_POINTS_TOGETHER, _JACOBIAN_CELLS = 4000, 1 << 20
_DAMPING, _MOST_LEVERAGE = 1e-9, 0.99
# A deep fit without a row moves further than its linear model says.
_DEEP_EXTRA = 1.15


class HeldOut(NamedTuple):
    """A sample of training rows, and the `nodes` on the first of a fit that had not seen those.

    That fit had fewer rows, so the model has only this `share` of what holding out added to it.
    """

    rows: Rows
    nodes: np.ndarray
    share: float


def left_out_nodes(
    objective: Objective, points: np.ndarray, is_free: np.ndarray, rows: Rows
) -> np.ndarray:
    """The output nodes after one Newton step without each row, at its weight in the objective.

    For one layer under a squared error, that is the fit without the row. Otherwise it is the
    approximate leave-one-out of Rad and Maleki (2020).
    """
    wiring, loss = objective.wiring, objective.loss
    stack, channels = stack_of(wiring), rows.channels.T
    nodes = stack.forward(channels, points)[-1]
    variances, step = np.zeros(nodes.shape), _JACOBIAN_CELLS // wiring.size + 1
    is_small = wiring.size <= _MOST_POINTS_TOGETHER
    for block in [Block(wiring.bundles)] if is_small else blocks_of(wiring):
        among, root = _inverse_root(objective, points, is_free, block)
        for start in range(0, len(nodes), step):
            values = stack.forward(channels[start : start + step], points)
            for node, unit in enumerate(np.eye(nodes.shape[1])):
                jacobian = stack.jacobian(values, points, np.tile(unit, (len(values[0]), 1)))
                used = np.flatnonzero(jacobian[:, among].any(axis=0))
                parts = jacobian[:, among[used]] @ root[used]
                variances[start : start + step, node] += np.einsum("ij,ij->i", parts, parts)
    outputs = RowOutputs(nodes, rows.targets, rows.weights, loss.scale.importance)
    curvatures = sum(root**2 for root in loss.per_row.curvature_roots(outputs))
    variances = np.minimum(variances, _MOST_LEVERAGE / (curvatures + 1e-300))
    steps = variances * loss.per_row.half_gradient(outputs) / (1 - variances * curvatures)
    return nodes + steps * (_DEEP_EXTRA if wiring.depth > 1 else 1)


def _inverse_root(
    objective: Objective, points: np.ndarray, is_free: np.ndarray, block: Block
) -> tuple[np.ndarray, np.ndarray]:
    """The block's free points, and R such that R·Rᵀ is the inverse of their Hessian."""
    quadratic = objective.regularised(objective.loss.quadratic_model(points, block), points, block)
    live = np.flatnonzero(is_free[block.points])
    among = block.points[live]
    if not len(among):
        return among, np.empty((0, 0))
    triangle = factor(restricted(quadratic.hessian, live), objective.point_units[among] * _DAMPING)
    return among, dtrtri(triangle)[0]
