"""The connection to a sampler that is a plain function call."""

from collections.abc import Callable, Collection, Mapping
from time import perf_counter
from typing import TYPE_CHECKING

from qkanc.base.errors import InputError
from qkanc.base.seeds import derive
from qkanc.solvers.contract import (
    TOO_LARGE_HINT,
    Bqms,
    BudgetSpentError,
    Connection,
    Purpose,
    Start,
    WindowPlan,
    chip_window,
)
from qkanc.solvers.samples import any_sample, is_flat, require_finite, samples_of, starting_bits

if TYPE_CHECKING:
    import dimod

# Takes a BQM and a seed, and for a warm start the keyword `start`: a sample set of one row.
Solve = Callable[..., "dimod.SampleSet"]


class InProcess(Connection):
    """A connection that calls `solve` on each BQM in turn.

    It refuses BQMs of over `limit` variables, and prefers windows of `window` variables, or
    those of a chip. `lighter` has cheaper replacements for `solve`, by purpose. `warm` has the
    purposes whose reads begin at the current model.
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
        warm: Collection[Purpose] = (),
    ) -> None:
        self._label, self._solve, self._budget = label, solve, jobs
        self._lighter, self._warm = lighter or {}, warm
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
        self, bqms: Bqms, seed: int, purpose: Purpose = "result", start: Start = None
    ) -> "list[dimod.SampleSet]":
        for bqm in bqms:
            require_finite(bqm)
            if reason := self.refusal(bqm):
                raise InputError(reason, hint=TOO_LARGE_HINT)
        if self.jobs_left <= 0:
            raise BudgetSpentError(f"the budget of {self._budget} jobs is spent")
        self._jobs += 1
        began, solve = perf_counter(), self._lighter.get(purpose, self._solve)

        def answer(index: int, bqm: "dimod.BinaryQuadraticModel") -> "dimod.SampleSet":
            if is_flat(bqm):
                return any_sample(bqm)
            if purpose not in self._warm:
                return solve(bqm, derive(seed, "bqm", index))
            first = samples_of(bqm, starting_bits(bqm, start)[None])
            return solve(bqm, derive(seed, "bqm", index), start=first)

        answers = [answer(index, bqm) for index, bqm in enumerate(bqms)]
        self._seconds += perf_counter() - began
        self._reads += sum(int(each.record.num_occurrences.sum()) for each in answers)
        return answers

    def usage(self) -> dict[str, object]:
        return {
            "jobs": self._jobs,
            "job_budget": self._budget,
            "reads": self._reads,
            "wall_seconds": self._seconds,
            "warm_start": "result" in self._warm,
        }
