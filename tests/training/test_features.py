"""Classes, weights, shapes, pruning and the other things that a model file can ask for."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

import qkanc
from tests.support.tables import smooth_rows

DEEP = "layer * -> 8; layer 8 -> *"


def train(model, rows, rest="", **options):
    return qkanc.compile(source=f"model {{ {model} }}\n{rest}", train=rows, **options).solve()


def test_moons_with_log_loss():
    source = """import std.datasets
        data { train = moons(20_000); test = moons(10_000) }
        model { outputs label: class; layer 2 -> 1 }
        minimize logloss(train) + auto * roughness"""
    problem = qkanc.compile(source=source)
    assert problem.metrics(problem.solve())["test"]["accuracy"] >= 0.995


@pytest.mark.parametrize("loss", ["mse", "logloss"])
@pytest.mark.parametrize("layers", ["layer * -> *", DEEP])
@pytest.mark.parametrize(
    ("file", "target", "least"),
    [("penguins.csv", "species", 0.97), ("banknote_authentication.csv", "c5", 0.99)],
)
def test_public_classes(real_tables, file, target, least, layers, loss):
    source = f"""data {{ test = holdout(0.2, pick = every) }}
        model {{ outputs {target}: class; {layers} }}
        minimize {loss}(train) + auto * roughness"""
    problem = qkanc.compile(source=source, train=real_tables / file)
    assert problem.metrics(problem.solve())["test"]["accuracy"] >= least


@pytest.mark.parametrize("loss", ["mse", "logloss"])
@pytest.mark.parametrize("labels", [["no", "yes"], ["b", "a", "c"], [3, 7], [0.5, 1, 2, 4]])
def test_class_metrics_are_scikit_learns(labels, loss):
    rows = smooth_rows(400, noise=0.4)
    cuts = np.quantile(rows["y1"], np.linspace(0, 1, len(labels) + 1)[1:-1])
    rows["y1"] = np.array(labels)[np.digitize(rows["y1"], cuts)]
    model = train("outputs y1: class; layer 2 -> *", rows, f"minimize {loss}(train) + auto * ridge")
    assert list(model.classes) == sorted(labels)
    chances, figures = model.predict_proba(rows), model.score(rows)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert (model.classes[chances.argmax(axis=1)] == model.predict(rows)).all()
    truth, found = np.searchsorted(model.classes, rows["y1"]), chances.argmax(axis=1)
    average = "binary" if len(labels) == 2 else "macro"
    expected = metrics.precision_recall_fscore_support(truth, found, average=average)[:3]
    assert [figures[key] for key in ("precision", "recall", "f1")] == pytest.approx(expected)
    assert figures["accuracy"] == pytest.approx(metrics.accuracy_score(truth, found))
    assert figures["accuracy"] > 1.3 / len(labels)
    if loss == "logloss":
        assert figures["logloss"] == pytest.approx(metrics.log_loss(truth, chances))


def test_metrics_from_statistics_are_those_of_the_predictions():
    rows, test = smooth_rows(outputs=2), smooth_rows(90, seed=1, outputs=2)
    problem = qkanc.compile(source="model { outputs y1, y2; layer 2 -> 2 }", train=rows, test=test)
    model = problem.solve()
    truth = np.column_stack([test["y1"], test["y2"]])
    for figures in (problem.metrics(model)["test"], model.score(test)):
        assert figures["r2"] == pytest.approx(metrics.r2_score(truth, model.predict(test)))
        assert figures["mse"] == pytest.approx(np.mean((truth - model.predict(test)) ** 2))


def test_a_weight_of_two_is_the_row_twice():
    rows = smooth_rows(60)
    counts = np.arange(60) % 3
    model = "inputs x1 in [-1, 2], x2 in [-1, 2]; outputs y1; layer 2 -> 1 { curve = bezier(3) }"
    rest = "minimize mse(train) + 1e-4 * roughness"
    weighted = train(model, rows | {"w": counts}, rest + "\ndata { weight = w }")
    repeated = train(model, {name: np.repeat(cells, counts) for name, cells in rows.items()}, rest)
    assert weighted.objective.value == pytest.approx(repeated.objective.value, rel=1e-3)
    assert weighted.objective.lower_bound == pytest.approx(repeated.objective.lower_bound)


def test_a_periodic_input_wraps_around():
    hours = np.arange(240.0) % 24
    rows = {"hour": hours, "y": np.cos(hours * np.pi / 12)}
    for declared in ("hour in [0, 24]: periodic", "hour: periodic"):
        model = train(f"inputs {declared}; outputs y; layer 1 -> 1 {{ curve = bezier(3) }}", rows)
        asked = np.array([-24, 0, 23.5, 24, 47.5])
        np.testing.assert_allclose(
            model.predict({"hour": asked}), np.cos(asked * np.pi / 12), atol=0.01
        )


@pytest.mark.parametrize(
    ("layers", "seed"), [("layer * -> 1", 0), ("layer * -> 3; layer 3 -> 1", 1)]
)
def test_edges_keeps_exactly_the_real_inputs(layers, seed):
    rng = np.random.default_rng(seed)
    x = rng.random((30, 2000))
    y = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    rows = {f"x{index}": column for index, column in enumerate(x)} | {
        "y": y + rng.normal(size=2000)
    }
    rest = "minimize mse(train) + auto * roughness + auto * edges"
    model = train(f"outputs y; {layers}", rows, rest, seed=seed)
    assert {edge.source for edge, _ in model.fitted.curves if edge.layer == 0} == set(range(5))
    assert (model.predict(rows) == model.predict(rows | {"x9": 1 - x[9]})).all()
    assert model.score(rows)["r2"] > 0.88


@settings(max_examples=12)
@given(
    first=st.sampled_from(["bezier(3)", "bspline(5)", "gaussian(5)"]),
    second=st.sampled_from(["bezier(2)", "bezier(4)", "bspline(4)", "gaussian(4)"]),
    encoding=st.sampled_from(["binary(8)", "binary(3)", "binary(3, [-1, 2])", "unary(5)"]),
    sign=st.sampled_from([1, -1]),
    solver=st.sampled_from(["lattice", "neal(reads = 2, sweeps = 20, jobs = 3)"]),
    seed=st.integers(0, 100),
)
def test_a_shape_holds_for_the_output(first, second, encoding, sign, solver, seed):
    rows = smooth_rows(150, seed=seed)
    rows["y1"] = np.sin(3 * rows["x1"]) + rows["x2"] ** 2 + sign * rows["x1"] / 2
    shape = "increasing" if sign > 0 else "decreasing"
    source = f"""model {{ outputs y1
        layer 2 -> 2 {{ curve = {first}; encoding = {encoding}
            edge x1 -> 1 {{ shape = {shape} }} }}
        layer 2 -> 1 {{ curve = {second}; encoding = {encoding} }} }}"""
    model = qkanc.compile(source=source, train=rows, seed=seed).solve(solver)
    x1, x2 = np.meshgrid(np.linspace(-2, 3, 200), np.linspace(-2, 3, 40))
    surface = model.predict({"x1": x1.ravel(), "x2": x2.ravel()}).reshape(x1.shape)
    assert (sign * np.diff(surface, axis=1)).min() >= -1e-9


@pytest.mark.parametrize("top", ["bezier(2)", "bspline(4)"])
def test_a_true_shape_costs_little(top):
    rows = smooth_rows(500)
    rows["y1"] = np.exp(rows["x1"] / 2 - rows["x2"] / 3)
    shapes = "edge x1 -> * { shape = increasing }; edge x2 -> * { shape = decreasing }"
    model = train(
        f"outputs y1; layer 2 -> 2 {{ {shapes} }}; layer 2 -> 1 {{ curve = {top} }}", rows
    )
    assert model.score(rows)["r2"] > 0.99


def test_values_outside_the_domain_are_clamped_and_counted():
    x = np.linspace(-1, 1, 101)
    model = train("outputs y; layer 1 -> 2; layer 2 -> 1", {"x": x, "y": x**3})
    asked = {"x": [-5, -1, 1, 5]}
    found = model.predict(asked)
    assert (found[0], found[3]) == (found[1], found[2])
    assert found[1:3] == pytest.approx([-1, 1], abs=0.03)
    assert model.count_unusual(asked).clamped == 2


def test_far_more_intervals_than_rows_still_fit():
    rng = np.random.default_rng(0)
    x, asked = rng.uniform(0, 6, 48), np.linspace(0.5, 5.5, 300)
    rows = {"x": x, "y": np.sin(x) + 0.05 * rng.normal(size=48)}
    model = "outputs y; layer 1 -> 1 { curve = bspline(intervals = 500) }"
    assert train(model, rows).score({"x": asked, "y": np.sin(asked)})["r2"] > 0.98
    bare = qkanc.compile(source=f"model {{ {model} }}\nminimize mse(train)", train=rows)
    assert "intervals are empty" in str(bare.warnings[0])


@pytest.mark.parametrize("layers", ["layer * -> 1", "layer * -> 3; layer 3 -> 1"])
def test_awkward_columns_do_no_harm(layers):
    rows = smooth_rows(300)
    kinds = np.array(["a", "b", "b", None] * 75, object)
    rows["y1"] += kinds == "a"
    plain = train(f"outputs y1; {layers}", rows | {"kind": kinds})
    extra = {
        "same": np.full(300, 7.0),
        "twin": rows["x1"],
        "blank": np.full(300, np.nan),
        "name": [f"row {index}" for index in range(300)],
    }
    rows |= {"kind": kinds} | extra
    problem = qkanc.compile(source=f"model {{ outputs y1; {layers} }}", train=rows)
    model = problem.solve()
    assert "`name` is left out" in str(problem.warnings[0])
    assert model.score(rows)["r2"] > plain.score(rows)["r2"] - 0.02
    unseen = rows | {"kind": ["new"] * 300}
    assert model.predict(unseen).mean() == pytest.approx(rows["y1"].mean(), abs=0.05)
    assert model.count_unusual(unseen).unknown_level == 300


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("layers", ["layer * -> 1", "layer * -> 2; layer 2 -> 1"])
def test_a_constant_target_is_predicted(layers, count):
    rows = smooth_rows(count) | {"y1": np.full(count, 42.0)}
    assert train(f"outputs y1; {layers}", rows).predict(rows) == pytest.approx(42, abs=1e-3)


def test_the_bqm_does_not_grow_with_the_rows():
    source = "model { outputs y1; layer 2 -> 1 }"
    few, many = (qkanc.compile(source=source, train=smooth_rows(n)).bqm for n in (1000, 1_000_000))
    assert few.shape == many.shape


def test_rows_of_weight_zero_have_no_say():
    rows = smooth_rows(300) | {"w": np.arange(300) % 3 // 2}
    kept = {name: cells[rows["w"] > 0] for name, cells in rows.items()}
    rows["y1"][rows["w"] == 0], rows["x1"][0] = 1e9, -1e6
    with_zeros, without = (
        train("outputs y1; layer 2 -> 1", each, "data { weight = w }") for each in (rows, kept)
    )
    assert (with_zeros.predict(kept) == without.predict(kept)).all()


@pytest.mark.parametrize("degrees", [(9, 10), (10, 10, 10)])
def test_the_objective_is_the_error_at_high_degrees(degrees):
    rows = smooth_rows(400, 1)
    layers = "; ".join(f"layer 1 -> 1 {{ curve = bezier({degree}) }}" for degree in degrees)
    model = train(f"outputs y1; {layers}", rows, "minimize mse(train)")
    assert model.objective.value == pytest.approx(model.score(rows)["mse"], rel=1e-6)


def test_one_layer_has_the_same_bqm_under_any_seed():
    source, rows = "model { outputs y1; layer 2 -> 1 }", smooth_rows()
    first, second = (qkanc.compile(source=source, train=rows, seed=seed) for seed in (1, 2))
    assert first.bqm == second.bqm
