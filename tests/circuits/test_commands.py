import json
import subprocess
import sys
from pathlib import Path

import pytest
from qiskit import qasm2

import qkanc
from qkanc.cli.main import main
from tests.circuits.support import EXAMPLES, search, source


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_run_writes_qasm_and_reports_on_it(capsys):
    assert main(["run", str(EXAMPLES / "noisy_bell_high.qkan"), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    circuit, loaded = report["circuit"], qasm2.load("noisy_bell_high.qasm")
    assert circuit["qasm"] == "noisy_bell_high.qasm"
    assert (circuit["gates"], circuit["cx"], circuit["depth"]) == (len(loaded), 1, loaded.depth())
    assert (circuit["fidelity"], circuit["energy"]) == (pytest.approx(0.85), None)
    assert circuit["method"] == "Q-learning"
    assert report["episodes"] > 0 < report["seconds"]["total"]


def test_run_draws_the_circuit_and_its_learning(capsys):
    assert main(["run", str(EXAMPLES / "bell.qkan"), "-o", "out.qasm"]) == 0
    text = capsys.readouterr().out
    assert all(part in text for part in ("──H──●──", "█", "h 0; cx 0,1", "h 1; cx 1,0", "out.qasm"))


def test_a_target_that_is_not_reached_has_status_1(capsys):
    Path("far.qkan").write_text(source("target = ghz(3); max_gates = 2; effort = 0.1"))
    assert main(["run", "--json"]) == 1
    output = capsys.readouterr()
    assert json.loads(output.out)["reached"] is False
    assert "not reached: the best fidelity is 0.5" in output.err


def test_the_target_is_never_overwritten(capsys):
    given = 'OPENQASM 2.0; include "qelib1.inc"; qreg q[1]; h q; h q; x q;'
    Path("flip.qasm").write_text(given)
    Path("flip.qkan").write_text(source('target = qasm("flip.qasm"); effort = 0.1'))
    assert main(["run", "-o", "flip.qasm"]) == 2
    assert main(["run", "--solver", "neal"]) == 2
    assert main(["run"]) == 0
    assert Path("flip.qasm").read_text() == given
    assert len(qasm2.load("flip.found.qasm")) == 1


def test_compare_sets_kan_against_mlp(capsys):
    Path("bell.qkan").write_text(source("target = bell; agent = ddqn(episodes = 150)"))
    assert main(["compare", "--seeds", "2", "--json"]) == 0
    rows = {row["size"]: row for row in json.loads(capsys.readouterr().out)["networks"]}
    own, matched = rows["this search's"], rows["matched in size"]
    assert (own["network"][:3], matched["network"][:3]) == ("KAN", "MLP")
    assert matched["parameters"] == pytest.approx(own["parameters"], rel=0.02)
    assert main(["compare", "--seeds", "1"]) == 0
    assert "MLP [8, 30, 30, 30, 15]" in capsys.readouterr().out
    assert len(Path("bell-compare/table.csv").read_text().splitlines()) == 1 + len(rows)


def test_learning_curves_can_be_drawn():
    result = search("target = bell; agent = ddqn(episodes = 200)")
    result.plot("curves.svg")
    assert "<svg" in Path("curves.svg").read_text()
    with pytest.raises(qkanc.InputError, match="not the name of a picture"):
        result.plot("curves.txt")


def test_a_file_that_trains_a_model_is_not_a_search():
    with pytest.raises(qkanc.InputError, match="no `search` block"):
        qkanc.search(source="model { outputs y; layer * -> 1 }")


def test_search_is_callable_whatever_was_imported_and_its_vocabulary_is_light():
    code = """
import sys, qkanc.circuits.vocabulary
assert not {"numba", "scipy", "torch"} & set(sys.modules)
from qkanc import search
assert search is qkanc.search
print(search(source="search { target = bell; agent = exhaustive }").circuit.cx)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("1\n", "")
