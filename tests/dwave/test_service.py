"""The real Ocean client against the fake service."""

import signal

import dimod
import pytest
from dwave.cloud.api.exceptions import RequestTimeout

from qkanc.base.errors import InputError, QkancError
from qkanc.solvers.contract import BudgetSpentError
from qkanc.solvers.dwave import clock, configuration, failures, service
from qkanc.solvers.dwave.declarations import Hybrid, Qpu
from tests.dwave.fake_service import TOKEN
from tests.dwave.fake_solvers import FakeQpu
from tests.solvers.problems import dense, ground, solve

both = pytest.mark.parametrize("kind", [Qpu, Hybrid])


@both
def test_bqms_of_any_scale_share_one_job(fake, kind, capsys):
    bqms = [dense(8, 1), 1e6 * dense(7, 2), 1e-6 * dense(8, 3, "SPIN")]
    answers, usage = solve(kind(), *bqms)
    for bqm, samples in zip(bqms, answers, strict=True):
        dimod.testing.assert_sampleset_energies(samples, bqm)
        assert samples.first.energy == pytest.approx(ground(bqm), rel=1e-9, abs=0)
    assert len(fake.jobs) == usage["jobs"] == 1
    assert usage["charged_seconds"] == pytest.approx(sum(fake.charged))
    assert f"at most {kind.jobs} jobs" in capsys.readouterr().err


def test_a_named_zephyr_solver_with_gauges(fake):
    fake.solvers["fake_zephyr"] = FakeQpu("zephyr")
    sampler = Qpu(31, gauges=3, solver="fake_zephyr", annealing_time=100)
    (samples,), _ = solve(sampler, dense(8))
    assert samples.first.energy == pytest.approx(ground(dense(8)))
    assert samples.record.num_occurrences.sum() == 31
    sent = {(job["solver"]["name"], job["params"]["annealing_time"]) for job in fake.jobs.values()}
    assert (len(fake.jobs), sent) == (3, {("fake_zephyr", 100)})


def test_the_fake_serves_oceans_own_sampler_and_enforces_its_limits(fake):
    from dwave.cloud import Client, exceptions

    with Client.from_config(client="qpu", cache_enabled=False) as client:
        solver = client.get_solver()
        a, b = min(solver.edges)
        best = solver.sample_qubo({(a, a): -9, (b, b): -8, (a, b): 20}, num_reads=5).sampleset.first
        assert (best.sample, best.energy) == ({a: 1, b: 0}, -9)
        for wrong in ({"num_reads": 10**6}, {"auto_scale": False}, {"annealing_time": 1e4}):
            with pytest.raises(exceptions.SolverError):
                solver.sample_ising({a: 9}, {}, **wrong).result()


def test_long_jobs_are_split_to_fit_the_solver(fake):
    (samples,), usage = solve(Qpu(5000, annealing_time=1000, seconds=10), dense(2))
    assert samples.record.num_occurrences.sum() == 5000
    assert usage["jobs"] == len(fake.charged) == 6 and max(fake.charged) <= 1


@pytest.mark.parametrize(
    ("sampler", "bqm", "message"),
    [
        (Qpu(), dense(185), "does not fit.*nothing was sent\n.*strategy = stepwise"),
        (Qpu(annealing_time=5000), dense(4), "takes 0.5 to 2000 µs"),
        (Qpu(5000, annealing_time=1000), dense(4), "pass the budget of 60 jobs and 3 s"),
        (Hybrid(1), dense(4), "at least 3 s"),
        (Hybrid(7200, timeout=9000), dense(4), "allows 3600 s"),
    ],
)
def test_limits_are_checked_before_anything_is_sent(fake, sampler, bqm, message):
    with pytest.raises(QkancError, match=message):
        solve(sampler, bqm)
    assert all(route.startswith("GET solvers") for route in fake.requests)


@pytest.mark.parametrize("strength", [0, -2, float("nan")])
def test_a_chain_strength_must_be_positive(strength):
    with pytest.raises(InputError, match="must be positive"):
        Qpu(chain_strength=strength)


@pytest.mark.parametrize("sampler", [Qpu(5, seconds=0.06), Hybrid(seconds=10)], ids=str)
def test_the_budget_of_time_is_never_passed(fake, sampler):
    with sampler.connect() as connection:
        while connection.jobs_left:
            connection.sample([dense(4)], connection.jobs_left)
        with pytest.raises(BudgetSpentError):
            connection.sample([dense(4)], 0)
    assert len(fake.charged) == 3 and sum(fake.charged) <= sampler.seconds


def test_no_token_401_and_403_each_have_their_remedy(fake, failure, monkeypatch):
    fake.inject("GET solvers", 403, times=1)
    messages = [failure(Qpu())]
    monkeypatch.setenv("DWAVE_API_TOKEN", "stale")
    messages.append(failure(Qpu()))
    monkeypatch.delenv("DWAVE_API_TOKEN")
    messages.append(failure(Qpu()))
    for message, remedy in zip(messages, ["administrator", "current token", "config"], strict=True):
        assert remedy in message and "`neal`" in message
    assert not fake.jobs


def test_a_broken_configuration_does_not_show_the_token(fake, tmp_path):
    (tmp_path / "dwave.conf").write_text(f"token = {TOKEN}\n")
    with pytest.raises(InputError, match="configuration cannot be used") as caught:
        solve(Qpu(), dense(4))
    assert TOKEN not in str(caught.value)


