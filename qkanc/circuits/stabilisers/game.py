"""The learning environment for stabiliser states, in which an episode disentangles one."""

from functools import partial

import numpy as np

from qkanc.circuits.learning.episodes import METHOD, Episode, Game
from qkanc.circuits.learning.learner import Transitions
from qkanc.circuits.learning.network import QNetwork
from qkanc.circuits.stabilisers.beams import cheapest_routes, realise
from qkanc.circuits.stabilisers.untangling import Untangler
from qkanc.circuits.task.findings import Findings, Found
from qkanc.circuits.vocabulary import Ddqn

_STARTS = 2048


class UntanglingGame(Game):
    """Each action undoes a two-qubit gate, until the state is a product state.

    A whole episode starts at the target. Others start near it, or near a product state.
    """

    description = "two-qubit gates, back from the target"

    def __init__(
        self, findings: Findings, rules: Untangler, settings: Ddqn, random: np.random.Generator
    ) -> None:
        super().__init__(settings, random)
        self.findings, self.rules, self.ports = findings, rules, rules.ports
        self._target, count = rules.target, settings.environments
        self._steps = min(rules.steps, 3 * rules.problem.qubits)
        self._tableaux = np.tile(self._target, (count, 1))
        self._whole, self._lengths = np.ones(count, bool), np.zeros(count, int)
        self._starts = self._scrambled()
        self._greedy: dict[tuple[int, ...], Found | None] = {}

    def _scrambled(self) -> np.ndarray:
        rules, random, qubits = self.rules, self.random, self.rules.problem.qubits
        product = np.column_stack([np.zeros(qubits, int), 1 << np.arange(qubits)]).ravel()
        tableaux = np.where(random.random((_STARTS, 1)) < 0.25, self._target, product)
        walks = random.integers(2, 2 * self._steps + 3, _STARTS)
        for step in range(walks.max()):
            going = np.flatnonzero(walks > step)
            pairs = random.integers(len(rules.pairs), size=len(going))
            columns = random.choice(rules.cliffords.columns, len(going))
            tableaux[going] = rules.moved(tableaux[going], pairs, columns)
        return tableaux

    def play(self, network: QNetwork, epsilon: float) -> Transitions:
        """Take a step. All outcomes are known, so learn from the best move, whichever is taken."""
        rules, rows = self.rules, np.arange(len(self._tableaux))
        outlook = rules.outlook(self._tableaux)
        values = rules.worth(network, outlook)[outlook.outcomes] - rules.costs
        best = self.choose(values, outlook.useful, 0)
        actions = self.choose(values, outlook.useful, epsilon / 2)
        self._tableaux = rules.acted(self._tableaux, actions)
        self._lengths += 1
        entangled = outlook.seen.any(axis=1)
        won = ~entangled | (outlook.keys[outlook.outcomes[rows, actions]] == 0)
        for row in np.flatnonzero(won | (self._lengths >= self._steps)):
            outcome = bool(won[row]), int(self._lengths[row]), float(won[row])
            self.episodes.append(Episode(bool(self._whole[row]), *outcome))
            self._whole[row] = whole = self.random.random() >= self.settings.near_target**0.5
            self._tableaux[row] = self._target if whole else self.random.choice(self._starts)
            self._lengths[row] = 0
        outcomes = outlook.outcomes[rows, best]
        discounts = 1.0 * (entangled & (outlook.keys[outcomes] != 0))
        following = rules.codes(outlook.entropies[outcomes])
        return Transitions(
            outlook.seen, following, rows * 0, -rules.costs[best] * entangled, discounts
        )

    def greedy(self, network: QNetwork) -> Found | None:
        if (routes := cheapest_routes(self.rules, partial(self.rules.worth, network), 1)) is None:
            return None
        if (key := tuple(stage.action for stage in routes)) not in self._greedy:
            self._greedy[key] = realise(self.findings, self.rules, routes, 16, METHOD)
        return self._greedy[key]
