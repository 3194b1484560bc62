"""Bundles: groups of curves whose control points are stored and computed together."""

from dataclasses import dataclass

from qkanc.curves import Curve


@dataclass(frozen=True)
class Bundle:
    """Curves of one kind from one source to `width` consecutive nodes, starting at `target`.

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
