"""The curve of a class input."""

from dataclasses import dataclass

from qkanc.curves.curve import Curve, Window
from qkanc.curves.expression import Expr, lift


@dataclass(frozen=True)
class Categories(Curve):
    """One control point for each category. Here t is the category's index."""

    name = "categories"

    count: int

    @property
    def size(self) -> int:
        return self.count

    def window(self, t: Expr) -> Window:
        return Window(t, (lift(1),))
