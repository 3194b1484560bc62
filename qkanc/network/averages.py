"""Categories that were never learnt, which are predicted as the average over the training rows."""

from dataclasses import dataclass
from math import inf

import numpy as np

from qkanc.network.network import Input, Network
from qkanc.network.reshaping import with_inputs
from qkanc.network.scaling import Scaling


class OpenClass(Input):
    """A class with two indices after its categories': an empty cell's, and an unknown one's."""

    @property
    def size(self) -> int:
        return len(self.categories) + 2

    @property
    def unknown(self) -> float:
        return self.size  # clamped to the last index, so that kernels notice the row

    @property
    def indexing(self) -> Scaling:
        return Scaling("minmax", (self.size - 2.0, -inf, self.size - 1.0, 0.0, 1.0))


@dataclass(frozen=True, eq=False)
class Averaged:
    """A network and its points as predictions use them. The edges are in the trained order.

    `derived` says, for each class input, which of its indices hold the average.
    """

    network: Network
    points: np.ndarray
    derived: dict[int, np.ndarray]


def with_averages(network: Network, points: np.ndarray, trust_shares: bool = True) -> Averaged:
    """Add to each class's curves the mean of their points, weighted by the training rows.

    With `trust_shares`, a category that no training row has gets that mean too.
    """
    inputs, shares, derived = list(network.inputs), {}, {}
    for at, each in enumerate(network.inputs):
        if each.categories:
            inputs[at] = OpenClass(**vars(each))
            shares[at] = np.array(each.shares or np.arange(each.size) == each.fill, float)
            derived[at] = np.ones(inputs[at].size, bool)
            derived[at][: each.size] = (shares[at] == 0) & (trust_shares and bool(each.shares))
    if not derived:
        return Averaged(network, points, derived)
    opened = with_inputs(network, inputs)
    found, wiring = np.empty(opened.wiring.size), network.wiring
    for (_, edge, old), (_, _, new) in zip(wiring.runs, opened.wiring.runs, strict=True):
        found[new[: len(old)]] = points[old]
        if not edge.layer and (at := network.channels[edge.source].input) in derived:
            found[new[derived[at]]] = shares[at] @ points[old]
    return Averaged(opened, found, derived)
