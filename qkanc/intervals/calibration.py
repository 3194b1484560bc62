"""All that a model keeps for its prediction intervals. It holds no rows."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from qkanc.intervals.axes import axes_of
from qkanc.intervals.errors import FEWEST_ROWS, Errors, Observed, first_errors, merged_errors
from qkanc.intervals.lift import Lift
from qkanc.losses import Loss
from qkanc.network.network import Network, Target
from qkanc.objective.rows import Rows

# Errors are measured on the scale where they are most alike: that of the nodes, which may be
# logarithms; of square roots; or of the square roots of counts that are spread over their gaps.
Gauge = Literal["nodes", "roots", "counts"]
# A removal that takes the rows held this much further from the errors has removed their cause.
_NOTICEABLE = 0.02


@dataclass(frozen=True, eq=False)
class Standing:
    """How a model fits the `rows` that it holds: the root of its `loss`, by output or in all.

    Errors on other rows are larger by a share, the `optimism`.
    """

    rows: float
    loss: np.ndarray
    optimism: float = 0.0

    def fading(self, rows: float, is_exact: bool) -> float:
        """The optimism's factor with more rows. Members have points to spare, and use more."""
        return (self.rows / max(rows, 1)) ** (1 if is_exact else 0.5)

    def optimism_at(self, rows: float, is_exact: bool) -> float:
        return self.optimism * self.fading(rows, is_exact)

    def progress(self, rows: float) -> float:
        """The share of its errors that an approximate update to this many rows leaves.

        The part that is not noise falls as the fourth root of the rows, and the optimism tells it.
        """
        noise = 1 / (1 + self.optimism)
        return float(noise + (1 - noise) * min(self.rows / rows, 1) ** 0.5) ** 0.5


@dataclass(frozen=True, eq=False)
class Calibration:
    """The errors are those of the model with its `lift`, which only a quantile has."""

    outputs: tuple[Errors, ...]
    gauge: Gauge
    standing: Standing
    lift: Lift | None = None

    @property
    def rows(self) -> float:
        return min(each.rows for each in self.outputs)

    @property
    def is_usable(self) -> bool:
        return round(self.rows) >= FEWEST_ROWS

    def ends(
        self,
        network: Network,
        loss: Loss,
        channels: np.ndarray,
        nodes: np.ndarray,
        doubts: np.ndarray,
        factors: np.ndarray,
        level: float,
    ) -> np.ndarray:
        """Rows by outputs by 2. The nodes have standard errors of their own, the `doubts`.

        Each row's errors are larger than the held-out ones by one of the `factors`.
        """
        doubts = doubts * np.log((1 + level) / (1 - level)) * 3**0.5 / np.pi  # a logistic quantile
        axes, centres = axes_of(network), _centres(self.gauge, nodes)
        pairs = zip(self.outputs, centres.T, strict=True)
        errors = np.stack([own.ends(axes, channels, at, level) for own, at in pairs], axis=1)
        errors *= factors[:, None, None]
        low, high = (
            _centres(self.gauge, nodes + sign * doubts) + errors[:, :, end]
            for end, sign in enumerate((-1, 1))
        )
        if self.gauge == "nodes":
            return np.stack([loss.predictions(low), loss.predictions(high)], axis=2)
        ends = np.maximum(np.stack([low, high], axis=2), 0) ** 2
        return np.floor(ends) if self.gauge == "counts" else ends

    def times(self, factor: float) -> "Calibration":
        return replace(self, outputs=tuple(each.times(factor) for each in self.outputs))

    def for_prediction(self) -> "Calibration":
        """Without what only updates need: where the rows lay, and how well they were fitted."""
        outputs = (
            replace(e, shares=[np.full(len(own), 1 / len(own)) for own in e.shares], rms=0.0)
            for e in self.outputs
        )
        return Calibration(tuple(outputs), self.gauge, Standing(1.0, np.ones(1)))

    def decayed(self, factor: float) -> "Calibration":
        outputs = (
            replace(each, rows=max(each.rows * factor, min(each.rows, FEWEST_ROWS)))
            for each in self.outputs
        )
        return replace(self, outputs=tuple(outputs))

    def following(self, now: Standing, is_exact: bool, is_removal: bool) -> "Calibration":
        """For a model that has changed with no new rows to measure it on."""
        was = self.standing  # decay alone leaves the fit as it was
        optimism = was.optimism_at(now.rows if is_removal else max(now.rows, was.rows), is_exact)
        before = was.loss * (1 + was.optimism)
        if is_exact:
            after = now.loss * (1 + optimism)
        else:  # the loss on made-up rows adds to the errors
            added = (now.loss / before) ** 2 - (was.loss / before) ** 2
            after = before * np.sqrt(np.maximum(was.progress(now.rows) ** 2 + added, 0.1))
        factors = np.broadcast_to(after / before, len(self.outputs))
        if is_removal:  # the errors are of recent rows, so they may have changed before the rest
            seen = np.maximum([each.rms for each in self.outputs], 1e-6 * np.minimum(before, after))
            has_left = np.abs(np.log(after / seen)) > np.abs(np.log(before / seen)) + _NOTICEABLE
            factors = np.where(has_left, after / seen, 1)
        outputs = tuple(
            map(Errors.times if is_removal else Errors.widened, self.outputs, factors.tolist())
        )
        return replace(self, outputs=outputs, standing=replace(now, optimism=optimism))

    def merged(self, other: "Calibration", share: float) -> "Calibration":
        """For the rows of both, of which the other has this `share`."""
        a, b = self.standing, other.standing
        if other.gauge != self.gauge:
            return other if share > 0.5 else self
        outputs = (
            merged_errors(*two, share) for two in zip(self.outputs, other.outputs, strict=True)
        )
        # The rows are those that each model had, since the optimism is still theirs.
        standing = Standing(
            a.rows + share * (b.rows - a.rows),
            np.hypot(a.loss * (1 - share) ** 0.5, b.loss * share**0.5),
            a.optimism + share * (b.optimism - a.optimism),
        )
        lift = self.lift and other.lift and self.lift.merged(other.lift, share)
        return Calibration(tuple(outputs), self.gauge, standing, lift)


