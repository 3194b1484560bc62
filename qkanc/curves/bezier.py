"""Bézier curves."""

from dataclasses import dataclass
from itertools import accumulate
from math import comb
from operator import mul

from qkanc.base.builtin import option
from qkanc.curves.curve import Curve, Window
from qkanc.curves.expression import Expr, lift


@dataclass(frozen=True)
class Bezier(Curve):
    """One polynomial with `degree + 1` control points.

    A network has an exact BQM when every layer after the first is made of these.
    """

    name = "bezier"
    follows_points = True

    degree: int = option(doc="the polynomial's degree", low=1, high=30)

    @property
    def size(self) -> int:
        return self.degree + 1

    @property
    def polynomial_degree(self) -> int:
        return self.degree

    def window(self, t: Expr) -> Window:
        n = self.degree
        rising, falling = (list(accumulate([x] * n, mul, initial=lift(1))) for x in (t, 1 - t))
        values = (rising[k] * falling[n - k] * comb(n, k) for k in range(n + 1))
        return Window(lift(0), tuple(values))
