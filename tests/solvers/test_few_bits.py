"""Learnt ranges and the control, against least squares and brute force in NumPy."""

import json
from itertools import product

import dimod
import numpy as np
import pytest
from scipy.special import comb

import qkanc

pytestmark = pytest.mark.filterwarnings("ignore:rounding has cost")

RANDOM = "stepwise(start = random)"
SMALL = """
model {{
    inputs a in [0, 1], b in [0, 1]
    outputs y
    layer 2 -> 1 {{ curve = bezier({degree}); encoding = binary({bits}) }}
}}
minimize mse(train)
"""
SPLINES = "model {{ outputs y; layer * -> 1 {{ curve = bspline(9); encoding = binary({}) }} }}"


def rows(seed=0, count=400, inputs="ab"):
    random = np.random.default_rng(seed)
    x = random.random((len(inputs), count))
    waves = np.sin(random.uniform(2, 7, (len(x), 1)) * x + random.uniform(0, 6, (len(x), 1)))
    y = 50 + random.uniform(1, 3, len(x)) @ waves + 0.2 * random.standard_normal(count)
    return dict(zip(inputs, x, strict=True)) | {"y": y}


def error_with_best_ranges(table, levels):
    """`levels` is inputs by the points of a Bézier curve."""
    k, degree = np.arange(levels.shape[1]), levels.shape[1] - 1
    columns = [
        comb(degree, k) * x[:, None] ** k * (1 - x[:, None]) ** (degree - k) @ own
        for x, own in zip((table["a"], table["b"]), levels, strict=True)
    ]
    design = np.column_stack([np.ones(len(table["y"])), *columns])
    return np.mean((design @ np.linalg.lstsq(design, table["y"])[0] - table["y"]) ** 2)


def levels_of(model):
    return model.fitted.levels[np.array(model.fitted.network.wiring.points)]


@pytest.mark.parametrize(("seed", "degree", "bits"), [(0, 4, 1), (1, 4, 1), (2, 4, 1), (3, 2, 2)])
def test_the_classical_solver_finds_the_best_levels_and_ranges_of_all(seed, degree, bits):
    table = rows(seed, 100)
    problem = qkanc.compile(source=SMALL.format(degree=degree, bits=bits), train=table)
    every = np.reshape(list(product(range(2**bits), repeat=2 * degree + 2)), (-1, 2, degree + 1))
    model = problem.solve()
    best = min(error_with_best_ranges(table, levels) for levels in every)
    assert model.objective.value == pytest.approx(best, rel=1e-4)
    assert np.mean((model.predict(table) - table["y"]) ** 2) == pytest.approx(best, rel=1e-4)
    assert problem.bqm.energy(problem.encode(model)) == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize("solver", ["neal(5, jobs = 4)", "random(jobs = 3)", "tabu(1, jobs = 2)"])
@pytest.mark.parametrize("strategy", [None, "direct", RANDOM])
def test_a_samplers_model_has_the_best_ranges_for_its_levels(solver, strategy):
    table = rows()
    problem = qkanc.compile(source=SMALL.format(degree=6, bits=2), train=table)
    model = problem.solve(solver, strategy=strategy)
    best = error_with_best_ranges(table, levels_of(model))
    assert model.objective.value == pytest.approx(best, rel=1e-6)
    own = model.problem()
    assert own.bqm.energy(own.encode(model)) == pytest.approx(best, rel=1e-6)


def test_the_direct_bqms_energy_is_the_error_at_the_best_height(tmp_path):
    table = rows()
    problem = qkanc.compile(source=SMALL.format(degree=4, bits=1), train=table)
    problem.solve("random(20, jobs = 1)", strategy="direct", record=tmp_path / "run.jsonl")
    job = json.loads((tmp_path / "run.jsonl").read_text().splitlines()[-1])
    for sample, energy in dimod.SampleSet.from_serializable(job["samples"][0]).data(
        ["sample", "energy"]
    ):
        errors = problem.decode(sample).predict(table) - table["y"]
        assert energy == pytest.approx(errors.var())


