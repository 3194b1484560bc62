"""Repeats on the fake service: its budget, and its clock."""

import json
import shutil
from pathlib import Path

import pytest

from qkanc.cli.main import main

EXAMPLE = Path(__file__).parents[2] / "examples" / "one_bit.qkan"


@pytest.fixture
def command(fake, tmp_path, monkeypatch, capsys):
    shutil.copy(EXAMPLE, tmp_path / "model.qkan")
    monkeypatch.chdir(tmp_path)

    def run(*words):
        status, (out, err) = main([*words, "--threads", "1", "--json"]), capsys.readouterr()
        assert status == 0, err
        return json.loads(out), err

    return run


def test_a_sweeps_repeats_keep_the_budget_and_count_charged_time(command, fake):
    solvers = "--solver", "qpu(4, jobs = 2)", "--solver", "random"
    result, said = command("sweep", "--set", "points=2,3", *solvers, "--repeats", "5")
    assert said.index("may spend 4 jobs and 6 s") < said.index("Budget on")
    assert len(fake.jobs) == 4
    chip, coins = result["points"][0]["repeats"]["samplers"]
    assert (chip["reads"], chip["control"]["reads"], len(coins["reads"])) == ([4, 4], [4, 4], 5)
    assert (chip["clock"], coins["clock"]) == ("QPU time", "CPU time")
    again, _ = command("sweep", "--set", "points=2,3", *solvers, "--repeats", "5", "--fresh")
    assert len(fake.jobs) == 4  # the journal has the answers, and what they cost
    assert again["points"][0]["repeats"]["samplers"][0]["read_seconds"] == chip["read_seconds"] > 0


def test_a_comparison_states_what_its_seeds_and_repeats_may_spend(command, fake):
    words = "--solver", "qpu(2, jobs = 1)", "--optimisers", "none", "--seeds", "2"
    result, said = command("compare", *words, "--no-retraining")
    assert "may spend 3 jobs and 9 s" in said
    assert len(fake.jobs) == 3
    assert result["repeats"]["samplers"][0]["reads"] == [2]
