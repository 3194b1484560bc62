"""Good files give the Spec that they describe."""

import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest

from qkanc.base.errors import InputError
from qkanc.language import Expression, Scope, check_file, evaluate_builtin, evaluate_data
from qkanc.language.modules import libraries, library_source
from tests.language.support import BUILTINS, MODEL, ROOT, Flip, Mlp, Neal, Stepwise, check, errors

RENTALS = """\
param degree = 3
param bits = 5
data {
    train = table("hours.csv")
    test = holdout(0.2, pick = last)
    weight = bits
}
model rentals {
    inputs *, hr in [0, 24]: periodic, season in [1, 2, 3, 4]: class
    ignore instant, "the day"
    outputs cnt
    layer * -> 2 {
        curve = bezier(degree)
        encoding = binary(bits)
        edge hum, windspeed -> * { shape = decreasing }
        edge temp -> 1 { curve = bspline(intervals = 5); encoding = binary(6) }
    }
    layer * -> 1 { curve = bezier(2) }
}
minimize mse(train) + 1e-4 * roughness
solve { solver = neal(reads = 100); seed = 1; strategy = stepwise(start = random) }
"""


def value(text, **options):
    return check(f"param p = {text}\n{MODEL}", **options).params["p"]


def test_a_full_file():
    spec = check(RENTALS, folder=Path("/data"))
    model, first = spec.model, spec.model.layers[0]
    assert spec.params == {"degree": 3, "bits": 5}
    assert spec.data.sets["train"].path == Path("/data/hours.csv")
    assert (spec.data.sets["test"].fraction, spec.data.sets["test"].pick) == (0.2, "last")
    assert spec.data.weight.value == "bits"
    assert [(c.name, c.kind, c.values) for c in model.inputs] == [
        ("hr", "periodic", (0, 24)),
        ("season", "class", (1, 2, 3, 4)),
    ]
    assert (model.name, model.others_at) == ("rentals", 0)
    assert [name.value for name in model.ignored] == ["instant", "the day"]
    assert [(a.width_in.value, a.width_out.value) for a in model.layers] == [(None, 2), (2, 1)]
    assert (first.options.curve.value.degree, first.options.encoding.value.bits) == (3, 5)
    assert (first.options.curve.place.line, first.options.curve.place.column) == (13, 17)
    wide, narrow = first.rules
    assert [end.value for end in wide.sources] == ["hum", "windspeed"]
    assert (wide.targets, wide.options.shape.value) == (None, "decreasing")
    assert (narrow.targets[0].value, narrow.options.curve.value.intervals) == (1, 5)
    assert (spec.solve.solver.value, spec.solve.seed.value) == (Neal(100), 1)
    assert spec.solve.strategy.value == Stepwise("random")
    assert pickle.loads(pickle.dumps(spec)) == spec  # a sweep sends it to other processes


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("", [("mse", 1, "train"), ("roughness", None, None)]),
        ("minimize mse", [("mse", 1, "train")]),
        ("minimize mse(train) + edges * auto", [("mse", 1, "train"), ("edges", None, None)]),
        (
            "minimize (logloss(train) +\n 3 * mse(validation)) / 4",
            [("logloss", 0.25, "train"), ("mse", 0.75, "validation")],
        ),
        (
            "def extra(w) = w * ridge\nminimize mse + extra(2) + extra(1)",
            [("mse", 1, "train"), ("ridge", 3, None)],
        ),
    ],
)
def test_objectives(text, terms):
    assert [(t.kind, t.weight, t.set) for t in check(MODEL + text).objective] == terms


@pytest.mark.parametrize(
    ("text", "expected"),
    [("20 * largest", (20, True)), ("largest", (1, True)), ("2.5", (2.5, False)), ("auto", None)],
)
def test_penalties(text, expected):
    penalty = check(f"{MODEL}solve {{ penalty = {text} }}").solve.penalty
    assert (penalty and (penalty.value, penalty.times_largest)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2 * 3 - 4 / 8", 6.5),
        ("10 - 3 - 2", 5),
        ("-2^2", -4),
        ("2^3^2", 512),
        ("2^-1", 0.5),
        ("1_000 * 1e-3 + .5", 1.5),
        ("18446744073709551615 - 2", 2**64 - 3),
        ("(1 < 2) + (2 <= 1)", 1),
        ("sqrt(2) * 0.5j", math.sqrt(2) * 0.5j),
        ("max(mod(-1, 3), floor(pi)) + log(e)", 4),
        ("[1, ['a\\b', \"\\u00e9\"], auto, true,\n last,]", (1, ("a\\b", "é"), None, True, "last")),
        ("neal(3)", Neal(3)),
    ],
)
def test_expressions(text, expected):
    assert value(text) == expected


