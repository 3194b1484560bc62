"""Which methods a search runs, and in what order."""

from functools import partial
from math import ceil

import numpy as np

from qkanc.base.errors import InputError, Located, Place
from qkanc.base.seeds import derive
from qkanc.circuits.construction import construct, round_a_fit
from qkanc.circuits.core.circuit import Gate
from qkanc.circuits.learning.episodes import Game, Learning, train
from qkanc.circuits.learning.network import DEFAULT_CURVE, Design, Kan, QNetwork, design_of
from qkanc.circuits.rotations.game import SkeletonGame
from qkanc.circuits.rotations.skeletons import search_skeletons
from qkanc.circuits.single_gates.game import GateGame
from qkanc.circuits.single_gates.meeting import beam, exhaust
from qkanc.circuits.stabilisers.beams import cheapest_routes, realise
from qkanc.circuits.stabilisers.clifford import Cliffords
from qkanc.circuits.stabilisers.game import UntanglingGame
from qkanc.circuits.stabilisers.untangling import Untangler
from qkanc.circuits.task.findings import GIVEN, Findings
from qkanc.circuits.task.problem import EXACT
from qkanc.circuits.vocabulary import Agent, Ddqn, Exhaustive

_SINGLE_GATES_UP_TO = 3  # qubits of a stabiliser state
_BEAM, _DEPTH_BEAM = 256, 1024
_CHECKING_STATES, _SHORTENING_STATES, _RESCUING_STATES = 300_000, 4_000_000, 20_000_000
_FARTHEST_CX = 12  # a circuit with more is seldom shortened enough for exhaustive search to meet
DEFAULT_KAN = Kan((8,), (DEFAULT_CURVE, DEFAULT_CURVE))


