"""The lexer. A look-alike character, such as a curly quote, is reported and read as meant."""

import json
import re
import sys
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from qkanc.base.errors import Place
from qkanc.language import limits
from qkanc.language.problems import Problems, quoted

NAME = re.compile(r"[^\W\d]\w*")
LINE_BREAK = re.compile(r"\r\n|\r|\n")
LONGEST_LINE_SHOWN = 400

_TOKEN = re.compile(
    rf"""[ \t]*(?:
      (?P<NAME>{NAME.pattern})
    | (?P<NUMBER>\.?\d(?:[eE][+-]\d|[\w.])*)
    | (?P<comment>\#.*)
    | (?P<STRING>"(?:[^"\\]|\\.)*+"|'[^']*')
    | (?P<curly>[“”„][^“”"]*+[“”"]?|[‘’][^‘’']*+[‘’']?|"[^"“”]*+[“”])
    | (?P<unclosed>["'][^,;)\]}}]*)
    | (?P<foreign>//.*|/\*.*)
    | (?P<mistyped>\*\*|=>|-->|[–—−]>|:=|==)
    | (?P<sign>->|<=|>=|[-+*/^<>=~:;,.()\[\]{{}}])
    | (?P<stray>[^ \t])
    )""",
    re.VERBOSE,
)
_MEANT = {
    **dict.fromkeys(["→", "⟶", "⇒", "➔", "➜", "↦", "=>", "-->", "–>", "—>", "−>"], "->"),
    **dict.fromkeys("−–—‐‑", "-"),
    **dict.fromkeys("×·⋅∗", "*"),
    **dict(zip("÷∼˜，；：（）＝", "/~~,;:()=", strict=True)),
    **dict(zip(["≤", "≥", "**", ":=", "=="], ["<=", ">=", "^", "=", "="], strict=True)),
}


@dataclass(slots=True)
class Token:
    """A token. `kind` is the text of a sign or a keyword, or else one of the names below.

    NAME, NUMBER, STRING and END are the grammar's. `comment` and `newline` never reach it. A `bad`
    token has been reported already, and breaks its statement.
    """

    kind: str
    text: str
    place: Place
    value: Any = None
    type: str = ""  # Lark's name for the kind


def lines_of(text: str) -> list[str]:
    return LINE_BREAK.split(text.removeprefix("\ufeff"))


def scan(text: str, file: str, problems: Problems) -> list[Token]:
    """Every token of a file, comments included. Each line ends in a `newline`."""
    if len(text) > limits.FILE_BYTES:
        problems.stop(*too_large(file))
    tokens: list[Token] = []
    for number, line in enumerate(lines_of(text), 1):
        for token in _scan_line(line.rstrip(), file, number, problems):
            tokens.append(token)
            if len(tokens) > limits.TOKENS:
                problems.stop(*too_many_tokens(file))
    return tokens


def too_large(file: str) -> tuple[str, Place, str]:
    message = f"this file is larger than the limit of {limits.FILE_BYTES:,} bytes"
    return message, Place(file), 'a model file names its rows, as in `train = table("rows.csv")`'


def too_many_tokens(file: str) -> tuple[str, Place, str]:
    message = f"this file passes the limit of {limits.TOKENS:,} words, signs and lines"
    return message, Place(file), "imports count too; `inputs *` stands for all other columns"


def _scan_line(line: str, file: str, number: int, problems: Problems) -> Iterator[Token]:
    shown = line if len(line) <= LONGEST_LINE_SHOWN else ""
    if not shown.isprintable():  # an error must not send a file's control codes to the terminal
        shown = "".join(each if each.isprintable() else " " for each in shown)
    for match in _TOKEN.finditer(line):
        kind = match.lastgroup or ""
        text = match[kind]
        token = Token(
            kind, text, Place(file, number, match.start(kind) + 1, len(text), shown), text
        )
        if kind == "sign":
            token.kind = text
        elif kind == "NUMBER":
            _read_number(token, problems)
        elif kind == "STRING":
            _read_string(token, problems)
        elif kind not in ("NAME", "comment"):
            _mend(token, problems)
        yield token
    yield Token("newline", "", Place(file, number, len(line) + 1, 1, shown))


def _read_number(token: Token, problems: Problems) -> None:
    text = token.text
    try:
        token.value = complex(text) if text.endswith("j") else float(text)
    except ValueError:
        hint = "a product needs `*`, as in `2 * pi`; a name that starts with a digit goes in quotes"
        problems.add(f"{quoted(text)} is not a number", token.place, hint)
        token.kind = "bad"
        return
    if abs(token.value) > sys.float_info.max:
        problems.add(f"{quoted(text)} is larger than the limit of 1.8e308", token.place)
        token.kind = "bad"
    elif text.replace("_", "").isdecimal() and len(text) < 40:
        token.value = int(text)


def _read_string(token: Token, problems: Problems) -> None:
    try:
        raw = token.text.startswith("'")
        token.value = token.text[1:-1] if raw else json.loads(token.text, strict=False)
        if b"\0" not in token.value.encode():
            return
    except ValueError:
        pass
    hint = "write `/` or `\\\\` for a backslash, or use single quotes, which have no escapes"
    problems.add("this text holds an escape that stands for no character", token.place, hint)
    token.kind = "bad"


def _mend(token: Token, problems: Problems) -> None:
    text, place = token.text, token.place
    if token.kind == "curly":
        token.kind, token.value = "STRING", text.strip("“”„‘’\"'")
        hint = f"use straight ones: {quoted(json.dumps(token.value, ensure_ascii=False))}"
        problems.add("these are curly quotes", place, hint)
    elif token.kind == "unclosed":
        token.kind = "bad"
        problems.add("this text has no closing quote", place, f"end it with {text[0]} on this line")
    elif token.kind == "foreign":
        token.kind = "comment"
        problems.add(f"`{text[:2]}` does not start a comment", place, "comments start with `#`")
    elif text in _MEANT:
        token.kind = _MEANT[text]
        problems.add(f"`{text}` is not part of the language", place, f"type `{token.kind}`")
    elif text.isspace() or unicodedata.category(text) == "Cf":
        token.kind = "comment"
        name = unicodedata.name(text, ascii(text)).lower()
        problems.add(f"there is an invisible character here ({name})", place, "type a plain space")
    else:
        token.kind = "bad"
        hint = "a name or a path that holds such a character goes in quotes"
        problems.add(f"{quoted(text)} is not part of the language", place, hint)
