"""Messages and hints for syntax errors."""

from collections.abc import Collection

from qkanc.base.errors import Diagnostic
from qkanc.language.problems import quoted
from qkanc.language.stream import HOMES, OPERANDS
from qkanc.language.tokens import Token

FORMS = {
    "import": 'import std.datasets` or `import "mine.qkan"',
    "param": "param degree = 3",
    "def": "def smooth(degree) = bezier(degree)",
    "data": 'data { train = table("rows.csv") }',
    "model": "model { outputs y; layer * -> 1 }",
    "minimize": "minimize mse(train) + 1e-4 * roughness",
    "solve": "solve { solver = neal }",
    "search": "search { target = ghz(3) }",
    "inputs": "inputs *, hour in [0, 24]: periodic",
    "ignore": "ignore id, date",
    "outputs": "outputs label: class",
    "layer": "layer 2 -> 1 { curve = bezier(3) }",
    "edge": "edge x -> 1 { curve = bezier(3) }",
}
_QUOTE = 'a name with spaces or signs goes in quotes, as in "fly ash"'
_OPERATORS = ("+", "-", "*", "/", "^")


def explain(statement: list[Token], found: Token, expected: Collection[str]) -> Diagnostic:
    """The error for the unexpected token `found`, after the tokens so far of a statement."""
    if not statement:
        hint = "a statement starts with a keyword, or is `name = value`"
        if found.kind in _OPERATORS:
            hint = f"to go on from the line above, end that line with the `{found.kind}`"
        return Diagnostic(f"a statement cannot start with {quoted(found.text)}", found.place, hint)
    first, last = statement[0], statement[-1]
    if len(statement) == 1 and first.kind == "NAME":
        return _after_lone_name(first, found)
    wanted = _wanted(statement, found, expected)
    if found.kind == "END" and not found.text:
        message = f"expected {wanted} after {quoted(last.text)}"
    else:
        message = f"expected {wanted}, but found {quoted(found.text)}"
    return Diagnostic(message, found.place, _hint(statement, found))


def _after_lone_name(name: Token, found: Token) -> Diagnostic:
    if found.kind == "{":
        hint = "the blocks are `data`, `model`, `solve` and `search`"
        return Diagnostic(f"there is no {quoted(name.text)} block", name.place, hint)
    hint = f"a setting is written `{name.text[:60]} = value`"
    return Diagnostic(f"expected `=` after {quoted(name.text)}", found.place, hint)


def _open_bracket(statement: list[Token]) -> str:
    stack = []
    for token in statement:
        if token.kind in ("(", "["):
            stack.append(token.kind)
        elif token.kind in (")", "]"):
            stack.pop()
    return stack[-1] if stack else ""


def _wanted(statement: list[Token], found: Token, expected: Collection[str]) -> str:
    keyword, last = statement[0].kind, statement[-1].kind
    kinds = {token.kind for token in statement}
    bracket = _open_bracket(statement)
    if last == ":":
        return "`number`, `class`, `periodic` or `date`"
    if last not in OPERANDS:
        if "NUMBER" in expected:
            return {"layer": "a width", "edge": "a column or a node"}.get(keyword, "a value")
        if "{" in expected:
            return "`{`"
        if keyword in ("inputs", "outputs", "ignore"):
            return "a column"
        if "NAME" in expected:
            return "a file or a library" if last == "import" else "a name"
    if bracket:
        return "`,` or `)`" if bracket == "(" else "`,` or `]`"
    if keyword in ("layer", "edge") and "->" not in kinds:
        return "`->`"
    if keyword in ("param", "def", "STRING") and not kinds & {"=", "~"}:
        return "`=`"
    if "{" in expected and (keyword in ("model", "edge") or "sample" in kinds) and last != "}":
        return "`{`"
    if keyword in ("inputs", "outputs", "ignore") and found.text not in HOMES:
        return "`,`"
    return "`=`" if set(expected) == {"="} else "the end of the statement"


def _hint(statement: list[Token], found: Token) -> str:
    keyword, last = statement[0].kind, statement[-1]
    touching = found.place.column == last.place.column + last.place.length
    if last.kind in OPERANDS and found.kind == "NAME" and found.text in HOMES:
        return "put `;` or a new line between two statements"
    if keyword in ("inputs", "outputs", "ignore") and last.kind != ":":
        if _open_bracket(statement):
            return "" if found.kind == "END" else "text goes in quotes, with `,` between values"
        if last.kind == "NAME" and found.kind == "NAME":
            return f"put `,` between columns; {_QUOTE}"
        if found.kind == "NUMBER" or (touching and last.kind == "NAME" and found.kind != "END"):
            return _QUOTE
    if found.kind == "." and touching and keyword != "import":
        return 'a path goes in quotes, as in `table("rows.csv")`'
    if found.kind in ("=", ",", "NAME") and keyword not in FORMS and not _open_bracket(statement):
        return "put `;` or a new line between two settings, or an operator between two values"
    if keyword in FORMS:
        return f"it is written like `{FORMS[keyword]}`"
    if last.kind in OPERANDS and found.kind in OPERANDS:
        return f"put {'`,` or ' * bool(_open_bracket(statement))}an operator between the two"
    return ""