class AgentRun:
    """One run of an agent's methods, which offer their circuits to `findings`."""

    def __init__(self, findings: Findings, seed: int) -> None:
        self.findings, self.problem = findings, findings.problem
        self.random = np.random.default_rng(derive(seed, "search"))
        self.learning: Learning | None = None
        self.notes: list[str] = []
        self._depth_beam = max(round(_DEPTH_BEAM * min(self.problem.effort, 1)), 64)
        cliffords = Cliffords(self.problem)
        is_stabiliser = self.problem.tableau is not None
        self._rules = Untangler(cliffords) if is_stabiliser and cliffords.entangle else None

    def follow(self, agent: Located[Agent] | None, design: Design | None = None) -> "AgentRun":
        """Run the agent, or the default sequence of methods. `design` replaces its network."""
        if agent is None:
            self._default()
        elif isinstance(agent.value, Exhaustive):
            self._exhaustive(agent.value, agent.place)
        elif isinstance(agent.value, Ddqn):
            self._ddqn(agent.value, agent.place, design)
            if self.problem.has_rotations and agent.value.beam != 0:
                self._fit_angles()
        best, rival = self.findings.best, self.findings.best_miss
        if self.problem.noise and best.reached and rival and rival.rank[1] < best.rank[1]:
            way_out = "raise `tolerance`" if self.problem.target.spectrum else "lower `fidelity`"
            self.notes.append(
                "This noise is so strong that a circuit which misses the target does better: "
                f"one with {rival.circuit.cx} two-qubit gates has fidelity {rival.fidelity:.6g}. "
                f"To allow it, {way_out}."
            )
        return self

    def _default(self) -> None:
        findings, problem = self.findings, self.problem
        given = problem.target.operations
        if all(each.name in problem.gates for each in given):
            findings.offer((Gate(each.name, each.qubits, *each.angles) for each in given), GIVEN)
        if findings.best.reached and not findings.best.circuit.gates:
            return
        if self._rules or not problem.has_rotations:
            self._ddqn(Ddqn(), None, None)
        if self._rules:
            self._follow_entropy(self._rules)
            if not (findings.best.reached or self._rules.cliffords.mend_signs):
                self._ddqn(Ddqn(moves="gates"), None, None)
        if problem.has_rotations:
            self._fit_angles()
        else:
            self._beyond_learning()

    def _beyond_learning(self) -> None:
        """Run synthesis, then exhaustive search, with most states where learning did least."""
        findings, problem = self.findings, self.problem
        is_learned = findings.best.reached and findings.best.method != GIVEN
        construct(findings)
        round_a_fit(findings, self.random)
        best, states = findings.best, _RESCUING_STATES
        if best.reached and problem.tableau is None and problem.allowed > EXACT:
            states = _SHORTENING_STATES
        elif is_learned or (best.reached and best.circuit.cx > _FARTHEST_CX):
            states = _CHECKING_STATES
        exhaust(findings, round(states * problem.effort))

    def _exhaustive(self, settings: Exhaustive, place: Place) -> None:
        if self.problem.has_rotations:
            hint = "list `gates` without rx, ry and rz, or leave `agent` out"
            raise InputError("exhaustive search cannot try every angle", place, hint)
        if not exhaust(self.findings, settings.states):
            self.notes.append(
                f"Exhaustive search stopped at its limit of {settings.states:,} states, "
                "so there may be a better circuit."
            )

    def game(self, settings: Ddqn, place: Place | None) -> Game:
        problem, moves = self.problem, settings.moves
        if moves is None and settings.observation == "amplitudes" and settings.reward == "success":
            is_large = problem.qubits > _SINGLE_GATES_UP_TO or problem.has_rotations
            moves = "entanglers" if self._rules and is_large else None
        if moves == "entanglers" and self._rules:
            return UntanglingGame(self.findings, self._rules, settings, self.random)
        if moves != "gates" and problem.has_rotations and problem.entanglers:
            return SkeletonGame(self.findings, settings, self.random)
        if moves == "entanglers":
            message = "`entanglers` needs two-qubit gates, and rotations or a stabiliser state"
            raise InputError(message, place, "write `moves = gates`")
        return GateGame(self.findings, settings, self.random)

    def _ddqn(self, settings: Ddqn, place: Place | None, design: Design | None) -> None:
        findings, problem = self.findings, self.problem
        game = self.game(settings, place)
        design = design or design_of(settings.network or DEFAULT_KAN, game.ports)
        network = QNetwork(design, game.ports).initialise(self.random)
        episodes = self._episodes(game) if settings.episodes is None else settings.episodes
        with np.errstate(over="ignore", invalid="ignore"):  # a diverging network only guides badly
            self.learning = train(game, network, episodes)
            network = self.learning.network
            width = ceil(_BEAM * problem.effort) if settings.beam is None else settings.beam
            if not width:
                return
            method = "Q-guided beam" if episodes else "beam with an untrained network"
            if isinstance(game, UntanglingGame):
                routes = cheapest_routes(game.rules, partial(game.rules.worth, network), width)
                if routes is not None:
                    realise(findings, game.rules, routes, self._depth_beam, method)
            elif isinstance(game, GateGame):
                steps = problem.max_gates or game.board.steps
                beam(findings, partial(game.guide, network), width, steps, method)

    def _follow_entropy(self, rules: Untangler) -> None:
        """Run a beam guided by entropy, as the network may fail on many sparsely coupled qubits."""
        problem, best = self.problem, self.findings.best
        routes = cheapest_routes(rules, rules.worth_by_entropy, ceil(_BEAM * problem.effort))
        if routes and (problem.noise or not best.reached or len(routes) < best.circuit.cx):
            realise(self.findings, rules, routes, self._depth_beam, "entropy-guided beam")

    def _fit_angles(self) -> None:
        if not (self._rules and self.findings.best.reached) or self.problem.is_lenient:
            search_skeletons(self.findings, self.random)

    def _episodes(self, game: Game) -> int:
        """The default number of episodes: more for more qubits, capped by a budget of work."""
        qubits = self.problem.qubits
        if isinstance(game, UntanglingGame):
            work = game.rules.actions * game.ports.inputs * qubits
            episodes = min(80 * qubits**2, 4e8 / work)
        elif isinstance(game, GateGame):
            episodes = min(1700 * max(qubits - 0.5, 1), 4e6 / (2**qubits * game.board.steps))
        else:
            episodes = min(100 * qubits**2, 4e5 / 2**qubits / qubits**2)
        return ceil(episodes * self.problem.effort)
