"""Completion and hover. `‸` marks the cursor."""

from pathlib import Path

import pytest

from qkanc.api.vocabulary import BUILTINS
from qkanc.editor.document import Document
from qkanc.editor.study import study
from tests.language.programs import program
from tests.language.support import ROOT


def at_cursor(text, path=Path("model.qkan")):
    before, after = text.split("‸")
    document = Document(before + after, path, BUILTINS, columns=["age", "fly ash"])
    return document, (before.count("\n"), len(before.rpartition("\n")[2]))


def labels(text):
    document, cursor = at_cursor(text)
    return {each.label for each in document.complete(*cursor)}


def hover(text):
    document, cursor = at_cursor(text)
    return document.hover(*cursor)


@pytest.mark.parametrize(
    ("text", "offered", "withheld"),
    [
        ("mo‸", "model data minimize", "layer bezier"),
        ("model {\n outputs y\n ‸", "layer inputs", "model curve"),
        ("model { layer 2 -> 1 { ‸ } }", "curve edge", "layer"),
        ("model { layer 2 -> 1 { edge x -> 1 { ‸", "curve shape", "edge"),
        ("def c = 1\nmodel { layer 2 -> 1 { curve = b‸", "bezier bspline c", "binary neal"),
        ("model { layer 2 -> 1 { curve = bezier(2); scale = ‸", "log quantile", "bezier"),
        ("model { layer 2 -> 1 { curve = bspline(5,\n ‸", "degree base", "bits"),
        ("model { layer 2 -> 1 { curve = bspline(base = ‸", "silu none", "degree"),
        ("data { test = holdout(0.2, ‸", "pick last every", "table"),
        ("import std.datasets\ndata { train = ‸", "table sample rings", "bezier"),
        ("import std.datasets\ndata { train = rings(‸", "rows seed", "table"),
        ("import std.‸", "datasets encodings", "model"),
        ("def f(n) = sample(n) { a ~ ‸", "normal grid", "sin"),
        ("def f(n) = sample(n) { a ~ normal(); b = ‸", "a n sin pi", "bezier"),
        ("def f(n) = 1\nparam p = ‸", "f bezier", "n"),
        ("model { inputs age, ‸", 'age "fly_ash"', "layer"),
        ("model { outputs y: ‸", "class periodic", "age"),
        ("minimize mse(train) +\n ‸", "ridge auto", "model"),
        ("minimize mse(‸", "train validation", "test"),
        ("solve { solver = ‸", "neal lattice", "direct"),
        ("search { gates = [cx, ‸", "h t", "ghz"),
        ("model q { layer * -> * }\nsearch { agent = ddqn(‸", "q mlp episodes", "ghz"),
    ],
)
def test_completion(text, offered, withheld):
    found = {label.replace(" ", "_") for label in labels(text)}
    assert set(offered.split()) <= found
    assert not set(withheld.split()) & found


@pytest.mark.parametrize("text", ["# mo‸", 'data { train = table("a‸', "param ‸"])
def test_nothing_is_offered_where_the_words_are_the_users(text):
    assert not labels(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "model { layer 2 -> 1 { encoding = rad‸ix2(0, 1) } }",
            "radix2(low, high, signed = false)",
        ),
        ("model { layer 2 -> 1 { encoding = binary(bi‸ts = 3) } }", "a whole number (1 to 32)"),
        ("# How bendy.\nparam bits = 3\nparam e = binary(bits = bi‸ts)", "bits = 3\n```\n\nHow"),
        ("# How bendy.\nparam de‸gree = 3", "How bendy."),
        ("import std.datasets\ndata { train = ‸rings(9) }", "Two rings"),
        ("minim‸ize mse(train)", "weighted sum"),
        ("solve { solver = ne‸al }", "`reads`"),
    ],
)
def test_hover(text, expected):
    assert expected in hover(text)


def test_no_hover_on_comments_or_columns():
    assert hover("# bez‸ier(3)") is None
    assert hover("model { outputs lo‸g; layer * -> 1 }") is None


def test_a_layers_cost_without_rows():
    layer = "lay‸er {} -> 3 {{ curve = bezier(3); encoding = binary(5) }}; layer 3 -> 1"
    assert "**120 qubits** in 6 curves" in hover(f"model {{ outputs y; {layer.format(2)} }}")
    unknown = hover(f"model {{ outputs y; {layer.format('*')} }}")
    assert "depends on the rows" in unknown
    assert "4 points × 5 bits = 20 qubits each" in unknown


def test_a_layers_cost_with_rows():
    text = (ROOT / "examples/moon.qkan").read_text().replace("layer", "‸layer")
    document, cursor = at_cursor(text.replace("100_000", "200"))
    document.study = study(document.spec)
    assert document.study.columns == ("label", "x", "y")
    assert document.hover(*cursor).startswith("**80 qubits** of the model's 80")


def test_rows_that_are_many_or_not_named_are_not_read():
    for data in ("", "data { train = sample(1e8) { x = 1; y = 2 } }"):
        document, _ = at_cursor(f"‸{data}\nmodel {{ outputs y; layer * -> 1 }}")
        found = study(document.spec)
        assert (found.wiring, found.errors) == (None, ())


def test_any_place_in_any_half_written_file_has_an_answer():
    answers = 0
    for seed in range(60):
        text = program(seed)[:400]
        for cut in range(seed % 7, len(text), 41):
            document, cursor = at_cursor(f"{text[:cut]}‸{text[cut + seed % 3 :]}")
            answers += bool(document.complete(*cursor)) + bool(document.hover(*cursor))
    assert answers > 200


def test_a_budget_is_offered_and_explained():
    assert "budget" in labels("model { outputs y; ‸ }")
    assert {"bits", "chip"} <= labels("model { outputs y; budget = ‸ }")
    assert {"zephyr", "pegasus"} <= labels("model { outputs y; budget = chip(‸) }")
    assert "At most this many bits" in hover("model { outputs y; budget = bi‸ts(64) }")
