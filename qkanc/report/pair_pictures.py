"""A pair's map: the two inputs' effect on the rows in each cell, hatched where there are none."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from qkanc.language.problems import counted
from qkanc.report.markup import Content, Markup, tag
from qkanc.report.pairs import Bins, PairMap
from qkanc.report.svg import (
    INK,
    Axes,
    blend,
    canvas,
    colour,
    hatching,
    padded,
    rectangle,
    rgb,
    text,
    width_of,
)
from qkanc.report.units import Units

_SIGNS = "#a8500a", "#f0b070", "#f3f1ec", "#7fa8e6", "#17438f"
_WIDTH, _HEIGHT, _MOST_ROOM, _LETTER = 440, 250, 150, 11.5


def _room(names: Sequence[str]) -> float:
    return min(max(map(width_of, names)) * _LETTER + 2, _MOST_ROOM)


def _edges(bins: Bins) -> np.ndarray:
    return np.arange(len(bins.names) + 1.0) if bins.edges is None else bins.edges


def _code(pixel: np.ndarray) -> str:
    return "#" + bytes(np.rint(pixel).astype(np.uint8)).hex()


def pair_picture(pair: PairMap, units: Units, classes: Sequence[int]) -> Markup:
    """With more than two classes, a cell has the colour of the one in `classes` that gains most."""
    (across, up), xs, ys = pair.bins, *map(_edges, pair.bins)
    names = [each.name for each in pair.factors]
    marks = [] if up.edges is None else pair.factors[1].scale.ticks(padded(ys, 0), 6)
    marks = marks or list(zip((ys[1:] + ys[:-1]) / 2, up.names, strict=True))
    left = 24 + _room([words for _, words in marks])
    axes = Axes(left, 8, _WIDTH - 6 - left, _HEIGHT, padded(xs, 0), padded(ys, 0))
    is_turned = across.edges is None and _room(across.names) > axes.width / len(across.names)
    foot = axes.bottom + (_room(across.names) * 0.71 + 14 if is_turned else 20)
    turn = f"translate(12 {axes.top + _HEIGHT / 2}) rotate(-90)"
    parts: list[Content] = [
        hatching(left, axes.top, axes.width, _HEIGHT),
        [text(left - 5, float(axes.y(y)) + 4, w, _LETTER, "end", _MOST_ROOM) for y, w in marks],
        text(left + axes.width / 2, foot + 13, names[0], 12.5, room=axes.width, fill=INK),
        text(0, 0, names[1], 12.5, room=_HEIGHT, fill=INK, transform=turn),
    ]
    if across.edges is None:
        parts += _names_across(axes, across.names, is_turned)
    else:
        parts += axes.x_ticks(_LETTER, pair.factors[0].scale.ticks)
    reach = np.abs(np.nan_to_num(pair.changes)).max() or 1.0
    for i, j in product(*map(range, pair.counts.shape)):
        if np.isnan(own := pair.changes[i, j]).any():
            continue
        if len(own) > 1:
            top = int(own.argmax())
            hue = rgb(colour(classes.index(top)) if top in classes else INK)
            pixel = 255 + (hue - 255) * (0.1 + 0.9 * own[top] / reach)
            said = f"{units.series[top]} {units.change(own[top])}"
        else:
            pixel, said = blend((own / reach + 1) / 2, *_SIGNS)[0], units.change(own[0])
        tip = f"{across.names[i]}; {up.names[j]}: {said} ({counted(int(pair.counts[i, j]), 'row')})"
        (x, right), (bottom, y) = axes.x(xs[i : i + 2]), axes.y(ys[j : j + 2])
        style = {"fill": _code(pixel), "stroke": "white", "stroke_width": 0.5}
        parts.append(rectangle(x, y, right - x, bottom - y, tag("title", tip), **style))
    if has_bar := pair.changes.shape[2] == 1:
        bar = Axes(_WIDTH / 2 - 90, foot + 26, 180, 10, (0, 1), (0, 1))
        parts += [
            bar.bitmap(blend(np.linspace(0, 1, 32)[None], *_SIGNS)),
            text(bar.left - 6, bar.bottom, units.change(-reach), _LETTER, "end"),
            text(bar.left + bar.width + 6, bar.bottom, units.change(reach), _LETTER, "start"),
        ]
    return canvas(_WIDTH, foot + 20 + 22 * has_bar, " and ".join(names), parts, axes.box())


def _names_across(axes: Axes, names: Sequence[str], is_turned: bool) -> Iterator[Markup]:
    for at, name in enumerate(names):
        x = float(axes.x(at + 0.5))
        if is_turned:
            turn = f"translate({x + 4:.0f} {axes.bottom + 10}) rotate(-45)"
            yield text(0, 0, name, _LETTER, "end", min(_MOST_ROOM, x * 1.4), transform=turn)
        else:
            yield text(x, axes.bottom + 15, name, _LETTER)
