"""Ocean's client, with a deadline on every wait and a clear error for every failure."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import dimod
import numpy as np
from dwave.cloud import Client, coders, exceptions

from qkanc.solvers.dwave import clock, failures
from qkanc.solvers.dwave.failures import JobEndedError, ServiceError
from qkanc.solvers.dwave.metered import Order
from qkanc.solvers.dwave.physical import Ising

T = TypeVar("T")

RETRIES = 5
FIRST_PAUSE = 0.25
GRACE_SECONDS = 3.0  # allowed after a deadline or Ctrl-C, to look a job up or cancel it
WAITING = ("PENDING", "IN_PROGRESS")
UNKNOWN = "UNKNOWN"  # our status for a job that the service has no record of
PREFERRED = {"qpu": "-num_active_qubits", "hybrid": "-properties.version"}
# How the client polls for an answer. Its default, long polling, never pauses after an error.
POLLING = {"poll_strategy": "backoff", "poll_backoff_min": 0.01, "poll_backoff_max": 2.0}


class Service:
    """The requests that qkanc makes through one Ocean client. Deadlines are on `clock`."""

    def __init__(self, client: Any, timeout: float) -> None:
        self.client, self.timeout = client, timeout
        self._token = client.config.token

    def deadline(self) -> float:
        """When a wait that begins now must end."""
        return clock.now() + self.timeout

    def solver(self, kind: str) -> Any:
        """The configured solver, or else the best one of its kind that is online."""
        filters = dict(self.client.config.solver)
        order = filters.pop("order_by", PREFERRED[kind])
        narrowed = "the `solver` of the options or of Ocean's configuration may rule it out, or "
        doubt = narrowed if filters else ""
        if kind == "hybrid":
            filters["supported_problem_types__contains"] = "bqm"

        def listed() -> list[Any]:
            with suppress(exceptions.SolverNotFoundError):
                return self.client.get_solvers(order_by=order, **filters)
            return []

        solvers = self._with_retries(listed, self.deadline())
        if not solvers:
            named = f" named `{filters['name__eq']}`" if "name__eq" in filters else ""
            raise ServiceError(
                f"no {kind} solver{named} is online for this account",
                hint=f"{doubt}it may be offline: see `dwave solvers --list`; {failures.LOCAL}",
            )
        return solvers[0]

    def send(self, solver: Any, order: Order, label: str) -> Any:
        """Start submitting a job in the background, and return Ocean's future for it."""
        problem = order.problem
        if not isinstance(problem, Ising):
            return solver.sample_bqm(problem, label=label, **order.parameters)
        solver.return_matrix = True
        used = problem.j != 0
        pairs = map(tuple, problem.qubits[problem.couplers[used]].tolist())
        return solver.sample_ising(
            dict(zip(problem.qubits.tolist(), problem.h.tolist(), strict=True)),
            dict(zip(pairs, problem.j[used].tolist(), strict=True)),
            label=label,
            **order.parameters,
        )

    def find(self, label: str, deadline: float) -> str | None:
        """The id of the job with this label, if the service took it."""
        jobs = self._request("GET", "problems/", deadline, params={"label": label})
        return next((job["id"] for job in jobs if job.get("label") == label), None)

    def status(self, job: str, deadline: float) -> dict[str, Any]:
        """The service's record of a job, without its answer."""
        found = self._request("GET", "problems/", deadline, params={"id": job})
        return found[0] if found and "status" in found[0] else {"status": UNKNOWN}

    def cancel(self, job: str, deadline: float) -> None:
        """Ask the service to cancel a job. One that has started cannot be cancelled."""
        self._request("DELETE", "problems/", deadline, data=json.dumps([job]))

    def answer(self, job: str, deadline: float, future: Any = None) -> dimod.SampleSet | None:
        """Wait for a job's answer. None means that it was still waiting at the deadline."""
        if future is not None and clock.wait(future, deadline):
            with suppress(Exception):  # the job outlives a failed poll, so ask again by its id
                return _raw_answer(future.result())
        pause = 0.05
        while True:
            record = self.status(job, max(deadline, clock.now() + GRACE_SECONDS))
            if record["status"] not in WAITING:
                break
            if clock.now() + pause > deadline:
                return None
            clock.sleep(pause)
            pause = min(1.5 * pause, 5.0)
        if record["status"] == UNKNOWN:
            raise ServiceError(
                f"D-Wave's service does not know job {job}",
                hint="use the account and the region that submitted it",
            )
        if record["status"] != "COMPLETED":
            said = failures.without(self._token, record.get("error_message") or "no reason given")
            ended = "was cancelled" if record["status"] == "CANCELLED" else f"failed: {said}"
            raise JobEndedError(f"job {job} {ended}", hint=f"{failures.AGAIN}; {failures.LOCAL}")
        # Decoded here, since `Client.retrieve_answer` fails once the solver's graph has changed.
        message = self._request("GET", f"problems/{job}/", self.deadline())
        try:
            physical = message["answer"]["format"] == "qp"
            return _raw_answer((coders.decode_qp_numpy if physical else coders.decode_bq)(message))
        except (KeyError, TypeError, ValueError, IndexError) as error:
            raise self.explain(error) from None

    def explain(self, error: BaseException) -> ServiceError:
        """The message for one of the client's exceptions."""
        return failures.explain(error, self._token)

    def _request(self, method: str, path: str, deadline: float, **details: Any) -> Any:
        def request() -> Any:
            with self.client.create_session() as session:
                kind = "problems" if path == "problems/" else "problem"
                session.set_accept(
                    media_type=f"application/vnd.dwave.sapi.{kind}+json",
                    accept_version="~=3.0",
                    ask_version="3.0.0",
                )
                response = session.request(method, path, **details)
            if response.status_code == 404 and kind == "problems":
                return []
            if not response.ok:
                raise exceptions.SolverError(
                    error_msg=response.text, error_code=response.status_code
                )
            return response.json()

        return self._with_retries(request, deadline)

    def _with_retries(self, request: Callable[[], T], deadline: float) -> T:
        """Make an idempotent request, and retry it after transient failures."""
        waits = pauses(deadline)
        while True:
            try:
                return clock.call(request, deadline)
            except Exception as error:
                if not failures.is_transient(error) or (pause := next(waits, None)) is None:
                    raise self.explain(error) from None
            clock.sleep(pause)


