"""What a date input is inside: a trend, and the cycles that its span and resolution support.

The trend is a straight line, which goes on beyond the domain, and a level about it, which does
not. So a forecast starts from the last level, and follows the slope of the whole span.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qkanc.base.days import FIRST_DAY, LAST_DAY
from qkanc.base.errors import InputError
from qkanc.curves import Bezier, Curve, Polyline
from qkanc.curves.continued import straight_beyond
from qkanc.language.spec import ColumnSpec, EdgeOptions
from qkanc.network.network import Input
from qkanc.network.scaling import CYCLES, EXTENDED
from qkanc.network.wiring import Edge

# With fewer turns than this, a cycle cannot be told from the trend. A year is taken as soon as it
# overlaps itself, since a forecast without one takes the last season for a trend.
FEWEST_TURNS = {"day": 2.0, "week": 2.0, "year": 1.1}
# Over fewer years than this, a holiday cannot be told from a day's noise.
_YEARS_FOR_DAYS = 3
_MOST_LEVEL_INTERVALS, _DATES_A_LEVEL_INTERVAL = 64, 4
# A trend without a level keeps the slope of its last interval, so that must be a long one.
_MOST_TREND_INTERVALS = 4
_MINUTES_A_DAY = 1440
_NODES_ALIKE = 16  # half a member
_LINE = Bezier(1)


@dataclass(frozen=True, eq=False)
class Calendar:
    """The curves of one date input. `sample` has some of its values, in order.

    Only a network that `is_smoothed` by `roughness` can tell a level from a line. No curve gets
    more than `most_intervals`.
    """

    column: Input
    sample: np.ndarray
    is_smoothed: bool
    most_intervals: int

    def curves(self, options: EdgeOptions) -> list[tuple[str, Curve]]:
        """The scales and curves that stand for one edge. A declared curve is the trend's."""
        declared, level = options.curve and options.curve.value, self._level
        trend: list[tuple[str, Curve]]
        if options.beyond and options.beyond.value == "clamp":
            trend = [("minmax", declared or level)]
        elif declared == _LINE or not self.is_smoothed:
            coarse = Polyline(min(level.intervals, _MOST_TREND_INTERVALS))
            trend = [("line", straight_beyond(declared or coarse))]
        else:
            trend = [("minmax", declared or level), ("line", _LINE)]
        cycles = self.cycles.items()
        return [*trend, *((name, Polyline(min(n, self.most_intervals))) for name, n in cycles)]

    @cached_property
    def cycles(self) -> dict[str, int]:
        """The intervals of each cycle that the rows support, from the shortest to the longest."""
        span, found = self.column.high - self.column.low, {}
        days, minutes = np.divmod(np.rint(self.sample * _MINUTES_A_DAY), _MINUTES_A_DAY)
        days, times = np.unique(days), len(np.unique(minutes))
        # Months and quarters fall on every day of the week, but never close together.
        step = np.diff(days).min(initial=np.inf)
        places = len(np.unique(np.floor(days % CYCLES["year"].days)))
        if times > 1:
            found["day"] = 24 if times <= 24 else 48 if times <= 48 else 96
        if step < 7 and len(np.unique(days % 7)) > 1:
            # The hours of a weekend differ from those of a working day.
            found["week"] = 7 * 24 if times > 2 else 7
        if step < 300 and places > 1:
            is_daily = "week" in found and span >= _YEARS_FOR_DAYS * CYCLES["year"].days
            found["year"] = 366 if is_daily and self.is_smoothed else 52 if step < 14 else 12
        return {name: count for name, count in found.items() if spans_cycle(span, name)}

    @cached_property
    def _level(self) -> Polyline:
        if self.cycles:
            # A finer level would take over a part of the longest cycle.
            count = (self.column.high - self.column.low) / CYCLES[list(self.cycles)[-1]].days
        else:
            count = len(np.unique(self.sample)) / _DATES_A_LEVEL_INTERVAL
        return Polyline(int(np.clip(count, 2, min(_MOST_LEVEL_INTERVALS, self.most_intervals))))


def spans_cycle(span: float, name: str) -> bool:
    return span >= FEWEST_TURNS[name] * CYCLES[name].days


def thinned_years(curves: list[tuple[int, Curve]]) -> list[tuple[int, Curve]]:
    """A year's curves to the nodes of a wide network: half of them can do without single days."""
    weeks = Polyline(52)
    return [(n, weeks if n // _NODES_ALIKE % 2 and c.size > weeks.size else c) for n, c in curves]


def with_roles(edges: list[Edge], scale: str, lined_nodes: Collection[int]) -> list[Edge]:
    """One channel's edges, marked if they go on, or are the level in a node that has a line."""
    if scale in EXTENDED.values():
        return [replace(edge, is_extended=True) for edge in edges]
    if scale == "minmax" and lined_nodes:
        return [replace(edge, is_level=edge.target in lined_nodes) for edge in edges]
    return edges


def require_days(declared: ColumnSpec, column: Input) -> None:
    """Refuse a column of numbers that is declared a date, if they cannot be days."""
    is_years = column.low > 1500 and column.high < 2200
    if is_years or column.low < FIRST_DAY or column.high > LAST_DAY + 1:
        raise InputError(
            f"`{column.name}` runs from {column.low:.10g} to {column.high:.10g}, which are no "
            "dates, nor days since 30 December 1899",
            declared.place,
            "write its cells as dates, such as 2024-12-31; or leave out `: date`, and for a trend "
            "that goes on, give its edges `beyond = line`",
        )
