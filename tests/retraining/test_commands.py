"""`qkanc update` and `qkanc merge`, also when they are killed or run at once."""

import json
import os
import re
import runpy
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import dimod
import pytest

import qkanc
from qkanc.base.locks import locked
from qkanc.cli.main import main
from qkanc.solvers.dwave.declarations import Hybrid, Qpu
from tests.retraining.support import assert_as_fresh, assert_same_bqm, batch, joined, source
from tests.support.tables import write_csv

TEXT = "param pull = 0\n" + source(objective="mse(train) + pull * ridge")
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("model.qkan").write_text(TEXT)
    for seed in range(4):
        write_csv(Path(f"{seed}.csv"), batch(seed))
    assert main(["run", "--train", "0.csv"]) == 0
    assert "can be retrained" in capsys.readouterr().out


def rows_in(path):
    return qkanc.load(path).fitted.statistics["train"].tally.rows


def test_update_in_place_then_compile(capsys):
    assert main(["update", "model.qkm", "--add", "1.csv", "--add", "[23].csv"]) == 0
    assert re.findall(r"(\d).csv +added", capsys.readouterr().out) == ["1", "2", "3"]
    words = ["update", "model.qkm", "--remove", "0.csv", "--set", "pull=0.1", "--test", "0.csv"]
    assert main([*words, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["metrics"]["train"]["rows"] == 600
    assert report["metrics"]["test"]["mse"] == qkanc.load("model.qkm").score("0.csv")["mse"]
    assert [(each["action"], each["rows"]) for each in report["batches"]] == [("removed", 200)]
    assert main(["compile", "model.qkm"]) == 0
    with open("build/model.bqm", "rb") as file:
        found = dimod.BinaryQuadraticModel.from_file(file)
    assert_same_bqm(found, qkanc.compile("model.qkan", train="[123].csv", params={"pull": 0.1}).bqm)


def test_sites_merge():
    for site in "12":
        words = ["--decay", "0", "--add", f"{site}.csv", "-o", f"{site}.qkm"]
        assert main(["update", "model.qkm", *words]) == 0
    assert main(["merge", "1.qkm", "2.qkm", "-o", "1.qkm", "--solver", "neal(reads = 5)"]) == 0
    assert_as_fresh(qkanc.load("1.qkm"), TEXT, joined(batch(1), batch(2)))
    assert rows_in("model.qkm") == 200


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--add", "1.csv", "--add", "0.csv"], "0.csv: these 200 rows are in the model already"),
        (["--add", "nothing.csv"], "nothing.csv"),
        (["--add", "1.csv", "--test", "nothing.csv"], "nothing.csv"),
        (["--add", "holdout(0.2)"], "a holdout is not rows"),
        (["--add", "1.csv", "-o", "1.csv"], "also an input"),
        (["--add", "1.csv", "-o", "0.csv"], "not a model"),
        (["--add", "1.csv", "--solver", "nea"], "did you mean `neal`"),
        (["--set", "pul=1"], "did you mean `pull`"),
        (["--remove-validation", "1.csv"], "holds only 0"),
        (["--decay", "0"], "left with no `train` rows"),
    ],
)
def test_a_refusal_changes_nothing(words, message, capsys):
    before = Path("model.qkm").read_bytes()
    assert main(["update", "model.qkm", *words]) == 2
    assert message in capsys.readouterr().err
    assert Path("model.qkm").read_bytes() == before


def test_clamped_rows_are_reported(capsys):
    write_csv(Path("wide.csv"), batch(5, 4) | {"a": [0.5, 1.01, 1.02, 0.5]})
    assert main(["update", "model.qkm", "--add", "wide.csv", "--clamp", "--json"]) == 0
    out, err = capsys.readouterr()
    assert "2 of 4 rows lie outside" in err
    assert json.loads(out)["batches"][0]["clamped"] == 2


def test_updates_at_once_lose_no_batch():
    command = [sys.executable, "-m", "qkanc", "update", "model.qkm", "--json", "--add"]
    processes = [subprocess.Popen([*command, f"{n}.csv"], stdout=subprocess.DEVNULL) for n in "12"]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda seed: qkanc.update("model.qkm", batch(seed)), range(3, 9)))
    assert [process.wait() for process in processes] == [0, 0]
    assert_as_fresh(qkanc.load("model.qkm"), TEXT, joined(*map(batch, range(9))))
    assert not list(Path().glob(".*"))


