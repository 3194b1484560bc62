"""What people really do: each case ends in a right result or a clear error, with nothing lost."""

import os
import platform
import signal
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import qkanc
from qkanc.base.files import cache_folder
from tests.support.command import in_new_process
from tests.support.interrupts import interrupt
from tests.support.tables import smooth_rows, write_csv


def test_columns_may_be_reordered_but_not_missing(command):
    command("run")
    rows = smooth_rows()
    write_csv(Path("other.csv"), {"X2": rows["x2"], "note": ["a"] * 200, "x1": rows["x1"]}, ";")
    assert command("predict", "model.qkm", "other.csv") == command(
        "predict", "model.qkm", "rows.csv"
    )
    write_csv(Path("wrong.csv"), {"x1": rows["x1"], "xx2": rows["x2"]})
    message = command("predict", "model.qkm", "wrong.csv", "-o", "out.csv", status=2)
    assert "wrong.csv" in message
    assert "`xx2`" in message
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["run", "--train", "header.csv"], "header.csv"),
        (["run", "--train", "folder"], "folder"),
        (["run", "--train", "absent.csv"], "absent.csv"),
        (["run", "folder"], "folder"),
        (["run", "rows.csv"], "qkanc init"),
        (["run", "model.qkm"], "a trained model"),
        (["score", "model.qkm", "holdout(0.2)"], "share of the training rows"),
        (["run", "-o", "folder"], "this is a folder"),
        (["run", "-o", "absent/model.qkm"], "no folder"),
        (["run", "-o", "rows.csv"], "also an input"),
        (["run", "-o", "model.qkan"], "also an input"),
        (["run", "-o", "header.csv"], "not a model"),
        (["predict", "model.qkm", "row*.csv", "-o", "rows.csv"], "also an input"),
        (["run", "--solver", "neel"], "neal"),
        (["run", "--set", "bit=3"], "bits"),
        (["run", "--solver=exact", "--strategy=direct", "--set=bits=8", "--record=a"], "stepwise"),
        (["predict", "rows.csv", "rows.csv"], "rows.csv"),
        (["predict", "folder", "rows.csv"], "folder"),
        (["predict", "model.qkm", "header.csv", "-o", "out.csv"], "no rows"),
        (["predict", "model.qkm", "rows.csv", "-o", "rows.csv"], "also an input"),
        (["predict", "model.qkm", "rows.csv", "--probabilities"], "class"),
        (["compile", "-o", "rows.csv"], "folder"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(command, words, said):
    command("run")
    Path("folder").mkdir()
    Path("header.csv").write_text("x1,x2,y1\n")
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    assert said in command(*words, status=2)
    assert {path: path.read_bytes() for path in Path().iterdir() if path.is_file()} == before


def test_paths_with_spaces_and_accents(command):
    folder = Path("mes données [1]")
    folder.mkdir()
    for name in ("model.qkan", "rows.csv"):
        Path(name).rename(folder / name)
    command("run", folder / "model.qkan", "-o", folder / "modèle é.qkm")
    assert command.json("score", folder / "modèle é.qkm", folder / "rows.csv")["r2"] > 0.8


def test_a_damaged_or_unwritable_cache_only_costs_time(command):
    command("run")
    expected = command("predict", "model.qkm", "rows.csv")

    def predicted(cache):
        return in_new_process("predict", "model.qkm", "rows.csv", QKANC_CACHE=cache).stdout

    assert predicted("cache") == expected
    kernels = list(Path("cache/kernels").iterdir())
    assert kernels
    for kernel in kernels:
        kernel.write_bytes(kernel.read_bytes()[:200] + bytes(500))
    assert predicted("cache") == expected
    assert predicted("rows.csv/cache") == expected  # nobody can make this folder, not even root


def test_a_damaged_solver_cache_only_costs_time(command):
    words = "run", "--solver", "lattice(effort = 0)"
    command(*words)
    expected = Path("model.qkm").read_bytes()
    files = [*cache_folder().glob("kernels/*.o"), *cache_folder().glob("grammar*")]
    assert files
    Path("cache/kernels").mkdir(parents=True)
    for file in files:
        Path("cache", file.relative_to(cache_folder())).write_bytes(b"damaged")
    assert in_new_process(*words, QKANC_CACHE="cache").returncode == 0
    assert Path("model.qkm").read_bytes() == expected


def test_two_processes_at_once_share_a_cold_cache(command):
    command("run")
    words = "predict", "model.qkm", "rows.csv"
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(in_new_process, *words, QKANC_CACHE="cache") for _ in range(2)]
    assert [run.result().stdout for run in runs] == [command(*words)] * 2


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 processor")
@pytest.mark.parametrize(
    "layers", ["layer * -> 1", "layer * -> 2; layer 2 -> 1 { curve = gaussian(4) }"]
)
def test_a_processor_without_avx2(command, layers):
    Path("model.qkan").write_text(f"model {{ outputs y1; {layers} }}")
    old = {"QKANC_CPU": "x86-64"}
    assert in_new_process("run", "--train", "rows.csv", **old).returncode == 0
    cells = in_new_process("predict", "model.qkm", "rows.csv", **old).stdout.split()[1:]
    model = qkanc.load("model.qkm")
    np.testing.assert_allclose(np.array(cells, float), model.predict("rows.csv"), atol=1e-12)
    assert model.score("rows.csv")["r2"] > 0.85


