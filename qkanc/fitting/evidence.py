"""`auto` weights, chosen to make the training rows most probable (MacKay's evidence rule)."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dtrtri, strtri

from qkanc.fitting import tuning
from qkanc.fitting.linear_algebra import factor, restricted
from qkanc.network.lattice import Lattice
from qkanc.network.wiring import Wiring
from qkanc.objective.blocks import Block
from qkanc.objective.mean_loss import MeanLoss, QuadraticModel
from qkanc.objective.objective import Objective
from qkanc.objective.regularisers import is_jagged, prior_shares, regulariser_of

# Just enough for the Hessian to be inverted.
_DAMPING = 1e-9


def first_weight(wiring: Wiring, loss: MeanLoss) -> float:
    """The initial value of an `auto` weight.

    From a high weight the evidence rule can settle on straight lines, and call all else noise. From
    a low one the fit can interpolate the rows, if they are few beside the inputs, and see no noise.
    """
    if wiring.depth > 1:
        return 1e-5 * loss.weight
    is_crowded = loss.rows < tuning.FEWEST_ROWS_AN_INPUT * wiring.widths[0]
    return (1e-4 if is_crowded else 1e-7) * loss.weight


def bearable_weights(
    objective: Objective, coordinates: np.ndarray, lattice: Lattice, tuned: Collection[str]
) -> Objective | None:
    """The objective with `auto` weights capped where few levels need that; None if nowhere.

    Few levels cannot draw a straight line, so under the weight that suits one they would be flat.
    A weight stands if the roughness of the rounding errors would cost no more than the noise does.
    """
    wiring, loss = objective.wiring, objective.loss
    if not tuned or not (is_coarse := (lattice.top > 0) & (lattice.top < tuning.FINE_LEVELS)).any():
        return None
    points, firsts = wiring.to_points(coordinates), [own[0] for own in wiring.points]
    low, high = wiring.extents(points)
    steps = np.where(
        lattice.is_open[firsts],
        (high - low) / np.maximum(lattice.top[firsts], 1),
        lattice.step[firsts],
    )
    unseen = loss.noise(points, loss.value(points), 0) / (objective.units * steps**2 / 12 + 1e-300)
    least = tuning.BEARABLE_LIKELIHOOD if loss.per_row.gives_probabilities else tuning.BEARABLE
    room = np.where(is_coarse[firsts], np.maximum(unseen, least * loss.weight), np.inf)
    weights = dict(objective.weights)
    for kind in tuned:
        traces = np.array([np.square(root).sum() for root in regulariser_of(kind, wiring).roots])
        weights[kind] = np.where(
            weights[kind] * traces > room, room / np.maximum(traces, 1e-9), weights[kind]
        )
    is_same = all((weights[kind] == objective.weights[kind]).all() for kind in tuned)
    return None if is_same else replace(objective, weights=weights)


def groups_of(wiring: Wiring) -> tuple[np.ndarray, np.ndarray]:
    """For each edge, the group that shares its weight, and the pool that the weight shrinks to.

    A group is a later layer, or one input's smooth curves, or its jagged ones. A pool is a layer,
    with the jagged curves as one of their own.
    """
    layers, sources, _ = wiring.ends
    jagged = [is_jagged(run.first, wiring.depth) for run in wiring.runs]
    is_smooth = ~np.repeat(jagged, [run.points.shape[1] for run in wiring.runs])
    layers, sources = (layers + 1) * is_smooth, sources * (layers == 0)
    return layers * wiring.widths[0] + sources, layers


class Evidence:
    """The state of the evidence rule: how many of each curve's points the rows determine.

    It is kept between steps, since one block's Hessian covers only some of the curves.
    """

    def __init__(self, wiring: Wiring, kinds: Collection[str], in_use: np.ndarray) -> None:
        self._wiring, self._in_use = wiring, in_use
        self._groups, self._layers = groups_of(wiring)
        pooling = tuning.POOLING * min(tuning.FEW_INPUTS / wiring.widths[0], 1) ** 2
        self._pooling = pooling * np.bincount(self._groups)[self._groups]
        self._is_later = np.array([edge.layer > 0 for edge in wiring.edges])
        self._determined = {kind: np.zeros(len(wiring.edges)) for kind in kinds}
        self._held = {kind: np.zeros(len(wiring.edges)) for kind in kinds}
        self._freedom = np.zeros(wiring.size)
        self._local_noise: dict[Block, float] = {}
        self.change = np.inf

    @property
    def freedom(self) -> float:
        """The effective number of control points."""
        return float(self._freedom.sum())

    def observe(
        self, objective: Objective, points: np.ndarray, quadratic: QuadraticModel, block: Block
    ) -> None:
        """Update the degrees of freedom of a block's curves from the objective's Hessian."""
        wiring = self._wiring
        live = np.flatnonzero(self._in_use[wiring.edge_of_point[block.points]])
        if not len(live):
            return
        among = block.points[live]
        hessian = (
            quadratic.hessian
            if len(live) == len(block.points)
            else restricted(quadratic.hessian, live)
        )
        units = objective.point_units[among]
        # Without units, and damped, the factor is conditioned well enough for single precision.
        real, invert = (np.float32, strtri) if wiring.depth > 1 else (np.float64, dtrtri)
        triangle = np.empty(hessian.shape, real)
        np.multiply(factor(hessian, units * _DAMPING), units**-0.5, out=triangle, casting="unsafe")
        spread = invert(triangle.T, lower=True, overwrite_c=True)[0].T
        owners = wiring.edge_of_point[among]
        self._freedom[among] = 1 - np.einsum("ij,ij->i", spread, spread) * _DAMPING
        shares = prior_shares(wiring, objective.weights)
        for kind, weights in objective.weights.items():
            held = (
                regulariser_of(kind, wiring).traces(spread, among) * weights / objective.loss.weight
            )
            self._freedom[among] -= held[owners] / np.bincount(owners)[owners]
            if kind in self._determined:
                self._held[kind][owners] = held[owners]
                self._determined[kind][owners] = np.maximum(shares[kind] - held, 0)[owners]
        if wiring.depth > 1 and (residuals := objective.loss.largest_residuals(points, block)):
            # A deep fit can bend towards single rows, so each error counts by its leverage.
            jacobian = (residuals.jacobian[:, live] * units**-0.5).astype(real)
            leverages = np.minimum(np.square(jacobian @ spread).sum(axis=1), 1)
            excess = leverages @ (residuals.squares - residuals.rest)
            self._local_noise[block] = residuals.rest + excess / max(self._freedom[among].sum(), 1)

    def reweigh(self, objective: Objective, points: np.ndarray, loss: float) -> Objective:
        """The objective with MacKay's update of the `auto` weights.

        Under a new weight, a group's term equals the noise times its well-determined points.
        """
        rows, is_deep = objective.loss.rows, self._wiring.depth > 1
        least = 1e-15 * objective.loss.variance * objective.loss.weight
        noise = objective.loss.noise(points, max(loss, least), self.freedom)
        # As generalised cross-validation does, distrust a fit that uses up most of the rows.
        noise /= max(1 - self.freedom / (rows * self._wiring.widths[-1]), 0.1)
        noise *= tuning.DEEP_NOISE_EXTRA if is_deep else 1
        noise *= max(sum(self._local_noise.values()) / max(len(self._local_noise), 1), 1)
        most = tuning.MOST_CHANGE if is_deep else tuning.MOST_CHANGE_IF_LINEAR
        low, high = (end * objective.loss.weight for end in tuning.WEIGHT_RANGE)
        weights, self.change = dict(objective.weights), 0.0
        for kind, determined in self._determined.items():
            sizes = regulariser_of(kind, self._wiring).by_edge(points) * objective.units / noise
            common = (self._sum(sizes, self._layers) + 1e-12) / (
                self._sum(determined, self._layers) + 1e-9
            )
            own = (self._sum(determined, self._groups) + self._pooling) / (
                self._sum(sizes, self._groups) + self._pooling * common
            )
            if is_deep:
                own *= self._against_shrinking(determined)
            old = weights[kind]
            new = np.minimum(np.maximum(own, old / most), old * most)
            weights[kind] = np.minimum(np.maximum(new, low), high)
            # A weight that already flattens its curves may grow on without changing anything.
            matters = np.minimum(self._sum(determined, self._groups), 1)
            if not is_deep:  # nor does a weight matter that barely constrains, as with many rows
                held = self._sum(self._held[kind], self._groups)
                matters = np.minimum(matters, np.abs(held) * np.maximum(own / old, 1))
            self.change = max(
                self.change, float(np.abs(matters * np.log(weights[kind] / old)).max())
            )
        return replace(objective, weights=weights)

    def _against_shrinking(self, determined: np.ndarray) -> np.ndarray:
        """For each edge, a factor for its weight that stops the hidden nodes' range from shrinking.

        Narrowing a node makes the many curves into it cheaper, and the few out of it dearer. Under
        the evidence rule alone, it would shrink without end, and the weight of those few would fade
        away.
        """
        first = float(determined @ (self._in_use & ~self._is_later))
        extra = tuning.LATER_SHARE * first / (self._sum(determined, self._groups) + 1)
        return np.where(self._is_later, np.maximum(extra, 1), 1)

    def _sum(self, values: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """For each edge, the total over the edges in use of its group."""
        return np.bincount(groups, values * self._in_use)[groups]
