"""Submit, query, cancel and fetch the D-Wave jobs of a job bundle, from any process."""

from dataclasses import asdict, fields
from functools import cache
from hashlib import blake2b
from time import perf_counter, time
from typing import Any

import dimod

from qkanc.base import progress
from qkanc.base.errors import InputError, Place, QkancError
from qkanc.base.seeds import derive
from qkanc.jobs.bundle import JobBundle
from qkanc.solvers.dwave.configuration import configured
from qkanc.solvers.dwave.declarations import Remote
from qkanc.solvers.dwave.failures import JobEndedError
from qkanc.solvers.dwave.hybrid import split_answer
from qkanc.solvers.dwave.journal import Entry, locked
from qkanc.solvers.dwave.physical import Placement, read_back
from qkanc.solvers.dwave.service import WAITING, Service

# These options do not affect what is submitted, so changing them does not make a new job.
_NOT_THE_JOB = ("jobs", "seconds", "timeout", "window", "side_by_side")


def submit(bundle: JobBundle, solver: Remote) -> list[dict[str, Any]]:
    """Send the BQM, unless the service has it with these options already."""
    # A schedule's options count only if given, so that a job sent without them keeps its name.
    unset = [f.name for f in fields(solver) if f.kw_only and getattr(solver, f.name) == f.default]
    options = {k: v for k, v in asdict(solver).items() if k not in (*_NOT_THE_JOB, *unset)}
    name = f"{solver.name}-{blake2b(repr(options).encode(), digest_size=4).hexdigest()}"
    began, folder, rows = perf_counter(), bundle.folder / "sent", []
    with solver.machine() as machine, locked(folder, "bundle", solver.timeout):
        service, connection = machine.service, solver.connection(machine)
        seed = derive(bundle.seed, "direct")
        orders = connection.approved_orders([bundle.bqm], seed, "result", bundle.start)
        for part, order in enumerate(orders):
            entry = Entry(folder / f"{name}-{part}.json")
            entry.fields |= {"kind": solver.name, "profile": solver.profile}
            entry.fields.setdefault("usage", connection.usage())
            entry.fields.setdefault("began", time() - (perf_counter() - began))
            try:
                sent = entry.place(service, machine.sampler, order, service.deadline())
            except KeyboardInterrupt:
                entry.withdraw(service)
                raise
            rows.append(_row(entry, "SUBMITTED" if sent else "ALREADY_SUBMITTED"))
    return rows


def _row(entry: Entry, status: str) -> dict[str, Any]:
    return {"id": entry.fields.get("id"), "solver": entry.fields.get("solver"), "status": status}


class Tracker:
    """The jobs submitted from a bundle. It connects only for those with no stored answer."""

    def __init__(self, bundle: JobBundle, timeout: float) -> None:
        self.bundle, self.timeout = bundle, timeout
        self.entries = [Entry(path) for path in sorted((bundle.folder / "sent").glob("*.json"))]
        if not self.entries:
            raise InputError(
                "this job has not been submitted",
                Place(str(bundle.folder)),
                f"run `qkanc job submit {bundle.folder}`",
            )
        self.ended: list[str] = []  # why some jobs gave no answer
        self._open = cache(lambda profile: Service(configured(timeout, profile), timeout))

    def _service(self, entry: Entry) -> Service:
        return self._open(entry.fields["profile"])

    def _status(self, entry: Entry) -> str:
        if "answer" in entry.fields:
            return "COMPLETED"
        service = self._service(entry)
        job = entry.job(service, service.deadline())
        return service.record(job, service.deadline())["status"] if job else "NOT_RECEIVED"

    def status(self) -> list[dict[str, Any]]:
        return [_row(entry, self._status(entry)) for entry in self.entries]

    def cancel(self) -> list[dict[str, Any]]:
        """Cancel the unfinished jobs, and return every job's status."""
        for entry in self.entries:
            if self._status(entry) in WAITING:
                service = self._service(entry)
                service.cancel(entry.fields["id"], service.deadline())
        return self.status()

    def fetch(self) -> tuple[dimod.SampleSet, str, dict[str, object]]:
        """Wait for the answers: all their samples, the solvers' names, and the usage figures.

        A timeout leaves the jobs in the queue.
        """
        answers, deadline = {}, None
        for entry in self.entries:
            if (answer := entry.answer()) is None:
                service = self._service(entry)
                deadline = deadline or service.deadline()
                try:
                    if not entry.job(service, service.deadline()):
                        raise JobEndedError("the service never received the job")
                    with progress.task("Waiting for the answer"):
                        answer = entry.collect(service, deadline)
                except JobEndedError as error:
                    self.ended.append(error.diagnostics[0].message)
                    continue
            if answer is None:
                raise QkancError(
                    f"job {entry.fields['id']} has no answer after {self.timeout:g} s",
                    hint="it stays in the queue: fetch it later, or cancel it",
                )
            answers[entry] = answer
        if not answers:
            raise QkancError(self.ended[0], hint="`qkanc job submit` sends it again")
        return self._pooled(answers)

    def _pooled(
        self, answers: dict[Entry, dimod.SampleSet]
    ) -> tuple[dimod.SampleSet, str, dict[str, object]]:
        bqms, parts = [self.bundle.bqm], []
        for entry, answer in answers.items():
            if way_back := entry.fields["way_back"]:
                parts += read_back(bqms, [Placement(**each) for each in way_back], answer)
            else:
                parts += split_answer(bqms, answer)
        records = [entry.fields for entry in answers]
        samples = dimod.concatenate(parts, defaults={"chain_break_fraction": 0.0})
        usage = records[0]["usage"] | {
            "warm_start": any(each["usage"].get("warm_start") for each in records),
            "jobs": len(answers),
            "reads": int(samples.record.num_occurrences.sum()),
            "charged_seconds": sum(answer.info.get("seconds", 0.0) for answer in answers.values()),
            "wall_seconds": max(r["answered"] for r in records) - min(r["began"] for r in records),
        }
        if "chain_break_fraction" in usage:
            breaks = samples.record.chain_break_fraction @ samples.record.num_occurrences
            usage["chain_break_fraction"] = float(breaks / usage["reads"])
        label = ", ".join(dict.fromkeys(f"{each['kind']} ({each['solver']})" for each in records))
        return samples, label, usage
