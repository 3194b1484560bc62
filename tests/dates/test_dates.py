"""Date inputs: their cycles, their forecasts, and the life of such a model."""

import warnings

import numpy as np
import pandas as pd
import pytest

import qkanc
from qkanc.api.checking import read_spec, task_of
from qkanc.base.errors import InputError, RowsWarning
from qkanc.kernels.scaler import Scaler
from qkanc.network import scaling
from tests.dates.series import ONE_LAYER, WIDE, fitted, in_days, miss, rows, trained
from tests.exports.models import assert_close
from tests.exports.test_code import Compiled, check_python, needs_cc
from tests.exports.test_formula import elsewhere
from tests.support.command import Command
from tests.support.oracle import outputs_of


def scales(days, body=ONE_LAYER, more=""):
    table = {"day": days, "y": np.arange(len(days)) % 5}
    spec = read_spec(None, f"model {{ outputs y; {body} }}\n{more}")
    return [each.scaling.kind for each in task_of(spec, {"train": table}).network.channels]


def test_cycles_follow_the_calendar():
    days = pd.date_range("1900-03-01", "2100-02-28", freq="31h")
    cells = in_days(pd.DataFrame({"day": days}))["day"]
    scaler = Scaler([scaling.cycle(0, kind) for kind in ("day", "week", "year")])
    found, hours = scaler.bind([cells] * 3).scale_all(), days.hour / 24
    march = pd.to_datetime({"year": days.year - (days.month < 3), "month": 3, "day": 1})
    since_march = (days - pd.DatetimeIndex(march)) / pd.Timedelta(days=1)
    assert_close(found, [hours, (days.day_of_week + hours) / 7, since_march / 366])


@pytest.mark.parametrize(
    ("step", "count", "cycles"),
    [
        ("h", 30, []),
        ("h", 100, ["day"]),
        ("30min", 1000, ["day", "week"]),
        ("D", 100, ["week"]),
        ("B", 500, ["week", "year"]),
        ("W", 150, ["year"]),
        ("MS", 14, []),
        ("ME", 40, ["year"]),
        ("QS", 20, ["year"]),
        ("YS", 40, []),
    ],
)
def test_the_span_and_the_resolution_decide_the_cycles(step, count, cycles):
    days = pd.date_range("2001-01-01", periods=count, freq=step)
    assert scales(days) == ["minmax", "line", *cycles]


def test_what_the_file_says_of_a_date_holds():
    days = pd.date_range("2001-01-01", periods=60)
    assert scales(days, f"inputs day: number; {ONE_LAYER}") == ["minmax"]
    assert scales(days, "layer * -> * { shape = increasing }") == ["minmax"]
    assert scales(days, more="solve { strategy = direct }") == ["minmax"]
    assert scales(days, "layer * -> * { beyond = clamp }") == ["minmax", "week"]
    assert scales(days, more="minimize mse(train)") == ["line", "week"]
    ahead = f'inputs day in ["2001-01-01", "2003-12-31"]: date; {ONE_LAYER}'
    assert scales(days, ahead) == ["minmax", "line", "week", "year"]
    for numbers in np.arange(1990, 2020), 20240101 + np.arange(30):
        with pytest.raises(InputError, match="which are no dates"):
            scales(numbers, "inputs day: date")


@pytest.mark.parametrize("body", [ONE_LAYER, WIDE, "layer * -> * { curve = bspline(5) }"])
def test_the_next_year_is_forecast(body):
    with warnings.catch_warnings(action="error"):
        assert miss(fitted(body), rows(730, 1095)) < 4  # a flat trend would miss by 21


def test_growth_by_a_share_is_fitted_by_its_logarithm():
    months = pd.date_range("2000-01-01", periods=120, freq="MS")
    season = 1 + 0.2 * np.sin(months.month) + np.random.default_rng(0).normal(0, 0.02, 120)
    for trend, loss in (1.015 ** np.arange(120), "logmse"), (np.arange(10, 130), "mse"):
        table = pd.DataFrame({"day": months, "y": trend * season})
        model = trained(ONE_LAYER, table[:96])
        assert model.fitted.recipe.loss.name == loss
        assert np.abs(model.predict(table[96:]) / table["y"][96:] - 1).mean() < 0.07


def test_a_date_is_one_input_in_any_spelling(tmp_path):
    fitted().save(tmp_path / "days.qkm")
    model, later = qkanc.load(tmp_path / "days.qkm"), rows(800, 801)
    assert model.inputs == [each.name for each in model.explanation().importances] == ["day"]
    assert model.count_unusual(rows(720, 740)).forecast == 10
    for cell in "2022-03-11", "11 March 2022", later["day"].iloc[0], 44631:
        assert model.predict({"day": [cell]}) == fitted().predict(later)
    with pytest.raises(InputError, match="2022-02-30"):
        model.predict({"day": "2022-02-30"})


