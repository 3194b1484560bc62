"""Tells whether a target is fitted clearly better by its logarithm, as a power law is."""

import numpy as np

from qkanc.base.threads import serial_blas
from qkanc.curves.expression import evaluate, numpy_operations, variable
from qkanc.data import NumberSummary, Selection, Table
from qkanc.data.rows import take
from qkanc.network.network import Network
from qkanc.network.rows import channel_columns

# Over a narrower range a logarithm is too nearly straight to matter.
_LEAST_RATIO = 30
# With more noise in the logarithm, its exponential would fall short of the mean by over 0.5%.
_MOST_NOISE = 0.1
# The share of the plain fit's error that the logarithm may leave, in the target's own units.
_MOST_ERROR = 0.5
_CELL = variable()
_ROWS, _MOST_FEATURES, _FEWEST_ROWS = 512, 128, 6


def suits_logarithm(network: Network, rows: Selection, summary: NumberSummary) -> bool:
    """Compare sums of cubics for y and for log y on a few rows, each left out in turn."""
    if not 0 < _LEAST_RATIO * summary.low <= summary.high:
        return False
    table = next(rows.batches())
    table = take(table, np.linspace(0, table.rows - 1, min(table.rows, _ROWS)).astype(int))
    targets = np.asarray(table.columns[network.target.names[0]])
    targets, features = targets / targets.max(), _features(network, table)
    if features is None or not 0 < _LEAST_RATIO * targets.min() <= 1:
        return False
    both = np.column_stack([targets, np.log(targets)])
    with serial_blas:
        gram = features.T @ features + 1e-9 * table.rows * np.eye(features.shape[1])
        weights = features @ np.linalg.inv(gram)
        left = np.maximum(1 - np.sum(weights * features, axis=1, keepdims=True), 1e-9)
        plain, logged = ((both - weights @ (features.T @ both)) / left).T
    if not np.mean(logged**2) < _MOST_NOISE**2:
        return False
    norm = np.linalg.norm
    return bool(norm(targets * np.expm1(-logged)) < _MOST_ERROR * norm(plain))


def _features(network: Network, table: Table) -> np.ndarray | None:
    """A constant, categories, and powers of each number on its scale. None if they are too many."""
    inputs = [network.inputs[each.input] for each in network.channels]
    count = 1 + sum(len(each.categories) or 3 for each in inputs)
    if table.rows < _FEWEST_ROWS or count > min(_MOST_FEATURES, table.rows - 2):
        return None
    features = [np.ones((table.rows, 1))]
    columns = channel_columns(network, table)
    for channel, each, cells in zip(network.channels, inputs, columns, strict=True):
        if each.categories:
            features.append(cells[:, None] == np.arange(len(each.categories)))
            continue
        (scaled,) = evaluate(
            [channel.scaling.expression(_CELL)], {_CELL: cells}, numpy_operations()
        )
        centred = 2 * np.clip(scaled + np.zeros(table.rows), 0, 1) - 1
        features.append(np.vander(centred, 4)[:, :3])
    return np.hstack(features)
