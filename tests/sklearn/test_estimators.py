"""The estimators, as scikit-learn and its users hold them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import qkanc
from qkanc.sklearn import KANClassifier, KANRegressor

ADDITIVE = {"hidden_layer_sizes": (), "curve": "bezier(3)"}


def frame(rows=300, seed=0):
    random = np.random.default_rng(seed)
    a, b = random.random((2, rows))
    kind = random.choice(["red", "dark blue", '"green"'], rows)
    y = 1000 + 50 * np.sin(2 * a) + 20 * b + 30 * (kind == "red") + random.normal(size=rows)
    return pd.DataFrame({"a b": a, "y": b, "sample": kind}), pd.Series(y, name="y")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [KANRegressor, KANClassifier])
def test_scikit_learns_own_checks(kind):
    results = check_estimator(kind(n_jobs=1), on_fail=None)
    assert len(results) > 50
    assert not [
        (each["check_name"], each["exception"]) for each in results if each["status"] == "failed"
    ]


def test_the_default_learns_a_product():
    x = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    assert KANRegressor().fit(x[:300], x[:300].prod(1)).score(x[300:], x[300:].prod(1)) > 0.95


@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
def test_pipelines_work_in_the_targets_units_and_shape(shape):
    x, y = frame()
    x, y = x.assign(sample=x["sample"] == "red"), y.to_numpy().reshape(shape)
    pipeline = make_pipeline(StandardScaler(), clone(KANRegressor(**ADDITIVE)))
    assert cross_val_score(pipeline, x, y, cv=3).min() > 0.99
    predicted = pipeline.fit(x, y).predict(x)
    assert predicted.shape == y.shape
    assert np.abs(predicted - y).max() < 6


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x,
        lambda x: x.astype({"sample": "category"}),
        lambda x: pl.DataFrame({name: x[name].tolist() for name in x}),
        lambda x: x.to_numpy(object),
    ],
)
def test_text_columns_empty_cells_weights_and_pickle(convert):
    (x, y), (new_x, new_y) = frame(), frame(seed=1)
    x.loc[:2, "a b"] = np.nan
    model = KANRegressor(**ADDITIVE).fit(convert(x), y, sample_weight=np.linspace(0, 2, 300))
    assert model.score(convert(new_x), new_y) > 0.99
    copy = pickle.loads(pickle.dumps(model))
    assert np.array_equal(copy.predict(convert(new_x)), model.predict(convert(new_x)))


def test_weights_give_weighted_least_squares():
    random = np.random.default_rng(0)
    x, weights = random.random(200), random.random(200) ** 4
    y = np.exp(3 * x) + random.normal(size=200)
    model = KANRegressor((), curve="bezier(2)", encoding="binary(24)", roughness=0)
    predicted = model.fit(x[:, None], y, sample_weight=weights).predict(x[:, None])
    expected = np.polyval(np.polyfit(x, y, 2, w=np.sqrt(weights)), x)
    np.testing.assert_allclose(predicted, expected, atol=1e-4)


def test_partial_fit_equals_one_fit_on_all_rows():
    x, y = frame(900)
    whole = KANRegressor(**ADDITIVE, encoding="binary(24)", roughness=1e-6, domains=(0, 1))
    parts = clone(whole).fit(x[:300], y[:300])
    for start in (300, 600):
        parts = pickle.loads(pickle.dumps(parts))
        parts.partial_fit(x[start : start + 300], y[start : start + 300])
    np.testing.assert_allclose(parts.predict(x), whole.fit(x, y).predict(x), atol=1e-3)


def test_a_stream_may_open_with_few_rows_of_one_class():
    x, y = make_moons(600, noise=0.1, random_state=0)
    labels, model = np.array(["NA", "yes"])[y], KANClassifier(domains=(-2, 3))
    model.partial_fit(x[y == 0][:10], labels[y == 0][:10], classes=["yes", "NA"])
    model.partial_fit(x[:400], labels[:400])
    assert model.score(x[400:], labels[400:]) > 0.95
    with pytest.raises(ValueError, match="new classes"):
        model.partial_fit(x[:2], ["yes", "no"])


@pytest.mark.filterwarnings("ignore::qkanc.RowsWarning")
def test_small_batches_need_no_domains_and_far_rows_are_refused():
    (x, y), model = frame(), KANRegressor(())
    for start in range(0, 300, 20):
        model.partial_fit(x[start : start + 20], y[start : start + 20])
    assert model.score(*frame(seed=1)) > 0.99
    with pytest.raises(ValueError, match="`domains`"):
        model.partial_fit(x.assign(y=999.0), y)


def test_logloss_and_a_search_over_parameters():
    x, y = make_moons(300, noise=0.15, random_state=0)
    model = KANClassifier((), curve="bezier(3)", loss="logloss")
    search = GridSearchCV(model, {"curve": ["bezier(1)", "bezier(3)"]}, cv=2).fit(x, y)
    assert search.best_params_ == {"curve": "bezier(3)"}
    assert search.best_score_ > 0.95
    assert model.partial_fit(x[:40], y[:40]).partial_fit(x[40:], y[40:]).score(x, y) > 0.95


def test_it_is_the_compilers_own_model():
    x, y = frame()
    model = KANRegressor(**ADDITIVE, solver="neal(reads = 5)", encoding="binary(3)").fit(x, y)
    assert isinstance(model.model_, qkanc.Model)
    assert "neal" in model.model_.fitted.outcome.solver
    assert np.array_equal(model.model_.predict(x), model.predict(x))


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"hidden_layer_sizes": "8"}, "hidden_layer_sizes"),
        ({"curve": "bezeir(2)"}, "did you mean `bezier`"),
        ({"domains": {"a_c": (0, 1)}}, "no input"),
        ({"roughness": -1}, "weight"),
    ],
)
def test_bad_parameters(parameters, words):
    with pytest.raises(ValueError, match=words):
        KANRegressor(**parameters).fit(*frame(60))
