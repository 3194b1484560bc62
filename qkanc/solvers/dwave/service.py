"""Ocean's samplers and its `Problems` resource, with a deadline on every wait."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import dimod
from dwave.cloud import api, coders, exceptions
from dwave.cloud.config import dump_config_v1

from qkanc.solvers.dwave import clock, failures
from qkanc.solvers.dwave.failures import JobEndedError, ServiceError
from qkanc.solvers.dwave.metered import Order
from qkanc.solvers.dwave.physical import Ising

T = TypeVar("T")

GRACE_SECONDS = 3.0  # allowed after a deadline or Ctrl-C, to look a job up or cancel it
WAITING = ("PENDING", "IN_PROGRESS")
# Our statuses for a job that the service has no record of, and for one that it no longer keeps.
UNKNOWN, EXPIRED = "UNKNOWN", "EXPIRED"
_ABSENT = {404: UNKNOWN, 410: EXPIRED}
_FINISHED = 409


class Polling(clock.Call[None]):
    """The wait for a job's answer, which may outlast any number of requests."""


class Submission:
    """A job that one of Ocean's samplers is sending. `accepted` gives its id, or raises."""

    def __init__(self, sampler: Any, order: Order, label: str) -> None:
        bqm = order.problem.to_bqm() if isinstance(order.problem, Ising) else order.problem
        # The class's own method, since a composite's jobs are metered by shadowing it.
        parameters = order.parameters | {"label": label}
        self._send = partial(type(sampler).sample, sampler, bqm, **parameters)
        self._wraps = getattr(sampler, "failover", False)
        self.accepted = clock.Call(self._accept)

    def _accept(self) -> str:
        self._samples = self._send()
        if (job := self._samples.wait_id()) is None:
            try:
                self._samples.resolve()  # which raises the reason
            except Exception as error:  # a sampler with `failover` wraps it
                if self._wraps and error.__cause__:
                    raise error.__cause__ from None
                raise
        return str(job)

    def answer(self, deadline: float) -> dimod.SampleSet:
        """What Ocean's own polling brings."""
        Polling(self._samples.resolve).result(deadline)
        return _bare(self._samples)


