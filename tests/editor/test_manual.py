"""The pages and the TextMate grammar keep up with the language."""

import json
import re

import pytest

from qkanc.editor.manual import pages
from qkanc.language import limits
from qkanc.language.problems import Problems
from qkanc.language.stream import HOMES, significant
from qkanc.language.tokens import scan
from tests.language.support import ROOT

GRAMMAR = json.loads((ROOT / "grammar/qkan.tmLanguage.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", ["builtins.md", "stdlib.md"])
def test_a_generated_page_is_current(page):
    written = (ROOT / "docs" / page).read_text(encoding="utf-8")
    assert written == pages()[page], "run: python -m qkanc.editor.manual docs"
    assert "|  |" not in written, "something has no documentation"


def test_every_limit_is_stated():
    page = (ROOT / "docs/language.md").read_text(encoding="utf-8").partition("## Limits")[2]
    for name, limit in vars(limits).items():
        if name.isupper() and name not in ("REPEATS", "SUGGESTIONS"):
            assert f"| {limit:,} |" in page, name


def rules(patterns):
    for rule in patterns:
        rule = GRAMMAR["repository"][rule["include"][1:]] if "include" in rule else rule
        yield from rules(rule["patterns"]) if "patterns" in rule else [rule]


def highlight(line):
    """Scopes by start and end, as TextMate gives them: the earliest match, then the first rule."""
    at = 0
    while found := [
        (match.start(), order, match, rule)
        for order, rule in enumerate(rules(GRAMMAR["patterns"]))
        if (match := re.compile(rule["match"]).search(line, at))
    ]:
        *_, match, rule = min(found)
        for group, scope in rule.get("captures", {"0": rule}).items():
            yield match.span(int(group)), scope["name"].partition(".")[0]
        at = match.end()


def test_highlighting_agrees_with_the_parser():
    paths = [*(ROOT / "examples").glob("*.qkan"), *(ROOT / "stdlib").glob("*.qkan")]
    texts = [path.read_text(encoding="utf-8") for path in paths]
    texts.append('model { inputs model, "a # b" in [1e-3, 2]; outputs layer } # edge\ndata = 1')
    scopes = {"STRING": "string", "NUMBER": "constant", "comment": "comment"}
    scopes |= dict.fromkeys([*HOMES, "sample", "->"], "keyword")
    for text in texts:
        tokens = scan(text, "", Problems())
        significant(tokens, Problems())  # this tells keywords from names
        lines = [dict(highlight(line)) for line in text.split("\n")]
        for token in tokens:
            start = token.place.column - 1
            scope = lines[token.place.line - 1].get((start, start + token.place.length))
            if token.kind == "NAME":
                assert scope not in (None, "keyword"), token
            elif token.kind in scopes:
                assert scope == scopes[token.kind], token
