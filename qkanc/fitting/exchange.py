"""What each form of one curve would gain, if the other curves were refitted to suit it."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from qkanc.curves import Curve
from qkanc.encodings import Encoding
from qkanc.fitting.linear_algebra import factor, restricted, solve
from qkanc.fitting.sketch import Linearisation, Sketch, rounding_share, spread_form
from qkanc.network.menus import Form, Menus

# Only this many other points are refitted for each curve: those that are most like it.
_MOST_PARTNERS = 320
# A deep network's linearisation holds only nearby, so a move costs this share of its square.
_DEEP_DAMPING = 0.12
# What a degree of freedom costs, as a share of the cost in Mallows's Cp. The priors cost the rest.
_FREEDOM, _DEEP_FREEDOM = 0.7, 1.0


class Offer(NamedTuple):
    """A form, its best points, and the change in the expected loss from having no curve at all."""

    form: Form | None
    points: np.ndarray
    change: float
    bit_count: int


@cache
def level_counts(encodings: tuple[Encoding, ...]) -> np.ndarray:
    return np.array([each.level_count for each in encodings])


@lru_cache(maxsize=1 << 14)
def prices_of(menus: Menus, index: int, curve: Curve) -> list[int]:
    """The bits of the edge's curve in each of its encodings."""
    menu = menus.each[index]
    return [menus.tariff.curve(menu.edge, Form(menu.sources[0], curve, e)) for e in menu.encodings]


