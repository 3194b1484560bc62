"""Spending a large budget on one hidden layer: a wide member is thinned, and trained as it shrinks.

An exchange refits the other curves for each offer, which is too slow for hundreds of curves and
thousands of rows. Here every curve is judged alone, and minibatches then make up for the changes.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from qkanc.curves import Categories, Curve
from qkanc.curves.basis import basis_matrix
from qkanc.curves.continued import straight_beyond
from qkanc.fitting import tuning
from qkanc.fitting.allocation import Allocation
from qkanc.fitting.auction import Bids, auction
from qkanc.fitting.exchange import level_counts, prices_of
from qkanc.fitting.sketch import Linearisation, Sketch, rounding_share, spread_form
from qkanc.fitting.sketch_steps import take_steps
from qkanc.fitting.suitability import takes_minibatches
from qkanc.network.menus import Form, Menus
from qkanc.network.wiring import Wiring

# Rows are gathered at this many places along a source.
_BINS = 257
# In a round, a curve's points grow by at most this factor.
_GROWTH = 2
# Beyond these, the arrays of a round are too large.
_MOST_CHANNELS, _MOST_NODES, _MOST_CATEGORIES = 256, 32, 128
# With fewer bits so few curves are left that exchanges do better.
FEWEST_BITS, NODES = 2048, 16


class _Offers(NamedTuple):
    """An edge's curves, with their points and means, and the `mean` of its present curve."""

    curves: list[Curve]
    points: list[np.ndarray]
    means: list[float]
    mean: float
    bids: Bids


def has_thinning_room(wiring: Wiring) -> bool:
    classes = (edge.curve.size for edge in wiring.edges if isinstance(edge.curve, Categories))
    is_narrow = wiring.widths[0] <= _MOST_CHANNELS and max(wiring.widths[1:]) <= _MOST_NODES
    return is_narrow and max(classes, default=0) <= _MOST_CATEGORIES


def can_thin(menus: Menus) -> bool:
    """Whether there is one hidden layer of a modest size, with no curve or shape declared."""
    wiring = menus.network.wiring
    if wiring.depth != 2 or wiring.chains or not takes_minibatches(wiring):
        return False
    return has_thinning_room(wiring) and not any(menu.is_required for menu in menus.each)


