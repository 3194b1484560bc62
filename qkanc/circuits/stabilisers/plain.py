"""Plain search for a stabiliser target: routes from the planner, offered as circuits."""

from collections.abc import Iterable, Sequence

import numpy as np

from qkanc.circuits.stabilisers.clifford import Cliffords
from qkanc.circuits.stabilisers.given import route_of
from qkanc.circuits.stabilisers.planner import Plan, Planner
from qkanc.circuits.stabilisers.routes import syndromes_of
from qkanc.circuits.stabilisers.scoring import Scorer
from qkanc.circuits.stabilisers.spelling import spelt
from qkanc.circuits.synthesis.drafts import REWRITTEN
from qkanc.circuits.task.findings import NO_PATH, Findings

_SPELT_GATES = 1000  # two-qubit gates, in all the routes of one size that are made into circuits


class PlainSearch:
    """Finds routes for a stabiliser target, and offers their circuits to `findings`."""

    def __init__(
        self, findings: Findings, cliffords: Cliffords, random: np.random.Generator
    ) -> None:
        self.findings, self.problem, self.cliffords = findings, findings.problem, cliffords
        assert self.problem.tableau is not None
        self.state = syndromes_of(self.problem.tableau)
        self.planner = Planner(self.state, self.problem.device, self.problem.by_depth, random)
        self._shortest = 0  # the gates in any circuit so far, which may be over `max_gates`

    def run(self, known: Sequence[Plan] = ()) -> None:
        problem, planner = self.problem, self.planner
        if not planner.is_possible:
            self.findings.note(NO_PATH)
            return
        if not planner.fewest:
            self._offer([Plan(np.zeros((0, 4), int), "one-qubit gates")])
            return
        if (given := route_of(problem.target.operations, self.state, problem.device)) is not None:
            known = [Plan(given, REWRITTEN), *known]
        self._offer(planner.plans(problem.effort, known))
        if planner.is_cut_short and self.findings.best.circuit.cx > planner.fewest:
            self.findings.ran_out("The search for this stabiliser state")

    def explain_miss(self) -> None:
        """Say why no route became a circuit."""
        if self._shortest:
            self.findings.note(f"The shortest circuit found has {self._shortest:,} gates.")
        elif self.planner.is_possible:
            self.findings.note(
                "No circuit in these gates was found. "
                "With cx, cz or ecr, `h` and `s` make any stabiliser state."
            )

    def follow(self, scorer: Scorer) -> None:
        """Run the beam on the map with another scorer, in the budget that plain scoring has."""
        if self.planner.is_possible and self.planner.fewest:
            self._offer(self.planner.guided(scorer, self.problem.effort))

    def _offer(self, plans: Iterable[Plan]) -> None:
        """Offer the best routes, and worse ones only while the gates can make none of them."""
        size, spent, least = self.planner.size, 0, None
        for plan in sorted(plans, key=size):
            if least is not None and (size(plan)[0] > least or spent > _SPELT_GATES):
                return
            spent += len(plan.route)
            for circuit in spelt(self.cliffords, plan.route):
                self._shortest = min(self._shortest or len(circuit.gates), len(circuit.gates))
                if self.findings.offer(circuit.gates, plan.method) and least is None:
                    least = size(plan)[0]
