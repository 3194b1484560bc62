"""The syntax tree. Named tuples, because they are quick both to define and to make."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from qkanc.base.errors import Diagnostic, Place

SET_NAMES = ("train", "validation", "test")


class Constant(NamedTuple):
    value: int | float | complex | str
    place: Place


class Name(NamedTuple):
    text: str
    place: Place


class Star(NamedTuple):
    place: Place


class Items(NamedTuple):
    items: "tuple[Expr, ...]"
    place: Place


class Chain(NamedTuple):
    """Operators of one precedence, applied from left to right."""

    first: "Expr"
    rest: "tuple[tuple[str, Expr], ...]"
    place: Place


class Argument(NamedTuple):
    name: Name | None
    value: "Expr"


class Call(NamedTuple):
    name: Name
    arguments: tuple[Argument, ...]
    place: Place


class SampleBlock(NamedTuple):
    call: Call
    body: "tuple[Statement, ...]"
    place: Place


Expr = Constant | Name | Items | Chain | Call | SampleBlock


class Import(NamedTuple):
    target: str
    is_library: bool
    place: Place
    keyword: str = "import"


class Parameter(NamedTuple):
    name: Name
    default: Expr | None


class Definition(NamedTuple):
    """A `param` or a `def`."""

    keyword: str
    name: Name
    parameters: tuple[Parameter, ...]
    value: Expr
    place: Place


class Section(NamedTuple):
    """A `data`, `model`, `solve` or `search` block."""

    keyword: str
    name: Name | None
    body: "tuple[Statement, ...]"
    place: Place


class Minimize(NamedTuple):
    value: Expr
    place: Place
    keyword: str = "minimize"


class Column(NamedTuple):
    name: Name
    values: Expr | None
    kind: Name | None


class ColumnsStatement(NamedTuple):
    """`inputs`, `outputs` or `ignore`."""

    keyword: str
    columns: tuple[Column | Star, ...]
    place: Place


class LayerStatement(NamedTuple):
    width_in: Expr | Star
    width_out: Expr | Star
    body: "tuple[Statement, ...]"
    place: Place
    keyword: str = "layer"


class EdgeStatement(NamedTuple):
    sources: tuple[Expr | Star, ...]
    targets: tuple[Expr | Star, ...]
    body: "tuple[Statement, ...]"
    place: Place
    keyword: str = "edge"


class Setting(NamedTuple):
    """`name = value`, or `name ~ value`."""

    name: Name
    keyword: str
    value: Expr
    place: Place


class Broken(NamedTuple):
    """A statement with a syntax error: its keyword and the name it meant to give, where known.

    `words` are all the keywords in it, as it may have swallowed other statements.
    """

    keyword: str
    name: str
    words: frozenset[str]
    place: Place


Statement = (
    Import
    | Definition
    | Section
    | Minimize
    | ColumnsStatement
    | LayerStatement
    | EdgeStatement
    | Setting
    | Broken
)


def may_hide(statements: "Iterable[Statement]", keyword: str) -> bool:
    """Whether a broken statement among these may have been, or swallowed, one with `keyword`."""
    return any(
        isinstance(each, Broken) and (not each.keyword or keyword in each.words)
        for each in statements
    )


def calls(node: Expr) -> Iterator[Name]:
    """The name of each call inside an expression."""
    stack: list[tuple] = [node]
    while stack:
        if isinstance(inner := stack.pop(), Call):
            yield inner.name
        stack.extend(each for each in inner if isinstance(each, tuple))


class Program(NamedTuple):
    """A parsed file. `mentions` counts each name, and `size` the tokens."""

    statements: tuple[Statement, ...]
    errors: tuple[Diagnostic, ...]
    mentions: dict[str, int]
    size: int
