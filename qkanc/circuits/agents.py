"""Which methods a search runs, and in what order."""

from collections.abc import Sequence
from functools import cached_property, partial
from math import ceil

import numpy as np

from qkanc.base.errors import InputError, Located, Place
from qkanc.base.seeds import derive
from qkanc.circuits.construction import construct, fit_angles, round_a_fit
from qkanc.circuits.core.circuit import Gate
from qkanc.circuits.guides import guide_file
from qkanc.circuits.guides.guide import Guide
from qkanc.circuits.learning.episodes import Game, Learning, train
from qkanc.circuits.learning.network import DEFAULT_CURVE, Design, Kan, QNetwork, design_of
from qkanc.circuits.rotations.game import SkeletonGame
from qkanc.circuits.single_gates.game import GateGame
from qkanc.circuits.single_gates.meeting import beam, exhaust
from qkanc.circuits.stabilisers.beams import cheapest_routes, realise
from qkanc.circuits.stabilisers.clifford import Cliffords
from qkanc.circuits.stabilisers.game import UntanglingGame
from qkanc.circuits.stabilisers.plain import PlainSearch
from qkanc.circuits.stabilisers.planner import Plan
from qkanc.circuits.stabilisers.untangling import Untangler
from qkanc.circuits.task.bounds import Bounds
from qkanc.circuits.task.findings import GIVEN, NO_PATH, Findings
from qkanc.circuits.vocabulary import MAX_QUBITS, Agent, Ddqn, Exhaustive, Saved

_SINGLE_GATES_UP_TO = 3  # qubits of a stabiliser state
_POLISHED_UP_TO = 8  # qubits, for the slower beam that also weighs depth, noise and one-qubit gates
_CHECKED_UP_TO = 4  # qubits of a stabiliser state, beyond which exhaustive search adds nothing
_BEAM = 256
_CHECKING_STATES, _SHORTENING_STATES, _RESCUING_STATES = 300_000, 4_000_000, 20_000_000
_FARTHEST_CX = 12  # a circuit with more is seldom shortened enough for exhaustive search to meet
_NO_ENTANGLER = "The target is entangled, so `gates` needs cx, cz or ecr."
DEFAULT_KAN = Kan((8,), (DEFAULT_CURVE, DEFAULT_CURVE))


