"""One method for each rule of grammar/qkan.lark, making the syntax tree as Lark reduces."""

from typing import Any

from qkanc.base.errors import Place
from qkanc.language import syntax
from qkanc.language.tokens import Token

Children = list[Any]


def span(first: Place, last: Place) -> Place:
    """The place from `first` to the end of `last`, cut at the end of the first line."""
    end = last.column + last.length if last.line == first.line else len(first.text) + 1
    length = max(end - first.column, first.length)
    return Place(first.file, first.line, first.column, length, first.text)


def _name(token: Token | None) -> Any:
    return token and syntax.Name(token.value, token.place)


def _statements(children: Children) -> tuple[syntax.Statement, ...]:
    return tuple(child.value if isinstance(child, Token) else child for child in children[::2])


class Builder:
    def start(self, children: Children) -> tuple[syntax.Statement, ...]:
        return _statements(children)

    def block(self, children: Children) -> tuple[syntax.Statement, ...]:
        return _statements(children[1:-1])

    def separated(self, children: Children) -> tuple[Any, ...]:
        return tuple(children[::2])

    def bracketed(self, children: Children) -> tuple[tuple[Any, ...], Place]:
        return children[1] or (), children[-1].place

    def import_library(self, children: Children) -> syntax.Import:
        target = "".join(token.text for token in children[1:])
        return syntax.Import(target, True, span(children[1].place, children[-1].place))

    def import_file(self, children: Children) -> syntax.Import:
        return syntax.Import(children[1].value, False, children[1].place)

    def param(self, children: Children) -> syntax.Definition:
        keyword, name, _, value = children
        return syntax.Definition("param", _name(name), (), value, keyword.place)

    def definition(self, children: Children) -> syntax.Definition:
        keyword, name, parameters, _, value = children
        given = parameters[0] if parameters else ()
        return syntax.Definition("def", _name(name), given, value, keyword.place)

    def parameter(self, children: Children) -> syntax.Parameter:
        return syntax.Parameter(_name(children[0]), children[-1])

    def section(self, children: Children) -> syntax.Section:
        keyword, body = children
        return syntax.Section(keyword.kind, None, body, keyword.place)

    def model(self, children: Children) -> syntax.Section:
        keyword, name, body = children
        return syntax.Section("model", _name(name), body, keyword.place)

    def minimize(self, children: Children) -> syntax.Minimize:
        return syntax.Minimize(children[1], children[0].place)

    def columns(self, children: Children) -> syntax.ColumnsStatement:
        return syntax.ColumnsStatement(children[0].kind, children[1], children[0].place)

    def column(self, children: Children) -> syntax.Column:
        name, _, values, _, kind = children
        return syntax.Column(_name(name), values, _name(kind))

    def star(self, children: Children) -> syntax.Star:
        return syntax.Star(children[0].place)

    def layer(self, children: Children) -> syntax.LayerStatement:
        keyword, width_in, _, width_out, body = children
        return syntax.LayerStatement(
            width_in, width_out, body or (), span(keyword.place, width_out.place)
        )

    def edge(self, children: Children) -> syntax.EdgeStatement:
        keyword, sources, _, targets, body = children
        return syntax.EdgeStatement(sources, targets, body, span(keyword.place, targets[-1].place))

    def setting(self, children: Children) -> syntax.Setting:
        name, sign, value = children
        return syntax.Setting(_name(name), sign.kind, value, name.place)

    def chain(self, children: Children) -> syntax.Chain:
        rest = tuple(zip((sign.kind for sign in children[1::2]), children[2::2], strict=True))
        return syntax.Chain(children[0], rest, span(children[0].place, children[-1].place))

    def signed(self, children: Children) -> syntax.Constant | syntax.Chain:
        sign, operand = children
        factor, place = -1 if sign.kind == "-" else 1, span(sign.place, operand.place)
        if isinstance(operand, syntax.Constant) and not isinstance(operand.value, str):
            return syntax.Constant(factor * operand.value, place)
        return syntax.Chain(syntax.Constant(factor, sign.place), (("*", operand),), place)

    def constant(self, children: Children) -> syntax.Constant:
        return syntax.Constant(children[0].value, children[0].place)

    def reference(self, children: Children) -> syntax.Name:
        return _name(children[0])

    def call(self, children: Children) -> syntax.Call:
        name, bracketed = children
        arguments, end = bracketed or ((), name.place)
        return syntax.Call(_name(name), arguments, span(name.place, end))

    def sample(self, children: Children) -> syntax.SampleBlock:
        call = self.call(children[:2])
        return syntax.SampleBlock(call, children[2], call.place)

    def argument(self, children: Children) -> syntax.Argument:
        return syntax.Argument(_name(children[0]), children[-1])

    def items(self, children: Children) -> syntax.Items:
        return syntax.Items(children[1] or (), span(children[0].place, children[-1].place))

    def group(self, children: Children) -> syntax.Expr:
        opening, inner, closing = children
        return inner._replace(place=span(opening.place, closing.place))
