"""`exact` against brute force, and what it claims when it is stopped."""

from math import prod

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import qkanc
from qkanc.fitting import branch_and_bound, optimum
from qkanc.fitting.candidates import scored
from tests.lowering.test_exactness import programs, sets_for


def brute_force(objective, lattice):
    every = np.indices(lattice.top + 1).reshape(len(lattice.top), -1).T
    return min(scored(objective, lattice, levels).value for levels in every)


def unaided(patch, visits):
    """Take away the annealing, which would find these optima alone, and split boxes early."""
    patch.setattr(optimum, "anneal_levels", lambda objective, lattice, levels, *_: (levels, 0))
    patch.setattr(branch_and_bound, "_VISITS_A_BOX", visits)


@settings(max_examples=40)
@given(programs(), st.integers(0, 100), st.sampled_from([1, 20, 10**5]), st.booleans())
def test_the_proof_agrees_with_brute_force(program, seed, visits, lists):
    source, widths = program
    rng = np.random.default_rng(seed)
    problem = qkanc.compile(source=source, **sets_for(source, widths))
    assume(not problem.task.why_no_bqm())
    plan = problem.driver.plan(needs_fit=False)
    lattice = plan.lattice
    for point in rng.permutation(len(lattice.top)):  # until brute force is quick
        if prod((lattice.top + 1).tolist()) > 600:
            top = lattice.top * (np.arange(len(lattice.top)) != point)
            lattice = type(lattice)(lattice.low, lattice.step, top)
    with pytest.MonkeyPatch.context() as patch:
        unaided(patch, visits)
        patch.setattr(optimum, "_MOST_LISTED", 1024 * lists)
        found = optimum.prove_optimum(plan.objective, lattice, rng.integers(0, lattice.top + 1))
    assert found.is_proven and found.lower_bound == found.value
    assert found.value == pytest.approx(brute_force(plan.objective, lattice), rel=1e-8)
