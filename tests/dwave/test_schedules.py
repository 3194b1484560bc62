"""Schedules, pauses and reverse anneals, as they reach the service."""

import json
import shutil
from pathlib import Path

import dimod
import numpy as np
import pytest

import qkanc
from qkanc.base.errors import InputError
from qkanc.solvers.dwave.declarations import Qpu, QpuSim
from tests.solvers.problems import dense, solve


def sent(fake):
    return [job["params"] for job in fake.jobs.values()]


@pytest.mark.parametrize(
    ("options", "points"),
    [
        ({"pause": 100}, [[0, 0], [8, 0.4], [108, 0.4], [120, 1]]),
        ({"reverse": True, "pause_at": 0.5, "annealing_time": 10}, [[0, 1], [5, 0.5], [10, 1]]),
        ({"schedule": ((0, 0), (30, 0.6), (31, 1))}, [[0, 0], [30, 0.6], [31, 1]]),
    ],
)
def test_a_schedule_arrives_and_is_paid_for(fake, options, points):
    with Qpu(20, **options).connect() as connection:
        (order,) = connection.approved_orders([dense(6)], 1, "result", None)
        (samples,) = connection.sample([dense(6)], 1)
    assert np.allclose(sent(fake)[0]["anneal_schedule"], points)
    assert samples.record.num_occurrences.sum() == 20
    assert fake.charged[0] <= order.seconds <= 1.06 * fake.charged[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pause": 3000}, "schedule's length is 3020 µs.*0.5 to 2000"),
        ({"schedule": ((0, 0), (10, 0.2), (10.1, 1))}, "maximum slope"),
        ({"schedule": tuple((t, t / 12) for t in range(13))}, "between 2 and 12 points"),
        ({"schedule": ((0, 0), (10, 0.5))}, "end at s = 1"),
        ({"schedule": ((0, 0), (10, 0.5), (9, 1))}, "times that increase"),
        ({"schedule": ((0, 1), (10, -0.5), (20, 1))}, "between 0 and 1"),
        ({"schedule": ((0, 0), (5, 0.5), (9, 0.3), (20, 1))}, "cannot turn back"),
        ({"schedule": ((0, 0), (9, 1)), "annealing_time": 5}, "the whole anneal"),
        ({"pause_at": 0.3}, "does nothing alone"),
    ],
)
def test_a_schedule_beyond_the_limits_is_never_sent(fake, options, message):
    with pytest.raises(InputError, match=message):
        solve(Qpu(**options), dense(4))
    assert not fake.jobs


@pytest.mark.parametrize("bundle", ["build/model.job", "format-1.job"])
def test_a_reverse_anneal_begins_at_the_model_along_every_chain(command, fake, bundle):
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "format-1.job", "format-1.job")
    command("compile", "--emit", "job", "--set", "rows=2000")
    command("job", "submit", bundle, "--solver", "qpu(4, gauges = 2, reverse = true, pause = 5)")
    with Path(bundle, "problem.bqm").open("rb") as file:
        bqm = dimod.BinaryQuadraticModel.from_file(file)
    objective = qkanc.load(Path(bundle, "frame.qkm")).objective.value
    for record, job in zip(sorted(Path(bundle, "sent").glob("*.json")), sent(fake), strict=True):
        (placement,), state = json.loads(record.read_text())["way_back"], job["initial_state"]
        chains = [{state[qubit] for qubit in chain} for chain in placement["chains"]]
        assert all(len(spins) == 1 for spins in chains) and job["reinitialize_state"]
        bits = np.array([min(spins) for spins in chains]) * placement["signs"] > 0
        assert bqm.energy((bits.astype(int), bqm.variables)) == pytest.approx(objective, abs=1e-9)
    report = command("job", "fetch", bundle, "--json")
    assert report["sampling"]["control"] <= objective + 1e-9  # coin flips get the same start


def test_a_whole_run_reverses_from_its_model_and_its_windows_from_no_move(command, fake):
    solver = "qpu(3, jobs = 2, schedule = [[0, 1], [2, 0.9], [4, 1]])"
    report = command("run", "--solver", solver, "--json", "--set", "rows=2000")
    direct, windows = (np.array(job["initial_state"]) for job in sent(fake))
    assert set(direct) == {-1, 1, 3} and set(windows) == {-1, 3}
    assert report["sampling"]["warm_start"] and report["metrics"]["test"]["r2"] > 0.9


def test_the_simulation_remembers_its_start_unless_it_goes_far_back():
    ring = {(i, (i + 1) % 8): -1 for i in range(8)}  # its two ground states are opposites
    bqm = dimod.BinaryQuadraticModel({}, ring, 0, "SPIN")

    def mean_spin(turn, spin):
        with QpuSim(40, noise=0, reverse=True, pause_at=turn).connect() as connection:
            (samples,) = connection.sample([bqm], 0, "result", dict.fromkeys(range(8), spin))
        return samples.record.sample.mean()

    assert (mean_spin(0.8, 1), mean_spin(0.8, -1)) == (1, -1) and abs(mean_spin(0.05, 1)) < 0.5