class Service:
    """The requests that qkanc makes under one configuration of Ocean. Deadlines are on `clock`."""

    def __init__(self, config: Any, timeout: float) -> None:
        self.config, self.timeout = config, timeout

    def deadline(self) -> float:
        """When a wait that begins now must end."""
        return clock.now() + self.timeout

    @contextmanager
    def sampler(self, kind: str) -> Iterator[Any]:
        """The sampler of the configured solver, or else of the best `qpu` or `hybrid` online."""
        from dwave.system import DWaveSampler, LeapHybridSampler

        filters = dict(self.config.solver)
        make, usual = DWaveSampler, {"order_by": "-num_active_qubits"}
        if kind == "hybrid":
            make, usual = LeapHybridSampler, LeapHybridSampler.default_solver
        options = dump_config_v1(self.config) | {"client": kind, "solver": usual | filters}

        def connect() -> Any:
            try:
                return make(**options | {"config_file": False})
            except exceptions.SolverNotFoundError:
                named = f" named `{filters['name__eq']}`" if "name__eq" in filters else ""
                narrowed = "the `solver` of the options or of Ocean's configuration may rule it out"
                raise ServiceError(
                    f"no {kind} solver{named} is online for this account",
                    hint=f"{narrowed + ', or ' if filters else ''}it may be offline: "
                    f"see `dwave solvers --list`; {failures.LOCAL}",
                ) from None

        sampler = failures.with_retries(connect, self.deadline(), self.config.token)
        try:
            yield sampler
        finally:
            # Even with `wait=False`, closing blocks on a request that hangs, so it gets a moment.
            closing = threading.Thread(target=sampler.client.close, args=(False,), daemon=True)
            closing.start()
            closing.join(0.1)

    def find(self, label: str, deadline: float) -> str | None:
        """The id of the job with this label, if the service took it."""
        jobs: list[Any] = self._ask(
            lambda problems: problems.list_problems(label=label), deadline, {404: []}
        )
        return next((job.id for job in jobs if job.label == label), None)

    def record(self, job: str, deadline: float) -> dict[str, Any]:
        """The service's record of a job: its `status`, and its `answer` if it has one."""
        absent = {code: {"status": status} for code, status in _ABSENT.items()}
        return self._ask(
            lambda problems: dict(problems.get_problem(job).model_dump(mode="json")),
            deadline,
            absent,
        )

    def cancel(self, job: str, deadline: float) -> None:
        """Ask the service to cancel a job. It is no fault if that comes too late."""
        too_late = dict.fromkeys([_FINISHED, *_ABSENT])
        self._ask(lambda problems: problems.cancel_problems([job]), deadline, too_late)

    def answer(self, job: str, deadline: float, sent: Submission | None) -> dimod.SampleSet | None:
        """Wait for a job's answer. None means that it was still waiting at the deadline."""
        if sent is not None:
            with suppress(Exception):  # the job outlives a failed poll, so ask again by its id
                return sent.answer(deadline)
        pause = 0.05
        while True:
            record = self.record(job, max(deadline, clock.now() + GRACE_SECONDS))
            if record["status"] not in WAITING:
                return self._answer_in(record, job)
            if clock.now() + pause > deadline:
                return None
            clock.sleep(pause)
            pause = min(1.5 * pause, 5.0)

    def _answer_in(self, record: dict[str, Any], job: str) -> dimod.SampleSet:
        if record["status"] == UNKNOWN:
            raise ServiceError(
                f"D-Wave's service does not know job {job}",
                hint="use the account and the region that submitted it",
            )
        if record["status"] != "COMPLETED":
            reason = record.get("error_message") or "no reason given"
            ended = {
                "CANCELLED": "was cancelled",
                EXPIRED: "has expired: D-Wave keeps only an account's last 1,000 jobs",
            }.get(record["status"], f"failed: {failures.without(self.config.token, reason)}")
            raise JobEndedError(f"job {job} {ended}", hint=f"{failures.AGAIN}; {failures.LOCAL}")
        # Decoded here, since `Client.retrieve_answer` fails once the solver's graph has changed.
        try:
            if record["answer"]["format"] != "qp":
                return _bare(coders.decode_bq(record)["sampleset"])
            result = coders.decode_qp_numpy(record)
            qubits = result["active_variables"]
            samples = dimod.SampleSet.from_samples(
                (result["solutions"][:, qubits], qubits.tolist()),
                dimod.SPIN,
                result["energies"],
                {"timing": result["timing"]},
                result["num_occurrences"],
            )
        except (KeyError, TypeError, ValueError, IndexError) as error:
            raise self.explain(error) from None
        return _bare(samples)

    def explain(self, error: BaseException) -> ServiceError:
        """The message for one of the client's exceptions."""
        return failures.explain(error, self.config.token)

    def _ask(self, request: Callable[[Any], T], deadline: float, instead: dict[int, T]) -> T:
        """Make a request of `Problems`. `instead` has the results that some HTTP statuses mean."""
        options = {"retry": {"total": 0}, "timeout": clock.socket_timeout(self.timeout)}

        def attempt() -> T:
            try:
                with api.Problems.from_config(
                    self.config, cache={"enabled": False}, **options
                ) as it:
                    return request(it)
            except api.exceptions.RequestError as error:
                if error.error_code in instead:
                    return instead[error.error_code]
                raise

        return failures.with_retries(attempt, deadline, self.config.token)


def _bare(samples: dimod.SampleSet) -> dimod.SampleSet:
    """The samples with nothing in their `info` but `seconds`, the time charged."""
    info = samples.info
    charged = info.get("charge_time", info.get("timing", {}).get("qpu_access_time"))
    seconds = {} if charged is None else {"seconds": charged / 1e6}
    return dimod.SampleSet(samples.record, samples.variables, seconds, samples.vartype)
