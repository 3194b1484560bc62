"""The squared error."""

from qkanc.curves.expression import Expr
from qkanc.losses.loss import ElementwiseLoss


class Mse(ElementwiseLoss):
    """The mean squared error, in the target's own units."""

    name = "mse"
    kinds = ("number", "class")
    is_squared_error = True

    def error(self, node: Expr, target: Expr) -> Expr:
        residual = node - target
        return residual * residual
