"""What a model file leaves out, chosen from the training rows alone."""

import numpy as np

from qkanc.curves import Bezier, BSpline, Curve
from qkanc.encodings import Binary
from qkanc.language.spec import Scale
from qkanc.network import scaling
from qkanc.network.network import Input
from qkanc.network.scaling import Scaling

ENCODING = Binary(8)
# Up to this many different values, a polynomial through them has fewer points than a spline.
_FEW_VALUES = 4
# How far an input's distribution may be from even before it is rescaled (Kolmogorov's distance).
_SKEWED, _UNEVEN = 0.15, 0.25


def intervals(rows: int, edges: int) -> int:
    """More rows can fill more intervals; more curves leave fewer to each."""
    return int(np.clip(round(2.5 * (rows / edges) ** (1 / 3)), 3, 12))


def input_curve(sample: np.ndarray, spline: int) -> Curve:
    distinct = np.count_nonzero(np.diff(sample)) + 1
    repeated = len(sample) >= 4 * distinct
    if distinct <= _FEW_VALUES and repeated:
        return Bezier(max(int(distinct) - 1, 1))
    return BSpline(spline)


def hidden_curve(spline: int, exact: bool) -> Curve:
    """Splines fit better, but only polynomials have an exact BQM."""
    return Bezier(2) if exact else BSpline(max(spline // 2, 3))


def input_scale(column: Input, sample: np.ndarray) -> Scale:
    """Min-max, unless that would crowd most rows into a small part of the curve."""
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


def scaling_of(column: Input, scale: Scale, sample: np.ndarray) -> Scaling:
    ends = column.fill, column.low, column.high
    if column.kind == "class":
        return scaling.shifted(fill=column.fill)
    if column.kind == "periodic":
        return scaling.periodic(*ends)
    if scale == "minmax" or column.high - column.low < 1e-300 or not len(sample):
        return scaling.minmax(*ends)
    if scale == "quantile":
        return scaling.quantile(*ends, sample)
    # With no logarithm at the low end, count from the smallest step up from it.
    above = sample[sample > column.low]
    step = (above[0] if len(above) else column.high) - column.low
    return scaling.logarithmic(*ends, column.low if column.low > 0 else float(step))
