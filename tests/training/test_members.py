"""Networks that are fitted by minibatches, and the choice of layers."""

import numpy as np
import pytest

import qkanc
from qkanc.fitting import ensemble
from qkanc.objective import streamed_loss
from qkanc.sklearn import KANClassifier, KANRegressor
from qkanc.training import reading
from tests.support.command import Command
from tests.support.interrupts import interrupt
from tests.support.tables import write_csv

pytestmark = pytest.mark.filterwarnings("ignore::qkanc.QkancWarning")

WIDE = "layer * -> 64; layer 64 -> *"


def product(a, b, c):
    return np.sin(5 * a * b) + c


def plain_sum(a, b, c):
    return np.sin(3 * a) + b + 0 * c


def table(function=product, count=1500, noise=0.2, seed=0):
    random = np.random.default_rng(seed)
    x = random.random((3, count))
    return dict(zip("abc", x, strict=True)) | {
        "y": function(*x) + noise * random.normal(size=count)
    }


def compiled(layers, rows, rest="", **options):
    return qkanc.compile(source=f"model {{ outputs y; {layers} }}\n{rest}", train=rows, **options)


def error(model, function=product):
    return model.score(table(function, noise=0, seed=1))["rmse"]


def is_by_members(model):
    return model.stages[-1].name == "minibatches and rounding"


def test_inputs_that_act_together_get_hidden_nodes_and_pasting_gives_the_same_model():
    model = compiled("", table()).solve()
    assert error(model) < 0.07 < 0.25 < error(compiled("layer * -> 1", table()).solve())
    assert dict(model.choice.errors)[0] > 1.3 * dict(model.choice.errors)[model.choice.nodes]
    pasted = compiled(model.choice.layers, table()).solve()
    np.testing.assert_array_equal(pasted.predict(table()), model.predict(table()))


@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_plain_sum_gets_one_layer_that_retrains_exactly(noise):
    problem = compiled("", table(plain_sum, 600, noise))
    model = problem.solve()
    assert model.fitted.network.widths == [3, 1]
    assert problem.bqm.num_variables
    updated = model.update(table(plain_sum, 600, noise, seed=2))
    assert updated.metrics["train"]["rows"] == 1200
    assert error(updated, plain_sum) < 0.001 + 0.15 * noise


def test_a_formula_without_noise_is_left_to_gauss_newton():
    model = compiled("", table(count=400, noise=0)).solve()
    assert model.choice.nodes == 8
    assert error(model) < 0.005


@pytest.mark.parametrize("curve", ["fourier(3)", "gaussian(6)", "bspline(4, base = silu)"])
def test_members_fit_declared_curves(curve):
    layers = f"layer * -> 16 {{ curve = {curve} }}; layer 16 -> 1 {{ curve = {curve} }}"
    model = compiled(layers, table()).solve()
    assert is_by_members(model)
    assert error(model) < 0.15


def test_members_keep_a_shape_against_the_rows():
    rules = "edge a -> * { shape = increasing }; edge c -> * { shape = decreasing }"
    rows = table(lambda a, b, c: a * b + 0.2 * np.sin(9 * a) - c)
    model = compiled(f"layer * -> 40 {{ {rules} }}; layer 40 -> 1", rows).solve()
    assert is_by_members(model)
    assert model.metrics["train"]["r2"] > 0.6
    grid = np.stack(np.meshgrid(*[np.linspace(0.01, 0.99, 15)] * 3, indexing="ij"), axis=-1)
    found = model.predict(grid.reshape(-1, 3)).reshape(15, 15, 15)
    assert np.diff(found, axis=0).min() > -1e-12
    assert np.diff(found, axis=2).max() < 1e-12


@pytest.mark.parametrize(("unit", "offset"), [(1e-30, 0), (1e60, 0), (1, 1e9)])
def test_single_precision_does_not_show_in_any_units(unit, offset):
    rows, fresh = table(), table(noise=0, seed=1)
    model = compiled(WIDE, rows | {"y": rows["y"] * unit + offset}).solve()
    assert np.std((model.predict(fresh) - offset) / unit - fresh["y"]) < 0.07


def test_a_written_objective_is_minimised_further_than_members_go():
    rows, layers = table(count=300), "layer * -> 16 { curve = bspline(3) }; layer 16 -> 1"
    written = compiled(layers, rows, "minimize mse(train) + 1e-9 * roughness").solve()
    assert not is_by_members(written)
    assert written.metrics["train"]["mse"] < compiled(layers, rows).solve().metrics["train"]["mse"]


def test_threads_change_nothing_and_seeds_do():
    one, two = (compiled("", table(), threads=count).solve() for count in (1, 2))
    np.testing.assert_array_equal(one.fitted.coordinates, two.fitted.coordinates)
    assert (compiled("", table(), seed=1).solve().predict(table()) != one.predict(table())).any()


