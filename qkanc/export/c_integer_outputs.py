"""From the last layer to what the integer C returns: the link, the scale and the worst error."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import exp, expm1, floor, inf, log, log2

import numpy as np

from qkanc.base.errors import InputError
from qkanc.export.fixed_point import POSITION_BITS, VALUE_BITS, FixedLayer, too_wild
from qkanc.export.source_text import two_digits
from qkanc.model.fitted import Fitted
from qkanc.packing.layout import LayerRecord
from qkanc.packing.polynomials import exponential, logarithm
from qkanc.packing.scales import LARGEST_CELL, power_of_ten

# By default, all that an output can be is cut into at most this many steps.
_STEPS = 2**22
# An exponential has room for so many times its usual value; with an exposure, for that of 1.
_HEADROOM, _EXPOSURE_HEADROOM = 1e3, 1e6
CERTAIN = 1_000_000
# The odds are summed with this many bits, which leaves room for 255 classes.
_ODDS_BITS = 23
_ONE = 2**POSITION_BITS


@dataclass(frozen=True)
class Output:
    """An integer that is a value times `scale`.

    It is within `error`, plus the share `relative_error`, of the true value, or of `limit` if the
    true value is above that.
    """

    scale: float
    error: float
    relative_error: float = 0.0
    limit: float = inf


@dataclass(frozen=True)
class Ending:
    """The last layer's record, and each node's `outputs`, which these `lines` of C work out.

    A classifier's label is `predict`'s unless it is decided by less than `margin`. `words` are for
    its templates.
    """

    record: LayerRecord
    outputs: list[Output]
    lines: list[str]
    features: set[str] = field(default_factory=set)
    margin: float = 0.0
    words: dict[str, int] = field(default_factory=dict)


def ending(
    fitted: Fitted,
    layer: FixedLayer,
    given: Mapping[str, float],
    exposure: tuple[int, float] | None,
) -> Ending:
    """`given` has any scales of outputs, and `exposure` that input's place and scale."""
    target, loss = fitted.network.target, fitted.recipe.loss
    if target.labels:
        if target.names[0] in given:
            raise InputError(f"`{target.names[0]}` is a class, and takes no scale")
        return (_probabilities if loss.gives_probabilities else _scores)(layer, fitted.recipe.cut)
    links = loss.link_kinds(target.width)
    scales = [given.get(name) for name in target.names]
    if set(links) == {"exp"}:
        return _exponentials(layer, scales, exposure)
    if {"none", "nonnegative"}.issuperset(links):
        return _numbers(layer, scales, target.names, [each != "none" for each in links])
    hint = "export it with `--precision float`"
    raise InputError(f"the integer C has no form for the link of `{loss.name}`", hint=hint)


def _default_scales(layer: FixedLayer) -> list[float]:
    widths = np.maximum(layer.highs - layer.lows, 1e-280)
    return list(map(power_of_ten, np.minimum(layer.room, _STEPS / widths)))


def _numbers(
    layer: FixedLayer, given: list[float | None], names: tuple[str, ...], floors: list[bool]
) -> Ending:
    """Each node counts in halves, quarters and so on of its output's unit."""
    scales = [own or usual for own, usual in zip(given, _default_scales(layer), strict=True)]
    for name, scale, room in zip(names, scales, layer.room, strict=False):
        if scale > room:
            message = f"at a scale of {scale:g}, `{name}` does not fit in 32 bits"
            raise InputError(message, hint=f"give at most {power_of_ten(room):g}")
    shifts = np.minimum(np.floor(np.log2(layer.room / scales)), 29).astype(int).tolist()
    record, spans = layer.rounded(np.multiply(scales, np.exp2(shifts)))
    lines = []
    for at, (shift, has_floor) in enumerate(zip(shifts, floors, strict=True)):
        value = f"(out[{at}] + {2**shift // 2}) >> {shift}"
        lines.append(f"out[{at}] = {f'out[{at}] < 0 ? 0 : ' * has_floor}{value};")
    errors = (two_digits(span.error + 0.5 / own) for span, own in zip(spans, scales, strict=True))
    return Ending(record, list(map(Output, scales, errors)), lines)


