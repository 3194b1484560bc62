"""`qkanc sweep`."""

import os
from pathlib import Path

import numpy as np
import pytest

import qkanc
from qkanc.cli.main import main
from qkanc.experiments import sweep
from qkanc.experiments.grid import axes_of, pareto_front
from qkanc.statistics import cluster
from tests.support.tables import smooth_rows, write_csv

MODEL = """
    param degree = 2
    param bits = 4
    param smooth = 1e-5
    data { train = table("rows.csv"); validation = holdout(0.25); test = table("test.csv") }
    model { outputs y1; layer * -> 1 { curve = bezier(degree); encoding = binary(bits) } }
    minimize mse(train) + smooth * roughness
"""
GRID = "sweep", "--set", "degree=1..3", "--set", "bits=2,6"


@pytest.fixture(autouse=True)
def files(command):
    Path("model.qkan").write_text(MODEL)
    write_csv(Path("rows.csv"), smooth_rows(300))
    write_csv(Path("test.csv"), smooth_rows(40, seed=1))


def errors(result):
    return [row["error"] for row in result["points"]]


def test_values_are_split_outside_brackets_and_quotes():
    given = [("a", "1..3, 5"), ("c", 'bspline(4, degree = 2),"x,y",[0, 1]'), ("a", "3,-1..0")]
    assert axes_of(given) == {
        "a": ["1", "2", "3", "5", "-1", "0"],
        "c": ["bspline(4, degree = 2)", '"x,y"', "[0, 1]"],
    }


def test_the_front_is_what_nothing_dominates():
    pairs = list(map(tuple, np.random.default_rng(0).integers(1, 9, (40, 2)).tolist()))
    beaten = [any(o != p and o[0] <= p[0] and o[1] <= p[1] for o in pairs) for p in pairs]
    assert pareto_front([*pairs, None]) == [*(not each for each in beaten), False]


def test_each_point_equals_its_own_run_and_statistics_are_shared(command, monkeypatch):
    passes, collect = [], cluster.collect
    with monkeypatch.context() as patch:
        patch.setattr(cluster, "collect", lambda *given: passes.append(1) or collect(*given))
        result = command(*GRID, "--set", "smooth=0,0.01")
    assert len(passes) == 2 * result["statistics_passes"] == 6  # train and validation, by degree
    for row in result["points"]:
        problem = qkanc.compile(
            "model.qkan", params={k: float(v) for k, v in row["params"].items()}
        )
        assert row["error"] == pytest.approx(problem.metrics(problem.solve())["validation"]["rmse"])
        assert row["qubits"] == problem.bqm.num_variables
    assert min(result["points"], key=lambda row: row["error"])["pareto"]
    assert Path("model-sweep/sweep.png").read_bytes()[1:4] == b"PNG"


def test_params_that_change_the_rows_or_the_domains_share_nothing(command):
    source = """
        import std.datasets
        param rows = 50
        param top = 1
        data { train = reg1(rows) }
        model { inputs x in [0, top], y; outputs z; layer * -> 1 { curve = bezier(2) } }
    """
    result = command("sweep", "--set", "rows=50,90", "--set", "top=0.5,1", source=source)
    assert result["statistics_passes"] == len(set(errors(result))) == 4
    assert "held out" in result["notes"][0]


def test_test_rows_play_no_part(command):
    first = command(*GRID)
    write_csv(Path("test.csv"), smooth_rows(40, seed=2, noise=9))
    assert errors(command(*GRID, "--fresh")) == errors(first)


def test_it_resumes_after_an_interruption(command, monkeypatch, capsys):
    whole, done, carry_out = command(*GRID, "-o", "whole"), [], sweep.carry_out

    def interrupted(job):
        if len(done) == 4:
            raise KeyboardInterrupt
        done.append(job)
        return carry_out(job)

    with monkeypatch.context() as patch:
        patch.setattr(sweep, "carry_out", interrupted)
        assert main([*GRID, "--threads", "1"]) == 130
    assert "4 of 6 points are kept" in capsys.readouterr().err
    next(Path("model-sweep/points").iterdir()).write_text("{")
    result = command(*GRID)
    assert (result["resumed"], errors(result)) == (3, errors(whole))


def test_nothing_is_reused_after_a_change(command):
    words = "sweep", "--set", "bits=2,3"
    assert [command(*words)["resumed"] for _ in range(2)] == [0, 2]
    assert command(*words, "--seed", "5")["resumed"] == 0
    table, before = Path("rows.csv"), Path("rows.csv").stat()
    table.write_text(table.read_text().replace("7", "3", 1))
    os.utime(table, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert command(*words)["resumed"] == 0
    assert command(*words, source=MODEL.replace("1e-5", "1e-2"))["resumed"] == 0


def test_processes_and_a_cluster_give_the_same_figures(command):
    distributed = pytest.importorskip("distributed")
    alone = errors(command(*GRID))
    assert errors(command(*GRID, "--fresh", "--threads", "2")) == alone
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=1, scheduler_port=0, **options) as workers:
        assert errors(command(*GRID, "--fresh", "--cluster", workers.scheduler_address)) == alone


def test_classes_without_statistics(command):
    source = """
        import std.datasets
        param degree = 1
        data { train = rings(300) }
        model { outputs label: class; layer * -> 1 { curve = bezier(degree) } }
        minimize logloss(train) + 1e-6 * roughness
    """
    result = command("sweep", "--set", "degree=1,2", source=source)
    assert result["measure"] == "validation error rate"
    assert errors(result)[0] > 0.25 > 0.06 > errors(result)[1]
    assert [row["qubits"] for row in result["points"]] == [32, 48]


def test_a_point_that_fails_does_not_end_the_sweep(command, small_samplers):
    words = "--solver", "neal(reads = 5)", "--strategy", "direct"
    good, bad = command("sweep", "--set", "bits=1,8", *words)["points"]
    assert good["pareto"]
    assert "48 variables" in bad["failure"]


def test_a_search_file(command):
    source = "param most = 1\nsearch { target = ghz(2); gates = [h, cx]; max_gates = most }"
    result = command("sweep", "--set", "most=1,2", source=source)
    assert errors(result) == pytest.approx([0.5, 0])
    assert [row["reached"] for row in result["points"]] == [False, True]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "no `param` is given"),
        (["--set", "bitz=1,2"], "did you mean `bits`"),
        (["--set", "bits=3,999"], "999"),
        (["--set", "bits=4..1"], "is empty"),
        (["--set", "bits=1,,2"], "a value is missing"),
        (["--set", "smooth=0.1..0.5"], "whole numbers"),
        (["--set", "bits=1..99999999999"], "the limit is 10,000"),
    ],
)
def test_bad_values_are_refused_before_any_work(capsys, words, message):
    assert main(["sweep", *words]) == 2
    assert message in capsys.readouterr().err
    assert not Path("model-sweep").exists()


def test_a_point_gets_the_terms_that_run_adds_for_a_wide_table(command):
    write_csv(Path("wide.csv"), smooth_rows(60, inputs=12))
    source = """
        param bits = 4
        data { train = table("wide.csv"); validation = holdout(0.25) }
        model { outputs y1; layer * -> 1 { encoding = binary(bits) } }
    """
    (row,) = command("sweep", "--set", "bits=6", source=source)["points"]
    assert row["objective"] == pytest.approx(
        qkanc.compile("model.qkan", params={"bits": 6}).solve().objective.value
    )
