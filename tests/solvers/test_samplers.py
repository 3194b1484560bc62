import json
import subprocess
import sys

import dimod
import numpy as np
import pytest
from dwave.samplers import SimulatedAnnealingSampler

from qkanc.base.errors import InputError, QkancError
from qkanc.base.threads import using_threads
from qkanc.solvers.adapter import DimodSampler
from qkanc.solvers.contract import BudgetSpentError
from qkanc.solvers.dwave.declarations import QpuSim
from qkanc.solvers.exact import Exact
from qkanc.solvers.local import Neal, Tabu
from qkanc.solvers.recording import Recorded, Replayed
from qkanc.solvers.thermal import usual_betas
from tests.solvers.problems import dense, ground, solve


def on_a_grid():
    """A sampler with a fixed graph of no known family, and labels that are not numbers."""
    import networkx

    graph = networkx.strong_product(networkx.path_graph(9), networkx.path_graph(9))
    return dimod.StructureComposite(SimulatedAnnealingSampler(), list(graph), list(graph.edges))


SAMPLERS = {
    "neal": lambda **options: Neal(20, **options),
    "tabu": lambda **options: Tabu(**options),
    "exact": Exact,
    "zephyr": lambda **options: QpuSim(30, **options),
    "pegasus": lambda **options: QpuSim(30, topology="pegasus", **options),
    "dimod exact": lambda **options: DimodSampler(dimod.ExactSolver(), **options),
    "dimod seeded": lambda **options: DimodSampler(
        SimulatedAnnealingSampler(), num_reads=20, **options
    ),
    "dimod structured": lambda **options: DimodSampler(on_a_grid(), num_reads=30, **options),
}
every_sampler = pytest.mark.parametrize("make", SAMPLERS.values(), ids=SAMPLERS)


@every_sampler
@pytest.mark.parametrize("vartype", ["BINARY", "SPIN"])
def test_finds_the_ground_state_and_reports_true_energies(make, vartype):
    bqm = dense(6, vartype=vartype)
    bqm.offset = 7.5
    (samples,), usage = solve(make(), bqm)
    dimod.testing.assert_sampleset_energies(samples, bqm)
    assert samples.first.energy == pytest.approx(ground(bqm))
    assert json.loads(json.dumps(usage))["jobs"] == 1


@every_sampler
def test_one_seed_gives_the_same_bytes(make):
    first, second = (solve(make(), dense(6), seed=2**31)[0][0] for _ in range(2))
    assert first.record.tobytes() == second.record.tobytes()


@every_sampler
def test_empty_and_flat_bqms_have_an_answer(make):
    flat = dimod.BinaryQuadraticModel({"a": 0}, {}, 2.0, "BINARY")
    answers, _ = solve(make(), dimod.BinaryQuadraticModel("BINARY"), flat, dense(3))
    assert [answer.first.energy for answer in answers] == pytest.approx([0, 2, ground(dense(3))])


@every_sampler
def test_the_budget_is_never_passed(make):
    with make(jobs=2).connect() as connection:
        for left in (2, 1):
            assert connection.jobs_left == left
            connection.sample([dense(3)], left)
        with pytest.raises(BudgetSpentError):
            connection.sample([dense(3)], 0)
        assert connection.usage()["jobs"] == 2


@every_sampler
@pytest.mark.parametrize("bias", [np.nan, np.inf])
def test_a_bias_that_is_not_finite_is_refused(make, bias):
    bqm = dense(3)
    bqm.set_linear("v0", bias)
    with pytest.raises(InputError, match="not a finite number"):
        solve(make(), bqm)


def test_exact_refuses_what_it_could_not_finish():
    with pytest.raises(InputError, match="40 variables, and exact takes at most 24"):
        solve(Exact(), dense(40))


def test_the_adapter_rejects_unknown_parameters_and_non_samplers():
    with pytest.raises(InputError, match="did you mean `num_reads`"):
        DimodSampler(SimulatedAnnealingSampler(), num_read=3)
    with pytest.raises(InputError, match="not a solver"):
        DimodSampler(SimulatedAnnealingSampler)


def test_declaring_solvers_imports_nothing_heavy():
    code = (
        "import sys, qkanc.solvers.catalogue; "
        "print([name for name in ('dimod', 'dwave', 'numba') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def session(sampler, bqm, seed=5, jobs=2):
    with sampler.connect() as connection:
        seen = [connection.plan_windows(6), connection.refusal(bqm)]
        for job in range(jobs):
            seen += [*connection.sample([bqm, dense(4)], seed + job), connection.jobs_left]
        return seen


def test_a_replay_gives_what_the_sampler_gave(tmp_path):
    path = tmp_path / "run.jsonl"
    assert session(Recorded(QpuSim(5), path), dense(6)) == session(Replayed(path), dense(6))
    with pytest.raises(InputError, match="never overwritten"):
        session(Recorded(Exact(), path), dense(6))
    for other in ({"bqm": dense(6, seed=1)}, {"bqm": dense(6), "seed": 6}):
        with pytest.raises(InputError, match="differ from the recorded"):
            session(Replayed(path), **other)
    with pytest.raises(QkancError, match="stopped here"):
        session(Replayed(path), dense(6), jobs=3)


@pytest.mark.parametrize("text", ["", "[1]\n", "\x00\x01", '{"format": "other"}\n'])
def test_a_file_that_is_no_recording_is_refused(tmp_path, text):
    (path := tmp_path / "run.jsonl").write_text(text)
    with pytest.raises(InputError, match="not a whole qkanc recording"):
        session(Replayed(path), dense(3))


def test_the_temperatures_are_neals_own():
    from dwave.samplers.sa.sampler import default_beta_range

    for bqm in (dense(9, vartype="SPIN"), dimod.generators.ran_r(3, 12, seed=0)):
        fields, pairs, _ = bqm.to_numpy_vectors()
        assert usual_betas(fields, *pairs) == pytest.approx(default_beta_range(bqm))


@pytest.mark.parametrize("sampler", [Neal(23), QpuSim(23)], ids=str)
def test_the_samples_owe_nothing_to_the_threads(sampler):
    def record(threads):
        with using_threads(threads):
            return solve(sampler, dense(20))[0][0].record

    assert len(record(1)) == 23 and record(1).tobytes() == record(3).tobytes()


@pytest.mark.parametrize("kind", [Neal, Tabu, QpuSim])
def test_reads_that_are_given_hold_for_every_purpose(kind):
    with kind(reads=13).connect() as connection:
        for purpose in ("result", "start", "window"):
            assert len(connection.sample([dense(8)], 0, purpose)[0]) == 13
