"""The network, from the inputs down to the outputs. Each node is a card that holds its curves."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from qkanc.language.problems import counted
from qkanc.network.defaults import is_wide
from qkanc.report.evidence import evenly
from qkanc.report.explanation import Explanation
from qkanc.report.factors import Factor
from qkanc.report.markup import Content, Markup, tag
from qkanc.report.scales import Scale
from qkanc.report.svg import (
    FAINT,
    INK,
    WASH,
    Axes,
    Span,
    blend,
    canvas,
    colour,
    padded,
    rectangle,
    text,
)

_WIDTH, _MARGIN, _GAP = 1040, 52, 14
_IN_A_ROW, _MOST_CARDS, _MOST_CURVES = 8, 64, 10
_TITLE, _TICKS, _LINKS, _PILL = 22, 20, 62, 28
_POINTS, _ROWS = 60, 2000
_MATRIX_INPUTS, _MATRIX_NODES, _MATRIX_LEFT, _MATRIX_PITCH = 20, 128, 190, 17
_LONE_OUTPUT = "#3e4c59"


@dataclass(frozen=True, eq=False)
class _Card:
    """The plot of the curves that leave one node.

    `curves` is `xs` by next nodes, each less its mean, and `strengths` has their standard
    deviations. `seen` has the node's values over the rows, if there are rows.
    """

    node: int
    name: str
    note: str
    categories: list[str]
    scale: Scale
    xs: np.ndarray
    curves: np.ndarray
    strengths: np.ndarray
    seen: np.ndarray | None


def _card(explanation: Explanation, node: int, factor: Factor, note: str = "") -> _Card:
    categories = list(factor.levels[: factor.named])
    low, high = factor.distinct[[0, -1]].tolist() if len(factor.distinct) else (0.0, 0.0)
    ranked = factor.distinct[evenly(len(factor.distinct), _POINTS)] if not categories else []
    xs = (
        np.arange(len(categories))
        if categories
        else np.union1d(np.linspace(low, high, _POINTS), ranked)
    )
    sent = factor.sent(factor.values)
    curves = factor.sent(xs.astype(float)) - sent.mean(axis=0)
    seen = factor.values if explanation.origin != "domains" else None
    note = note if curves.any() else "no effect"
    return _Card(
        node, factor.name, note, categories, factor.scale, xs, curves, sent.std(axis=0), seen
    )


def _spreads(explanation: Explanation, depth: int) -> np.ndarray:
    """How much each hidden node at a depth moves the next ones."""
    values = explanation.values[depth][:, evenly(explanation.cells.shape[1], _ROWS)]
    return (
        np.array([explanation.sent(depth, *each).var(axis=0).sum() for each in enumerate(values)])
        ** 0.5
    )


def _cards(explanation: Explanation, depth: int) -> list[_Card]:
    """The cards of the nodes at one depth, the most influential first."""
    network = explanation.network
    if not depth:
        notes = {each.input: f"{each.share:.0%}" for each in explanation.importances}
        factors = explanation.factors[: 0 if is_wide(network.widths) else _MOST_CARDS]
        return [_card(explanation, each.input, each, notes[each.input]) for each in factors]
    order = np.argsort(-_spreads(explanation, depth), kind="stable").tolist()
    factors = [
        Factor(node, network.node_name(depth, node), own, partial(explanation.sent, depth, node))
        for node in order[: _IN_A_ROW if is_wide(network.widths) else _MOST_CARDS]
        for own in [np.ascontiguousarray(explanation.values[depth][node])]
    ]
    return [_card(explanation, each.input, each) for each in factors]


def _histogram(axes: Axes, card: _Card) -> Markup | None:
    if card.seen is None:
        return None
    edges = np.linspace(*axes.across, (len(card.categories) or 24) + 1)
    return axes.bars(edges, np.histogram(card.seen, edges)[0], axes.height * 0.22, WASH)


def _category_names(axes: Axes, categories: list[str]) -> list[Markup]:
    every = -(-len(categories) * 26 // int(axes.width))
    if every > 1 and max(map(len, categories)) > 3:
        return [
            text(axes.left + axes.width / 2, axes.bottom + 13, f"{len(categories)} categories", 10)
        ]
    room = axes.width / len(categories) * every
    return [
        text(float(axes.x(index)), axes.bottom + 13, categories[index], 10, room=room)
        for index in range(0, len(categories), every)
    ]


def _curves(card: _Card, axes: Axes, targets: list[tuple[str, str]]) -> Iterator[Markup]:
    """Draw a card's strongest curves. `targets` has the name and colour of each next node."""
    shown = np.argsort(-np.ptp(card.curves, axis=0), kind="stable")[:_MOST_CURVES]
    for target in shown[::-1].tolist():
        ys, (name, hue) = card.curves[:, target], targets[target]
        if not np.ptp(ys) and len(targets) > 1:
            continue
        if card.categories:
            aside = (np.sum(shown < target) + 0.5) / len(shown) * 0.6 - 0.3
            yield axes.dots(card.xs + aside, ys, hue, float(np.clip(axes.width / len(ys), 2, 7)))
        else:
            title = tag("title", f"{card.name} → {name}")
            yield axes.line(card.xs, ys, hue, title, stroke_width=1.8)
    if card.categories:
        cover = tag("title", ", ".join(card.categories[:100]))
        yield rectangle(axes.left, axes.top, axes.width, axes.height, cover, opacity=0)


