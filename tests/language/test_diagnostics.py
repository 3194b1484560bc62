"""One small bad file for each diagnostic. bad.expected holds everything that they print.

After a deliberate change, run `python -m tests.language.test_diagnostics` and read the difference.
"""

import re
from contextlib import chdir
from pathlib import Path

import pytest

from qkanc.base.errors import InputError
from qkanc.language import check_file
from tests.language.support import BUILTINS

FOLDER = Path(__file__).with_name("bad")
EXPECTED = Path(__file__).with_name("bad.expected")
NAMES = sorted(path.name for path in FOLDER.glob("*.qkan"))


def output(name):
    with chdir(FOLDER):
        try:
            warnings = check_file(name, builtins=BUILTINS).warnings
        except InputError as error:
            return f"{error}\n"
    return "".join(f"warning: {warning}\n" for warning in warnings)


@pytest.fixture(scope="module")
def expected():
    parts = re.split(r"^== (.*)\n", EXPECTED.read_text(encoding="utf-8"), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


@pytest.mark.parametrize("name", NAMES)
def test_the_whole_output(name, expected):
    assert output(name) == expected[name]


def test_every_output_is_located_and_names_no_grammar_token(expected):
    assert sorted(expected) == NAMES
    for text in expected.values():
        assert re.match(r"(warning: )?\S+\.qkan:\d+:\d+: ", text)
        assert not re.search(r"\b(NAME|NUMBER|STRING|END|BROKEN|[LR](PAR|BRACE|SQB))\b|__", text)


if __name__ == "__main__":
    EXPECTED.write_text("".join(f"== {name}\n{output(name)}" for name in NAMES), encoding="utf-8")