class Exchange:
    """The linearised fit of the edges that reach some outputs, in which one edge is open at a time.

    `share` is the part of all the training rows that the sketch has. Each curve is held centred, so
    that its form can change while its node's height stays.
    """

    def __init__(
        self, sketch: Sketch, near: Linearisation, outputs: slice, noise: float, share: float
    ) -> None:
        self._sketch, self._near, self._outputs, self._noise = sketch, near, outputs, noise
        self._damping = _DEEP_DAMPING if sketch.is_deep else 0.0
        self._freedom_cost = noise * (1 + share) * (_DEEP_FREEDOM if sketch.is_deep else _FREEDOM)
        self._residuals = near.residuals[outputs].flatten()
        reached = range(sketch.widths[-1])[outputs]
        self._nodes = [
            (layer, node)
            for layer, width in enumerate(sketch.widths[1:])
            for node in (range(width) if sketch.is_deep else reached)
        ]
        self.edges = [
            at for at, edge in enumerate(sketch.edges) if sketch.is_deep or edge.target in reached
        ]
        used = [(index, form) for index in self.edges if (form := sketch.forms[index])]
        heights = [near.adjoints[layer][node, outputs].ravel() for layer, node in self._nodes]
        self._jacobian = np.vstack([*heights, *(self._of_form(e, f)[0] for e, f in used)])
        self._gram = self._jacobian @ self._jacobian.T
        self._penalty = block_diag(
            np.zeros((len(heights),) * 2), *(self._penalty_of(*each) for each in used)
        )
        self._owners = np.array(
            [-1] * len(heights) + [e for e, f in used for _ in range(f.curve.size)]
        )
        self._points = np.concatenate(
            [np.zeros(len(heights)), *(sketch.points[e] for e, _ in used)]
        )
        self._shift_heights(1)

    def _of_form(self, index: int, form: Form) -> tuple[np.ndarray, np.ndarray]:
        layer = self._sketch.edges[index].layer
        return self._centred(index, self._sketch.basis(layer, form.source, form.curve))

    def _centred(self, index: int, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """An edge's Jacobian for these basis functions less their means, and those means."""
        edge = self._sketch.edges[index]
        adjoint = self._near.adjoints[edge.layer][edge.target, self._outputs]
        weights = (adjoint**2).sum(axis=0)
        means = basis @ weights / (weights.sum() + 1e-300)
        return ((basis - means[:, None])[:, None] * adjoint).reshape(len(basis), -1), means

    def _penalty_of(self, index: int, form: Form) -> np.ndarray:
        prior = self._sketch.prior(index, form.curve, self._noise)
        return prior + self._sketch.rounding(index, form, self._near)

    def _shift_heights(self, sign: int) -> None:
        sketch = self._sketch
        for index in self.edges:
            if form := sketch.forms[index]:
                edge, means = sketch.edges[index], self._of_form(index, form)[1]
                sketch.heights[edge.layer][edge.target] += sign * means @ sketch.points[index]

    def is_idle(self, index: int) -> bool:
        """Whether the edge is off, and leads to a node that reaches no output."""
        edge = self._sketch.edges[index]
        is_dead = not self._near.adjoints[edge.layer][edge.target, self._outputs].any()
        return is_dead and not self._sketch.forms[index]

    def offers(
        self, index: int, curves: Sequence[Curve], sources: Sequence[int]
    ) -> Iterator[Offer]:
        """Open an edge, and offer each form of these that is better than all the cheaper ones."""
        sketch, menu = self._sketch, self._sketch.menus.each[index]
        is_own = self._owners == index
        old = self._points[is_own] @ self._jacobian[is_own]
        left, partners = self._residuals + old, np.flatnonzero(~is_own)
        bases = [sketch.basis(menu.edge.layer, at, c) for c in curves for at in sources]
        columns = self._centred(index, np.vstack(bases))[0]
        if len(partners) > _MOST_PARTNERS:
            likeness = np.square(self._jacobian @ columns[: curves[0].size].T).sum(axis=1)
            likeness /= self._gram.diagonal() + 1e-300
            likeness[self._owners < 0] = np.inf  # the heights
            partners = partners[np.argsort(-likeness[partners])[:_MOST_PARTNERS]]
        theirs, gram = self._jacobian[partners], restricted(self._gram, partners)
        damping = (self._damping + 1e-10) * gram.diagonal() + 1e-300
        triangle = factor(gram + restricted(self._penalty, partners), damping)
        pull = theirs @ left - self._penalty[partners] @ self._points
        self._open = index, left, partners, theirs, triangle, pull
        crossed = np.vstack([columns @ theirs.T, pull])
        halves = solve_triangular(triangle, crossed.T, trans="T", check_finite=False).T
        pulls = columns @ (left + self._damping * old) - halves[:-1] @ halves[-1]
        start, found = 0, []
        for curve in curves:
            own = slice(start, start := start + len(sources) * curve.size)
            shape = len(sources), curve.size, -1
            parts = (each[own].reshape(shape) for each in (columns, halves, pulls))
            found.append(self._fits(index, curve, *parts))
        changes = np.array([each for each, _ in found])
        prices = np.array([prices_of(sketch.menus, index, curve) for curve in curves])
        bits = prices[:, None] + np.array([self._fee(index, each) for each in sources])[:, None]
        order = np.lexsort((changes.ravel(), bits.ravel()))
        ranked = changes.ravel()[order]
        is_best = ranked < np.minimum.accumulate(np.append(np.inf, ranked))[:-1]
        is_best[0] = True
        for at, scale, depth in np.transpose(np.unravel_index(order[is_best], bits.shape)).tolist():
            form = Form(sources[scale], curves[at], menu.encodings[depth])
            change, count = changes.item(at, scale, depth), bits.item(at, scale, depth)
            yield Offer(form, found[at][1][scale, depth], change, count)

    def _fee(self, index: int, source: int) -> int:
        """The edge's share of what its source costs, among the curves that read it."""
        sketch = self._sketch
        if not (fee := sketch.menus.tariff.source(layer := sketch.edges[index].layer, source)):
            return 0
        others = (
            sketch.edges[e].layer for e, f in sketch.in_use if e != index and f.source == source
        )
        return fee // (1 + sum(each == layer for each in others))

    def _fits(
        self, index: int, curve: Curve, columns: np.ndarray, halves: np.ndarray, pulls: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The curve's changes and points, by scale and encoding, from arrays by scale and point.

        `halves` is the part of the Jacobian's `columns` that the partners can do as well.
        """
        menu, size, spread = self._sketch.menus.each[index], curve.size, spread_form(curve)
        levels = level_counts(menu.encodings)
        alone = columns @ columns.swapaxes(1, 2)
        hessian = alone - halves @ halves.swapaxes(1, 2)
        weights = np.trace(alone, axis1=1, axis2=2) / (size - 1 or 1)
        held = hessian + self._sketch.prior(index, curve, self._noise)
        # A centred curve has no height, so any cost of one only makes the form definite.
        held += weights[:, None, None] * ((1 + 1e-13) * np.eye(size) - spread)
        freedoms = np.trace(np.linalg.solve(held, hessian), axis1=1, axis2=2)
        shares = self._sketch.uncompensated * rounding_share(size, levels)
        ridges = np.outer(weights, shares)[..., None, None] * spread
        points = np.linalg.solve((held + self._damping * alone)[:, None] + ridges, pulls[:, None])
        gains = (points * pulls[:, None]).sum(axis=(2, 3))
        return self._freedom_cost * freedoms[:, None] - gains, points[..., 0]

    def accept(self, offer: Offer) -> None:
        """Give the open edge this form, and refit its partners."""
        index, left, partners, theirs, triangle, pull = self._open
        form, kept = offer.form, np.flatnonzero(self._owners != index)
        self._sketch.forms[index] = form
        own = self._of_form(index, form)[0] if form else np.zeros((0, len(left)))
        added = offer.points @ own
        move = solve(triangle, pull - theirs @ added)
        self._points[partners] += move
        self._residuals = left - added - move @ theirs
        if not form and len(kept) == len(self._owners):
            return
        self._jacobian = np.vstack([self._jacobian[kept], own])
        crossed = own @ self._jacobian.T
        self._gram = np.vstack(
            [np.hstack([restricted(self._gram, kept), crossed.T[: len(kept)]]), crossed]
        )
        penalty = self._penalty_of(index, form) if form else np.zeros((0, 0))
        self._penalty = np.pad(restricted(self._penalty, kept), (0, len(own)))
        self._penalty[len(kept) :, len(kept) :] = penalty
        self._owners = np.append(self._owners[kept], np.full(len(own), index))
        self._points = np.append(self._points[kept], offer.points)

    def close(self) -> None:
        """Hand the points and the heights back to the sketch."""
        for index in self.edges:
            self._sketch.points[index] = self._points[self._owners == index]
        for (layer, node), move in zip(self._nodes, self._points, strict=False):
            self._sketch.heights[layer][node] += move
        self._shift_heights(-1)
