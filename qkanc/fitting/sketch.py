"""A small network on a sample of rows, in dense arrays, whose curves can change their form.

A budget tries thousands of forms, and a kernel for each wiring would take far longer to compile
than to run. Each node has a height of its own, so that any curve can be switched off.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from scipy.linalg import block_diag

from qkanc.curves import Categories, Curve
from qkanc.curves.basis import basis_matrix
from qkanc.fitting import tuning
from qkanc.fitting.linear_algebra import factor, solve
from qkanc.losses import Loss, RowOutputs
from qkanc.network.menus import Form, Menus
from qkanc.objective.mean_loss import TargetScale
from qkanc.objective.rows import Rows

_CACHED_CELLS, _NUDGE = 1 << 21, 1e-4
# How far a curve is expected to rise: into a hidden node, and in deviations of an output.
_HIDDEN_RISE, _OUTPUT_RISE = 0.2, 2.0
# Rounding costs this share of what it would if no other point made up for it.
UNCOMPENSATED = 0.5
# A deep network has more ways to make up for it, and this share of that is left.
_DEEP_UNCOMPENSATED = 0.4
# A class's errors have next to no curvature where the model is sure, and a step there is wild.
_LEAST_CURVATURE = 0.05


@cache
def slope_form(curve: Curve) -> np.ndarray:
    """The quadratic form of the mean squared slope, or of a class's spread."""
    if isinstance(curve, Categories):
        return 4 * spread_form(curve) + 1e-6 * np.eye(curve.size)
    slopes = np.diff(basis_matrix(curve, np.linspace(0, 1, 4 * curve.size + 1)), axis=0)
    return slopes.T @ slopes * len(slopes) + 1e-6 * np.eye(curve.size)


@cache
def spread_form(curve: Curve) -> np.ndarray:
    """The quadratic form of the points' squared distances from a flat curve's."""
    flat = np.array(curve.constant)
    return np.eye(curve.size) - np.outer(flat, flat) / max(flat @ flat, 1)


def rounding_share(points: int, levels: np.ndarray | int) -> np.ndarray:
    """The share of its points' variance that a curve loses to rounding.

    A range fits two points exactly. If it is learnt, the search for its step gains more besides.
    """
    if points <= 2:
        return np.zeros(np.shape(levels))
    levels = np.asarray(levels, float)
    is_learnt = levels <= tuning.FINE_LEVELS
    return UNCOMPENSATED * 1.5 * levels ** np.where(is_learnt, -2 * (points - 1) / (points - 2), -2)


@dataclass(frozen=True, eq=False)
class Linearisation:
    """The loss near a sketch, as the sum of squares of `residuals`, which are outputs by rows.

    `adjoints` has, for each layer, the residuals' derivatives: nodes by outputs by rows.
    """

    residuals: np.ndarray
    adjoints: list[np.ndarray]


