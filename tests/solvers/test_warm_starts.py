"""Samplers that begin at the current model, and those that list only some of their parameters."""

import dimod
import pytest
from dwave.preprocessing import FixVariablesComposite
from dwave.samplers import SteepestDescentSolver

import qkanc
from qkanc.base.errors import InputError
from qkanc.solvers.adapter import DimodSampler
from qkanc.solvers.local import Neal, Tabu
from tests.solvers.problems import FOUR_BIT_REG3, dense, solve


@pytest.fixture(scope="module")
def problem():
    return qkanc.compile(source=FOUR_BIT_REG3)


class Tracked(SteepestDescentSolver):
    def __init__(self):
        super().__init__()
        self.inputs = []

    def sample(self, bqm, **parameters):
        self.inputs.append({"bqm": bqm, **parameters})
        return super().sample(bqm, **parameters)


def test_a_composite_that_changes_the_variables_is_not_warm_unasked(problem):
    fixing = FixVariablesComposite(tracked := Tracked(), algorithm="roof_duality")
    problem.solve(DimodSampler(fixing, jobs=3))
    assert tracked.inputs and not any("initial_states" in each for each in tracked.inputs)


def test_a_parameter_that_is_not_listed_is_a_slip_or_is_passed_with_a_warning():
    with pytest.raises(InputError, match="did you mean `num_reads`"):
        DimodSampler(Tracked(), reads=5)
    with pytest.raises(InputError, match="`jobs` is 0"):
        DimodSampler(Tracked(), jobs=0)
    with pytest.warns(qkanc.QkancWarning, match="does not list `colour`"):
        assert DimodSampler(Tracked(), colour=5).parameters == {"colour": 5}


@pytest.mark.parametrize("warm", [None, True, False])
def test_what_begins_at_the_current_model(problem, warm):
    tracked = Tracked()
    model = problem.solve(DimodSampler(tracked, jobs=3, warm=warm))
    direct, *windows = (each.get("initial_states") for each in tracked.inputs)
    if warm is False:
        assert windows == [None, None]
    else:
        assert len(windows) == 2 and not any(each.record.sample.any() for each in windows)
    if warm:
        rounded = problem.driver.finished_plan().value
        assert tracked.inputs[0]["bqm"].energies(direct)[0] == pytest.approx(rounded)
        assert model.fitted.outcome.usage["control"] <= rounded
    else:  # the sampler is not lent the classical fit unasked
        assert direct is None


@pytest.mark.parametrize("sampler", [Neal(5, warm=True), Tabu(1, warm=True)], ids=str)
def test_a_warm_local_solver_stays_in_the_deep_valley_that_it_is_given(sampler):
    pairs = {(i, j): -1 for i in range(30) for j in range(i)}
    bqm = dimod.BinaryQuadraticModel({}, pairs, 0, "SPIN")
    with sampler.connect() as connection:
        for seed in range(4):
            spin = 1 - 2 * (seed % 2)
            (samples,) = connection.sample([bqm], seed, "result", dict.fromkeys(range(30), spin))
            assert (samples.record.sample == spin).all()


def test_a_sampler_that_takes_no_initial_states_cannot_be_warm():
    with pytest.raises(InputError, match="cannot be given `initial_states`"):
        DimodSampler(dimod.ExactSolver(), warm=True)


def test_openjij_gets_the_reads_and_the_seed_that_it_does_not_list():
    import openjij

    assert not {"num_reads", "seed"} & set(openjij.SASampler().parameters)
    sampler = DimodSampler(openjij.SASampler(), num_reads=7, num_sweeps=2)
    first, again, other = (solve(sampler, dense(30), seed=seed)[0][0] for seed in (1, 1, 2))
    assert len(first) == 7 and first.record.tobytes() == again.record.tobytes()
    assert first.record.tobytes() != other.record.tobytes()
    with pytest.raises(InputError, match="did you mean `num_reads`"):
        DimodSampler(openjij.SASampler(), num_read=7)
