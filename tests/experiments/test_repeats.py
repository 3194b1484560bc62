"""Chance of success, time to solution and the control, in `sweep` and `compare`."""

import csv
from dataclasses import replace
from itertools import count, product
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest

import qkanc
from qkanc.base.seeds import derive
from qkanc.cli.main import main
from qkanc.experiments import arena, instance
from qkanc.experiments.repeats import Repeats
from qkanc.experiments.success import chance_of_success, time_to_solution
from qkanc.solvers.coin_flips import Random
from qkanc.solvers.local import Neal
from tests.support.tables import smooth_rows, write_csv

# The two curves have one range, so raising one and lowering the other can tie.
MODEL = """
    param degree = 2
    data { train = table("rows.csv"); validation = holdout(0.25) }
    model {
        outputs y1
        layer * -> 1 { curve = bezier(degree); encoding = binary(1, [-0.5, 1]) }
    }
    minimize mse(train)
"""
LEARNT = MODEL.replace(", [-0.5, 1]", "")
DEEP = "-> 2 { curve = bezier(2) }; layer 2 -> 1 { edge 1 -> 1 { curve = bspline(3) };"
NEAL = "neal(reads = 8, sweeps = 20, jobs = 2)"
ALONE = "--optimisers", "none", "--seeds", "1"
pytestmark = pytest.mark.filterwarnings("ignore:rounding has cost")


@pytest.fixture(autouse=True)
def files(command):
    Path("model.qkan").write_text(MODEL)
    write_csv(Path("rows.csv"), smooth_rows(200))


def lowest_energy(bqm):
    every = np.array(list(product((0, 1), repeat=bqm.num_variables)))
    return bqm.energies((every, list(bqm.variables))).min()


def csv_rows(path):
    with open(path) as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("hits", [0, 7, 100])
def test_jobs_that_agree_give_the_binomial_interval(hits):
    found = chance_of_success([hits] * 4, [100] * 4)
    expected = binomtest(4 * hits, 400).proportion_ci()
    assert list(found.values()) == pytest.approx([hits / 100, *expected])


@pytest.mark.parametrize("likeness", [3, 30, 1e9])
def test_the_interval_covers_the_chance_though_a_jobs_reads_share_their_noise(likeness):
    random = np.random.default_rng(0)
    hits = random.binomial(100, random.beta(0.2 * likeness, 0.8 * likeness, (400, 10)))
    found = [chance_of_success(each.tolist(), [100] * 10) for each in hits]
    assert 0.9 < np.mean([each["low"] <= 0.2 <= each["high"] for each in found]) < 0.995


def test_time_to_solution_is_that_of_enough_reads_and_at_least_one():
    found = time_to_solution({"value": 0.1, "low": 0.0, "high": 1.0}, 2.0)
    assert 1 - 0.9 ** (found["value"] / 2.0) == pytest.approx(0.99)
    assert (found["low"], found["high"]) == (2.0, None)
    none = time_to_solution(chance_of_success([0, 0], [50, 50]), 1.0)
    assert none["value"] is None and none["low"] > 100


@pytest.mark.parametrize("gap", [0.0, 0.5])
@pytest.mark.parametrize("source", [MODEL, LEARNT], ids=["declared", "learnt"])
def test_hits_are_the_reads_at_the_lowest_energy(source, gap):
    problem, sampler = qkanc.compile(source=source), Random(reads=300)
    bqm = problem.driver.lower(problem.driver.plan()).bqm  # as training sends it
    measured = Repeats(4, gap).measure(problem, [sampler], 3)
    lowest = lowest_energy(bqm)
    with sampler.connect() as connection:
        jobs = [connection.sample([bqm], derive(3, "repeat", k))[0] for k in range(4)]
    hits = [int((each.record.energy <= lowest * (1 + gap) + 1e-9).sum()) for each in jobs]
    assert measured["optimum"] == pytest.approx(lowest) and measured["proven"]
    assert measured["samplers"][0]["hits"] == hits and len(set(hits)) > 1


def test_a_read_that_beats_the_classical_search_is_the_best_known(monkeypatch):
    prove = instance.prove_optimum
    monkeypatch.setattr(
        instance, "prove_optimum", lambda *given: replace(prove(*given), value=1e9, is_proven=False)
    )
    problem = qkanc.compile("model.qkan")
    measured = Repeats(2).measure(problem, [Neal()], 0)
    assert measured["optimum"] == pytest.approx(lowest_energy(problem.bqm))
    assert not measured["proven"]


