"""The order of the table's records, and the most room that they can take."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qkanc.curves import Categories, Curve
from qkanc.network.network import Network
from qkanc.network.wiring import Edge
from qkanc.packing.scales import input_scales
from qkanc.packing.sources import Source, source_of
from qkanc.packing.splines import Spline, finer, spline_for
from qkanc.packing.table import Table

GAIN_BITS, HEIGHT_BITS = 16, 30
# The widths of the fields that only a trained model can fill in.
RESERVED = {"gain": GAIN_BITS, "height": HEIGHT_BITS + 1, "drop": 5, "down": 4, "up": 5}
RESERVED |= {"is_learnt": 1}


class Part(NamedTuple):
    """One part of a curve in use: its edge's index, its slice of that edge's points, its node."""

    edge: int
    places: slice
    curve: Curve
    source: int
    node: int
    spline: Spline


@dataclass(frozen=True)
class CurveRecord:
    """A part's levels and their gain. A class's `average` is a level with more bits."""

    part: Part
    levels: np.ndarray
    gain: int = 0
    average: int = 0


@dataclass(frozen=True)
class LayerRecord:
    """A source loses `drop` bits, and its position `down` more. Levels fill `up` bits."""

    curves: Sequence[CurveRecord]
    heights: Sequence[int]
    drop: int = 0
    down: int = 0
    up: int = 0


def level_bits(edge: Edge) -> int:
    """Along a shape, the rises add up to higher levels."""
    return ((edge.encoding.level_count - 1) * (edge.curve.size if edge.shape else 1)).bit_length()


def stored_spline(network: Network, edge: Edge, part: Curve) -> Spline:
    spline = spline_for(part, level_bits(edge))
    # The mark of an empty cell is 0 or 1, so its two points are a line's.
    is_mark = isinstance(part, Categories) and network.channels[edge.source].marks_empty
    return Spline(1, 1, spline.bits) if is_mark else spline


def parts_by_layer(network: Network, in_use: np.ndarray) -> list[tuple[int, list[Part]]]:
    """For each layer, how many nodes reach an output, and their curves. Those are numbered anew."""
    wiring = network.wiring
    layers, nodes = [], {node: node for node in range(wiring.widths[-1])}
    for layer in reversed(range(wiring.depth)):
        edges = {
            index: edge
            for index, edge in enumerate(wiring.edges)
            if edge.layer == layer and in_use[index] and edge.target in nodes
        }
        read = {old: new for new, old in enumerate(sorted({e.source for e in edges.values()}))}
        parts = [
            Part(index, places, part, read[e.source] if layer else e.source, nodes[e.target], own)
            for index, e in edges.items()
            for places, part in _slices(e.curve)
            for own in [stored_spline(network, e, part)]
        ]
        layers.append((len(nodes), parts))
        nodes = read
    return layers[::-1]


def _slices(curve: Curve) -> Iterator[tuple[slice, Curve]]:
    start = 0
    for part in curve.parts:
        yield slice(start, start := start + part.size), part


def sources_of(
    network: Network,
    parts: Sequence[Part],
    scales: Sequence[float | None],
    derived: Mapping[int, np.ndarray],
) -> dict[int, Source]:
    """The records of the channels that these parts of the first layer read."""
    channels = {part.source: network.channels[part.source] for part in parts}
    return {
        at: source_of(own, network.inputs[own.input], scales[own.input], derived.get(own.input))
        for at, own in channels.items()
    }


def write(table: Table, sources: Mapping[int, Source], layers: Sequence[LayerRecord]) -> Table:
    """Each layer's heights and then its curves. A source's record comes before its first curve."""
    for depth, layer in enumerate(layers):
        table.add([("nodes", len(layer.heights)), ("curves", len(layer.curves))])
        table.add([("drop", layer.drop), ("down", layer.down), ("up", layer.up)])
        table.add(("height", each) for each in layer.heights)
        source = None
        for curve in layer.curves:
            part, spline = curve.part, curve.part.spline
            table.add([("is_new", int(part.source != source))])
            if part.source != source:
                table.add([("source", part.source)] if depth else sources[part.source].fields)
            source = part.source
            table.add([("node", part.node), ("gain", curve.gain), ("bits", spline.bits)])
            if spline.degree:
                table.add([("degree", spline.degree), ("family", int(spline.family))])
                table.add([("intervals", spline.intervals), ("before", spline.before)])
                table.add([("after", spline.after)])
            table.add_levels(curve.levels, spline.bits)
            if not spline.degree:
                table.add_levels(np.array([curve.average]), finer(spline.bits))
    return table


def most_bytes(network: Network) -> int:
    """The most that the table takes at the default scales, whatever the control points are.

    No curve after the first layer may be a copy, whose length depends on them.
    """
    layers = parts_by_layer(network, np.array([not edge.is_off for edge in network.wiring.edges]))
    width, first = layers[0]
    sources = sources_of(network, first, input_scales(network, {}), {})
    covering = [e._replace(spline=e.spline.covering(sources[e.source].span)) for e in first]
    layers[0] = width, covering
    records = [
        LayerRecord([CurveRecord(each, np.empty(each.spline.size)) for each in parts], [0] * nodes)
        for nodes, parts in layers
    ]
    return write(Table(RESERVED), sources, records).byte_count