def _labels(card: _Card, axes: Axes, hue: str) -> list[Content]:
    halo: dict = {"stroke": "white", "stroke_width": 3, "paint_order": "stroke"}
    return [
        _category_names(axes, card.categories)
        if card.categories
        else axes.x_ticks(10, card.scale.ticks),
        text(
            axes.left, axes.top - 6, card.name, 12, "start", axes.width, fill=hue, font_weight=600
        ),
        text(axes.left + axes.width / 2, axes.top + 12, card.note, 10, **halo),
    ]


def _lefts(count: int, width: float, slots: int | None = None) -> np.ndarray:
    """The left edges of `count` boxes in a row, which is centred as if it held `slots`."""
    whole = (slots or count) * (width + _GAP) - _GAP
    return _MARGIN + (_WIDTH - _MARGIN - _GAP - whole) / 2 + np.arange(count) * (width + _GAP)


def _card_size(slots: int) -> tuple[float, float]:
    width = min((_WIDTH - _MARGIN) / slots - _GAP, 250)
    return width, min(max(width * 0.62, 104), 140)


class _Drawing:
    """The network picture under construction, row by row from the top."""

    def __init__(self, explanation: Explanation) -> None:
        self.explanation = explanation
        self.network, wiring = explanation.network, explanation.network.wiring
        self.cards = [_cards(explanation, depth) for depth in range(wiring.depth)]
        self.counts = self.network.widths
        self.parts: list[Content] = []
        self.top = 4.0

    def hue(self, depth: int, node: int) -> str:
        """A node's colour. A lone output has its own, unlike that of the first hidden node."""
        if depth == 1 and is_wide(self.counts):  # no curve is drawn in such a node's colour
            return FAINT
        is_lone = depth > 1 and self.counts[depth:] == [1]
        return INK if not depth else _LONE_OUTPUT if is_lone else colour(node)

    def span(self, depth: int) -> Span:
        """The y range that a depth's cards share, so that a steeper curve is a stronger one."""
        ends = [end(card.curves) for card in self.cards[depth] for end in (np.min, np.max)]
        return padded(ends)[0], padded(ends, 0.05 if depth else 0.18)[1]  # room for the notes

    def row(self, depth: int, cards: list[_Card], slots: int) -> np.ndarray:
        """Draw a row of cards, and return the x of their centres."""
        (width, height), up = _card_size(slots), self.span(depth)
        fed = depth + 1
        targets = [
            (self.network.node_name(fed, node), self.hue(fed, node))
            for node in range(self.counts[fed])
        ]
        lefts = _lefts(len(cards), width, slots)
        for place, (card, left) in enumerate(zip(cards, lefts.tolist(), strict=True)):
            across = (-0.5, len(card.categories) - 0.5) if card.categories else padded(card.xs, 0)
            axes = Axes(left, self.top + _TITLE, width, height, across, up)
            self.parts += [_histogram(axes, card), axes.y_ticks(10, labels=not place), axes.box()]
            self.parts += _curves(card, axes, targets)
            self.parts += _labels(card, axes, self.hue(depth, card.node))
        self.top += _TITLE + height + _TICKS
        return lefts + width / 2

    def links(
        self, depth: int, cards: list[_Card], starts: np.ndarray, ends: dict[int, float]
    ) -> None:
        strongest = max(card.strengths.max() for card in cards) or 1.0
        top, middle, bottom = self.top, self.top + _LINKS / 2, self.top + _LINKS
        for (card, start), (node, end) in product(zip(cards, starts, strict=True), ends.items()):
            if (share := float(card.strengths[node] / strongest)) > 1e-9:
                points = (start, top), (start, middle), (end, middle), (end, bottom)
                path = "M{}C{} {} {}".format(*(f"{x:.1f} {y:.1f}" for x, y in points))
                style = {"stroke_width": 0.5 + 4.5 * share, "opacity": 0.2 + 0.6 * share}
                hue = self.hue(depth + 1, node)
                self.parts.append(tag("path", d=path, fill="none", stroke=hue, **style))
        self.top = bottom

    def outputs(self, nodes: range, width: float) -> None:
        for node, left in zip(nodes, _lefts(len(nodes), width).tolist(), strict=True):
            name = self.network.node_name(len(self.cards), node)
            style: dict = {"room": width - 16, "fill": "white", "font_weight": 600}
            hue = self.hue(len(self.cards), node)
            self.parts.append(rectangle(left, self.top, width, _PILL, rx=14, fill=hue))
            self.parts.append(text(left + width / 2, self.top + 18, name, 12, **style))
        self.top += _PILL + 10

    def caption(self, words: str) -> None:
        self.parts.append(text(_MARGIN, self.top + 30, words, 12, "start", fill=FAINT))
        self.top += 36

    def matrix(self) -> None:
        """A wide layer's curves would be a tangle, so each is a cell, as dark as it is strong."""
        explanation = self.explanation
        rows, spreads = evenly(explanation.cells.shape[1], _ROWS), _spreads(explanation, 1)
        nodes = np.argsort(-spreads, kind="stable")[:_MATRIX_NODES]
        gains = spreads / np.maximum(explanation.values[1][:, rows].std(axis=1), 1e-300)
        inputs = explanation.importances[:_MATRIX_INPUTS]
        sent = (explanation.sent(0, e.input, explanation.cells[e.input, rows]) for e in inputs)
        strengths = np.array([(each.std(axis=0) * gains)[nodes] for each in sent])
        down, across = (
            f"{f'the strongest {count} of ' * (count < whole)}{counted(whole, what)}"
            for count, whole, what in zip(
                strengths.shape, self.counts, ("input", "hidden node"), strict=False
            )
        )
        self.caption(f"The curves from {down} to {across}. A darker one moves the output more.")
        size = _WIDTH - _MATRIX_LEFT - _GAP, _MATRIX_PITCH * len(inputs)
        axes = Axes(_MATRIX_LEFT, self.top + 4, *size, (0, 1), (0, 1))
        shades = blend(np.sqrt(strengths / (strengths.max() or 1)), "#ffffff", "#7fa8e6", "#17438f")
        self.parts += [axes.bitmap(shades, smooth=False), axes.box()]
        for at, each in enumerate(inputs):
            y = axes.top + _MATRIX_PITCH * at + 13
            self.parts.append(text(axes.left - 6, y, each.name, 12, "end", axes.left - 8, fill=INK))
        self.top = axes.bottom
        self.caption(f"The curves of the {len(self.cards[1])} strongest hidden nodes")

    def draw(self) -> None:
        rows = [sorted(own[:_IN_A_ROW], key=lambda card: card.node) for own in self.cards]
        outputs = range(min(self.counts[-1], _IN_A_ROW))
        for depth, cards in enumerate(rows):
            if not cards:
                self.matrix()
                continue
            starts = self.row(depth, cards, len(cards))
            below = [card.node for card in rows[depth + 1]] if depth + 1 < len(rows) else outputs
            width = _card_size(len(below))[0]
            ends = _lefts(len(below), width) + width / 2
            self.links(depth, cards, starts, dict(zip(below, ends.tolist(), strict=True)))
        self.outputs(outputs, _card_size(len(outputs))[0])
        if self.counts[-1] > _IN_A_ROW:
            self.caption(f"The first {_IN_A_ROW} of {self.counts[-1]} outputs are shown.")
        for depth, cards in enumerate(self.cards):
            if others := cards[_IN_A_ROW:]:
                what = f"nodes of hidden layer {depth}" if depth else "inputs"
                count = max(self.counts[depth] - _IN_A_ROW, len(others))
                which = "The" if count == len(others) else f"{len(others)} of the"
                self.caption(
                    f"{which} other {what} ({count:,}), strongest first, on the same scale"
                )
                for first in range(0, len(others), _IN_A_ROW):
                    self.row(depth, others[first : first + _IN_A_ROW], _IN_A_ROW)


def network_picture(explanation: Explanation) -> Markup:
    drawing = _Drawing(explanation)
    drawing.draw()
    return canvas(_WIDTH, drawing.top, "The network and its curves", drawing.parts)
