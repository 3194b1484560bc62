"""Independent jobs: one after another, in processes of this machine, or on a cluster."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed
from threading import Thread
from typing import Any, TypeVar

from qkanc.base.errors import QkancError
from qkanc.base.threads import thread_count, using_threads
from qkanc.statistics.cluster import Cluster

Result = TypeVar("Result")


class Workers:
    """A pool, as a context manager. Processes start when first needed, and none outlives it."""

    def __init__(self, cluster: Cluster | None) -> None:
        self._cluster = cluster
        self._pool: ProcessPoolExecutor | None = None
        self._other_children = set(multiprocessing.active_children())

    @property
    def appetite(self) -> int:
        """How many jobs keep every worker busy."""
        return 32 if self._cluster else max(4, 2 * thread_count())

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            for process in set(multiprocessing.active_children()) - self._other_children:
                process.terminate()
            self._pool.shutdown(cancel_futures=True)

    def each(
        self, work: Callable[[Any], Result], jobs: Sequence[Any]
    ) -> Iterator[tuple[int, Result]]:
        """Each job's index and result, as they come."""
        if self._cluster:
            yield from enumerate(self._cluster.map(work, jobs))
        elif thread_count() == 1 or len(jobs) < 2:
            yield from enumerate(map(work, jobs))
        else:
            context = multiprocessing.get_context("spawn")
            self._pool = self._pool or ProcessPoolExecutor(
                thread_count(), context, _initialise_worker
            )
            try:
                futures = {
                    self._pool.submit(_on_one_thread, work, job): k for k, job in enumerate(jobs)
                }
                yield from ((futures.pop(done), done.result()) for done in as_completed(futures))
            except BrokenExecutor as error:
                hint = "if memory ran out, give fewer `--threads`; finished points are kept"
                raise QkancError("a worker process died", hint=hint) from error


def _initialise_worker() -> None:
    """Leave Ctrl-C to the parent, and exit when the parent does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    Thread(target=follow_parent, daemon=True).start()


def _on_one_thread(work: Callable[[Any], Result], job: Any) -> Result:
    with using_threads(1):
        return work(job)
