"""The loss of an approximate update: new rows, beside made-up ones that stand in for the old.

The made-up rows are labelled by the fit so far, so they give the old rows' curvature and no slope.
The old rows' slope is known too: at that fit it balanced the regularisers'.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from qkanc.losses import Loss, RowOutputs
from qkanc.network.network import Network
from qkanc.objective.blocks import Block
from qkanc.objective.mean_loss import NOISE_ROWS, Residuals, TargetScale
from qkanc.objective.objective import Objective
from qkanc.objective.row_loss import RowLoss
from qkanc.objective.rows import Rows

_FEWEST_TELLING_ROWS = 100


@dataclass(frozen=True, eq=False)
class Anchor:
    """The fit so far: its control points, its loss, and the weights that it had.

    Its rows now have this `share` of the weight. With the new ones there are `rows`, where there
    were `old_rows`. With no share, it is forgotten, and the fit begins anew.
    """

    points: np.ndarray
    loss: float
    weights: Mapping[str, np.ndarray]
    share: float
    old_rows: float
    rows: float
    undecayed_rows: float


class RehearsalLoss(RowLoss):
    """`is_made_up` marks the stand-ins for the old ones. `slope` is half their gradient."""

    is_merge = False  # then the other rows are made up too

    def __init__(
        self,
        network: Network,
        sets: Sequence[tuple[float, Rows]],
        per_row: Loss,
        scale: TargetScale,
        is_made_up: np.ndarray,
        anchor: Anchor,
        constant: float,
    ) -> None:
        super().__init__(network, sets, per_row, scale)
        self.is_made_up, self.anchor = is_made_up, anchor
        self.rows = max(round(anchor.rows), 1) if anchor.share else self.rows
        self.slope, self.constant = np.zeros(len(anchor.points)), constant

    @property
    def effective_rows(self) -> float:
        return self.rows if self.anchor.share else super().effective_rows

    @property
    def shows_noise(self) -> bool:
        """Whether `noise` can be told. Some losses need real rows, and a merge has none."""
        real = 0 if self.is_merge else int(np.sum(~self.is_made_up))
        return real >= _FEWEST_TELLING_ROWS or not self.per_row.measures_noise

    def errors(self, points: np.ndarray) -> RowOutputs:
        real = np.flatnonzero(~self.is_made_up)
        if not len(real) or len(self.is_made_up) != len(self._rows.weights):  # a subsample
            return super().errors(points)
        some = real[:: len(real) // NOISE_ROWS + 1]
        return self._with_targets(self._nodes(points, some), some)

    def tilted(self, objective: Objective) -> Objective:
        """The objective on this loss, with as much of the old rows' slope as its weights can hold.

        More would push a curve without end wherever no made-up row holds it.
        """
        weights = {
            kind: np.minimum(own * self.anchor.share, objective.weights[kind])
            for kind, own in self.anchor.weights.items()
            if kind in objective.weights
        }
        loss = copy(self)
        loss.slope, loss._subsamples = (
            -replace(objective, weights=weights).pull(self.anchor.points),
            {},
        )
        return replace(objective, loss=loss)

    def _tilt(self, points: np.ndarray) -> float:
        return self.constant + 2 * float(self.slope @ (points - self.anchor.points))

    def value(self, points: np.ndarray) -> float:
        return super().value(points) + self._tilt(points)

    def largest_residuals(self, points: np.ndarray, block: Block) -> Residuals | None:
        """Made-up rows have none, and would make the others' seem large."""
        return None if self.anchor.share else super().largest_residuals(points, block)

    def _pass(
        self, points: np.ndarray, block: Block | None
    ) -> tuple[float, np.ndarray, np.ndarray]:
        value, gradient, matrix = super()._pass(points, block)
        return value + self._tilt(points), gradient + self.slope, matrix