@pytest.fixture(scope="module")
def with_gaps():
    table = rows(0, 600)
    table["day"] += pd.to_timedelta(np.arange(600) % 4 * 6, "h")
    table.loc[::40, ["day", "y"]] = pd.NaT, 300
    model = trained(ONE_LAYER, table)
    later = pd.DataFrame({"day": [*pd.date_range("2019", periods=60, freq="531h"), pd.NaT]})
    assert model.predict(later)[-1] == pytest.approx(300, abs=2)
    return model, in_days(later)


def test_exports_take_days(with_gaps):
    model, later = with_gaps
    check_python(model, later)
    for kind in "python", "c", "torch", "latex":
        assert "days since 30 December 1899" in model.export(kind)
    values = dict(later)
    for symbol, expression in model.equations():
        values[symbol.name] = elsewhere(expression, values)
    assert_close(values["y"], model.predict(later))
    pytest.importorskip("torch")
    module = model.to_torch()
    assert_close(module.predict(module.encode(later)), model.predict(later))


@needs_cc
def test_c_takes_days(with_gaps, tmp_path):
    Compiled(with_gaps[0], tmp_path).check(with_gaps[1])
    Compiled(fitted(), tmp_path, "float").check(in_days(rows(700, 800)), 1e-4)


def test_later_days_are_added_and_removed_exactly():
    model = fitted()
    with warnings.catch_warnings(action="error", category=RowsWarning):
        for first, stop in (730, 731), (731, 760), (760, 1400):
            model = model.update(rows(first, stop))
    assert model.fitted.network.inputs[0].high == in_days(rows(0, 1400))["day"][-1]
    for own, table in (model, rows(0, 1400)), (model.update(remove=rows(731, 1400)), rows(0, 731)):
        errors = outputs_of(own.fitted, in_days(table))[:, 0] - table["y"]
        assert own.metrics["train"]["mse"] == pytest.approx(np.mean(errors**2))
    assert miss(model, rows(1400, 1765)) < 1


@pytest.mark.parametrize("body", [ONE_LAYER, WIDE])
def test_a_forecast_follows_a_step_in_later_days(body):
    stepped = rows(730, 1200).eval("y = y + 30")
    halves = (fitted(body).update(stepped[at:400:2], decay=1 - at) for at in range(2))
    for model in fitted(body).update(stepped[:400]), qkanc.merge(*halves):
        assert abs(np.mean(model.predict(stepped[400:]) - stepped["y"][400:])) < 15


def test_an_update_tells_of_a_cycle_that_it_cannot_add():
    with pytest.warns(RowsWarning, match="spans enough for a cycle of the year"):
        trained(ONE_LAYER, rows(0, 100)).update(rows(100, 600))


@pytest.mark.parametrize(("step", "pick"), [(1, "last"), (-1, "first")])
def test_init_scores_a_forecast_and_keeps_a_model_of_all_rows(
    step, pick, capfd, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    command, table = Command(capfd), rows(0, 45)
    table[::step].to_csv("days.csv", index=False)
    command("init", "days.csv", "--target", "y")
    text = (tmp_path / "model.qkan").read_text()
    assert "inputs day: date" in text and f"pick = {pick}, refit = true" in text
    metrics = command.json("run")["metrics"]
    assert metrics["test"] == pytest.approx(trained("", table[:36]).score(table[36:]))
    assert_close(qkanc.load("model.qkm").predict(table), trained("", table).predict(table), 1e-6)
    assert qkanc.load("model.qkm").update(rows(45, 55)).metrics["train"]["rows"] == 55


def test_init_holds_out_at_random_if_dates_start_again(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.concat([rows(0, 300)] * 2).to_csv("days.csv", index=False)
    Command(capfd)("init", "days.csv", "--target", "y")
    assert "test = holdout(0.2)" in (tmp_path / "model.qkan").read_text()


def test_fifteen_months_are_enough_to_forecast_the_seasons():
    table = rows(0, 640)
    assert miss(trained(ONE_LAYER, table[:455]), table[455:]) < 1.5


def test_an_estimator_forecasts():
    from qkanc.sklearn import KANRegressor

    later, whole, stream = rows(730, 800), *(KANRegressor(hidden_layer_sizes=()) for _ in "ab")
    whole.fit(rows()[["day"]], rows()["y"])
    for part in rows(0, 100), rows(100, 730):
        with warnings.catch_warnings(action="ignore"):
            stream.partial_fit(part[["day"]], part["y"])
    assert miss(whole, later[["day"]]) < 1
    assert miss(stream, later[["day"]]) < 10


def test_a_level_that_has_wandered_widens_the_forecast_though_it_ended_flat():
    table = rows(0, 8 * 365)
    years, later = np.arange(len(table)) / 365, {"day": pd.to_datetime(["2028-12-31"])}
    wandering = np.interp(years, range(6), [0, 8, -8, 8, -8, 0])
    steady, unsteady = (
        np.ptp(trained(ONE_LAYER, table.assign(y=table["y"] + each)).predict_interval(later, 0.9))
        for each in (0, wandering)
    )
    assert 3.3 < steady < 6  # the noise alone needs 3.3
    assert unsteady > 2 * steady
