"""Layers of curves as torch source. Nothing here knows of columns or of their scalings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qkanc.curves import Curve
from qkanc.curves.expression import variable
from qkanc.export.source_text import (
    Dialect,
    function_name,
    indented,
    listed,
    python_file,
    python_number,
    statements,
)
from qkanc.network.wiring import Wiring

TORCH = Dialect(
    {
        **{name: f"torch.{name}({{}})" for name in ("floor", "exp", "log", "sin", "cos")},
        # Unlike torch.maximum, clamp gives a tie's whole gradient to its first operand.
        "maximum": "torch.clamp({}, min={})",
        "minimum": "torch.clamp({}, max={})",
        "clamp": "torch.clamp({}, {}, {})",
        "if_less": "torch.where({} < {}, {}, {})",
    },
    "{} = {}",
    python_number,
)

IMPORTS = "import math\n\nimport torch\nfrom torch import nn\n"

_CLASSES = '''\
def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


def spread(start, values, size):
    """All `size` basis functions, of which only those from `start` on are not zero."""
    places = start.long().unsqueeze(-1) + torch.arange(values.shape[-1], device=values.device)
    return values.new_zeros(*start.shape, size).scatter(-1, places, values)


class Curves(nn.Module):
    """Curves of one kind, from some of a layer's sources to its nodes.

    `points[i, k, j]` is control point k of the curve from `sources[i]` to node j. Where
    `used[i, j]` is 0 there is no such curve. Curves see (source - low) * stretch, if there is a
    `grid` of (low, stretch).
    """

    def __init__(self, basis, sources, points, used=None, grid=None):
        super().__init__()
        self.basis = basis
        self.points = nn.Parameter(tensor(points))
        self.register_buffer("sources", torch.tensor(sources))
        self.register_buffer("used", None if used is None else tensor(used).unsqueeze(1))
        self.register_buffer("grid", None if grid is None else tensor(grid))

    def features(self, x):
        """Every basis function of every source. For fixed inputs, this can be computed once."""
        t = x.index_select(-1, self.sources)
        if self.grid is not None:
            t = (t - self.grid[0]) * self.grid[1]
        return self.basis(t).flatten(-2)

    def weights(self):
        return (self.points if self.used is None else self.points * self.used).flatten(0, 1)

    def forward(self, x):
        return self.features(x) @ self.weights()


class Layer(nn.ModuleList):
    """Each node is the sum of its curves."""

    def forward(self, x):
        first, *others = [curves(x) for curves in self]
        return sum(others, first)
'''

_PLAIN_NETWORK = '''\
class KAN(nn.Sequential):
    """Takes (..., {0}) to (..., {1}). It starts in float64; `.float()` converts it."""

    def __init__(self):
        super().__init__(*layers())

    def forward(self, x):
        return super().forward(x.to(self[0][0].points.dtype))
'''


@dataclass(frozen=True)
class CurveGroup:
    """One part of a curve, from some sources to all of a layer's nodes. See `Curves` above."""

    part: Curve
    sources: Sequence[int]
    points: np.ndarray
    used: np.ndarray | None = None
    grid: np.ndarray | None = None


Layers = Sequence[Sequence[CurveGroup]]


def full_layer(
    curve: Curve, points: np.ndarray, grid: np.ndarray | None = None
) -> list[CurveGroup]:
    """A layer with `curve` on every edge. `points` is sources by control points by nodes.

    `grid` is each source's low and stretch, as two rows. A SiLU term sees the source itself.
    """
    groups, first = [], 0
    for part in curve.parts:
        own = points[:, first : first + part.size]
        groups.append(CurveGroup(part, range(len(points)), own, grid=None if first else grid))
        first += part.size
    return groups


def point_places(wiring: Wiring) -> list[list[CurveGroup]]:
    """Groups whose `points` are indices among the wiring's control points, or -1 for none."""
    layers = []
    for bundles, width in zip(wiring.bundles, wiring.widths[1:], strict=True):
        found: dict[Curve, dict[int, np.ndarray]] = {}
        for each in bundles:
            blank = np.full((each.curve.size, width), -1)
            places = found.setdefault(each.curve, {}).setdefault(each.source, blank)
            own = each.offset + np.arange(each.size).reshape(-1, each.width)
            places[:, each.target : each.target + each.width] = own
        layers.append(
            [
                CurveGroup(part, list(own), np.array(list(own.values())))
                for part, own in found.items()
            ]
        )
    return layers


def layers_of(wiring: Wiring, points: np.ndarray, in_use: np.ndarray | None = None) -> Layers:
    """A network's curve groups, layer by layer. `in_use` says which edges are switched on."""

    def filled(group: CurveGroup) -> CurveGroup:
        used = group.points[:, 0] >= 0
        if in_use is not None:
            used &= in_use[wiring.edge_of_point[group.points[:, 0]]]
        values = np.where(used[:, None], points[group.points], 0.0)
        return CurveGroup(group.part, group.sources, values, None if used.all() else used * 1.0)

    return [[filled(group) for group in layer] for layer in point_places(wiring)]


def _basis_source(part: Curve) -> str:
    t = variable()
    window = part.window(t)
    lines, (start, *texts) = statements([window.start, *window.values], {t: "t"}, TORCH)
    values = [
        text if value.value is None else f"torch.full_like(t, {text})"
        for value, text in zip(window.values, texts, strict=True)
    ]
    whole = len(values) == part.size
    opening = f"{'return' if whole else 'values ='} torch.stack(["
    return "\n".join(
        [
            f"def {function_name(part)}(t):",
            indented([f'"""The basis functions of {part}, along a new last axis."""', *lines]),
            listed(opening, values, "], dim=-1)", 4),
            *([] if whole else [f"    return spread({start}, values, {part.size})"]),
        ]
    )


def layers_code(layers: Layers) -> tuple[list[str], dict[str, Any]]:
    """Definitions that end with `layers()`, and the tables that they refer to by name."""
    parts = dict.fromkeys(group.part for layer in layers for group in layer)
    tables: dict[str, Any] = {}
    calls = []
    for number, layer in enumerate(layers, 1):
        groups = []
        for group in layer:
            name = f"LAYER_{number}_{function_name(group.part).upper()}"
            arrays = {"points": group.points, "used": group.used, "grid": group.grid}
            tables[name] = {"sources": list(group.sources)}
            tables[name] |= {key: own.tolist() for key, own in arrays.items() if own is not None}
            groups.append(f"Curves({function_name(group.part)}, **{name})")
        calls.append(listed("Layer([", groups, "])", 8) + ",")
    builder = "\n".join(["def layers():", "    return [", *calls, "    ]"])
    return [_CLASSES, *map(_basis_source, parts), builder], tables


def layers_source(layers: Layers, docstring: str = "A Kolmogorov-Arnold network.") -> str:
    """A stand-alone file whose class `KAN` is just these layers."""
    definitions, tables = layers_code(layers)
    inputs = 1 + max(max(group.sources) for group in layers[0])
    network = _PLAIN_NETWORK.format(inputs, layers[-1][0].points.shape[2])
    return python_file(docstring, IMPORTS, [*definitions, network], tables)
