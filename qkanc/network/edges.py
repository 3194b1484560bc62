"""A model's layers, with their widths and the options of every edge."""

from collections.abc import Sequence
from dataclasses import fields, replace
from itertools import pairwise

from qkanc.base.errors import Diagnostic, InputError, Located, raise_all, suggest
from qkanc.data.options import fold
from qkanc.language.spec import EdgeOptions, LayerSpec, ModelSpec
from qkanc.network.network import Input, Network, Target, spell

MOST_EDGES = 100_000

# Options by layer, source and target.
Grid = list[list[list[EdgeOptions]]]


def resolve_widths(model: ModelSpec, inputs: Sequence[Input], target: Target) -> tuple[int, ...]:
    first, last = model.layers[0].width_in, model.layers[-1].width_out
    problems = []
    if first.value not in (None, len(inputs)):
        names = ", ".join(each.name for each in inputs[:12]) + ", …" * (len(inputs) > 12)
        message = f"this layer takes {first.value} inputs, but the model has {len(inputs)}: {names}"
        hint = "write `*` for the width, or choose columns with `inputs` or `ignore`"
        problems.append(Diagnostic(message, first.place, hint))
    if last.value not in (None, target.width):
        what = f"{len(target.labels)} classes" if target.labels else "its outputs"
        message = f"this layer gives {last.value} values, but {what} need {target.width}"
        problems.append(Diagnostic(message, last.place, f"write {target.width} or `*`"))
    widths = [len(inputs)]
    for before, after in pairwise(model.layers):
        width = before.width_out.value or after.width_in.value
        if width is None:
            message = "nothing fixes the number of nodes between these layers"
            problems.append(Diagnostic(message, before.width_out.place, "write a number for `*`"))
        widths.append(width or 1)
    widths.append(target.width)
    raise_all(problems)
    if (count := sum(a * b for a, b in pairwise(widths))) > MOST_EDGES:
        message = f"this network has {count:,} curves, and the limit is {MOST_EDGES:,}"
        raise InputError(message, model.place, "use narrower layers or fewer inputs")
    return tuple(widths)


def edge_options(
    model: ModelSpec, widths: Sequence[int], inputs: Sequence[Input], target: Target
) -> Grid:
    output_names = [spell(label) for label in target.labels] if target.width > 1 else []
    names: list[Sequence[str]] = [[] for _ in widths]
    names[0], names[-1] = [each.name for each in inputs], output_names or target.names
    grid = [
        _layer_options(layer, widths[index : index + 2], names[index : index + 2])
        for index, layer in enumerate(model.layers)
    ]
    _spread_input_shapes(grid[0], inputs, model.layers[0])
    for before, after in pairwise(grid):
        _spread_shapes_onward(before, after)
        _spread_lines_onward(before, after)
    return grid


def options_by_edge(network: Network, model: ModelSpec) -> list[EdgeOptions]:
    """What a model with layers sets for each of its network's edges."""
    declared = network.in_declared_order()
    grid = edge_options(model, network.widths, declared.inputs, network.target)
    found = []
    for edge in network.wiring.edges:
        channel = None if edge.layer else declared.channels[edge.source]
        options = grid[edge.layer][channel.input if channel else edge.source][edge.target]
        if channel and channel.marks_empty:
            options = replace(options, shape=None)
        elif channel and channel.scaling.is_cycle:
            options = EdgeOptions(encoding=options.encoding)
        found.append(options)
    return found


def _layer_options(
    layer: LayerSpec, widths: Sequence[int], names: Sequence[Sequence[str]]
) -> list[list[EdgeOptions]]:
    options = [[layer.options] * widths[1] for _ in range(widths[0])]
    for rule in layer.rules:
        given = {
            entry.name: value
            for entry in fields(EdgeOptions)
            if (value := getattr(rule.options, entry.name))
        }
        for source in _nodes(rule.sources, widths[0], names[0]):
            for target in _nodes(rule.targets, widths[1], names[1]):
                options[source][target] = replace(options[source][target], **given)
    return options


def _nodes(
    ends: Sequence[Located[str | int]] | None, width: int, names: Sequence[str]
) -> Sequence[int]:
    return range(width) if ends is None else [_node(end, width, names) for end in ends]


def _node(end: Located[str | int], width: int, names: Sequence[str]) -> int:
    by_number = f"nodes here are numbered 1 to {width}"
    if isinstance(end.value, int):
        if not 1 <= end.value <= width:
            raise InputError(f"there is no node {end.value}", end.place, by_number)
        return end.value - 1
    if end.value in names:
        return names.index(end.value)
    if (folded := fold(end.value)) in (alike := list(map(fold, names))):
        return alike.index(folded)
    hint = suggest(end.value, names) or by_number
    raise InputError(f"no node here is called `{end.value}`", end.place, hint)


def _spread_input_shapes(
    options: list[list[EdgeOptions]], inputs: Sequence[Input], layer: LayerSpec
) -> None:
    """Copy a shape on any edge of an input to all that input's edges, and refuse conflicts."""
    by_name = [rule.options.shape for rule in layer.rules if rule.sources is not None]
    for column, row in zip(inputs, options, strict=True):
        shapes = [each.shape for each in row if each.shape]
        if not shapes:
            continue
        shape: Located | None = shapes[0]
        if contrary := next((each for each in shapes if each != shape), None):
            message = f"the output cannot both increase and decrease with `{column.name}`"
            raise InputError(message, contrary.place, "give all its edges one shape")
        if column.kind != "number":
            if any(shape is each for each in by_name):
                message = f"`{column.name}` is a {column.kind} input, so it has no order to follow"
                raise InputError(message, shapes[0].place, "declare it `: number`, or drop `shape`")
            shape = None
        row[:] = [replace(each, shape=shape) for each in row]


def goes_on(options: EdgeOptions) -> bool:
    return bool(options.beyond and options.beyond.value == "line")


def _spread_lines_onward(before: list[list[EdgeOptions]], after: list[list[EdgeOptions]]) -> None:
    """Make every curve after one with `beyond = line` go on too, so that the output does."""
    for node, row in enumerate(after):
        cause = next((edges[node].beyond for edges in before if goes_on(edges[node])), None)
        if cause is None:
            continue
        for each in row:
            if each.beyond and not goes_on(each):
                raise InputError(
                    "this curve follows one with `beyond = line`, so it must go on too",
                    each.beyond.place,
                    "set `beyond` in the first layer alone",
                )
        row[:] = [replace(each, beyond=cause) for each in row]


def _spread_shapes_onward(before: list[list[EdgeOptions]], after: list[list[EdgeOptions]]) -> None:
    """Make every curve after one with a shape increasing, so that the output keeps the shape."""
    for node, row in enumerate(after):
        cause = next((edges[node].shape for edges in before if edges[node].shape), None)
        if cause is None:
            continue
        for each in row:
            if each.shape and each.shape.value == "decreasing":
                raise InputError(
                    "this curve follows one with a `shape`, so it must be increasing",
                    each.shape.place,
                    "set the direction on the earlier curve alone",
                )
        row[:] = [replace(each, shape=Located("increasing", cause.place)) for each in row]