class AgentRun:
    """One run of an agent's methods, which offer their circuits to `findings`."""

    def __init__(self, findings: Findings, seed: int, known: Sequence[Plan] = ()) -> None:
        self._known = known
        self.findings, self.problem = findings, findings.problem
        self.random = np.random.default_rng(derive(seed, "search"))
        self.learning: Learning | None = None
        self._depth_beam = int(_BEAM * np.clip(self.problem.effort, 1 / 4, 4))
        self.cliffords = Cliffords(self.problem)

    @cached_property
    def _rules(self) -> Untangler | None:
        is_stabiliser = self.problem.tableau is not None
        return Untangler(self.cliffords) if is_stabiliser and self.cliffords.entangle else None

    def follow(self, agent: Located[Agent] | None, design: Design | None = None) -> "AgentRun":
        """Run the agent, or the default sequence of methods. `design` replaces its network."""
        if agent is None:
            self._default()
        elif isinstance(agent.value, Saved):
            self._default(self._saved(agent.value, agent.place))
        elif isinstance(agent.value, Exhaustive):
            self._check_fits(agent.place)
            self._exhaustive(agent.value, agent.place)
        elif isinstance(agent.value, Ddqn):
            self._ddqn(agent.value, agent.place, design)
            if self.problem.has_rotations and agent.value.beam != 0:
                self._fit_angles()
        best, rival = self.findings.best, self.findings.best_miss
        if self.problem.noise and best.reached and rival and rival.rank[1] < best.rank[1]:
            way_out = "raise `tolerance`" if self.problem.target.spectrum else "lower `fidelity`"
            self.findings.note(
                "This noise is so strong that a circuit which misses the target does better: "
                f"one with {rival.circuit.cx} two-qubit gates has fidelity {rival.fidelity:.6g}. "
                f"To allow it, {way_out}."
            )
        return self

    def _check_fits(self, place: Place | None) -> None:
        """Refuse what only the default agent can do."""
        if not self.problem.target.has_amplitudes:
            message = f"this agent takes at most {MAX_QUBITS} qubits, not {self.problem.qubits}"
            raise InputError(message, place, "leave `agent` out")
        if self.problem.by_depth:
            message = "this agent counts two-qubit gates, and cannot put their depth first"
            raise InputError(message, place, "leave `agent` or `objective` out")

    def _saved(self, agent: Saved, place: Place) -> Guide:
        guide = guide_file.load(agent.path)
        if self.problem.tableau is None:
            message = "a saved guide serves stabiliser states, and this target is not one"
            raise InputError(message, place, "leave `agent` out")
        if self.problem.device.is_complete:
            self.findings.note("The guide was not used: it serves maps that lack some pairs.")
        return guide

    def _default(self, guide: Guide | None = None) -> None:
        """Run plain search, and then learning where plain search may have left something."""
        findings, problem = self.findings, self.problem
        given = problem.target.operations
        if all(each.name in problem.gates for each in given):
            findings.offer((Gate(each.name, each.qubits, *each.angles) for each in given), GIVEN)
        if findings.best.reached and not findings.best.circuit.gates:
            return
        if problem.tableau:
            self._untangle(guide)
        if not problem.target.has_amplitudes:
            return
        if problem.has_rotations:
            self._fit_angles()
        elif not self._with_fixed_gates():
            findings.ran_out("Exhaustive search")
            self._ddqn(Ddqn(moves="gates"), None, None)
        if not findings.best.reached and self._is_cut_off:
            lacks_gate = problem.pairs and not problem.entanglers
            findings.notes[:] = [_NO_ENTANGLER if lacks_gate else NO_PATH]  # no budget is to blame

    @cached_property
    def _is_cut_off(self) -> bool:
        """Whether some qubits must be entangled that no gates join, so that no effort will do."""
        return not Bounds(self.problem).can_be_met([e.qubits for e in self.problem.entanglers])

    def _untangle(self, guide: Guide | None) -> None:
        findings, problem = self.findings, self.problem
        plain = PlainSearch(findings, self.cliffords, self.random)
        if problem.qubits <= _POLISHED_UP_TO:
            self._follow_entropy()
            best = findings.best
            is_least = problem.qubits <= _CHECKED_UP_TO or best.circuit.cx == plain.planner.fewest
            if best.reached and is_least and not problem.by_depth:
                return
        plain.run(self._known)
        is_least = findings.best.circuit.cx == plain.planner.fewest and not problem.by_depth
        # Unasked, the guide runs only where the beam on the map is the best that plain search has.
        is_wanted = guide or (problem.qubits > _POLISHED_UP_TO and not plain.planner.is_css)
        if is_wanted and not (problem.device.is_complete or is_least):
            plain.follow(guide or guide_file.load())
        if findings.best.reached:
            return
        if problem.qubits > MAX_QUBITS:
            plain.explain_miss()
        elif problem.qubits > _POLISHED_UP_TO:
            self._follow_entropy()  # it can do with fewer kinds of one-qubit gate

    def _with_fixed_gates(self) -> bool:
        """Run synthesis and exhaustive search. Return whether learning would add nothing."""
        findings, problem = self.findings, self.problem
        is_untangled = problem.tableau is not None and findings.best.reached
        if is_untangled and problem.qubits > _CHECKED_UP_TO and not problem.is_lenient:
            return True
        construct(findings)
        round_a_fit(findings, self.random)
        is_complete = exhaust(findings, round(_CHECKING_STATES * problem.effort))
        best = findings.best
        if is_untangled or (best.reached and (is_complete or best.circuit.cx > _FARTHEST_CX)):
            return True
        if not best.reached and self._is_cut_off:
            return True
        states = _SHORTENING_STATES if best.reached and problem.is_lenient else _RESCUING_STATES
        return exhaust(findings, round(states * problem.effort))

    def _exhaustive(self, settings: Exhaustive, place: Place) -> None:
        if self.problem.has_rotations:
            hint = "list `gates` without rx, ry and rz, or leave `agent` out"
            raise InputError("exhaustive search cannot try every angle", place, hint)
        if not exhaust(self.findings, settings.states):
            self.findings.note(
                f"Exhaustive search stopped at its limit of {settings.states:,} states, "
                "so there may be a better circuit."
            )

    def game(self, settings: Ddqn, place: Place | None) -> Game:
        self._check_fits(place)
        problem, moves = self.problem, settings.moves
        if moves is None and settings.observation == "amplitudes" and settings.reward == "success":
            is_large = problem.qubits > _SINGLE_GATES_UP_TO or problem.has_rotations
            moves = "entanglers" if self._rules and is_large else None
        if moves == "entanglers" and self._rules:
            return UntanglingGame(self.findings, self._rules, settings, self.random)
        if moves != "gates" and problem.has_rotations and problem.entanglers:
            if "ecr" in problem.gates:
                message = "`ddqn` fits angles around cx and cz, but not around ecr"
                raise InputError(message, place, "leave `agent` out")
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

    def _follow_entropy(self) -> None:
        if rules := self._rules:
            width = ceil(_BEAM * self.problem.effort)
            if routes := cheapest_routes(rules, rules.worth_by_entropy, width):
                realise(self.findings, rules, routes, self._depth_beam, "entropy-guided beam")

    def _fit_angles(self) -> None:
        if not (self.problem.tableau and self.findings.best.reached) or self.problem.is_lenient:
            fit_angles(self.findings, self.random)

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
