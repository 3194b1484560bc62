"""Checks a `model` block, and turns it into a ModelSpec."""

from dataclasses import fields, replace
from itertools import pairwise
from typing import Any

from qkanc.base.builtin import Option
from qkanc.base.errors import Located, suggest
from qkanc.language import limits, syntax
from qkanc.language.columns import ColumnLists, check_columns
from qkanc.language.evaluator import Evaluator, Frame
from qkanc.language.modules import Module, misplaced
from qkanc.language.problems import Reported, attempt, counted, each, quoted
from qkanc.language.signatures import Type
from qkanc.language.spec import ColumnSpec, EdgeOptions, EdgeRule, LayerSpec, ModelSpec
from qkanc.language.vocabulary import LayerBlock, ModelBlock

_SETTINGS = {each.name for each in fields(ModelBlock)}
_WHOLE = Type("int")
_WIDTH = Option("", low=1, high=limits.WIDTH)


def check_model(evaluator: Evaluator, module: Module, section: syntax.Section) -> ModelSpec:
    """Check a model. An error that leaves its layers and columns known does not stop the check."""
    problems, frame = evaluator.problems, Frame(module)
    settings: list[syntax.Statement] = []
    for statement in section.body:
        if isinstance(statement, syntax.Setting) and statement.name.text in _SETTINGS:
            settings.append(statement)
        elif not isinstance(statement, syntax.ColumnsStatement | syntax.LayerStatement):
            misplaced(statement, "model", problems)
    given = evaluator.settings(settings, "model", frame)
    block = attempt(evaluator.build, ModelBlock, given, section.place)
    columns = check_columns(section.body, evaluator, frame)
    written = [each for each in section.body if isinstance(each, syntax.LayerStatement)]
    hidden = syntax.may_hide(section.body, "layer")
    layers = [
        attempt(_layer, layer, layer is written[0], layer is written[-1], evaluator, frame)
        for layer in written
    ]
    sound = [layer for layer in layers if layer]
    if hidden or len(sound) < len(layers):
        raise Reported
    _chain(sound, evaluator)
    if columns.sound and sound:
        _check_ends(sound, columns, evaluator)
    for index, layer in enumerate(sound):
        _check_rules(layer, index == 0, columns, evaluator)
    if not columns.sound:
        raise Reported
    return ModelSpec(
        section.name and section.name.text,
        tuple(columns.inputs),
        columns.others_at,
        tuple(columns.ignored),
        tuple(columns.outputs),
        tuple(sound),
        section.place,
        **(vars(block) if block else {}),
    )


def _layer(
    layer: syntax.LayerStatement, is_first: bool, is_last: bool, evaluator: Evaluator, frame: Frame
) -> LayerSpec:
    def number(node: Any, what: str) -> Located[Any]:
        if isinstance(node, syntax.Star):
            return Located(None, node.place)
        value = evaluator.convert(evaluator.evaluate(node, frame), _WHOLE, what, _WIDTH)
        return Located(value, node.place)

    def source(node: Any) -> Located[Any]:
        return (is_first and _column(node)) or number(node, "a node's number")

    def target(node: Any) -> Located[Any]:
        is_defined = isinstance(node, syntax.Name) and node.text in frame.module.names
        return (is_last and not is_defined and _column(node)) or number(node, "a node's number")

    def ends(check: Any, nodes: tuple[Any, ...]) -> tuple[Located[str | int], ...] | None:
        found = each(check, nodes)
        return None if any(end.value is None for end in found) else tuple(found)

    def options(body: list[syntax.Statement], block: str) -> EdgeOptions:
        given = evaluator.settings(body, block, frame)
        settings = attempt(evaluator.build, LayerBlock, given, layer.place)
        return EdgeOptions(**vars(settings)) if settings else EdgeOptions()

    def rule(edge: syntax.EdgeStatement) -> EdgeRule:
        settings = options(list(edge.body), "edge")
        sides = each(lambda side: ends(*side), [(source, edge.sources), (target, edge.targets)])
        return EdgeRule(sides[0], sides[1], settings, edge.place)

    own = options(
        [each for each in layer.body if not isinstance(each, syntax.EdgeStatement)], "layer"
    )
    rules = [attempt(rule, each) for each in layer.body if isinstance(each, syntax.EdgeStatement)]
    widths = each(lambda node: number(node, "a width"), (layer.width_in, layer.width_out))
    return LayerSpec(widths[0], widths[1], own, tuple(filter(None, rules)), layer.place)


