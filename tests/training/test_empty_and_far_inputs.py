"""Empty cells have a value of their own, unknown categories the average, and far cells no say."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
import sympy

import qkanc
from qkanc.export.formula_text import latex_source, text_blocks
from qkanc.sklearn import KANRegressor
from tests.exports.models import assert_close, random_model
from tests.exports.test_code import Compiled, check_python, needs_cc
from tests.retraining.support import assert_as_fresh, joined, trained
from tests.support.command import Command

pytestmark = pytest.mark.filterwarnings("ignore::qkanc.QkancWarning")

ONE, DEEP = "layer * -> 1", "layer * -> 2; layer 2 -> 1"
PRICES = {None: 100.0, "big": 200.0, "small": 150.0}


def source(layers=ONE, inputs="*"):
    return f"model {{ inputs {inputs}; outputs y; {layers} }}"


@pytest.fixture(params=["api", "command", "estimator"])
def route(request):
    return request.param


@pytest.fixture(params=[ONE, DEEP], ids=["one layer", "deep"])
def fit(request, route, tmp_path, capsys):
    """Trains on some rows, and returns the predictions for others and what training said."""
    text, command = source(request.param), Command(capsys)

    def by_command(rows, asked):
        paths = [tmp_path / name for name in ("m.qkan", "rows.csv", "m.qkm", "asked.csv")]
        paths[0].write_text(text)
        rows.to_csv(paths[1], index=False)
        asked.assign(y=0).to_csv(paths[3], index=False)
        paths[2].unlink(missing_ok=True)
        command("run", paths[0], "--train", paths[1], "-o", paths[2])
        said = " ".join(command.err.split())
        return np.array(command("predict", *paths[2:]).split()[1:], float), said

    def fit(rows, asked):
        rows, asked = pd.DataFrame(rows), pd.DataFrame(asked)
        if route == "command":
            return by_command(rows, asked)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            if route == "api":
                model = trained(text, rows)
            else:
                model = KANRegressor(hidden_layer_sizes=(2,) * (request.param == DEEP))
                model.fit(rows.drop(columns="y"), rows["y"])
        return model.predict(asked), " ".join(str(each.message) for each in caught)

    return fit


def pools(choices, chances, count=400, seed=0):
    rng = np.random.default_rng(seed)
    pool = rng.choice(np.array(choices, object), count, p=chances)
    return {"pool": pool, "y": np.array([PRICES[each] for each in pool]) + rng.normal(size=count)}


def waves(count=400, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 6, count)
    return {"x": x, "y": np.cos(x) + 0.1 * rng.normal(size=count)}


def with_cells(rows, cell, every, name="x"):
    column = rows[name].copy()
    column[3::every] = cell
    return rows | {name: column}


def test_an_empty_class_cell_has_its_own_value_and_an_unknown_one_the_average(fit):
    rows = pools([None, "big", "small"], [0.6, 0.3, 0.1])
    found, _ = fit(rows, {"pool": [None, "big", "small", "olympic"]})
    assert found[:3] == pytest.approx(list(PRICES.values()), abs=1)
    assert found[3] == pytest.approx(rows["y"].mean(), abs=5)


def test_an_empty_number_has_its_own_value_and_bends_nothing(fit):
    rows, grid = with_cells(waves(), np.nan, 5), np.linspace(0.2, 5.8, 29)
    rows["y"][3::5] = 3.0
    found, _ = fit(rows, {"x": [np.nan, *grid]})
    assert found == pytest.approx([3, *np.cos(grid)], abs=0.08)


def test_a_sentinel_does_no_harm_and_is_named(fit):
    rows, test = waves(), waves(seed=1)
    clean, said = fit(rows, {"x": test["x"]})
    assert "far from" not in said
    dirty, said = fit(with_cells(rows, -999, 100), {"x": test["x"]})
    assert np.std(dirty - test["y"]) < 1.1 * np.std(clean - test["y"])
    assert "`x` is -999 here and as far out in 3 more rows" in said


def test_in_one_layer_the_average_is_exact_by_every_path(tmp_path):
    rows = pools(["big", "small"], [0.8, 0.2])
    model = trained(source(inputs='pool in ["big", "small", "tiny"]'), rows)
    model.save(path := tmp_path / "m.qkm")
    mean = model.predict(rows).mean()
    for each in model, qkanc.load(path):
        assert each.predict({"pool": ["olympic", None, "tiny"]}) == pytest.approx([mean] * 3)
        for cell in "olympic", None, "tiny":
            assert each.predict({"pool": cell}) == pytest.approx([mean])


def test_test_rows_are_scored_as_they_are_predicted():
    test = {"pool": ["olympic", None, "big"], "y": [150.0, 160.0, 200.0]}
    model = trained(source(), pools(["big", "small"], [0.8, 0.2]), test=test)
    assert model.fitted.metrics["test"]["mse"] == pytest.approx(model.score(test)["mse"])


@pytest.mark.parametrize(("count", "cell"), [(30, 9999), (200, -1e30), (50_000, -1000)])
def test_one_far_cell_leaves_the_domain_alone(count, cell):
    rows = with_cells(waves(count), cell, count)
    problem = qkanc.compile(source=source(), train=rows)
    (column,), usual = problem.task.network.inputs, np.delete(rows["x"], 3)
    assert (column.low, column.high) == (usual.min(), usual.max())
    assert "row 4: `x` is " in str(problem.warnings[0])


@pytest.mark.parametrize("count", [40, 1000, 50_000])
def test_honest_tails_and_declared_domains_are_kept(count):
    rng = np.random.default_rng(0)
    rows = {f"skew{spread}": rng.lognormal(0, spread, count) for spread in (1, 2, 3)}
    rows["rare"] = rng.lognormal(0, 1.5, count) * (rng.random(count) < 0.05)
    rows |= with_cells(waves(count), -999, count)
    problem = qkanc.compile(source=source(inputs="*, x in [-1000, 6]"), train=rows)
    *others, declared = problem.task.network.inputs
    assert not problem.warnings
    assert (declared.low, declared.high) == (-1000, 6)
    assert all(each.high == rows[each.name].max() for each in others)


def test_a_shape_holds_beside_empty_and_far_cells():
    rows = with_cells(waves(), np.nan, 7)
    rows["y"], rows["x"][0] = np.nan_to_num(rows["x"], nan=-5), 999
    model = trained(source(ONE + " { shape = increasing }"), rows)
    assert (np.diff(model.predict({"x": np.linspace(-2000, 2000, 4001)})) >= 0).all()
    assert model.predict({"x": None}) == pytest.approx([-5], abs=0.1)
    assert model.update(source=source(ONE + " { shape = increasing; encoding = binary(6) }"))


@cache
def gappy_case():
    """A deep model with empty and far cells, and rows that have those and unknown categories."""
    rows = with_cells(waves(), -999, 100) | pools([None, "big", "small"], [0.5, 0.3, 0.2])
    rows |= {"z": with_cells(waves(seed=1), np.nan, 9)["x"], "k": np.resize([2, 5, np.nan], 400)}
    layers = "layer * -> 2 { curve = bezier(2) }; layer 2 -> 1 { curve = bezier(2) }"
    asked = {
        "x": np.resize([-999, -400, np.nan, 3, 999], 420),
        "pool": np.resize(np.array(["big", "", "N/A", "olympic", "small", "x" * 99, "NA"]), 420),
        "z": np.resize([np.nan, 1, 9], 420),
        "k": np.resize([2, 5, np.nan, 7], 420),
    }
    return random_model(source(layers, "*, k: class"), rows), asked


def test_python_and_one_row_agree_with_predict(tmp_path):
    model, asked = gappy_case()
    check_python(model, asked)
    model.save(path := tmp_path / "m.qkm")
    loaded = qkanc.load(path)
    alone = [loaded.predict({k: own[row] for k, own in asked.items()})[0] for row in range(30)]
    assert_close(alone, model.predict(asked)[:30])
    assert model.count_unusual(asked).far == 84


@needs_cc
def test_c_agrees_with_predict(tmp_path):
    model, asked = gappy_case()
    Compiled(model, tmp_path).check(asked)


def test_torch_agrees_with_predict():
    pytest.importorskip("torch")
    model, asked = gappy_case()
    module = model.to_torch()
    assert_close(module.predict(module.encode(asked)), model.predict(asked))


def test_the_formula_agrees_with_predict():
    model, asked = gappy_case()
    indices = {"big": 0, "small": 1, "olympic": 9, "x" * 99: 9}
    cells = asked | {"pool": np.array([indices.get(each, np.nan) for each in asked["pool"]])}
    function = sympy.lambdify(sympy.symbols(list(cells)), model.formula())
    assert_close(function(*cells.values()), model.predict(asked))
    text = "\n".join(line for block in text_blocks(model.fitted, 3, 100) for line in block)
    assert "if full(z)" in text
    assert "< x\n" in text
    assert r"\operatorname{full}" in latex_source(model.fitted)


def declared(layers):
    inputs = 'x in [0, 6], pool in ["big", "small"]'
    return source(layers, inputs) + "\nminimize mse(train) + 1e-4 * ridge"


FIXED = "{ curve = bezier(2); encoding = binary(2, range = [-1, 1]) }"


@pytest.mark.parametrize("layers", [f"{ONE} {FIXED}", f"{ONE} {FIXED}; layer 1 -> 1 {FIXED}"])
def test_empty_cells_may_first_come_in_an_update_or_a_merge(layers, tmp_path):
    full = pools(["big", "small"], [0.5, 0.5], 99) | waves(99)
    gappy = pools([None, "big"], [0.5, 0.5], 99) | with_cells(waves(99, 1), np.nan, 4)
    # The median fills empty cells, so a fresh compile must find the same.
    full["x"][:60] = gappy["x"][:60:2] = gappy["x"][1:60:4] = 3.0
    text, both = declared(layers), joined(full, gappy)
    first = trained(text, full)
    first.update(gappy).save(path := tmp_path / "m.qkm")
    for model in qkanc.load(path), qkanc.merge(first, trained(text, gappy)):
        assert_as_fresh(model, text, both)
        assert_as_fresh(model.update(remove=full), text, gappy)
        shares = [np.mean(both["pool"] == each) for each in ("big", "small", None)]
        assert model.fitted.network.inputs[0].shares == pytest.approx(shares)


def test_an_update_warns_where_old_rows_were_filled():
    rows = waves()
    model = trained(source(), rows, validation=with_cells(waves(seed=1), np.nan, 9))
    with pytest.warns(qkanc.RowsWarning, match="`x` are filled.*`validation` rows"):
        model.update(with_cells(waves(seed=2), np.nan, 9))
