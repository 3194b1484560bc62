"""Every wait for D-Wave's service, in one place, so that tests can swap in a virtual clock.

A deadline is a value of `now()`.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Generic, Protocol, TypeVar

T = TypeVar("T")

# On Windows, Ctrl-C does not interrupt a wait for a lock, so long waits are cut into short ones.
_LONGEST_WAIT = 0.25
RETRIES, _FIRST_PAUSE = 5, 0.25


class Event(Protocol):
    """Something to wait for, such as a `threading.Event` or a `Call`."""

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


def pauses(deadline: float) -> Iterator[float]:
    """Exponential backoff: the pauses between attempts that would end before the deadline."""
    for attempt in range(RETRIES):
        if now() + (pause := _FIRST_PAUSE * 2**attempt) < deadline:
            yield pause


class Call(Generic[T]):
    """A function that runs on a thread of its own, and the event that it has ended."""

    def __init__(self, function: Callable[[], T]) -> None:
        self._outcome: Future[T] = Future()
        self._finished = threading.Event()
        threading.Thread(target=self._work, args=(function,), daemon=True).start()

    def _work(self, function: Callable[[], T]) -> None:
        try:
            self._outcome.set_result(function())
        except Exception as error:
            self._outcome.set_exception(error)
        self._finished.set()

    def wait(self, timeout: float, /) -> bool:
        return self._finished.wait(timeout)

    def result(self, deadline: float) -> T:
        """What the function returns or raises. At the deadline, raise TimeoutError.

        A socket's timeout would not do: it limits each read, and not the whole request.
        """
        if not wait(self, deadline):
            raise TimeoutError
        return self._outcome.result()
