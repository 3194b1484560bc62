"""How far an input's domain has grown, on a grid that its first domain fixes."""

from dataclasses import dataclass, replace
from typing import Any

from qkanc.base.untrusted import expect, is_number
from qkanc.network.scaling import MOST_PARAMETERS

# No grid is coarser or finer than this power of two.
MOST_LEVELS = 600


@dataclass(frozen=True)
class Growth:
    """A domain as the cells `start` to `stop` of a grid, whose lines are knots of every spline.

    The first domain had `cells` cells, from 0, and a cell is now 2 ** `level` of those. If it had
    no width, the level counts from the input's own unit. So models that began alike have nested
    grids. `origin` has the first scale's parameters, from the domain's ends on, and `fence` is the
    first fence. If it `is_cut`, a polynomial became a spline of its degree.
    """

    origin: tuple[float, ...]
    fence: tuple[float, float]
    cells: int
    is_cut: bool
    level: int
    start: int
    stop: int

    @property
    def was_constant(self) -> bool:
        return not self.origin[3]

    @property
    def count(self) -> int:
        return self.stop - self.start

    def position(self, line: int) -> float:
        """A line of the grid, in the first scale's t; or if that was constant, from its value."""
        return line * 2.0**self.level / (1 if self.was_constant else self.cells)

    def coarser(self, levels: int = 1) -> "Growth":
        start, stop = self.start >> levels, -(-self.stop >> levels)
        return replace(self, level=self.level + levels, start=start, stop=stop)


def growth_to_json(growth: Growth | None) -> dict[str, Any] | None:
    # JSON has no infinity, and `float` reads the word back.
    return {**vars(growth), "fence": list(map(str, growth.fence))} if growth else None


def growth_from_json(data: dict[str, Any] | None) -> Growth | None:
    if data is None:
        return None
    tuples: dict[str, Any] = {key: tuple(map(float, data[key])) for key in ("origin", "fence")}
    growth = Growth(**(data | tuples))
    whole = growth.cells, growth.level, growth.start, growth.stop
    expect(all(type(each) is int for each in whole), "a domain's growth is no whole numbers")
    expect(4 <= len(growth.origin) < MOST_PARAMETERS, "a first scale")
    expect(all(map(is_number, growth.origin)) and len(growth.fence) == 2, "a first scale")
    expect(growth.cells > 0 and abs(growth.level) <= MOST_LEVELS, "a domain's grid")
    expect(growth.start <= 0 <= growth.stop and 0 < growth.count < 10**6, "a domain's growth")
    return growth
