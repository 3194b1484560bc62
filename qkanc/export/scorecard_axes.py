"""What a scorecard reads a number or a date along, and where its bands may be cut."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from math import ceil, floor, log10
from typing import Literal

import numpy as np

from qkanc.base.days import EPOCH, iso_of_days
from qkanc.export.scorecard_marginals import marginal
from qkanc.model.fitted import Fitted
from qkanc.network.network import Input, spell
from qkanc.network.scaling import CYCLES, Scaling

# No band can follow a curve that goes on for ever. A card follows it by this share of its domain.
_REACH = 0.25
# Whole values that lie closer than this, in t, cannot be told from any others.
_FINEST_WHOLE_STEP, _MOST_WHOLE_VALUES = 1 / 32, 1000
_WEEKDAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"
_MONTHS = "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"
_PARTS = {"day": "time of day", "week": "day of the week", "year": "time of year"}
_MINUTES_A_DAY = 1440
# The fourth year from the start of that cycle holds a leap day.
_TO_LEAP_YEAR = 3 * 365

# A way to round: about how far apart its numbers are, and the last of them up to each value.
Rounding = tuple[float, Callable[[np.ndarray], np.ndarray]]


@dataclass(frozen=True, eq=False)
class Axis:
    """An input, or one `part` of a date. Its cell is `origin + value / ticks`.

    Bands may be cut at the `edges`, which are the multiples of their `steps`. If it `is_whole`, the
    rows' values are taken to be whole. Past its `ends` the curves are level, start again or go on.
    """

    column: Input
    scalings: dict[int, Scaling]
    ends: Literal["clamped", "cycle", "open"]
    edges: np.ndarray
    steps: np.ndarray
    is_whole: bool = False
    part: str = ""
    origin: float = 0
    ticks: int = 1

    def t(self, channel: int, values: np.ndarray) -> np.ndarray:
        scaling = self.scalings[channel]
        t = scaling.at(self.origin + values / self.ticks)
        is_end = self.ends == "cycle" and scaling.kind != "empty"
        return np.where(is_end & (values == self.edges[-1]), 1.0, t)

    @property
    def channel(self) -> int:
        """One that follows the value."""
        return min(self.scalings, key=lambda at: self.scalings[at].kind == "empty")

    def spell(self, value: float) -> str:
        if self.column.kind != "date":
            return spell(float(value))
        days = self.origin + value / self.ticks
        if not self.part:
            return iso_of_days(days)
        day, minutes = divmod(round(days * _MINUTES_A_DAY), _MINUTES_A_DAY)
        date, time = EPOCH + timedelta(day), f"{minutes // 60:02}:{minutes % 60:02}"
        if self.part == _PARTS["day"]:
            return "24:00" if day > self.origin else time
        is_week = self.part == _PARTS["week"]
        name = _WEEKDAYS[date.weekday()] if is_week else f"{date.day} {_MONTHS[date.month - 1]}"
        return name if self.ticks == 1 else f"{name} {time}"


# What the curves add to the nodes at some values of an axis.
Heights = Callable[[Axis, np.ndarray], np.ndarray]


def axes_of(fitted: Fitted, index: int, cells: int, heights: Heights) -> list[Axis]:
    """An input's axes, each cut into about this many cells. The first is the input itself."""
    network, column = fitted.network, fitted.network.inputs[index]
    own = {at: each.scaling for at, each in enumerate(network.channels) if each.input == index}
    if column.kind == "date":
        return list(_date_axes(column, own, cells))
    axis = _spanning(column, own)
    low, high = axis.edges
    found = _cut(axis, _even_marks(axis, cells, heights), _decimals(low, high))
    if not _are_whole(column.low, column.high, column.fill):
        return [found]
    if high - low <= _MOST_WHOLE_VALUES:
        edges = np.arange(floor(low), ceil(high) + 1 + (axis.ends != "cycle"), dtype=float)
        whole = _cut(replace(axis, is_whole=True), edges, _decimals(edges[0], edges[-1]))
        t = whole.t(whole.channel, whole.edges[:-1])
        is_coarse = np.diff(t).max(initial=0) > _FINEST_WHOLE_STEP
        if is_coarse and (known := marginal(fitted, whole.channel, t)) and known.holds_all:
            return [whole]
    # The values may yet be whole, so a fraction in an edge is a last resort.
    return [replace(found, steps=np.where(found.steps < 1, found.steps / 1000, found.steps))]


def _are_whole(*values: float) -> bool:
    return all(abs(each) < 1e15 and abs(each - round(each)) < 1e-6 for each in values)


def _spanning(column: Input, scalings: dict[int, Scaling]) -> Axis:
    """An axis of one cell, which is all that the card tells apart."""
    low, high = column.low, column.high
    if column.kind == "periodic":
        return Axis(column, scalings, "cycle", np.array([low, high]), np.ones(2))
    if not any(each.is_extended for each in scalings.values()):
        return Axis(column, scalings, "clamped", np.array([low, high]), np.ones(2))
    reach = (high - low) * _REACH or 1.0
    step = 10.0 ** floor(log10(reach))
    # Not below 0 for what never was, and not towards the pole of a logarithm.
    least = max(low - reach, 0) if low >= 0 else low - reach
    if any(each.kind == "log_line" for each in scalings.values()):
        least, fine = low, 10.0 ** (floor(log10(abs(low) or 1)) - 1)
    else:
        fine = step
    ends = _tidy(np.array([floor(least / fine) * fine, ceil((high + reach) / step) * step]))
    return Axis(column, scalings, "open", ends.clip(*column.fence), np.ones(2))


