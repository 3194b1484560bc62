"""The deviances of counts and of positive amounts. Their nodes are logarithms of the mean."""

from abc import ABC
from collections.abc import Sequence
from typing import TYPE_CHECKING

from qkanc.curves.expression import Expr, apply
from qkanc.losses.loss import ElementwiseLoss, Standard, power_of_two

if TYPE_CHECKING:
    from numpy import ndarray

# Stands in for 0 under a logarithm, in single precision too.
_TINY = 1e-37


def _log(target: Expr) -> Expr:
    return apply("log", apply("maximum", target, _TINY))


class Deviance(ElementwiseLoss, ABC):
    """A deviance under the log link, so that the inputs' effects multiply."""

    node_meaning = "logarithm"

    @property
    def measure(self) -> str:
        return f"{self.name} deviance"

    def link(self, nodes: Sequence[Expr]) -> list[Expr]:
        return [apply("exp", node) for node in nodes]

    def node_moments(self, means: "ndarray", variances: "ndarray") -> tuple["ndarray", "ndarray"]:
        """Those of a log-normal target. Beyond a variance of 1, most of it is the rows' noise."""
        import numpy as np

        means = np.where(means > 0, means, 1e-12)
        return np.log(means), np.minimum(np.log1p(variances / means / means), 1)

    def labels(self, nodes: "ndarray") -> "ndarray":
        return self.predictions(nodes)

    def standard(self, means: "ndarray", spreads: "ndarray") -> Standard:
        import numpy as np

        units = power_of_two(spreads)
        return Standard(self, tuple(units.tolist()), means, units, 0 * means, np.exp(means))


class Poisson(Deviance):
    """The mean Poisson deviance of a count, or of any target that is 0 or more."""

    name = "poisson"
    target_sign = "nonnegative"
    takes_exposure = True

    def error(self, node: Expr, target: Expr) -> Expr:
        return 2 * (apply("exp", node) - target + target * (_log(target) - node))

    def usual_curvatures(self, means: "ndarray", variances: "ndarray") -> "ndarray":
        import numpy as np

        return np.exp(means)


class Gamma(Deviance):
    """The mean gamma deviance of an amount above 0, whose errors grow in proportion to it."""

    name = "gamma"
    target_sign = "positive"

    def error(self, node: Expr, target: Expr) -> Expr:
        return 2 * (target * apply("exp", 0 - node) - 1 + node - _log(target))

    def curvature(self, node: Expr, target: Expr) -> Expr:
        """Halfway between the observed and the expected, since either alone can overshoot far."""
        return target * apply("exp", 0 - node) + 1
