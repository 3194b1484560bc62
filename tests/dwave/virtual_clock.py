"""A stand-in for `qkanc.solvers.dwave.clock`, on which real work takes no time."""

import time

import pytest

from qkanc.solvers.dwave.service import Polling

# Real seconds. No test that passes waits this long: it only keeps a broken one from hanging.
WATCHDOG = 600


class VirtualClock:
    """Time passes only in a sleep, or in a wait for something that the fake will never give.

    Such a wait jumps to its deadline. Any other takes as long as the machine needs, and succeeds.
    """

    def __init__(self, fake):
        self._fake, self._now = fake, 0.0

    def now(self):
        return self._now

    def sleep(self, seconds):
        self._fake.finish_solving()
        self._now += seconds

    def wait(self, event, deadline):
        began = time.monotonic()
        while self._now < deadline:
            # Looked at before the event: a request that hangs may be the next one, sent after it.
            is_hung = bool(self._fake.hung)
            if event.wait(0.005):
                return True
            if is_hung:
                self._fake.hung.pop()  # each request that hangs uses up one wait
                self._now = deadline
            elif isinstance(event, Polling) and self._fake.withholds():
                self._now = deadline
            elif time.monotonic() - began > WATCHDOG:
                pytest.fail("the virtual clock is stuck")
        return False

    def socket_timeout(self, seconds):
        return WATCHDOG
