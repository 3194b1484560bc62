"""The unit in which control points are laid out and curves are computed."""

from dataclasses import dataclass

from qkanc.curves import Curve


@dataclass(frozen=True)
class Bundle:
    """Like curves from one source to `width` consecutive nodes, of which `target` is the first.

    Control point k of the curve to node `target + j` is number `offset + k * width + j`. The
    curve is a single part.
    """

    curve: Curve
    source: int
    target: int
    width: int
    offset: int

    @property
    def size(self) -> int:
        return self.curve.size * self.width
