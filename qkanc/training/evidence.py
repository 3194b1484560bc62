"""`auto` weights, chosen to make the training rows most probable (MacKay's evidence rule)."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dpotri

from qkanc.network.wiring import Wiring
from qkanc.training.blocks import Block
from qkanc.training.linear_algebra import factor, restricted
from qkanc.training.loss import Local
from qkanc.training.objective import Objective
from qkanc.training.regularisers import regulariser_of

FIRST_WEIGHT = 1e-5
_WEIGHT_RANGE = 1e-13, 1e3
_MOST_CHANGE = 4.0
# A source's own weight is drawn to its layer's, as if by this many well-determined points.
POOLING = 2.0


def sources_of(wiring: Wiring) -> np.ndarray:
    """For each edge its group: one for each input, and one for each later layer."""
    channels = wiring.widths[0]
    return np.array([channels + e.layer - 1 if e.layer else e.source for e in wiring.edges])


class Evidence:
    """Remembers how well each curve is determined, since a block shows only some of them."""

    def __init__(self, wiring: Wiring, kinds: Collection[str], in_use: np.ndarray) -> None:
        self._wiring, self._in_use = wiring, in_use
        self._groups = sources_of(wiring)
        self._layers = np.array([edge.layer for edge in wiring.edges])
        self._determined = {kind: np.zeros(len(wiring.edges)) for kind in kinds}
        self._freedom = np.zeros(wiring.size)
        self.change = np.inf

    @property
    def freedom(self) -> float:
        """The effective number of control points."""
        return float(self._freedom.sum())

    def observe(self, objective: Objective, local: Local, block: Block, damping: float) -> None:
        """Take in the objective's curvature by the control points."""
        wiring = self._wiring
        live = np.flatnonzero(self._in_use[wiring.edge_of_point[block.points]])
        if not len(live):
            return
        among = block.points[live]
        hessian = (
            local.hessian if len(live) == len(block.points) else restricted(local.hessian, live)
        )
        ridge = objective.point_units[among] * damping
        covariance = dpotri(factor(hessian, ridge).T, lower=True, overwrite_c=True)[0].T
        self._freedom[among] = 1 - covariance.diagonal() * ridge
        sizes = np.bincount(wiring.edge_of_point)
        for kind, weights in objective.weights.items():
            regulariser = regulariser_of(kind, wiring)
            edges, traces = regulariser.traces(covariance, among)
            held = np.zeros(len(weights))
            held[edges] = traces * (weights * objective.units)[edges]
            self._freedom[among] -= (held / sizes)[wiring.edge_of_point[among]]
            if kind in self._determined:
                self._determined[kind][edges] = np.maximum(regulariser.ranks - held, 0)[edges]

    def reweigh(self, objective: Objective, points: np.ndarray, loss: float) -> Objective:
        """Weights under which each group's term is as large as its determined points predict."""
        noise = objective.loss.noise(max(loss, 1e-15 * objective.loss.variance), self.freedom)
        weights, self.change = dict(objective.weights), 0.0
        for kind, determined in self._determined.items():
            sizes = regulariser_of(kind, self._wiring).by_edge(points) * objective.units / noise

            def pooled(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
                return np.bincount(groups, values * self._in_use)[groups]

            common = (pooled(sizes, self._layers) + 1e-12) / (
                pooled(determined, self._layers) + 1e-9
            )
            own = (pooled(determined, self._groups) + POOLING) / (
                pooled(sizes, self._groups) + POOLING * common
            )
            old = weights[kind]
            weights[kind] = np.clip(
                np.clip(own, old / _MOST_CHANGE, old * _MOST_CHANGE), *_WEIGHT_RANGE
            )
            self.change = max(self.change, float(np.abs(np.log(weights[kind] / old)).max()))
        return replace(objective, weights=weights)
