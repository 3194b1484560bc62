import os
import socket

import pytest

from tests.dwave.fake_service import FakeService
from tests.dwave.virtual_clock import VirtualClock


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
