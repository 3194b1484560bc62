"""A budget: what it chooses, what it keeps, and that the choice lasts through a model's life."""

from itertools import product

import numpy as np
import pytest

import qkanc
from qkanc.curves import Bezier, BSpline
from qkanc.encodings import Binary, Unary
from qkanc.fitting.sketch import UNCOMPENSATED, rounding_share
from tests.support.command import Command
from tests.support.oracle import outputs_of
from tests.support.tables import write_csv

pytestmark = pytest.mark.filterwarnings("ignore::qkanc.RowsWarning", "ignore:rounding has cost")
ONE = "layer * -> *"


def table(seed=0, count=300):
    """`wave` needs many points, `line` two, and `noise` none."""
    random = np.random.default_rng(seed)
    rows = dict(zip(("wave", "line", "noise"), random.random((3, count)), strict=True))
    clean = np.sin(9 * rows["wave"]) + 2 * rows["line"]
    return rows | {"y": clean + 0.05 * random.normal(size=count)}


def with_kinds(rows, kinds="abc"):
    places = np.arange(len(rows["y"])) % len(kinds)
    return rows | {"kind": np.array(list(kinds), object)[places], "y": rows["y"] + places**1.5}


def compiled(body, rows=None, rest="", outputs="y"):
    return qkanc.compile(
        source=f"model {{ outputs {outputs}; {body} }}\n{rest}", train=rows or table()
    )


def by_source(model):
    return {model.fitted.network.ends(edge)[0]: edge for edge, _ in model.fitted.curves}


def bits_in(model):
    """Counted from the levels that the points can take."""
    return int(np.log2(model.fitted.lattice.top + 1).sum())


def rmse(model, rows):
    return model.score(rows)["rmse"]


@pytest.fixture(scope="module")
def model():
    return compiled(f"budget = bits(36); {ONE}").solve()


def test_bits_go_where_they_gain_most(model):
    edges = by_source(model)
    assert "noise" not in edges
    assert (edges["line"].curve, edges["line"].encoding) == (Bezier(1), Binary(1))
    assert 24 <= edges["wave"].bit_count <= 34
    for size, bits in (3, 4), (4, 3), (6, 2), (12, 1):
        layer = f"{ONE} {{ curve = bspline({size - 2}, degree = 2); encoding = binary({bits}) }}"
        assert rmse(model, table(1)) < 0.8 * rmse(compiled(layer).solve(), table(1))


@pytest.mark.parametrize("bits", [2, 5, 11, 36])
def test_the_exact_bqm_has_no_more_variables_than_the_budget(bits):
    problem = compiled(f"budget = bits({bits}); {ONE}")
    assert 2 <= problem.bqm.num_variables == bits_in(problem.solve()) <= bits


@pytest.mark.parametrize(("points", "levels"), [(3, 2), (3, 4), (4, 2), (5, 4)])
def test_the_predicted_rounding_is_near_that_of_the_best_pattern(points, levels):
    def directions(vectors):
        centred = vectors - vectors.mean(axis=1, keepdims=True)
        centred = centred[centred.any(axis=1)]
        return centred / np.linalg.norm(centred, axis=1, keepdims=True)

    patterns = directions(np.array(list(product(range(levels), repeat=points)), float))
    curves = directions(np.random.default_rng(0).normal(size=(500, points)))
    lost = np.mean(1 - np.square(curves @ patterns.T).max(axis=1))
    assert 0.5 < rounding_share(points, levels) / UNCOMPENSATED / lost < 2


def test_what_the_file_declares_is_kept_and_counted():
    rules = (
        "edge noise -> * { curve = bezier(2); encoding = unary(3) }; "
        "edge wave -> * { curve = bspline(4); scale = quantile }; "
        "edge line -> * { encoding = binary(3); shape = increasing }"
    )
    model = compiled(f"budget = bits(40); {ONE} {{ {rules} }}").solve()
    edges, network = by_source(model), model.fitted.network
    assert (edges["noise"].curve, edges["noise"].encoding) == (Bezier(2), Unary(3))
    assert edges["wave"].curve == BSpline(4)
    assert network.channels[edges["wave"].source].scaling.kind == "quantile"
    assert (edges["line"].encoding, edges["line"].shape) == (Binary(3), "increasing")
    assert model.problem().bqm.num_variables <= 40