def test_a_sorted_stream_is_learnt_in_stretches_that_hold_each_row_once(monkeypatch):
    rows = table(count=6000)
    rows = {name: column[np.argsort(rows["a"])] for name, column in rows.items()}
    for module in reading, streamed_loss:
        monkeypatch.setattr(module, "MOST_CELLS_CACHED", 0)
    monkeypatch.setattr(streamed_loss, "_STRETCH_CELLS", 8000)
    problem = compiled(WIDE, rows)
    stretches = [own.targets[:, 0] for own, _ in problem.driver.loss.stretches()]
    assert max(map(len, stretches)) < 2000
    np.testing.assert_array_equal(np.sort(np.concatenate(stretches)), np.sort(rows["y"]))
    assert error(problem.solve()) < 0.09


@pytest.mark.parametrize("after", [0, 1])
def test_ctrl_c_keeps_the_members_as_they_are(after, monkeypatch):
    problem = compiled(WIDE, table(), threads=1)
    interrupt(monkeypatch, (ensemble, "_trained"), after)
    with pytest.raises(qkanc.Interrupted) as caught:
        problem.solve()
    assert np.isfinite(caught.value.model.predict(table())).all()


def test_windows_lower_the_objective_and_keep_the_accuracy():
    problem = compiled(WIDE, table())
    rounded, sampled = problem.solve(), problem.solve("neal(jobs = 6, reads = 10)")
    assert sampled.objective.value < rounded.objective.value
    assert error(sampled) < 1.1 * error(rounded)


@pytest.fixture(params=["api", "command", "estimator"])
def train(request, capsys, tmp_path, monkeypatch):
    """A function from rows and hidden nodes to a model, by each route."""
    monkeypatch.chdir(tmp_path)

    def by_route(rows, hidden, is_class=False):
        layers = f"layer * -> {hidden[0]}; layer {hidden[0]} -> *" if hidden else "layer * -> *"
        source = f"model {{ outputs y{': class' * is_class}; {layers} }}"
        if request.param == "api":
            return qkanc.compile(source=source, train=rows).solve()
        if request.param == "command":
            (tmp_path / "m.qkan").write_text(source)
            Command(capsys)("run", "m.qkan", "--train", write_csv(tmp_path / "t.csv", rows))
            return qkanc.load("m.qkm")
        inputs = pytest.importorskip("pandas").DataFrame(rows).drop(columns="y")
        return (KANClassifier if is_class else KANRegressor)(hidden).fit(inputs, rows["y"]).model_

    return by_route


@pytest.mark.parametrize(
    ("train", "hidden"), [("api", (8,)), ("command", ()), ("estimator", ())], indirect=["train"]
)
def test_150_classes_need_no_hessian(train, hidden):
    random = np.random.default_rng(0)
    labels = np.arange(2500) % 150
    x = random.random((150, 4))[labels].T + 0.02 * random.normal(size=(4, 2500))
    rows = dict(zip("abcd", x, strict=True)) | {"y": labels}
    model = train({name: column[:1500] for name, column in rows.items()}, hidden, is_class=True)
    assert is_by_members(model)
    found = model.predict({name: rows[name][1500:] for name in "abcd"})
    assert np.mean(found == labels[1500:]) > 0.9


def test_1900_categories_under_hidden_nodes_need_no_hessian(train):
    random = np.random.default_rng(0)
    codes, x, effects = np.arange(12_000) % 1900, random.random(12_000), random.normal(size=1900)
    truth, kinds = effects[codes] * (1 + x), np.char.add("k", codes.astype(str))
    model = train({"kind": kinds, "x": x, "y": truth + 0.3 * random.normal(size=len(x))}, (8,))
    assert is_by_members(model)
    assert np.std(model.predict({"kind": kinds, "x": x}) - truth) < 0.2 * truth.std()


def test_a_straight_line_in_skewed_inputs_gets_one_layer():
    random = np.random.default_rng(0)
    x = random.lognormal(size=(5, 600))
    y = random.normal(size=5) @ x + 0.3 * random.normal(size=600)
    assert compiled("", dict(zip("abcde", x, strict=True)) | {"y": y}).task.choice.nodes == 0


@pytest.mark.parametrize("regulariser", ["1e-5 * roughness", "auto * roughness + auto * edges"])
def test_a_written_regulariser_gets_a_network_that_gauss_newton_can_fit(regulariser):
    problem = compiled("", table(count=300), f"minimize mse(train) + {regulariser}")
    assert list(dict(problem.task.choice.errors)) == [0, 8]
    assert error(problem.solve()) < 0.2


def test_very_uneven_weights_are_honoured_and_do_little_harm():
    rows, rest = table(count=3000), "data { weight = w }"
    uneven = 1 + np.random.default_rng(1).pareto(1, 3000)
    assert error(compiled(WIDE, rows | {"w": uneven}, rest).solve()) < 0.15
    is_heavy = np.arange(3000) % 2
    rows |= {"y": rows["y"] + is_heavy, "w": 1 + 8 * is_heavy}
    fresh = table(noise=0, seed=1)
    shift = compiled(WIDE, rows, rest).solve().predict(fresh) - fresh["y"]
    assert shift.mean() == pytest.approx(0.9, abs=0.03)
