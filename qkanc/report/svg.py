"""The few things that the pictures are made of: text, axes, lines, dots and small bitmaps."""

import struct
import zlib
from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, floor, log10
from pathlib import Path
from unicodedata import east_asian_width

import numpy as np
from numpy.typing import ArrayLike

from qkanc.base.errors import InputError, Place
from qkanc.base.files import PathLike, write_text
from qkanc.report.markup import Content, Markup, tag

INK, FAINT, SHADE, RULE, WASH = "#1f2933", "#66727f", "#b9c2cc", "#d5dbe1", "#eef1f4"
_PALETTE = "2563c9 e07b1a 1f9d6b c93a5b 7d55c7 1aa3b8 8c6239 d15fb4 7f8f1f 56657a"
_FONT = "system-ui, -apple-system, 'Segoe UI', Roboto, 'Liberation Sans', sans-serif"

Span = tuple[float, float]
Ticks = list[tuple[float, str]]


@dataclass(frozen=True)
class Picture:
    """An SVG picture. A notebook shows it."""

    svg: Markup

    def _repr_svg_(self) -> str:
        return str(self.svg)

    def __repr__(self) -> str:
        return "<qkanc picture: show it in a notebook, or call .save('picture.svg')>"

    def save(self, path: PathLike) -> None:
        if Path(path).suffix.lower() != ".svg":
            raise InputError("this picture is an SVG", Place(str(path)), "end the name in .svg")
        write_text(path, self.svg + "\n")


def canvas(width: float, height: float, title: str, *children: Content) -> Markup:
    return tag(
        "svg",
        tag("rect", width="100%", height="100%", fill="white"),
        *children,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width:.0f} {height:.0f}",
        width=round(width),
        height=round(height),
        role="img",
        aria_label=title,
        font_family=_FONT,
        style="max-width: 100%; height: auto",
    )


def hatching(x: float, y: float, width: float, height: float) -> Markup:
    """The mark of a region with no rows. It needs no pattern, whose name would clash on a page."""
    starts = np.arange(6, width + height, 6)
    strokes = (
        f"M{x + min(at, width):.0f} {y + max(at - width, 0):.0f}"
        f"L{x + max(at - height, 0):.0f} {y + min(at, height):.0f}"
        for at in starts
    )
    return tag("path", tag("title", "no rows"), d="".join(strokes), stroke=SHADE, stroke_width=0.8)


def colour(index: int) -> str:
    return f"#{_PALETTE.split()[index % 10]}"


def rgb(code: str) -> np.ndarray:
    return np.array(list(bytes.fromhex(code[1:])), float)


def text(
    x: float,
    y: float,
    words: str,
    size: float = 11,
    anchor: str = "middle",
    room: float | None = None,
    **attributes: object,
) -> Markup:
    """A text element. Words wider than `room` lose their middle, and show whole in a tooltip."""
    shown, letters = words, (room or np.inf) / size / (1.1 if "font_weight" in attributes else 1)
    if (length := width_of(words)) > letters:
        kept = max(int(len(words) * (letters - 1) / length), 1)
        shown = f"{words[: kept - kept // 3]}…{words[len(words) - kept // 3 :]}"
    whole = tag("title", words) if shown != words else None
    attributes = {"fill": FAINT, **attributes}
    return tag("text", shown, whole, x=x, y=y, font_size=size, text_anchor=anchor, **attributes)


def width_of(words: str) -> float:
    """About how wide some text is, in units of its size."""
    return sum(map(_width, words))


def _width(character: str) -> float:
    if east_asian_width(character) in "WF":
        return 1.0
    if character in "iljtfr.,:;' ()[]/":
        return 0.36
    return 0.9 if character in "mwMW" else 0.72 if character.isupper() else 0.61


def rectangle(
    x: float, y: float, width: float, height: float, *inner: Content, **more: object
) -> Markup:
    return tag("rect", *inner, x=x, y=y, width=width, height=height, **more)


def padded(values: ArrayLike, margin: float = 0.05) -> Span:
    """A span around these values that is never empty."""
    low, high = float(np.min(values)), float(np.max(values))
    flat = high - low <= 1e-12 * max(abs(low), 1e-288)
    room = (abs(low) * 0.1 or 1.0) if flat else (high - low) * margin
    return low - room, high + room


def ticks(span: Span, most: int) -> Ticks:
    """Round numbers within a span, with their labels: up to `most`, if that leaves two."""
    low, high = span
    unit = 10.0 ** floor(log10((high - low) / most))
    values: list[float] = []
    for step in (unit * times for times in (0.5, 1, 2, 5, 10, 20)):
        fewer = [k * step for k in range(ceil(low / step), floor(high / step) + 1)]
        if not values or (len(values) > most and len(fewer) > 1):
            values = fewer
    largest = max(map(abs, values), default=0)
    return [(value, _label(value, largest)) for value in values]


def _label(value: float, largest: float) -> str:
    """The shortest of the usual ways to write a round number."""
    for unit, letter in (1e9, "B"), (1e6, "M"), (1e3, "k"):
        is_apt = value and max(unit, 1e4) <= largest < 1e3 * unit
        if is_apt and len(short := f"{value / unit:.12g}") <= 5:
            return short.replace("-", "−") + letter
    mantissa, _, power = f"{value:.12e}".partition("e")
    ways = [f"{value:.12g}", f"{mantissa.rstrip('0').rstrip('.')}e{int(power)}"]
    if value and largest < 1e-3:  # or one axis would have both ways
        del ways[0]
    return (ways[0] if len(ways[0]) <= 6 else min(ways, key=len)).replace("-", "−")


