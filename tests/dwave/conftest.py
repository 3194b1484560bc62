import os
import socket

import pytest

from tests.dwave.fake_service import FakeService


@pytest.fixture
def fake(tmp_path, monkeypatch):
    """The fake service, with this process and its children configured to use it."""
    from qkanc.solvers.dwave import service

    resolve = socket.getaddrinfo

    def loopback_only(host, *arguments, **keywords):
        assert host == "127.0.0.1", f"a test tried to reach {host}"
        return resolve(host, *arguments, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setattr(service, "FIRST_PAUSE", 0.01)
    with FakeService() as running:
        environment = running.environment(tmp_path)
        for name in set(os.environ) - set(environment):
            monkeypatch.delenv(name)
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        yield running
