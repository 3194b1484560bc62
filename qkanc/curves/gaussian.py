"""Normalised Gaussian radial basis functions."""

from dataclasses import dataclass

from qkanc.base.builtin import option
from qkanc.curves.curve import Curve, Window
from qkanc.curves.expression import Expr, apply, clamp, lift

# The standard deviation, in distances between centres.
WIDTH = 0.8


@dataclass(frozen=True)
class Gaussian(Curve):
    """Evenly spaced Gaussian bumps, one for each control point.

    The bumps are divided by their sum, so the curve can hold a constant and levels off outside
    its domain.
    """

    name = "gaussian"
    follows_points = True

    centers: int = option(doc="how many bumps", low=2, high=200)

    @property
    def size(self) -> int:
        return self.centers

    def window(self, t: Expr) -> Window:
        position = t * (self.centers - 1)
        # Measuring from the nearest point of the domain keeps the largest bump from underflowing.
        nearest = clamp(position, 0, self.centers - 1)
        reach = position * 2 - nearest
        bumps = [
            apply("exp", (center - nearest) * (reach - center) * (0.5 / WIDTH**2))
            for center in range(self.centers)
        ]
        share = 1 / sum(bumps, lift(0))
        return Window(lift(0), tuple(bump * share for bump in bumps))
