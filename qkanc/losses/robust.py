"""Losses whose slope is bounded, so that a far target pulls no harder than a near one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from qkanc.base.builtin import option
from qkanc.base.errors import InputError
from qkanc.curves.expression import Expr, apply, clamp
from qkanc.losses.loss import ElementwiseLoss, RowOutputs, Standard, power_of_two

if TYPE_CHECKING:
    from numpy import ndarray

Widths = float | tuple[float, ...] | None

# Huber's constant, which loses 5% of the efficiency where errors are normal, and the deviations of
# a normal distribution in its median absolute value.
_HUBER, _MEDIAN_TO_DEVIATION = 1.345, 1.4826
# In spreads of the errors, how far a quantile's kink is rounded off for slopes and curvatures.
_KINK = 0.05
# A fence lies this many interquartile ranges out.
_FAR = 5


class RobustLoss(ElementwiseLoss, ABC):
    """A loss with a width for each output, in the target's units, which a pilot fit can measure."""

    @property
    @abstractmethod
    def widths(self) -> Widths: ...

    @abstractmethod
    def with_widths(self, widths: Widths) -> Self: ...

    @abstractmethod
    def widths_of(self, errors: "ndarray", weights: "ndarray") -> "ndarray":
        """The widths that suit these errors: targets less predictions, rows by outputs."""

    def __post_init__(self) -> None:
        widths = self.widths
        own = widths if isinstance(widths, tuple) else [1.0 if widths is None else widths]
        if not own or not all(0 < each < float("inf") for each in own):
            hint = "give a number in the target's units, or leave it out"
            raise InputError(f"the errors' size in `{self.name}` must be above 0", hint=hint)

    def measured(self, widths: "ndarray") -> Self:
        """The loss with these widths, to 3 digits so that they read well."""
        own = tuple(float(f"{each:.3g}") for each in widths)
        return self.with_widths(own if own[1:] else own[0])

    def width_array(self, count: int) -> "ndarray":
        import numpy as np

        return np.broadcast_to(1.0 if self.widths is None else self.widths, count)


def quantiles(values: "ndarray", weights: "ndarray", levels: Sequence[float]) -> "ndarray":
    """Weighted quantiles of each column: levels by columns."""
    import numpy as np

    order = np.argsort(values, axis=0)
    ranked, ends = np.take_along_axis(values, order, 0), np.cumsum(weights[order], axis=0)
    places = (ends[None] < np.multiply.outer(levels, ends[-1])[:, None]).sum(axis=1)
    return np.take_along_axis(ranked, np.minimum(places, len(values) - 1), 0)


def far_fences(targets: "ndarray", weights: "ndarray") -> "ndarray":
    """Two rows, far beyond each output's quartiles. Where those are equal, wider ones stand in."""
    import numpy as np

    tails = 0.25 ** np.arange(1, 9)
    lows, highs = np.split(quantiles(targets, weights, [*tails, *1 - tails]), 2)
    low, high = (np.choose((lows < highs).argmax(axis=0), each) for each in (lows, highs))
    return np.array([low - _FAR * (high - low), high + _FAR * (high - low)])


@dataclass(frozen=True)
class Huber(RobustLoss):
    """Half the squared error up to `delta`, and in proportion to the error beyond it."""

    name = "huber"

    delta: Widths = option(
        None,
        doc="In the target's units, or a list with one for each output. `auto` is 1.345 robust "
        "deviations of a first fit's errors.",
    )

    @property
    def widths(self) -> Widths:
        return self.delta

    @property
    def measure(self) -> str:
        return "huber loss"

    def call(self, rows: str) -> str:
        delta = list(self.delta) if isinstance(self.delta, tuple) else self.delta or "auto"
        return f"huber({rows}, {delta})"

    def with_widths(self, widths: Widths) -> Self:
        return replace(self, delta=widths)

    def widths_of(self, errors: "ndarray", weights: "ndarray") -> "ndarray":
        return _HUBER * _MEDIAN_TO_DEVIATION * quantiles(abs(errors), weights, [0.5])[0]

    def error(self, node: Expr, target: Expr) -> Expr:
        """With a `delta` of 1."""
        pull = clamp(miss := node - target, -1, 1)
        return pull * (miss - pull * 0.5)

    def _on(self, rows: RowOutputs, order: int) -> Any:
        import numpy as np

        delta, misses = self.width_array(rows.nodes.shape[1]), rows.nodes - rows.targets
        if order == 2:  # of the parabola that lies above the loss, so that no step overshoots
            return delta / np.maximum(np.abs(misses), delta)
        pulls = np.clip(misses, -delta, delta)
        return pulls if order else pulls * (misses - pulls / 2)

    def usual_curvatures(self, means: "ndarray", variances: "ndarray") -> "ndarray":
        return 0 * means + 0.5

    def standard(self, means: "ndarray", spreads: "ndarray") -> Standard:
        delta = self.width_array(len(means))
        stretches = power_of_two(spreads / delta)
        return Standard(Huber(), tuple(stretches.tolist()), means, delta * stretches, means, delta)


