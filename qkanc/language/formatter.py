"""The formatter, which gives a model file its canonical layout.

It sets the spaces and the indentation, and gives each statement a line. It keeps comments, single
blank lines, line breaks inside a statement, and blocks that were written on one line and fit there.
"""

from collections import deque
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import NamedTuple

from qkanc.base.errors import raise_all
from qkanc.language.parser import parse
from qkanc.language.problems import Problems
from qkanc.language.stream import OPERANDS, significant
from qkanc.language.tokens import Token, scan

WIDTH = 100
INDENT = 4
_TIGHT_AFTER = frozenset(["(", "[", ".", "^"])
_TIGHT_BEFORE = frozenset([")", "]", ",", ":", ".", "^", "END"])


def format_text(text: str, file: str = "<source>") -> str:
    """Lay out a model file. One with syntax errors raises InputError."""
    raise_all(parse(text, file).errors)
    problems = Problems()
    tokens = scan(text, file, problems)
    comments = [token for token in tokens if token.kind == "comment"]
    return _Layout(significant(tokens, problems), comments).run()


@dataclass
class _Line:
    indent: int
    code: str = ""
    comment: str = ""

    @property
    def width(self) -> int:
        return self.indent + len(self.code)


class _Open(NamedTuple):
    """An open bracket. Its contents are indented one step further than `indent`."""

    kind: str
    indent: int
    spread: bool  # a block with a line for each statement


class _Layout:
    def __init__(self, tokens: list[Token], comments: list[Token]) -> None:
        following = [token.kind for token in tokens[1:]] + ["}"]
        self.tokens = [
            token
            for token, kind in zip(tokens, following, strict=False)
            if (token.kind, kind) != ("END", "}")
        ]
        self.pieces = [_piece(self.tokens, index) for index in range(len(self.tokens))]
        self.ends = list(accumulate(map(len, self.pieces)))
        self.closers = _closers(self.tokens)
        self.comments = deque(comments)
        self.lines: list[_Line] = []
        self.open = [_Open("{", -INDENT, True)]
        self.source_line = 0  # of what was written last

    def run(self) -> str:
        previous = "END"
        for index, token in enumerate(self.tokens):
            inner = self.open[-1]
            if token.kind != "END" or not inner.spread:
                self._break_before(token, previous)
                line = self.lines[-1]
                line.code += self.pieces[index] if line.code else token.text
                self.source_line = token.place.line
            if token.kind in (")", "]", "}"):
                self.open.pop()
            elif token.kind in ("(", "[", "{"):
                is_statement = token.kind == "{" and inner.kind == "{"
                indent = inner.indent + INDENT if is_statement else self.lines[-1].indent
                self.open.append(_Open(token.kind, indent, self._spreads(index)))
            previous = token.kind
        self._write_comments(float("inf"), 0, spaced=True)
        return "".join(_aligned(self.lines))

    def _spreads(self, index: int) -> bool:
        if self.tokens[index].kind != "{":
            return False
        closer = self.closers[index]
        last_line = self.tokens[closer].place.line
        has_comment = bool(self.comments) and self.comments[0].place.line < last_line
        if has_comment or closer == index + 1:
            return has_comment
        too_wide = self.lines[-1].width + self.ends[closer] - self.ends[index] > WIDTH
        is_inside_one_line = any(each.kind == "{" and not each.spread for each in self.open)
        return last_line > self.tokens[index].place.line or (too_wide and not is_inside_one_line)

    def _break_before(self, token: Token, previous: str) -> None:
        inner, line = self.open[-1], token.place.line
        inside = inner.indent + INDENT
        if inner.spread and (previous in ("END", "{") or token.kind == "}"):
            self._write_comments(line, inside, spaced=True)
            if token.kind != "}":
                self._keep_blank(line)
            self.lines.append(_Line(inner.indent if token.kind == "}" else inside))
        elif line > self.source_line and token.kind not in ("{", "}"):
            inside += INDENT if inner.kind == "{" else 0
            self._write_comments(line, inside, spaced=False)
            self.lines.append(_Line(inner.indent if token.kind in (")", "]") else inside))

    def _write_comments(self, before: float, indent: int, spaced: bool) -> None:
        while self.comments and self.comments[0].place.line < before:
            comment = self.comments.popleft()
            if comment.place.line > self.source_line or self.lines[-1].comment:
                if spaced:
                    self._keep_blank(comment.place.line)
                self.lines.append(_Line(indent))
            self.lines[-1].comment = comment.text
            self.source_line = max(self.source_line, comment.place.line)

    def _keep_blank(self, line: int) -> None:
        if self.lines and line > self.source_line + 1 and not self.lines[-1].code.endswith("{"):
            self.lines.append(_Line(0))


def _piece(tokens: list[Token], index: int) -> str:
    """A token, with the space that it has before it in the middle of a line."""
    kind = tokens[index].kind
    previous = tokens[index - 1].kind if index else ""
    is_signed = previous in ("-", "+") and tokens[index - 2].kind not in OPERANDS
    tight = (
        is_signed
        or previous in _TIGHT_AFTER
        or kind in _TIGHT_BEFORE
        or (kind == "(" and previous in ("NAME", "sample"))
        or (previous, kind) == ("{", "}")
    )
    return ("" if tight else " ") + (";" if kind == "END" else tokens[index].text)


def _closers(tokens: list[Token]) -> dict[int, int]:
    closers, stack = {}, []
    for index, token in enumerate(tokens):
        if token.kind == "{":
            stack.append(index)
        elif token.kind == "}":
            closers[stack.pop()] = index
    return closers


def _aligned(lines: list[_Line]) -> list[str]:
    """The text of the lines. Comments that end neighbouring lines start in one column."""
    result = []
    for has_both, group in groupby(lines, lambda line: bool(line.code and line.comment)):
        run = list(group)
        column = max(line.width for line in run) + 2 if has_both else 0
        result += [f"{' ' * line.indent + line.code:<{column}}{line.comment}\n" for line in run]
    return result
