"""Where a deep network's allocation begins: the best of some short fits with small curves."""

from itertools import product

from qkanc.base.seeds import derive
from qkanc.fitting.sketch import Sketch, spread_form
from qkanc.fitting.starts import random_start
from qkanc.network.lattice import Lattice
from qkanc.network.menus import Form, Menu, Menus
from qkanc.objective.mean_loss import MeanLoss
from qkanc.objective.objective import Objective
from qkanc.objective.regularisers import is_polyline
from qkanc.objective.rows import Rows

_STARTS, _START_STEPS, _FIRST_STEPS = 3, 6, 15
# The points of an input's first curves and of a hidden node's, and their levels.
_INPUT_POINTS, _HIDDEN_POINTS, _LEVELS = 4, 5, 16
# A step costs the cube of the points.
MOST_FIRST_POINTS = 400
# A hidden node is of no use with less than a few lines into it and a curve out of it.
BITS_A_NODE = 20


def first_sketch(menus: Menus, rows: Rows, loss: MeanLoss, bits: int, seed: int) -> Sketch:
    """One layer has one best fit, so it starts with no curves."""
    if menus.network.wiring.depth == 1:
        return Sketch(menus, rows, loss.per_row, loss.scale)
    forms = _first_forms(menus, bits)
    network, order = menus.network_of(forms)
    wiring, sketches = network.wiring, []
    for attempt in range(_STARTS):
        sketches.append(sketch := Sketch(menus, rows, loss.per_row, loss.scale))
        own_seed = derive(seed, "sketch", attempt)
        points = wiring.to_points(
            random_start(Objective(wiring, loss), Lattice.declared(wiring), own_seed)
        )
        sketch.forms = list(forms)
        for edge, places, index in zip(wiring.edges, wiring.points, order, strict=True):
            sketch.points[index] = spread_form(edge.curve) @ points[places]
        sketch.refit(_START_STEPS)
    best = min(sketches, key=Sketch.value)
    best.refit(_FIRST_STEPS)
    return best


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
    for nodes, points in product(range(widest, 0, -1), (_INPUT_POINTS, 2)):
        forms = [form(menu, nodes, points) for menu in menus.each]
        if sum(each.curve.size for each in forms if each) <= MOST_FIRST_POINTS:
            break
    return forms
