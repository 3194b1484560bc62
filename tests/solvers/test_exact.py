"""`exact` against brute force, and what it claims when it is stopped."""

from dataclasses import replace
from math import prod

import numpy as np
import pytest

import qkanc
from benchmarks.common import EXAMPLES
from qkanc.fitting import branch_and_bound, optimum
from qkanc.fitting.branch_and_bound import BranchAndBound, Budget
from qkanc.fitting.candidates import scored
from qkanc.fitting.closest_vector import Rules
from qkanc.fitting.linear_layer import forms_of, rules_of
from qkanc.fitting.optimum import prove_optimum
from qkanc.fitting.relaxation import Quadratic
from qkanc.network.lattice import Lattice
from qkanc.solvers.exact import Exact
from tests.lowering.test_exactness import ENCODINGS, FIRST_CURVES, POLYNOMIALS
from tests.support.interrupts import interrupt
from tests.support.oracle import objective_of
from tests.support.tables import smooth_rows

pytestmark = pytest.mark.filterwarnings("ignore::qkanc.QkancWarning")
WIDTHS = [(1, 1), (2, 1), (3, 1), (1, 2), (2, 2), (1, 1, 1), (2, 1, 1), (1, 2, 1), (1, 1, 1, 1)]


def every_level(top):
    return np.indices(top + 1).reshape(len(top), -1).T


def brute_force(objective, lattice):
    return min(scored(objective, lattice, levels).value for levels in every_level(lattice.top))


def unaided(monkeypatch, visits):
    """Take away the annealing, which would find these optima alone, and split boxes early."""
    monkeypatch.setattr(optimum, "anneal_levels", lambda _, start, *rest: (start.levels, 0))
    monkeypatch.setattr(branch_and_bound, "_VISITS_A_BOX", visits)


def small_model(rng):
    """A random objective, on a lattice with few enough models to list. Some curves are off."""
    widths, layers = WIDTHS[rng.integers(len(WIDTHS))], []
    for layer in range(len(widths) - 1):
        curve = rng.choice(POLYNOMIALS if layer or rng.random() < 0.5 else FIRST_CURVES)
        can_rise = curve.startswith("bezier") or "degree = 2" in curve
        ways = ["", "", "shape = increasing", "shape = decreasing"][: 3 if layer else 4]
        shape = rng.choice(ways) if can_rise else ""
        options = f"curve = {curve}; encoding = {rng.choice(ENCODINGS)}; {shape}"
        layers.append(f"layer {widths[layer]} -> {widths[layer + 1]} {{ {options} }}")
    outputs = ", ".join(f"y{index + 1}" for index in range(widths[-1]))
    extra = rng.choice(["", "+ 1e-3 * roughness", "+ 1e-4 * roughness + 0.01 * ridge"])
    source = f"model {{ outputs {outputs}; {'; '.join(layers)} }}\nminimize mse(train) {extra}"
    rows = smooth_rows(rng.choice([5, 80]), widths[0], rng.integers(99), outputs=widths[-1])
    problem = qkanc.compile(source=source, train=rows)
    if problem.task.why_no_bqm():
        return small_model(rng)
    objective = replace(problem.driver.first_objective, constant=rng.choice([0, 0.1]))
    wiring = objective.wiring
    lattice = Lattice.declared(wiring)
    low = np.where(lattice.is_open, rng.uniform(-1, 0, wiring.size) * ~wiring.is_rise, lattice.low)
    step = np.where(lattice.is_open, rng.uniform(0.1, 0.7, wiring.size), lattice.step)
    lattice = Lattice(low, step, lattice.top)
    for edge in rng.permutation(len(wiring.edges)):
        if prod((lattice.top + 1).tolist()) > 2500:
            lattice = lattice.without(wiring.points[edge])
    return (objective, lattice) if lattice.top.any() else small_model(rng)


