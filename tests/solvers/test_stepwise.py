"""Training on samplers, through the Python API."""

from pathlib import Path

import dimod
import numpy as np
import pytest
from dwave.samplers import RandomSampler, SimulatedAnnealingSampler

import qkanc
from qkanc.base.errors import InputError
from qkanc.lowering.windows import window
from qkanc.solvers.adapter import DimodSampler
from tests.solvers.problems import CONCRETE, FOUR_BIT_REG3

EXAMPLES = Path(__file__).parents[2] / "examples"
RANDOM = "stepwise(start = random)"


@pytest.fixture(scope="module")
def reg3():
    return qkanc.compile(source=FOUR_BIT_REG3)


@pytest.fixture(scope="module")
def deep():
    x, y, z = np.random.default_rng(0).random((3, 400))
    rows = {"x": x, "y": y, "z": z, "t": np.sin(4 * x * y) + z}
    return qkanc.compile(source="model { outputs t; layer * -> 3; layer 3 -> 1 }", train=rows)


def test_a_windows_energy_is_the_local_model_of_its_move():
    random = np.random.default_rng(0)
    root, gradient = random.normal(size=(4, 4)), random.normal(size=4)
    points, up, down = np.array([1, 3, 4, 7]), np.array([2, 0, 1, 5]), np.array([1, 3, 0, 5])
    asked = window(points, up, down, 2.5, gradient, root @ root.T)
    samples = dimod.ExactSolver().sample(asked.bqm)
    moves = asked.moves.decode(samples, np.zeros(8, int))[:, points]
    expected = 2.5 + 2 * moves @ gradient + np.square(moves @ root).sum(axis=1)
    assert np.allclose(samples.record.energy, expected)
    assert (moves.max(axis=0) == up).all() and (moves.min(axis=0) == -down).all()


@pytest.mark.parametrize("name", ["circle", "moon", "reg1", "sph", "reg3a", "reg3b"])
def test_neal_reaches_the_lattice_optimum_of_the_papers_tasks(name):
    problem = qkanc.compile(EXAMPLES / f"{name}.qkan", params={"rows": 5000})
    best = problem.solve("lattice(5)").objective.value
    assert problem.solve("neal", seed=1).objective.value <= best * (1 + 1e-9)


def test_noisy_chains_reach_a_good_model_from_a_random_start(reg3):
    model = reg3.solve("qpu_sim(jobs = 12, noise = 0.02)", strategy=RANDOM)
    assert reg3.metrics(model)["test"]["mse"] <= 0.0012
    assert "simulated" in model.fitted.outcome.solver


@pytest.mark.parametrize("solver", ["neal", "tabu"])
def test_windows_end_when_they_gain_nothing_and_later_if_the_budget_is_larger(solver):
    source = "model { outputs period; layer * -> 1 }"
    problem = qkanc.compile(source=source, train=EXAMPLES / "pendulum.csv")
    best = problem.solve().objective.value
    models = [
        problem.solve(f"{solver}(2, jobs = {jobs})", strategy="stepwise") for jobs in (200, 600)
    ]
    short, long = (model.fitted.outcome.usage["jobs"] for model in models)
    assert short < long < 200 and models[0].objective.value <= 1.002 * best


def test_a_search_that_is_far_behind_the_classical_solver_does_not_give_up():
    class Idle(RandomSampler):
        def sample(self, bqm, **_):
            return dimod.SampleSet.from_samples_bqm(dict.fromkeys(bqm.variables, 0), bqm)

    problem = qkanc.compile(source=FOUR_BIT_REG3.replace("bezier(2)", "bezier(16)"))
    model = problem.solve(DimodSampler(Idle(), jobs=50), strategy=RANDOM)
    assert model.fitted.outcome.usage["jobs"] == 50


def test_the_sampler_does_the_search(deep):
    annealed, guessed = (
        deep.solve(DimodSampler(sampler, jobs=30, num_reads=4), strategy=RANDOM)
        for sampler in (SimulatedAnnealingSampler(), RandomSampler())
    )
    assert annealed.objective.value < 0.3 * guessed.objective.value
    credited = [stage.name for stage in annealed.stages if stage.objective is not None]
    assert credited == ["random start", "windows: SimulatedAnnealingSampler"]