def test_a_closed_pipe_is_no_error(command):
    command("run")
    write_csv(Path("many.csv"), smooth_rows(20_000))
    line = f"{sys.executable} -m qkanc predict model.qkm many.csv | head -n 1"
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", line], capture_output=True, text=True, check=False
    )
    assert (done.returncode, done.stdout) == (0, "y1\n")
    assert "Error" not in done.stderr


@pytest.mark.parametrize("ending", ["2>&1 | true", "<&- >&- 2>&-"])
def test_the_model_is_saved_though_nobody_reads_the_report(command, ending):
    line = f"{sys.executable} -m qkanc run {ending}"
    assert subprocess.run(["bash", "-o", "pipefail", "-c", line], check=False).returncode == 0
    assert qkanc.load("model.qkm").score("rows.csv")["r2"] > 0.8


def test_with_no_terminal_the_report_is_plain_text_in_any_encoding(command):
    rows = smooth_rows()
    write_csv(Path("rows.csv"), {"größe": rows["x1"], "y1": rows["y1"]})
    done = in_new_process("run", PYTHONIOENCODING="ascii")
    assert done.returncode == 0
    assert "gr\\xf6\\xdfe" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr


def test_a_cut_or_tampered_model_is_refused(command):
    command("run")
    whole = Path("model.qkm").read_bytes()
    Path("cut.qkm").write_bytes(whole[: len(whole) // 2])
    Path("flipped.qkm").write_bytes(whole[:200] + bytes([whole[200] ^ 1]) + whole[201:])
    with zipfile.ZipFile("model.qkm") as old, zipfile.ZipFile("edited.qkm", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'"bezier', b'"bazier'))
    for name in ("cut.qkm", "flipped.qkm", "edited.qkm"):
        assert name in command("predict", name, "rows.csv", "-o", "out.csv", status=2)
    assert not Path("out.csv").exists()


def started(*words):
    return subprocess.Popen(
        [sys.executable, "-m", "qkanc", *words],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A shell has its background jobs ignore the signal.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )


def test_a_real_sigint_while_solving_keeps_a_model(command):
    slow = "neal(reads = 2, sweeps = 500_000, jobs = 10_000)"
    with started("run", "--solver", slow, "--strategy", "stepwise") as run:
        assert any(line.startswith("Windows on") for line in run.stderr)  # progress
        run.send_signal(signal.SIGINT)
        said = run.communicate(timeout=60)[1]
    assert run.returncode == 0, said
    assert "the best model so far is kept" in said
    assert qkanc.load("model.qkm").score("rows.csv")["r2"] > 0.5


def test_a_real_sigint_while_reading_keeps_the_old_output(command):
    command("run")
    Path("out.csv").write_text("old")
    os.mkfifo("slow.csv")
    before = set(Path().iterdir())
    with started("predict", "model.qkm", "slow.csv", "-o", "out.csv") as run, open("slow.csv", "w"):
        run.send_signal(signal.SIGINT)
        said = run.communicate(timeout=60)[1]
    assert (run.returncode, said) == (130, "note: interrupted\n")
    assert (Path("out.csv").read_text(), set(Path().iterdir())) == ("old", before)


@pytest.mark.parametrize("stage", ["fit", "rounding", "annealing", "metrics"])
def test_ctrl_c_keeps_the_best_model_so_far(command, monkeypatch, stage):
    from qkanc.fitting import annealing, gauss_newton, rounding
    from qkanc.model import prediction

    targets = {
        "fit": ((gauss_newton.GaussNewton, "step"), 12),
        "rounding": ((rounding, "nearest_levels"), 2),
        "annealing": ((annealing, "anneal"), 0),
        "metrics": ((prediction.Predictor, "counted_outputs"), 0),
    }
    Path("model.qkan").write_text("model { outputs y1; layer * -> 3; layer 3 -> 1 }")
    interrupt(monkeypatch, *targets[stage])
    command("run", "--train", "rows.csv")
    assert "the best model so far is kept" in command.err
    assert qkanc.load("model.qkm").score("rows.csv")["r2"] > 0.8


def test_ctrl_c_before_there_is_a_model_keeps_the_old_file(command, monkeypatch):
    from qkanc.statistics import sums as statistics

    command("run")
    before = Path("model.qkm").read_bytes()
    interrupt(monkeypatch, (statistics, "sum_rows"), 0)
    assert "interrupted" in command("run", "--set", "bits=5", status=130)
    assert Path("model.qkm").read_bytes() == before
