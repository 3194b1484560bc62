"""A trained model as an ONNX file, with an input for each column."""

import json
from typing import Any

import numpy as np

from qkanc.base.errors import InputError
from qkanc.curves.expression import Expr, variable
from qkanc.data.selection import LARGEST
from qkanc.export.classes import chances, choice, holds_text, values
from qkanc.export.onnx_classes import number_indices, text_indices
from qkanc.export.onnx_graph import Graph
from qkanc.export.onnx_layers import stack
from qkanc.export.torch_layers import layers_of
from qkanc.model.fitted import Fitted
from qkanc.network.network import Input, Network

_DOC = (
    "A Kolmogorov-Arnold network, written by qkanc. Each input is a column of raw values. An empty "
    "cell is NaN, or for text the empty string. The metadata has the categories and the classes."
)
_CHANCES = "probabilities"
_REALS: dict[str, type[np.floating]] = {"double": np.float64, "float": np.float32}


def onnx_file(fitted: Fitted, classes: np.ndarray | None, precision: str = "double") -> bytes:
    """`classes` has the labels in the type that `predict` gives them."""
    if precision not in _REALS:
        raise InputError(f"ONNX has no precision `{precision}`", hint="give double or float")
    network, real = fitted.averaged.network, _REALS[precision]
    _require_room(network, real)
    taken = {*network.given_names, *network.target.names}
    graph, wiring = Graph(real, taken), network.wiring
    channels = _channels(graph, network, fitted.recipe.schema.empty)
    in_use = fitted.lattice.edges_in_use(fitted.network.wiring)
    tensor = stack(
        graph, layers_of(wiring, fitted.averaged.points, in_use), wiring.widths, channels
    )
    nodes = {variable(): graph.take(tensor, at) for at in range(network.target.width)}
    if classes is None:
        outputs = _values(graph, fitted, nodes)
    else:
        name = next(own for n in range(len(taken) + 1) if (own := _CHANCES + "_" * n) not in taken)
        outputs = _classes(graph, fitted, nodes, classes, name)
    columns = {each.name: each for each in network.inputs}
    inputs = [_port(graph, name, columns.get(name)) for name in network.given_names]
    model = graph.model(inputs, outputs, _DOC)
    facts = {
        "categories": {name: each.categories for name, each in columns.items() if each.categories},
        "classes": None if classes is None else classes.tolist(),
    }
    graph.onnx.helper.set_model_props(
        model, {k: json.dumps(own) for k, own in facts.items() if own}
    )
    return bytes(model.SerializeToString())


def _require_room(network: Network, real: type[np.floating]) -> None:
    """Refuse a precision that cannot tell a column's values apart."""
    for each in network.inputs:
        own = [] if holds_text(each) else list(each.categories or {each.low, each.high})
        with np.errstate(over="ignore"):
            held = np.array(own, real)
        if len(set(held.tolist())) < len(own) or np.isinf(held).any():
            message = f"a float cannot hold the values of `{each.name}`"
            raise InputError(message, hint="leave out `--precision float`")


def _port(graph: Graph, name: str, column: Input | None) -> Any:
    if column and holds_text(column):
        return graph.port(name, object)
    is_date = column and column.kind == "date"
    return graph.port(name, graph.real, doc="days since 30 December 1899" if is_date else "")


def _refused(graph: Graph, tensor: str, is_wrong: str, why: str) -> str:
    """The tensor, unless any cell `is_wrong`.

    ONNX has no assertion. But an index out of range stops a run, whose error names the node.
    """
    zero = graph.node("Gather", graph.constant([0]), graph.cast(is_wrong, np.int64), name=why)
    return graph.node("Add", tensor, zero)


def _finite(graph: Graph, tensor: str, what: str) -> str:
    largest = min(LARGEST, float(np.finfo(graph.real).max))
    is_huge = graph.node("Less", graph.constant(largest), graph.node("Abs", tensor))
    return _refused(graph, tensor, is_huge, f"{what} is infinite, or beyond {largest:.3g}")


def _channels(graph: Graph, network: Network, empty: tuple[str, ...]) -> str:
    """What the first layer's curves see, as channels by rows."""
    texts = [each for each in network.inputs if holds_text(each)]
    coded = [each for each in network.inputs if each.categories and not holds_text(each)]
    numbers = [each for each in network.inputs if not each.categories]
    parts = []
    if given := [each.name for each in (*numbers, *coded)]:
        raw = _finite(graph, graph.stacked(given), "an input")
        if numbers:
            parts.append(graph.take(raw, range(len(numbers))) if coded else raw)
        if coded:
            own = graph.take(raw, range(len(numbers), len(given)))
            parts.append(number_indices(graph, coded, own))
    if texts:
        parts.append(graph.stacked([text_indices(graph, each, each.name, empty) for each in texts]))
    cells = {each.name: variable() for each in network.inputs}
    places = {cells[each.name]: at for at, each in enumerate([*numbers, *coded, *texts])}
    roots = network.channel_expressions(list(cells.values()))
    return graph.render_alike(roots, places, graph.joined(parts))


def _values(graph: Graph, fitted: Fitted, nodes: dict[Expr, str]) -> list[Any]:
    target, tensors, exposure = fitted.network.target, dict(nodes), None
    if target.exposure:
        given = _finite(graph, target.exposure, "the exposure")
        is_wrong = graph.node("Not", graph.node("Less", graph.constant(0), given))
        exposure = variable()
        tensors[exposure] = _refused(graph, given, is_wrong, "the exposure must be above 0")
    found = graph.render(values(list(nodes), fitted.recipe.loss, exposure), tensors)
    return [
        graph.port(graph.node("Identity", tensor, output=name), graph.real)
        for name, tensor in zip(target.names, found, strict=True)
    ]


def _classes(
    graph: Graph, fitted: Fitted, nodes: dict[Expr, str], classes: np.ndarray, name: str
) -> list[Any]:
    """The label under the target's name, and the probabilities under `name`."""
    roots = [choice(list(nodes), fitted.recipe.cut), *chances(list(nodes), fitted.recipe.loss)]
    index, *shares = graph.render(roots, nodes)
    labels = graph.constant(classes, object if classes.dtype == object else classes.dtype.type)
    (target,) = fitted.network.target.names
    graph.node("Gather", labels, graph.cast(index, np.int64), output=target)
    graph.node("Transpose", graph.stacked(shares), output=name)
    return [graph.port(target, classes.dtype), graph.port(name, graph.real, len(classes))]
