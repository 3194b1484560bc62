"""`poisson`, `gamma`, `huber` and `quantile`, and `exposure`, against statsmodels and the truth."""

import ctypes
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.linalg import norm
from scipy.special import huber
from sklearn import metrics

import qkanc
from qkanc.sklearn import KANRegressor

TERMS = {
    "poisson": "poisson(train)",
    "gamma": "gamma(train)",
    "huber": "huber(train)",
    "quantile": "quantile(train, 0.9)",
}
pytestmark = pytest.mark.filterwarnings("ignore::qkanc.QkancWarning")
LINES = "layer * -> 1 { curve = bezier(1); scale = minmax }"


def draw(name, count=400, seed=0):
    """A table for this loss, and the best prediction of each row."""
    random = np.random.default_rng(seed)
    (a, b), group = random.random((2, count)), random.integers(3, size=count)
    sums, noise = a - b + 0.3 * group, random.standard_normal(count)
    rows = pd.DataFrame({"a": a, "b": b, "group": np.array(["x", "y", "z"])[group]})
    if name == "poisson":
        years = random.uniform(0.2, 3, count)
        best = years * np.exp(sums + 1)
        return rows.assign(years=years, y=random.poisson(best)), best
    if name == "gamma":
        return rows.assign(y=random.gamma(8, 125 * np.exp(sums))), 1000 * np.exp(sums)
    if name == "huber":
        return rows.assign(y=np.where(random.random(count) < 0.08, 1e9, sums + 0.1 * noise)), sums
    return rows.assign(y=1e4 * (sums + 0.2 * noise)), 1e4 * (sums + 0.2 * 1.2816)


def source(name, layers=LINES, more=""):
    data = "data { exposure = years }" * (name == "poisson")
    return f"{data}\nmodel {{ outputs y; {layers} }}\nminimize {TERMS[name]} {more}"


def train(name, rows, *parts):
    return qkanc.compile(source=source(name, *parts), train=rows).solve()


def miss(model, name):
    """The distance from the best predictions on new rows, as a share of their spread."""
    rows, best = draw(name, seed=99)
    return np.sqrt(np.mean((model.predict(rows) - best) ** 2)) / best.std()


@pytest.fixture(scope="module")
def counts():
    rows, _ = draw("poisson")
    return train("poisson", rows), rows


@pytest.mark.parametrize("name", ["poisson", "gamma", "quantile"])
@pytest.mark.parametrize("count", [60, 400])
def test_straight_lines_match_statsmodels(name, count):
    rows, _ = draw(name, count)
    design = sm.add_constant(
        pd.get_dummies(rows[["a", "b", "group"]], drop_first=True, dtype=float)
    )
    if name == "quantile":
        peer = sm.QuantReg(rows.y, design).fit(0.9).fittedvalues
        wanted = metrics.mean_pinball_loss(rows.y, peer, alpha=0.9)
    else:
        family = getattr(sm.families, name.title())(sm.families.links.Log())
        wanted = sm.GLM(rows.y, design, family, exposure=rows.get("years")).fit().deviance / count
    assert train(name, rows).metrics["train"][name] == pytest.approx(wanted, rel=1e-4)


def test_each_loss_reports_its_own_measure(counts):
    model, _ = counts
    rows, _ = draw("poisson", seed=1)
    figures, found = model.score(rows), model.predict(rows)
    constant = metrics.mean_poisson_deviance(rows.y, rows.years * rows.y.sum() / rows.years.sum())
    assert figures["poisson"] == pytest.approx(metrics.mean_poisson_deviance(rows.y, found))
    assert figures["d2"] == pytest.approx(1 - figures["poisson"] / constant)
    assert figures["r2"] == pytest.approx(metrics.r2_score(rows.y, found))

    model = train("gamma", rows := draw("gamma")[0])
    wanted = metrics.d2_tweedie_score(rows.y, model.predict(rows), power=2)
    assert model.metrics["train"]["d2"] == pytest.approx(wanted)

    model = train("quantile", rows := draw("quantile")[0])
    assert model.metrics["train"]["below"] == np.mean(rows.y <= model.predict(rows))
    assert model.metrics["train"]["below"] == pytest.approx(0.9, abs=0.02)

    model = qkanc.compile(
        source=source("huber").replace("train", "train, 5000"), train=rows
    ).solve()
    wanted = huber(5000, rows.y - model.predict(rows)).mean()
    assert model.metrics["train"]["huber"] == pytest.approx(wanted)


