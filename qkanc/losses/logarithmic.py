"""The squared error of the target's logarithm."""

from collections.abc import Sequence

from qkanc.curves.expression import Expr, apply
from qkanc.losses.loss import ElementwiseLoss


class Logmse(ElementwiseLoss):
    """The mean squared error of a positive target's logarithm, so that errors are relative."""

    name = "logmse"
    is_squared_error = True
    takes_logarithms = True

    def link(self, nodes: Sequence[Expr]) -> list[Expr]:
        return [apply("exp", node) for node in nodes]

    def error(self, node: Expr, target: Expr) -> Expr:
        residual = node - target
        return residual * residual
