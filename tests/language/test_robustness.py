"""Whatever the text, the answer is a Spec or a located error."""

import os
import random
import subprocess
import sys
from contextlib import suppress

import pytest

from qkanc.api.vocabulary import BUILTINS
from qkanc.base.errors import InputError
from qkanc.language import check_text, limits
from qkanc.language.problems import Problems
from qkanc.language.sample import Sample
from qkanc.language.tokens import scan
from tests.language import support
from tests.language.programs import Writer, program
from tests.language.support import MODEL, ROOT, errors

EXAMPLES = sorted((ROOT / "examples").rglob("*.qkan"))


def survives(text, builtins=BUILTINS, folder=ROOT):
    try:
        return check_text(text, builtins=builtins, folder=folder, allow_library=True)
    except InputError as error:
        shown = error.diagnostics[: limits.ERRORS]
        assert all(each.place.line and each.place.column for each in shown[:1]), text
        assert all(each.place for each in shown), text
        str(error).encode()
    except Exception as error:
        raise AssertionError(text) from error
    return None


def pieces(path):
    tokens = scan(path.read_text(encoding="utf-8"), path.name, Problems())
    return [token.text or "\n" for token in tokens if token.kind != "comment"]


@pytest.mark.parametrize("path", [*EXAMPLES, ROOT / "stdlib/encodings.qkan"], ids=lambda p: p.name)
def test_deleting_doubling_or_swapping_a_token(path):
    words = pieces(path)
    assert survives(" ".join(words), folder=path.parent)
    for index, word in list(enumerate(words))[:: len(words) // 50 + 1]:
        before, after = words[:index], words[index + 1 :]
        for changed in (after, [word, word, *after], [*after[:1], word, *after[1:]]):
            survives(" ".join(before + changed), folder=path.parent)


def test_random_damage():
    chance = random.Random(0)
    sources = [pieces(path) for path in EXAMPLES]
    spare = [*"{}[]();,\n\"'“→\0\\\u200b\ud800", "sample", *(w for words in sources for w in words)]
    for _ in range(600):
        words = list(chance.choice(sources))
        for _ in range(chance.randint(1, 8)):
            at = chance.randrange(len(words))
            choices = spare[:17] if chance.random() < 0.5 else spare
            words[at : at + chance.randint(0, 2)] = chance.choices(choices, k=chance.randint(0, 2))
        survives(chance.choice([" ", " ", ""]).join(words))


def test_random_programs():
    for seed in range(300):
        survives(program(seed), support.BUILTINS)


def test_random_expressions_in_samples():
    drawn = 0
    for seed in range(1000):
        expression = Writer(seed).expression()
        spec = survives(
            f"data {{ train = sample(3) {{ x ~ normal(); y = {expression} }} }}\n{MODEL}"
        )
        if spec and isinstance(train := spec.data.sets["train"], Sample):
            with suppress(InputError):
                assert len(train.generate(0)["y"]) == 3
                drawn += 1
    assert drawn > 200


def chain(step, count, first="1"):
    lines = [f"def f{n + 1}(x) = {step.format(f=f'f{n}')}" for n in range(count)]
    return "\n".join([f"def f0(x) = {first}", *lines, f"param p = f{count}(1)"])


EXCESSES = {
    "power": ("param p = 9^9^9", "limit of 1.8e308"),
    "squares": (chain("{f}(x * x + 2)", 30, "x"), "limit of 1.8e308"),
    "digits": ("param p = " + "9" * 100_000, "limit of 1.8e308"),
    "recursion": ("def f(x) = f(x) + f(x)\nparam p = f(1)", "no recursion"),
    "brackets": ("param p = " + "(" * 10_000 + "1" + ")" * 10_000, "limit of 50"),
    "braces": ("model {" * 10_000, "limit of 50"),
    "signs": ("param p = " + "-" * 10_000 + "pi", "limit of 100"),
    "powers": ("param p = " + "1^" * 10_000 + "1", "limit of 100"),
    "deep calls": (chain("{f}(x)", 2000), "limit of 100"),
    "many calls": (chain("{f}(x) + {f}(x)", 25), "limit of 200,000"),
    "many errors": (chain("{f}(x) + {f}(x)", 25, "sqrt(nothing)"), "more errors"),
    "doubled lists": (chain("{f}([x, x])", 40, "x"), "limit of 200,000"),
    "doubled terms": (chain("{f}(x + x)", 40, "x").replace("(1)", "(ridge)"), "limit of 200,000"),
    "tokens": ("param p = [" + "1," * 200_000 + "]", "limit of 100,000"),
    "text": ("#" * 1_000_001, "limit of 1,000,000"),
    "nonsense": ("$ " * 10_000, "more errors"),
    "cells": (
        "data { train = sample(1e8) { " + "".join(f"c{n} = 1;" for n in range(9)) + "} }",
        "limit is 500,000,000",
    ),
    "grids": (
        "data { train = sample { x ~ grid(0, 1, 1e5); y ~ grid(0, 1, 1e5) } }",
        "limit of 100,000,000",
    ),
}


@pytest.mark.parametrize("name", EXCESSES)
def test_an_excess_is_refused_by_its_limit(name):
    text, limit = EXCESSES[name]
    assert limit in "".join(map(str, errors(f"{text}\n{MODEL}")))


def test_import_cycles_and_long_chains(tmp_path):
    for n in range(150):
        (tmp_path / f"{n}.qkan").write_text(f'import "{n + 1}.qkan"')
    (tmp_path / "150.qkan").write_text('import "./149.qkan"')
    (cycle,) = errors(f'import "148.qkan"\n{MODEL}', folder=tmp_path)
    assert cycle.message.endswith("149.qkan -> 150.qkan -> 149.qkan")
    assert "limit of 100 files" in errors(f'import "0.qkan"\n{MODEL}', folder=tmp_path)[0].message


def test_a_huge_file_is_refused_under_a_memory_cap_without_numpy(tmp_path):
    pytest.importorskip("resource")
    path = tmp_path / "huge.qkan"
    path.touch()
    os.truncate(path, 2_000_000_000)
    script = (
        "import resource, sys; resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))\n"
        "from qkanc.language import check_file\n"
        "check_file(sys.argv[1]); assert 'numpy' not in sys.modules\n"
        "try: check_file(sys.argv[2])\n"
        "except ValueError as error: print(error)"
    )
    command = [sys.executable, "-c", script, ROOT / "examples/reg1.qkan", path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "larger than the limit of 1,000,000 bytes" in done.stdout
