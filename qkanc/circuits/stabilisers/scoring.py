"""How the beam on a map judges a state: which cuts it looks at, and what their entropy costs."""

import numpy as np

from qkanc.circuits.stabilisers.sweeps import Sweeps
from qkanc.circuits.task.device import Device

_MOST_SWEEPS = 24


def sweeps_over(device: Device, random: np.random.Generator) -> Sweeps:
    """Sweeps that spread out from qubits which are far apart, the outermost first."""
    distances = device.distances
    centres = [int(distances.sum(axis=1).argmax())]
    while len(centres) < min(device.qubits, _MOST_SWEEPS):
        centres.append(int(distances[centres].min(axis=0).argmax()))
    orders = []
    for centre in centres:
        # Among qubits that are equally far, go round from one side, so that the cuts stay short.
        ties = distances[random.integers(device.qubits)] + random.random(device.qubits)
        orders.append(np.lexsort((ties, distances[centre])).tolist())
    return Sweeps(device, orders)


class Scorer:
    """Plain scoring, with no learning: entropy, weighted most where few couplings cross a cut.

    A cost is a guess at the two-qubit gates that are left. It is a sum over cuts, so the beam has
    it for every move at once. A scorer whose `shortlist` is above 1 is then shown that many times
    the beam's width of the cheapest states, and its `rescored` chooses among them.
    """

    method = "entropy-guided beam"
    shortlist = 1

    def costs(self, sweeps: Sweeps) -> np.ndarray:
        """By cut, the cost of each entropy from 0 to `sweeps.sizes.max() + 1`. That of 0 is 0."""
        crossings = sweeps.crossings.clip(1)
        weights = sweeps.sizes / crossings**5.0
        weights *= len(sweeps.pairs) / (weights @ crossings)  # a move then counts for at most 1
        return weights[:, None] * np.arange(sweeps.sizes.max() + 2)

    def rescored(self, sweeps: Sweeps, states: np.ndarray, costs: np.ndarray) -> np.ndarray:
        """Better costs for these states, given their sums over cuts."""
        return costs
