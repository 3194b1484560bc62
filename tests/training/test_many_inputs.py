"""One layer on more inputs than its rows could pin down one by one."""

import numpy as np
import pytest
from sklearn.linear_model import LassoCV, LogisticRegression, RidgeCV
from sklearn.metrics import log_loss

import qkanc

INPUTS = 110
pytestmark = pytest.mark.filterwarnings("ignore:.*outside the domains")


def rows(count, seed, inputs=INPUTS, is_dense=False):
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (count, inputs))
    y = x.sum(axis=1) / 3 if is_dense else 3 * x[:, 0] ** 2 + np.sin(3 * x[:, 1]) + x[:, 2]
    return x, y + 0.3 * random.normal(size=count)


def table(x, **outputs):
    return {f"x{k}": column for k, column in enumerate(x.T)} | outputs


def train(x, declared="y", rest="", **outputs):
    source = f"model {{ outputs {declared}; layer * -> * }}\n{rest}"
    model = qkanc.compile(source=source, train=table(x, **outputs)).solve()
    assert any("empirical Bayes" in stage.name for stage in model.stages)
    return model


def error(predicted, y):
    return np.sqrt(np.mean((predicted - y) ** 2))


def test_a_few_bent_curves_are_found_among_useless_inputs():
    (x, y), (test_x, test_y) = rows(200, 0), rows(1000, 1)
    found = error(train(x, y=y).predict(table(test_x)), test_y)
    assert found < 0.4 < error(LassoCV(alphas=10).fit(x, y).predict(test_x), test_y) / 2


@pytest.mark.parametrize(("count", "excess"), [(80, 1.35), (300, 1.1)])
def test_many_small_slopes_come_near_ridge_regression_and_intervals_hold(count, excess):
    (x, y), (test_x, test_y) = rows(count, 0, is_dense=True), rows(1000, 1, is_dense=True)
    model, ridge = train(x, y=y), RidgeCV(np.logspace(-2, 3)).fit(x, y)
    found = error(model.predict(table(test_x)), test_y)
    assert found < excess * error(ridge.predict(test_x), test_y)
    low, high = model.predict_interval(table(test_x), 0.9).T
    assert 0.82 < np.mean((low <= test_y) & (test_y <= high)) < 0.98


def test_three_classes_beat_logistic_regression():
    (x, y), (test_x, test_y) = rows(300, 0), rows(1000, 1)
    labels, test_labels = (np.digitize(each, [0.3, 1.6]) for each in (y, test_y))
    found = train(x, "y: class", y=labels).predict_proba(table(test_x))
    plain = LogisticRegression(C=0.1).fit(x, labels).predict_proba(test_x)
    assert log_loss(test_labels, found) < 0.7 * log_loss(test_labels, plain)


def test_counts_follow_their_rate():
    x, test_x = rows(400, 0)[0], rows(1000, 1)[0]
    counts = np.random.default_rng(2).poisson(np.exp(1 + x[:, 0] - x[:, 1]))
    model = train(x, rest="minimize poisson(train) + auto * roughness", y=counts)
    logarithms = np.log(model.predict(table(test_x)))
    assert error(logarithms, 1 + test_x[:, 0] - test_x[:, 1]) < 0.15


def test_each_output_is_fitted_in_its_own_units():
    x, test_x = rows(200, 0)[0], rows(100, 1)[0]
    x[:, 5], x[::9, 6], x[:, 7] = x[:, 4], np.nan, x[:, 7] > 0.9
    model = train(x, "a, b", a=1e20 * x[:, 0] ** 2, b=1e-9 * (x[:, 1] + 100))
    a, b = model.predict(table(0.9 * test_x)).T
    assert error(a / 1e20, (0.9 * test_x[:, 0]) ** 2) < 0.01
    assert error(b / 1e-9, 0.9 * test_x[:, 1] + 100) < 0.01


def test_adding_and_removing_rows_gives_the_first_fit_back():
    (x, y), (more_x, more_y) = rows(200, 0), rows(50, 1)
    model, more = train(x, y=y), table(0.9 * more_x, y=more_y)
    grown = model.update(add=more)
    assert error(grown.predict(more), more_y) < error(model.predict(more), more_y)
    assert error(grown.update(remove=more).predict(more), model.predict(more)) < 0.01


def test_classes_gain_from_an_update_or_a_merge_after_saving(tmp_path):
    (x, y), (test_x, test_y) = rows(600, 0), rows(1000, 1)
    train(x[::2], "y: class", y=y[::2] > 1).save(tmp_path / "first.qkm")
    first, more = qkanc.load(tmp_path / "first.qkm"), table(x[1::2], y=y[1::2] > 1)
    second = first.update(add=more, decay=0)
    *halves, updated, merged = (
        log_loss(test_y > 1, each.predict_proba(table(test_x)))
        for each in (first, second, first.update(add=more), qkanc.merge(first, second))
    )
    assert max(halves) < 0.3
    assert updated < halves[0]
    assert merged < max(halves)


@pytest.mark.parametrize("count", [3, 40])
def test_a_constant_target_is_predicted(count):
    x = rows(count, 0)[0]
    assert np.allclose(train(x, y=np.full(count, 2.5)).predict(table(x[::-1] / 2)), 2.5)
