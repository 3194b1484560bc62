"""A guide: a small network that sets what the beam on a map pays at each cut.

It sees one cut and one entropy at a time, so it serves any map and any size. It is tabulated
before a search, so the guided beam is as fast as the plain one.
"""

from dataclasses import dataclass

import numpy as np

from qkanc.circuits.learning.network import Design, Kan, Ports, QNetwork
from qkanc.circuits.stabilisers.scoring import Scorer
from qkanc.circuits.stabilisers.sweeps import INNER, LOOSE_INNER, LOOSE_OUTER, OUTER, Sweeps
from qkanc.circuits.vocabulary import Mlp
from qkanc.curves import BSpline

# An input x is seen as (x − half) / (x + half), from −1 to 1 however large the map is.
HALVES = {"crossings": 3.0, "detour": 0.5, "balance": 0.5, "entropy": 4.0, "slack": 1.5}
OUTPUTS = (
    *("weight", "neither", "smaller", "larger", "adds", "removes"),
    *("loose_smaller", "loose_larger", "reducible"),
)
PORTS = Ports(len(HALVES), len(OUTPUTS))
DESIGNS: dict[str, Design] = {"kan": Kan((), (BSpline(intervals=2, degree=2),)), "mlp": Mlp((12,))}
# The beam is far more sensitive to prices. At equal scales, training only learns to drown the
# noise of its own trials.
_SCALES = np.array([1.25, *[0.25] * (len(OUTPUTS) - 1)])
_LARGEST = 4.0  # output, so that no sum of costs can overflow


def seen(values: np.ndarray) -> np.ndarray:
    """Rows of inputs, as the network sees them."""
    halves = np.array(list(HALVES.values()))
    return (values - halves) / (values + halves)


def inputs_of(sweeps: Sweeps) -> np.ndarray:
    """By cut and by entropy up to `sweeps.sizes.max() + 1`, the inputs in the order of `HALVES`."""
    sizes, crossings = sweeps.sizes, sweeps.crossings.clip(1)
    entropies, fewest = np.arange(sizes.max() + 2), np.full(sizes.max() + 1, np.inf)
    np.minimum.at(fewest, sizes, crossings)
    fewest = np.minimum.accumulate(fewest[::-1])[::-1]  # across any cut that is as large
    own = crossings - 1, crossings / fewest[sizes] - 1, sizes / (sweeps.device.qubits - sizes)
    columns = *(each[:, None] for each in own), entropies, (sizes[:, None] - entropies).clip(0)
    return np.stack(np.broadcast_arrays(*columns), axis=-1)


@dataclass(frozen=True)
class Training:
    """How a guide was trained."""

    maps: tuple[str, ...]
    searches: int
    width: int
    seed: int


class Guide(Scorer):
    """Plain scoring, corrected by a network. If all its outputs are 0, nothing is changed."""

    def __init__(self, design: Design, training: Training) -> None:
        self.network, self.training = QNetwork(design, PORTS), training
        self.method = f"{'KAN' if isinstance(design, Kan) else 'MLP'}-guided beam"

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        return (self.network(rows) * _SCALES).clip(-_LARGEST, _LARGEST)

    def costs(self, sweeps: Sweeps) -> tuple[np.ndarray, np.ndarray]:
        plain, inputs = super().costs(sweeps)[0][:, 1:2], inputs_of(sweeps)
        outputs = self.outputs(seen(inputs.reshape(-1, PORTS.inputs)))
        outputs = outputs.reshape(*inputs.shape[:2], -1)
        weights = plain * np.exp(outputs[..., 0])  # of the bit that brings a cut to each entropy
        weights *= (plain.T @ sweeps.crossings).item() / max(sweeps.crossings @ weights[:, 1], 1e-9)
        prices = outputs[..., 1:] * weights[..., None]
        prices[..., LOOSE_INNER:] /= sweeps.crossings.clip(1)[:, None, None]
        is_larger = 2 * sweeps.sides.sum(axis=1) > sweeps.device.qubits
        for inner, outer in (INNER, OUTER), (LOOSE_INNER, LOOSE_OUTER):
            prices[is_larger, :, inner], prices[is_larger, :, outer] = (
                prices[is_larger, :, outer],
                prices[is_larger, :, inner],
            )
        return weights.cumsum(axis=1) - weights[:, :1], prices
