"""The connection to a sampler that is a plain function call."""

from collections.abc import Callable, Mapping, Sequence
from time import perf_counter
from typing import TYPE_CHECKING

from qkanc.base.errors import InputError
from qkanc.base.seeds import derive
from qkanc.solvers.contract import (
    TOO_LARGE_HINT,
    BudgetSpentError,
    Connection,
    Purpose,
    WindowPlan,
    chip_window,
)
from qkanc.solvers.samples import any_sample, is_flat, require_finite

if TYPE_CHECKING:
    import dimod

Solve = Callable[["dimod.BinaryQuadraticModel", int], "dimod.SampleSet"]


class InProcess(Connection):
    """A connection that calls `solve` on each BQM in turn.

    It refuses BQMs of over `limit` variables, and prefers windows of `window` variables, or
    those of a chip. `lighter` has cheaper replacements for `solve`, by purpose.
    """

    def __init__(
        self,
        label: str,
        solve: Solve,
        jobs: int,
        window: int | None,
        limit: int,
        lighter: Mapping[Purpose, Solve] | None = None,
        side_by_side: int = 1,
    ) -> None:
        self._label, self._solve, self._budget = label, solve, jobs
        self._lighter = lighter or {}
        self._window, self._side_by_side, self._limit = window, side_by_side, limit
        self._jobs = self._reads = 0
        self._seconds = 0.0

    @property
    def label(self) -> str:
        return self._label

    @property
    def jobs_left(self) -> int:
        return self._budget - self._jobs

    def plan_windows(self, wanted_variables: int, few_bits: bool = False) -> WindowPlan:
        size = min(wanted_variables, chip_window(self._window, few_bits))
        return WindowPlan(size, self._side_by_side)

    def refusal(self, bqm: "dimod.BinaryQuadraticModel") -> str | None:
        if bqm.num_variables <= self._limit:
            return None
        return (
            f"the BQM has {bqm.num_variables:,} variables, "
            f"and {self._label} takes at most {self._limit:,}"
        )

    def sample(
        self, bqms: "Sequence[dimod.BinaryQuadraticModel]", seed: int, purpose: Purpose = "result"
    ) -> "list[dimod.SampleSet]":
        for bqm in bqms:
            require_finite(bqm)
            if reason := self.refusal(bqm):
                raise InputError(reason, hint=TOO_LARGE_HINT)
        if self.jobs_left <= 0:
            raise BudgetSpentError(f"the budget of {self._budget} jobs is spent")
        self._jobs += 1
        began, solve = perf_counter(), self._lighter.get(purpose, self._solve)
        answers = [
            any_sample(bqm) if is_flat(bqm) else solve(bqm, derive(seed, "bqm", index))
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
