import itertools

import numpy as np
import pytest

from qkanc.fitting.closest_vector import nearest_levels
from qkanc.solvers.annealing import Monomials, anneal


def box(top):
    return np.array(list(itertools.product(*(range(each + 1) for each in top))))


@pytest.mark.parametrize("seed", range(10))
def test_rounding_finds_the_nearest_point_of_a_skewed_lattice(seed):
    rng = np.random.default_rng(seed)
    triangle, top = np.linalg.qr(rng.normal(size=(5, 5)) + 3)[1], rng.integers(1, 6, 5)
    centre = rng.uniform(-1, top + 1)
    found = nearest_levels(triangle, centre, np.zeros(5), top, 100_000)
    costs = np.square((box(top) - centre) @ triangle.T).sum(axis=1)
    assert (found == box(top)[costs.argmin()]).all()


@pytest.mark.parametrize("seed", range(5))
def test_annealing_finds_the_least_of_a_polynomial(seed):
    rng, top = np.random.default_rng(seed), np.array([3, 4, 2, 5])
    monomials = Monomials.of([[], [0], [1], [2], [3], [0, 1], [2, 2], [1, 2, 3]], 4)
    root = rng.normal(size=(4, 8)) * [10, 1, 1, 1, 1, 0.3, 0.3, 0.1]
    form, start = root.T @ root, np.zeros(4, np.int64)
    gradient = form @ monomials.values(start)
    found = anneal(monomials, form, gradient, start, top, np.full(10, 100.0), 0.1, 500, seed)
    costs = [np.sum((root @ monomials.values(levels)) ** 2) for levels in box(top)]
    assert (found == box(top)[np.argmin(costs)]).all()
