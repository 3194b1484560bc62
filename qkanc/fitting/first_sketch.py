"""Where a deep network's allocation begins: the best of some short fits with small curves."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

from qkanc.base.seeds import derive
from qkanc.curves import Bezier, BSpline
from qkanc.fitting import tuning
from qkanc.fitting.ensemble import Ensemble, member_nodes, styles_for
from qkanc.fitting.sketch import Sketch
from qkanc.fitting.starts import random_start
from qkanc.fitting.suitability import takes_minibatches
from qkanc.network.defaults import WIDE_HIDDEN_CURVE
from qkanc.network.lattice import Lattice
from qkanc.network.menus import Form, Menu, Menus
from qkanc.network.network import Network
from qkanc.network.wiring import wire
from qkanc.objective.mean_loss import MeanLoss
from qkanc.objective.objective import Objective
from qkanc.objective.regularisers import is_polyline
from qkanc.objective.row_loss import RowLoss
from qkanc.objective.rows import Rows

_STARTS, _START_STEPS, _FIRST_STEPS = 3, 4, 4
# The points of an input's first curves and of a hidden node's, and their levels.
_INPUT_POINTS, _HIDDEN_POINTS, _LEVELS = 5, 7, 16
# A step costs the cube of the points.
MOST_FIRST_POINTS = 480
# A hidden node is of no use with less than a few lines into it and a curve out of it.
BITS_A_NODE = 20
_WIDE_INPUT_CURVE = BSpline(32, 1)
# A scale is worth a hundredth of the budget if it takes so many hundredths off the unevenness.
_FEE_WEIGHT = 8


def first_sketch(menus: Menus, rows: Rows, loss: MeanLoss, bits: int, seed: int) -> Sketch:
    """One layer has one best fit, so it starts with no curves."""
    if menus.network.wiring.depth == 1:
        return Sketch(menus, rows, loss.per_row, loss.scale)
    forms = _first_forms(menus, bits)
    seeds = (derive(seed, "sketch", attempt) for attempt in range(_STARTS))
    sketches = [_started(menus, forms, rows, loss, each) for each in seeds]
    for sketch in sketches:
        sketch.refit(_START_STEPS)
    best = min(sketches, key=Sketch.value)
    best.refit(_FIRST_STEPS)
    return best


def wide_sketch(menus: Menus, rows: Rows, loss: MeanLoss, bits: int, seed: int) -> Sketch:
    """One member, with fine polylines on every edge. Each input has its most even cheap scale."""

    @cache
    def drawback(source: int) -> float:
        t = np.sort(rows.channels[source])
        ranks = (np.searchsorted(t, t) + np.searchsorted(t, t, "right")) / (2 * len(t))
        return np.abs(ranks - t).max() + _FEE_WEIGHT * menus.tariff.source(0, source) / bits

    def form(menu: Menu) -> Form:
        curve = WIDE_HIDDEN_CURVE if menu.edge.layer else _WIDE_INPUT_CURVE
        source = menu.sources[0] if menu.edge.layer else min(menu.sources, key=drawback)
        is_free = type(menu.edge.curve) in (BSpline, Bezier)
        return Form(source, curve if is_free else menu.edge.curve, menu.encodings[-1])

    return _started(menus, list(map(form, menus.each)), rows, loss, seed)


def _started(
    menus: Menus, forms: Sequence[Form | None], rows: Rows, loss: MeanLoss, seed: int
) -> Sketch:
    network, order = _without_idle_nodes(*menus.network_of(forms))
    read = rows.channels[[menus.network.channels.index(each) for each in network.channels]]
    own = RowLoss(network, [(1.0, replace(rows, channels=read))], loss.per_row, loss.scale)
    wiring, sketch = network.wiring, Sketch(menus, rows, loss.per_row, loss.scale)
    points = wiring.to_points(_start(Objective(wiring, own), seed))
    sketch.forms = list(forms)
    for places, index in zip(wiring.points, order, strict=True):
        sketch.points[index] = points[places]
    return sketch


def _without_idle_nodes(network: Network, order: list[int]) -> tuple[Network, list[int]]:
    """The network less the last nodes of each hidden layer, if all their curves are off."""
    wiring = network.wiring
    widths = [wiring.widths[0], *[1] * (wiring.depth - 1), wiring.widths[-1]]
    for edge in wiring.edges:
        if not edge.is_off:
            widths[edge.layer] = max(widths[edge.layer], edge.source + 1)
            widths[edge.layer + 1] = max(widths[edge.layer + 1], edge.target + 1)
    kept = {
        index: edge
        for index, edge in zip(order, wiring.edges, strict=True)
        if edge.source < widths[edge.layer] and edge.target < widths[edge.layer + 1]
    }
    return replace(network, wiring=wire(tuple(widths), tuple(kept.values()))), list(kept)


def _start(objective: Objective, seed: int) -> np.ndarray:
    """A fit by minibatches, which finds better nodes than random curves lead to."""
    wiring = objective.wiring
    if not takes_minibatches(wiring) or any(edge.is_off for edge in wiring.edges):
        return random_start(objective, Lattice.declared(wiring), seed)
    styles = styles_for(objective.loss, [tuning.START_STYLE] * len(member_nodes(wiring)))
    ensemble = Ensemble(objective, styles, seed)
    ensemble.train()
    return ensemble.written()[0]


def _first_forms(menus: Menus, bits: int) -> list[Form | None]:
    """Small smooth curves, on as many nodes as the bits can feed and a quick fit can hold."""
    wiring = menus.network.wiring

    def form(menu: Menu, nodes: int, points: int) -> Form | None:
        edge = menu.edge
        ends = edge.source * (edge.layer > 0), edge.target * (edge.layer < wiring.depth - 1)
        if max(ends) >= nodes and not menu.is_required:
            return None
        most = _HIDDEN_POINTS if edge.layer else points
        curves = [each for each in menu.curves if each.size <= most and not is_polyline(each)]
        encodings = [each for each in menu.encodings if each.level_count <= _LEVELS]
        first = menu.cheapest
        return Form(first.source, [first.curve, *curves][-1], [first.encoding, *encodings][-1])

    widest = min(max(wiring.widths[1:-1]), max(bits // BITS_A_NODE, 2))
    for nodes, points in product(range(widest, 0, -1), range(_INPUT_POINTS, 1, -1)):
        forms = [form(menu, nodes, points) for menu in menus.each]
        if sum(each.curve.size for each in forms if each) <= MOST_FIRST_POINTS:
            break
    return forms
