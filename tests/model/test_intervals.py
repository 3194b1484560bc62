"""Prediction intervals, judged on fresh rows whose noise is known."""

import pickle
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qkanc
from qkanc.base.errors import InputError
from qkanc.data import files
from qkanc.fitting.held_out import left_out_nodes
from qkanc.model import model_file
from qkanc.objective.rows import Rows
from qkanc.sklearn import KANRegressor
from tests.support.tables import write_csv

pytestmark = pytest.mark.filterwarnings("ignore::qkanc.QkancWarning", "error::RuntimeWarning")

PLAIN = "model { inputs a, b; outputs y; layer * -> 1 }"
WIDE = "model { inputs a, b; outputs y; layer * -> 32; layer 32 -> 1 }"


def rows(count, seed=0, noise=1.0, start=0):
    """The noise grows sixfold with `b`, which the mean does not depend on."""
    random = np.random.default_rng(seed)
    a, b = random.random((2, count))
    y = 2 * (a + start) + noise * (0.1 + 0.5 * b) * random.normal(size=count)
    return {"a": a + start, "b": b, "y": y}


def trained(table, source=PLAIN):
    return qkanc.compile(source=source, train=table).solve()


def held(model, table, level=0.9):
    low, high = model.predict_interval(table, level).T
    return (low <= table["y"]) & (table["y"] <= high)


def assert_calibrated(model, slack=0.03, **how):
    assert held(model, rows(4000, 99, **how)).mean() == pytest.approx(0.9, abs=slack)


@pytest.fixture(scope="module")
def model():
    return trained(rows(2000))


def test_any_level_holds_its_share_and_each_row_gets_its_own_width(model):
    fresh = rows(4000, 99)
    for level in 0.2, 0.5, 0.9, 0.99:
        assert held(model, fresh, level).mean() == pytest.approx(level, abs=0.025)
    widths = np.diff(model.predict_interval(fresh, 0.9))[:, 0]
    assert np.abs(np.log(widths / (3.29 * (0.1 + 0.5 * fresh["b"])))).mean() < 0.1
    ends = np.array([model.predict_interval(fresh, 1 - 0.1**k) for k in range(1, 9)])
    assert (np.diff(ends, axis=0) * [-1, 1] >= 0).all()


def test_skewed_errors_give_lopsided_intervals():
    table = rows(2000, noise=0)
    table["y"] += np.random.default_rng(1).exponential(size=2000)
    model = trained(table)
    sides = model.predict_interval(table) - model.predict(table)[:, None]
    assert sides.mean(axis=0) == pytest.approx(-np.log([0.95, 0.05]) - 1, rel=0.1)


def test_one_layer_has_the_errors_of_fits_without_each_row():
    table = rows(30)
    problem = qkanc.compile(
        source=PLAIN.replace("1 }", "1 { curve = bezier(3) } } minimize mse(train)"), train=table
    )
    plan, t = problem.driver.plan(), np.array([table["a"], table["b"]])
    t = (t - t.min(axis=1, keepdims=True)) / np.ptp(t, axis=1, keepdims=True)
    given = Rows(t, table["y"][:, None], np.full(30, 1 / 30))
    found = left_out_nodes(plan.objective, plan.fit, plan.lattice.top > 0, given)
    powers = np.hstack([np.vander(each, 4) for each in t])
    others = (np.arange(30) != row for row in range(30))
    wanted = [powers[~own] @ np.linalg.lstsq(powers[own], table["y"][own])[0] for own in others]
    assert found == pytest.approx(np.array(wanted), abs=1e-4)


def test_a_fit_that_follows_its_noise_is_judged_by_rows_that_it_left_out():
    source = PLAIN.replace(
        "1 }", "1 { curve = bspline(25) } } minimize mse(train) + 1e-9 * roughness"
    )
    table, fresh = rows(200), rows(4000, 99)
    model = trained(table, source)
    seen, unseen = (np.abs(model.predict(each) - each["y"]) for each in (table, fresh))
    assert np.mean(unseen < np.quantile(seen, 0.9)) < 0.84  # the control
    assert held(model, fresh).mean() > 0.87


