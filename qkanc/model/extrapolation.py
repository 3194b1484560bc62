"""How far off a model may be where no held-out error tells: outside its domains and categories.

The guess is how far off its way of going on would be inside, over the same distance.
"""

import numpy as np

from qkanc.data import Table
from qkanc.kernels.scaler import Scaler
from qkanc.kernels.stack import stack_of
from qkanc.model.fitted import Fitted
from qkanc.network.network import Input
from qkanc.network.rows import EMPTY, category_codes

# How far inside a number's domain the model is probed, as shares of a row's distance outside.
_PROBES = 0.25, 0.5, 1.0
# A level wanders, so its last stretch may be flat by chance. It is probed across the domain, at
# these shares of the way, and the nearer stretches weigh more.
_ORIGINS = np.linspace(0, 1, 6)
_ORIGIN_WEIGHTS = 0.1**_ORIGINS
# A day that is held out has its neighbours in the fit, and one that is forecast has none.
_FORECAST_ERRORS = 1.25
# The ranks of the values that are tried in a cell which the model has no value for.
_RANKS = (np.arange(16) + 0.5) / 16


def doubts_of(
    fitted: Fitted, scaler: Scaler, columns: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The nodes' standard errors, and for each row a factor for the held-out errors."""
    rows = len(columns[0])
    doubts, factors = np.zeros((rows, fitted.network.target.width)), np.ones(rows)
    numbers = _Outside(fitted, scaler, columns, "number", longest=1.0)
    dates = _Outside(fitted, scaler, columns, "date", longest=0.5)
    if len(numbers.rows):
        doubts[numbers.rows] = numbers.worst_bend()
    if len(dates.rows):
        doubts[dates.rows] = np.hypot(doubts[dates.rows], dates.usual_wandering())
        factors[dates.rows] = _FORECAST_ERRORS
    return doubts, factors


def spread_over_gaps(fitted: Fitted, table: Table, channels: np.ndarray) -> np.ndarray:
    """The nodes' deviations, if cells that are taken as usual could hold any training value."""
    network = fitted.network
    gaps = np.array([_gaps(each, table) for each in network.inputs])
    spreads = np.zeros((table.rows, network.target.width))
    if not len(rows := np.flatnonzero(gaps.any(axis=0))):
        return spreads
    tried, random = np.empty((len(_RANKS), len(channels))), np.random.default_rng(0)
    for at, each in enumerate(network.channels):
        ranks, shares = random.permutation(_RANKS), network.inputs[each.input].shares
        tried[:, at] = np.searchsorted(np.cumsum(shares), ranks) if shares else ranks
    is_gap, own = gaps[[each.input for each in network.channels]][:, rows].T, channels.T[rows]
    forward = stack_of(network.wiring).forward
    nodes = [forward(np.where(is_gap, each, own), fitted.points)[-1] for each in tried]
    spreads[rows] = np.std(nodes, axis=0)
    return spreads


def _gaps(column: Input, table: Table) -> np.ndarray:
    """The rows with a category that the model has not learnt, or an empty cell that it has not."""
    cells = table.columns[column.name]
    if not column.categories:
        return np.isnan(np.asarray(cells)) & (not column.has_empty)
    if not column.shares:  # a model of format 1 takes the commonest
        return np.zeros(table.rows, bool)
    codes = category_codes(cells, column.categories)
    codes = np.where((codes == EMPTY) & column.has_empty, len(column.categories), codes)
    return (codes < 0) | (np.array(column.shares)[np.maximum(codes, 0)] == 0)


class _Outside:
    """The `rows` in which an input of one kind is outside its domain.

    A probe spans at most a share `longest` of a domain, and what it finds is scaled up.
    """

    def __init__(
        self, fitted: Fitted, scaler: Scaler, columns: list[np.ndarray], kind: str, longest: float
    ) -> None:
        self._fitted, self._scaler, network = fitted, scaler, fitted.network
        self._bounded = {
            at: column
            for at, each in enumerate(network.channels)
            if (column := network.inputs[each.input]).kind == kind
            if not (each.marks_empty or each.scaling.is_cycle) and column.high > column.low
        }
        reach = np.zeros(len(columns[0]))
        for at, column in self._bounded.items():
            beyond = np.maximum(column.low - columns[at], columns[at] - column.high)
            np.fmax(reach, beyond / (column.high - column.low), out=reach)
        self.rows = np.flatnonzero(reach)
        self._columns = [each[self.rows] for each in columns]
        self._times = np.maximum(reach[self.rows] / longest, 1)

    def worst_bend(self) -> np.ndarray:
        """At the end of the domain. For a clamped input it is the output's change."""
        twice = 2 * self._nodes(0)
        bends = [np.abs(self._nodes(e) + self._nodes(-e) - twice) / e for e in _PROBES]
        return np.max(bends, axis=0) * self._times[:, None]

    def usual_wandering(self) -> np.ndarray:
        """The root mean square of how far the trend's changes inside differ from its forecast."""
        inside = [self._nodes(0, origin) for origin in _ORIGINS]
        forecast = self._nodes(1) - inside[0]
        misses = [
            (nodes - self._nodes(-1, origin) - forecast) * weight**0.5
            for nodes, origin, weight in zip(inside, _ORIGINS, _ORIGIN_WEIGHTS, strict=True)
        ]
        return np.hypot.reduce(misses) * self._times[:, None] / _ORIGIN_WEIGHTS.sum() ** 0.5

    def _nodes(self, share: float, origin: float = 0.0) -> np.ndarray:
        """At a share of each row's probe outwards, from an origin between the two ends."""
        moved = list(self._columns)
        for at, column in self._bounded.items():
            edge = np.clip(moved[at], column.low, column.high)
            probe = (moved[at] - edge) / self._times
            room = np.sign(probe) * (column.high - column.low) - probe
            moved[at] = edge - origin * room + share * probe
        channels = self._scaler.bind(moved).scale_all()
        return stack_of(self._fitted.network.wiring).forward(channels.T, self._fitted.points)[-1]