@dataclass(frozen=True)
class Axes:
    """A rectangle of the canvas, and the spans of the data that fill it."""

    left: float
    top: float
    width: float
    height: float
    across: Span
    up: Span

    @property
    def bottom(self) -> float:
        return self.top + self.height

    def x(self, value: np.ndarray | float) -> np.ndarray:
        return self.left + self.width * _share(value, self.across)

    def y(self, value: np.ndarray | float) -> np.ndarray:
        return self.bottom - self.height * _share(value, self.up)

    def box(self) -> Markup:
        return rectangle(self.left, self.top, self.width, self.height, fill="none", stroke=RULE)

    def x_ticks(
        self, size: float = 11, marks_of: Callable[[Span, int], Ticks] = ticks
    ) -> list[Markup]:
        found = marks_of(self.across, max(int(self.width // 42), 3))
        while found[1:] and sum(len(words) + 1.5 for _, words in found) * size * 0.6 > self.width:
            found = found[::2]
        marks = []
        for value, words in found:
            x, half = float(self.x(value)), len(words) * size * 0.3
            inside = min(max(x, self.left + half - 2), self.left + self.width - half + 2)
            marks.append(tag("path", d=f"M{x:.1f} {self.bottom:.1f}v3", stroke=FAINT))
            marks.append(text(inside, self.bottom + size + 3, words, size))
        return marks

    def y_ticks(self, size: float = 11, labels: bool = True) -> list[Markup]:
        marks, found = [], ticks(self.up, max(int(self.height // 24), 4))
        # A label that ran off the canvas would lose its sign.
        size = min([size, *((self.left - 7) / (1.1 * width_of(words)) for _, words in found)])
        for value, words in found:
            y = float(self.y(value))
            marks.append(tag("path", d=f"M{self.left:.1f} {y:.1f}h{self.width}", stroke=WASH))
            if labels:
                marks.append(text(self.left - 5, y + size * 0.35, words, size, "end"))
        return marks

    def titles(self, across: str, up: str) -> list[Markup]:
        turn = f"translate({self.left - 48:.1f} {self.top + self.height / 2:.1f}) rotate(-90)"
        middle = self.left + self.width / 2
        return [
            text(middle, self.bottom + 34, across, 12, room=self.width, fill=INK),
            text(0, 0, up, 12, room=self.height, fill=INK, transform=turn),
        ]

    def _places(self, xs: np.ndarray, ys: np.ndarray) -> list[str]:
        return [f"{x:.1f} {y:.1f}" for x, y in zip(self.x(xs), self.y(ys), strict=True)]

    def line(
        self, xs: np.ndarray, ys: np.ndarray, stroke: str, *inner: Content, **more: object
    ) -> Markup:
        path = "M" + "L".join(dict.fromkeys(self._places(xs, ys)))
        return tag(
            "path", *inner, d=path, fill="none", stroke=stroke, stroke_linejoin="round", **more
        )

    def band(self, xs: np.ndarray, lows: np.ndarray, highs: np.ndarray, fill: str) -> Markup:
        places = self._places(np.append(xs, xs[::-1]), np.append(highs, lows[::-1]))
        return tag("path", d=f"M{'L'.join(places)}z", fill=fill, fill_opacity=0.18)

    def bars(self, edges: np.ndarray, counts: np.ndarray, height: float, fill: str) -> Markup:
        """A histogram along the foot. A bin with any row at all can be seen."""
        lefts, heights = self.x(edges), np.maximum(counts / max(counts.max(), 1) * height, 2)
        bars = (
            f"M{lefts[at]:.1f} {self.bottom:.1f}v{-heights[at]:.1f}"
            f"H{lefts[at + 1]:.1f}V{self.bottom:.1f}z"
            for at in np.flatnonzero(counts)
        )
        return tag("path", d="".join(bars), fill=fill)

    def dots(
        self, xs: np.ndarray, ys: np.ndarray, fill: str, size: float, opacity: float = 1
    ) -> Markup:
        """A scatter plot. Each dot is a path of its own, so that where many overlap they darken."""
        paths = Markup("".join(f'<path d="M{place}h0"/>' for place in self._places(xs, ys)))
        style = {"stroke_width": size, "stroke_linecap": "round", "stroke_opacity": opacity}
        return tag("g", paths, stroke=fill, **style)

    def bitmap(self, pixels: np.ndarray, smooth: bool = True) -> Markup:
        """An image that fills the axes. `pixels` is rows by columns by RGB, the top row first."""
        return tag(
            "image",
            href=f"data:image/png;base64,{b64encode(_png(pixels)).decode()}",
            x=self.left,
            y=self.top,
            width=self.width,
            height=self.height,
            preserveAspectRatio="none",
            style=None if smooth else "image-rendering: pixelated",
        )


def _share(value: np.ndarray | float, span: Span) -> np.ndarray:
    return (np.asarray(value) - span[0]) / (span[1] - span[0])


def blend(shares: np.ndarray, *codes: str) -> np.ndarray:
    """Colours along a gradient, for shares from 0 to 1."""
    stops = np.linspace(0, 1, len(codes))
    return np.stack([np.interp(shares, stops, own) for own in np.array([*map(rgb, codes)]).T], -1)


def _png(pixels: np.ndarray) -> bytes:
    def chunk(kind: bytes, body: bytes) -> bytes:
        return struct.pack(f">I4s{len(body)}sI", len(body), kind, body, zlib.crc32(kind + body))

    height, width, _ = pixels.shape
    rows = np.pad(np.rint(pixels).astype(np.uint8).reshape(height, -1), ((0, 0), (1, 0)))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    body = chunk(b"IDAT", zlib.compress(rows.tobytes()))
    return b"\x89PNG\r\n\x1a\n" + header + body + chunk(b"IEND", b"")
