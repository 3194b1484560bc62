"""Every wait for D-Wave's service, in one place, so that tests can swap in a virtual clock.

A deadline is a value of `now()`.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Protocol, TypeVar

T = TypeVar("T")

# On Windows, Ctrl-C does not interrupt a wait for a lock, so long waits are cut into short ones.
_LONGEST_WAIT = 0.25


class Event(Protocol):
    """Something to wait for, such as a `threading.Event` or a future of Ocean's client."""

    def wait(self, timeout: float, /) -> bool: ...


def now() -> float:
    """Seconds on a clock that never goes back."""
    return time.monotonic()


def sleep(seconds: float) -> None:
    """Pause between two requests."""
    time.sleep(seconds)


def wait(event: Event, deadline: float) -> bool:
    """Wait for the event. Returns False if the deadline comes first."""
    while (left := deadline - now()) > _LONGEST_WAIT:
        if event.wait(_LONGEST_WAIT):
            return True
    return event.wait(max(left, 0))


def socket_timeout(seconds: float) -> float:
    """The timeout of the client's sockets, when a whole job may take `seconds`."""
    return min(seconds, 60)


def call(function: Callable[[], T], deadline: float) -> T:
    """Run `function` on a thread, and raise TimeoutError if it has not returned by the deadline.

    A socket's timeout would not do: it limits each read, and not the whole request.
    """
    outcome: Future[T] = Future()
    finished = threading.Event()

    def work() -> None:
        try:
            outcome.set_result(function())
        except Exception as error:
            outcome.set_exception(error)
        finished.set()

    threading.Thread(target=work, daemon=True).start()
    if not wait(finished, deadline):
        raise TimeoutError
    return outcome.result()
