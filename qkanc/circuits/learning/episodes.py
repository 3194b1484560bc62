"""The loop that plays episodes and learns from them, and the record that it keeps."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from qkanc.base import progress
from qkanc.circuits.learning.learner import Learner, Transitions
from qkanc.circuits.learning.network import Ports, QNetwork
from qkanc.circuits.task.findings import Found
from qkanc.circuits.vocabulary import Ddqn

METHOD = "Q-learning"
PAPER_REWARD = 50  # times the fidelity, on reaching the target
_EXPLORING_SHARE = 0.5  # of the episodes, over which exploration falls to its least
_RATES = (0.5, 0.75, 1), (1, 0.35, 0.1)  # shares of the episodes, and the learning rate's factor
_CHECKS = 20  # evaluations of the greedy policy in one run


class Episode(NamedTuple):
    """A finished episode, with its final fidelity. `whole` is false if it started part way."""

    whole: bool
    success: bool
    steps: int
    fidelity: float


class Game(ABC):
    """A batch of environments, played in step. A finished episode is recorded, and restarts."""

    ports: Ports
    description: str

    def __init__(self, settings: Ddqn, random: np.random.Generator) -> None:
        self.settings, self.random = settings, random
        self.episodes: list[Episode] = []

    @abstractmethod
    def play(self, network: QNetwork, epsilon: float) -> Transitions:
        """Take one step in each episode."""

    @abstractmethod
    def greedy(self, network: QNetwork) -> Found | None:
        """The circuit that the network builds with no exploration and no search."""

    def choose(self, values: np.ndarray, legal: np.ndarray, epsilon: float) -> np.ndarray:
        """Epsilon-greedy: each row's best legal action or, with chance epsilon, a random one."""
        if epsilon:
            dice = self.random.random((len(values), 1 + values.shape[1]))
            values = np.where(dice[:, :1] < epsilon, dice[:, 1:], values)
        return np.where(legal, values, -np.inf).argmax(axis=1)


@dataclass(frozen=True)
class Learning:
    """The result of training: its episodes, and the network with the best greedy circuit."""

    description: str
    network: QNetwork
    updates: int
    greedy: Found | None
    episodes: list[Episode] = field(repr=False)

    def _periods(self, count: int) -> list[np.ndarray]:
        table = np.array(self.episodes, float).reshape(-1, len(Episode._fields))
        return [period[period[:, 0] == 1] for period in np.array_split(table, count)]

    def curve(self, measure: str, points: int) -> list[float | None]:
        """An episode's field averaged over equal periods, for whole episodes only."""
        column = Episode._fields.index(measure)
        return [float(p[:, column].mean()) if len(p) else None for p in self._periods(points)]

    @property
    def success_rate(self) -> float | None:
        """The share of whole episodes that succeeded, in the last quarter of training."""
        return self.curve("success", 4)[-1]

    @property
    def late_share(self) -> float | None:
        """The last quarter's share of all successes, which is the paper's figure."""
        counts = [period[:, 1].sum() for period in self._periods(4)]
        return float(counts[-1] / sum(counts)) if sum(counts) else None


def train(game: Game, network: QNetwork, episodes: int) -> Learning:
    settings = game.settings
    learner = Learner(network, settings, game.random)
    kept, best, checks = network, None, 0
    with progress.task("Learning", episodes) as advance:
        while (played := len(game.episodes)) < episodes:
            if settings.epsilon_decay is None:
                epsilon = 1 - played / episodes / _EXPLORING_SHARE
                learner.rate = settings.learning_rate * np.interp(played / episodes, *_RATES)
            else:
                epsilon = settings.epsilon_decay**learner.updates
            learner.remember(game.play(network, max(epsilon, settings.epsilon_min)))
            ended = len(game.episodes) - played
            if ended < settings.environments or ended > 1:  # as the paper: not after a last step
                learner.replay()
            advance(ended)
            if len(game.episodes) * _CHECKS >= (checks + 1) * episodes:
                checks += 1
                found = game.greedy(network)
                if best is None or not best.reached or (found and found.rank <= best.rank):
                    kept, best = network.copy(), found
    return Learning(game.description, kept, learner.updates, best, game.episodes[:episodes])
