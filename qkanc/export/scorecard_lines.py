"""One input's lines on a scorecard, before they are given points."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import inf, nan, nextafter
from typing import Literal, NamedTuple

import numpy as np

from qkanc.export.scorecard_axes import Axis
from qkanc.export.scorecard_extents import Curves, Extents
from qkanc.export.scorecard_marginals import marginal
from qkanc.model.fitted import Fitted
from qkanc.network.network import NO_FENCE, Input, spell


class Line(NamedTuple):
    """A band holds the values from `start` to under `stop`, where "" is no limit.

    The `text` of a category is the user's. A band that is off the card has no `points`.
    """

    kind: Literal["band", "category", "other", "empty"]
    text: str
    start: str = ""
    stop: str = ""
    points: tuple[int, ...] | None = None


@dataclass(frozen=True, eq=False)
class Characteristic:
    """An input, or a `part` of a date, with the lines of which a row falls in just one."""

    column: Input
    part: str
    is_whole: bool
    lines: list[Line]


class Term(NamedTuple):
    """What a characteristic adds to the nodes: by cells, and then by its `singles`.

    Those have one value each: a category, or an empty cell. `loose` is `cells` for values that
    need not be whole. `shares` of the training rows go with the `samples`, which are in that order.
    """

    column: Input
    axis: Axis | None
    cells: Extents
    loose: Extents
    singles: list[Line]
    samples: np.ndarray
    shares: np.ndarray | None


def class_term(fitted: Fitted, curves: Curves, index: int) -> Term:
    column = fitted.network.inputs[index]
    lines = [Line("category", spell(each)) for each in column.categories]
    lines += [Line("empty", "empty"), Line("other", "any other")]
    own = [at for at, each in enumerate(fitted.network.channels) if each.input == index]
    samples = np.sum([curves.at(at, np.arange(len(lines))) for at in own], axis=0)
    shares = np.pad(column.shares, (0, len(lines) - len(column.shares))) if column.shares else None
    none = Extents(samples[:0], samples[:0])
    return Term(column, None, none, none, lines, samples, shares)


def axis_term(fitted: Fitted, curves: Curves, axis: Axis) -> Term:
    cells = curves.extents(axis, axis.is_whole)
    loose = curves.extents(axis, False) if axis.is_whole else cells
    # Rows often lie on the ends of the domain, so the last cell is sampled at its end.
    values = np.r_[axis.edges[:-2], axis.edges[-1] - axis.is_whole]
    samples = curves.along(axis, np.r_[values, nan])
    known = marginal(fitted, axis.channel, axis.t(axis.channel, values))
    shares = np.r_[known.shares, 0] if known else None
    text = "empty" if not axis.part or axis.column.fence == NO_FENCE else "empty, or taken as empty"
    return Term(axis.column, axis, cells, loose, [Line("empty", text)], samples, shares)


def banded(
    axis: Axis, cuts: np.ndarray, points: list[tuple[int, ...]], empty: tuple[int, ...]
) -> Iterator[Line]:
    """The bands between the `cuts`, and any beyond them. Cells beyond a fence count as `empty`."""
    edges = axis.edges[cuts].tolist()
    found: list[tuple[int, ...] | None] = [*points]
    if axis.ends == "cycle":
        for (start, end), each in zip(pairwise(edges), found, strict=True):
            yield _band(axis, start, end, each)
        return
    low, high = (end * axis.ticks for end in axis.column.fence)
    if axis.ends == "clamped":
        edges[0], edges[-1] = low, high
    if low < edges[0]:
        edges, found = [low, *edges], [None, *found]
    if edges[-1] < high:
        edges, found = [*edges, high], [*found, None]
    if low > -inf:
        stop = axis.spell(nextafter(low, inf))
        yield Line("band", f"at most {axis.spell(low)}, taken as empty", "", stop, empty)
    for (start, end), each in zip(pairwise(edges), found, strict=True):
        if (start := max(start, low)) < (end := min(end, high)):
            yield _band(axis, start, end, each, start == low > -inf, end == high < inf)
    if high < inf:
        yield Line(
            "band", f"at least {axis.spell(high)}, taken as empty", axis.spell(high), "", empty
        )


def _band(
    axis: Axis,
    start: float,
    stop: float,
    points: tuple[int, ...] | None,
    is_over: bool = False,
    is_fenced: bool = False,
) -> Line:
    """If it `is_over`, it leaves out its start. If it `is_fenced`, its stop is no round number."""
    first, end = ("" if abs(each) == inf else axis.spell(each) for each in (start, stop))
    is_date, is_closed = axis.column.kind == "date", axis.is_whole and not is_fenced
    last = end and (
        axis.spell(stop - 1) if is_closed else f"{'before' if is_date else 'under'} {end}"
    )
    opening = f"{'over' if is_over else 'from'} {first}"
    if first and last:
        text = first if first == last and not is_over else f"{opening} to {last}"
    elif first:
        text = opening if is_date or is_over else f"at least {first}"
    elif last:
        text = f"{'up to' if is_date else 'at most'} {last}" if is_closed else last
    else:
        text = "any value"
    return Line("band", text, axis.spell(nextafter(start, inf)) if is_over else first, end, points)