def _centres(gauge: Gauge, nodes: np.ndarray) -> np.ndarray:
    if gauge == "nodes":
        return nodes
    return np.sqrt(np.exp(np.minimum(nodes, 690)) + 0.5 * (gauge == "counts"))


class Measure:
    """The errors of any nodes on these rows."""

    def __init__(self, target: Target, rows: Rows) -> None:
        exposures = np.ones(len(rows.weights)) if rows.exposures is None else rows.exposures
        self.rows, self._offsets = rows, np.log(exposures)[:, None]
        self.weights = (weights := rows.weights / exposures) / weights.max()
        self._targets = targets = rows.targets * exposures[:, None]
        self.gauge: Gauge = "nodes"
        if target.sign == "positive":
            self._targets = np.log(targets)
        elif target.sign == "nonnegative":
            is_whole = np.allclose(targets, np.round(targets), 1e-12, 0)
            gaps = np.random.default_rng(0).random(targets.shape) * is_whole
            self.gauge, self._targets = "counts" if is_whole else "roots", np.sqrt(targets + gaps)

    def errors(self, nodes: np.ndarray) -> np.ndarray:
        """On the first rows, if there are fewer nodes."""
        return self._targets[: len(nodes)] - self._centres(nodes)

    def size(self, errors: np.ndarray) -> np.ndarray:
        """Each output's mean absolute error."""
        return np.average(np.abs(errors), 0, self.weights[: len(errors)]) + 1e-300

    def _centres(self, nodes: np.ndarray) -> np.ndarray:
        return _centres(self.gauge, nodes + self._offsets[: len(nodes)])

    def calibration(
        self,
        network: Network,
        nodes: np.ndarray,
        errors: np.ndarray,
        held: int,
        standing: Standing,
        earlier: Calibration | None,
    ) -> Calibration:
        """From the errors of these nodes, of which the first are `held` out, and earlier ones."""
        axes, centres = axes_of(network), self._centres(nodes)
        observed = [
            Observed(self.rows.channels, at, own, self.weights, held)
            for at, own in zip(centres.T, errors.T, strict=True)
        ]
        if earlier is None or earlier.gauge != self.gauge:
            outputs = (first_errors(axes, each) for each in observed)
        else:
            outputs = (a.with_rows(axes, b) for a, b in zip(earlier.outputs, observed, strict=True))
        return Calibration(tuple(outputs), self.gauge, standing)