@dataclass(frozen=True)
class Quantile(RobustLoss):
    """The mean pinball loss, which is least where a share `level` of the targets lie below."""

    name = "quantile"

    level: float = option(0.5, doc="The share, between 0 and 1.")
    spread: Widths = option(
        None,
        doc="The errors' usual size, which guides the steps and is no part of the loss. `auto` "
        "takes it from a first fit.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.level < 1:
            message = f"a quantile's level is a share between 0 and 1, not {self.level:g}"
            raise InputError(message, hint="the 90th percentile is `quantile(train, 0.9)`")

    @property
    def widths(self) -> Widths:
        return self.spread

    @property
    def measure(self) -> str:
        return "pinball loss"

    def call(self, rows: str) -> str:
        return f"quantile({rows}, {self.level})"

    @property
    def _normal(self) -> tuple[float, float]:
        """The standard normal distribution's quantile, and its density there."""
        from statistics import NormalDist

        return (place := NormalDist().inv_cdf(self.level)), NormalDist().pdf(place)

    def with_widths(self, widths: Widths) -> Self:
        return replace(self, spread=widths)

    def widths_of(self, errors: "ndarray", weights: "ndarray") -> "ndarray":
        """The deviation of normal errors that would be as dense as these are at the quantile."""
        half = min(self.level, 1 - self.level) * 0.75
        low, high = quantiles(errors, weights, [self.level - half, self.level + half])
        return (high - low) / (2 * half) * self._normal[1]

    def error(self, node: Expr, target: Expr) -> Expr:
        miss = node - target
        return apply("maximum", miss * (1 - self.level), miss * -self.level)

    def softened(self, share: float) -> "SoftQuantile":
        return SoftQuantile(self.set, self.level, self.spread, share)

    def _on(self, rows: RowOutputs, order: int) -> Any:
        return self.softened(_KINK)._on(rows, order) if order else super()._on(rows, 0)

    def node_moments(self, means: "ndarray", variances: "ndarray") -> tuple["ndarray", "ndarray"]:
        import numpy as np

        spreads = np.minimum(self.width_array(len(means)), np.sqrt(variances))
        return means + self._normal[0] * spreads, variances

    def usual_curvatures(self, means: "ndarray", variances: "ndarray") -> "ndarray":
        return self._normal[1] / variances**0.5

    def stand_ins(self, count: int) -> tuple["ndarray", "ndarray"]:
        """Pairs, below and above, whose pulls cancel. Rows in the kink would never let it move."""
        import numpy as np

        weights = np.tile([self.level, 1 - self.level], count) / count
        return np.repeat(np.arange(count), 2), weights

    def labels(self, nodes: "ndarray") -> "ndarray":
        """Evenly spread, and as dense as the errors were at the quantile."""
        import numpy as np

        sides = np.resize([-self.level, 1 - self.level], len(nodes))
        sides *= np.random.default_rng(0).random(len(nodes))
        return nodes + np.outer(sides, self.width_array(nodes.shape[1]) / self._normal[1])

    def standard(self, means: "ndarray", spreads: "ndarray") -> Standard:
        return Standard(Quantile(level=self.level), (), means, spreads, means, spreads)


@dataclass(frozen=True)
class SoftQuantile(Quantile):
    """The pinball loss as a hyperbola, whose bend is about this `share` of the spread wide."""

    share: float = _KINK

    def _on(self, rows: RowOutputs, order: int) -> Any:
        import numpy as np

        # The hyperbola's lowest point moves with the level, and this keeps it within the bend.
        narrowing = 2 * (self.level * (1 - self.level)) ** 0.5
        bend = self.width_array(rows.nodes.shape[1]) * (self.share * narrowing)
        heights = np.hypot(misses := rows.nodes - rows.targets, bend)
        if order == 2:
            return (bend / heights) ** 2 / heights / 2
        tilt = 0.5 - self.level
        return misses / heights / 2 + tilt if order else heights / 2 + tilt * misses
