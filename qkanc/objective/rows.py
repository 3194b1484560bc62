"""Rows in memory, scaled for a network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qkanc.data import Table
from qkanc.kernels.scaler import Scaler
from qkanc.network.network import Network
from qkanc.network.rows import channel_columns, exposure_column, row_weights, target_columns
from qkanc.statistics.copies import firsts_among

_USUAL_DEVIATIONS = 3


@dataclass(frozen=True, eq=False)
class Rows:
    """Scaled channels (channels by rows), targets (rows by outputs), and weights.

    Any `exposures` are part of the targets and the weights already. Only intervals need them apart.
    """

    channels: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    exposures: np.ndarray | None = None

    @property
    def weight(self) -> float:
        return float(self.weights.sum())

    @property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Each target's mean and variance."""
        means = np.average(self.targets, axis=0, weights=self.weights)
        return means, np.average((self.targets - means) ** 2, axis=0, weights=self.weights)

    @property
    def kurtosis(self) -> float:
        """The largest of the targets'. A normal distribution's is 3."""
        means, variances = self.moments
        squares = (self.targets - means) ** 2 / np.where(variances > 0, variances, np.inf)
        return float(np.average(squares**2, axis=0, weights=self.weights).max())

    @staticmethod
    def joined(parts: "Sequence[Rows]") -> "Rows":
        exposures = [each.exposures for each in parts if each.exposures is not None]
        return Rows(
            np.hstack([each.channels for each in parts]) if parts[1:] else parts[0].channels,
            np.concatenate([each.targets for each in parts]),
            np.concatenate([each.weights for each in parts]),
            np.concatenate(exposures) if len(exposures) == len(parts) else None,
        )

    def at(self, places: np.ndarray) -> "Rows":
        return Rows(
            self.channels.take(places, 1),
            self.targets[places],
            self.weights[places],
            None if self.exposures is None else self.exposures[places],
        )

    def weighing(self, total: float) -> "Rows":
        """The same rows, with weights that add up to `total`."""
        return replace(self, weights=self.weights * (total / self.weight))

    def merged(self, places: np.ndarray) -> "Rows":
        """The same loss in fewer rows: each gives its weight to the equal one at its place."""
        kept = firsts_among(places)
        return replace(self.at(kept), weights=np.bincount(places, self.weights)[kept])

    def drawn(self, spacing: float, moments: tuple[np.ndarray, np.ndarray], seed: int) -> "Rows":
        """A stratified subsample: one row for each `spacing` of weight, reweighted to be unbiased.

        Drawing by weight loses the least. Rows whose targets are far from the mean in `moments`, as
        those of a rare class are, are drawn more often.
        """
        means, variances = moments
        distances = (self.targets - means) ** 2 / np.where(variances > 0, variances, np.inf)
        boosts = np.maximum(distances.mean(axis=1) / _USUAL_DEVIATIONS**2, 1)
        running = np.cumsum(self.weights * boosts)
        count = int(running[-1] / spacing) + 1
        marks = (np.arange(count) + np.random.default_rng(seed).random(count)) * spacing
        places = np.searchsorted(running, marks[marks < running[-1]], "right")
        chosen, times = np.unique(places, return_counts=True)
        weights = times * spacing / boosts[chosen]
        return replace(self.at(chosen), weights=weights)


def rows_of(network: Network, table: Table, weight: str | None) -> Rows:
    scaler = Scaler([channel.scaling for channel in network.channels])
    return Rows(
        scaler.bind(channel_columns(network, table)).scale_all(),
        np.column_stack(target_columns(network.target, table)),
        row_weights(network.target, weight, table),
        exposure_column(name, table) if (name := network.target.exposure) else None,
    )
