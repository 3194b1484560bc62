"""Parses tokens into a syntax tree, and recovers after each syntax error."""

from collections import Counter
from contextlib import suppress
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

from qkanc.base.errors import Place
from qkanc.base.files import cache_folder
from qkanc.language import syntax
from qkanc.language.builder import Builder
from qkanc.language.problems import Problems
from qkanc.language.stream import HOMES, significant
from qkanc.language.syntax_errors import explain
from qkanc.language.tokens import Token, scan


@lru_cache(maxsize=64)
def parse(text: str, file: str) -> syntax.Program:
    """Parse a file. Syntax errors are in the result; only exceeding a limit raises."""
    problems = Problems()
    tokens = scan(text, file, problems)
    statements = _Parser(problems).run(significant(tokens, problems))
    mentions = Counter(token.text for token in tokens if token.kind == "NAME")
    return syntax.Program(statements, tuple(problems.ordered()), mentions, len(tokens))


@lru_cache(maxsize=256)
def parse_expression(text: str, file: str) -> syntax.Expr:
    """Parse a value that was given outside any file, such as on the command line."""
    problems = Problems()
    with problems.raised():
        tokens = [token for token in scan(text, file, problems) if token.kind != "comment"]
        if all(token.kind == "newline" for token in tokens):
            problems.fail("expected a value, but found nothing", Place(file))
        setting = [Token(kind, kind, tokens[0].place, "") for kind in ("STRING", "=")]
        first, *others = _Parser(problems).run(significant(setting + tokens, problems))
        if others:
            problems.fail("expected one value, but found more", others[0].place)
    assert isinstance(first, syntax.Setting)
    return first.value


@cache
def _grammar() -> tuple[Any, dict[str, str]]:
    """Lark's parser, and its name for each sign and keyword."""
    from lark import Lark

    # Lark checks its cached tables against the grammar, and builds them anew when in doubt.
    tables: str | bool = False
    with suppress(OSError):
        cache_folder().mkdir(parents=True, exist_ok=True)
        tables = str(cache_folder() / "grammar.lark-tables")
    lark = Lark(
        Path(import_module("qkanc.grammar").__path__[0], "qkan.lark").read_text(encoding="utf-8"),
        parser="lalr",
        lexer="basic",
        keep_all_tokens=True,
        transformer=Builder(),
        cache=tables,
    )
    return lark, {terminal.pattern.value: terminal.name for terminal in lark.terminals}


class _Parser:
    def __init__(self, problems: Problems) -> None:
        from lark import UnexpectedToken

        self.unexpected = UnexpectedToken
        lark, self.types = _grammar()
        self.lalr = lark.parse_interactive("")
        self.problems = problems

    def run(self, tokens: list[Token]) -> tuple[syntax.Statement, ...]:
        statements: list[list[Token]] = [[]]  # the tokens so far of each statement that is open
        remaining = iter(tokens)
        for token in remaining:
            if not self._feed(token):
                self._report(statements[-1], token)
                spoiled, depth = [*statements[-1], token], 0
                while token.kind != "END" or depth:
                    depth += (token.kind == "{") - (token.kind == "}")
                    spoiled.append(token := next(remaining))
                self._replace_with_broken(spoiled)
                self._feed(token)
            if token.kind == "END":
                statements[-1] = []
                continue
            if token.kind == "}":
                statements.pop()
            statements[-1].append(token)
            if token.kind == "{":
                statements.append([])
        return self.lalr.feed_eof()

    def _feed(self, token: Token) -> bool:
        token.type = self.types.get(token.kind, token.kind)
        try:
            self.lalr.feed_token(token)
        except self.unexpected:
            return False
        return True

    def _report(self, statement: list[Token], found: Token) -> None:
        if found.kind != "bad":
            kinds = {name: kind for kind, name in self.types.items()}
            expected = [kinds.get(name, name) for name in self.lalr.choices()]
            self.problems.extend([explain(statement, found, expected)])

    def _replace_with_broken(self, statement: list[Token]) -> None:
        """Take the parser back to where the statement began, and give it a stand-in."""
        state = self.lalr.parser_state
        depth = 0  # of the statement's own blocks, in which other statements could begin
        while depth or "BROKEN" not in self.lalr.choices():
            state.state_stack.pop()
            if isinstance(value := state.value_stack.pop(), Token):
                depth += (value.kind == "}") - (value.kind == "{")
        first = statement[0]
        name = next((token.value for token in statement[:2] if token.kind == "NAME"), "")
        words = frozenset(word for t in statement for word in (t.kind, t.text) if word in HOMES)
        broken = syntax.Broken(first.kind if first.kind in HOMES else "", name, words, first.place)
        self._feed(Token("BROKEN", "", first.place, broken))