@pytest.mark.parametrize("route", ["GET solvers", "POST problems", "GET problems"])
@pytest.mark.parametrize(
    ("fault", "message"),
    [(429, "too many (429)"), (500, "fault (500)"), ("drop", "failed"), ("hang", "timed out")],
)
def test_a_lasting_fault_ends_with_a_clear_message(
    fake, failure, monkeypatch, route, fault, message
):
    # Ocean's client polls on the real clock. Let it poll once, so that the count below is ours.
    monkeypatch.setitem(configuration.POLLING, "poll_backoff_base", 1e6)
    monkeypatch.setitem(configuration.POLLING, "poll_backoff_max", 1e4)
    fake.inject(route, fault)
    assert message in failure(Hybrid(timeout=1))
    assert len(fake.jobs) <= 1 and len(fake.requests) < 60
    assert clock.now() <= 1 + 2 * service.GRACE_SECONDS  # a last look, and the cancelling


def test_oceans_client_pauses_between_polls_and_its_timeouts_are_explained(fake):
    with Qpu().machine() as opened:
        schedule = opened.sampler.client.config.polling_schedule
    assert schedule.strategy == "backoff"
    assert schedule.backoff_min > 0 and schedule.backoff_base > 1
    assert "timed out" in str(failures.explain(RequestTimeout(), TOKEN))


def test_retries_back_off_and_end(fake, failure):
    fake.inject("GET solvers", 500)
    failure(Qpu())
    assert len(fake.requests) == 1 + clock.RETRIES
    assert clock.now() == 0.25 + 0.5 + 1 + 2 + 4


@pytest.mark.parametrize(
    ("route", "fault"),
    [
        ("POST problems", 429),
        ("POST problems", "drop reply"),
        ("GET problems", 429),
        ("GET problems", 500),
        ("GET problems", "drop"),
        ("GET solvers", 500),
    ],
)
def test_a_passing_fault_costs_one_job(fake, route, fault):
    fake.inject(route, fault, times=2)
    (samples,), _ = solve(Qpu(10), dense(4))
    assert samples.first.energy == pytest.approx(ground(dense(4)))
    assert len(fake.jobs) == 1


def test_a_failed_job_is_reported_and_may_be_sent_again(fake, failure):
    fake.failing_from = 0
    assert "failed: Calibration lost (token <token>)" in failure(Qpu(10))
    fake.heal()
    solve(Qpu(10), dense(4))
    assert fake.statuses() == ["FAILED", "COMPLETED"]


def test_an_offline_solver_is_never_replaced_by_a_simulation(fake, failure):
    with Qpu().connect() as connection:
        fake.solvers["fake_pegasus"].status = "OFFLINE"
        with pytest.raises(QkancError, match="offline"):
            connection.sample([dense(4)], 1)
    assert "no qpu solver is online" in failure(Qpu())
    assert "named `other`" in failure(Qpu(solver="other"))


def test_an_answer_that_never_comes_is_cancelled(fake, failure):
    fake.holding = True
    assert "no answer within 1 s" in failure(Hybrid(timeout=1))
    assert fake.statuses() == ["CANCELLED"]


@pytest.mark.parametrize("awaited", ["id", "answer"])
def test_ctrl_c_cancels_the_job(fake, request, monkeypatch, awaited):
    # A shell's background job starts with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    fake.holding, wait = True, clock.wait

    def interrupted(event, deadline):
        if isinstance(event, service.Polling) if awaited == "answer" else is_open:
            monkeypatch.setattr(clock, "wait", wait)
            signal.raise_signal(signal.SIGINT)
        return wait(event, deadline)

    monkeypatch.setattr(clock, "wait", interrupted)
    is_open = False
    with Qpu().connect() as connection, pytest.raises(KeyboardInterrupt):
        is_open = True
        connection.sample([dense(4)], 1)
    assert fake.statuses() == ["CANCELLED"]


def test_an_answer_that_came_too_late_is_collected_by_the_next_run(fake, failure):
    fake.holding, fake.cancellable = True, False
    failure(Hybrid(timeout=1))
    fake.heal()
    (samples,), usage = solve(Hybrid(), dense(4))
    assert samples.first.energy == pytest.approx(ground(dense(4)))
    assert len(fake.jobs) == usage["reused_jobs"] == 1


def test_a_job_whose_id_was_lost_is_found_by_its_label(fake, failure):
    fake.inject("POST problems", "drop reply")
    fake.inject("GET problems", "drop")
    assert "connection" in failure(Qpu(10))
    fake.heal()
    solve(Qpu(10), dense(4))
    assert len(fake.jobs) == 1


@both
def test_the_same_job_is_paid_for_once_and_a_new_seed_is_a_new_job(fake, kind):
    first, second = (solve(kind(), dense(5))[0] for _ in range(2))
    assert first == second and len(fake.jobs) == 1
    solve(kind(), dense(5), seed=2)
    assert len(fake.jobs) == 2


def test_a_job_that_the_service_has_forgotten_is_not_sent_again_unasked(fake, failure):
    fake.holding, fake.cancellable = True, False
    failure(Hybrid(timeout=1))
    fake.jobs.clear()
    assert "delete this record" in failure(Hybrid())
    assert not fake.jobs


def test_a_configured_solver_of_the_other_kind_is_named_as_a_cause(failure, monkeypatch):
    monkeypatch.setenv("DWAVE_API_SOLVER", '{"qpu": true}')
    assert "Ocean's configuration may rule it out" in failure(Hybrid())


@pytest.mark.parametrize("stray", ["\r", "€"])
def test_a_token_with_a_stray_character_is_named_as_the_cause(failure, monkeypatch, stray):
    monkeypatch.setenv("DWAVE_API_TOKEN", TOKEN + stray)
    assert "token cannot be sent" in failure(Qpu())