def _column(node: syntax.Expr) -> Located[str] | None:
    if isinstance(node, syntax.Name):
        return Located(node.text, node.place)
    if isinstance(node, syntax.Constant) and isinstance(node.value, str):
        return Located(node.value, node.place)
    return None


def _chain(layers: list[LayerSpec], evaluator: Evaluator) -> None:
    """Check that each layer takes what the one before gives, and fill in a `*` between two."""
    for index, following in pairwise(range(len(layers))):
        gives, takes = layers[index].width_out, layers[following].width_in
        width = gives.value or takes.value
        if width is None:
            message = "nothing says how many nodes lie between these two layers"
            evaluator.problems.add(message, takes.place, "put a number in place of one `*`")
        elif takes.value not in (None, width):
            message = (
                f"this layer takes {counted(takes.value or 0, 'value')}, "
                f"but the one before it gives {width:,}"
            )
            evaluator.problems.add(message, takes.place, f"start it with `layer {width} ->`")
        else:
            layers[index] = replace(layers[index], width_out=Located(width, gives.place))
            layers[following] = replace(layers[following], width_in=Located(width, takes.place))


def _check_ends(layers: list[LayerSpec], columns: ColumnLists, evaluator: Evaluator) -> None:
    first, last = layers[0].width_in, layers[-1].width_out
    named, has_others = len(columns.inputs), columns.others_at is not None
    if first.value and (first.value < named or (first.value > named and not has_others)):
        message = f"this layer takes {counted(first.value, 'value')}, but `inputs` names {named:,}"
        evaluator.problems.add(message, first.place, "`layer * ->` takes all the inputs")
    widths = [_output_width(column) for column in columns.outputs]
    least = sum(width or 1 for width in widths)
    if widths and last.value and (last.value < least or (last.value > least and all(widths))):
        # A column of no stated kind may turn out to hold classes.
        message = f"this layer gives {counted(last.value, 'value')}, but the outputs take {least:,}"
        hint = "a number or two classes take one, and k > 2 classes take k; `-> *` counts them"
        evaluator.problems.add(message, last.place, hint)


def _output_width(column: ColumnSpec) -> int | None:
    if column.kind == "class" and column.values:
        return len(column.values) if len(column.values) > 2 else 1
    return None if column.kind == "class" or not (column.kind or column.values) else 1


def _check_rules(
    layer: LayerSpec, is_first: bool, columns: ColumnLists, evaluator: Evaluator
) -> None:
    inputs = dict.fromkeys(column.name for column in columns.inputs)
    excluded = {column.name for column in columns.outputs} | {n.value for n in columns.ignored}
    closed = is_first and columns.sound and columns.others_at is None
    width_in = layer.width_in.value or (len(inputs) if closed else None)
    for rule in layer.rules:
        sides = (rule.sources, width_in, "takes"), (rule.targets, layer.width_out.value, "gives")
        for ends, width, verb in sides:
            for end in ends or ():
                if isinstance(end.value, int):
                    if width and end.value > width:
                        message = f"there is no node {end.value}: this layer {verb} {width:,}"
                        evaluator.problems.add(message, end.place, "nodes are counted from 1")
                elif verb == "takes" and (
                    end.value in excluded or (closed and end.value not in inputs)
                ):
                    hint = suggest(end.value[:60], inputs)
                    evaluator.problems.add(f"{quoted(end.value)} is not an input", end.place, hint)
