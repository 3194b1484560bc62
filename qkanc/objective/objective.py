"""What training minimises, as a function of a network's coordinates."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from qkanc.network.wiring import Wiring
from qkanc.objective.blocks import Block
from qkanc.objective.mean_loss import MeanLoss, QuadraticModel
from qkanc.objective.regularisers import regulariser_of

_AMPLE_ROWS, _AMPLE_CELLS = 1 << 19, 1 << 23


@dataclass(frozen=True, eq=False)
class Objective:
    """The loss plus the regularisers. `weights` holds, for each kind, one weight for each edge.

    The `edges` term is the same for all models on one lattice, so it enters as `constant`.
    """

    wiring: Wiring
    loss: MeanLoss
    weights: Mapping[str, np.ndarray] = field(default_factory=dict)
    constant: float = 0.0

    @cached_property
    def units(self) -> np.ndarray:
        """For each edge, what a squared control point is worth in the loss's units.

        The last layer's points are in the target's units already; hidden ones have none.
        """
        scale = self.loss.scale
        return self._by_edge(scale.worth / len(scale.means), self.loss.variance)

    @cached_property
    def spreads(self) -> np.ndarray:
        """For each edge, roughly the standard deviation of the node that it feeds."""
        return self._by_edge(np.sqrt(self.loss.scale.variances), 1.0)

    def _by_edge(self, into_outputs: np.ndarray, hidden: float) -> np.ndarray:
        layers, _, targets = self.wiring.ends
        is_last = layers == self.wiring.depth - 1
        return np.where(is_last, into_outputs[targets * is_last], hidden)

    @cached_property
    def point_units(self) -> np.ndarray:
        """For each point, the unit of curvature, by which the damping is multiplied."""
        return self.units[self.wiring.edge_of_point] * self.loss.weight

    @property
    def is_quadratic(self) -> bool:
        """Whether its quadratic model is the whole truth."""
        return self.wiring.depth == 1 and self.loss.per_row.is_squared_error

    @property
    def is_plain(self) -> bool:
        """Whether it is a generalised linear model's: one layer, no regulariser, no exact BQM."""
        return self.wiring.depth == 1 and not (self.is_quadratic or self.weights)

    @property
    def ample_rows(self) -> int:
        """A subsample size that fits in memory, and beyond which more rows add little."""
        return max(min(_AMPLE_ROWS, _AMPLE_CELLS // self.wiring.widths[0]), 30 * self.wiring.size)

    @np.errstate(over="ignore", invalid="ignore")
    def regularisation(self, points: np.ndarray) -> float:
        return self.constant + sum(
            float(regulariser_of(kind, self.wiring).by_edge(points) @ (weights * self.units))
            for kind, weights in self.weights.items()
        )

    def pull(self, points: np.ndarray) -> np.ndarray:
        """Half the gradient of the regularisers."""
        gradient = np.zeros(len(points))
        for kind, weights in self.weights.items():
            regulariser_of(kind, self.wiring).add_gradient(gradient, points, weights * self.units)
        return gradient

    def value(self, coordinates: np.ndarray) -> float:
        points = self.wiring.to_points(coordinates)
        value = self.loss.value(points) + self.regularisation(points)
        return value if value < np.inf else np.inf

    def quadratic_model(self, coordinates: np.ndarray, block: Block) -> QuadraticModel:
        points = self.wiring.to_points(coordinates)
        quadratic = self.regularised(self.loss.quadratic_model(points, block), points, block)
        return self.by_coordinates(quadratic, block)

    def regularised(
        self, quadratic: QuadraticModel, points: np.ndarray, block: Block
    ) -> QuadraticModel:
        """Add the regularisers to the loss's quadratic model, changing its arrays in place."""
        for kind, weights in self.weights.items():
            regulariser_of(kind, self.wiring).add_to(
                quadratic.gradient, quadratic.hessian, points, weights * self.units, block.points
            )
        return QuadraticModel(
            quadratic.value + self.regularisation(points), quadratic.gradient, quadratic.hessian
        )

    def by_coordinates(self, quadratic: QuadraticModel, block: Block) -> QuadraticModel:
        for derivatives in (quadratic.gradient, quadratic.hessian):
            self.wiring.by_coordinates(derivatives, block.points)
        return quadratic

    def roots(self) -> list[np.ndarray] | None:
        """For each edge, a matrix R such that its regularisers are |R·points|²; None if none."""
        kinds = [
            (regulariser_of(kind, self.wiring).roots, np.sqrt(weights * self.units))
            for kind, weights in self.weights.items()
        ]
        edges = range(len(self.wiring.edges) if kinds else 0)
        return [np.vstack([roots[e] * scale[e] for roots, scale in kinds]) for e in edges] or None
