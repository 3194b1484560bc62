"""The game with rotations: choose two-qubit gates, and have the angles around them fitted."""

import numpy as np

from qkanc.circuits.learning.episodes import METHOD, PAPER_REWARD, Episode, Game
from qkanc.circuits.learning.learner import Transitions
from qkanc.circuits.learning.lookup import CODE
from qkanc.circuits.learning.network import Ports, QNetwork
from qkanc.circuits.rotations.angles import AngleFit, Fitter
from qkanc.circuits.rotations.ansatz import Ansatz, tidied, turns
from qkanc.circuits.task.findings import Findings, Found
from qkanc.circuits.vocabulary import Ddqn

Choices = tuple[int, ...]

_DISCOUNT = 0.8


class SkeletonGame(Game):
    """Each action adds a two-qubit gate. The network sees the choices so far, one-hot by step."""

    description = "two-qubit gates, with fitted angles"

    def __init__(self, findings: Findings, settings: Ddqn, random: np.random.Generator) -> None:
        super().__init__(settings, random)
        self.findings, self.problem = findings, (problem := findings.problem)
        self.ansatz = Ansatz(problem, list(turns(problem))[-1], Fitter(problem.target), random)
        self.steps = min(problem.longest, 3 * problem.qubits)
        self.count = len(self.ansatz.entanglers)
        self.ports = Ports(self.steps * self.count, self.count, categories=2)
        self._fits: dict[Choices, AngleFit] = {(): self.ansatz.fresh(())}
        self._offered: dict[Choices, Found | None] = {}
        self._chosen: list[Choices] = [()] * settings.environments

    def _fit(self, choices: Choices) -> AngleFit:
        """The fit of these choices, cached. The latest goes first, to warm-start from the rest."""
        if choices not in self._fits:
            gate = self.ansatz.entanglers[choices[-1]]
            self._fits[choices] = self.ansatz.preceded(self._fits[choices[:-1]], gate)
        return self._fits[choices]

    def _observe(self, chosen: list[Choices]) -> np.ndarray:
        codes = np.zeros((len(chosen), self.steps), CODE)
        for row, choices in zip(codes, chosen, strict=True):
            row[: len(choices)] = 2 * (np.arange(len(choices)) * self.count + choices) + 1
        return codes

    def _offer(self, choices: Choices) -> Found | None:
        if choices not in self._offered:
            fit, problem = self._fit(choices), self.problem
            allowed = max(problem.allowed, fit.error)
            fit = tidied(self.ansatz.fitter, fit, allowed, problem.longest)
            self._offered[choices] = self.findings.offer(fit.gates, METHOD)
        return self._offered[choices]

    def play(self, network: QNetwork, epsilon: float) -> Transitions:
        seen = self._observe(self._chosen)
        actions = self.choose(network(seen), np.ones(self.count, bool), epsilon)
        chosen = [
            (*before, int(action)) for before, action in zip(self._chosen, actions, strict=True)
        ]
        errors = np.array([self._fit(choices).error for choices in chosen])
        won = errors <= self.problem.allowed
        ended = won | [len(choices) == self.steps for choices in chosen]
        for row in np.flatnonzero(ended):
            self.episodes.append(Episode(True, bool(won[row]), len(chosen[row]), 1 - errors[row]))
            best = self.findings.best
            if won[row] and (not best.reached or len(chosen[row]) < best.circuit.cx):
                self._offer(chosen[row])
        self._chosen = [
            () if over else choices for over, choices in zip(ended, chosen, strict=True)
        ]
        rewards = np.where(won, 1, ended * 0.05 * (1 - errors))
        if self.settings.reward == "fidelity":
            rewards = (1 - errors) * np.where(won, PAPER_REWARD, 1)
        final = self.settings.final_discount
        discount = _DISCOUNT if final is None else final ** (1 / self.steps)
        return Transitions(seen, self._observe(chosen), actions, rewards, ~ended * discount)

    def greedy(self, network: QNetwork) -> Found | None:
        choices: Choices = ()
        while len(choices) < self.steps and self._fit(choices).error > self.problem.allowed:
            choices = (*choices, int(network(self._observe([choices])).argmax()))
        return self._offer(choices)
