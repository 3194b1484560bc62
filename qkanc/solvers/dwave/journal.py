"""A record on disk of each job sent to D-Wave, so that none is lost or paid for twice.

An entry is a JSON file. The job's label is written before it is submitted, and its id and its
answer as soon as each arrives. A later run that finds the entry resumes from there.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path
from time import time
from typing import Any

import dimod
from filelock import FileLock, Timeout

from qkanc.base.errors import InputError, Place, QkancError
from qkanc.base.files import write_text
from qkanc.solvers.dwave import clock, failures
from qkanc.solvers.dwave.failures import JobEndedError, ServiceError
from qkanc.solvers.dwave.metered import Order
from qkanc.solvers.dwave.physical import Ising
from qkanc.solvers.dwave.service import GRACE_SECONDS, UNKNOWN, WAITING, Service, Submission


class Entry:
    """The JSON file that records one job."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._sent: Submission | None = None
        try:
            self.fields: dict[str, Any] = json.loads(path.read_bytes())
        except FileNotFoundError:
            self.fields = {}
        except (OSError, ValueError):
            raise InputError(
                "this record of a job cannot be read",
                Place(str(path)),
                "delete it to send the job, and pay for it, again",
            ) from None

    def note(self, **fields: Any) -> None:
        """Update these fields, and save the entry."""
        self.fields |= fields
        write_text(self.path, json.dumps(self.fields))

    def answer(self) -> dimod.SampleSet | None:
        """The answer, if it has been collected."""
        stored = self.fields.get("answer")
        return dimod.SampleSet.from_serializable(stored) if stored else None

    def job(self, service: Service, deadline: float) -> str | None:
        """The job's id. If the reply to its submission was lost, its label still finds it."""
        unknown = "label" in self.fields and not self.fields.get("id")
        if unknown and (job := service.find(self.fields["label"], deadline)):
            self.note(id=job)
        return self.fields.get("id")

    def place(self, service: Service, sampler: Any, order: Order, deadline: float) -> bool:
        """Submit the job unless it has an answer or may yet. Returns whether it was submitted."""
        if "answer" in self.fields:
            return False
        job = self.job(service, deadline)
        status = job and service.record(job, deadline)["status"]
        if status in (*WAITING, "COMPLETED"):
            return False
        if status == UNKNOWN:
            raise ServiceError(
                f"this job was sent before as {job}, which the service does not know",
                Place(str(self.path)),
                "use the account that sent it, or delete this record to pay for it again",
            )
        label = f"{order.parameters.get('label', 'qkanc')} {os.urandom(8).hex()}"
        self.note(label=label, id=None, solver=sampler.solver.name, way_back=order.way_back)
        waits = clock.pauses(deadline)
        while (error := self._send(sampler, order, deadline)) is not None:
            turned_away = failures.http_status(error) == 429
            if turned_away and (pause := next(waits, None)):
                clock.sleep(pause)
                continue
            if failures.is_refusal(error):
                self.path.unlink(missing_ok=True)
            else:  # the service may have accepted it, with only the reply lost
                with suppress(ServiceError):
                    if self.job(service, clock.now() + GRACE_SECONDS):
                        break
            raise service.explain(error) from None
        return True

    def _send(self, sampler: Any, order: Order, deadline: float) -> Exception | None:
        self._sent = Submission(sampler, order, self.fields["label"])
        try:
            job = self._sent.accepted.result(deadline)
        except Exception as error:
            self._sent = None
            return error
        self.note(id=job)
        return None

    def collect(self, service: Service, deadline: float) -> dimod.SampleSet | None:
        """Wait for a submitted job's answer, and save it. Returns None at the deadline."""
        if (answer := self.answer()) is None:
            answer = service.answer(self.fields["id"], deadline, self._sent)
            if answer is not None:
                self.note(answer=answer.to_serializable(), answered=time())
        return answer

    def withdraw(self, service: Service) -> bool:
        """Try for a few seconds to cancel the job. Returns whether the request got through."""
        deadline = clock.now() + GRACE_SECONDS
        with suppress(Exception):  # the error that led here is the one to show
            if self._sent is not None and not self.fields.get("id"):
                self.note(id=self._sent.accepted.result(deadline - GRACE_SECONDS / 2))
            if "answer" not in self.fields and (job := self.fields.get("id")):
                service.cancel(job, deadline)
                return True
        return False


@contextmanager
def locked(folder: Path, name: str, timeout: float) -> Iterator[None]:
    """Keep a second process from sending the same job at the same moment."""
    lock = FileLock(folder / f".{name}.lock", timeout=timeout)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise QkancError("another process is at work on the same job", Place(str(folder))) from None
    except OSError as error:
        raise InputError(
            f"cannot keep a record of jobs here: {error.strerror}; nothing was sent",
            Place(str(folder)),
            "make the folder writable; QKANC_JOURNAL moves the journal of `qkanc run`",
        ) from None
    try:
        yield
    finally:
        lock.release()


def journal_folder() -> Path:
    """Where entries are kept. It is not in the cache, since answers cost money to replace."""
    from platformdirs import user_state_path

    return Path(os.environ.get("QKANC_JOURNAL") or user_state_path("qkanc") / "journal")


class Journalled:
    """A `Machine` that runs jobs on one of Ocean's samplers, and reuses the journal's answers."""

    def __init__(self, service: Service, sampler: Any) -> None:
        self.service, self.sampler = service, sampler

    def __call__(self, order: Order) -> dimod.SampleSet:
        service, folder, name = self.service, journal_folder(), self._name(order)
        with locked(folder, name, service.timeout):
            entry, deadline = Entry(folder / f"{name}.json"), service.deadline()
            try:
                sent = entry.place(service, self.sampler, order, deadline)
                answer = entry.collect(service, deadline)
            except JobEndedError:
                raise
            except BaseException:  # Ctrl-C included
                entry.withdraw(service)
                raise
            if answer is None:
                asked = "was asked to cancel it" if entry.withdraw(service) else "still has it"
                raise ServiceError(
                    f"job {entry.fields['id']} gave no answer within {service.timeout:g} s; "
                    f"the service {asked}",
                    hint=f"raise the solver's `timeout`, and {failures.AGAIN}",
                )
        answer.info["reused"] = not sent
        return answer

    def _name(self, order: Order) -> str:
        """The entry's file name: a hash of the problem, parameters, seed and solver."""
        whose = self.service.config.endpoint, str(self.sampler.solver.identity)
        digest = blake2b(repr((whose, order.parameters, order.seed)).encode(), digest_size=16)
        if isinstance(order.problem, Ising):
            arrays = list(vars(order.problem).values())
        else:
            linear, quadratic, _ = order.problem.to_numpy_vectors()
            arrays = [linear, *quadratic]
        for array in arrays:
            digest.update(array.tobytes())
        return digest.hexdigest()
