"""The squared error."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qkanc.base.builtin import option
from qkanc.curves.expression import Expr, apply
from qkanc.losses.loss import ElementwiseLoss

if TYPE_CHECKING:
    from numpy import ndarray


@dataclass(frozen=True)
class Mse(ElementwiseLoss):
    """The mean squared error, in the target's own units."""

    name = "mse"
    kinds = ("number", "class")
    is_squared_error = True

    nonnegative: tuple[int, ...] = option(
        (), doc="The outputs, counted from 1, whose predictions are cut off at 0.", low=1
    )

    def link(self, nodes: Sequence[Expr]) -> list[Expr]:
        return [
            apply("maximum", node, 0) if at in self.nonnegative else node
            for at, node in enumerate(nodes, 1)
        ]

    def predictions(self, nodes: "ndarray") -> "ndarray":
        """In one call where every output is cut off, since that is the usual model."""
        import numpy as np

        is_usual = self.nonnegative == tuple(range(1, nodes.shape[1] + 1))
        return np.maximum(nodes, 0) if is_usual else super().predictions(nodes)

    def error(self, node: Expr, target: Expr) -> Expr:
        residual = node - target
        return residual * residual
