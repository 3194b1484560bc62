"""Passes over the rows on a Dask cluster. Each worker compiles its own kernels."""

import json
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from functools import lru_cache
from typing import Any, TypeVar

from qkanc.base import progress
from qkanc.base.errors import InputError, Place, QkancError
from qkanc.base.extras import require
from qkanc.base.threads import using_threads
from qkanc.data import Selection
from qkanc.network.network import Network
from qkanc.network.network_json import network_from_json, network_to_json
from qkanc.statistics.sums import Statistics, Sums, collect, statistics_from, sum_rows

Result = TypeVar("Result")

CONNECT_SECONDS = 10
# For how long a cluster may be without a worker before the work is given up.
WORKERLESS_SECONDS = 60
_POLL_SECONDS = 1
# Results wait on the workers until they are fetched in order, so only some are asked for at once.
_AHEAD_A_THREAD = 4


class Cluster:
    """A Dask cluster, given by its scheduler's address or by a client, which is then left open."""

    def __init__(self, scheduler: Any) -> None:
        self._dask = require("distributed", "cluster")
        if isinstance(scheduler, self._dask.Client):
            self._client, self._place = scheduler, Place("the cluster")
            return
        self._place = Place(address := str(getattr(scheduler, "scheduler_address", scheduler)))
        hint = "start `dask scheduler` and some `dask worker`, and give its tcp://HOST:PORT"
        if not address.strip():
            raise InputError("the cluster's address is empty", hint=hint)
        try:
            self._client = self._dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            kind = InputError if isinstance(error, ValueError) else QkancError
            raise kind(f"cannot reach a Dask scheduler: {error}", self._place, hint) from error
        weakref.finalize(self, self._client.close)

    def keep(self, work: Callable[..., Any], parts: Sequence[Any], *common: Any) -> list[Any]:
        """Start `work(part, *common)` for each part, and leave the results on the workers.

        The futures can be the parts of later work. Dask recomputes any that are lost with a worker.
        """
        return [self._client.submit(_run, work, part, *common, pure=False) for part in parts]

    def map(
        self, work: Callable[..., Result], parts: Sequence[Any], *common: Any
    ) -> Iterator[Result]:
        """`work(part, *common)` for each part, in order."""
        pending: list[Any] = []
        try:
            with progress.task("Working on the cluster", len(parts)) as advance:
                for done in range(len(parts)):
                    if done % 64 == 0:
                        ahead = _AHEAD_A_THREAD * max(self._threads(), 16)
                    pending += self.keep(work, parts[done + len(pending) : done + ahead], *common)
                    yield self._result(pending.pop(0))
                    advance(1)
        except QkancError:
            raise
        except Exception as error:  # whatever a worker or the link raised
            cause = f"{type(error).__name__}: {error}".partition("\n")[0][:200]
            hint = "every worker needs this version of qkanc, and the files at the same paths"
            raise QkancError(f"the cluster failed: {cause}", self._place, hint) from error

    def _threads(self) -> int:
        return sum(self._client.nthreads().values())

    def _result(self, future: Any) -> Any:
        """Wait for a future's result, and give up if the cluster stays without workers.

        Dask's own `timeout` cancels a slow transfer, which can break the client for good.
        """
        from asyncio import run_coroutine_threadsafe

        client, workerless = self._client, 0
        fetch = client.gather(future, asynchronous=True)
        fetching = run_coroutine_threadsafe(fetch, client.loop.asyncio_loop)
        while workerless < WORKERLESS_SECONDS:
            if wait([fetching], _POLL_SECONDS).done:
                return fetching.result()
            workerless = 0 if self._threads() else workerless + _POLL_SECONDS
        message = f"the cluster has had no worker for {WORKERLESS_SECONDS} s"
        raise QkancError(message, self._place, "start some with `dask worker ADDRESS`")


def _run(work: Callable[..., Result], *arguments: Any) -> Result:
    with using_threads(1):  # Dask runs a task on each core
        return work(*arguments)


def as_text(network: Network) -> str:
    """The network as JSON for the workers, which cache it and its kernels by this text."""
    return json.dumps(network_to_json(network))


@lru_cache(maxsize=8)
def from_text(text: str) -> Network:
    return network_from_json(json.loads(text))


def _sum_part(part: Selection, network: str, weight: str | None) -> Sums:
    return sum_rows(from_text(network), part, weight)


def collect_on(
    cluster: Cluster | None, network: Network, rows: Selection, weight: str | None
) -> Statistics:
    """The statistics of these rows: on the cluster if there is one, and the same either way."""
    if cluster is None:
        return collect(network, rows, weight)
    sums = cluster.map(_sum_part, rows.parts(), as_text(network), weight)
    return statistics_from(network, rows, weight, sum(sums, Sums()))
