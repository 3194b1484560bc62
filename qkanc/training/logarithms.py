"""Tells whether a target is fitted clearly better by its logarithm, as a power law is.

So is one that grows by a share each year, with its cycles in proportion.
"""

from typing import NamedTuple

import numpy as np

from qkanc.base.threads import serial_blas
from qkanc.curves import Polyline
from qkanc.curves.basis import basis_matrix
from qkanc.data import NumberSummary, Selection, Table
from qkanc.data.rows import take
from qkanc.network.network import Network
from qkanc.network.rows import channel_columns


class _Bar(NamedTuple):
    """What the logarithm must achieve."""

    least_ratio: float  # over a narrower range it is too nearly straight to matter
    most_noise: float  # with 0.1, its exponential falls short of the mean by 0.5%
    most_error: float  # as a share of the plain fit's, in the target's own units


# Within the rows, curves and hidden nodes can make up for the wrong scale. A forecast cannot.
_BAR, _BAR_WITH_TREND = _Bar(30, 0.1, 0.5), _Bar(2, 0.2, 0.9)
_FORECAST_SHARE = 0.25
_CYCLE_CURVES = {"day": Polyline(24), "week": Polyline(7), "year": Polyline(12)}
_ROWS, _MOST_FEATURES, _FEWEST_ROWS = 512, 128, 6


def suits_logarithm(network: Network, rows: Selection, summary: NumberSummary) -> bool:
    """Compare sums of simple curves for y and for log y on a few rows, each left out in turn.

    With a date, the logarithm must also forecast the last of them better.
    """
    dates = [e.name for e in network.inputs if e.kind == "date"]
    dates = [name for name in dates if name in network.extended_inputs]
    bar = _BAR_WITH_TREND if dates else _BAR
    if not 0 < bar.least_ratio * summary.low <= summary.high:
        return False
    table = next(rows.batches())
    table = take(table, np.linspace(0, table.rows - 1, min(table.rows, _ROWS)).astype(int))
    targets = np.asarray(table.columns[network.target.names[0]])
    targets, features = targets / targets.max(), _features(network, table)
    if features is None or not 0 < bar.least_ratio * targets.min() <= 1:
        return False
    both = np.column_stack([targets, np.log(targets)])
    with serial_blas:
        weights = _weights(features)
        left = np.maximum(1 - np.sum(weights * features, axis=1, keepdims=True), 1e-9)
        errors = (both - weights @ (features.T @ both)) / left
        if not (np.mean(errors[:, 1] ** 2) < bar.most_noise**2 and _is_less(errors, targets, bar)):
            return False
        if not dates or (features := _features(network, table, is_forecast=True)) is None:
            return True
        order = np.argsort(np.nan_to_num(np.asarray(table.columns[dates[0]])), kind="stable")
        past, later = np.split(order, [round((1 - _FORECAST_SHARE) * table.rows)])
        forecast = features[later] @ (_weights(features[past]).T @ both[past])
    return _is_less(both[later] - forecast, targets[later], bar)


def _weights(features: np.ndarray) -> np.ndarray:
    """Rows by features: what each target adds to the coefficients of least squares."""
    rows, count = features.shape
    return features @ np.linalg.inv(features.T @ features + 1e-9 * rows * np.eye(count))


def _is_less(errors: np.ndarray, targets: np.ndarray, bar: _Bar) -> bool:
    """Whether the errors of log y, in the second column, are enough below those of y."""
    with np.errstate(over="ignore"):
        logged = np.linalg.norm(targets * np.expm1(-errors[:, 1]))
    return bool(logged < bar.most_error * np.linalg.norm(errors[:, 0]))


def _features(network: Network, table: Table, is_forecast: bool = False) -> np.ndarray | None:
    """A constant, categories, cycles, and powers of each number on its scale. None if too many.

    In a forecast, a date's trend is a straight line.
    """
    inputs = [network.inputs[each.input] for each in network.channels]
    cycles = [_CYCLE_CURVES.get(each.scaling.kind) for each in network.channels]
    sizes = (c.size if c else len(e.categories) or 3 for c, e in zip(cycles, inputs, strict=True))
    if table.rows < _FEWEST_ROWS or 1 + sum(sizes) > min(_MOST_FEATURES, table.rows - 2):
        return None
    features = [np.ones((table.rows, 1))]
    columns = channel_columns(network, table)
    for channel, each, cycle, cells in zip(network.channels, inputs, cycles, columns, strict=True):
        if each.categories:
            features.append(cells[:, None] == np.arange(len(each.categories)))
            continue
        t = np.clip(channel.scaling.at(cells), 0, 1)
        powers = np.vander(2 * t - 1, 4)[:, 2 * (is_forecast and each.kind == "date") : 3]
        features.append(basis_matrix(cycle, t) if cycle else powers)
    return np.hstack(features)
