"""Where the cursor is in a file that may be half written."""

from dataclasses import dataclass, field

from qkanc.language.problems import Problems
from qkanc.language.stream import CONTINUING
from qkanc.language.tokens import Token, scan


@dataclass
class Bracket:
    """An open bracket. `owner` is a block's keyword, or the name of what is being called.

    `tokens` holds the unfinished statement of a block, or the unfinished item of another bracket.
    """

    kind: str
    owner: str
    tokens: list[Token] = field(default_factory=list)
    commas: int = 0

    @property
    def setting(self) -> str | None:
        """The name before the `=` in the last statement or argument."""
        return self.tokens[0].value if len(self.tokens) > 1 and self.tokens[1].kind == "=" else None


@dataclass
class Context:
    """The open brackets at the cursor, from the file itself inwards, and the local names."""

    brackets: list[Bracket]
    locals: list[str]

    @property
    def block(self) -> Bracket:
        return next(each for each in reversed(self.brackets) if each.kind == "{")

    @property
    def call(self) -> Bracket | None:
        """The innermost call inside the current statement."""
        inner = next(each for each in reversed(self.brackets) if each.kind == "{" or each.owner)
        return inner if inner.kind == "(" else None


def context_after(text: str) -> Context | None:
    """The context at the end of some text, or None inside a comment or quotes."""
    *tokens, _ = scan(text, "", Problems())
    if tokens and (tokens[-1].kind == "comment" or _is_unclosed_text(tokens[-1])):
        return None
    brackets = [Bracket("{", "")]
    names: list[str] = []
    for token in tokens:
        inner, kind = brackets[-1], token.kind
        if kind in ("(", "[", "{"):
            brackets.append(Bracket(kind, _owner(inner, kind)))
        elif kind in (")", "]", "}"):
            while kind == "}" and brackets[-1].kind != "{":
                brackets.pop()
            if len(brackets) > 1 and (kind == "}" or inner.kind != "{"):
                brackets.pop()
            brackets[-1].tokens.append(token)
        elif kind == "," and inner.kind != "{":
            inner.tokens, inner.commas = [], inner.commas + 1
        elif kind in ("newline", ";"):
            if inner.kind == "{" and not (inner.tokens and inner.tokens[-1].kind in CONTINUING):
                inner.tokens = []
                names = names if len(brackets) > 1 else []
        elif kind != "comment":
            is_parameter = len(brackets) == 2 and _starts(brackets[0], "def", length=2)
            if kind == "NAME" and not inner.tokens and (is_parameter or inner.owner == "sample"):
                names.append(token.text)
            inner.tokens.append(token)
    return Context(brackets, names)


def _is_unclosed_text(token: Token) -> bool:
    return token.kind == "bad" and token.text[0] in "\"'"


def _starts(bracket: Bracket, word: str, length: int) -> bool:
    return len(bracket.tokens) == length and bracket.tokens[0].text == word


def _owner(outer: Bracket, kind: str) -> str:
    words = [token.text for token in outer.tokens]
    if kind == "{":
        return "sample" if "sample" in words[-2:] and words[0] != "model" else "".join(words[:1])
    is_call = kind == "(" and words and outer.tokens[-1].kind == "NAME"
    return words[-1] if is_call and words != ["minimize"] else ""
