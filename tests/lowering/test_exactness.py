"""The BQM's energy is the objective, and its ground state is the best model."""

import dimod
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import qkanc
from qkanc.lowering.hubo import hubo_terms
from qkanc.lowering.size import bqm_variables
from tests.support.oracle import bias_sum, every_model, objective_of, with_levels
from tests.support.tables import smooth_rows

ENCODINGS = [
    "binary(1, range = [0, 1])",
    "binary(2, range = [-0.5, 1])",
    "binary(2)",
    "radix2(-1, 0)",
    "radix2(-1, -1, signed = true)",
    "unary(3, [0, 1.5])",
    "domain_wall(3, [-1, 1])",
    "domain_wall(4)",
]
POLYNOMIALS = ["bezier(1)", "bezier(2)"]
FIRST_CURVES = [
    *POLYNOMIALS,
    "bezier(3)",
    "bspline(intervals = 3, degree = 2)",
    "bspline(intervals = 1, degree = 1, base = silu)",
    "fourier(1)",
    "gaussian(3)",
]


@st.composite
def programs(draw):
    widths = draw(st.lists(st.integers(1, 2), min_size=2, max_size=4))
    layers = []
    for layer in range(len(widths) - 1):
        curves = st.sampled_from(POLYNOMIALS if layer else FIRST_CURVES)

        def options(curves=curves):
            return f"curve = {draw(curves)}; encoding = {draw(st.sampled_from(ENCODINGS))}"

        special = f"edge 1 -> 1 {{ {options()} }}" if draw(st.booleans()) else ""
        layers.append(f"layer {widths[layer]} -> {widths[layer + 1]} {{ {options()}; {special} }}")
    outputs = ", ".join(f"y{index + 1}" for index in range(widths[-1]))
    extra = st.sampled_from(["", "+ 0.9 * mse(validation)", "+ 1e-3 * roughness + 0.01 * ridge"])
    weight = "data { weight = w }" if draw(st.booleans()) else ""
    model = f"model {{ outputs {outputs}; {'; '.join(layers)} }}"
    return f"{weight}\n{model}\nminimize mse(train) {draw(extra)}", widths


def sets_for(source, widths):
    sets = {
        name: smooth_rows(count, widths[0], seed=count, outputs=widths[-1])
        for name, count in (("train", 101), ("validation", 30))
    }
    for rows in sets.values() if "weight" in source else ():
        rows["w"] = np.arange(len(rows["x1"])) % 3 * 0.5
    return sets


def assert_energy_is_objective(problem, sets, seed=0):
    model, rng = problem.solve(), np.random.default_rng(seed)
    tolerance = 1e-12 * bias_sum(problem.bqm)
    assert model.objective.value == pytest.approx(objective_of(model.fitted, sets), rel=1e-9)
    for _ in range(4):
        sample = problem.encode(model)
        assert abs(problem.bqm.energy(sample) - objective_of(model.fitted, sets)) <= tolerance
        assert (problem.decode(sample).fitted.levels == model.fitted.levels).all()
        model = with_levels(model, rng.integers(0, model.fitted.lattice.top + 1))


@settings(max_examples=30)
@given(programs(), st.integers(0, 100))
def test_energy_is_the_objective_computed_from_predictions(program, seed):
    source, widths = program
    sets = sets_for(source, widths)
    problem = qkanc.compile(source=source, **sets)
    assume(not problem.task.why_no_bqm() and bqm_variables(problem.task.network.wiring) < 1200)
    assert problem.bqm.num_variables <= bqm_variables(problem.task.network.wiring)
    assert_energy_is_objective(problem, sets, seed)


@pytest.mark.parametrize(
    "model",
    [
        "inputs x1, x2 in [-1, 2]: periodic, kind; layer 3 -> 1 { encoding = binary(3) }",
        "inputs x1, kind; layer 2 -> 1 { curve = bezier(1); encoding = binary(1) }"
        "; layer 1 -> 1 { curve = bezier(3); encoding = binary(2) }",
        "inputs x1, x2; layer 2 -> 1 { curve = bspline(60); encoding = binary(2) }",
        "inputs x1, x2; layer 2 -> 1 { shape = increasing; edge x2 -> 1 { shape = decreasing } }",
        "inputs x1, x2; layer 2 -> 2 { encoding = binary(1); curve = bezier(2)"
        "; edge x1 -> 2 { scale = log }; edge x2 -> 1 { scale = quantile } }"
        "; layer 2 -> 1 { curve = bezier(2); encoding = binary(2) }",
    ],
)
def test_energy_with_classes_scales_shapes_and_empty_cells(model):
    rows = smooth_rows(300)
    rows["kind"] = np.array(["a", "b", "c"] * 100, object)
    rows["x1"][::17] = np.nan
    source = f"model {{ outputs y1; {model} }}"
    assert_energy_is_objective(qkanc.compile(source=source, train=rows), {"train": rows})


SMALL = [
    ("layer 2 -> 1 { curve = bezier(2); encoding = binary(2, range = [-1, 1]) }", 2),
    ("layer 1 -> 1 { curve = bezier(2); encoding = domain_wall(5, [-1, 2]) }", 1),
    ("layer 1 -> 1 { curve = fourier(1); encoding = radix2(-1, 0, signed = true) }", 1),
    (
        "layer 1 -> 1 { curve = bezier(1); encoding = radix2(0, 0) }"
        "; layer 1 -> 1 { curve = bezier(2); encoding = binary(1, range = [-30, 2]) }",
        1,
    ),
    (
        "layer 1 -> 1 { curve = bezier(1); encoding = domain_wall(3, [0, 1]) }"
        "; layer 1 -> 1 { curve = bezier(1); encoding = binary(1, range = [-0.5, 2]) }",
        1,
    ),
    ("; ".join(["layer 1 -> 1 { curve = bezier(1); encoding = binary(1, [0, 1.5]) }"] * 2), 1),
]


@pytest.mark.parametrize(("layers", "inputs"), SMALL)
def test_ground_state_is_the_best_model_by_brute_force(layers, inputs):
    rows = smooth_rows(40, inputs, 1, noise=0.3)
    source = f"model {{ outputs y1; {layers} }}\nminimize mse(train)"
    problem = qkanc.compile(source=source, train=rows)
    solved = problem.solve()
    best = min(np.mean((each.predict(rows) - rows["y1"]) ** 2) for each in every_model(solved))
    ground = dimod.ExactSolver().sample(problem.bqm).first
    assert ground.energy == pytest.approx(best, abs=1e-12 * bias_sum(problem.bqm))
    assert problem.decode(ground.sample).objective.value == pytest.approx(best)
    assert solved.objective.value == pytest.approx(best)
    assert problem.solve("exact", strategy="direct").objective.value == pytest.approx(best)
    assert problem.lower_bound <= best


def test_the_hubo_is_the_objective_in_bits_alone():
    rows = smooth_rows(40, 1)
    problem = qkanc.compile(source=f"model {{ outputs y1; {SMALL[3][0]} }}", train=rows)
    terms = hubo_terms(problem.driver.lower())
    for model in every_model(problem.solve()):
        bits = problem.driver.lower().layout.encode(model.fitted.levels)
        energy = sum(value for monomial, value in terms.items() if all(bits[b] for b in monomial))
        assert energy == pytest.approx(objective_of(model.fitted, {"train": rows}))
