"""The control for every sampler: bits drawn by coin flips, whatever the BQM."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from qkanc.base.builtin import option
from qkanc.base.seeds import derive
from qkanc.solvers.contract import Bqms, Connection, Observer, Purpose, Sampler, Start, WindowPlan
from qkanc.solvers.dwave.declarations import WINDOW_DOC, Annealing
from qkanc.solvers.inprocess import InProcess
from qkanc.solvers.samples import samples_of, starting_bits

if TYPE_CHECKING:
    import dimod


def flip_coins(
    reads: int, bqm: "dimod.BinaryQuadraticModel", seed: int, start: Start = None
) -> "dimod.SampleSet":
    """Random reads. A `start` is the first of them, since a warm sampler has that for nothing."""
    import numpy as np

    heads = np.random.default_rng(seed).integers(0, 2, (reads, bqm.num_variables), np.int8)
    if start:
        heads[0] = starting_bits(bqm, start)
    return samples_of(bqm, heads)


@dataclass(frozen=True)
class Random(Sampler):
    """Coin flips, with the budget and the windows of `qpu`: the control for every sampler.

    Whatever it reaches is owed to the rescoring of its reads, and none of it to sampling.
    """

    name = "random"

    reads: int | None = option(
        None, doc="draws for each BQM; auto: 100, and 20 for a window", low=1, high=1_000_000
    )
    jobs: int = option(Annealing.jobs, doc="the most jobs of one run", low=1)
    window: int | None = option(None, doc=WINDOW_DOC, low=2, high=1000)
    side_by_side: int = option(
        Annealing.side_by_side, doc="the most windows in one job", low=1, high=1000
    )

    def connect(self) -> AbstractContextManager[Connection]:
        draws = {
            purpose: partial(flip_coins, self.reads or auto)
            for purpose, auto in Annealing.auto_reads.items()
        }
        return nullcontext(
            InProcess(
                str(self), draws["result"], self.jobs, self.window, 20_000, draws, self.side_by_side
            )
        )


class Watched(Observer):
    """A connection that notes what it was asked and how many reads it gave, for `Control`."""

    def __init__(self, inner: Connection) -> None:
        super().__init__(inner)
        self.plans: list[WindowPlan] = []
        self.refusals: list[str | None] = []
        self.reads: list[int] = []  # for one BQM of each job

    def plan_windows(self, wanted_variables: int, few_bits: bool = False) -> WindowPlan:
        self.plans.append(self._inner.plan_windows(wanted_variables, few_bits))
        return self.plans[-1]

    def refusal(self, bqm: "dimod.BinaryQuadraticModel") -> str | None:
        self.refusals.append(self._inner.refusal(bqm))
        return self.refusals[-1]

    def sample(
        self, bqms: Bqms, seed: int, purpose: Purpose = "result", start: Start = None
    ) -> "list[dimod.SampleSet]":
        answers = self._inner.sample(bqms, seed, purpose, start)
        self.reads.append(max(int(each.record.num_occurrences.sum()) for each in answers))
        return answers


class Control(Connection):
    """Coin flips with the jobs, reads and windows that a watched connection used."""

    label = Random.name

    def __init__(self, watched: Watched) -> None:
        self._watched, self._refusals, self._jobs = watched, iter(watched.refusals), 0

    @property
    def jobs_left(self) -> int:
        return len(self._watched.reads) - self._jobs

    def plan_windows(self, wanted_variables: int, few_bits: bool = False) -> WindowPlan:
        return self._watched.plans[0]

    def refusal(self, bqm: "dimod.BinaryQuadraticModel") -> str | None:
        return next(self._refusals, None)

    def sample(
        self, bqms: Bqms, seed: int, purpose: Purpose = "result", start: Start = None
    ) -> "list[dimod.SampleSet]":
        reads, self._jobs = self._watched.reads[self._jobs], self._jobs + 1
        start = start if self._watched.usage().get("warm_start") else None
        return [
            flip_coins(reads, bqm, derive(seed, "bqm", at), start) for at, bqm in enumerate(bqms)
        ]

    def usage(self) -> dict[str, object]:
        return {"jobs": self._jobs}
