"""The pass between lexer and parser: it finds keywords and statement ends, and mends brackets."""

from collections import Counter
from difflib import get_close_matches

from qkanc.language import limits
from qkanc.language.problems import Problems, quoted
from qkanc.language.tokens import Token

# Each keyword that starts a statement, and the block it belongs in ("" is the file itself).
HOMES = {
    **dict.fromkeys(["import", "param", "def", "data", "model", "minimize", "solve", "search"], ""),
    **dict.fromkeys(["inputs", "ignore", "outputs", "layer"], "model"),
    "edge": "layer",
}
OPERANDS = frozenset(["NAME", "NUMBER", "STRING", ")", "]", "}"])
CONTINUING = frozenset([",", "+", "-", "/", "^", "=", "~", "->", ":", "<", ">", "<=", ">="])
_OPENERS = {")": "(", "]": "[", "}": "{"}
_CLOSERS = {opener: closer for closer, opener in _OPENERS.items()}
_OTHER_WORDS = {"target": "outputs", "features": "inputs", "loss": "minimize", "include": "import"}


def significant(tokens: list[Token], problems: Problems) -> list[Token]:
    """The tokens that the grammar reads. Their braces are balanced, whatever the file's are."""
    tokens = [token for token in tokens if token.kind != "comment"]
    stream = _Stream(problems, _match_brackets(tokens, problems))
    following = [""] * len(tokens)  # the next kind that is not a newline
    for index in range(len(tokens) - 1, 0, -1):
        kind = tokens[index].kind
        following[index - 1] = following[index] if kind == "newline" else kind
    for token, upcoming in zip(tokens, following, strict=True):
        stream.take(token, upcoming)
    while stream.open:
        stream.close_unclosed(tokens[-1])
    stream.end(tokens[-1])
    return stream.out


def _match_brackets(tokens: list[Token], problems: Problems) -> int:
    """Mark the unmatched brackets as `bad`, and return how many closing braces are missing."""
    stack: list[Token] = []
    counts = Counter(token.kind for token in tokens)

    def unclosed(token: Token) -> None:
        hint = f"add the `{_CLOSERS[token.kind]}`"
        problems.add(f"this `{token.kind}` is never closed", token.place, hint)
        token.kind = "bad"

    for token in tokens:
        if token.kind in _CLOSERS:
            stack.append(token)
            if len(stack) > limits.BRACKETS:
                message = f"brackets are nested deeper than the limit of {limits.BRACKETS}"
                problems.stop(message, token.place, "name the inner parts with `def`")
        elif opener := _OPENERS.get(token.kind):
            partner = next((t for t in reversed(stack) if t.kind in (opener, "{")), None)
            is_spare = stack and partner is not stack[-1] and counts[token.kind] > counts[opener]
            if partner and partner.kind == opener and not (is_spare and opener != "{"):
                while (inner := stack.pop()) is not partner:
                    unclosed(inner)
            elif stack and stack[-1].kind != "{":
                inner = stack.pop()
                message = f"this `{token.kind}` does not match the `{inner.kind}` before it"
                problems.add(message, token.place, f"type `{_CLOSERS[inner.kind]}`")
                counts[token.kind] -= 1
                token.kind = _CLOSERS[inner.kind]
            else:
                hint = f"remove it, or add the `{opener}`"
                problems.add(f"this `{token.kind}` closes nothing", token.place, hint)
                token.kind = "bad"
    for token in stack:
        if token.kind != "{":
            unclosed(token)
    return sum(token.kind == "{" for token in stack)


class _Stream:
    def __init__(self, problems: Problems, missing_braces: int) -> None:
        self.problems = problems
        self.missing_braces = missing_braces
        self.out: list[Token] = []
        self.open: list[tuple[Token, str]] = []  # each bracket, and its statement's first kind
        self.leader = ""

    @property
    def previous(self) -> str:
        return self.out[-1].kind if self.out else "END"

    def take(self, token: Token, upcoming: str) -> None:
        kind = token.kind
        if kind == "newline":
            if not (self._bracketed() or self._continues() or upcoming == "{"):
                self.end(token)
            return
        if kind == ";" and not self._bracketed():
            self.end(token)
            return
        if kind == "}" or (kind == "NAME" and self.previous == "}" and not self._bracketed()):
            self.end(token)
        if kind == "NAME":
            self._classify(token, upcoming)
        if self.previous in ("END", "{"):
            self.leader = token.kind
        if kind in _CLOSERS:
            self.open.append((token, self.leader))
        elif kind in _OPENERS:
            if not self.open:  # its partner was closed early, in a file with other errors
                return
            self.leader = self.open.pop()[1]
        self.out.append(token)

    def end(self, token: Token) -> None:
        if self.previous not in ("END", "{"):
            self.out.append(Token("END", token.text, token.place))

    def close_unclosed(self, before: Token) -> None:
        brace, self.leader = self.open.pop()
        hint = f"add a `}}` before `{before.text}` on line {before.place.line}"
        self.problems.add(
            "this `{` is never closed", brace.place, hint if before.text else "add the `}`"
        )
        self.missing_braces -= 1
        self.end(before)
        self.out.append(Token("}", "}", before.place))
        self.end(before)

    def _bracketed(self) -> bool:
        return bool(self.open) and self.open[-1][0].kind != "{"

    def _continues(self) -> bool:
        if self.previous == "*":  # a product, unless the star stands for columns or a width
            return len(self.out) > 1 and self.out[-2].kind in OPERANDS
        return self.previous in CONTINUING

    def _classify(self, token: Token, upcoming: str) -> None:
        word, previous = token.text, self.previous
        if previous in ("END", "{"):
            if upcoming not in ("=", "~"):
                self._start_statement(token, upcoming)
        elif (word == "in" and previous in ("NAME", "STRING")) or (
            word == "sample" and (upcoming == "(" or (previous, upcoming) == ("=", "{"))
        ):
            token.kind = word

    def _start_statement(self, token: Token, upcoming: str) -> None:
        word = token.text
        if word not in HOMES and upcoming not in (":", "(", ",", "}", ""):
            block = self.open[-1][1] if self.open else ""
            fitting = [keyword for keyword, home in HOMES.items() if home == block]
            meant = _OTHER_WORDS.get(word, word.lower())
            if close := get_close_matches(meant[:40], fitting, n=1, cutoff=0.7):
                hint = f"did you mean `{close[0]}`?"
                self.problems.add(f"{quoted(word)} is not a keyword", token.place, hint)
                word = close[0]
        if word in HOMES:
            token.kind = word
            while self.missing_braces and self.open and self.open[-1][1] != HOMES[word]:
                if self._bracketed():
                    break
                self.close_unclosed(token)
