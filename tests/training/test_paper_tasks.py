"""The five tasks of arXiv 2407.16020, and NIST's certified regressions."""

from pathlib import Path

import numpy as np
import pytest
from dwave.samplers import SimulatedAnnealingSampler

import qkanc

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("name", "variables", "best"),
    [("reg1", 62, 0.9803), ("sph", 48, 0.9784), ("reg3a", 56, 0.9634), ("reg3b", 65, 0.9898)],
)
def test_every_seed_reaches_the_best_model_on_the_lattice(name, variables, best):
    for seed in range(20):
        problem = qkanc.compile(EXAMPLES / f"{name}.qkan", seed=seed)
        assert round(problem.metrics(problem.solve())["test"]["r2"], 4) == best
    assert problem.bqm.num_variables <= variables


@pytest.mark.parametrize("name", ["circle", "moon"])
def test_classes_do_no_worse_than_annealing_the_bqm(name):
    problem = qkanc.compile(EXAMPLES / f"{name}.qkan")
    model = problem.solve()
    samples = SimulatedAnnealingSampler().sample(problem.bqm, num_reads=300, seed=1)
    assert model.objective.value <= samples.first.energy + 1e-9
    assert problem.metrics(model)["test"]["accuracy"] > 0.96


def test_the_papers_penalty_is_a_multiple_of_the_largest_coefficient():
    source = (EXAMPLES / "sph.qkan").read_text() + "solve { penalty = %s }"
    free, held = (
        qkanc.compile(source=source % rule, params={"rows": 500})
        for rule in ("1e-300", "20 * largest")
    )
    linear, (_, _, quadratic), _ = free.bqm.to_numpy_vectors()
    largest = max(np.abs(linear).max(), np.abs(quadratic).max())
    assert held.driver.lower().penalty == pytest.approx(20 * largest)


@pytest.mark.parametrize(
    ("file", "degree", "certified"),
    [("Filip.dat", 10, 0.795851382172941e-03), ("Longley.dat", 1, 836424.055505915)],
)
def test_the_lower_bound_is_nists_certified_residual(real_tables, file, degree, certified):
    target, *inputs = np.loadtxt(real_tables / file, skiprows=60).T
    rows = {"y": target} | {f"x{index}": column for index, column in enumerate(inputs)}
    source = f"model {{ outputs y; layer * -> 1 {{ curve = bezier({degree}) }} }}"
    bound = qkanc.compile(source=source, train=rows).lower_bound
    assert len(target) * bound == pytest.approx(certified, rel=1e-6)


@pytest.mark.parametrize("outlier", [1e2, 1e3, 1e5, 1e8, 1e11])
@pytest.mark.parametrize("degree", [1, 3, 6])
def test_a_far_outlier_never_lifts_the_bound_above_the_truth(outlier, degree):
    x = np.append(np.linspace(0, 1, 200), outlier)
    y = np.append(np.sin(6 * x[:-1]), 0.0)
    source = f"model {{ outputs y; layer * -> 1 {{ curve = bezier({degree}) }} }}"
    bound = qkanc.compile(source=source, train={"x": x, "y": y}).lower_bound
    # One polynomial that is 0 at the outlier, so the true minimum is no higher than its error.
    basis = np.polynomial.chebyshev.chebvander(2 * x - 1, degree - 1)[:-1]
    basis *= 1 - x[:-1, None] / outlier
    assert bound <= np.linalg.lstsq(basis, y[:-1])[1][0] / len(x) * (1 + 1e-9)


@pytest.mark.parametrize("curve", ["bspline", "fourier", "gaussian"])
def test_every_curve_fits_a_sine_through_one_bqm(curve):
    problem = qkanc.compile(EXAMPLES / f"sine_{curve}.qkan")
    model = problem.solve()
    x = np.linspace(0, 2 * np.pi, 50)
    assert np.abs(model.predict({"x": x}) - np.sin(x)).max() < 0.1
    assert problem.bqm.energy(problem.encode(model)) == pytest.approx(
        model.objective.value, abs=1e-9
    )
