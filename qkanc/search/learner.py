"""Double Q-learning: a replay memory, a target network, the smooth L1 loss and Adam."""

from math import sqrt

import numpy as np

from qkanc.search.compiled import compiled
from qkanc.search.network import QNetwork
from qkanc.search.vocabulary import Ddqn

_DECAY, _SQUARE_DECAY = 0.9, 0.999


@compiled
def _adam(
    parameters: np.ndarray, gradient: np.ndarray, moments: np.ndarray, rate: float, floor: float
) -> None:
    means, squares = moments[0], moments[1]
    for index in range(len(parameters)):
        # The tiny term keeps an idle parameter's moments from decaying into slow subnormals.
        slope = gradient[index] + 1e-100
        means[index] = _DECAY * means[index] + (1 - _DECAY) * slope
        squares[index] = _SQUARE_DECAY * squares[index] + (1 - _SQUARE_DECAY) * slope * slope
        parameters[index] -= rate * means[index] / (np.sqrt(squares[index]) + floor)


class Learner:
    """A transition's discount is 0 where it ends an episode."""

    def __init__(self, network: QNetwork, settings: Ddqn, random: np.random.Generator) -> None:
        self.network, self.target = network, network.copy()
        self.settings, self.random = settings, random
        self.rate = settings.learning_rate
        self.stored = self.updates = 0
        self._moments = np.zeros((2, len(network.parameters)))
        self._memory: list[np.ndarray] = []

    def remember(self, *columns: np.ndarray) -> None:
        """Keep some transitions, given as the arguments of `update`."""
        capacity, count = self.settings.memory, len(columns[0])
        if not self._memory:
            self._memory = [np.empty((capacity, *each.shape[1:]), each.dtype) for each in columns]
        places = np.arange(self.stored, self.stored + count) % capacity
        for kept, column in zip(self._memory, columns, strict=True):
            kept[places] = column
        self.stored += count

    def replay(self) -> None:
        """Learn from one random batch, once there are enough transitions for it."""
        settings = self.settings
        if self.stored < settings.batch:
            return
        rows = self.random.integers(min(self.stored, settings.memory), size=settings.batch)
        batch = [kept.take(rows, axis=0) for kept in self._memory]
        if self.updates % settings.sync == 0:
            if settings.grid_updates and self.updates:
                self.network.regrid(batch[0])
            self.target.copy_from(self.network)
        self.update(*batch)

    def update(
        self,
        seen: np.ndarray,
        actions: np.ndarray,
        rewards: np.ndarray,
        discounts: np.ndarray,
        following: np.ndarray,
        legal: np.ndarray | None = None,
    ) -> None:
        network, rows = self.network, np.arange(len(actions))
        chosen = actions
        if network.ports.outputs > 1:
            hopes = network(following)
            chosen = (hopes if legal is None else np.where(legal, hopes, -np.inf)).argmax(axis=1)
        wanted = rewards + discounts * self.target(following)[rows, chosen]
        values = network.trace(seen)
        by_outputs = np.zeros(values[-1].shape)
        by_outputs[rows, actions] = (values[-1][rows, actions] - wanted).clip(-1, 1) / len(rows)
        network.differentiate(values, by_outputs)
        self.updates += 1
        correction = sqrt(1 - _SQUARE_DECAY**self.updates)
        rate = self.rate * correction / (1 - _DECAY**self.updates)
        _adam(network.parameters, network.gradient, self._moments, rate, 1e-8 * correction)
        network.refresh()
