"""Each channel's record: how its t is worked out from an integer cell, and how exactly."""

from collections.abc import Callable
from enum import IntEnum
from fractions import Fraction
from math import ceil, floor, log, log2
from typing import NamedTuple

import numpy as np

from qkanc.network.network import NO_FENCE, Channel, Input
from qkanc.network.scaling import Scaling, minmax
from qkanc.packing.polynomials import LOG_BITS, logarithm
from qkanc.packing.scales import EMPTY_CELL, LARGEST_CELL, knots_of, within_reach
from qkanc.packing.splines import Span
from qkanc.packing.table import Field

# The bits after the point in t.
T_BITS = 26


class Kind(IntEnum):
    RAMPS = 0
    CLASS = 1
    LOG = 2
    MARK = 3
    PERIODIC = 4
    CALENDAR = 5


class Source(NamedTuple):
    kind: Kind
    fields: list[Field]
    span: Span


def source_of(
    channel: Channel, column: Input, scale: float | None, derived: np.ndarray | None = None
) -> Source:
    """`derived` says which of a class's categories are predicted as the average."""
    if column.categories:
        kind, (own, span) = Kind.CLASS, _class(column, scale, derived)
    else:
        assert scale
        scaling = within_reach(channel.scaling)
        kind, record = _RECORDS["calendar" if scaling.is_cycle else scaling.kind]
        own, span = record(scaling, scale)
        own = _fence(column, scale) + own
    return Source(kind, [("input", channel.input), ("kind", int(kind)), *own], span)


def _class(
    column: Input, scale: float | None, derived: np.ndarray | None
) -> tuple[list[Field], Span]:
    fields = [("count", column.size), ("has_empty", int(column.has_empty))]
    fields.append(("is_listed", int(scale is not None)))
    if scale:
        fields += [("code", round(float(each) * scale)) for each in column.categories]
    fields += [("is_learnt", int(derived is None or not derived[k])) for k in range(column.size)]
    return fields, Span(0, column.size, 0, column.fill)


def _fence(column: Input, scale: float) -> list[Field]:
    """The first and the last cell within the fence."""
    if column.fence == NO_FENCE:
        return [("has_fence", 0)]
    low, high = column.fence
    below, above = (_cells_near(np.array([each * scale])) for each in (low, high))
    first = below[below / scale > low].min(initial=LARGEST_CELL)
    last = above[above / scale < high].max(initial=EMPTY_CELL)
    return [("has_fence", 1), ("first", int(first)), ("last", int(last))]


def _cells_near(places: np.ndarray) -> np.ndarray:
    near = np.rint(places)[:, None] + np.arange(-1, 2)
    return np.clip(near.ravel(), EMPTY_CELL + 1, LARGEST_CELL).astype(np.int64)


def _ends(knots: np.ndarray) -> tuple[int, int]:
    """The cells that enclose the knots."""
    return floor(round(knots[0], 6)), ceil(round(knots[-1], 6))


def _slope(rise: float, run: int) -> tuple[int, int]:
    """A shift and a factor of 16 bits, which together take `run` to `rise`."""
    if not run:
        return 0, 0
    shift = max(ceil(log2(max(rise, 1) / run) + 1e-4), 0)
    return shift, round(max(rise, 0) * 2**16 / (run << shift))


def _span(scaling: Scaling, values: np.ndarray, found: np.ndarray, slack: float) -> Span:
    """From the t that is found at the values where its error is worst. The last is the fill."""
    true = scaling.at(values)
    error = float(np.abs(found - true).max()) + slack
    low, high = min(found.min(), true.min()), max(found.max(), true.max())
    return Span(float(low) - slack, float(high) + slack, error, float(true[-1]))


def _ramps(scaling: Scaling, scale: float) -> tuple[list[Field], Span]:
    """A polyline through the true t at the cells that are nearest to its knots."""
    knots = knots_of(scaling) * scale
    start, stop = _ends(knots)
    cells = np.unique([start, *np.rint(knots[1:-1]), stop]).astype(np.int64)
    wanted = scaling.at(cells / scale) * 2**T_BITS
    fill = round(min(max(scaling.parameters[0] * scale, start), stop))
    heights = [round(wanted[0])]
    fields = [("start", start), ("fill", fill - start), ("base", heights[0])]
    runs = np.diff(cells).tolist() or [0]
    for at, run in enumerate(runs, 1):
        shift, slope = _slope(wanted[at] - heights[-1] if run else 0, run)
        heights.append(heights[-1] + ((run << shift) * slope >> 16))
        fields += [("run", run), ("shift", shift), ("slope", slope), ("more", int(at < len(runs)))]
    # Both are straight between the cells that are next to a knot.
    near = _cells_near(np.append(knots, cells))
    found = np.interp(np.append(near, fill), cells, heights[: len(cells)]) / 2**T_BITS
    return fields, _span(scaling, np.append(near / scale, np.nan), found, 2.0 ** (1 - T_BITS))


