"""A network whose first layer is made to follow a change in its inputs."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from operator import attrgetter

from qkanc.curves import Categories
from qkanc.network import scaling
from qkanc.network.network import Channel, Input, Network
from qkanc.network.wiring import Edge, wire


def with_inputs(network: Network, inputs: Sequence[Input]) -> Network:
    """The network with a point for each index of a class, and a channel for a number's empty cells.

    Those channels come last, so that the others keep their numbers. Their curves have two points,
    for a full cell and for an empty one, and no shape.
    """
    kept = [each for each in network.channels if not each.marks_empty]
    channels = [
        Channel(each.input, inputs[each.input].indexing) if inputs[each.input].categories else each
        for each in kept
    ]
    marks = {
        at: len(channels) + count
        for count, at in enumerate(
            at
            for at in dict.fromkeys(each.input for each in kept)
            if inputs[at].has_empty and not inputs[at].categories
        )
    }
    channels += [Channel(at, scaling.EMPTY) for at in marks]
    wiring, by_source = network.wiring, dict[tuple[int, int], list[Edge]]()
    for start, first, points in wiring.runs:
        edges: Sequence[Edge] = wiring.edges[start : start + points.shape[1]]
        if not first.layer:
            channel = network.channels[first.source]
            if channel.marks_empty:
                continue
            if (mark := marks.get(channel.input)) is not None:
                # A date has several channels into one node, and one mark for them all.
                marked = by_source.setdefault((0, mark), [])
                reached = {edge.target for edge in marked}
                marked += _classes([e for e in edges if e.target not in reached], mark, 2)
            if inputs[channel.input].categories:
                edges = _classes(edges, first.source, inputs[channel.input].size)
        by_source.setdefault((first.layer, first.source), []).extend(edges)
    ordered = (sorted(by_source[key], key=attrgetter("target")) for key in sorted(by_source))
    widths = (len(channels), *network.wiring.widths[1:])
    wiring = wire(widths, tuple(chain.from_iterable(ordered)))
    return Network(tuple(inputs), tuple(channels), network.target, wiring)


def _classes(edges: Sequence[Edge], source: int, size: int) -> list[Edge]:
    curve = Categories(size)
    return [
        replace(edge, source=source, curve=curve, shape=None, is_extended=False, is_level=False)
        for edge in edges
    ]
