"""Classical samplers that run in this process. One seed gives the same samples anywhere."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from qkanc.base import progress
from qkanc.base.builtin import option
from qkanc.solvers.contract import PURPOSES, Connection, Purpose, Sampler
from qkanc.solvers.inprocess import InProcess, Solve

if TYPE_CHECKING:
    import dimod

JOBS_DOC = "the most BQMs that one run may solve"
# A warm anneal begins this far along the way from hot to cold, or it would forget its start.
_WARM = 0.5
# The inverse temperatures of a window's anneal, times its largest coupling.
HOT, COLD = 2.0, 2000.0
# The work allowed for a BQM of each purpose, in `neal`'s couplings times sweeps. A start gets less
# than a result, since windows improve it far more cheaply than more reads would.
RESULT_WORK, START_WORK, WINDOW_WORK = 3 * 10**9, 15 * 10**7, 8 * 10**6
_TABU_WORK = 50  # one search in those units, for each pair of variables


@dataclass(frozen=True)
class Neal(Sampler):
    """Simulated annealing on the BQM's bits, by D-Wave's `neal`."""

    name = "neal"
    comfortable_variables = 1000

    reads: int | None = option(
        None,
        doc="anneals of each BQM; auto: 100, or 8 for a window, and fewer for a large one",
        low=1,
        high=100_000,
    )
    sweeps: int | None = option(
        None,
        doc="passes in one anneal; auto: 1000, fewer for a very large BQM, and 100 for a window",
        low=1,
        high=10_000_000,
    )
    jobs: int = option(200, doc=JOBS_DOC, low=1)
    warm: bool = option(False, doc="begin each anneal at the current model, and half cooled")

    def connect(self) -> AbstractContextManager[Connection]:
        import numpy as np

        from qkanc.solvers.thermal import anneal_bits, sweep_work

        def warmth(sweeps: int, start: "dimod.SampleSet | None") -> dict[str, Any]:
            if start is None:
                return {}
            return {"path": np.linspace(_WARM, 1, sweeps), "start": start.record.sample[0]}

        def whole(
            work: int, bqm: "dimod.BinaryQuadraticModel", seed: int, start: Any = None
        ) -> "dimod.SampleSet":
            affordable = work // sweep_work(bqm)
            sweeps = self.sweeps or min(max(affordable, 100), 1000)
            reads = self.reads or min(max(affordable // sweeps, 1), 100)
            with progress.task("Annealing", reads) as advance:
                return anneal_bits(
                    bqm, reads, sweeps, seed, advance=advance, **warmth(sweeps, start)
                )

        def window(
            bqm: "dimod.BinaryQuadraticModel", seed: int, start: Any = None
        ) -> "dimod.SampleSet":
            # Its couplings are of one scale, so a narrow range of temperatures will do.
            linear, (_, _, couplings), _ = bqm.to_numpy_vectors(sort_labels=False)
            scale = abs(couplings).max(initial=0.0) or abs(linear).max()
            betas = HOT / scale, COLD / scale
            reads = self.reads or min(max(WINDOW_WORK // (100 * sweep_work(bqm)), 2), 8)
            sweeps = self.sweeps or 100
            return anneal_bits(bqm, reads, sweeps, seed, betas, **warmth(sweeps, start))

        lighter: dict[Purpose, Solve] = {"start": partial(whole, START_WORK), "window": window}
        solve, warm = partial(whole, RESULT_WORK), PURPOSES if self.warm else ()
        return nullcontext(InProcess(str(self), solve, self.jobs, 256, 20_000, lighter, warm=warm))


@dataclass(frozen=True)
class Tabu(Sampler):
    """Tabu search on the BQM's bits. It counts its steps and never looks at the clock."""

    name = "tabu"
    comfortable_variables = 1000

    reads: int | None = option(
        None,
        doc="independent searches of each BQM; auto: 10, fewer for a large one, and 4 for a window",
        low=1,
        high=100_000,
    )
    restarts: int | None = option(
        None,
        doc="perturbed restarts within one search; auto: 30, fewer for a large BQM, and 0 for a "
        "window",
        low=0,
        high=100_000,
    )
    jobs: int = option(200, doc=JOBS_DOC, low=1)
    warm: bool = option(False, doc="begin the first search of each BQM at the current model")

    def connect(self) -> AbstractContextManager[Connection]:
        from dwave.samplers import TabuSampler

        def search(
            reads: int,
            restarts: int,
            flips: int,
            bqm: "dimod.BinaryQuadraticModel",
            seed: int,
            start: Any = None,
        ) -> "dimod.SampleSet":
            # By default it makes 10,000 flips or more, mostly in cycles. `flips` is for each bit.
            size = bqm.num_variables
            return TabuSampler().sample(
                bqm,
                num_reads=self.reads or reads,
                num_restarts=restarts if self.restarts is None else self.restarts,
                coefficient_z_first=flips * size,
                lower_bound_z=2000,
                tenure=size // 2 if size < 12 else None,  # a quarter forbids too little there
                timeout=None,
                seed=seed,
                initial_states=start,
            )

        def whole(
            work: int, bqm: "dimod.BinaryQuadraticModel", seed: int, start: Any = None
        ) -> "dimod.SampleSet":
            searches = work // (_TABU_WORK * bqm.num_variables**2)
            return search(min(max(searches, 1), 10), min(searches // 10, 30), 10, bqm, seed, start)

        lighter: dict[Purpose, Solve] = {
            "start": partial(whole, START_WORK),
            "window": partial(search, 4, 0, 5),
        }
        solve, warm = partial(whole, RESULT_WORK), PURPOSES if self.warm else ()
        # The search keeps the couplings as a dense matrix.
        return nullcontext(InProcess(str(self), solve, self.jobs, 256, 5_000, lighter, warm=warm))
