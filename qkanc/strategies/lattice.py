"""The `lattice` solver's own strategy, which needs no BQM."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qkanc.base import progress
from qkanc.solvers.contract import Connection, Solver
from qkanc.strategies.contract import Request, Solution, Strategy

if TYPE_CHECKING:
    from qkanc.network.wiring import Wiring


@dataclass(frozen=True)
class OnLattice(Strategy):
    """Anneal the levels of the rounded fit."""

    name = "lattice"

    effort: float = 1.0

    def needs_fit(self, wiring: "Wiring") -> bool:
        from qkanc.fitting.annealing import is_coarse

        return not is_coarse(wiring)

    def connect(self, solver: Solver) -> AbstractContextManager[None]:
        return nullcontext()

    def solve(self, request: Request, connection: Connection | None) -> Solution:
        from qkanc.fitting.alternation import alternate
        from qkanc.fitting.annealing import anneal_levels
        from qkanc.fitting.candidates import Candidate

        plan, journal = request.plan, request.plan.journal.continued()
        try:
            # The plan's ranges have had the usual effort.
            if self.effort > 1 and plan.has_few_bits:
                plan = plan.at(alternate(plan.objective, plan.model, self.effort - 1, request.seed))
            if not plan.is_settled:
                with progress.task("Annealing on levels"):
                    found = anneal_levels(plan.objective, plan.model, self.effort, request.seed)
                plan = plan.at(Candidate(plan.lattice, *found))
                journal.record("annealing on levels", plan.value)
        except KeyboardInterrupt:
            journal.interrupted = True
        return Solution(plan, plan.levels, str(request.solver), journal)