def _in_octaves(layer: FixedLayer) -> tuple[LayerRecord, np.ndarray, int]:
    """The record for nodes that are logarithms to base 2, their errors, and their spare bits."""
    bits = layer.point_bits(1 / log(2))
    if max(-layer.lows.min(), layer.highs.max()) / log(2) * _ONE > 2**VALUE_BITS:
        raise too_wild()
    record, spans = layer.rounded(np.full(len(layer.room), 2**bits / log(2)))
    return record, np.array([each.error for each in spans]), bits - POSITION_BITS


def _exponentials(
    layer: FixedLayer, given: list[float | None], exposure: tuple[int, float] | None
) -> Ending:
    record, errors, spare = _in_octaves(layer)
    outputs, lines, term, divisor = [], [], "", 1.0
    tops = np.minimum(layer.highs, layer.usual + log(_HEADROOM))
    errors = errors + 1.5 * log(2) / _ONE + exponential().error
    if exposure:
        place, divisor = exposure
        lines.append(f"const int32_t exposure = in[{place}] > 0 ? @_log2(in[{place}]) >> 8 : 0;")
        term, tops = " + exposure", layer.usual + log(_EXPOSURE_HEADROOM)
        errors += (logarithm().error + 1 / _ONE) * log(2)
    for at, (scale, error, top) in enumerate(zip(given, errors, tops.clip(-600, 600), strict=True)):
        scale = scale or power_of_ten(LARGEST_CELL / exp(top))
        offset = round(log2(scale / divisor) * _ONE)
        value = f"@_exp2(@_dropped(out[{at}], {spare}){term} {'+-'[offset < 0]} {abs(offset)})"
        lines.append(f"out[{at}] = {f'in[{exposure[0]}] <= 0 ? 0 : ' if exposure else ''}{value};")
        share = two_digits(expm1(min(error, 600)))
        outputs.append(Output(scale, 1 / scale, share, LARGEST_CELL / scale))
    return Ending(record, outputs, lines, {"exp2", "log2"} if exposure else {"exp2"})


def _cut(cut: float, unit: float) -> int:
    return floor(min(max(cut * unit, -LARGEST_CELL), LARGEST_CELL))


def _margin(errors: np.ndarray) -> float:
    """The most that the gap between two nodes, or between one and the cut, can be off."""
    return two_digits(float(np.sort(errors)[-2:].sum()))


def _scores(layer: FixedLayer, cut: float) -> Ending:
    """Scores share one scale, so that they can be compared."""
    scale = min(_default_scales(layer))
    record, spans = layer.rounded(np.full(len(layer.room), scale))
    errors = np.array([each.error for each in spans])
    outputs = [Output(scale, two_digits(errors.max()))]
    return Ending(record, outputs, [], set(), _margin(errors), {"CUT": _cut(cut, scale)})


def _probabilities(layer: FixedLayer, cut: float) -> Ending:
    record, errors, spare = _in_octaves(layer)
    # A probability's slope by its log odds is at most a quarter.
    rounding = (3.5 / _ONE + logarithm().error) * log(2) + 2 * exponential().error
    rounding += (len(errors) + 1) / 2**_ODDS_BITS
    output = Output(CERTAIN, two_digits(_margin(errors) / 4 + expm1(rounding) + 1 / CERTAIN))
    words = {"CUT": _cut(cut, 2 ** (spare + POSITION_BITS) / log(2)), "SPARE": spare}
    words |= {"HEADROOM": _ODDS_BITS * _ONE, "OFFSET": round(log2(CERTAIN) * _ONE)}
    words |= {"CERTAIN": CERTAIN}
    return Ending(record, [output], [], {"exp2", "log2"}, _margin(errors), words)
