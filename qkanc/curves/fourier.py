"""Truncated Fourier series."""

from dataclasses import dataclass
from math import tau

from qkanc.base.builtin import option
from qkanc.curves.curve import Curve, Window
from qkanc.curves.expression import Expr, apply, lift


@dataclass(frozen=True)
class Fourier(Curve):
    """A constant, and a cosine and a sine for each harmonic: `2 * harmonics + 1` control points."""

    name = "fourier"

    harmonics: int = option(doc="how many frequencies", low=1, high=100)
    period: float | None = option(
        None,
        doc="in widths of the domain; `auto` is 1 for a periodic input, and otherwise 2, which "
        "leaves the two ends free to differ",
        low=1e-3,
        high=1e3,
    )

    @property
    def size(self) -> int:
        return 2 * self.harmonics + 1

    @property
    def constant(self) -> tuple[float, ...]:
        return (1.0,) + (0.0,) * (2 * self.harmonics)

    def window(self, t: Expr) -> Window:
        angle = t * (tau / (self.period or 2))
        cos, sin = apply("cos", angle), apply("sin", angle)
        values = [lift(1), cos, sin]
        for _ in range(self.harmonics - 1):
            last_cos, last_sin = values[-2:]
            values += [last_cos * cos - last_sin * sin, last_sin * cos + last_cos * sin]
        return Window(lift(0), tuple(values))
