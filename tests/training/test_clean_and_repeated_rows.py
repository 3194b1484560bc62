"""Clean targets, repeated rows, shapes within a range, and fine curves, by every route."""

import json
from functools import cache

import dimod
import numpy as np
import pytest

import qkanc
from qkanc.api.vocabulary import BUILTINS
from qkanc.jobs.bundle import read_bundle
from qkanc.sklearn import KANRegressor
from tests.support.command import Command
from tests.support.tables import write_csv

pytestmark = pytest.mark.filterwarnings("ignore::qkanc.QkancWarning")

HIDDEN = pytest.mark.parametrize("hidden", [(), (2,)], ids=["one layer", "deep"])


def source(hidden=(), options="", objective=""):
    widths = ["*", *hidden, 1]
    layers = [
        f"layer {widths[at]} -> {widths[at + 1]} {{ {options} }}" for at in range(len(hidden) + 1)
    ]
    return f"model {{ outputs y: number; {'; '.join(layers)} }}\n{objective}"


def trained(rows, *design):
    return qkanc.compile(source=source(*design), train=rows, threads=1).solve()


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Command(capsys)


@pytest.fixture(params=["api", "command", "estimator"])
def train(request, command, tmp_path):
    """A function from rows to a model with the columns x0, x1, … and y."""

    def by_route(rows, hidden, curve=None, encoding=None, plain=False):
        given = {"curve": curve, "encoding": encoding}
        options = "; ".join(f"{name} = {value}" for name, value in given.items() if value)
        design = hidden, options, "minimize mse(train)" * plain
        if request.param == "api":
            return trained(rows, *design)
        if request.param == "command":
            (tmp_path / "m.qkan").write_text(source(*design))
            command("run", "m.qkan", "--train", write_csv(tmp_path / "t.csv", rows), "--json")
            return qkanc.load("m.qkm")
        estimator = KANRegressor(hidden, curve=curve, hidden_curve=curve, n_jobs=1)
        estimator.set_params(encoding=encoding or "auto", roughness=0 if plain else "auto")
        *inputs, y = rows.values()
        return estimator.fit(np.column_stack(inputs), y).model_

    return by_route


def table(function, count=200, noise=0.0, seed=0):
    random = np.random.default_rng(seed)
    x0, x1 = random.random((2, count))
    return {"x0": x0, "x1": x1, "y": function(x0, x1) + noise * random.normal(size=count)}


def plane(a, b):
    return 90 * a - 7 * b + 12


def wave(a, b):
    return np.cos(5 * a)


def picked(rows, places):
    return {name: column[places] for name, column in rows.items()}


def repeated(rows, times):
    return picked(rows, np.repeat(np.arange(len(rows["y"])), times))


def error(model, rows):
    return np.sqrt(np.mean((model.predict(rows) - rows["y"]) ** 2))


@cache
def noisy_fit(hidden):
    rows = table(wave, 120, 0.3)
    return rows, trained(rows, hidden)


def bits(model):
    return {len(edge.encoding.weights) for edge in model.fitted.network.wiring.edges}


def counted(rows, hidden=()):
    return qkanc.compile(source=source(hidden), train=rows).driver.loss.rows


# ---- Bits ----


@HIDDEN
def test_a_plane_comes_back(train, hidden):
    rows = table(plane)
    assert error(train(rows, hidden), rows) < 1e-5 * np.ptp(rows["y"])


@HIDDEN
def test_rounding_a_strong_input_does_not_drown_a_weak_one(train, hidden):
    rows = table(lambda a, b: 2000 * a + np.cos(5 * b), noise=0.05)
    model = train(rows, hidden)
    assert model.objective.value < 1.01 * model.fitted.outcome.relaxed
    assert error(model, rows) < 0.055


@HIDDEN
def test_noisy_rows_keep_eight_bits_and_declared_bits_stay(hidden):
    assert bits(noisy_fit(hidden)[1]) == {8}
    assert bits(trained(table(plane), hidden, "encoding = binary(8)")) == {8}


def test_only_the_bits_left_out_are_chosen():
    model = trained(table(plane), (), "edge x1 -> 1 { encoding = binary(6) }")
    chosen, declared = (edge.encoding.bits for edge in model.fitted.network.wiring.edges)
    assert chosen > 8 and declared == 6


