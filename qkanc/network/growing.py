"""Widens a network's domains, so that on the old ones its curves have the same functions.

Splines gain whole intervals, and join them in pairs once they have too many. Polynomials and
waves of a declared period are only written anew. No other curve can grow exactly.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from math import ceil, floor, gcd, isfinite, log2

import numpy as np

from qkanc.curves import Bezier, BSpline, Curve, Fourier
from qkanc.curves.stretching import Affine
from qkanc.language.spec import ModelSpec
from qkanc.network import scaling
from qkanc.network.edges import edge_options
from qkanc.network.growth import MOST_LEVELS, Growth
from qkanc.network.network import Channel, Input, Network
from qkanc.network.resolve import MOST_POINTS
from qkanc.network.scaling import Scaling
from qkanc.network.wiring import wire

# A domain grows by about one part in this many at least, so that it seldom has to.
_HEADROOM = 8
# A spline may reach twice its first intervals, or this many, before they are joined.
_AMPLE_INTERVALS = 32
# The limits of the curves' own options.
_MOST_INTERVALS, _SHORTEST_PERIOD = 2000, 1e-3
# The cells that a constant input begins with, if nothing says how fine its curve should be.
_FIRST_CELLS = 4


class Grower:
    """Grows one network. The curves of `open_inputs` were defaults, so they may change in kind.

    If it `keeps_size`, no curve gets more points than it had at first. Intervals are also joined
    until the network `fits`.
    """

    def __init__(
        self,
        network: Network,
        open_inputs: Collection[str] = (),
        keeps_size: bool = False,
        fits: Callable[[Network], bool] = lambda network: True,
    ) -> None:
        self._network, self._open, self._keeps_size = network, open_inputs, keeps_size
        self._fits = fits
        self._curves: dict[int, set[Curve]] = {}
        for run in network.wiring.runs:
            if not run.first.layer:
                self._curves.setdefault(run.first.source, set()).add(run.first.curve)
        scales = Counter(column.name for column in network.clamped_channels.values())
        # Under two scales, the knots of one would not end where those of the other do.
        self.channels = {
            column.name: at
            for at, column in network.clamped_channels.items()
            if scales[column.name] == 1 and all(map(_can_grow, self._curves.get(at, ())))
        }

    def covering(self, extents: Mapping[str, tuple[float, float]], slack: float = 0.0) -> Network:
        """The network whose domains hold these least and greatest values, where they can.

        A number's domain stays as it is for values within `slack` of it in t. If none grows, the
        result is the network itself.
        """
        wanted = {
            at: growth
            for name, ends in extents.items()
            if (at := self.channels.get(name)) is not None
            if (growth := self._reaching(at, *ends, slack))
        }
        return self._ending_at(self._fitting(wanted), extents)

    def meeting(self, other: Network) -> Network:
        """The network whose domains hold those of another, where the two began alike."""
        wanted = {}
        for column in other.inputs:
            if (theirs := column.growth) and (at := self.channels.get(column.name)) is not None:
                mine = self._growth(at, theirs.is_cut)
                if mine.origin == theirs.origin and mine.cells == theirs.cells and mine != theirs:
                    mine = mine if mine.count else replace(mine, level=theirs.level)
                    level = max(mine.level, theirs.level)
                    mine, theirs = (each.coarser(level - each.level) for each in (mine, theirs))
                    start, stop = min(mine.start, theirs.start), max(mine.stop, theirs.stop)
                    wanted[at] = replace(mine, start=start, stop=stop)
        extents = {each.name: (each.low, each.high) for each in other.inputs if each.growth}
        return self._ending_at(self._fitting(wanted), extents)

    def _ending_at(self, network: Network, extents: Mapping[str, tuple[float, float]]) -> Network:
        """The network whose dates are clamped where their rows end, though their grids go on.

        Otherwise a forecast would follow the level's last slope, which may rest on a few days.
        """
        inputs, channels = list(network.inputs), list(network.channels)
        for name, at in self.channels.items():
            before, index = self._column(at), channels[at].input
            if before.kind == "date" and (growth := inputs[index].growth):
                fill, first, last, *own = self._scale(at, growth).parameters
                low, high = extents.get(name, (before.low, before.high))
                low, high = max(min(low, before.low), first), min(max(high, before.high), last)
                inputs[index] = replace(inputs[index], low=low, high=high)
                channels[at] = Channel(index, Scaling("minmax", (fill, low, high, *own)))
        if (*inputs, *channels) == (*network.inputs, *network.channels):
            return network
        return replace(network, inputs=tuple(inputs), channels=tuple(channels))

    def _column(self, at: int) -> Input:
        return self._network.inputs[self._network.channels[at].input]

    def _growth(self, at: int, may_cut: bool) -> Growth:
        """A channel's growth so far, which may be none."""
        column, curves = self._column(at), self._curves.get(at, set())
        if column.growth:
            return column.growth
        is_cut = may_cut and len(curves) == 1 and all(isinstance(c, Bezier) for c in curves)
        cells = gcd(*(c.intervals for c in curves if isinstance(c, BSpline)), is_cut) or _HEADROOM
        origin = self._network.channels[at].scaling.parameters[1:]
        return Growth(origin, column.fence, cells, is_cut, 0, 0, cells if origin[3] else 0)

    def _origin(self, at: int, growth: Growth) -> Scaling:
        """The first scale. Its value for an empty cell stays where the first domain clamped it."""
        present, (low, high) = self._network.channels[at].scaling, growth.origin[:2]
        return Scaling(present.kind, (min(max(present.parameters[0], low), high), *growth.origin))

    def _scale(self, at: int, growth: Growth) -> Scaling:
        origin, ends = self._origin(at, growth), map(growth.position, (growth.start, growth.stop))
        if growth.was_constant:
            return scaling.minmax(origin.parameters[0], *(growth.origin[0] + end for end in ends))
        return scaling.stretched(origin, *ends)

    def _reaching(self, at: int, low: float, high: float, slack: float) -> Growth | None:
        column = self._column(at)
        if not (low < column.low or high > column.high):
            return None
        slack *= column.kind == "number"  # the latest dates matter most to a forecast
        growth = self._growth(at, column.name in self._open and not self._keeps_size)
        values, origin = np.array([min(low, column.low), max(high, column.high)]), growth.origin[0]
        if growth.was_constant:
            ends = values - origin
        else:
            ends = scaling.continued(self._origin(at, growth), values)
        if not growth.count and (span := ends[1] - ends[0]) > 0 and isfinite(span):
            cells = _FIRST_CELLS if growth.is_cut else growth.cells
            level = ceil(log2(span / cells))
            are_whole = growth.is_cut and not (ends % 1).any()
            growth = replace(growth, level=max(level, 0 if are_whole else -MOST_LEVELS))
        first, last = (ends / growth.position(1)).tolist()
        step, spare = 1 << (growth.count // _HEADROOM or 1).bit_length() - 1, slack * growth.count
        start, stop = growth.start, growth.stop
        # The margin is for a value that rounding has put just past a line.
        if low < column.low and -1e18 < first <= start - spare + 1e-9:
            start = min(floor(first / step + 1e-9) * step, start - 1)
        if high > column.high and 1e18 > last >= stop + spare - 1e-9:
            stop = max(ceil(last / step - 1e-9) * step, stop + 1)
        wider = replace(growth, start=start, stop=stop)
        if wider == growth or not self._is_sound(at, wider):
            return None
        least, most = self._scale(at, wider).parameters[1:3]
        start -= int(start < growth.start and low < least)
        stop += int(stop > growth.stop and high > most)
        return replace(growth, start=start, stop=stop)

    def _is_sound(self, at: int, growth: Growth) -> bool:
        """Whether floating point can hold this domain's scale."""
        try:
            parameters = self._scale(at, growth).parameters
        except (ArithmeticError, ValueError):
            return False
        is_finite = all(abs(each) < 1e300 for each in parameters)
        return is_finite and parameters[1] < parameters[2] and abs(growth.level) < MOST_LEVELS

    def _curve(self, at: int, curve: Curve, growth: Growth) -> Curve:
        before = self._growth(at, growth.is_cut)
        if isinstance(curve, Bezier) and growth.is_cut:
            return BSpline(growth.count, curve.degree)
        if isinstance(curve, BSpline):
            return replace(curve, intervals=self._per_cell(curve, before) * growth.count)
        if isinstance(curve, Fourier) and curve.period and before.count:
            shrinking = before.position(before.count) / growth.position(growth.count)
            return replace(curve, period=curve.period * shrinking)
        return curve

    @staticmethod
    def _per_cell(curve: BSpline, growth: Growth) -> int:
        return curve.intervals // (growth.count or growth.cells)

    def _within_limits(self, at: int, growth: Growth) -> Growth | None:
        before, curves = self._growth(at, growth.is_cut), self._curves.get(at, set())
        finest = max([1, *(self._per_cell(c, before) for c in curves if isinstance(c, BSpline))])
        most = max(2 * growth.cells, _AMPLE_INTERVALS // finest, 3)
        most = min(growth.cells if self._keeps_size else most, _MOST_INTERVALS // finest)
        while growth.count > max(most, 2):
            growth = growth.coarser()
        if growth.count > most and growth.start == 0:
            growth = growth.coarser()
        grown = (self._curve(at, each, growth) for each in curves)
        if any(isinstance(c, Fourier) and (c.period or 1) < _SHORTEST_PERIOD for c in grown):
            return None
        return growth if growth.count <= most and self._is_sound(at, growth) else None

    def _fitting(self, wanted: Mapping[int, Growth]) -> Network:
        growths = {at: own for at in wanted if (own := self._within_limits(at, wanted[at]))}
        while growths:
            network = self._built(growths)
            if network.wiring.size <= MOST_POINTS and self._fits(network):
                return network
            gains = {at: _points(network, at) - _points(self._network, at) for at in growths}
            at = max(gains, key=gains.__getitem__)
            coarser = growths[at].coarser()
            if coarser.count < growths.pop(at).count and self._is_sound(at, coarser):
                growths[at] = coarser
        return self._network

    def _built(self, growths: Mapping[int, Growth]) -> Network:
        network = self._network
        inputs, channels = list(network.inputs), list(network.channels)
        for at, growth in growths.items():
            channel = channels[at] = Channel(channels[at].input, self._scale(at, growth))
            low, high = channel.scaling.parameters[1:3]
            fence = _fence(growth, low, high)
            inputs[channel.input] = replace(
                inputs[channel.input], low=low, high=high, fence=fence, growth=growth
            )
        edges = list(network.wiring.edges)
        for start, first, points in network.wiring.runs:
            if not first.layer and first.source in growths:
                curve = self._curve(first.source, first.curve, growths[first.source])
                some = slice(start, start + points.shape[1])
                edges[some] = [replace(edge, curve=curve) for edge in edges[some]]
        wiring = wire(network.wiring.widths, tuple(edges))
        return replace(network, inputs=tuple(inputs), channels=tuple(channels), wiring=wiring)


def _can_grow(curve: Curve) -> bool:
    if isinstance(curve, Fourier):
        return curve.period is not None  # the automatic one would wrap around
    return isinstance(curve, Bezier) or (isinstance(curve, BSpline) and curve.base == "none")


def _points(network: Network, channel: int) -> int:
    runs = network.wiring.runs
    return sum(own.size for _, first, own in runs if (first.layer, first.source) == (0, channel))


def _fence(growth: Growth, low: float, high: float) -> tuple[float, float]:
    """The first fence, pushed on once the domain comes near it."""
    (below, above), room = growth.fence, (high - low) / 2
    if low < growth.origin[0]:
        below = min(below, low - min(growth.origin[0] - below, room))
    if high > growth.origin[1]:
        above = max(above, high + min(above - growth.origin[1], room))
    return below, above


def open_inputs(network: Network, model: ModelSpec) -> set[str]:
    """The inputs for which the model file declares no curve."""
    inputs, model = network.declared_inputs, model.with_layers_of(network.wiring.widths)
    rows = edge_options(model, network.widths, inputs, network.target)[0]
    return {e.name for e, row in zip(inputs, rows, strict=True) if not any(o.curve for o in row)}


def argument_maps(old: Network, new: Network) -> dict[int, Affine]:
    """For each channel that has grown, its new t as a function of the old, on the old domain."""
    maps = {}
    for at, (was, channel) in enumerate(zip(old.channels, new.channels, strict=False)):
        if was.marks_empty:
            break
        before, after = old.inputs[was.input].growth, new.inputs[channel.input].growth
        if after and after != before and was.scaling != channel.scaling:
            start, stop = 0.0, float(not after.was_constant)
            if before:
                start, stop = before.position(before.start), before.position(before.stop)
            width = after.position(after.count)
            maps[at] = Affine((start - after.position(after.start)) / width, (stop - start) / width)
    return maps
