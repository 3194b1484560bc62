"""Tables and models that are legal, but easy to get wrong."""

from contextlib import nullcontext

import numpy as np
import pytest

import qkanc
from qkanc.base import progress
from qkanc.base.errors import InputError
from qkanc.objective.rows import Rows
from tests.support.tables import smooth_rows


def train(model, rows, rest=""):
    return qkanc.compile(source=f"model {{ {model} }}\n{rest}", train=rows).solve()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "twin",
    [
        lambda rows: (rows["x1"] * 1.8 + 32).round(5),
        lambda rows: rows["x1"].astype(np.float32),
        lambda rows: (rows["x1"] + rows["x2"]).round(4),
    ],
    ids=["another unit", "single precision", "a rounded total"],
)
def test_a_column_that_all_but_repeats_others_does_no_harm(twin, seed):
    rows = smooth_rows(400, seed=seed)
    plain = train("outputs y1; layer * -> 1", rows).score(rows)["mse"]
    rows["twin"] = twin(rows)
    assert train("outputs y1; layer * -> 1", rows).score(rows)["mse"] < 1.05 * plain


@pytest.mark.parametrize("objective", ["", "minimize mse(train)"])
@pytest.mark.parametrize("curve", ["bspline(base = silu)", "bezier(20)", "fourier(8)"])
def test_curves_whose_points_can_cancel_survive_rounding(curve, objective):
    rows = smooth_rows(400)
    plain = train("outputs y1; layer * -> 1", rows).score(rows)["mse"]
    model = train(f"outputs y1; layer * -> 1 {{ curve = {curve} }}", rows, objective)
    assert model.score(rows)["mse"] < 1.1 * plain


def test_boolean_labels_are_predicted_as_booleans():
    rows = smooth_rows()
    rows["y1"] = rows["x1"] > 0.5
    predicted = train("outputs y1; layer * -> 1", rows).predict(rows)
    assert predicted.dtype == bool
    assert np.mean(predicted == rows["y1"]) > 0.95


@pytest.mark.parametrize("unit", [1e-3, 1, 1e3])
def test_the_weight_of_edges_means_the_same_in_any_unit(unit):
    rows = smooth_rows(400, inputs=4)
    rows["y1"] *= unit
    model = train("outputs y1; layer * -> 1", rows, "minimize mse(train) + 0.01 * edges")
    assert [edge.source for edge, _ in model.fitted.curves] == [0, 3]
    charged = model.objective.value - model.score(rows)["mse"]
    assert charged == pytest.approx(2 * 0.01 * rows["y1"].var())


@pytest.mark.parametrize("layers", ["layer * -> *", "layer * -> 2; layer 2 -> *"])
def test_a_class_that_is_only_among_the_held_out_rows_counts_as_missed(layers):
    rows = smooth_rows()
    rows["y1"] = np.where(rows["x1"] > 0.5, "high", "low")
    rows["y1"][-1] = "rare"
    source = f"data {{ test = holdout(0.1, pick = last) }}\nmodel {{ outputs y1; {layers} }}"
    problem = qkanc.compile(source=source, train=rows)
    model = problem.solve()
    assert list(model.classes) == ["high", "low", "rare"]
    assert 0.8 < problem.metrics(model)["test"]["accuracy"] <= 19 / 20


def test_declaring_a_kind_does_not_reorder_a_table_without_names(tmp_path):
    rows = smooth_rows()
    level = np.arange(200) % 3
    table = np.column_stack([level, rows["x1"], rows["x2"], rows["y1"] + level])
    model = train("inputs *, c1: class; outputs c4; layer * -> 1", table)
    np.savetxt(tmp_path / "new.txt", table[:, :3])
    for unlabelled in (table[:, :3], tmp_path / "new.txt"):
        assert (model.predict(unlabelled) == model.predict(table)).all()
    assert model.predict(table[:1, :3]) == pytest.approx(model.predict(table)[:1])


