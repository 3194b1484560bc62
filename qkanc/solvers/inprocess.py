"""The connection to a sampler that is a plain function call."""

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import TYPE_CHECKING

from qkanc.base.errors import InputError
from qkanc.base.seeds import derive
from qkanc.solvers.contract import TOO_LARGE_HINT, BudgetSpentError, Connection, WindowPlan
from qkanc.solvers.samples import any_sample, is_flat, require_finite

if TYPE_CHECKING:
    import dimod

Solve = Callable[["dimod.BinaryQuadraticModel", int], "dimod.SampleSet"]


class InProcess(Connection):
    """Solves each BQM in turn, up to `limit` variables, and prefers windows of `window`.

    Once windows have been planned, `solve_window` takes over if there is one.
    """

    def __init__(
        self,
        label: str,
        solve: Solve,
        jobs: int,
        window: int,
        limit: int,
        solve_window: Solve | None = None,
    ) -> None:
        self._label, self._solve, self._budget = label, solve, jobs
        self._solve_window = solve_window or solve
        self._window, self._limit = window, limit
        self._jobs = self._reads = 0
        self._seconds = 0.0

    @property
    def label(self) -> str:
        return self._label

    @property
    def jobs_left(self) -> int:
        return self._budget - self._jobs

    def plan_windows(self, wanted_variables: int) -> WindowPlan:
        self._solve = self._solve_window
        return WindowPlan(min(wanted_variables, self._window), side_by_side=1)

    def refusal(self, bqm: "dimod.BinaryQuadraticModel") -> str | None:
        if bqm.num_variables <= self._limit:
            return None
        return (
            f"the BQM has {bqm.num_variables:,} variables, "
            f"and {self._label} takes at most {self._limit:,}"
        )

    def sample(
        self, bqms: "Sequence[dimod.BinaryQuadraticModel]", seed: int
    ) -> "list[dimod.SampleSet]":
        for bqm in bqms:
            require_finite(bqm)
            if reason := self.refusal(bqm):
                raise InputError(reason, hint=TOO_LARGE_HINT)
        if self.jobs_left <= 0:
            raise BudgetSpentError(f"the budget of {self._budget} jobs is spent")
        self._jobs += 1
        began = perf_counter()
        answers = [
            any_sample(bqm) if is_flat(bqm) else self._solve(bqm, derive(seed, "bqm", index))
            for index, bqm in enumerate(bqms)
        ]
        self._seconds += perf_counter() - began
        self._reads += sum(int(answer.record.num_occurrences.sum()) for answer in answers)
        return answers

    def usage(self) -> dict[str, object]:
        return {
            "jobs": self._jobs,
            "job_budget": self._budget,
            "reads": self._reads,
            "wall_seconds": self._seconds,
        }
