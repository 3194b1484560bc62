"""A network whose first layer is made to follow a change in its inputs."""

from collections.abc import Sequence
from dataclasses import replace

from qkanc.curves import Categories
from qkanc.network import scaling
from qkanc.network.network import Channel, Input, Network
from qkanc.network.wiring import wire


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
    edges = {}
    for edge in network.wiring.edges:
        if not edge.layer:
            channel = network.channels[edge.source]
            if channel.input in marks:
                mark = replace(edge, source=marks[channel.input], curve=Categories(2), shape=None)
                edges[0, mark.source, mark.target] = mark
            if channel.marks_empty:
                continue
            if inputs[channel.input].categories:
                edge = replace(edge, curve=Categories(inputs[channel.input].size))
        edges[edge.layer, edge.source, edge.target] = edge
    widths = (len(channels), *network.wiring.widths[1:])
    wiring = wire(widths, tuple(edges[ends] for ends in sorted(edges)))
    return Network(tuple(inputs), tuple(channels), network.target, wiring)