@pytest.mark.parametrize("name", TERMS)
def test_chosen_and_hidden_layers_find_the_truth_and_update(name):
    """For `huber` that is in spite of targets of a billion."""
    rows, _ = draw(name)
    assert miss(train(name, rows, "", "+ auto * roughness"), name) < 0.15
    wide = train(name, rows, "layer * -> 32; layer 32 -> 1", "+ auto * roughness")
    assert miss(wide, name) < 0.25
    if name == "poisson":
        assert wide.predict(rows).sum() == pytest.approx(rows.y.sum(), rel=2e-3)
    assert miss(wide.update(draw(name, seed=1)[0]), name) < 0.25


@pytest.mark.parametrize("name", TERMS)
def test_an_update_and_a_merge_come_close_to_training_on_all_the_rows(name, tmp_path):
    first, later = draw(name, 200)[0], draw(name, 600, seed=1)[0]
    later["y"] = later.y + 0.1 if name == "huber" else later.y * 1.3
    train(name, first).save(tmp_path / "first.qkm")
    old, both = qkanc.load(tmp_path / "first.qkm"), pd.concat([first, later])
    wanted, site = train(name, both).predict(first), old.update(later, decay=0)
    for model in old.update(later, source=source(name)), qkanc.merge(old, site):
        assert norm(model.predict(first) - wanted) < 0.3 * norm(old.predict(first) - wanted)


@pytest.mark.parametrize("name", ["gamma", "huber", "quantile"])
def test_the_fit_does_not_depend_on_the_targets_unit(name):
    rows, parts = draw(name)[0], ("layer * -> 1", "+ auto * roughness")
    found = train(name, rows.assign(y=rows.y * 1e-9), *parts).predict(rows) * 1e9
    wanted = train(name, rows, *parts).predict(rows)
    assert norm(found - wanted) < 0.02 * norm(wanted - wanted.mean())


def test_a_budget_is_spent_well_in_spite_of_wild_targets():
    assert miss(train("huber", draw("huber")[0], "budget = bits(64); layer * -> 1"), "huber") < 0.15


def test_auto_weights_allow_for_counts_that_vary_more_than_poissons():
    """Counts in thousands are the same evidence, so they must be smoothed as much."""
    rows, parts = draw("poisson")[0], ("layer * -> 1", "+ auto * roughness")
    found = train("poisson", rows.assign(y=rows.y * 1000), *parts).predict(rows) / 1000
    np.testing.assert_allclose(found, train("poisson", rows, *parts).predict(rows), rtol=0.01)


@pytest.mark.parametrize(
    ("name", "solver"),
    [("poisson", "neal"), ("gamma", "tabu"), ("huber", "exact"), ("quantile", "neal")],
)
def test_samplers_train_by_windows(name, solver):
    coarse = "layer * -> 1 { curve = bezier(1); scale = minmax; encoding = binary(4) }"
    problem = qkanc.compile(source=source(name, coarse), train=draw(name)[0])
    assert miss(problem.solve(f"{solver}(jobs = 2)"), name) < 0.2


def test_predictions_are_in_proportion_to_the_exposure(counts):
    model, rows = counts
    assert (model.inputs, model.exposure) == (["a", "b", "group"], "years")
    rates = model.predict(rows.assign(years=1))
    np.testing.assert_allclose(model.predict(rows), rates * rows.years)
    assert model.predict(rows.iloc[0].to_dict()) == pytest.approx(rates[0] * rows.years[0])
    with pytest.raises(qkanc.InputError, match="no column `years`, which is the model's exposure"):
        model.predict(rows.drop(columns="years"))


def test_every_export_takes_the_exposure_last(counts, tmp_path):
    model, rows = counts
    wanted, given = model.predict(rows[:5]), rows[["a", "b", "group", "years"]][:5]
    exec(model.export("python"), python := {})
    np.testing.assert_allclose([python["predict"](row) for row in given.to_numpy()], wanted)
    module = model.to_torch()
    np.testing.assert_allclose(module.predict(module.encode(given)), wanted)
    cells = given.iloc[0].to_dict()
    numbers = cells | {"group": "xyz".index(cells["group"])}
    assert "years" in model.export("latex")
    assert float(model.formula().subs(numbers)) == pytest.approx(wanted[0])
    for predict, row in (
        (python["predict"], cells | {"years": 0}),
        (module.predict, module.encode(given.assign(years=0))),
    ):
        with pytest.raises(ValueError, match="exposure"):
            predict(row)
    if shutil.which("cc"):
        (tmp_path / "m.c").write_text(model.export("c"))
        subprocess.run(
            ["cc", "-shared", "-fPIC", "m.c", "-o", "m.so", "-lm"], check=True, cwd=tmp_path
        )
        library, out = ctypes.CDLL(str(tmp_path / "m.so")), (ctypes.c_double * 1)()
        library.model_code.restype = ctypes.c_double
        cells["group"] = library.model_code(2, cells["group"].encode())
        library.model_predict((ctypes.c_double * 4)(*cells.values()), out)
        assert out[0] == pytest.approx(wanted[0])