def test_a_sweep_sets_samplers_side_by_side(command, capsys):
    solvers = [NEAL, "qpu_sim(reads = 3)", "random(reads = 8)"]
    words = ["sweep", "--set", "degree=1,3", *(w for s in solvers for w in ("--solver", s))]
    result = command(*words, "--repeats", "3")
    for row, degree in zip(result["points"], (1, 3), strict=True):
        bqm, measured = qkanc.compile("model.qkan", params={"degree": degree}).bqm, row["repeats"]
        assert measured["variables"] == bqm.num_variables
        assert measured["optimum"] == pytest.approx(lowest_energy(bqm))
        neal, chip, coins = measured["samplers"]
        assert neal["reads"] == neal["control"]["reads"] == [8] * 3  # whatever `jobs` is
        assert neal["control"]["hits"] == coins["hits"]
        assert (neal["chain_breaks"], chip["clock"]) == (None, "CPU time")
        assert 0 <= chip["chain_breaks"] <= 1 and chip["solver"].endswith("(simulated)")
    rows = csv_rows("model-sweep/table.csv")
    assert [row["variables"] for row in rows] == [rows[0]["qubits"]] * 3 + [rows[3]["qubits"]] * 3
    assert float(rows[3]["chance"]) == sum(neal["hits"]) / 24
    assert Path("model-sweep/time-to-solution.png").read_bytes()[1:4] == b"PNG"
    assert main([*words, "--repeats", "3"]) == 0
    printed = capsys.readouterr().out
    assert "2 of them from an earlier run" in printed and "time to solution" in printed
    assert command(*words, "--repeats", "2")["resumed"] == 0


def test_a_sweep_by_one_sampler_has_the_control_and_no_repeats(command):
    (row,) = command("sweep", "--set", "degree=3", "--solver", NEAL)["points"]
    model = qkanc.compile("model.qkan", params={"degree": 3}).solve(NEAL)
    assert row["control"] == pytest.approx(model.fitted.outcome.usage["control"])
    assert row["repeats"] is None
    assert not Path("model-sweep/time-to-solution.png").exists()


def test_a_sampler_that_refuses_the_bqm_leaves_the_others(command, monkeypatch):
    from qkanc.solvers.dwave.annealer import Annealer

    monkeypatch.setattr(Annealer, "refusal", lambda *_: "it does not fit")
    words = "sweep", "--set", "degree=1", "--solver", "qpu_sim", "--solver", "random"
    result = command(*words)
    assert [each["solver"] for each in result["points"][0]["repeats"]["samplers"]] == ["random"]
    assert "qpu_sim got no repeats: it does not fit" in result["notes"]
    assert command(*words)["resumed"] == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--repeats", "3"], "no sampler to repeat"),
        (["--solver", "neal", "--solver", "tabuu"], "did you mean `tabu`"),
        (["--solver", "neal", "--gap", "1", "--strategy", "stepwise"], "on the exact BQM"),
    ],
)
def test_repeats_that_cannot_be_are_refused_before_any_work(capsys, words, message):
    assert main(["sweep", "--set", "degree=1,2", *words]) == 2
    assert message in capsys.readouterr().err
    assert not Path("model-sweep").exists()


def test_repeats_need_an_exact_bqm(capsys):
    Path("model.qkan").write_text(MODEL.replace("-> 1 {", DEEP))
    assert main(["sweep", "--set", "degree=1", "--solver", "neal", "--repeats", "2"]) == 2
    assert "repeats need an exact BQM" in capsys.readouterr().err


def test_compare_has_the_control_and_the_repeats(command):
    result = command("compare", *ALONE, "--solver", NEAL, "--repeats", "4")
    problem = qkanc.compile("model.qkan")
    lattice, neal = result["methods"][:2]
    assert lattice["control"]["median"] is None
    control = problem.solve(NEAL).fitted.outcome.usage["control"]
    assert neal["control"]["median"] == pytest.approx(control)
    assert result["repeats"]["optimum"] == pytest.approx(lowest_energy(problem.bqm))
    assert all(each["control"] for each in result["retraining"]["methods"][1]["batches"])
    rows = csv_rows("model-compare/table.csv")
    assert (rows[0]["reads"], float(rows[1]["reads"])) == ("nan", 32)


def test_the_control_runs_once_a_result_and_off_the_clock(command, monkeypatch):
    from qkanc.training.driver import Driver

    calls, search, ticks = [], Driver.search, count(step=1e-3)

    def searched(*given):
        solution = search(*given)
        return replace(solution, control=solution.control and (lambda: calls.append(1) or 1.0))

    monkeypatch.setattr(Driver, "search", searched)
    monkeypatch.setattr(arena, "process_time", lambda: 1000.0 * len(calls) + next(ticks))
    monkeypatch.setattr(arena, "_MOST_REPEATS", 2)
    result = command("compare", *ALONE, "--solver", NEAL, "--repeats", "1")
    assert len(calls) == 6  # one seed, a first fit and four retrains
    assert result["methods"][1]["seconds"]["solving"]["greatest"] < 1
    assert result["retraining"]["methods"][1]["seconds"] < 1


@pytest.mark.parametrize(
    ("strategy", "is_helped"),
    [("direct", False), ("stepwise", True), ("stepwise(start = random)", False)],
)
def test_a_sampler_that_begins_at_the_fit_is_named_so(command, strategy, is_helped):
    words = "--solver", NEAL, "--strategy", strategy, "--no-retraining", "--repeats", "1"
    name = command("compare", *ALONE, *words, source=LEARNT)["methods"][1]["method"]
    assert name.endswith("after the classical fit") == is_helped