def test_the_bqm_has_the_chosen_bits():
    problem = qkanc.compile(source=source((), "curve = bezier(2)"), train=table(plane, noise=1e-3))
    model = problem.solve()
    (count,), sample = bits(model), problem.encode(model)
    assert count > 8 and problem.bqm.num_variables == 6 * count
    assert problem.bqm.energy(sample) == pytest.approx(model.objective.value, abs=1e-9)
    assert problem.decode(sample).objective == model.objective
    assert model.problem().bqm.variables == problem.bqm.variables
    assert problem.metrics(model)["train"]["rmse"] < 1.1e-3
    assert bits(problem.solve("neal(2, jobs = 2)", strategy="stepwise")) == {count}


def test_more_bits_never_cost_the_exact_bqm(monkeypatch):
    for module in ("training.driver", "fitting.precision"):
        monkeypatch.setattr(f"qkanc.{module}.MOST_VARIABLES", 70)
    problem = qkanc.compile(source=source((), "curve = bezier(2)"), train=table(plane))
    assert min(bits(problem.solve())) > 11
    assert problem.bqm.num_variables == 6 * 11
    assert "room for 11 bits" in problem.solve("neal(2)", strategy="direct").fitted.outcome.notes[0]


@pytest.mark.parametrize("strategy", ["direct", "stepwise"])
def test_builds_and_reports_have_the_chosen_bits(command, tmp_path, strategy):
    (tmp_path / "m.qkan").write_text(source((), "curve = bezier(2)"))
    given = "m.qkan", "--train", write_csv(tmp_path / "t.csv", table(plane, noise=1e-3))
    report = command("run", *given)
    (count,) = bits(qkanc.load("m.qkm"))
    built = command("compile", *given, "--strategy", strategy, "--emit", "job", "--emit", "ir")
    (listing,), (folder,) = (tmp_path.glob(f"build/*.{ending}") for ending in ("ir", "job"))
    assert count > 8 and all(f"{6 * count} bits" in text for text in (report, built))
    assert f"{count})" in listing.read_text()
    job = read_bundle(folder, BUILTINS)
    assert list(json.loads((folder / "map.json").read_text())) == list(job.bqm.variables)
    zeros = dimod.SampleSet.from_samples_bqm(dict.fromkeys(job.bqm.variables, 0), job.bqm)
    assert job.model(zeros, "zeros", {}).outcome.value == pytest.approx(zeros.first.energy, 1e-3)


def test_updates_and_merges_choose_the_bits_again(tmp_path):
    text = "model { inputs x0 in [0, 1], x1 in [0, 1]; outputs y; layer 2 -> 1 }"
    clean, noisy = table(plane), table(plane, noise=9, seed=1)
    fine, coarse = (qkanc.compile(source=text, train=rows).solve() for rows in (clean, noisy))
    assert bits(fine.update(noisy)) == bits(qkanc.merge(fine, coarse)) == {8}
    qkanc.merge(coarse, fine).save(tmp_path / "m.qkm")
    assert error(qkanc.load(tmp_path / "m.qkm").update(remove=noisy), clean) < 1e-3


# ---- Repeated rows ----


@HIDDEN
def test_repeated_rows_fit_as_the_rows_once(train, hidden):
    (rows, once), new = noisy_fit(hidden), table(wave, 500, seed=1)
    all_over, in_part = (train(repeated(rows, times), hidden) for times in (8, [1, 1, 3] * 40))
    assert all_over.fitted.network.wiring.size == once.fitted.network.wiring.size
    assert error(all_over, new) == pytest.approx(error(once, new), rel=0.05)
    assert error(in_part, new) < 1.4 * error(once, new)


@HIDDEN
def test_whole_sample_weights_still_weigh(hidden):
    x = np.random.default_rng(0).random((60, 1))
    estimator = KANRegressor(hidden, n_jobs=1)
    estimator.fit(np.vstack([x, x]), np.repeat([0.0, 1.0], 60), np.repeat([9, 3], 60))
    assert estimator.predict(x).mean() == pytest.approx(0.25, abs=0.02)


