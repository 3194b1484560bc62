"""Defaults for what a model file leaves out, chosen from the training rows alone."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from qkanc.curves import Bezier, BSpline, Curve
from qkanc.encodings import Binary
from qkanc.language.spec import Scale
from qkanc.network import scaling
from qkanc.network.network import Input
from qkanc.network.scaling import Scaling
from qkanc.network.wiring import Edge

ENCODING = Binary(8)
# Up to this many different values, a polynomial through them has fewer points than a spline.
_FEW_VALUES = 4
# How far an input's distribution may be from even before it is rescaled (Kolmogorov's distance).
_SKEWED, _UNEVEN = 0.15, 0.25
_ROWS_A_HIDDEN_INTERVAL = 80
# A deep network with more control points than this is fitted block by block, which is far slower.
MOST_POINTS_TOGETHER = 1800
FEWEST_WIDE_NODES, WIDE_HIDDEN_CURVE = 16, BSpline(8, 1)
_WIDE_INTERVALS, _FEWEST_WIDE_INTERVALS, _ROWS_FOR_FINER = 32, 4, 1000
# From this many inputs, most have too few rows to show an effect of their own.
MANY_INPUTS = 50
MOST_WIDE_POINTS = 2 * _WIDE_INTERVALS + 1
# The last interval's slope goes on beyond the domain, so it must rest on many rows.
WIDE_EXTENDED_CURVE = BSpline(4, 1)
_FEWEST_NODES_FOR_DETAIL = 4
_ROWS_A_DETAIL_INTERVAL = 10
_FEWEST_DETAIL_INTERVALS, _MOST_DETAIL_INTERVALS = 16, 1024


def intervals(rows: int, edges: int) -> int:
    """The default number of spline intervals: it rises with the rows, and falls with the edges."""
    return int(np.clip(round(2.5 * (rows / edges) ** (1 / 3)), 3, 12))


def _distinct(sample: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(sample))) + 1


def input_curve(sample: np.ndarray, spline: int) -> Curve:
    distinct = _distinct(sample)
    repeated = len(sample) >= 4 * distinct
    if distinct <= _FEW_VALUES and repeated:
        return Bezier(max(distinct - 1, 1))
    return BSpline(spline)


def is_wide(widths: Sequence[int]) -> bool:
    """Whether there is one hidden layer, of so many nodes that it is fitted by minibatches."""
    return len(widths) == 3 and widths[1] >= FEWEST_WIDE_NODES


def wide_intervals(rows: int, inputs: int) -> int:
    """The most intervals on an input of a wide network. Many inputs have few rows for each."""
    most = _WIDE_INTERVALS * (2 if rows >= _ROWS_FOR_FINER else 1)
    if inputs < MANY_INPUTS:
        return most
    return min(1 << max(rows // inputs, _FEWEST_WIDE_INTERVALS).bit_length() - 1, most)


def wide_curve(sample: np.ndarray, most: int) -> Curve:
    """An input's curve in a wide network: a polyline, with a power of two of intervals."""
    distinct = _distinct(sample) if len(sample) else most
    return BSpline(1 if distinct <= 2 else min(1 << (distinct - 1).bit_length(), most), 1)


def hidden_curve(rows: int, exact: bool) -> Curve:
    """The default hidden curve: a spline, or a polynomial if an `exact` BQM is needed."""
    return Bezier(2) if exact else BSpline(min(max(rows // _ROWS_A_HIDDEN_INTERVAL, 3), 6))


def with_details(edges: list[Edge], samples: Mapping[int, np.ndarray], rows: int) -> list[Edge]:
    """The edges, with fine linear splines from channels whose values repeat to one hidden node.

    Such a value often identifies a recipe, a lot or a site, whose effect no smooth curve follows.
    Channels with the fewest distinct values go first, until MOST_POINTS_TOGETHER is reached.
    """
    last = max(edge.target for edge in edges if not edge.layer)
    if last + 1 < _FEWEST_NODES_FOR_DETAIL:
        return edges
    edges, room = list(edges), MOST_POINTS_TOGETHER - sum(edge.curve.size for edge in edges)
    candidates = [
        (_distinct(samples[edge.source]), index, edge)
        for index, edge in enumerate(edges)
        if (edge.layer, edge.target, edge.shape) == (0, last, None) and edge.source in samples
    ]
    for distinct, index, edge in sorted(candidates):
        wanted = min(4 * distinct, rows / _ROWS_A_DETAIL_INTERVAL, _MOST_DETAIL_INTERVALS)
        # Powers of two, so that few kernels are compiled.
        count = 2 ** round(np.log2(max(wanted, 1)))
        unresolved = 3 * edge.curve.size < distinct <= len(samples[edge.source]) / 2
        if unresolved and _FEWEST_DETAIL_INTERVALS <= count <= room:
            edges[index], room = replace(edge, curve=BSpline(count, 1)), room - count
    return edges


def input_scale(column: Input, sample: np.ndarray) -> Scale:
    """An input's default scale: min-max, unless that crowds most rows into a small range."""
    if column.high <= column.low or len(sample) < 2:
        return "minmax"
    ranks = (np.searchsorted(sample, sample) + np.searchsorted(sample, sample, "right")) / 2

    def unevenness(values: np.ndarray, low: float, high: float) -> float:
        return float(np.abs(ranks / len(sample) - (values - low) / (high - low)).max())

    plain = unevenness(sample, column.low, column.high)
    if plain > _SKEWED and 0 < 2 * column.low < column.high < 1e100 * column.low:
        logged = unevenness(np.log(sample), np.log(column.low), np.log(column.high))
        if logged < min(0.7 * plain, _UNEVEN):
            return "log"
    return "quantile" if plain > _UNEVEN else "minmax"


def scaling_of(column: Input, scale: str, sample: np.ndarray) -> Scaling:
    """The scaling of a `Scale`, of an extended one, or of a cycle."""
    ends = column.fill, column.low, column.high
    if scale in scaling.CYCLES:
        return scaling.cycle(column.fill, scale)
    for plain, extended in scaling.EXTENDED.items():
        if scale == extended:
            return scaling.extended(scaling_of(column, plain, sample))
    if column.kind == "class":
        return column.indexing
    if column.kind == "periodic":
        return scaling.periodic(*ends)
    if scale == "minmax" or column.high - column.low < 1e-300 or not len(sample):
        return scaling.minmax(*ends)
    if scale == "ranks":
        return scaling.ranked(scaling_of(column, input_scale(column, sample), sample), sample)
    if scale == "quantile":
        return scaling.quantile(*ends, sample)
    # If the low end is not positive, the unit is the gap from it to the next value.
    above = sample[sample > column.low]
    step = (above[0] if len(above) else column.high) - column.low
    return scaling.logarithmic(*ends, column.low if column.low > 0 else float(step))
