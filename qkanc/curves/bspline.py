"""Uniform B-splines, and the SiLU term that can go with them."""

from dataclasses import dataclass, replace
from math import comb, factorial
from typing import Literal

from qkanc.base.builtin import option
from qkanc.curves.curve import Curve, Window
from qkanc.curves.expression import Expr, apply, clamp, horner, lift


@dataclass(frozen=True)
class BSpline(Curve):
    """A polynomial on each of some equal intervals, with `intervals + degree` control points.

    Outside its domain it continues as a straight line.
    """

    name = "bspline"
    follows_points = True

    intervals: int = option(5, doc="how many pieces the domain is cut into", low=1, high=2000)
    degree: int = option(3, doc="the degree of each piece", low=1, high=10)
    base: Literal["none", "silu"] = option(
        "none", doc="`silu` adds t / (1 + exp(-t)), with one more control point as its weight"
    )

    def __str__(self) -> str:
        degree = "" if self.degree == 3 else f", degree = {self.degree}"
        base = "" if self.base == "none" else f", base = {self.base}"
        return f"bspline(intervals = {self.intervals}{degree}{base})"

    @property
    def size(self) -> int:
        return self.intervals + self.degree + (self.base == "silu")

    @property
    def parts(self) -> tuple[Curve, ...]:
        return (self,) if self.base == "none" else (replace(self, base="none"), Silu())

    @property
    def constant(self) -> tuple[float, ...]:
        return (1.0,) * (self.intervals + self.degree) + (0.0,) * (self.base == "silu")

    def window(self, t: Expr) -> Window:
        position = t * self.intervals
        inside = clamp(position, 0, self.intervals)
        start = apply("minimum", apply("floor", inside), self.intervals - 1)
        along, beyond = inside - start, position - inside
        below = apply("if_less", position, 0, position, 0)
        above = beyond - below
        values = []
        for k in range(self.degree + 1):
            piece = self._piece(k)
            slope_at_end = -self._piece(self.degree - k)[1]  # the window is its own mirror image
            values.append(horner(piece, along) + below * piece[1] + above * slope_at_end)
        return Window(start, tuple(values))

    def _piece(self, k: int) -> list[float]:
        """The window's k-th function within an interval, from the truncated-power formula."""
        d = self.degree
        return [
            comb(d, power)
            * sum((-1) ** i * comb(d + 1, i) * (d - k - i) ** (d - power) for i in range(d - k + 1))
            / factorial(d)
            for power in range(d + 1)
        ]


@dataclass(frozen=True)
class Polyline(BSpline):
    """A spline of degree 1 whose roughness is that of its slopes, so without rows it is flat."""

    name = "polyline"

    degree: int = option(1, doc="the degree of each piece", low=1, high=1)

    def __str__(self) -> str:
        return f"polyline({self.intervals})"


@dataclass(frozen=True)
class Silu(Curve):
    """t / (1 + exp(-t)), times one control point."""

    name = "silu"

    @property
    def size(self) -> int:
        return 1

    @property
    def constant(self) -> tuple[float, ...]:
        return (0.0,)

    def window(self, t: Expr) -> Window:
        # The cap keeps the exponential, and so the derivative, finite.
        return Window(lift(0), (t / (apply("exp", apply("minimum", t * -1, 700)) + 1),))
