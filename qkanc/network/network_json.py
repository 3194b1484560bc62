"""A network as plain data, and back. Nothing read here is trusted."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import pairwise
from typing import Any, get_args

from qkanc.base.builtin import Builtin
from qkanc.base.untrusted import expect, is_number
from qkanc.curves import CURVES, BSpline, Categories, Curve, Polyline
from qkanc.curves.continued import as_declared, straight_beyond
from qkanc.encodings import ENCODINGS
from qkanc.language.spec import ColumnKind, Shape
from qkanc.losses.loss import Sign
from qkanc.network.growth import growth_from_json, growth_to_json
from qkanc.network.network import NO_FENCE, Channel, Input, Network, Target
from qkanc.network.resolve import MOST_POINTS
from qkanc.network.scaling import EMPTY, MOST_PARAMETERS, SHAPES, Scaling, cycle
from qkanc.network.wiring import Edge, wire

# These are written only where they are set.
_RARE_MARKS = "is_budgeted", "is_off", "is_extended", "is_level"


def _are_categories(categories: Sequence[Any]) -> bool:
    is_one_kind = all(map(is_number, categories)) or all(
        isinstance(each, str) for each in categories
    )
    return is_one_kind and len(set(categories)) == len(categories)


def network_to_json(network: Network) -> dict[str, Any]:
    def builtin(value: Builtin) -> dict[str, Any]:
        return {"name": value.name, **asdict(value)}

    def numbers(values: Sequence[float]) -> list[float | str]:
        # JSON has no infinity, and `float` reads these words back.
        return [each if abs(each) < float("inf") else str(each) for each in values]

    def channel(each: Channel) -> dict[str, Any]:
        parameters = numbers(each.scaling.parameters)
        return {"input": each.input, "scaling": each.scaling.kind, "parameters": parameters}

    def edge(each: Edge) -> dict[str, Any]:
        own = {k: v for k, v in vars(each).items() if v or k not in _RARE_MARKS}
        curve = builtin(inner := as_declared(each.curve))
        curve |= {} if inner is each.curve else {"beyond": "line"}
        return own | {"curve": curve, "encoding": builtin(each.encoding)}

    return {
        "inputs": [
            {**vars(each), "fence": numbers(each.fence), "growth": growth_to_json(each.growth)}
            for each in network.inputs
        ],
        "channels": [channel(each) for each in network.channels],
        "target": asdict(network.target),
        "widths": network.wiring.widths,
        "edges": [edge(each) for each in network.wiring.edges],
    }


def _builtin(data: dict[str, Any], kinds: Sequence[Any]) -> Any:
    options = {key: tuple(v) if isinstance(v, list) else v for key, v in data.items()}
    name = options.pop("name")
    kind = {kind.name: kind for kind in kinds}[name]
    for key, value in options.items():
        entry = kind.__dataclass_fields__[key]
        limits = entry.metadata.get("option")
        expect(entry.type is not int or type(value) is int, f"`{key}` is not a whole number")
        if limits and limits.high is not None and value is not None:
            expect(limits.low <= value <= limits.high, f"`{key}` is out of range")
    return kind(**options)


def _curve(data: dict[str, Any]) -> Curve:
    curve = _builtin({k: data[k] for k in data if k != "beyond"}, (*CURVES, Categories, Polyline))
    expect("beyond" not in data or not isinstance(curve, Categories), "categories go on")
    return straight_beyond(curve) if "beyond" in data else curve


def _input(data: dict[str, Any]) -> Input:
    keys = data.keys() & {"fence", "shares"}  # format 1 has neither
    tuples: dict[str, Any] = {key: tuple(map(float, data[key])) for key in keys}
    tuples["categories"] = tuple(data["categories"])
    tuples["growth"] = growth_from_json(data.get("growth"))
    return Input(**(data | tuples))


def network_from_json(data: dict[str, Any]) -> Network:
    inputs = tuple(map(_input, data["inputs"]))
    channels = tuple(
        Channel(each["input"], Scaling(each["scaling"], tuple(map(float, each["parameters"]))))
        for each in data["channels"]
    )
    names, labels, centres = (tuple(data["target"][key]) for key in ("names", "labels", "centres"))
    sign, exposure = data["target"].get("sign", "any"), data["target"].get("exposure")
    expect(sign in get_args(Sign) and (exposure is None or type(exposure) is str), "the target")
    target = Target(names, labels, centres, bool(data["target"].get("is_logged")), sign, exposure)
    edges = tuple(
        Edge(
            **{
                **each,
                "curve": _curve(each["curve"]),
                "encoding": _builtin(each["encoding"], ENCODINGS),
            }
        )
        for each in data["edges"]
    )
    widths = tuple(data["widths"])
    _verify(inputs, channels, target, widths, edges)
    network = Network(inputs, channels, target, wire(widths, edges))
    _verify_growth(network)
    return network


def _verify(
    inputs: Sequence[Input],
    channels: Sequence[Channel],
    target: Target,
    widths: Sequence[int],
    edges: Sequence[Edge],
) -> None:
    """Check a loaded network, since the kernels index memory by its numbers without checks."""
    expect(len(widths) > 1 and all(type(width) is int and width > 0 for width in widths), "widths")
    expect((widths[0], widths[-1]) == (len(channels), target.width), "the widths do not fit")
    wanted = {0: len(target.names), 1: 0, 2: 1}.get(len(target.labels), len(target.labels))
    expect(target.width == wanted, "the outputs do not fit")
    names = [*target.names, *(each.name for each in inputs)]
    expect(all(isinstance(name, str) for name in names) and len(set(names)) == len(names), "names")
    expect(len(target.names) == 1 or not target.labels, "classes are not the only output")
    expect(all(map(is_number, target.centres)) and _are_categories(target.labels), "the target")
    for each in inputs:
        expect(all(map(is_number, (each.low, each.high, each.fill))), "a domain is no numbers")
        expect(
            each.low <= each.high and _are_categories(each.categories), "a domain is out of order"
        )
        below, above = each.fence
        expect(below < each.low and each.high < above, "a fence is inside its domain")
        expect(type(each.has_empty) is bool, "`has_empty` is no truth")
        expect(each.fence == NO_FENCE or not each.categories, "a class has a fence")
        expect(len(each.shares) in (0, each.size), "the shares do not fit")
        expect(all(0 <= share <= 1 for share in each.shares), "a share is out of range")
    plain = [each for each in channels if not each.marks_empty]
    read = dict.fromkeys(each.input for each in plain)
    expect(read.keys() == set(range(len(inputs))), "an input is not read")
    marked = (at for at in read if inputs[at].has_empty and not inputs[at].categories)
    expect(list(channels) == [*plain, *(Channel(at, EMPTY) for at in marked)], "the empty cells")
    for channel in plain:
        column, scaling = inputs[channel.input], channel.scaling
        expect(
            scaling.kind in SHAPES and 5 <= len(scaling.parameters) <= MOST_PARAMETERS, "scaling"
        )
        fill, low, high, *own = scaling.parameters
        expect(low <= high and all(map(is_number, (fill, *own))), "a scale is no numbers")
        expect(column.kind in get_args(ColumnKind), "an input's kind is unknown")
        expect(
            (column.kind == "class") == bool(column.categories), "an input's categories do not fit"
        )
        if scaling.is_cycle:
            expect(column.kind == "date" and scaling == cycle(fill, scaling.kind), "a cycle")
        if column.categories:
            expect(column.fill in range(len(column.categories)), "a class has no default category")
            expect(scaling == column.indexing, "a class is scaled")
    ends = [(edge.layer, edge.source, edge.target) for edge in edges]
    expect(all(type(end) is int for each in ends for end in each), "an edge's ends are no numbers")
    expect(all(a < b for a, b in pairwise(ends)), "the edges are out of order")
    reached = {(layer, node) for layer, _, node in ends}
    expect(len(reached) == sum(widths[1:]), "a node has no edges")
    for edge in edges:
        expect(0 <= edge.layer < len(widths) - 1, "an edge is in no layer")
        expect(edge.source in range(widths[edge.layer]), "an edge has no source")
        expect(edge.target in range(widths[edge.layer + 1]), "an edge has no target")
        expect(edge.shape in (None, *get_args(Shape)), "a shape is unknown")
        expect(type(edge.is_off) is type(edge.is_budgeted) is bool, "`is_off` is no truth")
        size = 0
        if not edge.layer:
            column = inputs[channels[edge.source].input]
            size = 2 if channels[edge.source].marks_empty else column.size * bool(column.categories)
        is_extended = not edge.layer and channels[edge.source].scaling.is_extended
        expect(edge.is_extended is is_extended, "a curve does not fit its scale")
        is_class = isinstance(edge.curve, Categories)
        expect(is_class == bool(size), "a curve does not fit its input")
        expect(not is_class or edge.curve.size == size, "a curve does not fit its categories")
    expect(sum(edge.curve.size for edge in edges) <= MOST_POINTS, "there are too many points")


def _verify_growth(network: Network) -> None:
    growths = {at: each.growth for at, each in network.clamped_channels.items() if each.growth}
    expect(len(growths) == sum(bool(each.growth) for each in network.inputs), "a first scale")
    for at, growth in growths.items():
        parameters = network.channels[at].scaling.parameters
        expect(len(growth.origin) == len(parameters) - 1, "a first scale")
    for _, edge, _ in network.wiring.runs if growths else ():
        if not edge.layer and edge.source in growths and isinstance(edge.curve, BSpline):
            expect(
                edge.curve.intervals % growths[edge.source].count == 0, "a curve is off its grid"
            )
