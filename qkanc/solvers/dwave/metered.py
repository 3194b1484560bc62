"""The base of the QPU and hybrid connections: it counts jobs and time against a budget."""

import sys
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import dimod

from qkanc.base.errors import InputError
from qkanc.solvers.contract import (
    TOO_LARGE_HINT,
    Bqms,
    BudgetSpentError,
    Connection,
    Purpose,
    Start,
)
from qkanc.solvers.dwave.physical import Ising
from qkanc.solvers.samples import any_sample, is_flat, joined, require_finite


@dataclass(frozen=True)
class Order:
    """One job, ready to submit.

    `way_back` is the JSON data, such as the embedding, that maps the answer back to the BQMs.
    """

    problem: Ising | dimod.BinaryQuadraticModel
    parameters: dict[str, Any]
    seconds: float  # the most that it is expected to cost
    seed: int
    way_back: Any


# Runs a job, and returns its samples as the solver gave them. Their `info` may hold `seconds`, the
# time charged, and `reused`, which is true of an answer that an earlier run paid for.
Machine = Callable[[Order], dimod.SampleSet]


@dataclass(frozen=True)
class Budget:
    """The most that one run may spend. `seconds` is None where time costs nothing."""

    jobs: int
    seconds: float | None = None
    unit: str = "QPU time"

    def __str__(self) -> str:
        jobs = f"{self.jobs} job{'s' * (self.jobs != 1)}"
        return jobs if self.seconds is None else f"{jobs} and {self.seconds:g} s of {self.unit}"


class Metered(Connection):
    """Turns BQMs into jobs, and runs them while the budget lasts."""

    def __init__(self, label: str, machine: Machine, budget: Budget) -> None:
        self._label, self._machine, self.budget = label, machine, budget
        self._jobs = self._idle = self._reused = self._reads = 0
        self._seconds = self._waited = self._wall = 0.0
        self._last_cost = (1, 0.0)  # the jobs and seconds of one call of `sample`
        self._announced = False

    @abstractmethod
    def orders(self, bqms: Bqms, seed: int, purpose: Purpose, start: Start) -> list[Order]:
        """The jobs that solve these BQMs, each within the solver's limits."""

    @abstractmethod
    def read(self, bqms: Bqms, way_back: Any, answer: dimod.SampleSet) -> list[dimod.SampleSet]:
        """Map the solver's samples back to a sample set for each BQM."""

    @property
    def label(self) -> str:
        return self._label

    @property
    def jobs_left(self) -> int:
        jobs, seconds = self._last_cost
        calls = (self.budget.jobs - self._jobs - self._idle) // jobs
        if seconds and self.budget.seconds is not None:
            calls = min(calls, int((self.budget.seconds - self._seconds) / seconds + 1e-9))
        return max(calls, 0)

    def approved_orders(self, bqms: Bqms, seed: int, purpose: Purpose, start: Start) -> list[Order]:
        """The jobs for these BQMs, if the solver and the budget allow. Prints the budget once."""
        for bqm in bqms:
            require_finite(bqm)
            if reason := self.refusal(bqm):
                raise InputError(f"{reason}; nothing was sent", hint=TOO_LARGE_HINT)
        orders = self.orders(bqms, seed, purpose, start)
        self._last_cost = len(orders), sum(order.seconds for order in orders)
        if not self.jobs_left:
            needed = Budget(len(orders), round(self._last_cost[1], 3) or None, self.budget.unit)
            raise BudgetSpentError(
                f"the next BQM needs {needed}, which would pass the budget of {self.budget}",
                hint="raise the solver's `jobs` or `seconds`, or ask less of each job",
            )
        if self.budget.seconds is not None and not self._announced:
            print(f"Budget on {self.label}: at most {self.budget}.", file=sys.stderr, flush=True)
            self._announced = True
        return orders

    def sample(
        self, bqms: Bqms, seed: int, purpose: Purpose = "result", start: Start = None
    ) -> list[dimod.SampleSet]:
        began = perf_counter()
        asked = [index for index, bqm in enumerate(bqms) if not is_flat(bqm)]
        parts = []
        try:
            if asked:
                sent = [bqms[index] for index in asked]
                for order in self.approved_orders(sent, seed, purpose, start):
                    parts.append(self.read(sent, order.way_back, self._run(order)))
            else:
                self._idle += 1  # so that a caller who loops on `jobs_left` still ends
        finally:
            self._wall += perf_counter() - began
        found = dict(zip(asked, zip(*parts, strict=True), strict=True))
        return [
            joined(found[index]) if index in found else any_sample(bqm)
            for index, bqm in enumerate(bqms)
        ]

    def _run(self, order: Order) -> dimod.SampleSet:
        began = perf_counter()
        self._jobs += 1
        self._seconds += order.seconds  # the estimate, kept if the job fails with its cost unknown
        try:
            answer = self._machine(order)
        finally:
            self._waited += perf_counter() - began
        self._seconds += answer.info.get("seconds", order.seconds) - order.seconds
        self._reused += bool(answer.info.get("reused"))
        self._reads += int(answer.record.num_occurrences.sum())
        return answer

    def usage(self) -> dict[str, object]:
        figures: dict[str, object] = {
            "jobs": self._jobs,
            "job_budget": self.budget.jobs,
            "reads": self._reads,
            "wall_seconds": self._wall,
            "waiting_seconds": self._waited,
        }
        if self.budget.seconds is not None:
            figures |= {
                "reused_jobs": self._reused,
                "charged_seconds": self._seconds,
                "seconds_budget": self.budget.seconds,
                "charged_for": self.budget.unit,
            }
        return figures