def discrete_tables(count=2000):
    random = np.random.default_rng(0)
    a, b, mood = *random.integers(0, 6, (2, count)), random.normal(size=count)
    answers = np.clip(np.rint(1.5 * mood + 0.5 * random.normal(size=(8, count))), -2, 2)
    return {
        "classes": {"a": a, "b": b, "y": random.random(count) < a / 6},
        "counts": {"a": a, "b": b, "y": random.poisson(np.exp(a - 2.0))},
        "claims": {"a": a, "y": (random.random(count) < 0.1) * random.gamma(2, 50, count)},
        "rare": {"a": a, "b": 2 * a, "c": -a, "d": a // 2, "y": random.random(count) < 0.01},
        "survey": {f"q{at}": each for at, each in enumerate(answers)}
        | {"y": mood > random.logistic(0, 0.3, count)},
        "lookup": {"a": np.array([f"k{each}" for each in 6 * a + b]), "y": np.sin(6 * a + b)},
    }


@HIDDEN
@pytest.mark.parametrize("name", discrete_tables())
def test_rows_that_are_equal_by_chance_all_count(name, hidden):
    rows = discrete_tables()[name]
    assert counted(rows | {"y": rows["y"] * 1.0}, hidden) == 2000


@HIDDEN
@pytest.mark.parametrize(("count", "times"), [(300, 2), (300, 100), (20_000, 2)])
@pytest.mark.parametrize("rounded", ["x0 x1", "y"])
def test_copies_are_found_beside_discrete_columns(rounded, count, times, hidden):
    rows = table(wave, count, 0.3)
    rows |= {name: np.rint(2 * rows[name]) for name in rounded.split()}
    assert counted(picked(rows, np.tile(np.arange(count), times)), hidden) == count


def test_copies_come_and_go_with_their_batch(tmp_path):
    def evidence(model):
        model.save(tmp_path / "m.qkm", force=True)
        return qkanc.load(tmp_path / "m.qkm").problem().driver.loss.rows

    once, other = table(wave, 200, 0.3), table(wave, 70, 0.3, seed=1)
    model = trained(repeated(once, 3)).update(other)
    assert evidence(model) == 270
    assert evidence(model.update(remove=other)) == 200
    assert evidence(model.update(remove=repeated(once, 3))) == 70
    assert evidence(model.update(remove=repeated(once, 2))) == 270
    assert evidence(model.update(decay=0.5)) == 135
    assert evidence(qkanc.merge(model, model.update(repeated(other, 2), decay=0))) == 340


def test_a_file_that_is_a_copy_can_be_removed(tmp_path):
    rows = table(wave, 200, 0.3)
    write_csv(tmp_path / "a.csv", rows)
    copy = write_csv(tmp_path / "b.csv", picked(rows, slice(150)))
    model = trained(str(tmp_path / "*.csv")).update(remove=copy)
    assert model.problem().driver.loss.rows == 200


# ---- A shape within a range ----

IN_RANGE = "curve = bezier(2); shape = {}; encoding = binary(2, range = [0, 1])"


@pytest.mark.parametrize(("shape", "start"), [("increasing", 0), ("decreasing", 1)])
@pytest.mark.parametrize(
    ("hidden", "solver", "strategy"),
    [
        *((hidden, "lattice", None) for hidden in [(), (1,)]),
        *((hidden, "neal(4, jobs = 8)", None) for hidden in [(), (1,)]),
        *((hidden, "neal(4, jobs = 8)", "stepwise(start = random)") for hidden in [(), (1,)]),
        ((), "exact", "direct"),
    ],
)
def test_a_shape_stays_in_its_range(hidden, solver, strategy, shape, start):
    x = np.linspace(0, 1, 60)
    rows = {"x": x, "y": 3 * abs(x - start)}
    later = "; layer 1 -> 1 { curve = bezier(1); encoding = binary(2, range = [0, 1]) }"
    text = (
        f"model {{ outputs y; layer 1 -> 1 {{ {IN_RANGE.format(shape)} }}{later * len(hidden)} }}"
    )
    model = qkanc.compile(source=text, train=rows).solve(solver, strategy=strategy)
    predicted = model.predict(rows)[:: 1 - 2 * start]
    assert predicted.min() > -1e-9 and predicted.max() == pytest.approx(1)
    assert np.diff(predicted).min() > -1e-9


@HIDDEN
def test_a_shape_in_a_range_is_the_best_that_fits_there(command, tmp_path, hidden):
    x = np.linspace(0, 1, 200)
    options = "shape = increasing; encoding = binary(10, range = [0, 1])"
    (tmp_path / "m.qkan").write_text(source((1,) * len(hidden), options))
    command("run", "m.qkan", "--train", write_csv(tmp_path / "t.csv", {"x": x, "y": 2 * x}))
    model = qkanc.load("m.qkm")
    assert model.fitted.points.max() < 1 + 1e-9
    assert error(model, {"x": x, "y": np.minimum(2 * x, 1)}) < 0.05


# ---- Fine curves ----


@pytest.mark.parametrize(
    ("train", "encoding"),
    [("api", None), ("command", None), ("estimator", "binary(30)")],
    indirect=["train"],
)
def test_fine_curves_do_not_stick(train, encoding):
    x0, x1 = np.random.default_rng(0).uniform(-1, 1, (2, 1000))
    rows = {"x0": x0, "x1": x1, "y": np.exp(np.sin(np.pi * x0) + x1**2)}
    assert error(train(rows, (1,), "bspline(50)", encoding, plain=True), rows) < 1e-6
