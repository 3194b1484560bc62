"""Whether a BQM embeds on a chip, and how precise its biases must be. Needs no account."""

from dataclasses import asdict, dataclass
from typing import Any

import dimod
import numpy as np

from qkanc.solvers.dwave.declarations import Annealing
from qkanc.solvers.dwave.device import Device, model_device
from qkanc.solvers.dwave.embedding import Embedder
from qkanc.solvers.dwave.physical import Placement, lay_out

DEVICE_BITS = 5  # about the precision of a bias on a D-Wave chip, given its control errors
# Rounded biases are good enough if their optimum adds at most this share to the objective.
TOLERANCE = 0.05
_MOST_BITS, _READS = 16, 64


@dataclass(frozen=True)
class ChipFit:
    """How a BQM embeds on a full-size chip with no dead qubits.

    `precision_bits` is the number of bits needed to resolve the smallest coupling after embedding.
    `below_noise` is the share of couplings that are too small for the device to resolve.
    The last four fields are None if the BQM does not fit.
    """

    topology: str
    available_qubits: int
    fits: bool
    physical_qubits: int | None = None
    longest_chain: int | None = None
    precision_bits: float | None = None
    below_noise: float | None = None


def topology_fit(
    bqm: dimod.BinaryQuadraticModel, topology: str, chain_strength: float | None = None
) -> ChipFit:
    """Embed and scale the BQM just as `qpu` would."""
    device = model_device(topology)
    if not (chains := Embedder(device).embed(bqm)):
        return ChipFit(topology, len(device.qubits), fits=False)
    problem = lay_out([bqm], [Placement(chains, [1] * len(chains))], device, chain_strength)
    sizes = np.abs(problem.j if problem.j.any() else problem.h)
    sizes = sizes[sizes > 1e-12] if sizes.any() else np.ones(1)  # the rest is rounding error
    return ChipFit(
        topology,
        len(device.qubits),
        True,
        len(problem.qubits),
        max(map(len, chains)),
        float(1 + max(np.log2(device.j_range[1] / sizes.min()), 0)),
        float(np.mean(sizes < device.j_range[1] / 2 ** (DEVICE_BITS - 1))),
    )


def sufficient_bits(bqm: dimod.BinaryQuadraticModel, device: Device, best: float) -> int | None:
    """The fewest bits, with the sign, to which the biases round with the optimum still near `best`.

    Simulated annealing finds each optimum, so this is None if even the finest is beyond it.
    """
    from dwave.samplers import SimulatedAnnealingSampler

    spins = bqm.change_vartype(dimod.SPIN, inplace=False)
    h, (rows, columns, j), _, labels = spins.to_numpy_vectors(return_labels=True)
    shrunk = h * (device.j_range[1] / device.h_range[1])
    largest, enough = np.abs(np.append(shrunk, j)).max(initial=0.0), None
    for bits in range(_MOST_BITS, 1, -1) if largest else ():
        step = largest / (2 ** (bits - 1) - 1)
        rounded = dimod.BinaryQuadraticModel.from_numpy_vectors(
            np.round(h / step),
            (rows, columns, np.round(j / step)),
            0,
            dimod.SPIN,
            variable_order=labels,
        )
        optima = SimulatedAnnealingSampler().sample(rounded, num_reads=_READS, seed=0).lowest()
        if spins.energies(optima).mean() > best + TOLERANCE * abs(best):
            break
        enough = bits
    return enough


def topology_report(
    bqm: dimod.BinaryQuadraticModel,
    topology: str,
    chip: Annealing,
    window_variables: int,
    best: float | None = None,
) -> dict[str, Any]:
    """How the BQM embeds, and how stepwise windows would. `best` is its lowest known energy."""
    device = model_device(topology)
    tiles = Embedder(device).windows(window_variables, chip.side_by_side)
    windows = {
        "variables": len(tiles[0]),
        "side_by_side": len(tiles),
        "longest_chain": max(len(chain) for tile in tiles for chain in tile),
    }
    fit = asdict(topology_fit(bqm, topology, chip.chain_strength))
    bits = sufficient_bits(bqm, device, best) if fit["fits"] and best is not None else None
    return fit | {"sufficient_bits": bits, "device_bits": DEVICE_BITS, "windows": windows}
