"""The default fit, judged on fresh rows of functions that are known."""

import numpy as np
import pytest

import qkanc
from qkanc.curves import BSpline
from tests.support.tables import smooth_rows

TWO_LAYERS = "layer * -> 8; layer 8 -> 1"


def friedman(rows, inputs=5, noise=0.0, seed=0):
    random = np.random.default_rng(seed)
    x = random.random((rows, inputs))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + x[:, 3:5] @ [10, 5]
    return x, y + noise * random.standard_normal(rows)


def compiled(layers, x, y, seed=0, outputs="y", rest=""):
    table = {f"x{index}": column for index, column in enumerate(x.T)} | {"y": y}
    source = f"model {{ outputs {outputs}; {layers} }}\n{rest}"
    return qkanc.compile(source=source, train=table, seed=seed)


def error(model, x, y):
    return np.sqrt(np.mean((model.predict(x) - y) ** 2))


def test_a_smooth_function_without_noise_is_fitted_closely():
    x, y = friedman(500, seed=1)
    assert error(compiled(TWO_LAYERS, *friedman(1000)).solve(), x, y) < 0.01 * y.std()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "layers",
    ["layer * -> 6; layer 6 -> 4; layer 4 -> 1"]
    + [
        f"layer * -> 5 {{ curve = {curve} }}; layer 5 -> 1 {{ curve = {curve} }}"
        for curve in ("bezier(4)", "fourier(3)", "gaussian(8)", "bspline(5, base = silu)")
    ],
)
def test_every_curve_and_depth_sees_through_the_noise(layers, seed):
    model = compiled(layers, *friedman(600, noise=0.5), seed).solve()
    assert error(model, *friedman(500, seed=1)) < 0.5


def test_useless_inputs_do_little_harm_when_the_fit_takes_turns():
    problem = compiled("layer * -> 8 { curve = bspline(5) }; layer 8 -> 1", *friedman(800, 30, 1))
    assert error(problem.solve(), *friedman(500, 30, seed=1)) < 1


def test_the_units_of_the_target_do_not_matter():
    (x, y), (fresh, truth) = friedman(400, noise=0.5), friedman(500, seed=1)
    errors = [
        error(compiled(TWO_LAYERS, x, y * unit + offset).solve(), fresh, truth * unit + offset)
        / unit
        for unit, offset in [(1, 0), (1e-30, 0), (1e30, 0), (1, 1e9)]
    ]
    assert max(errors) < 1.15 * min(errors)


def test_five_bits_lose_little():
    bits = "layer * -> 8 {{ encoding = binary({0}) }}; layer 8 -> 1 {{ encoding = binary({0}) }}"
    rows, fresh = friedman(600, noise=1), friedman(2000, noise=1, seed=1)
    coarse, fine = (error(compiled(bits.format(n), *rows).solve(), *fresh) for n in (5, 32))
    assert coarse < 1.03 * fine


@pytest.mark.parametrize("rows", [10, 20, 50])
def test_a_tiny_table_does_no_worse_than_a_straight_line(rows):
    ratios = []
    for seed in range(3):
        (x, y), (fresh, truth) = friedman(rows, noise=1, seed=seed), friedman(300, seed=9)
        line = np.c_[fresh, np.ones(300)] @ np.linalg.lstsq(np.c_[x, np.ones(rows)], y)[0]
        ours = error(compiled(TWO_LAYERS, x, y).solve(), fresh, truth)
        ratios.append(ours / np.sqrt(np.mean((line - truth) ** 2)))
    assert np.prod(ratios) < 1


def test_separable_classes_do_not_blow_up():
    x = np.random.default_rng(0).random((1400, 3))
    labels = (x[:, 0] + x[:, 1] > 1).astype(int)
    objective = "minimize logloss(train) + auto * roughness"
    model = compiled(TWO_LAYERS, x[:400], labels[:400], 0, "y: class", objective).solve()
    chances = model.predict_proba(x[400:])[np.arange(1000), labels[400:]]
    assert np.mean(chances > 0.5) > 0.97
    assert -np.log(chances).mean() < 0.1


def batches(rows, seed):
    """The first input takes 40 values, each with an effect of its own."""
    effects, random = np.random.default_rng(0).standard_normal(40), np.random.default_rng(seed)
    batch, other = random.integers(40, size=rows), random.random(rows)
    y = effects[batch] + np.sin(4 * other) + 0.1 * random.standard_normal(rows)
    return np.c_[batch, other], y


def first_layer(problem):
    return [edge for edge in problem.task.network.wiring.edges if edge.layer == 0]


def test_repeated_values_get_a_detail_curve_that_finds_their_own_effects():
    problem = compiled(TWO_LAYERS, *batches(1200, 1))
    details = [edge for edge in first_layer(problem) if edge.curve.degree == 1]
    assert [(e.source, e.target, e.curve) for e in details] == [(0, 7, BSpline(128, 1))]
    assert error(problem.solve(), *batches(500, 2)) < 0.15


@pytest.mark.parametrize(
    "layers",
    [
        "layer * -> 1",
        "layer * -> 3; layer 3 -> 1",
        "layer * -> 8 { curve = bspline(5) }; layer 8 -> 1",
        "layer * -> 8 { shape = increasing }; layer 8 -> 1",
        "layer * -> 8; layer 8 -> 1 { curve = bezier(2) }",
    ],
)
def test_narrow_or_declared_networks_get_no_detail_curve(layers):
    assert {edge.curve.degree for edge in first_layer(compiled(layers, *batches(1200, 1)))} == {3}


@pytest.mark.parametrize("seed", range(4))
def test_two_nodes_find_the_two_that_the_function_needs(seed):
    model = compiled("layer * -> 2; layer 2 -> 1", *friedman(1000, noise=0.5), seed).solve()
    assert error(model, *friedman(500, seed=1)) < 0.3


@pytest.mark.parametrize(("curve", "seed"), [("bezier(3)", 0), ("bspline(3)", 1)])
def test_eight_layers_do_not_fade_to_the_mean(curve, seed):
    widths = ["* -> 2", *["2 -> 2"] * 6, "2 -> 1"]
    layers = "; ".join(f"layer {each} {{ curve = {curve} }}" for each in widths)
    rows = smooth_rows(300)
    problem = qkanc.compile(source=f"model {{ outputs y1; {layers} }}", train=rows, seed=seed)
    assert problem.solve().score(rows)["r2"] > 0.9


def test_a_base_does_not_coarsen_the_range_of_an_offset_target():
    rows = smooth_rows(300, 1)
    rows["y1"] += 1e5
    source = "model { outputs y1; layer 1 -> 1 { curve = bspline(base = silu) } }"
    assert qkanc.compile(source=source, train=rows).solve().score(rows)["r2"] > 0.99


def test_as_many_inputs_as_rows_do_not_fit_the_noise():
    rows, fresh = smooth_rows(40, 40, noise=0.2), smooth_rows(500, 40, seed=1)
    model = qkanc.compile(source="model { outputs y1; layer * -> 1 }", train=rows).solve()
    assert model.score(fresh)["r2"] > 0.5
