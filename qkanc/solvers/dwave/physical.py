"""From BQMs and their embeddings to one Ising problem on qubits, and from its samples back."""

from collections.abc import Sequence
from dataclasses import dataclass

import dimod
import numpy as np

from qkanc.solvers.dwave.device import Chains, Device, Range
from qkanc.solvers.samples import samples_of

# The automatic chain strength is this × RMS coupling × √(mean degree), as in Ocean's uniform
# torque compensation, and at least the largest coupling.
TORQUE = 1.0


@dataclass(frozen=True, eq=False)
class Ising:
    """An Ising problem on physical qubits.

    `couplers` holds pairs of indices into `qubits`.
    """

    qubits: np.ndarray
    h: np.ndarray
    couplers: np.ndarray
    j: np.ndarray

    def to_bqm(self) -> dimod.BinaryQuadraticModel:
        """The same problem, with qubits for labels, and without the couplings of zero."""
        used = self.j != 0
        pairs = *self.couplers[used].T, self.j[used]
        return dimod.BinaryQuadraticModel.from_numpy_vectors(
            self.h, pairs, 0.0, dimod.SPIN, variable_order=self.qubits.tolist()
        )


@dataclass(frozen=True)
class Placement:
    """One BQM's embedding and gauge: a sign of -1 reverses that variable's spin."""

    chains: Chains
    signs: list[int]

    def flat(self) -> tuple[np.ndarray, np.ndarray]:
        """All the qubits, chain after chain, and each chain's length."""
        qubits = np.array([qubit for chain in self.chains for qubit in chain], dtype=np.int64)
        return qubits, np.array([len(chain) for chain in self.chains], dtype=np.int64)

    def spins(self, on: np.ndarray) -> dict[int, int]:
        """Each qubit's spin, where these variables are on."""
        return {
            qubit: sign if bit else -sign
            for chain, sign, bit in zip(self.chains, self.signs, on, strict=True)
            for qubit in chain
        }


def lay_out(
    bqms: Sequence[dimod.BinaryQuadraticModel],
    placements: Sequence[Placement],
    device: Device,
    chain_strength: float | None = None,
) -> Ising:
    """One physical problem for all the BQMs. Each is scaled by itself to fill the bias ranges.

    It lists every coupler between its qubits, even at j = 0, since those have noise too.
    """
    flats = [placement.flat() for placement in placements]
    qubits = np.concatenate([flat[0] for flat in flats])
    position = np.full(device.qubits.max() + 1, -1)
    position[qubits] = np.arange(len(qubits))
    couplers = position[device.couplers]
    couplers = couplers[(couplers[:, 0] >= 0) & (couplers[:, 1] >= 0)]
    lowest, highest = np.minimum(*couplers.T), np.maximum(*couplers.T)
    h, j = np.zeros(len(qubits)), np.zeros(len(couplers))
    start = 0
    for bqm, placement, (_, lengths) in zip(bqms, placements, flats, strict=True):
        stop = start + lengths.sum()
        inside = (lowest >= start) & (highest < stop)
        own = couplers[inside] - start
        fields, couplings = _spread(bqm, np.array(placement.signs), lengths, own, chain_strength)
        excess = _excess(fields, own, couplings, device) or 1.0
        h[start:stop], j[inside] = fields / excess, couplings / excess
        start = stop
    return Ising(qubits, np.clip(h, *device.h_range), couplers, np.clip(j, *device.j_range))


def _spread(
    bqm: dimod.BinaryQuadraticModel,
    signs: np.ndarray,
    lengths: np.ndarray,
    couplers: np.ndarray,
    chain_strength: float | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Split each bias evenly over its qubits or couplers, and set the couplings within chains."""
    spins = bqm.change_vartype(dimod.SPIN, inplace=False)
    linear, (rows, columns, biases), _ = spins.to_numpy_vectors(sort_labels=False)
    linear, biases = linear * signs, biases * signs[rows] * signs[columns]
    size = len(lengths)
    owner = np.repeat(np.arange(size), lengths)
    first, second = owner[couplers.T]
    pairs, pair_of, carriers = np.unique(
        _pair_keys(first, second, size), return_inverse=True, return_counts=True
    )
    totals = np.zeros(len(pairs))
    coupled = biases != 0
    totals[np.searchsorted(pairs, _pair_keys(rows, columns, size)[coupled])] = biases[coupled]
    couplings = (totals / carriers)[pair_of]

    largest = np.abs(biases).max(initial=0.0) or np.abs(linear).max(initial=0.0) or 1.0
    if chain_strength is None:
        pull = np.sqrt(2 * np.sum((biases / largest) ** 2) / size)
        chain_strength = max(TORQUE * pull, 1.0)
    couplings[first == second] = -chain_strength * largest
    return (linear / lengths)[owner], couplings


def _pair_keys(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
    return np.minimum(first, second).astype(np.int64) * size + np.maximum(first, second)


def _excess(h: np.ndarray, couplers: np.ndarray, j: np.ndarray, device: Device) -> float:
    """The largest ratio of a bias to its limit. Dividing by it brings all biases into range."""

    def ratio(values: np.ndarray, limits: Range) -> float:
        return max(values.min(initial=0.0) / limits[0], values.max(initial=0.0) / limits[1])

    # The device also limits sums over groups of a qubit's couplers. Any such sum lies between
    # the sum of the qubit's negative couplings and that of its positive ones.
    sums = [
        np.bincount(couplers.ravel(), np.repeat(part, 2)) * (1 + 1e-9)
        for part in (np.minimum(j, 0), np.maximum(j, 0))
    ]
    return max(
        ratio(h, device.h_range),
        ratio(j, device.j_range),
        ratio(np.concatenate(sums), device.coupling_sum_range),
    )


def read_back(
    bqms: Sequence[dimod.BinaryQuadraticModel],
    placements: Sequence[Placement],
    answer: dimod.SampleSet,
) -> list[dimod.SampleSet]:
    """Unembed by a majority vote in each chain, and compute energies on the original BQMs."""
    labels = np.fromiter(answer.variables, np.int64, len(answer.variables))
    column = np.zeros(labels.max() + 1, np.int64)
    column[labels] = np.arange(len(labels))
    results = []
    for bqm, placement in zip(bqms, placements, strict=True):
        qubits, lengths = placement.flat()
        starts = np.cumsum(lengths) - lengths
        spins = answer.record.sample[:, column[qubits]].astype(np.int32)
        votes = np.add.reduceat(spins, starts, axis=1)
        up = np.where(votes == 0, spins[:, starts], votes) * np.array(placement.signs) > 0
        broken, counts = (np.abs(votes) != lengths).mean(axis=1), answer.record.num_occurrences
        results.append(samples_of(bqm, up, num_occurrences=counts, chain_break_fraction=broken))
    return results
