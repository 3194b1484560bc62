import json
import os
import shutil
import socket
from pathlib import Path

import pytest

from qkanc.base.errors import QkancError
from qkanc.cli.main import main
from tests.dwave.fake_service import TOKEN, FakeService
from tests.dwave.virtual_clock import VirtualClock
from tests.solvers.problems import dense, solve

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def fake(tmp_path, monkeypatch):
    """The fake service, with this process and its children configured to use it.

    This process waits for it on a virtual clock, so no timeout depends on the machine's speed.
    """
    from qkanc.solvers.dwave import clock

    resolve = socket.getaddrinfo

    def loopback_only(host, *arguments, **keywords):
        assert host == "127.0.0.1", f"a test tried to reach {host}"
        return resolve(host, *arguments, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    with FakeService() as running:
        virtual = VirtualClock(running)
        for name in ("now", "sleep", "wait", "socket_timeout"):
            monkeypatch.setattr(clock, name, getattr(virtual, name))
        environment = running.environment(tmp_path)
        for name in set(os.environ) - set(environment):
            monkeypatch.delenv(name)
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        yield running


@pytest.fixture
def failure(fake, tmp_path, capsys):
    """Solve, expect an error, and check that the token is in no message and no file."""

    def run(sampler, bqm=None):
        with pytest.raises(QkancError) as caught:
            solve(sampler, bqm or dense(4))
        assert caught.value.__cause__ is None
        files = [path.read_text("latin-1") for path in tmp_path.rglob("*") if path.is_file()]
        assert TOKEN not in "".join([str(caught.value), *capsys.readouterr(), *files])
        return str(caught.value)

    return run


@pytest.fixture
def command(fake, tmp_path, monkeypatch, capsys):
    """Run a command beside the `sph` task. Gives its JSON, or else all that it printed."""
    shutil.copy(EXAMPLES / "sph.qkan", tmp_path / "model.qkan")
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        returned, (out, err) = main(words), capsys.readouterr()
        assert returned == status, err
        assert TOKEN not in out + err
        return json.loads(out) if "--json" in words else out + err

    yield run
    for path in tmp_path.rglob("*"):
        assert path.is_dir() or TOKEN.encode() not in path.read_bytes()