@pytest.mark.parametrize(
    ("name", "column", "cell", "words"),
    [
        ("poisson", "years", 0, "the exposure `years` is 0 here"),
        ("poisson", "years", -2, "the exposure `years` is -2 here"),
        ("poisson", "years", np.nan, "the exposure `years` is empty here"),
        ("poisson", "y", -1, "`y` is -1 here, and this model's loss needs targets of 0 or more"),
        ("gamma", "y", 0, "`y` is 0 here, and this model's loss needs targets above 0"),
    ],
)
def test_a_cell_that_the_loss_cannot_take_is_refused(name, column, cell, words):
    rows, _ = draw(name)
    model = train(name, rows)
    rows.loc[7, column] = cell
    for use in lambda own: train(name, own), model.score, model.update:
        with pytest.raises(qkanc.InputError, match=words):
            use(rows)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("poisson(train)", "mse(train)", "`mse` takes no `exposure`"),
        ("= years", "= yeers", "has no column `yeers`"),
        ("= years", "= y", "cannot be both the exposure and"),
    ],
)
def test_a_wrong_exposure_is_refused(counts, old, new, words):
    with pytest.raises(qkanc.InputError, match=words):
        qkanc.compile(source=source("poisson").replace(old, new), train=counts[1])


def test_models_of_different_quantiles_do_not_mix():
    other = source("quantile").replace("0.9", "0.1")
    high = train("quantile", draw("quantile")[0])
    low = qkanc.compile(source=other, train=draw("quantile")[0][::-1]).solve()
    with pytest.raises(qkanc.InputError, match=r"the quantile is 0\.1 here"):
        qkanc.merge(high, low, again=True)
    with pytest.raises(qkanc.InputError, match="was fitted under"):
        high.update(source=other)


@pytest.mark.parametrize("name", TERMS)
def test_the_regressor_takes_each_loss(name):
    (rows, _), (fresh, best) = draw(name), draw(name, seed=1)
    own = {"exposure": "years"} if name == "poisson" else {"loss": name, "quantile": 0.9}
    estimator = KANRegressor((), **own).fit(rows.drop(columns="y"), rows.y)
    found = estimator.partial_fit(new := fresh.drop(columns="y"), fresh.y).predict(new)
    assert norm(found - best) < 0.15 * norm(best - best.mean())


def shops(count, seed):
    """Few rows for each of many shops, so that a fit bends towards its own rows."""
    random = np.random.default_rng(seed)
    a, shop = random.random(count), random.integers(60, size=count)
    noise = random.standard_normal(count)
    return pd.DataFrame(
        {"a": a, "shop": [f"s{k}" for k in shop], "y": a + 2 * np.sin(shop) + noise}
    )


@pytest.mark.parametrize("layers", ["layer * -> 1", "layer * -> 32; layer 32 -> 1"])
def test_a_quantile_holds_its_level_on_new_rows(layers, tmp_path):
    """Unlifted, both have about 80% below."""
    train("quantile", shops(400, 0), layers, "+ auto * roughness").save(tmp_path / "m.qkm")
    model, new = qkanc.load(tmp_path / "m.qkm"), shops(4000, 9)
    for each in model, model.update(shops(400, 1)), model.update(decay=0.5):
        found = each.score(new, 0.8)
        assert found["below"] == pytest.approx(0.9, abs=0.035)
        assert found["coverage"] == pytest.approx(0.8, abs=0.07)


def test_a_quantile_of_few_rows_does_not_take_its_own_errors_for_the_noise():
    model = train("quantile", shops(300, 0), "layer * -> 1", "+ auto * roughness")
    assert 0.5 < model.fitted.recipe.loss.spread < 2


def test_one_layer_of_counts_is_fitted_in_earnest_before_hidden_nodes_win():
    """Minibatches put its deviance at 2.4, and that of hidden nodes at 1.6. It is 1.4."""
    rows, random = shops(300, 0), np.random.default_rng(0)
    shop = rows.shop.str[1:].astype(int)
    rows["years"] = np.exp(random.normal(size=60))[shop]
    rows["y"] = random.poisson(300 * rows.years * np.exp(0.3 * rows.a + 0.3 * np.sin(shop)))
    for k in range(6):
        rows[f"x{k}"] = np.cos(k + shop * (k + 2)) + 0.1 * random.normal(size=300)
    assert train("poisson", rows, "", "+ auto * roughness").choice.nodes == 0
