"""A trained model as one Python file that needs only the standard library."""

from collections.abc import Sequence

from qkanc.curves import Curve
from qkanc.curves.expression import Expr, variable
from qkanc.export.classes import READER_IMPORTS, cell_readers, chances, choice, labels_of, values
from qkanc.export.pieces import by_part
from qkanc.export.source_text import (
    Dialect,
    function_name,
    indented,
    input_notes,
    listed,
    python_file,
    python_number,
    statements,
)
from qkanc.model.fitted import Fitted
from qkanc.network.network import Network

PYTHON = Dialect(
    {
        **{name: f"math.{name}({{}})" for name in ("floor", "exp", "log", "sin", "cos")},
        "maximum": "max({}, {})",
        "minimum": "min({}, {})",
        "clamp": "min(max({}, {}), {})",
        "if_less": "({2} if {0} < {1} else {3})",
    },
    "{} = {}",
    python_number,
)

_DOCSTRING = """\
A Kolmogorov-Arnold network, written by qkanc. It needs only the standard library.

`predict(row)` takes one row: a dict by column name, or a sequence in the order of INPUTS. A class
is given as its category, and an empty cell as None or NaN. Values outside the domains are clamped;
an unknown category is taken as the average over the training rows. An infinite cell is a
ValueError.
"""

_NODES = '''\
def nodes(row):
    """The output nodes. Each node is a sum of curves, and each curve a blend of its points."""
    cells = [row[name] for name in INPUTS] if hasattr(row, "keys") else list(row)
    if len(cells) != len(INPUTS):
        raise ValueError(f"the row has {len(cells)} cells, and the inputs are {INPUTS}")
    values = scale([number(name, cell) for name, cell in zip(INPUTS, cells)])
    for layer in LAYERS:
        sums = [0.0] * layer["nodes"]
        for kind, source, curves in layer["curves"]:
            start, basis = BASES[kind](values[source])
            for node, points in curves:
                sums[node] += sum(b * p for b, p in zip(basis, points[start : start + len(basis)]))
        values = sums
    return values


def number(name, cell):
    """A cell as a number. For a class, that is its category's index."""
    categories = LEVELS.get(name)
    if categories and isinstance(categories[0], str):
        return numbers_of(name, [cell], categories)[0]
    (cell,) = numbers_of(name, [cell])
    if categories and cell == cell:
        nearest = min(categories, key=lambda each: abs(each - cell))
        is_near = abs(nearest - cell) <= NEAR * abs(cell) * (cell % 1 != 0)  # as a float32 is
        return categories.index(nearest) if is_near else len(categories) + 1
    return cell
'''

_EXPOSURE = """\
exposure = number(INPUTS[{at}], row[INPUTS[{at}] if hasattr(row, "keys") else {at}])
if not exposure > 0:
    raise ValueError(f"the exposure {{INPUTS[{at}]!r}} must be above 0")
"""


def _function(
    signature: str,
    doc: str,
    roots: Sequence[Expr],
    names: dict[Expr, str],
    result: str,
    first: Sequence[str] = (),
) -> str:
    """A Python function's source. A `{}` in `result` takes the first root; others form a list."""
    lines, texts = statements(roots, names, PYTHON)
    if "{}" in result:
        result = result.format(texts.pop(0))
    ending = listed(f"return {result}[", texts, "]", 4) if texts else f"    return {result}"
    return "\n".join([f"def {signature}:", indented([f'"""{doc}"""', *first, *lines]), ending])


def _basis(part: Curve) -> str:
    t = variable()
    window, doc = part.window(t), f"The first point with a say in {part}, and the weights from it."
    roots = [window.start, *window.values]
    return _function(f"{function_name(part)}(t)", doc, roots, {t: "t"}, "int({}), ")


def _scale(network: Network) -> str:
    cells = [variable() for _ in network.inputs]
    roots = network.channel_expressions(cells)
    names = {cell: f"x[{index}]" for index, cell in enumerate(cells)}
    return _function("scale(x)", "What the first layer's curves see.", roots, names, "")


def _predictions(fitted: Fitted) -> list[str]:
    target, loss = fitted.network.target, fitted.recipe.loss
    nodes = [variable() for _ in range(target.width)]
    names, first = {node: f"y[{index}]" for index, node in enumerate(nodes)}, ["y = nodes(row)"]
    if not target.labels:
        one = target.width == 1
        doc = "The row's value." if one else "A value for each of OUTPUTS."
        exposure = variable() if target.exposure else None
        if exposure:
            first += _EXPOSURE.format(at=fitted.network.exposure_place).splitlines()
            names[exposure] = "exposure"
        roots = values(nodes, loss, exposure)
        return [_function("predict(row)", doc, roots, names, "{}" * one, first)]
    label, shares = [choice(nodes, fitted.recipe.cut)], chances(nodes, loss)
    return [
        _function("predict(row)", "The row's label.", label, names, "CLASSES[int({})]", first),
        _function("predict_proba(row)", "The chance of each of CLASSES.", shares, names, "", first),
    ]


def python_source(fitted: Fitted) -> str:
    network = fitted.averaged.network
    widths = network.wiring.widths[1:]
    found: list[dict[tuple[Curve, int], list[object]]] = [{} for _ in widths]
    for edge, points in fitted.averaged_curves:
        for part, own in by_part(edge.curve, points):
            curves = found[edge.layer].setdefault((part, edge.source), [])
            curves.append([edge.target, own.tolist()])
    parts = dict.fromkeys(part for layer in found for part, _ in layer)
    bases = listed("BASES = {", (f'"{name}": {name}' for name in map(function_name, parts)), "}")
    tables = {
        "INPUTS": network.given_names,
        "LEVELS": {each.name: each.categories for each in network.inputs if each.categories},
        "OUTPUTS": network.target.names,
        "CLASSES": labels_of(network.target),
        "LAYERS": [
            {
                "nodes": width,
                "curves": [[function_name(part), at, own] for (part, at), own in layer.items()],
            }
            for width, layer in zip(widths, found, strict=True)
        ],
    }
    definitions = [*_predictions(fitted), _NODES, cell_readers(), _scale(network)]
    definitions += [*map(_basis, parts), bases]
    docstring = _DOCSTRING + "".join(f"{note}\n" for note in input_notes(network))
    return python_file(docstring, READER_IMPORTS, definitions, tables)
