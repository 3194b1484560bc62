"""The integer that stands for each input: its value times a scale, or its category's index."""

from collections.abc import Mapping
from math import ceil, exp, floor, log10

import numpy as np

from qkanc.base.errors import InputError
from qkanc.network.network import Input, Network
from qkanc.network.scaling import EXTENDED, Scaling

EMPTY_CELL, LARGEST_CELL = -(2**31), 2**31 - 1
# The most cells across an input's domain, and the most that a default scale gives it.
_WIDEST, _WIDEST_BY_DEFAULT = 2**29, 2**26
# A curve that goes on beyond its domain is followed for this many widths of the domain.
REACH = 7
# A logarithm is followed down to this share of the domain's distance from its pole.
_NEAREST_TO_POLE = 1 / 16
# A date is counted in days, or in the first of these parts of a day that fits.
_PARTS_OF_A_DAY = 1440.0, 24.0, 1.0
# A column is taken for whole numbers if all that the model knows of it is, over such a span.
_FEWEST_WHOLE_STEPS = 100
# Any other gets steps that move t by at most the inverse of this.
_STEPS = 10_000
# Beyond this, `predict` would take a category's neighbour for the category.
_LARGEST_FRACTIONAL_CODE = 10**6


def within_reach(scaling: Scaling) -> Scaling:
    """An extended scale, clamped where the integers leave off. Any other is as it was."""
    if not scaling.is_extended:
        return scaling
    fill, _, _, origin, slope, *own = scaling.parameters
    if scaling.kind == EXTENDED["minmax"]:
        width = 1 / slope if slope else 0.0
        ends = origin - REACH * width, origin + (1 + REACH) * width
        return Scaling("minmax", (fill, *ends, origin, slope))
    width = (exp(1 / own[0]) - 1) / slope
    below = min((1 - max(_NEAREST_TO_POLE, exp(-REACH / own[0]))) / slope, REACH * width)
    return Scaling("log", (fill, origin - below, origin + (1 + REACH) * width, origin, slope, *own))


def knots_of(scaling: Scaling) -> np.ndarray:
    """Where a scale that is not periodic begins, bends and ends."""
    _, low, high, *own = scaling.parameters
    ramps = zip(own[0::3], own[1::3], strict=True) if scaling.kind == "quantile" else ()
    inner = [start for start, run in ramps if run]
    return np.unique([low, *inner, high])


def input_scales(network: Network, given: Mapping[str, float]) -> list[float | None]:
    """Each input's scale, by default a power of ten. A class that is given by index has None."""
    scalings: list[list[Scaling]] = [[] for _ in network.inputs]
    for channel in network.channels:
        if not channel.marks_empty:
            scalings[channel.input].append(within_reach(channel.scaling))
    scales: list[float | None] = []
    for column, own in zip(network.inputs, scalings, strict=True):
        scale = given.get(column.name)
        if column.categories and scale:
            hint = "leave it out: a class is given by its category"
            raise InputError(f"`{column.name}` is a class, and takes no scale", hint=hint)
        scales.append(_class_scale(column) if column.categories else _scale(column, own, scale))
    return scales


def _class_scale(column: Input) -> float | None:
    """The least scale that makes a class of numbers whole, if there is one."""
    if isinstance(column.categories[0], str):
        return None
    values = np.array(column.categories, float)
    for scale in 10.0 ** np.arange(7):
        most = LARGEST_CELL if scale == 1 else _LARGEST_FRACTIONAL_CODE
        codes = np.rint(values * scale)
        if (codes / scale == values).all() and np.abs(codes).max() < most:
            return float(scale)
    return None


def _scale(column: Input, scalings: list[Scaling], given: float | None) -> float:
    bounded = [each for each in scalings if each.kind != "periodic" and not each.is_cycle]
    known = np.concatenate([[column.low, column.high, column.fill], *map(knots_of, bounded)])
    size, width = np.abs(known).max() + 1e-280, np.ptp(known) + 1e-280
    most = min((LARGEST_CELL - 2) / size, _WIDEST / width)
    if given:
        if given > most:
            message = f"at a scale of {given:g}, `{column.name}` does not fit in 32 bits"
            raise InputError(message, hint=f"give at most {power_of_ten(most):g}")
        if column.kind == "date" and not (given % 1 == 0 and given <= 10**6):
            hint = "give 1 for days, 24 for hours or 1440 for minutes"
            raise InputError(
                f"the date `{column.name}` cannot have a scale of {given:g}", hint=hint
            )
        return given
    is_whole = not (np.round(known, 6) % 1).any()
    if column.kind == "date":
        is_daily = is_whole and all(each.kind != "day" for each in scalings)
        return 1.0 if is_daily else next(each for each in _PARTS_OF_A_DAY if each <= most)
    if is_whole and column.high - column.low >= _FEWEST_WHOLE_STEPS:
        wanted = 1.0
    else:
        across = 1 / (column.high - column.low or size + 1)
        wanted = _STEPS * max([across, *map(_steepest, bounded)])
    most = min(most, max(_WIDEST_BY_DEFAULT / width, is_whole))
    return min(float(f"1e{ceil(log10(wanted) - 1e-9)}"), power_of_ten(most))


def power_of_ten(most: float) -> float:
    return float(f"1e{floor(log10(most))}")


def _steepest(scaling: Scaling) -> float:
    if scaling.kind == "log":
        return scaling.parameters[4] * scaling.parameters[5]
    knots = knots_of(scaling)
    return float((np.diff(scaling.at(knots)) / np.diff(knots)).max(initial=0))
