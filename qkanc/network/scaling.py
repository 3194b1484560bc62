"""Scales: maps from an input's own units to the argument t of its curves.

Each scaling is one expression graph whose numbers are parameters, so that a compiled kernel
serves any table.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, exp, inf, log
from typing import NamedTuple

import numpy as np

from qkanc.curves.expression import Expr, apply, clamp, evaluate, lift, numpy_operations, variable

RAMPS = 8
MOST_PARAMETERS = 3 + 3 * RAMPS
# The kinds that are not clamped to the domain, by the kind that each goes on from.
EXTENDED = {"minmax": "line", "log": "log_line"}
# An extended logarithm stops this near to its pole, as a share of the domain's distance from it.
_NEAREST_TO_POLE = 1e-6


class Cycle(NamedTuple):
    """A cycle of the calendar: its length, and a day on which it starts."""

    days: float
    start: float


# A week starts on Monday. A year starts on 1 March, so that a leap day moves no other.
CYCLES = {"day": Cycle(1, 36586), "week": Cycle(7, 36584), "year": Cycle(365.25, 36586)}


@dataclass(frozen=True)
class Scaling:
    """A scale. `parameters` are the value for an empty cell, the domain's ends, then the kind's."""

    kind: str
    parameters: tuple[float, ...]

    @property
    def is_extended(self) -> bool:
        """Whether t leaves [0, 1] as the input leaves its domain."""
        return self.kind in EXTENDED.values()

    @property
    def is_cycle(self) -> bool:
        return self.kind in CYCLES

    def expression(self, x: Expr) -> Expr:
        """The expression for t, with the parameters as constants. NaN in `x` is an empty cell."""
        parameters = [lift(number) for number in self.parameters]
        return SHAPES[self.kind](admitted(x, parameters), parameters[3:])

    def at(self, values: np.ndarray) -> np.ndarray:
        """t for each of these cells."""
        (t,) = evaluate([self.expression(x := variable())], {x: values}, numpy_operations())
        return np.broadcast_to(t, values.shape)


def admitted(x: Expr, parameters: Sequence[Expr]) -> Expr:
    """The cell, filled if it is empty and clamped to the domain."""
    fill, low, high = parameters[:3]
    return clamp(apply("if_less", x, inf, x, fill), low, high)


def _linear(x: Expr, parameters: Sequence[Expr]) -> Expr:
    return (x - parameters[0]) * parameters[1]


def _log(x: Expr, parameters: Sequence[Expr]) -> Expr:
    return apply("log", _linear(x, parameters) + 1) * parameters[2]


def _periodic(x: Expr, parameters: Sequence[Expr]) -> Expr:
    turns = _linear(x, parameters)
    return turns - apply("floor", turns)


def _cycle(x: Expr, parameters: Sequence[Expr]) -> Expr:
    start, days, per_day, slope = parameters[:4]
    # Whole days count the turns, with a margin, so that no rounding can move the start of one.
    turns = apply("floor", (apply("floor", x) - start + 0.875) * per_day)
    return clamp((x - start - apply("floor", turns * days)) * slope, 0, 1)


def _ramps(x: Expr, parameters: Sequence[Expr]) -> Expr:
    triples = zip(parameters[0::3], parameters[1::3], parameters[2::3], strict=True)
    return sum((clamp(x - start, 0, run) * slope for start, run, slope in triples), lift(0))


def _empty(x: Expr, parameters: Sequence[Expr]) -> Expr:
    return apply("if_less", x, inf, parameters[0], parameters[1])


SHAPES: dict[str, Callable[[Expr, Sequence[Expr]], Expr]] = {
    "minmax": _linear,
    "log": _log,
    "periodic": _periodic,
    "quantile": _ramps,
    "empty": _empty,
    "line": _linear,
    "log_line": _log,
    **dict.fromkeys(CYCLES, _cycle),
}
# 0 for a full cell, and 1 for an empty one.
EMPTY = Scaling("empty", (inf, -inf, inf, 0.0, 1.0))


def shifted(centre: float = 0.0, fill: float = 0.0) -> Scaling:
    """A scale that only subtracts `centre`: for targets, weights and the indices of categories."""
    return Scaling("minmax", (fill, -inf, inf, centre, 1.0))


def minmax(fill: float, low: float, high: float) -> Scaling:
    slope = 1 / (high - low) if high - low > 1e-300 else 0.0
    return Scaling("minmax", (fill, low, high, low, slope))


def periodic(fill: float, low: float, high: float) -> Scaling:
    return Scaling("periodic", (fill, -inf, inf, low, 1 / (high - low)))


def cycle(fill: float, kind: str) -> Scaling:
    """A date's place in its day, week or year. Years are exact from March 1900 to February 2100."""
    days, start = map(float, CYCLES[kind])
    return Scaling(kind, (fill, -inf, inf, start, days, 1 / days, 1 / ceil(days)))


