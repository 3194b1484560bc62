"""What every kind of curve provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from qkanc.base.builtin import Builtin
from qkanc.curves.expression import Expr


@dataclass(frozen=True)
class Window:
    """The basis functions that are not zero at t: the curve is Σ values[k]·points[start + k]."""

    start: Expr
    values: tuple[Expr, ...]


@dataclass(frozen=True)
class Curve(Builtin, ABC):
    """A function of t, nominally in [0, 1], that is linear in its control points."""

    family = "curve"
    # Whether rising control points give a curve that rises on [0, 1].
    follows_points: ClassVar[bool] = False

    @property
    @abstractmethod
    def size(self) -> int:
        """How many control points the curve has."""

    @abstractmethod
    def window(self, t: Expr) -> Window:
        """The basis functions at t. Only asked of a curve that is its own single part."""

    @property
    def parts(self) -> "tuple[Curve, ...]":
        """Curves with one window each, whose sum this is and whose points it has, in order."""
        return (self,)

    @property
    def polynomial_degree(self) -> int | None:
        """The degree, if the curve is one polynomial everywhere."""
        return None

    @property
    def constant(self) -> tuple[float, ...]:
        """The control points of the function 1, or zeros if the curve cannot be constant."""
        return (1.0,) * self.size
