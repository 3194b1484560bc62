"""Curves that go on as straight lines outside [0, 1]."""

from dataclasses import dataclass

from qkanc.curves.bspline import BSpline
from qkanc.curves.curve import Curve, Window
from qkanc.curves.expression import (
    Expr,
    apply,
    clamp,
    derivatives,
    evaluate,
    numpy_operations,
    variable,
)


@dataclass(frozen=True)
class Continued(Curve):
    """A curve whose window holds all its points, and outside [0, 1] its tangent at that end."""

    name = "continued"

    inner: Curve

    def __str__(self) -> str:
        return str(self.inner)

    @property
    def size(self) -> int:
        return self.inner.size

    @property
    def constant(self) -> tuple[float, ...]:
        return self.inner.constant

    @property
    def follows_points(self) -> bool:  # type: ignore[override]
        return self.inner.follows_points

    def slopes(self, end: float) -> list[float]:
        """Each basis function's slope at t = `end`."""
        slopes = derivatives(self.inner.window(t := variable()).values, t)
        return [float(each) for each in evaluate(slopes, {t: end}, numpy_operations())]

    def window(self, t: Expr) -> Window:
        window = self.inner.window(inside := clamp(t, 0, 1))
        below = apply("if_less", t, 0, t, 0)
        above = t - inside - below
        ends = zip(window.values, self.slopes(0.0), self.slopes(1.0), strict=True)
        return Window(window.start, tuple(own + below * a + above * b for own, a, b in ends))


def straight_beyond(curve: Curve) -> Curve:
    """The curve that is the same on [0, 1], and straight outside it. A spline is so already."""
    is_straight = isinstance(curve, BSpline | Continued) or curve.polynomial_degree == 1
    return curve if is_straight else Continued(curve)


def as_declared(curve: Curve) -> Curve:
    return curve.inner if isinstance(curve, Continued) else curve