def _logarithm(scaling: Scaling, scale: float) -> tuple[list[Field], Span]:
    """One ramp, on the logarithm of the distance from the pole."""
    fill, _, _, origin, per_unit, _ = scaling.parameters
    knots, pole = knots_of(scaling) * scale, (origin - 1 / per_unit) * scale
    start = max(round(knots[0]), floor(pole) + 1)
    run = max(_ends(knots)[1] - start, 1)
    lift = max(floor(log2(2**30 / (run + start - pole))), 0)
    exact = (start - pole) * 2**lift
    unit = min(max(round(exact), 1), 2**30)
    octaves = log2(1 + (run << lift) / unit)
    first, last = scaling.at(np.array([start, start + run]) / scale) * 2**T_BITS
    shift, slope = _slope(last - first, ceil(octaves * 2**LOG_BITS) + 2**10)
    slope = round((last - first) * 2**16 / (octaves * 2 ** (LOG_BITS + shift)))
    gain = slope * 2.0 ** (shift + LOG_BITS - 16 - T_BITS)
    filled = round(min(max(fill * scale - start, 0), run))
    fields = [("start", start), ("fill", filled), ("base", round(first)), ("run", run)]
    fields += [("lift", lift), ("unit", unit), ("shift", shift), ("slope", slope), ("more", 0)]
    # About the true pole, the error is straight in the logarithm, and so is worst at an end.
    near = _cells_near(np.append(knots, [start, start + run]))
    past = np.append(np.clip(near - start, 0, run), filled)
    found = first / 2**T_BITS + gain * np.log1p(past / (start - pole)) / log(2)
    slack = gain * (2 * logarithm().error + abs(log2(unit / exact))) + 2.0 ** (1 - T_BITS)
    return fields, _span(scaling, np.append(near / scale, np.nan), found, slack)


def _calendar(scaling: Scaling, scale: float) -> tuple[list[Field], Span]:
    """The exact remainder of a cycle, or of four years, and then a ramp."""
    start, days = scaling.parameters[3:5]
    period = round(days * (4 if days % 1 else 1) * scale)
    phase = (EMPTY_CELL - round(start * scale)) % period
    fill = float(scaling.at(np.array([np.nan]))[0]) * ceil(days)
    ramp, span = _ramps(minmax(fill, 0, ceil(days)), scale)
    return [("period", period), ("phase", phase), ("year", round(floor(days) * scale)), *ramp], span


def _periodic(scaling: Scaling, scale: float) -> tuple[list[Field], Span]:
    """Turns that wrap round at 32 bits, for each half of the cell."""
    fill, _, _, origin, frequency = scaling.parameters
    step = Fraction(frequency) / Fraction(scale)

    def turn(turns: Fraction) -> int:
        return (round(turns * 2**32) + 2**31) % 2**32 - 2**31

    cell = round(fill * scale)
    fields = [("usual", cell), ("phase", turn(-Fraction(origin) * Fraction(frequency)))]
    fields += [("fine", turn(step)), ("coarse", turn(step * 2**16))]
    # `predict` itself rounds, the more the farther out a cell is.
    error = 2.0**-16 + (2**31 * float(step) + abs(origin * frequency)) * 2.0**-50
    error += abs(cell / scale - fill) * frequency
    return fields, Span(0, 1, error, float(scaling.at(np.array([fill]))[0]), wraps=True)


_RECORDS: dict[str, tuple[Kind, Callable[[Scaling, float], tuple[list[Field], Span]]]] = {
    "minmax": (Kind.RAMPS, _ramps),
    "quantile": (Kind.RAMPS, _ramps),
    "log": (Kind.LOG, _logarithm),
    "empty": (Kind.MARK, lambda scaling, scale: ([], Span(0, 1, 0, 0))),
    "periodic": (Kind.PERIODIC, _periodic),
    "calendar": (Kind.CALENDAR, _calendar),
}
