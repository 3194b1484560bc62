"""Documentation in Markdown, of built-ins and of definitions. Hover and the manual both use it."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

from qkanc.base.builtin import Builtin
from qkanc.language import syntax
from qkanc.language.notation import notation
from qkanc.language.signatures import Slot, slots, summary

KEYWORDS = {
    "import": "Brings in the `param`s, `def`s and named models of a library or of another file.",
    "param": "A value that `--set NAME=VALUE`, a sweep or the API can replace.",
    "def": "A name for any value, with arguments if it needs them.",
    "minimize": "A weighted sum of terms. Left out, the rows choose a loss and its smoothing.",
    "inputs": "The input columns. `*` is every column that is not named in the model.",
    "outputs": "The columns to predict.",
    "ignore": "Columns that `*` leaves out.",
    "edge": "Settings for the curves from some of a layer's inputs to some of its nodes.",
}


def signature(builtin: type[Builtin]) -> str:
    """How a built-in is written, with its defaults."""
    if builtin.family == "block":
        return f"{builtin.name} {{ ... }}"
    options = [
        f"{slot.name}..."
        if slot.option.variadic
        else slot.name + ("" if slot.required else f" = {notation(slot.default, slot.type)}")
        for slot in slots(builtin).values()
    ]
    return f"{builtin.name}({', '.join(options)})" if options else builtin.name


def accepted(slot: Slot) -> str:
    """What an option takes, in words."""
    low, high = (
        None if bound is None else f"{bound:,.12g}" for bound in (slot.option.low, slot.option.high)
    )
    kind = (
        f"{slot.type.parts[0]}, or several joined by `+`" if slot.option.summed else str(slot.type)
    )
    if low and high:
        return f"{kind} ({low} to {high})"
    return kind + (f" (at least {low})" if low else f" (at most {high})" if high else "")


def sentence(text: str) -> str:
    return text and f"{text[0].upper()}{text[1:].rstrip('.')}."


def table_row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def explain_builtin(builtin: type[Builtin]) -> str:
    """A built-in's description, and a table of its options."""
    rows = [
        table_row(f"`{slot.name}`", accepted(slot), sentence(slot.option.doc))
        for slot in slots(builtin).values()
    ]
    if not rows or builtin.family == "function":
        return summary(builtin)
    header = f"| {'Setting' if builtin.family == 'block' else 'Option'} | Takes | Meaning |"
    return "\n".join([summary(builtin), "", header, "|---|---|---|", *rows])


def heading(definition: syntax.Definition, lines: Sequence[str]) -> str:
    """A definition's name and parameters, as the lines of its file have them."""

    def written(node: syntax.Expr) -> str:
        return lines[node.place.line - 1][node.place.column - 1 :][: node.place.length]

    if definition.keyword == "param":
        return f"{definition.name.text} = {written(definition.value)}"
    parameters = [
        name.text + (f" = {written(default)}" if default else "")
        for name, default in definition.parameters
    ]
    return definition.name.text + (f"({', '.join(parameters)})" if parameters else "")


def comment_above(line: int, lines: Sequence[str]) -> str:
    """The comment that ends just above a line, which documents what the line defines."""
    return " ".join(_comment(lines[index] for index in range(line - 2, -1, -1))[::-1])


def opening_comment(source: str) -> str:
    """The comment that a file starts with, which documents the file."""
    return " ".join(_comment(source.splitlines()))


def _comment(lines: Iterable[str]) -> list[str]:
    comment = takewhile(lambda text: text.startswith("#"), map(str.strip, lines))
    return [text.lstrip("# ") for text in comment]
