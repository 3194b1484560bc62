"""A layer in 32-bit fixed point: its gains, heights and shifts, and a bound on each node's error.

The bounds are worked out from the control points alone, so they hold for every input.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import ceil, floor, log2

import numpy as np

from qkanc.base.errors import InputError
from qkanc.curves import Curve
from qkanc.curves.basis import basis_matrix
from qkanc.model.fitted import Fitted
from qkanc.packing.layout import GAIN_BITS, CurveRecord, LayerRecord, Part
from qkanc.packing.splines import Span, finer

# Values stay below this power of two, which leaves room for the halves of a product.
VALUE_BITS = 29
POSITION_BITS = 16
_MOST_INTERVALS = 2 ** (VALUE_BITS - POSITION_BITS)
_FEWEST_NODE_BITS, _MOST_NODE_BITS = 8, 28
# What `predict` may lose to its own rounding, as a share of a node's size.
_FLOAT_SLACK = 1e-12


def too_wild() -> InputError:
    return InputError(
        "for some inputs this model's nodes are so far out that 32 bits cannot hold them",
        hint="use `bspline` curves after the first layer, or export it with `--precision float`",
    )


@dataclass(frozen=True)
class _Curve:
    """A part with the points `low + step * levels`. A class's last level is its average."""

    part: Part
    span: Span
    true: np.ndarray
    levels: np.ndarray
    low: float
    step: float
    is_read: np.ndarray | slice

    @property
    def rise(self) -> float:
        """What the node gains when the evaluated levels fill all their bits."""
        return self.step * 2**self.part.spline.bits / self.part.spline.factor


def _curve(fitted: Fitted, part: Part, span: Span) -> _Curve:
    averaged, spline = fitted.averaged, part.spline.covering(span)
    if spline.count > _MOST_INTERVALS:
        raise too_wild()
    part, top = part._replace(spline=spline), 2**spline.bits - 1
    true = averaged.points[averaged.network.wiring.points[part.edge]]
    is_read: np.ndarray | slice = slice(None)
    if spline.degree:
        true = true[part.places]
        points = spline.points_for(part.curve, true)
    else:
        true = np.append(true[: spline.size], true[-1])
        derived = averaged.derived[averaged.network.channels[part.source].input]
        is_read = np.append(~derived[: spline.size], True)
        points = np.where(is_read, true, true[:-1][is_read[:-1]][0])
    low, width = float(points.min()), float(np.ptp(points))
    # The curve's own step loses nothing, if its levels fit.
    step = float(fitted.lattice.step[fitted.network.wiring.points[part.edge][part.places][-1]])
    if spline.is_copy or not 0 < width < step * (top + 1e-6):
        step = width / top
    levels = (points - low) / (step or 1)
    fine = np.ones(len(levels))
    fine[-1] = 1 if spline.degree else 2 ** (finer(spline.bits) - spline.bits)
    return _Curve(part, span, true, np.rint(levels * fine) / fine, low, step, is_read)


@lru_cache(maxsize=16)
def _basis_at(curve: Curve, t: float) -> np.ndarray:
    return basis_matrix(curve, np.array([t]))[0]


