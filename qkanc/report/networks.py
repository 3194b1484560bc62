"""A network and its BQM, described in the terminal."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from rich.table import Table

from qkanc.network.network import Input, Network, spell
from qkanc.network.wiring import Edge
from qkanc.report.terminal import table

_MOST_INPUTS_SHOWN, _MOST_CURVES_SHOWN = 40, 80


def _some(words: Iterable[str], most: int = 4) -> str:
    listed = list(words)
    return ", ".join(listed[:most]) + (f", … ({len(listed)})" if len(listed) > most else "")


def _domain(column: Input) -> str:
    if column.categories:
        return _some(map(spell, column.categories))
    return column.span


def _ends(network: Network, edge: Edge) -> str:
    return " -> ".join(network.ends(edge))


def _scales(network: Network, channels: list[int]) -> str:
    column = network.inputs[network.channels[channels[0]].input]
    if column.categories:
        return "class" + ", empty" * column.has_empty
    return _some((network.channels[at].scaling.kind for at in channels), most=6)


def _curves(edges: list[Edge]) -> list[str]:
    if not edges:
        return ["switched off", ""]
    curves = Counter(f"{edge.curve}{f', {edge.shape}' if edge.shape else ''}" for edge in edges)
    return [_some(curves), _some(Counter(str(edge.encoding) for edge in edges))]


def size_words(edges: list[Edge]) -> str:
    points, bits = sum(edge.curve.size for edge in edges), sum(edge.bit_count for edge in edges)
    return f"{len(edges):,} curves, {points:,} points, {bits:,} bits"


def network_table(network: Network, in_use: list[Edge] | None = None) -> Table:
    """A table of each input's and layer's settings, with every default that was chosen."""
    wiring = network.wiring
    edges = [edge for edge in wiring.edges if not edge.is_off] if in_use is None else in_use
    # Under a budget, the curves from one source differ, so each gets a row while they are few.
    is_listed = len(edges) <= _MOST_CURVES_SHOWN and any(edge.is_budgeted for edge in edges)
    is_listed &= wiring.widths[1:] != (1,)
    rows = []
    for index, column in enumerate(network.inputs[:_MOST_INPUTS_SHOWN]):
        channels = [k for k, channel in enumerate(network.channels) if channel.input == index]
        own = [edge for edge in edges if edge.layer == 0 and edge.source in channels]
        if is_listed and own:
            rows += [
                [_ends(network, e), _domain(column), _scales(network, [e.source]), *_curves([e])]
                for e in own
            ]
        else:
            rows.append([column.name, _domain(column), _scales(network, channels), *_curves(own)])
    if len(network.inputs) > _MOST_INPUTS_SHOWN:
        rows.append([f"… {len(network.inputs) - _MOST_INPUTS_SHOWN} more", "", "", "", ""])
    for layer in range(1, wiring.depth):
        own = [edge for edge in edges if edge.layer == layer]
        if is_listed:
            rows += [[_ends(network, edge), "", "", *_curves([edge])] for edge in own]
        else:
            rows.append([f"layer {layer + 1}", "", "", *_curves(own)])
    target = network.target
    outputs = _some(target.names) + (
        f" ({_some(map(spell, target.labels))})" if target.labels else ""
    )
    title = f"Model {network.widths} of {outputs}: {size_words(edges)}"
    return table(title, ["from", "domain", "scale", "curve", "encoding"], rows)


def size_table(title: str, size: Mapping[str, Any]) -> Table:
    variables, coefficients = size["variables"], size["coefficients"]
    rows = [
        ("bits", variables["bits"]),
        ("auxiliaries", variables["auxiliary"]),
        ("couplings", size["interactions"]),
        ("coefficients", f"{coefficients['smallest']:.3g} to {coefficients['largest']:.3g}"),
    ]
    if size.get("penalty") is not None:
        rows.append(("penalty", size["penalty"]))
    return table(title, [], rows)


def retraining_line(reason: tuple[str, str] | None) -> str:
    if reason is None:
        return "The saved model can be retrained exactly, without its rows."
    return (
        f"The saved model can be retrained without its rows, but only approximately: {reason[0]}. "
        f"For exact updates and removal, {reason[1]}."
    )
