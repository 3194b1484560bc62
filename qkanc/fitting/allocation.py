"""Sharing bits among a sketch's curves, by rate and distortion.

In a round, each edge in turn takes the form that is best once the bits that it leaves are counted
at what the later edges last offered for them. So every round ends within the budget.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from qkanc.curves import Curve
from qkanc.fitting.exchange import Exchange, Offer
from qkanc.fitting.sketch import Sketch
from qkanc.network.menus import Menus

# A bit that gains less than this share of the loss is left unspent.
_LEAST_GAIN = 2e-5
# In a round, a curve's points grow or shrink by at most this factor.
_GROWTH, _DEEP_GROWTH = 2, 1.5
# But one layer of a few edges tries every curve of up to so many points, and finer ones after them.
_FEW_EDGES, _FINE_POINTS, _ROWS_A_FINE_POINT = 24, 33, 20
_REFIT_STEPS = 8
_OFF = Offer(None, np.zeros(0), 0.0, 0)


def needed_edges(menus: Menus, changes: Sequence[float] | None = None) -> set[int]:
    """The edges that cannot be off: the required, and the cheapest path to any node that they need.

    Between edges of equal cost, the one with the lower `changes` is taken.
    """
    needed = {index for index, menu in enumerate(menus.each) if menu.is_required}
    wiring = menus.network.wiring
    layers, sources, targets = wiring.ends
    nodes: Iterable[int] = range(wiring.widths[-1])

    def price(index: int) -> tuple[int, float]:
        return menus.least_bits(index) * (index not in needed), changes[index] if changes else 0

    for layer in reversed(range(wiring.depth)):
        for node in nodes:
            needed.add(
                min(np.flatnonzero((layers == layer) & (targets == node)).tolist(), key=price)
            )
        nodes = sorted({int(sources[index]) for index in needed if layers[index] == layer})
    return needed


def affordable_edges(menus: Menus, changes: Sequence[float], bits: int) -> set[int]:
    """The `needed_edges` that gain most, unless those cost more than these bits."""
    needed = needed_edges(menus, changes)
    return needed if bits_of(menus, needed) <= bits else needed_edges(menus)


def bits_of(menus: Menus, edges: Iterable[int]) -> int:
    """The fewest bits that these edges can have."""
    return sum(map(menus.least_bits, edges))


class Allocation:
    """Rounds of sharing out bits. The sketch has some of the `training_rows`."""

    def __init__(self, sketch: Sketch, training_rows: int) -> None:
        self.sketch, self._training_rows = sketch, training_rows
        self.spent = 0  # in the last round
        self._offers: list[list[Offer]] = [[] for _ in sketch.edges]

    def round(self, bits: int, rescales: bool = True) -> None:
        """Choose every edge's form anew, within `bits`, which must cover the needed edges.

        Unless it `rescales`, a curve in use keeps its scale.
        """
        sketch, menus = self.sketch, self.sketch.menus
        value = sketch.value()
        near, noise, price = sketch.linearised(), sketch.noise(value), _LEAST_GAIN * value
        reaches = [slice(node, node + 1) for node in range(sketch.widths[-1])]
        reaches = [slice(None)] if sketch.is_deep else reaches
        share = min(len(sketch.rows.weights) / self._training_rows, 1)
        exchanges = [Exchange(sketch, near, each, noise, share) for each in reaches]
        # Later layers go first, so that a node that is given up frees the bits of its inputs.
        turns = [(own, index) for own in exchanges for index in own.edges]
        turns.sort(key=lambda turn: -sketch.edges[turn[1]].layer)

        def ask(exchange: Exchange, index: int) -> list[Offer]:
            form = sketch.forms[index]
            sources = [form.source] if form and not rescales else menus.each[index].sources
            self._offers[index] = list(exchange.offers(index, self._curves(index, bits), sources))
            return self._offers[index]

        for exchange, index in turns:
            if not (self._offers[index] or exchange.is_idle(index)):
                ask(exchange, index)
        best = [min((e.change for e in self._offers[at]), default=0) for at in range(len(turns))]
        needed = affordable_edges(menus, best, bits)
        floor = bits_of(menus, needed)
        market = _Market([self._offers[at] + [_OFF] * (at not in needed) for _, at in turns], price)
        self.spent = 0
        for turn, (exchange, index) in enumerate(turns):
            if index not in needed and exchange.is_idle(index):
                self._offers[index] = []
                continue
            floor -= bits_of(menus, {index} & needed)
            # A needed edge takes its cheapest form even if it cannot pay for its source.
            offers = [_OFF] * (index not in needed) + ask(exchange, index)
            offers = [each for each in offers if each.bit_count <= bits - floor] or offers[:1]
            counts = np.array([each.bit_count for each in offers])
            totals = market.change(turn + 1, bits - floor - counts) + price * counts
            chosen = offers[int(np.argmin(totals + [each.change for each in offers]))]
            exchange.accept(chosen)
            bits -= chosen.bit_count
            self.spent += chosen.bit_count
        for exchange in exchanges:
            exchange.close()
        if sketch.is_deep:
            self._drop_loose_ends(needed)
            sketch.refit(_REFIT_STEPS)

    def _curves(self, index: int, bits: int) -> list[Curve]:
        sketch, form = self.sketch, self.sketch.forms[index]
        first, *others = sketch.menus.each[index].curves
        size, growth = form.curve.size if form else 1, _DEEP_GROWTH if sketch.is_deep else _GROWTH
        least, most = size / growth, growth * size + 1
        if not sketch.is_deep and len(sketch.edges) <= _FEW_EDGES:
            finer = min(growth * most, self._training_rows / _ROWS_A_FINE_POINT)
            least, most = 0, max(_FINE_POINTS, finer * (size > _FINE_POINTS / 2))
        return [first, *(curve for curve in others if least <= curve.size <= min(most, bits))]

    def _drop_loose_ends(self, needed: set[int]) -> None:
        """Switch off the curves from a node that nothing feeds, and into one that feeds nothing."""
        sketch, last = self.sketch, len(self.sketch.widths) - 2
        for _ in range(last):
            sketch.value()
            edges = [(index, sketch.edges[index], form) for index, form in sketch.in_use]
            fed = {(edge.layer + 1, edge.target) for _, edge, _ in edges}
            read = {(edge.layer - 1, edge.source) for _, edge, _ in edges}
            for index, edge, form in edges:
                is_fed = not edge.layer or (edge.layer, edge.source) in fed
                is_read = edge.layer == last or (edge.layer, edge.target) in read
                if not (index in needed or (is_fed and is_read)):
                    basis = sketch.basis(edge.layer, form.source, form.curve)
                    sketch.heights[edge.layer][edge.target] += (sketch.points[index] @ basis).mean()
                    sketch.forms[index] = None


class _Market:
    """What spare bits are worth to the edges from some turn on, by their offers' convex hulls."""

    def __init__(self, offers: Sequence[list[Offer]], price: float) -> None:
        pieces = [
            (gain / bits, turn, bits, gain)
            for turn, own in enumerate(offers)
            for bits, gain in _hull(own, price)
        ]
        _, self._turns, self._bits, self._changes = np.reshape(sorted(pieces), (-1, 4)).T

    def change(self, turn: int, spare: np.ndarray) -> np.ndarray:
        is_later = self._turns >= turn
        bits, changes = (np.cumsum(np.append(0, e[is_later])) for e in (self._bits, self._changes))
        return np.interp(spare, bits, changes)


def _hull(offers: list[Offer], price: float) -> list[tuple[float, float]]:
    """The steps, in bits and in change, along the falling part of the offers' lower hull."""
    corners: list[tuple[int, float]] = []
    for bits, change in sorted((e.bit_count, e.change + price * e.bit_count) for e in offers):
        if corners and change >= corners[-1][1]:
            continue
        while len(corners) > 1:
            (first, high), (second, low) = corners[-2:]
            if (low - high) * (bits - first) < (change - high) * (second - first):
                break
            corners.pop()
        corners.append((bits, change))
    return np.diff(corners, axis=0).tolist()
