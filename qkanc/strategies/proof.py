"""The `exact` solver's own strategy, which searches levels and so needs no auxiliaries."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from time import perf_counter
from typing import TYPE_CHECKING

from qkanc.solvers.coin_flips import Random
from qkanc.solvers.contract import Connection
from qkanc.solvers.exact import NODES
from qkanc.strategies.contract import Request, Solution, Strategy
from qkanc.strategies.direct import Direct, DirectThenStepwise

if TYPE_CHECKING:
    from qkanc.fitting.optimum import Optimum
    from qkanc.fitting.planning import Plan

# The share of the objective that new ranges must gain to be worth a new proof.
_NOTICEABLE = 1e-3


@dataclass(frozen=True)
class Proof(Strategy):
    """Branch and bound, within `nodes`. A model with no exact BQM gets windows."""

    name = "proof"

    nodes: int = NODES

    def solve(self, request: Request, connection: Connection) -> Solution:
        from qkanc.strategies.sampling import error_split, yardsticks

        if not request.lower:
            solution = DirectThenStepwise().solve(request, connection)
            solution.journal.notes.append(
                "this model has no exact BQM, so `exact` solved windows, and proves nothing"
            )
            return solution
        journal, size = request.plan.journal.continued(), request.lower().size()
        journal.record("lowering", None)
        began = perf_counter()
        plan, found = self._prove(request.plan, request.seed)
        seconds, journal.interrupted = perf_counter() - began, found.is_interrupted
        journal.record("branch and bound", found.value)
        if not (found.is_proven or found.is_interrupted):
            why = (
                "the ranges are so wide that rounding errors hide the rest; narrow them"
                if found.is_complete
                else f"a proof needs over {self.nodes:,} nodes; use fewer bits, or raise `nodes`"
            )
            journal.notes.append(f"a model may be up to {100 * found.gap:.3g}% better: {why}")
        known = request.plan.relaxed_value or request.plan.value, request.plan.value
        if not journal.interrupted:
            with suppress(KeyboardInterrupt):
                known = yardsticks(request.plan, request.seed)
        usage = connection.usage() | {
            "jobs": 1,
            "reads": 1,
            "wall_seconds": seconds,
            "broken_product_fraction": 0.0,
            "error": error_split(*known, found.value),
            "proof": {
                "is_proven": found.is_proven,
                "lower_bound": found.lower_bound,
                "gap": found.gap,
                "nodes": found.nodes,
                "node_limit": self.nodes,
            },
        }
        control = partial(_coin_flips, request)
        return Solution(plan, plan.levels, connection.label, journal, usage, size, control)

    def _prove(self, plan: "Plan", seed: int) -> "tuple[Plan, Optimum]":
        """Prove, and refit learnt ranges, in turn. The last proof is for the plan returned."""
        from qkanc.fitting.optimum import prove_optimum
        from qkanc.fitting.ranges import refit_ranges

        model, spent = plan.model, 0
        while True:
            left = self.nodes - spent
            found = prove_optimum(plan.objective, model.lattice, model.levels, left, seed)
            spent += found.nodes
            plan = plan.at(model._replace(levels=found.levels, value=found.value))
            found = replace(found, nodes=spent)
            # A new proof takes about as long as the last, and must not be cut short.
            if found.is_interrupted or not found.is_proven or spent > self.nodes // 4:
                return plan, found
            try:
                model = refit_ranges(plan.objective, plan.model)
            except KeyboardInterrupt:
                return plan, replace(found, is_interrupted=True)
            if model.value >= (1 - _NOTICEABLE) * plan.value:
                return plan, found


def _coin_flips(request: Request) -> float:
    """The objective of one read of coin flips, since a proof returns one model."""
    solver = Random(reads=1, jobs=1)
    with solver.connect() as connection:
        flipped = Direct().solve(replace(request, solver=solver), connection)
    return flipped.plan.objective.value(flipped.plan.lattice.values(flipped.levels))