class FixedLayer:
    """A layer whose sources have these `spans`, and `point_bits` after the point.

    `room` has the most units that each node can be given, for each 1 of its value.
    """

    def __init__(
        self,
        fitted: Fitted,
        nodes: int,
        parts: Sequence[Part],
        spans: Mapping[int, Span],
        point_bits: int,
    ) -> None:
        self._curves = [_curve(fitted, part, spans[part.source]) for part in parts]
        splines = [(e.part.spline, e.span) for e in self._curves if e.part.spline.degree]
        far = max((max(-s.low, s.high, 1) * own.intervals for own, s in splines), default=1)
        growth = max((own.growth(span) for own, span in splines), default=1)
        stored = (e.part.spline for e in self._curves)
        self._least_up = max((e.bits if e.degree else finer(e.bits) for e in stored), default=0)
        if not (far <= _MOST_INTERVALS and growth <= 2 ** (VALUE_BITS - self._least_up)):
            raise too_wild()
        self._t_bits = min(VALUE_BITS - ceil(log2(far)), max(point_bits, POSITION_BITS))
        self._drop, self._most_up = point_bits - self._t_bits, VALUE_BITS - ceil(log2(growth))
        # A node starts at the sum of its curves' lows, and each then adds a part of its rise.
        starts, falls, rises, self._steepest, self.usual = np.zeros((5, nodes))
        for each in self._curves:
            node, part = each.part.node, each.part
            hull = part.spline.hull(each.levels, each.span) * each.step
            low, high = float(hull.min()), float(hull.max())
            starts[node] += each.low
            falls[node] += min(low, 0)
            rises[node] += max(high, 0)
            self._steepest[node] = max(self._steepest[node], each.rise)
            basis = _basis_at(part.curve, each.span.usual)
            self.usual[node] += basis @ each.true[: len(basis)]
        self.lows, self.highs = starts + falls, starts + rises
        self._sizes = np.max([-self.lows, self.highs, rises, -falls], axis=0) + 1e-280
        self.room = 0.999 * np.minimum(
            2**VALUE_BITS / self._sizes, 2**self._most_up / (self._steepest + 1e-280)
        )

    def point_bits(self, unit: float = 1.0) -> int:
        """The most bits after the point that all the nodes have room for, counted in `unit`."""
        bits = floor(log2((self.room / unit).min(initial=2**_MOST_NODE_BITS)))
        if bits < _FEWEST_NODE_BITS:
            raise too_wild()
        return bits

    def rounded(self, units: np.ndarray) -> tuple[LayerRecord, list[Span]]:
        """The record for nodes that count in these units, and each node's span."""
        needed = (self._steepest * units).max(initial=1) * 1.0001
        up = min(max(ceil(log2(needed)), self._least_up), self._most_up)
        records, sums = [], np.zeros((len(units), 5))
        for each in self._curves:
            record, bounds = self._rounded(each, up, float(units[each.part.node]))
            records.append(record)
            sums[each.part.node] += bounds
        lows, highs, least_gaps, most_gaps, slacks = sums.T
        # The height takes up the middle of the gaps between the stored curves and the true ones.
        heights = np.rint(-(least_gaps + most_gaps) / 2 * units)
        errors = (most_gaps - least_gaps) / 2 + slacks + 0.5 / units + _FLOAT_SLACK * self._sizes
        ends = heights / units + lows - errors, heights / units + highs + errors
        spans = [Span(*own) for own in np.transpose([*ends, errors, self.usual]).tolist()]
        down = self._t_bits - POSITION_BITS
        return LayerRecord(records, heights.astype(int).tolist(), self._drop, down, up), spans

    def _rounded(self, each: _Curve, up: int, unit: float) -> tuple[CurveRecord, tuple[float, ...]]:
        """The record. Then the curve's least and greatest values and gaps, and its other errors."""
        part, spline, span = each.part, each.part.spline, each.span
        gain = round(each.rise * unit * 2.0 ** (GAIN_BITS - up))
        points = each.levels * (gain * 2.0 ** (up - GAIN_BITS - spline.bits) * spline.factor / unit)
        hull = spline.hull(points, span)
        gaps = spline.distance(points[each.is_read], part.curve, each.true[each.is_read], span)
        slack = (1 + spline.rounding(span) * gain / 2**GAIN_BITS) / unit
        if not spline.degree:
            average = round(each.levels[-1] * 2 ** (finer(spline.bits) - spline.bits))
            record = CurveRecord(part, each.levels[:-1], gain, average)
        else:
            moved = span.error + 2.0**-self._t_bits + 2.0**-POSITION_BITS / spline.intervals
            slack += spline.steepest(points, span) * moved
            if span.wraps:  # near the seam, the two may be at opposite ends
                slack += spline.jump(points)
            record = CurveRecord(part, each.levels, gain)
        return record, (hull.min(), hull.max(), gaps.min(), gaps.max(), slack)