def test_a_lock_whose_file_is_deleted_lets_no_two_in():
    inside, most = [], []

    def enter(_):
        with locked("model.qkm"):
            inside.append(None)
            time.sleep(0.0005)
            most.append(len(inside))
            inside.pop()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(enter, range(150)))
    assert set(most) == {1}
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("paid", [Qpu(), Hybrid()])
def test_a_paid_solver_is_used_only_when_it_is_asked_for(paid, monkeypatch, capsys):
    def connect(_):
        raise qkanc.QkancError("this would have been paid for")

    monkeypatch.setattr(type(paid), "connect", connect)
    fitted = qkanc.load("model.qkm").fitted
    model = qkanc.Model(replace(fitted, recipe=replace(fitted.recipe, solver=paid)))
    model.save("model.qkm")
    assert main(["update", "model.qkm", "--decay", "0", "--add", "1.csv", "-o", "1.qkm"]) == 0
    assert main(["update", "model.qkm", "--set", "pull=1", "--file", "model.qkan"]) == 0
    assert main(["merge", "model.qkm", "1.qkm", "-o", "2.qkm"]) == 0
    assert capsys.readouterr().err.count(f"`{paid.name}` spends D-Wave time") == 3
    for action in lambda: model.update(batch(2)), lambda: qkanc.merge(model, "1.qkm"):
        with pytest.warns(UserWarning, match="spends D-Wave time"):
            assert action().fitted.outcome.solver == "lattice"
    assert model.problem().solve().fitted.outcome.solver == "lattice"
    Path("paid.qkan").write_text(TEXT.replace("penalty = 3", f"penalty = 3; solver = {paid}"))
    for words in ["--solver", paid.name], ["--file", "paid.qkan"]:
        assert main(["update", "model.qkm", *words]) == 1
        assert "would have been paid for" in capsys.readouterr().err


# Forks a child for each line that an update runs in the modules that lock and write, and kills it
# there. Then gives children less and less room on the disk.
MISHAPS = """
import itertools, os, resource, signal, sys, qkanc
from pathlib import Path
from qkanc.cli.main import main

model, words = Path("model.qkm"), "update model.qkm --add 1.csv --threads 1 --json".split()
report, sys.stdout = sys.stdout, open(os.devnull, "w")
old = model.read_bytes()
main(words)
new = model.read_bytes()

def attempt(prepare):
    model.write_bytes(old)
    if not os.fork():
        prepare()
        os._exit(main(words))
    status = os.waitstatus_to_exitcode(os.wait()[1])
    print(status, {old: "old", new: "new"}.get(model.read_bytes()), file=report, flush=True)
    return status

def killer(lines):
    seen = set()
    def trace(frame, event, argument):
        if not frame.f_code.co_filename.endswith(("base/files.py", "model_file.py")):
            return None
        if frame.f_code.co_name in ("replacing", "write_members"):
            seen.add((frame.f_code.co_name, frame.f_lineno))
        if len(seen) > lines:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace
    return trace

for lines in itertools.count():
    if not attempt(lambda: sys.settrace(killer(lines))):
        break
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
for room in (0, 1000, len(new) - 1):
    attempt(lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_a_kill_or_a_full_disk_leaves_a_whole_model():
    done = subprocess.run([sys.executable, "-c", MISHAPS], capture_output=True, text=True)
    *kills, finished, _, _, _ = outcomes = done.stdout.splitlines()
    assert set(kills) == {f"{-signal.SIGKILL} old", f"{-signal.SIGKILL} new"}
    assert finished == "0 new"
    assert outcomes[-3:] == ["1 old"] * 3
    assert done.stderr.count("cannot write this file") == 3


def table_of(example, capsys):
    runpy.run_path(str(EXAMPLES / example))
    return [line.replace(",", "").split() for line in capsys.readouterr().out.splitlines()[1:]]


def test_the_examples(capsys):
    _, frozen, growing, window, fading = map(float, table_of("drift.py", capsys)[-1])
    assert max(window, fading) < min(frozen, growing) / 4
    rows, _, r2 = map(float, table_of("paper_retraining.py", capsys)[-1])
    assert (rows, round(r2, 3)) == (1_400_000, 0.978)