@pytest.mark.parametrize("seed", range(32))
def test_the_proof_agrees_with_brute_force(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    objective, lattice = small_model(rng)
    best = brute_force(objective, lattice)
    for visits, listed in (10**5, 1024), (12, 0):
        unaided(monkeypatch, visits)
        monkeypatch.setattr(optimum, "_MOST_LISTED", listed)
        found = prove_optimum(objective, lattice, rng.integers(0, lattice.top + 1))
        assert found.is_proven and found.lower_bound == found.value
        assert found.value == pytest.approx(best, rel=1e-6)
        assert (scored(objective, lattice, found.levels).levels == found.levels).all()
    for nodes in 1, 300_000:
        stopped = prove_optimum(objective, lattice, lattice.top, nodes)
        assert stopped.lower_bound <= best * (1 + 1e-6) and best <= stopped.value * (1 + 1e-6)


@pytest.mark.parametrize("seed", range(16))
def test_bounds_hold_at_every_step_on_singular_quadratics(monkeypatch, seed):
    """Three sets of three levels are twins, and two more levels share a ceiling or have many."""
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(branch_and_bound, "_VISITS_A_BOX", int(rng.choice([10, 100, 3000])))
    top = np.array([2] * 9 + [[3, 3], [40, 1]][seed % 2])
    groups = np.r_[0:10, 9 + seed % 2]
    root = rng.normal(size=(rng.integers(3, 14), 11)) * 10 ** rng.uniform(-1, 0.5, 11)
    root[:, 2:9:3] = root[:, :1] - root[:, 0:9:3] - root[:, 1:9:3]
    target = root @ rng.uniform(-0.5, top + 0.5) + rng.normal(size=len(root))
    every = every_level(top)
    every = every[every[:, 9:].sum(axis=1) <= 3] if seed % 2 == 0 else every
    best = np.square(every @ root.T - target).sum(axis=1).min()

    quadratic = Quadratic(target @ target, -root.T @ target, root.T @ root, top)
    rules = Rules(top, groups, np.r_[np.repeat([1, 2, 4], 3), 0, 0])
    search = BranchAndBound(quadratic, rules, quadratic.value + 1, 1e-9, lambda levels: True)
    while search.bound < search.value:
        assert search.bound <= best + 1e-8
        search.step(Budget(10**9))
    assert np.square(root @ search.levels - target).sum() == pytest.approx(best, abs=1e-8)


@pytest.mark.parametrize("shape", ["", "shape = increasing", "shape = decreasing"])
@pytest.mark.parametrize("visits", [8, 10**5])
def test_curves_that_can_trade_heights_lose_no_optimum(monkeypatch, shape, visits):
    options = f"curve = bezier(1); encoding = binary(2, [-0.5, 1]); edge 2 -> 1 {{ {shape} }}"
    source = f"model {{ outputs y1; layer 3 -> 1 {{ {options}; edge 3 -> 1 {{ {shape} }} }} }}"
    objective = qkanc.compile(source=source, train=smooth_rows(50, 3)).driver.first_objective
    lattice, linear = Lattice.declared(objective.wiring), np.arange(6)
    (form,) = forms_of(objective, lattice, linear, np.zeros((1, 6), int))
    quadratic = Quadratic(form[0, 0], form[0, 1:], form[1:, 1:], lattice.top)
    assert set(rules_of(objective.wiring, linear, quadratic).twins) == {1, 2, 4}
    unaided(monkeypatch, visits)
    found = prove_optimum(objective, lattice, lattice.top)
    assert found.value == pytest.approx(brute_force(objective, lattice))


def one_layer(encoding, inputs=8):
    rows = smooth_rows(400, inputs, noise=0.3)
    source = f"model {{ outputs y1; layer * -> 1 {{ curve = bspline(6); encoding = {encoding} }} }}"
    return qkanc.compile(source=source, train=rows), rows


@pytest.mark.parametrize(
    ("encoding", "inputs"), [("binary(1)", 8), ("binary(1, range = [-0.3, 0.5])", 6)]
)
def test_a_layer_of_up_to_72_variables_is_proven_for_the_ranges_of_its_model(encoding, inputs):
    problem, rows = one_layer(encoding, inputs)
    model = problem.solve("exact(nodes = 100_000_000)")
    fitted, usage = model.fitted, model.fitted.outcome.usage
    assert fitted.outcome.bqm["variables"]["total"] == 9 * inputs and usage["proof"]["is_proven"]
    assert usage["proof"]["lower_bound"] == pytest.approx(objective_of(fitted, {"train": rows}))
    assert usage["error"]["sampler"] == 0 and usage["control"] > model.objective.value
    again = prove_optimum(problem.driver.plan().objective, fitted.lattice, fitted.levels * 0)
    assert again.value == pytest.approx(model.objective.value)


def test_reg3b_is_proven():
    problem = qkanc.compile(EXAMPLES / "reg3b.qkan")
    model = problem.solve("exact", strategy="direct")
    assert model.fitted.outcome.usage["proof"]["is_proven"]
    assert model.objective.value == pytest.approx(problem.solve("lattice(10)").objective.value)


@pytest.mark.parametrize("bits", [8, 16, 32])
def test_fine_lattices_are_proven(bits):
    model = one_layer(f"binary({bits}, range = [-2, 2])", inputs=1)[0].solve(
        "exact(nodes = 20_000_000)"
    )
    assert model.fitted.outcome.usage["proof"]["is_proven"]


def test_a_search_that_is_stopped_gives_its_gap(monkeypatch):
    problem, _ = one_layer("binary(1, range = [-2, 2])")
    monkeypatch.setattr(branch_and_bound, "_VISITS_A_BOX", 1000)
    limited = problem.solve("exact(nodes = 600_000)")
    assert "raise `nodes`" in limited.fitted.outcome.notes[-1]
    best = problem.solve("exact(nodes = 50_000_000)").objective.value
    interrupt(monkeypatch, (branch_and_bound, "enumerate_levels"), 1)
    interrupted = problem.driver.train(Exact(), None, 0)
    assert interrupted.outcome.interrupted
    for outcome in limited.fitted.outcome, interrupted.outcome:
        proof = outcome.usage["proof"]
        assert not proof["is_proven"]
        assert problem.lower_bound < proof["lower_bound"] < best <= outcome.value
        assert proof["gap"] == pytest.approx(1 - proof["lower_bound"] / outcome.value)


def test_rounding_errors_that_show_are_no_proof():
    outcome = (
        one_layer("binary(24, range = [-1e6, 1e6])", inputs=1)[0]
        .solve("exact(nodes = 20_000_000)")
        .fitted.outcome
    )
    assert not outcome.usage["proof"]["is_proven"] and "rounding errors" in outcome.notes[-1]


def test_a_deep_model_beyond_reach_gives_its_gap():
    options = "{ curve = bezier(1); encoding = binary(8) }"
    source = f"model {{ outputs y1; layer 2 -> 2 {options}; layer 2 -> 1 {options} }}"
    problem = qkanc.compile(source=source, train=smooth_rows())
    outcome = problem.solve("exact").fitted.outcome
    assert outcome.usage["proof"]["lower_bound"] == problem.lower_bound < outcome.value