class Sketch:
    """The `forms` and `points` of a network's edges, and the `heights` of each layer's nodes.

    `rows` are scaled for every channel on offer, and their weights add up to 1.
    """

    def __init__(self, menus: Menus, rows: Rows, loss: Loss, scale: TargetScale) -> None:
        self.menus, self.loss, self.scale = menus, loss, scale
        self.edges, self.widths = menus.network.wiring.edges, menus.network.wiring.widths
        self.forms: list[Form | None] = [None] * len(self.edges)
        self.points = [np.zeros(0)] * len(self.edges)
        self.heights = [np.zeros(width) for width in self.widths[1:]]
        if not self.is_deep:
            self.heights[0] += scale.means
        self.uncompensated = _DEEP_UNCOMPENSATED if self.is_deep else 1
        self.take(rows)

    def take(self, rows: Rows) -> None:
        """Go on with these rows."""
        self.rows = rows = rows.weighing(1.0)
        self._nodes, self._hidden = [rows.channels], dict[tuple[int, int, Curve], np.ndarray]()
        self._first = lru_cache(max(_CACHED_CELLS // len(rows.weights), 64))(
            lambda source, curve: basis_matrix(curve, rows.channels[source]).T.copy()
        )

    @property
    def in_use(self) -> list[tuple[int, Form]]:
        return [(index, form) for index, form in enumerate(self.forms) if form]

    @property
    def is_deep(self) -> bool:
        return len(self.widths) > 2

    def values(self, layer: int) -> np.ndarray:
        """A layer's sources by rows, as `value` last worked them out."""
        return self._nodes[layer]

    def basis(self, layer: int, source: int, curve: Curve) -> np.ndarray:
        """Points by rows, at the nodes that `value` last worked out."""
        if not layer:
            return self._first(source, curve)
        if (key := (layer, source, curve)) not in self._hidden:
            self._hidden[key] = basis_matrix(curve, self._nodes[layer][source]).T.copy()
        return self._hidden[key]

    def _outputs(self) -> RowOutputs:
        rows = self.rows
        return RowOutputs(self._nodes[-1].T, rows.targets, rows.weights, self.scale.importance)

    @np.errstate(over="ignore", invalid="ignore")
    def value(self) -> float:
        """The loss."""
        self._hidden.clear()
        count = len(self.rows.weights)
        self._nodes[1:] = [np.repeat(each[:, None], count, 1) for each in self.heights]
        for index, form in self.in_use:
            edge = self.edges[index]
            basis = self.basis(edge.layer, form.source, form.curve)
            self._nodes[edge.layer + 1][edge.target] += self.points[index] @ basis
        return self.loss.value(self._outputs())

    def noise(self, value: float) -> float:
        """What one more fitted point takes off the loss by chance."""
        rows = 1 / float(np.square(self.rows.weights).sum())
        if self.loss.noise is not None:
            return self.loss.noise / rows
        cells, freedom = rows * self.widths[-1], sum(f.curve.size - 1 for _, f in self.in_use)
        least = 1e-12 * self.scale.variance
        if self.loss.measures_noise:
            value = self.loss.dispersion(self._outputs()) * cells
        return max(value, least) / max(cells - freedom, 0.3 * cells)

    def linearised(self) -> Linearisation:
        """The Gauss-Newton model at the last `value`, with the outputs' curvatures kept apart."""
        outputs, width = self._outputs(), self.widths[-1]
        curvatures = sum(root**2 for root in self.loss.curvature_roots(outputs))
        usual = np.sum(curvatures, axis=0) * self.rows.weights[:, None]
        roots = np.sqrt(np.maximum(curvatures, _LEAST_CURVATURE * usual) + 1e-300).T
        residuals = -self.loss.half_gradient(outputs).T / roots
        if not self.is_deep:  # each node reaches its own output alone
            return Linearisation(residuals, [np.broadcast_to(roots, (width, *roots.shape))])
        adjoints = [np.zeros((count, *roots.shape)) for count in self.widths[1:]]
        adjoints[-1] = np.eye(width)[:, :, None] * roots
        for index, (source, curve, _) in reversed(self.in_use):
            if layer := (edge := self.edges[index]).layer:
                ahead = basis_matrix(curve, self._nodes[layer][source] + _NUDGE).T
                slopes = self.points[index] @ (ahead - self.basis(layer, source, curve)) / _NUDGE
                adjoints[layer - 1][source] += adjoints[layer][edge.target] * slopes
        return Linearisation(residuals, adjoints)

    def jacobian(self, index: int, form: Form, near: Linearisation, outputs: slice) -> np.ndarray:
        """An edge's points by residuals."""
        edge = self.edges[index]
        adjoint = near.adjoints[edge.layer][edge.target, outputs]
        basis = self.basis(edge.layer, form.source, form.curve)
        return (basis[:, None] * adjoint).reshape(len(basis), -1)

    def rounding_weight(self, index: int, form: Form, near: Linearisation) -> float:
        """The cost of errors in an edge's points, for each unit of their sum of squares."""
        edge = self.edges[index]
        reach = slice(None) if self.is_deep else slice(edge.target, edge.target + 1)
        weights = np.square(near.adjoints[edge.layer][edge.target, reach]).sum(axis=0)
        basis = self.basis(edge.layer, form.source, form.curve)
        variance = (basis**2 @ weights).sum() - np.square(basis @ weights).sum() / (
            weights.sum() + 1e-300
        )
        return self.uncompensated * max(float(variance), 0) / (len(basis) - 1 or 1)

    def prior(self, index: int, curve: Curve, noise: float) -> np.ndarray:
        """The form that holds back a curve where few rows do."""
        edge = self.edges[index]
        is_last = edge.layer == len(self.widths) - 2
        rise = _OUTPUT_RISE**2 * self.scale.variances[edge.target] if is_last else _HIDDEN_RISE**2
        return slope_form(curve) * (noise / rise)

    def rounding(self, index: int, form: Form, near: Linearisation) -> np.ndarray:
        """The form that predicts what rounding will add to the loss. It acts as a ridge."""
        share = rounding_share(form.curve.size, form.encoding.level_count)
        return spread_form(form.curve) * (share and share * self.rounding_weight(index, form, near))

    def rounding_cost(self) -> float:
        self.value()
        near, points = self.linearised(), self.points
        return sum(float(points[e] @ self.rounding(e, f, near) @ points[e]) for e, f in self.in_use)

    def vector(self) -> np.ndarray:
        """The points of the curves in use, and then the heights."""
        return np.concatenate([*(self.points[index] for index, _ in self.in_use), *self.heights])

    def move_to(self, vector: np.ndarray) -> None:
        used = self.in_use
        sizes = [form.curve.size for _, form in used] + list(self.widths[1:])
        parts = np.split(vector, np.cumsum(sizes)[:-1])
        for (index, _), own in zip(used, parts, strict=False):
            self.points[index] = own
        self.heights = parts[len(used) :]

    def refit(self, steps: int) -> None:
        """Levenberg-Marquardt steps on a deep network's loss, priors and predicted rounding."""
        used, damping, value = self.in_use, 1e-3, self.value()
        free = np.zeros((sum(self.widths[1:]),) * 2)
        for _ in range(steps):
            near, noise = self.linearised(), self.noise(value)
            forms = (self.prior(e, f.curve, noise) + self.rounding(e, f, near) for e, f in used)
            penalty = block_diag(*forms, free)
            jacobian = np.vstack(
                [self.jacobian(index, form, near, slice(None)) for index, form in used]
                + [each.reshape(len(each), -1) for each in near.adjoints]
            )
            here = self.vector()
            hessian = jacobian @ jacobian.T + penalty
            pull = jacobian @ near.residuals.ravel() - penalty @ here
            before, units = value + here @ penalty @ here, self._units(used)
            for _ in range(6):
                there = here + solve(factor(hessian, damping * units), pull)
                self.move_to(there)
                after = (value := self.value()) + there @ penalty @ there
                if after < before:
                    damping /= 4
                    break
                damping *= 6
            else:
                self.move_to(here)
                self.value()
                return
            if after > (1 - 1e-3) * before:
                return

    def _units(self, used: Sequence[tuple[int, Form]]) -> np.ndarray:
        """For each point and height, what its square is worth in the loss's units."""
        last = self.scale.worth / self.widths[-1]
        hidden = self.scale.variance
        nodes = [*(np.full(width, hidden) for width in self.widths[1:-1]), last]
        edges = [(self.edges[index], form.curve.size) for index, form in used]
        return np.concatenate([*(np.full(k, nodes[e.layer][e.target]) for e, k in edges), *nodes])

    def all_points(self) -> list[np.ndarray]:
        """Each edge's points, with every node's height added to one of its curves."""
        points = [
            own if form else np.zeros(menu.cheapest.curve.size)
            for menu, form, own in zip(self.menus.each, self.forms, self.points, strict=True)
        ]
        bearers = {(self.edges[e].layer, self.edges[e].target): (e, f) for e, f in self.in_use}
        for (layer, node), (index, form) in bearers.items():
            points[index] = points[index] + self.heights[layer][node] * np.array(
                form.curve.constant
            )
        return points
