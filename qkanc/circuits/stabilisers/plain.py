"""The searches for a stabiliser state that need no learning, and how they share the work."""

import numpy as np

from qkanc.circuits.stabilisers.clifford import Cliffords
from qkanc.circuits.stabilisers.elimination import eliminated
from qkanc.circuits.stabilisers.map_beam import MapBeam
from qkanc.circuits.stabilisers.routes import syndromes_of
from qkanc.circuits.stabilisers.scoring import Scorer, sweeps_over
from qkanc.circuits.stabilisers.spelling import spelt
from qkanc.circuits.task.findings import Findings

_BEAM_WORK, _WIDEST = 1e9, 1024


class PlainSearch:
    """Finds routes for a stabiliser target, and offers their circuits to `findings`."""

    def __init__(self, findings: Findings, cliffords: Cliffords, random: np.random.Generator):
        self.findings, self.problem, self.cliffords = findings, findings.problem, cliffords
        assert self.problem.tableau is not None
        self.random, self.state = random, syndromes_of(self.problem.tableau)

    def offer(self, route: np.ndarray | None, method: str) -> None:
        for circuit in () if route is None else spelt(self.cliffords, route):
            self.findings.offer(circuit.gates, method)

    def run(self) -> None:
        route = eliminated(self.state, self.problem.device)
        if route is not None and len(route):
            self.follow(Scorer())
        self.offer(route, "elimination of qubits")

    def follow(self, scorer: Scorer) -> None:
        """Run a narrow beam, and then the widest that the budget allows."""
        beam = MapBeam(sweeps_over(self.problem.device, self.random), scorer, self.random)
        if (route := beam.route(self.state, 1)) is not None:
            width = min(_BEAM_WORK / (len(route) * beam.sweeps.work + 1), _WIDEST)
            self.offer(route, scorer.method)
            self.offer(beam.route(self.state, int(width * self.problem.effort) + 1), scorer.method)