@pytest.mark.parametrize("solver", ["neal(jobs = 5)", "qpu_sim(5, jobs = 2)", "exact(3)"])
def test_the_error_splits_into_parts_that_add_up(deep, solver):
    model = deep.solve(solver)
    parts = model.fitted.outcome.usage["error"]
    assert sum(parts.values()) == pytest.approx(model.objective.value) and min(parts.values()) >= 0
    rounded = next(stage.objective for stage in model.stages if stage.name == "rounding")
    assert model.objective.value <= rounded


def test_broken_products_and_chains_are_counted_and_said():
    problem = qkanc.compile(EXAMPLES / "reg3b.qkan")
    model = problem.solve("qpu_sim(5, chain_strength = 0.01)", strategy="direct")
    outcome = model.fitted.outcome
    assert outcome.usage["broken_product_fraction"] > 0.5
    assert outcome.usage["chain_break_fraction"] > 0.3 and "chains broke" in outcome.notes[0]
    assert model.objective.value == pytest.approx(
        problem.bqm.energy(problem.encode(model)), abs=1e-8
    )


def test_a_bqm_that_is_too_large_is_refused_or_windowed(reg3, tmp_path):
    with pytest.raises(InputError, match="at most 24"):  # a recording holds bare BQMs
        reg3.solve("exact", strategy="direct", record=tmp_path / "direct.jsonl")
    assert (
        "gets windows"
        in reg3.solve("exact(2)", record=tmp_path / "auto.jsonl").fitted.outcome.notes[0]
    )


def test_ctrl_c_keeps_the_best_model_so_far(deep):
    class Impatient(SimulatedAnnealingSampler):
        calls = 0

        def sample(self, bqm, **parameters):
            self.calls += 1
            if self.calls > 3:
                raise KeyboardInterrupt
            return super().sample(bqm, **parameters)

    with pytest.raises(qkanc.Interrupted) as raised:
        deep.solve(Impatient(), strategy=RANDOM)
    stopped = raised.value.model
    short = deep.solve(DimodSampler(SimulatedAnnealingSampler(), jobs=3), strategy=RANDOM)
    assert stopped.fitted.outcome.interrupted and stopped.objective == short.objective


def test_a_recording_replays_to_the_same_model(reg3, tmp_path):
    path = tmp_path / "run.jsonl"
    first = reg3.solve("qpu_sim(3, jobs = 4)", record=path, seed=3)
    again = reg3.solve(replay=path, seed=3)
    assert (first.fitted.levels == again.fitted.levels).all()
    assert again.fitted.outcome.solver == f"{first.fitted.outcome.solver}, replayed"
    with pytest.raises(InputError, match="differ"):
        reg3.solve(replay=path, seed=4)


@pytest.mark.parametrize(("solver", "limit"), [("neal(jobs = 60)", 6.0), ("qpu_sim(5)", 6.5)])
def test_concrete_from_a_random_start(real_tables, solver, limit):
    problem = qkanc.compile(source=CONCRETE, train=real_tables / "concrete.csv")
    assert problem.metrics(problem.solve(solver, strategy=RANDOM))["test"]["rmse"] <= limit


@pytest.mark.parametrize(
    "preset",
    ["qpu_trial", "qpu_thorough", "qpu_short_chains", "simulated_zephyr", "simulated_pegasus(0)"],
)
def test_the_librarys_presets_are_annealers(preset):
    source = FOUR_BIT_REG3.replace("binary(4, range = [1, 4])", "chip_sized(1, 4)")
    problem = qkanc.compile(source=f"import std.solvers\n{source}\nsolve {{ solver = {preset} }}")
    assert problem.task.recipe.solver.name.startswith("qpu")


def test_tabu_finds_the_ground_state_of_a_small_direct_bqm():
    problem = qkanc.compile(EXAMPLES / "circle.qkan", params={"rows": 5000})
    best = problem.solve("lattice(5)").objective.value
    assert problem.solve("tabu", strategy="direct").objective.value == pytest.approx(best)