def test_decode_takes_a_sample_sets_first_and_refuses_what_is_no_sample():
    import dimod

    source = "model { outputs y1; layer * -> 1 { curve = bezier(2); encoding = binary(3) } }"
    problem = qkanc.compile(source=source, train=smooth_rows())
    model = problem.solve()
    samples = dimod.SampleSet.from_samples_bqm(problem.encode(model), problem.bqm)
    assert problem.decode(samples.first).objective.value == model.objective.value
    for wrong, said in (samples.truncate(0), "no samples"), (samples.to_serializable(), "not a"):
        with pytest.raises(qkanc.InputError, match=said):
            problem.decode(wrong)


def test_every_stage_that_can_be_slow_reports_progress():
    begun = []

    def display(description, total):
        begun.append(description)
        return nullcontext(lambda amount: None)

    with progress.shown_on(display):
        problem = qkanc.compile(source="model { outputs y1; layer * -> 1 }", train=smooth_rows())
        problem.encode(problem.solve())
    assert {"Fitting", "Rounding", "Annealing on levels", "Building the BQM"} <= set(begun)


@pytest.mark.filterwarnings("error")
def test_a_step_that_overflows_is_turned_down_in_silence():
    layers = "layer * -> 2; layer 2 -> 2 { curve = bezier(3) }; layer 2 -> 1"
    problem = qkanc.compile(source=f"model {{ outputs y1; {layers} }}", train=smooth_rows())
    wild = 1e160 * np.arange(problem.task.network.wiring.size) ** 2.0
    for scale in (1, 1e-120):
        assert problem.driver.first_objective.value(wild * scale) == np.inf


@pytest.mark.parametrize("layers", ["layer * -> *", "layer * -> 4; layer 4 -> *"])
def test_an_output_in_small_units_is_fitted_beside_one_in_large_units(layers):
    a, b, noise = np.random.default_rng(0).random((3, 600))
    rows = {"a": a, "b": b, "price": 1e7 * (np.sin(5 * a) + noise), "rating": np.cos(4 * b)}
    problem = qkanc.compile(source=f"model {{ outputs price, rating; {layers} }}", train=rows)
    residuals = problem.solve().predict(rows) - np.column_stack([rows["price"], rows["rating"]])
    assert residuals[:, 0].std() < 1e7 * 1.05 * noise.std()
    assert residuals[:, 1].std() < 0.03


def test_balanced_outputs_count_in_the_widest_ones_units_in_the_objective_and_the_bqm():
    a, noise = np.random.default_rng(0).random((2, 300))
    rows = {"a": a, "y": 50 * (a + noise), "z": a * noise}
    model = "model { outputs y, z; layer 1 -> 2 { curve = bezier(1) } }"  # lines have no roughness
    wanted = np.column_stack([rows["y"], rows["z"]])
    stretched = wanted.var(axis=0).max() / wanted.var(axis=0)
    for source, importance in [(model, stretched), (f"{model}\nminimize mse(train)", 1)]:
        problem = qkanc.compile(source=source, train=rows)
        trained = problem.solve()
        expected = np.mean((trained.predict(rows) - wanted) ** 2 * importance)
        assert trained.objective.value == pytest.approx(expected, rel=1e-9)
        assert problem.bqm.energy(problem.encode(trained)) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("layers", ["layer * -> 1", "layer * -> 3; layer 3 -> 1"])
@pytest.mark.parametrize("weight", [1e-9, 1e6])
def test_auto_weights_follow_the_weight_of_the_error(layers, weight):
    a, b, noise = np.random.default_rng(0).random((3, 400))
    truth = np.sin(6 * a) + b**2
    source = f"model {{ outputs y; {layers} }}\nminimize {weight} * mse(train) + auto * roughness"
    model = qkanc.compile(source=source, train={"a": a, "b": b, "y": truth + noise - 0.5}).solve()
    assert np.std(model.predict({"a": a, "b": b}) - truth) < 0.08


