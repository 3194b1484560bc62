"""Ocean's own samplers and composites, made by the user, against the fake service."""

from itertools import combinations

import dimod
import numpy as np
import pytest
from dwave import system
from dwave.preprocessing import SpinReversalTransformComposite
from dwave.samplers import SteepestDescentComposite

from qkanc.base.errors import InputError
from qkanc.solvers.adapter import DimodSampler
from qkanc.solvers.contract import BudgetSpentError
from tests.solvers.problems import dense, ground, solve


def fixed(chip):
    from minorminer import find_embedding

    chains = find_embedding(list(combinations(range(4), 2)), chip.edgelist[:3000], random_seed=0)
    return system.FixedEmbeddingComposite(chip, chains)


def searching(chip):
    return system.EmbeddingComposite(chip, embedding_parameters={"random_seed": 0, "tries": 1})


MAKERS = {
    "bare": lambda: system.DWaveSampler(),
    "clique": lambda: system.DWaveCliqueSampler(),
    "embedding": lambda: system.EmbeddingComposite(system.DWaveSampler()),
    "fixed": lambda: fixed(system.DWaveSampler()),
    "descent": lambda: SteepestDescentComposite(searching(system.DWaveSampler())),
    "hybrid": lambda: system.LeapHybridSampler(),
}


@pytest.fixture
def made(fake):
    samplers = []
    yield lambda make: samplers.append(make()) or samplers[-1]
    fake.heal()
    for sampler in samplers:
        sampler.close()


@pytest.mark.parametrize("name", MAKERS)
def test_each_gets_reads_a_budget_a_journal_and_a_deadline(fake, made, failure, name):
    sampler, seconds = made(MAKERS[name]), 7 if name == "hybrid" else 0.06
    with DimodSampler(sampler, seconds=seconds).connect() as connection:
        for seed in range(2):
            (samples,) = connection.sample([dense(4)], seed)
        with pytest.raises(BudgetSpentError):
            connection.sample([dense(4)], 2)
        assert connection.jobs_left == 0
        assert connection.usage()["charged_seconds"] == pytest.approx(sum(fake.charged))
    assert samples.first.energy == pytest.approx(ground(dense(4)))
    assert {job["params"].get("num_reads", 100) for job in fake.jobs.values()} == {100}
    assert all("num_reads" in job["params"] for job in fake.jobs.values()) == (name != "hybrid")
    assert solve(DimodSampler(sampler), dense(4))[1]["reused_jobs"] == 1

    fake.holding = True
    assert "no answer within 5 s" in failure(DimodSampler(sampler, timeout=5), dense(3))
    assert fake.statuses() == ["COMPLETED", "COMPLETED", "CANCELLED"]


def test_a_plain_embedding_gives_way_to_windows_side_by_side(made):
    sampler = made(MAKERS["embedding"])
    for parameters, windows in [({"annealing_time": 5}, 16), ({"chain_strength": 2.0}, 1)]:
        with DimodSampler(sampler, **parameters).connect() as connection:
            assert connection.plan_windows(100).side_by_side == windows


def test_a_bare_sampler_takes_the_options_of_qpu_and_those_of_ocean(fake, made):
    chip = made(system.DWaveSampler)
    oceans = {"num_reads": 8, "answer_mode": "histogram", "label": "trial 3"}
    with DimodSampler(chip, chain_strength=4, gauges=2, reverse=True, **oceans).connect() as opened:
        j = opened.approved_orders([dense(8)], 0, "result", None)[0].problem.j
        opened.sample([dense(8)], 0)
    assert j.max() <= -j.min() / 4
    for job in fake.jobs.values():
        assert job["label"].startswith("trial 3 ") and job["params"]["num_reads"] == 4
        assert {"answer_mode", "initial_state"} <= set(job["params"])
    with pytest.raises(InputError, match="has no `flux_biases`"):
        solve(DimodSampler(chip, flux_biases=[0]), dense(4))


def test_each_job_of_a_composite_counts_and_the_sampler_is_left_as_it_was(fake, made):
    chip = made(system.DWaveSampler)
    gauged = DimodSampler(SpinReversalTransformComposite(chip), num_spin_reversal_transforms=3)
    (samples,), usage = solve(gauged, dense(6))
    dimod.testing.assert_sampleset_energies(samples, dense(6))
    assert samples.first.energy == pytest.approx(ground(dense(6)))
    assert usage["jobs"] == len(fake.jobs) == 3 and "sample" not in vars(chip)
    with pytest.raises(BudgetSpentError, match="3 at a time"):
        solve(DimodSampler(gauged.sampler, jobs=2, **gauged.parameters), dense(5))
    assert len(fake.jobs) == 3


def test_composites_that_try_the_chip_first_or_send_a_job_for_each_read(fake, made):
    chip = made(system.DWaveSampler)
    for make in system.AutoEmbeddingComposite, system.ReverseBatchStatesComposite:
        turn = [[0, make is system.ReverseBatchStatesComposite], [5, 0.5], [10, 1]]
        sampler = DimodSampler(make(chip), jobs=1, anneal_schedule=np.array(turn, float))
        assert solve(sampler, dense(3))[1]["jobs"] == 1


def test_long_arrays_that_differ_in_the_middle_are_different_jobs(fake, made):
    properties = fake.solvers["fake_pegasus"].properties
    properties["parameters"] = properties["parameters"] | {"anneal_offsets": ""}
    chip, offsets = made(system.DWaveSampler), np.zeros(5760)
    for offsets[2000] in (0.0, 0.1):
        given = {"anneal_offsets": offsets, "anneal_schedule": np.array([[0, 0], [9, 1]])}
        assert solve(DimodSampler(chip, num_reads=2, **given), dense(3))[1]["reused_jobs"] == 0


def test_oceans_mock_takes_reads_and_a_reverse_anneal():
    from dwave.system.testing import MockDWaveSampler

    mock = dimod.TrackingComposite(MockDWaveSampler(topology_type="zephyr", topology_shape=[2, 4]))
    with pytest.warns(UserWarning, match="not mocked"):
        solve(DimodSampler(mock, reads=7, reverse=True), dense(4))
    assert (mock.input["num_reads"], mock.input["anneal_schedule"][0]) == (7, [0, 1])
    assert mock.input["initial_state"] == dict.fromkeys(mock.input["bqm"].variables, -1)
