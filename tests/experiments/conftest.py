import json
from pathlib import Path

import pytest

from qkanc.cli.main import main
from qkanc.experiments import arena
from qkanc.solvers.inprocess import InProcess


@pytest.fixture
def small_samplers(monkeypatch):
    """Local samplers refuse a BQM of over 24 variables."""
    monkeypatch.setattr(
        InProcess,
        "refusal",
        lambda _, bqm: f"it has {len(bqm)} variables" if len(bqm) > 24 else None,
    )


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs in an empty folder, where `source` is model.qkan, and returns the JSON."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(arena, "_MOST_REPEATS", 1)

    def run(*words, source=None):
        if source:
            Path("model.qkan").write_text(source)
        capsys.readouterr()
        threads = [] if "--threads" in words else ["--threads", "1"]
        status = main([*words, *threads, "--json"])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return json.loads(printed.out)

    return run
