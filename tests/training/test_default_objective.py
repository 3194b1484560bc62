"""A model file with no `minimize`: wild targets, targets that keep their sign, and classes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qkanc
from qkanc.api.checking import read_spec, task_of
from qkanc.data.selection import Streamed
from qkanc.sklearn import KANClassifier, KANRegressor
from tests.support.command import Command

pytestmark = pytest.mark.filterwarnings("ignore")

LAYERS = {(): "layer * -> *", (2,): "layer * -> 2; layer 2 -> *"}
WRITTEN = "\nminimize mse(train) + auto * roughness"
every_way = pytest.mark.parametrize("way", ["api", "command", "estimator"])
every_depth = pytest.mark.parametrize("hidden", LAYERS, ids=["one layer", "deep"])


def source(hidden=(), output="y"):
    return f"model {{ outputs {output}; {LAYERS[hidden]} }}"


def rows(count=400, seed=0, wild=None):
    random = np.random.default_rng(seed)
    a, b = random.random((2, count))
    y = 30 + 20 * np.sin(3 * a) + 15 * b + random.normal(0, 2, count)
    y[list(wild or {})] = list((wild or {}).values())
    return pd.DataFrame({"a": a, "b": b, "y": y})


def task(table, text=""):
    return task_of(read_spec(None, source() + text), {"train": table})


def trained(table, text=None):
    return qkanc.compile(source=text or source(), train=table).solve()


@pytest.fixture
def train(way, hidden, tmp_path, capsys, monkeypatch):
    """Trains one way, and gives the model."""
    monkeypatch.chdir(tmp_path)

    def run(table, is_class=False):
        text = source(hidden, "y: class" if is_class else "y")
        if way == "api":
            return trained(table, text)
        if way == "estimator":
            estimator = (KANClassifier if is_class else KANRegressor)(hidden)
            return estimator.fit(table.drop(columns="y"), table["y"]).model_
        Path("m.qkan").write_text(text)
        table.to_csv("rows.csv", index=False)
        Command(capsys)("run", "m.qkan", "--train", "rows.csv")
        return qkanc.load("m.qkm")

    return run


@every_way
@every_depth
def test_wild_targets_do_no_harm(train):
    wild = {3: 9999, 50: -999, 51: -999, 200: 512.3}
    clean, dirty, test = train(rows()), train(rows(wild=wild)), rows(seed=1)
    assert dirty.metrics["train"]["skipped"] == len(wild)
    assert dirty.score(test)["rmse"] < 1.1 * clean.score(test)["rmse"]


@pytest.mark.parametrize(("text", "kept"), [("", 399), (WRITTEN, 400)])
def test_a_wild_row_is_named_under_any_objective(tmp_path, text, kept):
    rows(wild={10: 9999}).to_csv(path := tmp_path / "rows.csv", index=False)
    found = task(path, text)
    (note,) = found.warnings
    assert (found.training_rows, note.place.file, note.place.line) == (kept, str(path), 12)
    assert "9999" in note.message


def test_one_wild_row_of_concrete(real_tables):
    table = pd.read_csv(real_tables / "concrete.csv").sample(frac=1, random_state=0)
    table = table.rename(columns={table.columns[-1]: "y"})
    clean, test = table[:800], table[800:]
    dirty = clean.assign(y=np.where(np.arange(800) == 17, 9999, clean["y"]))
    assert trained(dirty).score(test)["rmse"] < 1.1 * trained(clean).score(test)["rmse"]


@pytest.mark.parametrize("scale", [1, 10_000])
def test_a_code_may_be_common(scale):
    table = rows().assign(y=lambda own: own["y"] * scale)
    table.loc[100:139, "y"] = -999
    assert task(table).training_rows == 360


def test_held_out_rows_are_screened_too():
    text = "\ndata { test = holdout(0.25, pick = last) }"
    assert trained(rows(wild={390: 9999}), source() + text).metrics["test"]["rmse"] < 3


def test_an_unlabelled_sum_row_is_left_out(tmp_path):
    table = rows(80)
    pd.concat([table, table.sum().to_frame().T]).to_csv(tmp_path / "rows.csv", index=False)
    found = task(tmp_path / "rows.csv")
    assert (found.training_rows, found.warnings[0].place.line) == (80, 82)


HONEST = {
    "lognormal": lambda r, a: r.lognormal(a, 1.5),
    "pareto": lambda r, a: r.pareto(1.5, len(a)),
    "claims": lambda r, a: (r.random(len(a)) < 0.03) * r.lognormal(7 + a, 1),
    "large counts": lambda r, a: r.poisson(np.where(r.random(len(a)) < 0.01, 300, 1)),
    "outages": lambda r, a: (r.random(len(a)) > 0.05) * r.normal(1000, 10, len(a)),
    "a narrow peak": lambda r, a: r.normal(1000 * (a > 0.99), 1),
}


@pytest.mark.parametrize("count", [800, 10_000])
@pytest.mark.parametrize("name", HONEST)
def test_honest_tails_are_kept_and_fitted_as_they_are(name, count):
    for seed in range(5):
        table = rows(count, seed)
        found = task(table.assign(y=HONEST[name](np.random.default_rng([seed, 1]), table["a"])))
        assert (found.training_rows, found.recipe.loss.name) == (count, "mse")
        assert not found.warnings


@pytest.mark.parametrize("column", [{"b": 60.0}, {"kind": "mansion"}])
def test_a_large_target_that_an_input_explains_is_kept(column):
    table = rows(wild={7: 950}).assign(kind=["flat", "house"] * 200)
    assert task(table).training_rows == 399
    table.loc[7, list(column)] = list(column.values())
    assert task(table).training_rows == 400


def test_declared_domains_do_not_hide_a_wild_row():
    text = "model { inputs a in [0, 1], b in [0, 1]; outputs y; layer 2 -> 1 }"
    found = task_of(read_spec(None, text), {"train": rows(70_000, wild={12_345: 1e6})})
    assert found.training_rows == 69_999


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_streamed_files_are_screened_and_clean_ones_not_read_again(tmp_path, monkeypatch, ending):
    monkeypatch.setattr("qkanc.data.files._Files.resident", False)
    for name, wild in ("clean", {}), ("dirty", {5000: 1e6}):
        getattr(rows(9000, wild=wild), f"to_{ending}")(tmp_path / f"{name}.{ending}", index=False)
    dirty = task(tmp_path / f"dirty.{ending}")
    assert isinstance(dirty.sets["train"], Streamed)
    assert dirty.training_rows == dirty.sets["train"].whole().rows == 8999
    monkeypatch.setattr(Streamed, "batches", None)
    assert task(tmp_path / f"clean.{ending}").training_rows == 9000


def test_a_cluster_leaves_out_the_same_rows(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("qkanc.data.files._Files.resident", False)
    for day in range(2):
        rows(3000, day, {9: 1e6 + day}).to_csv(tmp_path / f"{day}.csv", index=False)
    with distributed.Client(
        processes=False, n_workers=1, dashboard_address=None, set_as_default=False
    ) as client:
        far = qkanc.compile(source=source(), train=tmp_path / "*.csv", cluster=client)
    near = qkanc.compile(source=source(), train=tmp_path / "*.csv")
    assert (far.task.training_rows, far.warnings) == (5998, near.warnings)


def sums(model):
    return model.fitted.statistics["train"].matrix


def test_updates_are_screened_and_removal_stays_exact(tmp_path):
    first, second = rows(wild={1: 9999}), rows(seed=1, wild={2: 9999, 3: -5000})
    trained(first).save(tmp_path / "m.qkm")
    model = qkanc.load(tmp_path / "m.qkm")
    with pytest.warns(qkanc.QkancWarning, match="row 4: `y` is -5000"):
        both = model.update(add=second, clamp=True)
    assert both.fitted.statistics["train"].tally.rows == 797
    assert both.fitted.recipe.loss.nonnegative
    np.testing.assert_array_equal(sums(both.update(remove=second)), sums(model))
    alone = model.update(decay=0, add=second, clamp=True)
    np.testing.assert_array_equal(sums(both.update(remove=first)), sums(alone))
    merged = qkanc.merge(model, alone)
    np.testing.assert_array_equal(sums(merged.update(remove=second)), sums(model))


def test_a_merge_is_refused_if_one_model_may_hold_the_others_wild_value():
    base = trained(rows())
    wide = rows(seed=2).assign(y=lambda own: 10 * own["y"])
    sites = [base.update(decay=0, add=each) for each in (rows(seed=1, wild={0: 450}), wide)]
    with pytest.raises(qkanc.InputError, match="leaves out `y` = 450"):
        qkanc.merge(*sites)


def counts(seed=0):
    table = rows(seed=seed)
    means = 50 * np.maximum(table["a"] + table["b"] - 1, 0)
    return table.assign(y=np.random.default_rng(seed).poisson(means))


@every_way
@every_depth
def test_counts_are_never_negative(train):
    model, test = train(counts()), counts(1)
    assert model.predict(test).min() == 0
    assert model.score(test)["r2"] > 0.7


def test_only_the_outputs_that_keep_their_sign_are_cut_off():
    table = counts().assign(z=lambda own: own["y"] - 0.5)
    problem = qkanc.compile(source=source(output="z, y"), train=table, test=table[:99])
    model, corner = problem.solve(), {"a": 0.01, "b": 0.01}
    ((z, y),) = model.predict(corner)
    assert z < -1 < y == 0
    formulas = [float(each.subs(corner)) for each in model.formula().values()]
    assert formulas == pytest.approx([z, y])
    assert model.metrics["test"] == pytest.approx(model.score(table[:99]))
    assert trained(counts(), source() + WRITTEN).predict(corner) < 0


def test_negative_targets_in_an_update_or_a_merge_lift_the_floor():
    model, losses = trained(counts()), counts(1).assign(y=lambda own: own["y"] - 40)
    for both in model.update(add=losses), qkanc.merge(model, model.update(decay=0, add=losses)):
        assert both.predict(losses).mean() == pytest.approx(counts()["y"].mean() - 20, abs=2)


def orbits(radii=(0.35, 0.6, 1.1, 1.7, 4.8, 10, 18, 33)):
    return pd.DataFrame({"a": radii, "y": np.power(radii, 1.5).round(4)})


@every_way
@every_depth
def test_a_power_law_is_fitted_by_its_logarithm(train):
    model, table = train(orbits()), orbits()
    np.testing.assert_allclose(model.predict(table), table["y"], rtol=0.02)
    assert model.metrics["train"] == pytest.approx(model.score(table))


def test_a_model_of_logarithms_has_its_bqm_updates_and_exports():
    text = "model { outputs y; layer * -> * { encoding = binary(12) } }"
    problem, more = qkanc.compile(source=text, train=orbits()), orbits((0.5, 2.0, 25.0))
    model = problem.solve()
    assert problem.bqm.energy(problem.encode(model)) == pytest.approx(model.objective.value, 1e-3)
    newer = model.update(add=more, source=text.replace("12", "13"))
    np.testing.assert_allclose(newer.predict(more), more["y"], rtol=0.02)
    np.testing.assert_allclose(sums(newer.update(remove=more)), sums(model), atol=1e-12)
    exec(model.export("python"), names := {})
    assert names["predict"]({"a": 4.0}) == pytest.approx(8, rel=0.02)
    with pytest.raises(qkanc.InputError, match="fits its logarithm"):
        model.update(add=more.assign(y=-1.0))
    with pytest.raises(qkanc.InputError, match="statistics are of the targets' logarithms"):
        model.update(source=text + WRITTEN)


def test_an_update_of_logarithms_leaves_out_a_few_targets_that_have_none():
    model = qkanc.compile(source="model { outputs y; layer * -> * }", train=orbits()).solve()
    more, other = orbits((0.5, 2.0, 25.0, 3.0)), orbits((0.7, 7.0))
    more.loc[3, "y"] = 0
    with pytest.warns(qkanc.RowsWarning, match="is 0, and this model fits its logarithm, so"):
        newer = model.update(add=more)
    np.testing.assert_allclose(sums(newer), sums(model.update(add=more[:3])), atol=1e-12)
    np.testing.assert_allclose(sums(newer.update(remove=more)), sums(model), atol=1e-12)
    both = qkanc.merge(newer, model.update(add=other, decay=0))
    np.testing.assert_allclose(sums(both), sums(newer.update(add=other)), atol=1e-9)


def test_logarithms_are_not_taken_where_later_rows_may_have_none():
    table = orbits()
    stream = KANRegressor(()).partial_fit(table[["a"]], table["y"])
    stream.partial_fit(table[["a"]], -table["y"])
    problem = qkanc.compile(source=source(), train=table, test=table.assign(y=0.0))
    assert problem.task.recipe.loss.name == "mse"


def labelled():
    return rows().assign(y=lambda own: own["y"] > 50)


@every_way
@every_depth
def test_classes_get_the_logistic_loss(train):
    model = train(labelled(), is_class=True)
    assert model.fitted.recipe.loss.name == "logloss"
    assert 0 < model.predict_proba(labelled()).min() < 0.01


def test_classes_get_the_squared_error_where_only_that_works():
    table = labelled()
    assert qkanc.compile(source=source(output="y: class"), train=table, strategy="direct").bqm
    X, y = table[["a", "b"]], table["y"]
    assert KANClassifier(()).partial_fit(X, y).partial_fit(X, y).score(X, y) > 0.9
    assert not KANClassifier(()).fit(X, y).partial_fit(X, y).model_.is_exact


def test_init_leaves_the_objective_to_the_rows(tmp_path, capsys):
    rows(60, wild={5: 9999}).to_csv(tmp_path / "rows.csv", index=False)
    command, file = Command(capsys), tmp_path / "model.qkan"
    command("init", tmp_path / "rows.csv", "--target", "y", "-o", file)
    command("check", file)
    assert "rows.csv:7" in command.err
    assert "left out" in command.err


def uniform_rows(count, seed=0):
    a, b, noise = np.random.default_rng(seed).random((3, count))
    return {"a": a, "b": b, "y": 2 + 5 * b + 0.1 * noise}


@pytest.mark.filterwarnings("ignore::qkanc.QkancWarning")
@pytest.mark.parametrize("count", [2, 11])
def test_a_small_update_is_screened_by_the_earlier_targets(count):
    model = qkanc.compile(
        source="model { outputs y; layer * -> 1 }", train=uniform_rows(200)
    ).solve()
    batch = uniform_rows(count, seed=1)
    batch["y"][0] = 1650
    with pytest.warns(qkanc.QkancWarning, match="1650"):
        assert model.update(batch).score(uniform_rows(200, seed=2))["rmse"] < 0.04
    with pytest.raises(qkanc.InputError, match="wild ones such as 1650"):
        model.update({name: column[:1] for name, column in batch.items()})


@pytest.mark.parametrize("value", [99, -10])
def test_a_value_that_an_input_explains_is_no_code(value):
    rows = uniform_rows(1000)
    rows["y"][rows["a"] > 0.9] = value
    model = qkanc.compile(source="model { outputs y; layer * -> 1 }", train=rows).solve()
    assert model.metrics["train"]["rows"] == 1000


@pytest.mark.filterwarnings("ignore::qkanc.QkancWarning")
def test_a_far_input_does_not_account_for_a_wild_target():
    rows = uniform_rows(500)
    rows["a"][0], rows["y"][0] = -999, 5000
    model = qkanc.compile(source="model { outputs y; layer * -> 1 }", train=rows).solve()
    assert model.predict({"a": [np.nan], "b": [0.5]})[0] == pytest.approx(4.55, abs=0.05)
