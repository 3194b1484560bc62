"""The parts of the continuous fit, against dense NumPy and SciPy."""

from itertools import islice

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der, rosen_hess

import qkanc
from qkanc.fitting.evidence import Evidence
from qkanc.fitting.lbfgs import lbfgs
from qkanc.objective.blocks import blocks_of
from qkanc.objective.regularisers import regulariser_of

POLYLINES = "layer * -> 3 { curve = bspline(6, degree = 1) }; layer 3 -> 1"


def objective_of(layers):
    x = np.random.default_rng(0).random((3, 200))
    table = {"a": x[0], "b": x[1], "y": 50 * x[0] * x[1] + x[2]}
    return qkanc.compile(
        source=f"model {{ outputs y; {layers} }}", train=table
    ).driver.first_objective


def test_lbfgs_reaches_rosenbrocks_minimum_and_stays_in_the_box():
    start = np.array([0.5, 0.0])
    inverse = np.linalg.inv(rosen_hess(start) / 2)

    def way(high):
        def slope(step):
            return rosen(start + step), rosen_der(start + step) / 2

        tries = lbfgs(slope, inverse.dot, np.zeros(2), np.full(2, -9.0), np.full(2, high))
        return zip(*islice(tries, 40), strict=True)

    steps, values = way(9.0)
    assert (np.diff(values) <= 0).all()
    np.testing.assert_allclose(start + steps[-1], [1, 1], atol=1e-4)
    assert np.max(next(way(0.3))) <= 0.3


@pytest.mark.parametrize("kind", ["roughness", "ridge"])
def test_a_term_and_its_derivatives_are_those_of_its_roots(kind):
    wiring, random = objective_of(POLYLINES).wiring, np.random.default_rng(0)
    term, points = regulariser_of(kind, wiring), random.standard_normal(wiring.size)
    weights, form = random.random(len(wiring.edges)), np.zeros((wiring.size,) * 2)
    for own, root, weight in zip(wiring.points, term.roots, weights, strict=True):
        form[np.ix_(own, own)] = weight * root.T @ root
    gradients, hessian = np.zeros((2, wiring.size)), np.zeros_like(form)
    value = term.add_gradient(gradients[0], points, weights)
    term.add_to(gradients[1], hessian, points, weights, np.arange(wiring.size))
    np.testing.assert_allclose([value, term.by_edge(points) @ weights], points @ form @ points)
    np.testing.assert_allclose(gradients, [form @ points] * 2, atol=1e-8)
    np.testing.assert_allclose(hessian, form, atol=1e-8)


@pytest.mark.parametrize("layers", ["layer * -> 1", POLYLINES])
def test_the_effective_number_of_points_is_the_trace_of_the_hat_matrix(layers):
    objective = objective_of(layers)
    wiring, (block,) = objective.wiring, blocks_of(objective.wiring)
    points = np.random.default_rng(0).random(wiring.size) / 2
    whole, bare = (
        objective.quadratic_model(points, block),
        objective.loss.quadratic_model(points, block),
    )
    evidence = Evidence(wiring, ["roughness"], np.ones(len(wiring.edges), bool))
    evidence.observe(objective, points, whole, block)
    damped = whole.hessian + np.diag(objective.point_units * 1e-9)
    expected = np.trace(np.linalg.solve(damped, bare.hessian))
    assert evidence.freedom == pytest.approx(expected, rel=1e-3)
