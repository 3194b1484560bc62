"""Multithreading whose results do not depend on the number of threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import chain, islice
from threading import Lock
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_threads: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_count() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return _threads.get() or (len(affinity(0)) if affinity else os.cpu_count() or 1)


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    """Work on this many threads within the context. None changes nothing."""
    token = _threads.set(count or _threads.get())
    try:
        yield
    finally:
        _threads.reset(token)


def ordered_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, but on threads. Only a few items are in flight, so memory stays bounded."""
    items = iter(items)
    first = list(islice(items, 2))
    count = thread_count()
    if count == 1 or len(first) < 2:
        yield from map(function, chain(first, items))
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    with ThreadPoolExecutor(count) as pool:
        pending: deque[Future[Result]] = deque()
        for item in chain(first, items):
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


class _SerialBlas:
    """A context that limits BLAS to one thread, since its rounding depends on the thread count."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._inside = 0
        self._before: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._before = [(each, each.get_num_threads()) for each in _blas_libraries()]
                for library, _ in self._before:
                    library.set_num_threads(1)
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                for library, threads in self._before:
                    library.set_num_threads(threads)


@cache
def _blas_libraries() -> Any:
    import scipy.linalg  # noqa: F401 (it brings its own BLAS, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


serial_blas = _SerialBlas()