def test_the_scale_is_chosen_too():
    x = np.random.default_rng(0).uniform(1, 50, 200)
    model = compiled("budget = bits(2)", {"x": x, "y": np.log(x) - 2}).solve()
    assert model.predict({"x": x}) == pytest.approx(np.log(x) - 2, abs=1e-4)


@pytest.mark.parametrize(
    ("body", "rest", "words"),
    [
        ("budget = bits(1)", "", "the smallest model takes at least 2 bits"),
        ("budget = bits(3); layer * -> 2; layer 2 -> 1", "", "at least 4 bits"),
        (f"budget = bits(35); {ONE} {{ curve = bezier(2); encoding = binary(4) }}", "", "36 bits"),
        (f"budget = chip(zephyr); {ONE} {{ curve = bspline(40) }}", "", "129 variables"),
        ("budget = chip(zephyr); layer * -> 2; layer 2 -> 1 { curve = bspline }", "", "one BQM"),
        ("budget = 64", "", "budget"),
        ("budget = bits(0)", "", "at least 1|from 1|between 1"),
        ("budget = chip(chimera)", "", "zephyr"),
        ("budget = bits(8); budget = bits(9)", "", "twice|already"),
        ("", "budget = bits(8)", "cannot be set"),
    ],
)
def test_a_budget_that_cannot_be_met_is_refused(body, rest, words):
    with pytest.raises(qkanc.InputError, match=words):
        compiled(body, rest=rest)


def test_hidden_nodes_are_chosen_where_inputs_act_together(tmp_path):
    def product_of(seed):
        rows = table(seed)
        return rows | {"y": np.sin(3 * (rows["wave"] + rows["line"])) + 0.02 * rows["noise"]}

    model = compiled("budget = bits(40)", product_of(0)).solve()
    plain = compiled(f"budget = bits(40); {ONE}", product_of(0)).solve()
    assert model.choice.nodes and bits_in(model) <= 40
    assert rmse(model, product_of(1)) < 0.3 * rmse(plain, product_of(1))
    model.save(tmp_path / "deep.qkm")
    expected = outputs_of(model.fitted, product_of(0))[:, 0]
    assert qkanc.load(tmp_path / "deep.qkm").predict(product_of(0)) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_the_choice_of_layers_does_no_harm_on_a_short_noisy_sum(seed):
    rows, clean = (e | {"y": e["wave"] + 2 * e["line"]} for e in (table(seed, 80), table(9)))
    rows["y"] += 0.5 * np.random.default_rng(10 + seed).normal(size=80)
    chosen, plain = (compiled(f"budget = bits(40); {each}", rows).solve() for each in ("", ONE))
    assert len(chosen.choice.errors) == 2
    assert rmse(chosen, clean) < 1.1 * rmse(plain, clean)


def test_a_layer_too_wide_for_its_budget_keeps_the_nodes_that_it_can_feed():
    train, test = (rows | {"y": rows["y"] + 1000} for rows in (table(0), table(1)))
    model = compiled("budget = bits(64); layer * -> 40; layer 40 -> 1", train).solve()
    assert bits_in(model) <= 64
    assert rmse(model, test) < 0.15


def test_classes_empty_cells_weights_and_several_outputs():
    rows = with_kinds(table())
    rows["line"][::7] = np.nan
    rows["y"][::7] += 3
    rows |= {"other": -rows["noise"], "w": np.arange(300) % 3 + 1.0}
    model = compiled(f"budget = bits(60); {ONE}", rows, "data { weight = w }", "y, other").solve()
    ends = {model.fitted.network.ends(edge) for edge, _ in model.fitted.curves}
    assert {("kind", "y"), ("empty(line)", "y"), ("noise", "other")} <= ends
    assert ("wave", "other") not in ends
    assert bits_in(model) <= 60