def test_a_target_that_is_only_noise_is_covered():
    def noise(count, seed):
        return rows(count, seed) | {"y": np.random.default_rng(seed + 50).normal(size=count)}

    source = PLAIN + " minimize mse(train) + 1e3 * ridge"
    assert held(trained(noise(2000, 0), source), noise(4000, 99)).mean() == pytest.approx(
        0.9, abs=0.02
    )


def test_members_are_calibrated_and_stay_so():
    model = trained(rows(1000), WIDE)
    assert_calibrated(model)
    assert_calibrated(model := model.update(rows(500, 1)))
    assert_calibrated(model.update(rows(500, 2, noise=3)), noise=3)


@pytest.mark.parametrize("size, steps", [(600, 1), (40, 10)])
def test_a_stream_whose_noise_changes_is_followed(model, size, steps):
    for turn, noise in enumerate([1, 3, 0.5]):
        for step in range(steps):
            model = model.update(rows(size, 1 + 10 * turn + step, noise))
        assert_calibrated(model, 0.04, noise=noise)


def test_a_noisy_new_region_leaves_the_old_one_alone(model):
    model = model.update(rows(800, 1, noise=3, start=1))
    assert_calibrated(model, noise=3, start=1)
    assert_calibrated(model, 0.05)


def test_removal_decay_and_merging(model):
    quiet, loud = rows(1000, 1), rows(1000, 2, noise=3)
    assert_calibrated(model.update(loud).update(remove=loud), 0.04)
    assert_calibrated(model.update(loud).update(remove=rows(2000)), 0.04, noise=3)
    assert_calibrated(model.update(decay=0.2))
    merged = qkanc.merge(*(model.update(each, decay=0) for each in (quiet, loud)))
    shares = [held(merged, rows(4000, 99, noise)).mean() for noise in (1, 3)]
    assert np.mean(shares) == pytest.approx(0.9, abs=0.03)


def test_a_model_that_loses_its_bits_gets_wider_intervals():
    source = "param bits = 8\n" + PLAIN.replace(
        "1 }", "1 { encoding = binary(bits, range = [-4, 4]) } }"
    )
    model = trained(rows(1000, noise=0.1), source).update(params={"bits": 3})
    assert held(model, rows(4000, 99, noise=0.1)).mean() > 0.85


def test_outside_the_domain_they_widen_by_the_inputs_effect(model):
    assert held(model, rows(2000, 99, start=1)).mean() > 0.9
    widths = np.diff(model.predict_interval({"a": [0.5, 0.5, 3], "b": [0.99, 3, 0.99]}))[:, 0]
    assert widths[1] < 1.3 * widths[0]
    assert widths[2] > widths[0] + 8


@pytest.mark.parametrize("source", [PLAIN, WIDE])
def test_a_cell_that_the_model_has_no_value_for_widens_them_by_its_inputs_effect(source):
    def table(count, seed, first):
        found, shop = rows(count, seed), first + np.arange(count) % 30
        return found | {
            "shop": np.char.add("s", shop.astype(str)),
            "y": found["y"] + 3 * np.sin(shop),
        }

    model = trained(table(900, 0, 0), source.replace("a, b", "a, b, shop"))
    known, empty = table(2000, 99, 0), np.full(2000, np.nan)
    for new in table(2000, 99, 30), known | {"a": empty}:
        assert held(model, new).mean() > 0.87
    widths = [np.diff(model.predict_interval(e)).mean() for e in (known, known | {"b": empty})]
    assert widths[1] < 1.25 * widths[0]


@pytest.mark.parametrize(
    "loss", ["logmse(train)", "gamma(train)", "quantile(train, 0.8)", "poisson(train)"]
)
def test_other_losses(loss):
    def table(count, seed):
        found, random = rows(count, seed, noise=0), np.random.default_rng(seed + 1)
        means, found["n"] = np.exp(found["y"]), random.uniform(5, 100, count)
        is_count = "poisson" in loss
        drawn = random.poisson(means * found["n"]) if is_count else random.gamma(4, means / 4)
        return found | {"y": drawn}

    source = f"{PLAIN} minimize {loss} + auto * roughness"
    model = trained(table(1000, 0), source + "; data { exposure = n }" * ("poisson" in loss))
    fresh = table(4000, 99)
    fifths = np.split(held(model, fresh)[np.argsort(model.predict(fresh))], 5)
    assert np.mean(fifths) == pytest.approx(0.9, abs=0.03)
    assert np.mean(fifths, axis=1).min() > 0.84
    if "poisson" in loss:
        assert (model.predict_interval(fresh) % 1 == 0).all()