class Thinning(Allocation):
    """The sketch starts with every curve in use. Each input keeps its scale."""

    def __init__(self, sketch: Sketch, training_rows: int, seed: int) -> None:
        super().__init__(sketch, training_rows)
        self._random = np.random.default_rng(seed)
        self._sources = [form.source for _, form in sketch.in_use]

    def descend(self, bits: int) -> None:
        """Go down to `bits` by degrees, from all that the curves could use."""
        self._thin(1 << 60)
        while (fewer := int(self.spent * tuning.THINNING_SHARE)) > bits:
            self._thin(fewer)
            if self.spent > fewer:  # no cheaper network is left
                break
        self._thin(bits)
        self._thin(bits, tuning.SETTLING_STEPS)

    def round(self, bits: int, rescales: bool = True) -> None:
        self._thin(bits, rate=tuning.TRIMMING_RATE)

    def _thin(
        self, bits: int, steps: int = tuning.THINNING_STEPS, rate: float = tuning.THINNING_RATE
    ) -> None:
        sketch = self.sketch
        noise, near = sketch.noise(sketch.value()), sketch.linearised()
        ends = [(edge.layer, at) for edge, at in zip(sketch.edges, self._sources, strict=True)]
        groups = groupby(range(len(ends)), ends.__getitem__)
        offers = [each for key, own in groups for each in self._offered(*key, [*own], near, noise)]
        choices, self.spent = auction(sketch.menus, self._sources, [e.bids for e in offers], bits)
        for index, (own, choice) in enumerate(zip(offers, choices.tolist(), strict=True)):
            edge, encodings = sketch.edges[index], sketch.menus.each[index].encodings
            sketch.forms[index] = None
            sketch.heights[edge.layer][edge.target] += own.mean
            if choice >= 0:
                at, depth = divmod(choice, len(encodings))
                sketch.forms[index] = Form(self._sources[index], own.curves[at], encodings[depth])
                sketch.points[index] = own.points[at]
                sketch.heights[edge.layer][edge.target] -= own.means[at]
        share = np.clip(len(sketch.rows.weights), *tuning.THINNING_ROWS) / tuning.THINNING_ROWS[1]
        take_steps(sketch, int(steps * share), rate, self._random)

    def _offered(
        self, layer: int, source: int, edges: list[int], near: Linearisation, noise: float
    ) -> Iterator[_Offers]:
        """The offers of the edges from one source, whose menus are alike but for the encodings."""
        sketch, menu = self.sketch, self.sketch.menus.each[edges[0]]
        t, is_class = sketch.values(layer)[source], isinstance(menu.edge.curve, Categories)
        low, high = (t.min(), t.max() + 1e-9) if layer else (0, 1)
        grid = np.arange(menu.edge.curve.size) if is_class else np.linspace(low, high, _BINS)
        bins = np.rint(np.interp(t, grid, np.arange(len(grid)))).astype(np.intp)
        weights, pulls, now = np.zeros((3, len(edges), len(grid)))
        bases = {curve: basis_matrix(curve, grid) for curve in self._menu_curves(edges)}
        for at, index in enumerate(edges):
            adjoint = near.adjoints[layer][sketch.edges[index].target]
            weights[at] = np.bincount(bins, np.einsum("kr,kr->r", adjoint, adjoint), len(grid))
            pulls[at] = np.bincount(bins, np.einsum("kr,kr->r", adjoint, near.residuals), len(grid))
            if form := sketch.forms[index]:
                now[at] = basis_matrix(form.curve, grid) @ sketch.points[index]
        totals = weights.sum(axis=1, keepdims=True) + 1e-300
        means = (weights * now).sum(axis=1, keepdims=True) / totals
        wanted = np.stack([weights * (now - means), pulls], axis=2)
        share = min(len(t) / self._training_rows, 1)
        found = []
        for curve, basis in bases.items():
            centres, spread = weights @ basis / totals, spread_form(curve)
            centred = basis - centres[:, None]
            hessian = (centred.swapaxes(1, 2) * weights[:, None]) @ centred
            usual = np.trace(hessian, axis1=1, axis2=2) / (curve.size - 1 or 1)
            held = hessian + [sketch.prior(index, curve, noise) for index in edges]
            held += usual[:, None, None] * ((1 + 1e-13) * np.eye(curve.size) - spread)
            inverse, sides = np.linalg.inv(held), centred.swapaxes(1, 2) @ wanted
            kept, more = (inverse @ sides).transpose(2, 0, 1)
            # The residuals help to choose a form. Only the minibatches may act on them, since
            # every curve here would try to take them all.
            changes = -((kept + more) * sides.sum(axis=2)).sum(axis=1)
            changes += noise * (1 + share) * np.einsum("eij,eji->e", inverse, hessian)
            rounding = sketch.uncompensated * usual * ((kept @ spread) * kept).sum(axis=1)
            found.append((kept, (centres * kept).sum(axis=1), changes, rounding))
        for at, index in enumerate(edges):
            levels = level_counts(sketch.menus.each[index].encodings)
            points, own_means, changes, rounding = ([own[k][at] for own in found] for k in range(4))
            shares = np.array([rounding_share(curve.size, levels) for curve in bases])
            costs = np.array(changes)[:, None] + np.array(rounding)[:, None] * shares
            bits = np.array([prices_of(sketch.menus, index, curve) for curve in bases])
            yield _Offers(
                [*bases], points, own_means, means.item(at), Bids(costs.ravel(), bits.ravel())
            )

    def _menu_curves(self, edges: list[int]) -> list[Curve]:
        """Minibatches take a hidden curve to be straight outside its domain, so it must be."""
        menu = self.sketch.menus.each[edges[0]]
        sizes = (form.curve.size for index in edges if (form := self.sketch.forms[index]))
        most = min(_GROWTH * max(sizes, default=1) + 1, _BINS // 3)
        first, *others = (e for e in menu.curves if not menu.edge.layer or straight_beyond(e) is e)
        return [first, *(curve for curve in others if curve.size <= most)]