def pauses(deadline: float) -> Iterator[float]:
    """Exponential backoff: the pauses between attempts that would end before the deadline."""
    for attempt in range(RETRIES):
        if clock.now() + (pause := FIRST_PAUSE * 2**attempt) < deadline:
            yield pause


@dataclass(frozen=True)
class _IdGiven:
    """The event that the service has replied to a submission."""

    future: Any

    def wait(self, timeout: float, /) -> bool:
        try:
            self.future.wait_id(timeout)
        except TimeoutError:
            return False
        return True


def job_id(future: Any, deadline: float) -> str | None:
    """Wait for the id of a submitted job. None means that the submission failed."""
    if not clock.wait(_IdGiven(future), deadline):
        raise TimeoutError
    return future.id


def _raw_answer(result: dict[str, Any]) -> dimod.SampleSet:
    if "sampleset" in result:
        answer = result["sampleset"]
        charged = answer.info.get("charge_time")
    else:
        qubits = result["active_variables"]
        answer = dimod.SampleSet.from_samples(
            (result["solutions"][:, qubits], qubits.tolist()),
            dimod.SPIN,
            result["energies"],
            sort_labels=False,
            num_occurrences=result.get("num_occurrences", np.ones(len(result["energies"]), int)),
        )
        charged = result.get("timing", {}).get("qpu_access_time")
    answer.info.clear()
    if charged is not None:
        answer.info["seconds"] = charged / 1e6
    return answer


@contextmanager
def open_service(
    kind: str, timeout: float, solver: str | None = None, profile: str | None = None
) -> Iterator[Service]:
    """Connect as Ocean's configuration says. `kind` is `qpu` or `hybrid`."""

    def connect() -> Any:
        return Client.from_config(
            profile=profile,
            client=kind,
            solver=solver,
            request_timeout=clock.socket_timeout(timeout),
            http_retry_total=0,  # urllib3's retries know no deadline
            cache_enabled=False,  # a cached listing would hide a bad token or an offline solver
            **POLLING,
        )

    try:
        client = clock.call(connect, clock.now() + timeout)
    except TimeoutError as error:
        raise failures.explain(error, "") from None
    except Exception as error:
        raise failures.configuration_error(error) from None
    try:
        yield Service(client, timeout)
    finally:
        # Even with `wait=False`, closing blocks on a request that hangs, so it gets a moment only.
        closing = threading.Thread(target=client.close, kwargs={"wait": False}, daemon=True)
        closing.start()
        closing.join(0.5)
