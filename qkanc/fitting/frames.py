"""Frames: each curve as a sum of patterns of several scales, whose amplitudes Adam moves.

A row moves a fine curve at one place alone. In a frame it also moves a straight line and a coarse
curve, so the broad form is learnt first, and the fine patterns can be shrunk harder.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qkanc.curves import Categories, Curve
from qkanc.curves.basis import points_near
from qkanc.fitting import tuning
from qkanc.fitting.sheets import Sheet
from qkanc.fitting.tuning import Habit, Style


class Patterns(NamedTuple):
    """Some patterns, as control points by patterns, and how their amplitudes are treated.

    An amplitude starts at `middle`, plus the habit's random part. If `rises`, it is never negative.
    """

    points: np.ndarray
    habit: Habit
    middle: float = 0.0
    rises: bool = False


def input_frame(sheet: Sheet, style: Style, mean: float, deviation: float) -> list[Patterns]:
    """The frame of a channel's curves. Its t has this mean and standard deviation."""
    curve, size = sheet.curve, sheet.curve.size
    is_pair = curve == Categories(2)
    if not (curve.follows_points or is_pair):
        return [Patterns(np.eye(size), tuning.CATEGORY._replace(rate=style.categories))]
    ramp = np.arange(2.0) if is_pair else _fitted(curve, _identity)
    line = (ramp[:, None] - mean) / max(deviation, tuning.LEAST_DEVIATION)
    if sheet.shape:
        return _rising(sheet, line, tuning.LINE, tuning.COARSE_CURVE)
    frame = [Patterns(line, tuning.EXTENDED_LINE if sheet.is_extended else tuning.LINE)]
    if size > 2:
        frame.append(Patterns(_hats(size, min(style.intervals, size - 1)), tuning.COARSE_CURVE))
    if size > style.intervals + 1:
        frame.append(Patterns(_hats(size, size - 1), tuning.FINE_CURVE._replace(rate=style.detail)))
    if sheet.is_level and size > 2:
        return [each._replace(points=_closed(each.points)) for each in frame[1:]]
    return frame


def hidden_frame(sheet: Sheet, style: Style, nodes: int, goes_on: bool) -> list[Patterns]:
    """The frame of the curves from `nodes` hidden nodes into one node, but for their height.

    Bends fade where there are no rows. So if an input `goes_on`, the curves also get a slope.
    """
    curve, unit = sheet.curve, tuning.HIDDEN_CURVE_SIZE / np.sqrt(nodes)
    bends = tuning.BENDS._replace(rate=style.bends)
    ramp = (_fitted(curve, _identity)[:, None] - 0.5) * tuning.HIDDEN_REACH_IN_UNITS
    if sheet.shape:
        return _rising(sheet, unit * ramp, tuning.VALLEY, bends, unit)
    return [
        Patterns(unit * _fitted(curve, _valley)[:, None], tuning.VALLEY),
        Patterns(unit * np.eye(curve.size), bends),
        *[Patterns(unit * ramp * tuning.SLOPE_SIZE, tuning.SLOPE, 1.0)] * goes_on,
    ]


def _rising(
    sheet: Sheet, line: np.ndarray, of_line: Habit, of_steps: Habit, unit: float = 1.0
) -> list[Patterns]:
    """A line, and a step between each two points. Any sum of them keeps the sheet's shape."""
    sign, size = 1 if sheet.shape == "increasing" else -1, sheet.curve.size
    steps = np.tri(size, size - 1, -1)
    steps = (steps - steps.mean(axis=0)) * (unit * sign / np.sqrt(size))
    return [Patterns(line * sign, of_line, rises=True), Patterns(steps, of_steps, rises=True)]


def _closed(patterns: np.ndarray) -> np.ndarray:
    """The patterns, less the straight lines by which each rises from end to end."""
    return patterns - np.outer(np.linspace(-0.5, 0.5, len(patterns)), patterns[-1] - patterns[0])


def _identity(t: np.ndarray) -> np.ndarray:
    return t


def _valley(t: np.ndarray) -> np.ndarray:
    """A hidden curve starts with one bend, so that inputs act together from the first step."""
    return np.abs(2 * t - 1) * (0.6 * tuning.HIDDEN_REACH_IN_UNITS) - 0.5


@lru_cache(maxsize=256)
def _fitted(curve: Curve, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Control points that come close to the function."""
    points = points_near(curve, function, 1e-9 if curve.follows_points else 1e-2)
    return np.sort(points) if function is _identity else points


@lru_cache(maxsize=64)
def _hats(size: int, intervals: int) -> np.ndarray:
    places = np.linspace(0, intervals, size)[:, None]
    return np.maximum(1 - np.abs(places - np.arange(intervals + 1)), 0)
