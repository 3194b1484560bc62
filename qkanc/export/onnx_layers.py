"""Layers of curves as ONNX nodes. Tensors are sources by rows, so that every loop is a long one."""

from collections.abc import Sequence

import numpy as np

from qkanc.curves.expression import variable
from qkanc.export.onnx_graph import Graph
from qkanc.export.torch_layers import CurveGroup, Layers

# A network that needs more numbers than this for a row works on blocks, to bound its memory.
_MOST_NUMBERS, _BLOCK_ROWS = 256, 256


def stack(graph: Graph, layers: Layers, widths: Sequence[int], channels: str) -> str:
    """From channels by rows, to output nodes by rows."""

    def work(tensor: str) -> str:
        for groups, width in zip(layers, widths, strict=False):
            tensor = _layer(graph, groups, tensor, width)
        return tensor

    shapes = ([each.points.shape for each in groups] for groups in layers)
    numbers = max(sum(count * min(size, 4 * nodes) for count, size, nodes in own) for own in shapes)
    if numbers <= _MOST_NUMBERS:
        return work(channels)
    return graph.by_blocks(work, channels, widths[0], _BLOCK_ROWS)


def _layer(graph: Graph, groups: Sequence[CurveGroup], sources: str, width: int) -> str:
    in_use = [each for each in groups if each.points.any()] or groups[:1]
    sums = [_curves(graph, each, sources, width) for each in in_use]
    return sums[0] if len(sums) == 1 else graph.node("Sum", *sums)


def _curves(graph: Graph, group: CurveGroup, sources: str, width: int) -> str:
    count, size, nodes = group.points.shape
    is_all = list(group.sources) == list(range(width))
    t = sources if is_all else graph.take(sources, group.sources)
    window = group.part.window(symbol := variable())

    def basis() -> list[str]:
        values = zip(window.values, graph.render(window.values, {symbol: t}), strict=True)
        return [
            tensor if own.value is None else graph.node("Expand", tensor, graph.node("Shape", t))
            for own, tensor in values
        ]

    if len(window.values) == size:
        weights = group.points.T.reshape(nodes, -1)
        return graph.node("MatMul", graph.constant(weights), graph.joined(basis()))
    start = graph.cast(graph.render([window.start], {symbol: t})[0], np.int64)
    firsts = np.arange(count)[:, None] * size
    places = [
        graph.node("Add", start, graph.integers(firsts + k)) for k in range(len(window.values))
    ]
    table = graph.constant(group.points.reshape(-1, nodes).T)
    # A row needs either its whole basis, zeros and all, or its window's points for every node.
    if size <= len(places) * nodes:
        rows = graph.take(graph.node("Shape", t), [1])
        shape = graph.joined([graph.integers([count * size]), rows])
        zero = graph.onnx.numpy_helper.from_array(np.zeros(1, graph.real))
        blank = graph.node("ConstantOfShape", shape, value=zero)
        spread = graph.node("ScatterElements", blank, graph.joined(places), graph.joined(basis()))
        return graph.node("MatMul", table, spread)
    terms = [
        graph.node("Mul", graph.node("Gather", table, place, axis=1), value)
        for place, value in zip(places, basis(), strict=True)
    ]
    return graph.node("ReduceSum", graph.node("Sum", *terms), graph.integers([1]), keepdims=0)