def test_each_output_has_its_own_and_the_estimator_gives_them():
    def arrays(table):
        return np.c_[table["a"], table["b"]], np.c_[table["y"], 1e3 * table["y"] ** 2]

    (x, y), fresh = arrays(rows(1500)), arrays(rows(4000, 99))
    low, high = KANRegressor(()).fit(x, y).predict_interval(fresh[0], 0.8).transpose(2, 0, 1)
    assert np.mean((low <= fresh[1]) & (fresh[1] <= high), axis=0) == pytest.approx(0.8, abs=0.03)


def test_a_sorted_table_that_streams_is_sampled_throughout(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "RESIDENT_BYTES", 0)
    frame = pd.DataFrame(rows(12_000)).sort_values("b")
    for at in range(3):
        frame[4000 * at :][:4000].to_parquet(tmp_path / f"{at}.parquet", index=False)
    assert_calibrated(trained(tmp_path / "*.parquet"), 0.02)


def test_they_are_the_same_however_the_model_travels(model, tmp_path):
    model.save(tmp_path / "model.qkm")
    batch, fresh = rows(100, 1), rows(50, 99)
    twins = model, qkanc.load(tmp_path / "model.qkm"), pickle.loads(pickle.dumps(model))
    updated = [each.update(batch) for each in twins]
    assert batch["y"][:1].tobytes() not in pickle.dumps(updated[0])
    batch["y"][:] = 0
    updated[0].for_prediction().save(tmp_path / "light.qkm")
    first, *others = (
        e.predict_interval(fresh) for e in [*updated, qkanc.load(tmp_path / "light.qkm")]
    )
    assert all(np.array_equal(first, each) for each in others)


def test_the_commands(model, command):
    model.save("model.qkm")
    write_csv(Path("new.csv"), fresh := rows(200, 99))
    found = pd.read_csv(StringIO(command("predict", "model.qkm", "new.csv", "--interval", 0.8)))
    assert list(found) == ["y", "low(y)", "high(y)"]
    ends = model.predict_interval(fresh, 0.8)
    assert found.to_numpy()[:, 1:] == pytest.approx(ends)
    for _ in range(2):
        command("predict", "model.qkm", "new.csv", "--interval", 0.8, "-o", "out.csv")
    metrics = command.json("score", "model.qkm", "new.csv", "--interval", 0.8)
    assert metrics["coverage"] == pytest.approx(held(model, fresh, 0.8).mean())
    assert metrics["width"] == pytest.approx(np.diff(ends).mean())
    assert "between 0 and 1" in command(
        "predict", "model.qkm", "new.csv", "--interval", 90, status=2
    )


def test_models_without_intervals_say_why(lender, loans):
    with pytest.raises(InputError, match="is a class"):
        lender.predict_interval(loans)
    with pytest.raises(InputError, match="older qkanc"):
        qkanc.load(Path(__file__).parents[1] / "fixtures/format-1.qkm").predict_interval({})


def test_too_few_rows_are_refused_until_there_are_more():
    model = trained(rows(12))
    with pytest.raises(InputError, match="errors of 20 rows, and this model has those of 12"):
        model.predict_interval(rows(5))
    assert model.for_prediction().fitted.calibration is None
    assert held(model.update(rows(12, 1)), rows(2000, 99)).mean() > 0.75


def test_a_damaged_calibration_is_refused(model, tmp_path, monkeypatch):
    description, array = model_file.calibration_to_json(model.fitted.calibration.get())
    monkeypatch.setattr(model_file, "calibration_to_json", lambda _: (description, -array))
    model.save(tmp_path / "model.qkm")
    with pytest.raises(InputError, match="the intervals do not fit"):
        qkanc.load(tmp_path / "model.qkm")