def _even_marks(axis: Axis, cells: int, heights: Heights) -> np.ndarray:
    """Values that are about evenly spaced on their scales, and closer where a curve is steep."""
    low, high = axis.edges
    near = (high - low) * np.geomspace(1e-12, 1, 400)
    middle = (axis.column.fill - axis.origin) * axis.ticks
    values = np.r_[np.linspace(low, high, cells), low + near, middle - near, middle + near]
    values = np.unique(values.clip(low, high))
    t = np.column_stack([axis.t(at, values) for at in axis.scalings])
    moves = np.abs(np.diff(np.hstack([t, heights(axis, values)]), axis=0))
    moves /= moves.sum(axis=0) + 1e-300
    own = moves[:, : t.shape[1]].mean(axis=1) + moves[:, t.shape[1] :].mean(axis=1)
    progress = np.r_[0, np.cumsum(own + 1e-9)]
    return np.interp(np.linspace(progress[0], progress[-1], cells + 1), progress, values)


def _tidy(values: np.ndarray) -> np.ndarray:
    """The numbers that a person would write, as 0.3 for 3 × 0.1."""
    return np.array([float(f"{each:.15g}") for each in values]) + 0.0


def _multiples(step: float) -> Rounding:
    return step, lambda values: np.floor(values / step + 1e-9) * step


def _decimals(low: float, high: float) -> Iterator[Rounding]:
    top = ceil(log10(max(abs(low), abs(high), 1e-280)))
    return (_multiples(size * 10.0**power) for power in range(top, top - 15, -1) for size in (5, 1))


def _cut(axis: Axis, marks: np.ndarray, roundings: Iterable[Rounding]) -> Axis:
    """The axis with the roundest number between each two marks. Its ends are the outer marks."""
    edges, steps = np.full((2, len(marks) - 1), np.nan)
    for step, rounded in roundings:
        is_new = np.isnan(edges) & ((found := rounded(marks[1:])) > marks[:-1])
        edges[is_new], steps[is_new] = found[is_new], step
    edges, firsts = np.unique(_tidy(edges), return_index=True)
    is_inner = (marks[0] < edges) & (edges < marks[-1])
    edges = np.r_[marks[0], edges[is_inner], marks[-1]]
    return replace(axis, edges=edges, steps=np.r_[np.inf, steps[firsts][is_inner], np.inf])


def _date_axes(column: Input, scalings: dict[int, Scaling], cells: int) -> Iterator[Axis]:
    """The trend, then each cycle. They count days, hours or minutes, as the rows seem to."""
    seen = np.array([column.low, column.high, column.fill])
    has_times = any(each.kind == "day" for each in scalings.values())
    ticks = next((n for n in (1, 24)[has_times:] if _are_whole(*seen * n)), _MINUTES_A_DAY)
    trend = _spanning(column, {at: e for at, e in scalings.items() if not e.is_cycle})
    first, last = trend.edges
    edges = np.array([floor(first), floor(last) + 1], float) * ticks
    axes = [replace(trend, edges=edges)]
    for at, each in scalings.items():
        if each.is_cycle:
            days, start = CYCLES[each.kind]
            start += _TO_LEAP_YEAR * (each.kind == "year")
            edges = np.array([0.0, ceil(days) * ticks])
            part = _PARTS[each.kind]
            axes.append(Axis(column, {at: each}, "cycle", edges, edges, part=part, origin=start))
    for axis in axes:
        axis = replace(axis, ticks=ticks, is_whole=ticks < _MINUTES_A_DAY)
        yield _cut(axis, np.linspace(axis.edges[0], axis.edges[1], cells + 1), _calendar(axis))


def _calendar(axis: Axis) -> Iterator[Rounding]:
    """Years, quarters and months, then days, hours and minutes."""

    def months(count: int) -> Rounding:
        def rounded(values: np.ndarray) -> np.ndarray:
            epoch = np.datetime64(EPOCH)
            days = epoch + np.floor(axis.origin + values / axis.ticks).astype(np.int64)
            own = days.astype("datetime64[M]").astype(np.int64) // count * count
            firsts = own.astype("datetime64[M]").astype("datetime64[D]") - epoch
            return (firsts.astype(float) - axis.origin) * axis.ticks

        return count * 30.5 * axis.ticks, rounded

    if axis.part in ("", _PARTS["year"]):
        yield from map(months, (12, 3, 1))
    for minutes in (_MINUTES_A_DAY, 360, 60, 15, 5, 1):
        if (step := minutes * axis.ticks / _MINUTES_A_DAY) >= 1:
            yield _multiples(step)
