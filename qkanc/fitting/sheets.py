"""A network's control points, rearranged for the minibatch kernels: hidden nodes side by side."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from qkanc.curves import Bezier, BSpline, Categories, Curve
from qkanc.language.spec import Shape
from qkanc.network.wiring import Wiring

# A power of two, so that a category's index survives being divided by it.
_MOST_INTERVALS = 4096


@dataclass(frozen=True, eq=False)
class Sheet:
    """Like curves out of one channel or, after the first layer, into one node.

    `places` is control points by hidden nodes. It holds each point's index in the wiring, or -1.
    """

    layer: int
    node: int
    curve: Curve
    shape: Shape | None
    places: np.ndarray
    is_extended: bool = False
    is_level: bool = False

    @property
    def stencil(self) -> tuple[Curve, float]:
        """The curve that the kernel runs. Outside [0, 1], only the sheet's own will do."""
        return (self.curve, 1.0) if self.is_extended else _stencil(self.curve)


@lru_cache(maxsize=256)
def _stencil(curve: Curve) -> tuple[Curve, float]:
    """A curve with the same windows on [0, 1], and the factor from t to its own argument.

    Splines of any length, straight lines and categories thus share one kernel. At t = 1 the window
    reaches one point past the curve's last, with a weight of 0.
    """
    if isinstance(curve, BSpline):
        return BSpline(_MOST_INTERVALS, curve.degree), curve.intervals / _MOST_INTERVALS
    if isinstance(curve, Categories) or curve == Bezier(1):
        return BSpline(_MOST_INTERVALS, 1), 1 / _MOST_INTERVALS
    return curve, 1.0


@lru_cache(maxsize=4)
def sheets_of(wiring: Wiring) -> list[list[Sheet]]:
    """Each layer's sheets, in the order that the kernel reads them."""
    return [_first_sheets(wiring), *(_later_sheets(wiring, k) for k in range(1, wiring.depth))]


def _first_sheets(wiring: Wiring) -> list[Sheet]:
    sheets: dict[tuple[int, Curve], Sheet] = {}
    for bundle in wiring.bundles[0]:
        if (key := (bundle.source, bundle.curve)) not in sheets:
            # All the curves of one input have the same shape.
            edge = wiring.edges[wiring.edge_of_point[bundle.offset]]
            places = np.full((bundle.curve.size, wiring.widths[1]), -1)
            sheets[key] = Sheet(0, *key, edge.shape, places, edge.is_extended, edge.is_level)
        own = bundle.offset + np.arange(bundle.size).reshape(-1, bundle.width)
        sheets[key].places[:, bundle.target : bundle.target + bundle.width] = own
    return sorted(sheets.values(), key=lambda sheet: repr(sheet.stencil[0]))


def _later_sheets(wiring: Wiring, layer: int) -> list[Sheet]:
    """For each node in turn, a sheet of each kind of curve that the layer has."""
    places: dict[tuple[Curve, Shape | None], np.ndarray] = {}
    sources, targets = wiring.widths[layer : layer + 2]
    for bundle in wiring.bundles[layer]:
        own = bundle.offset + np.arange(bundle.size).reshape(-1, bundle.width)
        for column, edge in enumerate(wiring.edge_of_point[own[0]].tolist()):
            if (kind := (bundle.curve, wiring.edges[edge].shape)) not in places:
                places[kind] = np.full((targets, bundle.curve.size, sources), -1)
            places[kind][bundle.target + column, :, bundle.source] = own[:, column]
    return [Sheet(layer, k, *kind, own[k]) for k in range(targets) for kind, own in places.items()]


def first_curves(sheets: list[Sheet]) -> Counter[Curve]:
    """The stencils of the first layer's sheets, in order, and how many sheets have each."""
    return Counter(sheet.stencil[0] for sheet in sheets)
