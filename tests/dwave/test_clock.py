"""The real clock, which the other tests replace. Each outcome is the same at any speed."""

import threading

import pytest

from qkanc.solvers.dwave import clock


def test_a_wait_for_what_never_happens_lasts_until_the_deadline():
    deadline = clock.now() + 0.3
    assert not clock.wait(threading.Event(), deadline)
    assert clock.now() > deadline - 0.05  # a timer may round down


def test_what_has_happened_counts_even_after_the_deadline():
    event = threading.Event()
    event.set()
    assert clock.wait(event, clock.now() - 1)


def test_a_call_gives_its_result_or_its_error():
    assert clock.Call(lambda: 7).result(float("inf")) == 7
    with pytest.raises(ZeroDivisionError):
        clock.Call(lambda: 1 / 0).result(float("inf"))


def test_a_call_that_hangs_is_given_up():
    released = threading.Event()
    with pytest.raises(TimeoutError):
        clock.Call(released.wait).result(clock.now() + 0.01)
    released.set()
