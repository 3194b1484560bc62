"""Classical samplers that run in this process. One seed gives the same samples anywhere."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qkanc.base.builtin import option
from qkanc.solvers.contract import Connection, Sampler
from qkanc.solvers.inprocess import InProcess

if TYPE_CHECKING:
    import dimod

JOBS_DOC = "the most BQMs that one run may solve"


@dataclass(frozen=True)
class Neal(Sampler):
    """Simulated annealing on the BQM's bits, by D-Wave's `neal`."""

    name = "neal"

    reads: int = option(100, doc="independent anneals of each BQM", low=1, high=100_000)
    sweeps: int = option(1000, doc="passes over the bits in one anneal", low=1, high=10_000_000)
    jobs: int = option(200, doc=JOBS_DOC, low=1)

    def connect(self) -> AbstractContextManager[Connection]:
        from dwave.samplers import SimulatedAnnealingSampler

        def solve(bqm: "dimod.BinaryQuadraticModel", seed: int) -> "dimod.SampleSet":
            return SimulatedAnnealingSampler().sample(
                bqm, num_reads=self.reads, num_sweeps=self.sweeps, seed=seed
            )

        return nullcontext(InProcess(str(self), solve, self.jobs, window=128, limit=20_000))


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
