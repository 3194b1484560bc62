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

FIRST_WEIGHT = 1e-4
# From a high weight the evidence can settle on straight lines and call all else noise. One layer
# is fitted outright at each weight, so it can afford to come from the other side.
FIRST_WEIGHT_IF_LINEAR = 1e-7
_WEIGHT_RANGE = 1e-13, 1e3
# A deep fit is still on its way when it is weighed, so it follows the evidence slowly.
_MOST_CHANGE, _MOST_CHANGE_IF_LINEAR = 4.0, 100.0
# An input's own weight is drawn to its layer's, as if by this many determined points an edge.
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
        self._pooling = POOLING * np.bincount(self._groups)[self._groups]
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
        rows, is_deep = objective.loss.rows, self._wiring.depth > 1
        noise = objective.loss.noise(max(loss, 1e-15 * objective.loss.variance), self.freedom)
        # As generalised cross-validation does, distrust a fit that uses up most of the rows.
        noise /= max(1 - self.freedom / (rows * self._wiring.widths[-1]), 0.1)
        most = _MOST_CHANGE if is_deep else _MOST_CHANGE_IF_LINEAR
        weights, self.change = dict(objective.weights), 0.0
        for kind, determined in self._determined.items():
            sizes = regulariser_of(kind, self._wiring).by_edge(points) * objective.units / noise
            common = (self._sum(sizes, self._layers) + 1e-12) / (
                self._sum(determined, self._layers) + 1e-9
            )
            own = (self._sum(determined, self._groups) + self._pooling) / (
                self._sum(sizes, self._groups) + self._pooling * common
            )
            old = weights[kind]
            new = np.minimum(np.maximum(own, old / most), old * most)
            weights[kind] = np.minimum(np.maximum(new, _WEIGHT_RANGE[0]), _WEIGHT_RANGE[1])
            # A weight that already flattens its curves may grow on without changing anything.
            matters = np.minimum(self._sum(determined, self._groups), 1)
            self.change = max(
                self.change, float(np.abs(matters * np.log(weights[kind] / old)).max())
            )
        return replace(objective, weights=weights)

    def _sum(self, values: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """For each edge, the total over the edges in use of its group."""
        return np.bincount(groups, values * self._in_use)[groups]
