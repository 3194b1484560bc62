"""The pages of the manual that are made from the source: `python -m qkanc.editor.manual docs`."""

import sys
from collections.abc import Iterator
from pathlib import Path

from qkanc.api.vocabulary import BUILTINS
from qkanc.base.builtin import Builtin
from qkanc.base.files import write_text
from qkanc.language import reference, syntax
from qkanc.language.modules import libraries, library_source
from qkanc.language.parser import parse
from qkanc.language.signatures import summary
from qkanc.language.vocabulary import Vocabulary

_ORIGIN = "`python -m qkanc.editor.manual docs` makes this page from"
_TITLES = {"strategy": "Strategies", "noise": "Noise", "term": "Terms of an objective"}


def pages() -> dict[str, str]:
    return {
        "builtins.md": "\n\n".join(_builtins()) + "\n",
        "stdlib.md": "\n\n".join(_stdlib()) + "\n",
    }


def _builtins() -> Iterator[str]:
    yield "# Built-ins"
    yield (
        "Everything that a model file can use without an import. [The language](language.md) says "
        "how they fit together. A name alone, such as `neal`, is a call with no arguments."
    )
    yield f"{_ORIGIN} the classes that declare them."
    families: dict[str, list[type[Builtin]]] = {}
    for builtin in Vocabulary(BUILTINS).all:
        families.setdefault(builtin.family, []).append(builtin)
    functions = families.pop("function")
    for family, members in families.items():
        yield f"## {_TITLES.get(family, f'{family.capitalize()}s')}"
        for builtin in members:
            yield f"### {builtin.name}"
            if (usage := reference.signature(builtin)) != builtin.name and family != "block":
                yield f"`{usage}`"
            yield reference.explain_builtin(builtin)
    yield "## Functions"
    yield "These take numbers, or the columns of a `sample`. `pi` and `e` are constants."
    rows = [f"| `{reference.signature(each)}` | {summary(each)} |" for each in functions]
    yield "\n".join(["| Function | Gives |", "|---|---|", *rows])


def _stdlib() -> Iterator[str]:
    yield "# The standard library"
    yield "It is written in the language itself, in `stdlib/`. An import brings in all of one file:"
    yield (
        "```qkan\nimport std.datasets\nimport std.encodings\n\n"
        "data { train = moons(2000); test = moons(500) }\n"
        "model { outputs label: class; layer 2 -> 1 { encoding = symmetric(5, limit = 4) } }\n```"
    )
    yield f"{_ORIGIN} the comments in those files."
    for library in libraries():
        source = library_source(library)
        lines = source.splitlines()
        yield f"## {library}"
        yield reference.opening_comment(source)
        rows = ["| Name | Is |", "|---|---|"]
        for statement in parse(source, library).statements:
            if isinstance(statement, syntax.Definition):
                name = reference.heading(statement, lines)
            elif isinstance(statement, syntax.Section) and statement.name:
                name = f"model {statement.name.text}"
            else:
                continue
            doc = reference.comment_above(statement.place.line, lines)
            rows.append(reference.table_row(f"`{name}`", doc))
        yield "\n".join(rows)


if __name__ == "__main__":
    for page, text in pages().items():
        write_text(Path(sys.argv[1], page), text)
