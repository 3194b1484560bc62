"""A model's curves as tables for C: integer levels, with a `low` and a `step` for each curve."""

from dataclasses import dataclass, replace

import numpy as np

from qkanc.base.errors import QkancError
from qkanc.curves import Curve
from qkanc.export.pieces import by_part
from qkanc.model.fitted import Fitted
from qkanc.network.averages import Averaged


@dataclass(frozen=True)
class CurveRow:
    """One part of a curve. Its control points are `low + step * levels`."""

    source: int
    target: int
    part: Curve
    low: float
    step: float
    levels: list[int]


@dataclass(frozen=True)
class LayerTable:
    """One layer's curve parts, and in `heights` the constant that its curves add to each node."""

    runs: list[CurveRow]
    heights: np.ndarray


def layer_tables(fitted: Fitted) -> list[LayerTable]:
    """Each layer's table, sorted so that curves with the same source and part share one basis."""
    wiring, lattice = fitted.network.wiring, fitted.lattice
    # Along a curve with a shape, rises add up to levels above its lowest point.
    levels, lows = wiring.to_points(fitted.levels).astype(np.int64), wiring.to_points(lattice.low)
    layers = [LayerTable([], np.zeros(width)) for width in wiring.widths[1:]]
    for index in np.flatnonzero(lattice.edges_in_use(wiring)):
        edge = wiring.edges[index]
        for part, points in by_part(edge.curve, wiring.points[index]):
            low, step = lows[points[-1]], lattice.step[points[-1]]
            height = lows[points[0]] - low
            if not (
                np.allclose(lattice.step[points], step, 1e-12, 0)
                and np.allclose(lows[points] - low, height * np.array(part.constant), 1e-12, 0)
            ):
                raise QkancError(
                    "the control points of a curve do not share one range, which the C needs",
                    hint="train the model again, or export it to Python",
                )
            layers[edge.layer].heights[edge.target] += height
            run = CurveRow(edge.source, edge.target, part, low, step, levels[points].tolist())
            layers[edge.layer].runs.extend(_with_averages(fitted.averaged, int(index), run))
    for layer in layers:
        layer.runs.sort(key=lambda run: (run.source, str(run.part)))
    return layers


def _with_averages(averaged: Averaged, index: int, run: CurveRow) -> list[CurveRow]:
    """The rows of an edge's part. A class's average is off the lattice, so it takes a second."""
    network = averaged.network
    edge = network.wiring.edges[index]
    derived = None if edge.layer else averaged.derived.get(network.channels[edge.source].input)
    if derived is None:
        return [run]
    levels = np.pad(run.levels, (0, len(derived) - len(run.levels))) * ~derived
    points = averaged.points[network.wiring.points[index]]
    run = replace(run, part=edge.curve, levels=levels.tolist())
    return [run, replace(run, low=0.0, step=points[-1] - run.low, levels=(1 * derived).tolist())]