@pytest.mark.parametrize(
    "layers",
    [
        "layer * -> 1 { curve = fourier(3); encoding = binary(1) }",
        "layer * -> 1 { curve = gaussian(8); encoding = binary(1) }",
        "layer * -> 1 { curve = bspline(5, base = silu); encoding = unary(3) }",
        "layer * -> 1 { encoding = binary(1); edge a -> * { encoding = binary(8) } }",
        "layer * -> 2 { encoding = binary(1) }; layer 2 -> 1 { encoding = binary(1) }",
        "layer * -> 16 { encoding = binary(2) }; layer 16 -> 1 { encoding = binary(2) }",
    ],
)
def test_few_bits_keep_most_of_a_signal(layers):
    model = qkanc.compile(source=f"model {{ outputs y; {layers} }}", train=rows(count=200)).solve()
    assert model.metrics["train"]["r2"] > 0.75


@pytest.mark.parametrize(("bits", "least"), [(1, 0.75), (2, 0.93), (3, 0.97), (6, 0.99)])
@pytest.mark.parametrize("is_class", [False, True])
def test_a_straight_line_is_not_smoothed_into_a_constant(bits, least, is_class):
    table = rows(inputs="abc")
    line = table["a"] + table["b"] + 0.001 * (table["y"] - 50)
    table["y"] = line > 1 if is_class else line
    source = (
        f"model {{ outputs y{': class' * is_class}; layer * -> 1 {{ encoding = binary({bits}) }} }}"
    )
    found = qkanc.compile(source=source, train=table).solve().score(table)
    assert found["accuracy" if is_class else "r2"] > least


def test_one_bit_tells_classes_apart():
    table = rows()
    table["y"] = table["y"] > np.median(table["y"])
    source = SPLINES.format(1).replace("outputs y", "outputs y: class")
    assert qkanc.compile(source=source, train=table).solve().score(table)["accuracy"] > 0.85


@pytest.mark.parametrize("solver", ["lattice", "neal(jobs = 5)"])
def test_a_learnt_range_keeps_a_shape(solver):
    source = "model { outputs y; layer * -> 1 { encoding = binary(1); shape = increasing } }"
    x = np.linspace(0, 1, 200)
    table = {"x": x, "y": 3 * x + np.sin(9 * x)}
    model = qkanc.compile(source=source, train=table).solve(solver)
    assert np.diff(model.predict(table)).min() > -1e-9 and model.metrics["train"]["r2"] > 0.5


def test_annealing_beats_coin_flips_with_the_same_jobs_and_reads():
    problem = qkanc.compile(source=SPLINES.format(1), train=rows(inputs="abcde"))
    model = problem.solve("qpu_sim(10, jobs = 4)", strategy=RANDOM)
    assert model.objective.value < 1.1 * problem.solve().objective.value
    assert model.fitted.outcome.usage["control"] > 1.5 * model.objective.value


@pytest.mark.parametrize("strategy", [None, "direct", "stepwise", RANDOM])
def test_coin_flips_are_their_own_control(strategy):
    problem = qkanc.compile(source=SPLINES.format(1), train=rows())
    model = problem.solve("random(7, jobs = 3)", strategy=strategy, seed=4)
    assert model.fitted.outcome.usage["control"] == model.objective.value


def test_costly_rounding_is_warned_of(recwarn):
    qkanc.compile(source=SPLINES.format(8), train=rows()).solve()
    qkanc.compile(source=SPLINES.format(8), train=rows()).solve("random(jobs = 1)", strategy=RANDOM)
    assert not recwarn
    with pytest.warns(qkanc.QkancWarning, match=r"rounding has cost \d+% of the fit"):
        qkanc.compile(source=SMALL.format(degree=3, bits=1), train=rows()).solve()


def test_one_bit_of_concrete(real_tables):
    source = "model { outputs strength; layer * -> 1 { encoding = binary(1) } }"
    model = qkanc.compile(source=source, train=real_tables / "concrete.csv").solve()
    assert model.metrics["train"]["r2"] > 0.8
