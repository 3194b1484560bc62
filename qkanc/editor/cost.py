"""What a layer costs in qubits, in Markdown."""

from collections import Counter
from typing import TYPE_CHECKING

from qkanc.curves import Curve
from qkanc.encodings import Encoding
from qkanc.language.problems import counted
from qkanc.language.spec import ModelSpec

if TYPE_CHECKING:
    from qkanc.network.wiring import Wiring

_NOTE = "An exact BQM adds auxiliary variables, and a QPU holds each variable in a chain of qubits."


def resolved_cost(wiring: "Wiring", index: int) -> str:
    """The cost of a layer whose defaults have been chosen from the rows."""
    edges = [edge for edge in wiring.edges if edge.layer == index and not edge.is_off]
    kinds = Counter((edge.curve, edge.encoding) for edge in edges)
    total = sum(count * _bits(*kind) for kind, count in kinds.items())
    lines = [f"- {counted(count, 'curve')}, {_each(*kind)}" for kind, count in kinds.items()]
    title = f"**{counted(total, 'qubit')}** of the model's {wiring.bit_count:,}"
    return "\n".join([title, "", *lines, "", _NOTE])


def declared_cost(model: ModelSpec, index: int) -> str:
    """As much of the cost as the file tells without its rows."""
    layer = model.layers[index]
    own = layer.options
    kinds = dict.fromkeys(
        (curve.value, encoding.value)
        for options in (own, *(rule.options for rule in layer.rules))
        if (curve := options.curve or own.curve) and (encoding := options.encoding or own.encoding)
    )
    sources = layer.width_in.value or (len(model.inputs) if model.others_at is None else None)
    has_classes = index == 0 and any(column.kind == "class" for column in model.inputs)
    title = "The total in qubits depends on the rows."
    if kinds and sources and layer.width_out.value and not layer.rules and not has_classes:
        curves = sources * layer.width_out.value
        total = curves * _bits(*next(iter(kinds)))
        title = f"**{counted(total, 'qubit')}** in {counted(curves, 'curve')}"
    return "\n".join([title, "", *(f"- {_each(*kind)}" for kind in kinds), "", _NOTE])


def _bits(curve: Curve, encoding: Encoding) -> int:
    return curve.size * len(encoding.weights)


def _each(curve: Curve, encoding: Encoding) -> str:
    return (
        f"`{curve}` in `{encoding}`: {counted(curve.size, 'point')} × "
        f"{counted(len(encoding.weights), 'bit')} = {counted(_bits(curve, encoding), 'qubit')} each"
    )