def extended(scale: Scaling) -> Scaling:
    """A `minmax` or `log` scale that goes on outside its domain."""
    fill, low, _, *own = scale.parameters
    least = low - (1 - _NEAREST_TO_POLE) / own[1] if scale.kind == "log" else -inf
    return Scaling(EXTENDED[scale.kind], (fill, least, inf, *own))


def logarithmic(fill: float, low: float, high: float, unit: float) -> Scaling:
    """A scale proportional to log(1 + (x - low) / unit), which is log(x / low) if unit = low."""
    return Scaling("log", (fill, low, high, low, 1 / unit, 1 / log(1 + (high - low) / unit)))


def quantile(fill: float, low: float, high: float, sample: np.ndarray) -> Scaling:
    """A scale that is linear between quantiles, averaged with min-max so gaps keep some width."""
    inner = np.clip(sample[np.arange(1, RAMPS) * len(sample) // RAMPS], low, high)
    knots = np.unique([low, *inner, high])
    ranks = (np.searchsorted(sample, knots) + np.searchsorted(sample, knots, "right")) / 2
    return _through(fill, knots, ranks / len(sample) + (knots - low) / (high - low))


def ranked(plain: Scaling, sample: np.ndarray) -> Scaling:
    """The mean of `plain`, taken twice, the rank among the rows, and that among different values.

    A fine curve can then tell any two common values apart. Each knot goes where the error is worst.
    """
    fill, low, high = plain.parameters[:3]
    values = np.unique(np.r_[low, np.clip(sample, low, high), high])
    ranks = np.searchsorted(sample, values) + np.searchsorted(sample, values, "right")
    heights = 2 * plain.at(values) + ranks / (2 * len(sample)) + np.linspace(0, 1, len(values))
    knots = [0, len(values) - 1]
    for _ in range(min(RAMPS, len(values) - 1) - 1):
        errors = np.abs(np.interp(values, values[knots], heights[knots]) - heights)
        knots = sorted({*knots, int(errors.argmax())})
    return _through(fill, values[knots], heights[knots])


def continued(scale: Scaling, x: np.ndarray) -> np.ndarray:
    """t for values at or beyond the domain's ends. A logarithm gives -inf where it has no value."""
    _, low, high, *own = scale.parameters
    if scale.kind == "log":
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(1 + (x - low) * own[1], 0)) * own[2]
    below, above = _end_slopes(scale)
    return np.where(x <= low, (x - low) * below, 1 + (x - high) * above)


def value_at(scale: Scaling, t: float) -> float:
    """The inverse of `continued`, for t outside (0, 1)."""
    _, low, high, *own = scale.parameters
    if t in (0, 1):
        return high if t else low
    if scale.kind == "log":
        return _pole(scale) + exp(min(t / own[2], 700)) / own[1]
    if scale.kind == "minmax":
        return low + t * (high - low)
    below, above = _end_slopes(scale)
    return low + t / below if t < 0 else high + (t - 1) / above


def stretched(scale: Scaling, start: float, stop: float) -> Scaling:
    """The scale continued from t = `start` to `stop`, which become 0 and 1."""
    fill, _, _, *own = scale.parameters
    low, high = value_at(scale, start), value_at(scale, stop)
    if scale.kind == "log":
        return logarithmic(fill, low, high, low - _pole(scale))
    if scale.kind == "minmax":
        return minmax(fill, low, high)
    starts, runs, slopes = np.reshape(own, (-1, 3))[np.flatnonzero(own[1::3])].T
    heights = np.r_[start, np.cumsum(runs * slopes)[:-1], stop]
    return _through(fill, np.r_[low, starts[1:], high], heights)


def is_from_rows(scale: Scaling) -> bool:
    """Whether the scale depends on the rows that it was fitted to, and not on its domain alone."""
    if scale.kind == "quantile":
        return sum(map(bool, scale.parameters[4::3])) > 1
    return scale.kind == "log" and _pole(scale) != 0


def _pole(scale: Scaling) -> float:
    """Where a logarithmic scale falls to -inf."""
    low, _, _, per_unit = scale.parameters[1:5]
    return 0.0 if low > 0 and per_unit == 1 / low else low - 1 / per_unit


def _end_slopes(scale: Scaling) -> tuple[float, float]:
    own = scale.parameters[3:]
    slopes = [slope for slope in own[2::3] if slope] if scale.kind == "quantile" else own[1:]
    return slopes[0], slopes[-1]


def _through(fill: float, knots: np.ndarray, heights: np.ndarray) -> Scaling:
    low, high = float(knots[0]), float(knots[-1])
    runs = np.diff(knots)
    ramps = np.zeros((RAMPS, 3))
    ramps[: len(runs)] = np.column_stack(
        [knots[:-1], runs, np.diff(heights) / runs / (heights[-1] - heights[0])]
    )
    return Scaling("quantile", (fill, low, high, *ramps.ravel().tolist()))