@pytest.mark.parametrize("cuts", [[1.0], [0.5, 1.5]])
def test_logloss(cuts):
    train, test = (rows | {"y": np.digitize(rows["y"], cuts)} for rows in (table(0), table(1)))
    model = compiled(f"budget = bits(60); {ONE}", train, outputs="y: class").solve()
    assert bits_in(model) <= 60
    assert model.score(test)["accuracy"] > 0.87


def test_an_ample_budget_leaves_a_large_default_network_as_it_is():
    rows = {f"x{k}": column for k, column in enumerate(np.random.default_rng(0).random((170, 60)))}
    rows["y"] = rows["x0"] + rows["x1"]
    free, held = (compiled(f"{own}{ONE}", rows).task for own in ("", "budget = bits(99999); "))
    assert [e.bit_count for e in free.network.wiring.edges] == [
        e.bit_count for e in held.network.wiring.edges
    ]


def test_the_choice_lasts_through_saving_updating_and_merging(model, tmp_path):
    model.save(tmp_path / "model.qkm")
    loaded = qkanc.load(tmp_path / "model.qkm")
    sites = [loaded.update(add=table(seed), decay=0) for seed in (1, 2)]
    for later in loaded, loaded.update(add=table(1)), qkanc.merge(*sites):
        assert later.fitted.network.wiring.edges == model.fitted.network.wiring.edges
        assert later.problem().bqm.num_variables == bits_in(model)
        assert rmse(later, table(3)) < 1.3 * rmse(model, table(3))


def test_new_categories_take_their_bits_from_other_curves_or_are_refused():
    first = with_kinds(table())
    model = compiled(f"budget = bits(40); {ONE}", first).solve()
    grown = model.update(add=with_kinds(table(1), "abcdef"))
    assert by_source(grown)["kind"].curve.size == 6
    assert bits_in(grown) <= 40
    tight = compiled(f"budget = bits(5); {ONE}", first).solve()
    with pytest.raises(qkanc.InputError, match=r"`bits\(5\)` allows 5"):
        tight.update(add=with_kinds(table(1), "abcdef"))


def test_a_chip_gets_an_exact_bqm_of_few_bits_a_point():
    for layers in "", "layer * -> 2; layer 2 -> 1":
        problem = compiled(f"budget = chip(pegasus); {layers}")
        assert problem.bqm.num_variables <= problem.task.recipe.budget.limit
        assert problem.solve().fitted.lattice.top.max() <= 7


def test_the_commands_print_the_choice(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    write_csv(tmp_path / "rows.csv", table())
    (tmp_path / "model.qkan").write_text(
        f'param n = 36\ndata {{ train = table("rows.csv") }}\n'
        f"model {{ outputs y; budget = bits(n); {ONE} }}\n"
    )
    command = Command(capfd)
    for name in "check", "compile", "run":
        assert "switched off" in command(name, "model.qkan")
        assert "bits went to 2 of the 3 curves" in command.out
        budget = command.json(name, "model.qkan")["budget"]
        assert budget["bits"] == sum(each["bits"] for each in budget["curves"]) <= 36
        assert [each["from"] for each in budget["curves"]] == ["wave", "line"]
    assert "2 curves" in command("explain", "model.qkm")
    assert "qkanc run" in command("update", "model.qkm", "--set", "n=20", status=2)
    swept = command.json("sweep", "model.qkan", "--set", "n=2,36", "--threads", "1")
    small, large = swept["points"]
    assert small["bits"] == 2 < large["bits"] <= 36
    assert large["error"] < 0.2 * small["error"]


def test_a_deep_model_keeps_its_curves_through_an_approximate_update():
    model = compiled("budget = bits(48); layer * -> 2; layer 2 -> 1").solve()
    later = model.update(add=table(1))
    assert later.fitted.network.wiring.edges == model.fitted.network.wiring.edges
    assert bits_in(later) <= 48
    assert rmse(later, table(3)) < 1.3 * rmse(model, table(3))
