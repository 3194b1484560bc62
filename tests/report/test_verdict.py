"""The rows that a report judges a model on, the trivial model, and one row's explanation."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_poisson_deviance, roc_auc_score, roc_curve

import qkanc
from qkanc.cli.main import main
from qkanc.report.reliability import calibration_of, roc_of
from qkanc.report.scales import amount
from tests.exports.models import assert_close, case, rows_of

pytestmark = pytest.mark.filterwarnings("ignore::qkanc.RowsWarning")

SOURCE = """data {{ test = holdout(0.25{}) }}
model {{ outputs y; layer * -> 1 {{ curve = bezier(2); encoding = binary(10) }} }}
minimize mse(train)"""


def table(seed=0):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.uniform(-1, 1, (200, 3)), columns=list("abc"))
    return rows.assign(y=3 * rows["a"] + rng.normal(size=200))


def test_the_opening_figure_is_of_rows_that_were_not_trained_on():
    rows = table()
    model = qkanc.compile(source=SOURCE.format(", pick = last"), train=rows).solve()
    held = rows[150:]
    error = np.sqrt(np.mean((model.predict(held) - held["y"]) ** 2))
    for given in None, rows, held:
        first = model.explanation(given).scores[0]
        assert (first.standing, first.metrics["rows"]) == ("held out", 50)
        assert (first.scored is None) == (given is None)
        assert first.value == pytest.approx(error)
        assert first.trivial == pytest.approx(held["y"].std(ddof=0), rel=0.05)
    assert (
        f"On 50 rows that it was not trained on, the model is typically off by {error:.3g}"
        in model.report().html
    )
    # In another order its last rows are others, and a part of the table is not known at all.
    for given, standing in (rows[::-1], "trained"), (rows[:150], "trained"), (rows[:99], "unknown"):
        first, *others = model.explanation(given).scores
        assert (first.standing, first.scored) == ("held out", None)
        assert [each.standing for each in others if each.scored] == [standing]
    assert "flatters it" in model.report(rows[:99]).html


def test_the_held_out_rows_of_an_added_batch_are_found():
    model = qkanc.compile(source=SOURCE.format(""), train=table()).solve().update(add=table(1))
    found = [model.explanation(table(seed)).evidence.judged for seed in (0, 1)]
    assert [each.standing for each in found] == ["held out"] * 2
    assert sum(each.metrics["rows"] for each in found) == model.metrics["test"]["rows"]


def test_a_refitted_model_says_so():
    source = SOURCE.format(", pick = last, refit = true")
    page = qkanc.compile(source=source, train=table()).solve().report(table()).html
    assert "had not yet been trained on" in page
    assert "On 200 rows that it was trained on" in page


def test_the_trivial_classifier_answers_the_commonest_class():
    rows = rows_of()
    (score,) = case("three classes").explanation(rows).scores
    shares = pd.Series(rows["third"]).value_counts(normalize=True)
    assert score.trivial == pytest.approx(shares.iloc[0])
    assert shares.index[0] in score.guess


def test_roc_and_calibration_agree_with_scikit_learn_and_numpy():
    rng = np.random.default_rng(0)
    chances, weights = rng.random(400).round(1), rng.uniform(1, 3, 400)
    is_own = rng.random(400) < chances
    roc = roc_of(chances, is_own, weights)
    wanted = roc_curve(is_own, chances, sample_weight=weights, drop_intermediate=False)
    assert_close(roc[:2], wanted[:2])
    assert roc.auc == pytest.approx(roc_auc_score(is_own, chances, sample_weight=weights))
    assert roc_of(chances, chances > 2, weights) is None
    chances = np.sort(rng.random(400))
    found = calibration_of(chances, is_own, np.ones(400))
    assert_close(found[:2], [each.reshape(10, -1).mean(axis=1) for each in (chances, is_own)])
    assert ((found.lows < found.seen) & (found.seen < found.highs)).all()


@pytest.mark.parametrize("name", ["two outputs", "two classes, logloss", "three classes"])
def test_a_rows_steps_lead_to_its_prediction(name):
    model, rows = case(name), rows_of(9, 1, wild=True)
    model = model.with_threshold(positive="no") if model.positive else model
    row = model.explain_row(rows, 7)
    wanted = (model.predict if model.classes is None else model.predict_proba)(rows)[6]
    for column in row.columns:
        assert row.steps(column, most=1)[-1].after == pytest.approx(wanted[column])
    found = [each["contribution"] for each in row.to_json()["contributions"]]
    assert_close(np.squeeze(found), model.contributions(rows)[6])


def test_the_command_explains_a_row(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = table()
    (model := qkanc.compile(source=SOURCE.format(""), train=rows).solve()).save("m.qkm")
    rows.assign(y=rows["y"].where(rows.index > 0)).to_csv("rows.csv", index=False)
    assert main(["explain", "m.qkm", "rows.csv", "--row", "200", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["prediction"] == pytest.approx(model.predict(rows)[-1:])
    assert_close(found["interval"], ends := model.predict_interval(rows, 0.9)[-1:])
    assert main(["explain", "m.qkm", "rows.csv", "--row", "200", "-o", "one.html"]) == 0
    said = f"90% interval from {amount(round(ends[0, 0], 2), 9)} to "
    assert said in capsys.readouterr().out
    assert said in (tmp_path / "one.html").read_text(encoding="utf-8")
    assert main(["explain", "m.qkm", "rows.csv", "--row", "201", "-o", "row.html"]) == 2
    assert "this table has 200 rows" in capsys.readouterr().err
    assert main(["explain", "m.qkm", "--row", "1", "-o", "row.html"]) == 2
    assert "needs a table" in capsys.readouterr().err
    assert not (tmp_path / "row.html").exists()


def test_counts_are_judged_by_deviance_beside_one_rate():
    rows = table().assign(years=np.tile([0.5, 2], 100))
    rows["y"] = np.random.default_rng(0).poisson(rows["years"] * np.exp(rows["a"]))
    source = (
        SOURCE.format("").replace("mse", "poisson").replace("test =", "exposure = years; test =")
    )
    model = qkanc.compile(source=source.replace("0.25", "0.25, pick = last"), train=rows).solve()
    held = rows[150:]
    flat = mean_poisson_deviance(held["y"], held["years"] * held["y"].sum() / held["years"].sum())
    for given in None, held:
        first = model.explanation(given).scores[0]
        assert first.value == pytest.approx(mean_poisson_deviance(held["y"], model.predict(held)))
        assert first.trivial == pytest.approx(flat)
    rate = amount(model.predict(rows).sum() / rows["years"].sum(), 4)
    assert f"y per unit of years from its average of {rate}" in model.report(rows).html
    assert model.explain_row(rows, 2).steps(0)[-1].after == pytest.approx(model.predict(rows)[1])


def test_a_small_rate_is_written_for_many_units():
    rows = table().assign(years=np.tile([5e3, 2e4], 100))
    rows["y"] = np.random.default_rng(0).poisson(rows["years"] * 2e-4 * np.exp(rows["a"]))
    source = SOURCE.format("").replace("mse", "poisson")
    model = qkanc.compile(source=source.replace("test =", "exposure = years; test ="), train=rows)
    model = model.solve()
    rate = amount(1e4 * model.predict(rows).sum() / rows["years"].sum(), 4)
    assert f"y per 10,000 units of years from its average of {rate}" in model.report(rows).html
    assert model.explain_row(rows, 2).steps(0)[0].before == pytest.approx(
        2e4 * np.exp(model.baseline)
    )


def test_the_rows_that_an_update_was_tested_on_are_judged_once_beside_the_trivial_model():
    rows = table().assign(y=lambda own: np.where(own["a"] > 0.3, "yes", "no"))
    model = qkanc.compile(source="model { outputs y; layer * -> 1 }", train=rows[:100]).solve()
    model = model.update(rows[100:150], test=rows[150:], clamp=True)
    (score,) = model.explanation(rows[150:]).scores
    assert score.standing == "held out"
    assert score.trivial == pytest.approx(rows["y"][150:].value_counts(normalize=True).max())
