"""Classical samplers that run in this process. One seed gives the same samples anywhere."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qkanc.base import progress
from qkanc.base.builtin import option
from qkanc.base.seeds import derive
from qkanc.solvers.contract import Connection, Sampler
from qkanc.solvers.inprocess import InProcess
from qkanc.solvers.samples import joined

if TYPE_CHECKING:
    import dimod

JOBS_DOC = "the most BQMs that one run may solve"
# The inverse temperatures of a window's anneal, times its largest coupling.
HOT, COLD = 2.0, 2000.0
BATCH_WORK = 10**9  # couplings times sweeps


@dataclass(frozen=True)
class Neal(Sampler):
    """Simulated annealing on the BQM's bits, by D-Wave's `neal`."""

    name = "neal"

    reads: int | None = option(
        None,
        doc="anneals of each BQM; auto: 100, fewer for a large one, and 8 for a window",
        low=1,
        high=100_000,
    )
    sweeps: int | None = option(
        None, doc="passes in one anneal; auto: 1000, and 100 for a window", low=1, high=10_000_000
    )
    jobs: int = option(200, doc=JOBS_DOC, low=1)

    def connect(self) -> AbstractContextManager[Connection]:
        from dwave.samplers import SimulatedAnnealingSampler

        sampler = SimulatedAnnealingSampler()

        def solve(bqm: "dimod.BinaryQuadraticModel", seed: int) -> "dimod.SampleSet":
            # The annealer cannot be interrupted, so it gets a second or so of work at a time.
            sweeps, batches, betas = self.sweeps or 1000, [], None
            at_once = max(BATCH_WORK // (sweeps * (bqm.num_interactions + 10 * len(bqm.linear))), 1)
            reads = self.reads or min(100, 3 * at_once)
            with progress.task("Annealing", reads) as advance:
                for done in range(0, reads, at_once):
                    count = min(at_once, reads - done)
                    batch = sampler.sample(
                        bqm,
                        num_reads=count,
                        num_sweeps=sweeps,
                        beta_range=betas,
                        seed=derive(seed, done),
                    )
                    batches.append(batch)
                    betas = batch.info["beta_range"]
                    advance(count)
            return joined(batches)

        def solve_window(bqm: "dimod.BinaryQuadraticModel", seed: int) -> "dimod.SampleSet":
            # A window's couplings are of one scale. Working out temperatures from each of them,
            # as `neal` would, takes longer than the anneal.
            linear, (_, _, couplings), _ = bqm.to_numpy_vectors(sort_labels=False)
            scale = abs(couplings).max(initial=0.0) or abs(linear).max()
            return sampler.sample(
                bqm,
                num_reads=self.reads or 8,
                num_sweeps=self.sweeps or 100,
                beta_range=(HOT / scale, COLD / scale),
                seed=seed,
            )

        return nullcontext(InProcess(str(self), solve, self.jobs, 128, 20_000, solve_window))


@dataclass(frozen=True)
class Tabu(Sampler):
    """Tabu search on the BQM's bits. It counts its steps and never looks at the clock."""

    name = "tabu"

    reads: int = option(10, doc="independent searches of each BQM", low=1, high=100_000)
    restarts: int = option(0, doc="perturbed restarts within one search", low=0, high=100_000)
    jobs: int = option(200, doc=JOBS_DOC, low=1)

    def connect(self) -> AbstractContextManager[Connection]:
        from dwave.samplers import TabuSampler

        def solve(bqm: "dimod.BinaryQuadraticModel", seed: int) -> "dimod.SampleSet":
            # The default tenure, a quarter of the variables, forbids too little in a tiny BQM.
            tenure = bqm.num_variables // 2 if bqm.num_variables < 12 else None
            return TabuSampler().sample(
                bqm,
                num_reads=self.reads,
                num_restarts=self.restarts,
                tenure=tenure,
                timeout=None,
                seed=seed,
            )

        # The search keeps the couplings as a dense matrix.
        return nullcontext(InProcess(str(self), solve, self.jobs, window=128, limit=5_000))


@dataclass(frozen=True)
class Exact(Sampler):
    """The true ground state of a BQM of up to 24 variables."""

    name = "exact"

    jobs: int = option(200, doc=JOBS_DOC, low=1)

    def connect(self) -> AbstractContextManager[Connection]:
        from dwave.samplers import TreeDecompositionSolver

        def solve(bqm: "dimod.BinaryQuadraticModel", seed: int) -> "dimod.SampleSet":
            return TreeDecompositionSolver().sample(bqm)

        return nullcontext(InProcess(str(self), solve, self.jobs, window=14, limit=24))
