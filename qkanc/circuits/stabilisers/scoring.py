"""How the beam on a map judges a state: which cuts it looks at, and what their entropy costs."""

from itertools import permutations

import numpy as np

from qkanc.circuits.stabilisers.sweeps import SIGNS, Sweeps
from qkanc.circuits.task.cuts import cut_weights
from qkanc.circuits.task.device import Device

_CORNERS, _CENTRES, _MOST_SWEEPS = 4, 24, 16


def sweeps_over(device: Device, random: np.random.Generator) -> Sweeps:
    """Sweeps from corner to corner, and outwards from single qubits: those with the shortest cuts.

    On a grid the first kind goes by rows and by columns. Every gate crosses just one such straight
    cut, so their entropies add up to a lower bound on the gates.
    """
    distances, qubits = device.distances, device.qubits
    remoteness = distances.sum(axis=1)
    outermost = np.argsort(-remoteness, kind="stable").tolist()
    corners = [q for q in outermost if (remoteness[device.neighbours[q]] <= remoteness[q]).all()]
    orders = [
        np.lexsort((random.random(qubits), start + end, start - end))
        for start, end in permutations(distances[_far_apart(device, corners, _CORNERS)], 2)
    ]
    for centre in _far_apart(device, outermost, _CENTRES):
        # Among qubits that are equally far, go round from one side, so that the cuts stay short.
        ties = distances[random.integers(qubits)] + random.random(qubits)
        orders.append(np.lexsort((ties, distances[centre])))
    steps = np.argsort(orders, axis=1)[:, np.array(device.pairs, np.int64).reshape(-1, 2)]
    crossings = np.abs(steps[..., 0] - steps[..., 1]).sum(axis=1)
    shortest = np.argsort(crossings, kind="stable")[:_MOST_SWEEPS]
    return Sweeps(device, [orders[index].tolist() for index in shortest])


def _far_apart(device: Device, qubits: list[int], count: int) -> list[int]:
    """The first of these qubits, and then each time the farthest from those chosen."""
    chosen = qubits[:1]
    while len(chosen) < min(len(qubits), count):
        chosen.append(qubits[device.distances[chosen][:, qubits].min(axis=0).argmax()])
    return chosen


class Scorer:
    """Plain scoring, with no learning: entropy, weighted most where few couplings cross a cut.

    A cost is a guess at the two-qubit gates that are left. It is a sum over cuts, so the beam has
    it for every move at once.
    """

    method = "entropy-guided beam"

    def costs(self, sweeps: Sweeps) -> tuple[np.ndarray, np.ndarray]:
        """By cut and by entropy up to `sweeps.sizes.max() + 1`: its cost, and each sign's price.

        An entropy of 0 costs nothing.
        """
        weights = cut_weights(sweeps.sizes, sweeps.crossings, len(sweeps.pairs))
        costs = weights[:, None] * np.arange(sweeps.sizes.max() + 2)
        return costs, np.zeros((*costs.shape, SIGNS))
