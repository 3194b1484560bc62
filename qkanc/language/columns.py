"""The `inputs`, `outputs` and `ignore` statements of a model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from qkanc.base.days import days_of_iso
from qkanc.base.errors import Located, Place, suggest
from qkanc.language import syntax
from qkanc.language.evaluator import Evaluator, Frame
from qkanc.language.problems import Reported, counted, quoted
from qkanc.language.signatures import type_of
from qkanc.language.spec import ColumnKind, ColumnSpec
from qkanc.language.values import Value, Word

KINDS = get_args(ColumnKind)
_VALUES = type_of(tuple[float | str, ...])
_ROLES = {"inputs": "an input", "outputs": "an output", "ignore": "ignored"}


@dataclass
class ColumnLists:
    """`sound` is false if an error may have left a column out."""

    inputs: list[ColumnSpec] = field(default_factory=list)
    others_at: int | None = None
    outputs: list[ColumnSpec] = field(default_factory=list)
    ignored: list[Located[str]] = field(default_factory=list)
    sound: bool = True


def check_columns(
    body: Sequence[syntax.Statement], evaluator: Evaluator, frame: Frame
) -> ColumnLists:
    lists = ColumnLists()
    roles: dict[str, tuple[str, Place]] = {}
    for statement in body:
        if isinstance(statement, syntax.ColumnsStatement):
            for column in statement.columns:
                try:
                    _add(lists, roles, statement.keyword, column, evaluator, frame)
                except Reported:
                    lists.sound = False
    if any(syntax.may_hide(body, keyword) for keyword in _ROLES):
        lists.sound = False
    if not any(statement.keyword == "inputs" for statement in body):
        lists.others_at = 0
    return lists


def _add(
    lists: ColumnLists,
    roles: dict[str, tuple[str, Place]],
    keyword: str,
    column: syntax.Column | syntax.Star,
    evaluator: Evaluator,
    frame: Frame,
) -> None:
    fail = evaluator.problems.fail
    if isinstance(column, syntax.Star):
        if keyword != "inputs":
            fail(f"`*` cannot stand in `{keyword}`", column.place, "name each column")
        if lists.others_at is not None:
            fail("`*` is given twice", column.place, "one stands for all the other columns")
        lists.others_at = len(lists.inputs)
        return
    name, place = column.name
    if name in roles:
        role, first = roles[name]
        message = f"{quoted(name)} is already {_ROLES[role]}, on line {first.line}"
        fail(message, place, "a column has one role; remove one of the two")
    roles[name] = keyword, place
    if keyword == "ignore":
        if column.values or column.kind:
            fail("an ignored column has no range or kind", place, "give only its name")
        lists.ignored.append(Located(name, place))
    else:
        spec = _column(column, evaluator, frame)
        if keyword == "outputs" and spec.kind in ("periodic", "date"):
            what = "a date" if spec.kind == "date" else "periodic"
            fail(f"an output cannot be {what}", place, "an output is a `number` or a `class`")
        (lists.inputs if keyword == "inputs" else lists.outputs).append(spec)


def _column(column: syntax.Column, evaluator: Evaluator, frame: Frame) -> ColumnSpec:
    fail = evaluator.problems.fail
    kind: Any = column.kind and column.kind.text
    if column.kind and kind not in KINDS:
        hint = suggest("class" if kind.startswith("categor") else kind[:60], KINDS)
        fail(f"{quoted(kind)} is not a kind of column", column.kind.place, hint)
    if column.values is None:
        return ColumnSpec(column.name.text, kind, None, column.name.place)
    given, place = evaluator.evaluate(column.values, frame), column.values.place
    if kind == "class" and isinstance(given.data, list):
        given = Value([_category(item) for item in given.data], given.place)
    values = evaluator.convert(given, _VALUES, "what follows `in`")
    if kind == "date":
        values = tuple(days_of_iso(end) if isinstance(end, str) else end for end in values)
        if None in values:
            fail("an end of this range is no date", place, 'write `["2020-01-01", "2024-12-31"]`')
    has_text = any(isinstance(value, str) for value in values)
    if kind == "class" or (kind is None and has_text):
        kind = "class"
        if len(set(values)) < len(values):
            fail("a category is listed twice", place, "remove one")
        if len(values) < 2:
            fail("a class needs at least two categories", place, "list them all, or leave out `in`")
    elif has_text or len(values) != 2:
        found = "text" if has_text else counted(len(values), "number")
        message = f"a range is two numbers, `[low, high]`, but this has {found}"
        fail(message, place, "if these are the categories of a class, put `: class` after them")
    elif not 0 < values[1] - values[0] < float("inf"):
        fail("a range goes from a lower number to a higher", place, "write `[low, high]`")
    return ColumnSpec(column.name.text, kind, values, column.name.place)


def _category(item: Value) -> Value:
    """A category may be a bare word. Among `a` to `e`, the last is no number either."""
    if isinstance(item.data, Word) and item.data.arguments is None:
        return Value(item.data.text, item.place)
    return Value(item.names[0], item.place) if item.names == ("e",) else item
