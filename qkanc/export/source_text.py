"""Turns expression graphs into source code, with other helpers that the exporters share."""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_HALF_EVEN, Context
from typing import Any

from qkanc.base.days import UNIT
from qkanc.curves import Curve
from qkanc.curves.continued import Continued
from qkanc.curves.expression import Expr, ordered
from qkanc.network.network import Network

LINE_WIDTH = 100
# How tightly a piece of text binds.
_SUM, _PRODUCT, _ATOM = range(3)
_SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}
# A longer piece gets a statement of its own.
_LONGEST_PIECE = 50


@dataclass(frozen=True)
class Dialect:
    """A language's syntax. `calls` has a format for `clamp`, and each operation but + - * /."""

    calls: Mapping[str, str]
    assignment: str
    number: Callable[[float], str]


def python_number(number: float) -> str:
    if math.isinf(number):
        return "-" * (number < 0) + "math.inf"
    return repr(float(number))


def two_digits(error: float, is_bound: bool = True) -> float:
    """An error as it is stated. A bound is rounded up."""
    context = Context(2, ROUND_CEILING if is_bound else ROUND_HALF_EVEN)
    return float(context.create_decimal(repr(float(error))))


def statements(
    roots: Sequence[Expr], names: Mapping[Expr, str], dialect: Dialect, prefix: str = "v"
) -> tuple[list[str], list[str]]:
    """The assignments that the roots need, and each root's text. Shared nodes are computed once."""
    nodes = ordered(roots, names)
    uses = Counter([*roots, *(operand for node in nodes for operand in node.operands)])
    pieces = {node: (name, _ATOM) for node, name in names.items()}
    fused = {node.operands[0] for node in nodes if _is_clamp(node, uses, names)}
    lines: list[str] = []
    for node in nodes:
        if node in fused:
            continue
        operation, operands = node.operation, node.operands
        if operands and operands[0] in fused:
            operation, operands = "clamp", (*operands[0].operands, operands[1])
        if node.value is not None:
            pieces[node] = dialect.number(node.value), _ATOM
            continue
        if operation == "clamp" and [each.value for each in operands[1:]] == [-math.inf, math.inf]:
            text, binding = pieces[operands[0]]
        elif operation in _SIGNS:
            text, binding = _arithmetic(operation, *(pieces[each] for each in operands))
        else:
            text = dialect.calls[operation].format(*(pieces[each][0] for each in operands))
            binding = _ATOM
        if uses[node] > 1 or len(text) > _LONGEST_PIECE:
            name = f"{prefix}{len(lines) + 1}"
            lines.append(dialect.assignment.format(name, text))
            text, binding = name, _ATOM
        pieces[node] = text, binding
    return lines, [pieces[root][0] for root in roots]


def _is_clamp(node: Expr, uses: Counter[Expr], names: Mapping[Expr, str]) -> bool:
    if node.operation != "minimum":
        return False
    inner, high = node.operands
    if inner.operation != "maximum" or uses[inner] > 1 or inner in names:
        return False
    return (inner.operands[1].value is None) == (high.value is None)  # torch cannot mix the two


def _arithmetic(operation: str, left: tuple[str, int], right: tuple[str, int]) -> tuple[str, int]:
    """The text and precedence of an operation. Brackets keep the graph's order, and so rounding."""
    binding = _SUM if operation in ("add", "subtract") else _PRODUCT
    first = left[0] if left[1] >= binding else f"({left[0]})"
    second, sign = right[0] if right[1] > binding else f"({right[0]})", _SIGNS[operation]
    if binding == _SUM and right[1] == _ATOM and second.startswith("-"):
        second, sign = second[1:], "-" if sign == "+" else "+"
    return f"{first} {sign} {second}", binding


def input_notes(network: Network) -> list[str]:
    """What the caller of an export must know of dates, and of inputs that are not clamped."""
    notes = []
    if any(each.kind == "date" for each in network.inputs):
        notes.append(f"A date is given in {UNIT}, with the time as a fraction.")
    if network.extended_inputs:
        notes.append("A date's trend and a curve with `beyond = line` go on outside the domain.")
    return notes


def function_name(curve: Curve) -> str:
    """An identifier for one part of a curve, such as `bspline_5_3`."""
    if isinstance(curve, Continued):
        return f"{function_name(curve.inner)}_line"
    numbers = [each for each in vars(curve).values() if isinstance(each, int | float)]
    words = [repr(each).removesuffix(".0") for each in numbers]
    return re.sub(r"\W", "p", "_".join([curve.name, *words]))


def quoted(value: str | float) -> str:
    """A Python literal in ASCII, which no text can break out of."""
    if isinstance(value, bool):
        return repr(value)
    if not isinstance(value, str):
        return python_number(value).removesuffix(".0")
    return json.dumps(value) if value.isascii() else ascii(value)


def listed(opening: str, items: Iterable[str], closing: str, indent: int = 0) -> str:
    """Items between brackets: on one line if they fit, and otherwise filled into lines."""
    words, margin = list(items), " " * indent
    line = margin + opening + ", ".join(words) + closing
    if len(line) <= LINE_WIDTH and "\n" not in line:
        return line
    rows, inner = [""], margin + "    "
    for word in words:
        if rows[-1] and ("\n" in word + rows[-1] or len(rows[-1] + word) + 2 > LINE_WIDTH):
            rows.append("")
        rows[-1] += f"{' ' if rows[-1] else inner}{word.lstrip()},"
    return "\n".join([margin + opening, *rows, margin + closing])


def indented(lines: Iterable[str], times: int = 1) -> str:
    return "\n".join("    " * times + line for line in lines)


def literal(value: Any, opening: str = "", indent: int = 0) -> str:
    """Nested lists and dicts of numbers and text, as Python."""
    if isinstance(value, Mapping):
        items = (literal(own, f"{quoted(key)}: ", indent + 4) for key, own in value.items())
        return listed(opening + "{", map(str.lstrip, items), "}", indent)
    if isinstance(value, list | tuple):
        items = (literal(own, "", indent + 4) for own in value)
        return listed(opening + "[", map(str.lstrip, items), "]", indent)
    return opening + ("None" if value is None else quoted(value))


def python_file(
    docstring: str, imports: str, definitions: Iterable[str], tables: Mapping[str, Any]
) -> str:
    """A Python file's source: its docstring, imports, definitions, and lastly its long tables."""
    data = "\n\n".join(literal(value, f"{name} = ") for name, value in tables.items())
    blocks = [f'"""{docstring}"""\n\n{imports}', *definitions, data]
    return "\n\n\n".join(block.strip("\n") for block in blocks if block) + "\n"