def test_keywords_can_name_columns():
    model = check(
        "model { inputs model, class: class, in in [0, 1], layer, sample, größe, data\n"
        "outputs outputs; layer * -> 1 { edge model, layer -> 1 { scale = log } } }"
    ).model
    assert " ".join(c.name for c in model.inputs) == "model class in layer sample größe data"
    assert model.outputs[0].name == "outputs"


def test_an_edge_may_end_at_an_output_or_a_param():
    text = "param k = 2\nmodel { outputs a, b; layer * -> 2 { edge 1 -> a, k { scale = log } } }"
    assert [end.value for end in check(text).model.layers[0].rules[0].targets] == ["a", 2]


def test_a_star_ends_a_statement_but_a_product_goes_on():
    text = "model\n{\n inputs a,\n *\n outputs y\n layer * -> 2 *\n 3\n layer * -> *\n}\n"
    model = check("\ufeff" + text.replace("\n", "\r\n")).model
    assert (model.others_at, model.layers[1].width_in.value) == (1, 6)


def test_levels_may_be_bare_words():
    model = check('model { outputs y in [c, d, e, "f g"]: class; layer * -> 4 }').model
    assert model.outputs[0].values == ("c", "d", "e", "f g")


def test_words_go_by_the_expected_type_and_pass_through_definitions():
    spec = check(
        "param last = 0.3; param how = every; param log = 2\n"
        "def part(pick, share = last) = holdout(share, pick)\n"
        "data { validation = part(how); test = part(last) }\n"
        "model { outputs y; layer * -> 1 { scale = log; curve = bezier(log * log(e)) } }"
    )
    assert [(s.fraction, s.pick) for s in spec.data.sets.values()] == [
        (0.3, "every"),
        (0.3, "last"),
    ]
    options = spec.model.layers[0].options
    assert (options.scale.value, options.curve.value.degree) == ("log", 2)


def test_a_def_may_wrap_the_builtin_of_its_name():
    spec = check(f"def neal(reads = 7) = neal(2 * reads)\n{MODEL}solve {{ solver = neal }}")
    assert spec.solve.solver.value == Neal(14)


def test_a_search():
    text = """param x = 2
    model policy { layer * -> 3; layer 3 -> * }
    search {
        target = state([1, 0, 0, -0.5j]); gates = [cx, x]; coupling = [[0, 1], [1, x]]
        noise = flip(0.1) + flip(0.2); network = policy
    }"""
    spec = check(text)
    search = spec.search.value
    assert (spec.model, spec.objective) == (None, ())
    assert search.target.value.amplitudes == (1, 0, 0, -0.5j)
    assert (search.gates, search.coupling) == (("cx", "x"), ((0, 1), (1, 2)))
    assert (search.noise, search.network.name) == ((Flip(0.1), Flip(0.2)), "policy")
    other = 'search { target = state("a.npy"); noise = flip(1); network = mlp(3, 4, bias = false) }'
    search = check(other, folder=Path("here")).search.value
    assert search.target.value.amplitudes == Path("here/a.npy")
    assert (search.noise, search.network) == ((Flip(1),), Mlp((3, 4), False))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (np.int64(4), 4),
        (np.array([0.5, -1e-9]), (0.5, -1e-9)),
        (1 - 2j, 1 - 2j),
        (None, None),
        (False, False),
        ('a "b"\\', 'a "b"\\'),
        (Mlp((3, 4), False), Mlp((3, 4), False)),
        (Stepwise("random"), Stepwise("random")),
        (Expression("2 * 3"), 6),
    ],
)
def test_params_take_python_values(given, expected):
    assert value("0", params={"p": given}) == expected


def test_params_reach_what_depends_on_them():
    text = f"param n = 1; param m = n + 1; param s = auto\n{MODEL}solve {{ solver = s; seed = m }}"
    solve = check(text, params={"n": 5, "s": "neal"}).solve
    assert (solve.seed.value, solve.solver.value) == (6, Neal())
    assert value('"a.csv"', params={"p": Expression("b/c d.csv")}) == "b/c d.csv"


def test_wrong_params():
    (unknown,) = errors(RENTALS, params={"degre": 4})
    assert unknown.hint == "did you mean `degree`?"
    (wrong,) = errors(RENTALS, params={"bits": Expression("1 - 1")})
    assert str(wrong.place) == "<param bits>:1:1"
    for bad in (float("nan"), 10**400, object(), Expression(""), Expression("1; 2")):
        assert errors(RENTALS, params={"bits": bad})[0].place.file == "<param bits>"


