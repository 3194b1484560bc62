"""Double Q-learning: a replay memory, a target network, the smooth L1 loss and Adam."""

from math import sqrt
from typing import NamedTuple

import numpy as np

from qkanc.circuits.learning.network import QNetwork
from qkanc.circuits.numba_cache import jitted
from qkanc.circuits.vocabulary import Ddqn

_BARRED = np.array([-np.inf, 0.0])  # by legality; a branch here would be mispredicted
_DECAY, _SQUARE_DECAY = 0.9, 0.999
# With more parameters beyond the first layer, a pass costs more than finding the repeated rows.
_WORTH_SHARING = 1000


@jitted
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


class Transitions(NamedTuple):
    """A batch of transitions, from `seen` to `following`. A terminal one has a discount of 0."""

    seen: np.ndarray
    following: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    discounts: np.ndarray
    legal: np.ndarray | bool = True  # which actions may follow


@jitted
def _loss_slopes(
    rows: np.ndarray, memory: tuple, values: np.ndarray, later: np.ndarray, slopes: np.ndarray
) -> None:
    """Write to `slopes` the derivatives of the smooth L1 loss on the double Q-learning error.

    The network picks the next action, and the target network's `later` values it. `values` has the
    network's outputs for what was seen, then for what followed.
    """
    actions, rewards, discounts, legal = memory
    for index, row in enumerate(rows):
        best, highest = 0, -np.inf
        next_values, allowed = values[len(rows) + index], legal[row]
        for action in range(len(next_values)):
            q = next_values[action] + _BARRED[np.uint8(allowed[action])]
            best, highest = max(best, action * (q > highest)), max(highest, q)
        td_error = values[index, actions[row]] - rewards[row] - discounts[row] * later[index, best]
        slopes[index, actions[row]] = max(-1.0, min(td_error, 1.0)) / len(rows)


class Learner:
    """Trains a network on the transitions that it is given."""

    def __init__(self, network: QNetwork, settings: Ddqn, random: np.random.Generator) -> None:
        self.network, self.target = network, network.copy()
        self.settings, self.random = settings, random
        self.rate = settings.learning_rate
        self.stored = self.updates = 0
        self._moments = np.zeros((2, len(network.parameters)))
        deeper = sum(layer.size for layer in network.layers[1:])
        self._shares_work = bool(network.ports.categories) and deeper > _WORTH_SHARING
        size = settings.memory
        self._observations = np.empty(0)  # what was seen, and what followed
        legal = np.empty((size, network.ports.outputs), bool)
        self._memory = np.empty(size, np.int64), np.empty(size), np.empty(size), legal

    def remember(self, steps: Transitions) -> None:
        size, (count, width) = self.settings.memory, steps.seen.shape
        if not self.stored:
            self._observations = np.empty((2, size, width), steps.seen.dtype)
        start = self.stored % size
        wraps = start + count > size
        places = np.arange(start, start + count) % size if wraps else slice(start, start + count)
        for kept, column in zip((*self._observations, *self._memory), steps, strict=True):
            kept[places] = column
        self.stored += count

    def replay(self) -> None:
        """Learn from one random batch, once there are enough transitions for it."""
        settings = self.settings
        if self.stored < settings.batch:
            return
        held = min(self.stored, settings.memory)
        rows = (self.random.random(settings.batch) * held).astype(np.int64)
        if self.updates % settings.sync == 0:
            if settings.grid_updates and self.updates:
                self.network.regrid(self._observations[0, rows])
            self.target.copy_from(self.network)
        self.update(rows)

    def update(self, rows: np.ndarray) -> None:
        """One step of Adam, on these transitions in the memory."""
        network, count = self.network, len(rows)
        both = self._observations.take(rows, axis=1).reshape(2 * count, -1)
        if self._shares_work:
            self._differentiate_distinct(rows, both)
        else:
            self._differentiate(rows, both)
        self.updates += 1
        correction = sqrt(1 - _SQUARE_DECAY**self.updates)
        rate = self.rate * correction / (1 - _DECAY**self.updates)
        _adam(network.parameters, network.gradient, self._moments, rate, 1e-8 * correction)
        network.refresh()

    def _differentiate(self, rows: np.ndarray, both: np.ndarray) -> None:
        network, count = self.network, len(rows)
        later = self.target(both[count:])
        if network.ports.outputs > 1:
            trace = network.trace(both)
            values = trace[-1]
        else:  # there is no action to pick
            trace = network.trace(both[:count])
            values = np.vstack([trace[-1], later])
        slopes = np.zeros(later.shape)
        _loss_slopes(rows, self._memory, values, later, slopes)
        network.differentiate([nodes[:count] for nodes in trace], slopes)

    def _differentiate_distinct(self, rows: np.ndarray, both: np.ndarray) -> None:
        """The same gradient, from one pass for each circuit, however often the batch has it."""
        keys = both @ np.cumprod(np.full(both.shape[1], 0x9E3779B97F4A7C15, np.uint64))
        (seen, of_seen), (following, of_following) = (
            (observed[first], places)
            for observed, own in zip(np.split(both, 2), np.split(keys, 2), strict=True)
            for _, first, places in [np.unique(own, return_index=True, return_inverse=True)]
        )
        trace, later = self.network.trace(seen), self.target(following)[of_following]
        values = np.vstack([trace[-1][of_seen], self.network(following)[of_following]])
        slopes, summed = np.zeros(later.shape), np.zeros(trace[-1].shape)
        _loss_slopes(rows, self._memory, values, later, slopes)
        np.add.at(summed, (of_seen, self._memory[0][rows]), slopes.sum(axis=1))
        self.network.differentiate(trace, summed)
