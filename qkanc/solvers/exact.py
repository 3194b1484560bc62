"""The declaration of the solver that proves its result. `strategies.proof` does the search."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qkanc.base.builtin import option
from qkanc.solvers.contract import Connection, Sampler
from qkanc.solvers.inprocess import InProcess
from qkanc.solvers.local import JOBS_DOC

if TYPE_CHECKING:
    import dimod

NODES = 1_000_000_000
_MOST_VARIABLES = 24  # of a bare BQM, which does not say what its levels and auxiliaries are


@dataclass(frozen=True)
class Exact(Sampler):
    """The best model on the lattice, proven by branch and bound, or the gap if that is stopped.

    Under `stepwise`, or with no exact BQM, it finds the ground state of each window.
    """

    name = "exact"

    jobs: int = option(200, doc=JOBS_DOC, low=1)
    nodes: int = option(
        NODES, doc="the most nodes of the search; about 50 million take a second", low=1
    )

    def connect(self) -> AbstractContextManager[Connection]:
        def solve(bqm: "dimod.BinaryQuadraticModel", seed: int) -> "dimod.SampleSet":
            from dwave.samplers import TreeDecompositionSolver

            return TreeDecompositionSolver().sample(bqm)

        return nullcontext(InProcess(str(self), solve, self.jobs, 14, _MOST_VARIABLES))