def test_an_edited_import_is_read_again(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/a.qkan").write_text('import "b.qkan"\ndef rows = table("rows.csv", skip = n)')
    text = f'import "lib/a.qkan"\ndata {{ train = rows }}\n{MODEL}'
    for n in (1, 2, 1):
        (tmp_path / "lib/b.qkan").write_text(f"param n = {n}")
        train = check(text, folder=tmp_path).data.sets["train"]
        assert (train.path, train.skip) == (tmp_path / "lib/rows.csv", n)
    assert check(text, folder=tmp_path, params={"n": 9}).data.sets["train"].skip == 9
    (tmp_path / "lib/b.qkan").unlink()
    assert "there is no file" in errors(text, folder=tmp_path)[0].message


def test_a_saved_scope_needs_no_files(tmp_path):
    (tmp_path / "m.qkan").write_text(f'import "mine.qkan"\nparam n = 1\n{MODEL}')
    (tmp_path / "mine.qkan").write_text(
        "import std.datasets\nparam n = 1\ndef few(k) = rings(k * n, seed = 2)"
    )
    scope = check_file(tmp_path / "m.qkan", params={"n": 5}, builtins=BUILTINS).scope
    before, saved = evaluate_data(scope, "few(2)"), json.dumps(scope.to_json())
    for path in tmp_path.iterdir():
        path.unlink()
    restored = Scope.from_json(json.loads(saved), BUILTINS)
    assert str(tmp_path) not in saved
    assert evaluate_data(restored, "few(2)") == before
    assert before.rows == 10
    assert evaluate_builtin(restored, "neal(reads = n)", "solver") == Neal(5)


def test_a_saved_scope_never_reads_the_disk(tmp_path):
    (tmp_path / "a.qkan").write_text("def n = 1")
    sources = {"m.qkan": f'import "{tmp_path}/a.qkan"'}
    scope = Scope.from_json({"file": "m.qkan", "sources": sources, "params": {}}, BUILTINS)
    with pytest.raises(InputError, match="there is no file"):
        evaluate_builtin(scope, "neal(n)", "solver")


@pytest.mark.parametrize("data", [None, {}, {"file": "a", "sources": {"a": 1}, "params": {}}])
def test_a_damaged_scope(data):
    with pytest.raises(InputError, match="damaged"):
        Scope.from_json(data)


def test_text_outside_a_file():
    scope = Scope.empty(BUILTINS)
    assert evaluate_builtin(scope, "neal", "solver") == Neal()
    assert evaluate_data(scope, "table('a.csv')").path == Path("a.csv")
    with pytest.raises(InputError, match=r"<solver>:1:6: `neal` has no option `red`"):
        evaluate_builtin(scope, "neal(red = 1)", "solver")
    with pytest.raises(InputError, match="`stepwise` is a strategy"):
        evaluate_builtin(scope, "stepwise", "solver")


def test_files_that_cannot_be_read(tmp_path):
    (tmp_path / "latin.qkan").write_bytes(b"# fine\n# caf\xe9\n")
    with pytest.raises(InputError, match=r"latin.qkan:2: this file is not UTF-8"):
        check_file(tmp_path / "latin.qkan")
    for path in (tmp_path, tmp_path / "absent.qkan"):
        with pytest.raises(InputError, match="cannot read this file"):
            check_file(path)


@pytest.mark.parametrize("library", libraries())
def test_the_standard_library_checks(library):
    from qkanc.api.vocabulary import BUILTINS
    from qkanc.language import check_text

    spec = check_text(library_source(library), builtins=BUILTINS, allow_library=True)
    assert (spec.model, spec.search) == (None, None)


@pytest.mark.parametrize(
    ("call", "levels", "span"),
    [
        ("switch", 2, (0, 1)),
        ("positive(3)", 8, (0, 1.75)),
        ("plus_minus(3)", 15, (-1.75, 1.75)),
        ("whole(4)", 16, (0, 15)),
        ("symmetric(4, 2)", 16, (-2, 2)),
        ("ternary", 3, (-1, 1)),
    ],
)
def test_the_standard_encodings(call, levels, span):
    encoding = evaluate_builtin(check("import std.encodings\n" + MODEL).scope, call, "encoding")
    assert (encoding.level_count, encoding.span) == (levels, span)


@pytest.mark.parametrize(
    ("task", "bits"),
    [("circle", 36), ("moon", 80), ("reg1", 14), ("sph", 12), ("reg3a", 20), ("reg3b", 23)],
)
def test_the_papers_tasks_have_its_bits(task, bits):
    spec = check_file(ROOT / "examples" / f"{task}.qkan")
    curves = [
        (rule.options.curve or layer.options.curve, rule.options.encoding)
        for layer in spec.model.layers
        for rule in layer.rules or [layer] * layer.width_in.value
    ]
    assert sum(c.value.size * len(e.value.weights) for c, e in curves) == bits
    assert not spec.warnings