def test_two_auto_terms_do_as_well_as_least_squares_on_many_linear_inputs():
    random = np.random.default_rng(0)
    x, slopes = random.random((1150, 30)), random.normal(size=30)
    y = x @ slopes + 0.5 * random.normal(size=len(x))
    rows = {f"x{k}": column[:150] for k, column in enumerate(x.T)} | {"y": y[:150]}
    model = qkanc.compile(source="model { outputs y; layer * -> 1 }", train=rows).solve()
    lines = np.column_stack([np.ones(len(x)), x])
    straight = lines[150:] @ np.linalg.lstsq(lines[:150], y[:150])[0]
    assert np.std(model.predict(x[150:]) - y[150:]) < 1.1 * np.std(straight - y[150:])


@pytest.mark.parametrize("noise", ["three wild targets", "lognormal"])
def test_a_deep_network_does_not_chase_a_few_large_errors(noise):
    random = np.random.default_rng(1)
    x = random.normal(size=(3000, 5))
    truth = np.exp(0.7 * x[:, 0] + 0.5 * x[:, 1])
    if noise == "lognormal":
        y = truth * np.exp(random.normal(size=len(x)) - 0.5)
    else:
        y = truth + 0.1 * random.normal(size=len(x)) + 100 * (np.arange(len(x)) < 3)
    rows = {f"x{k}": column[:1000] for k, column in enumerate(x.T)} | {"y": y[:1000]}
    model = train("outputs y; layer * -> 6; layer 6 -> 1", rows)
    assert np.mean((model.predict(x[1000:]) - truth[1000:]) ** 2) < 0.6 * truth.var()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("layers", ["layer * -> *", "layer * -> 4; layer 4 -> *"])
def test_outputs_in_far_apart_units_are_all_fitted_or_refused(layers):
    a, b = np.random.default_rng(0).random((2, 300))
    rows = {"a": a, "b": b, "y": 1e60 * np.sin(5 * a), "z": np.cos(4 * b), "flat": 0 * a + 2}
    model = f"outputs y, z, flat; {layers}"
    wanted = np.column_stack([rows["y"], rows["z"], rows["flat"]])
    assert (np.abs(train(model, rows).predict(rows) - wanted) < [5e58, 0.05, 0.05]).all()
    with pytest.raises(InputError, match="closer units"):
        train(model, rows | {"z": 1e-60 * b})


def test_a_long_table_with_very_uneven_weights_is_not_overfitted_from_its_sample():
    random = np.random.default_rng(0)
    a, b = random.random((2, 30_000))
    truth, (noise, spread) = np.sin(4 * a) + a * b, random.normal(size=(2, len(a)))
    rows = {"a": a, "b": b, "y": truth + noise / 2, "w": np.exp(2 * spread)}
    model = train("outputs y; layer * -> 4; layer 4 -> 1", rows, "data { weight = w }")
    assert np.mean((model.predict(rows) - truth) ** 2) < 0.015


def test_a_sample_of_the_rows_keeps_a_rare_class_at_its_own_weight():
    labels = (np.arange(100_000) % 5000 == 0).astype(float)
    rows = Rows(np.arange(100_000.0)[None], labels[:, None], np.ones(len(labels)))
    drawn = rows.drawn(50, rows.moments, seed=0)
    assert len(drawn.weights) < 2500
    assert drawn.targets.sum() == 20
    assert drawn.weight == pytest.approx(rows.weight, rel=0.01)
    assert drawn.moments[0] == pytest.approx(labels.mean(), rel=0.1)


def test_few_rows_do_not_make_one_layer_overconfident():
    source = "model { outputs y: class; layer * -> 1 }\nminimize logloss(train) + auto * roughness"
    losses = []
    for seed in range(5):
        random = np.random.default_rng(seed)
        x = random.normal(size=(6, 2060))
        odd = random.random(x.shape[1]) < 1 / (1 + np.exp(3 - 2 * x[0]))
        table = {f"x{k}": column for k, column in enumerate(x)} | {"y": odd.astype(int)}
        model = qkanc.compile(source=source, train={k: v[:60] for k, v in table.items()}).solve()
        losses.append(model.score({k: v[60:] for k, v in table.items()})["logloss"])
    assert max(losses) < 0.45  # the base rate alone gives 0.39, and the true odds 0.25
