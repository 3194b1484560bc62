"""Whether a BQM embeds on a chip, and how precise its biases must be. Needs no account."""

from dataclasses import asdict, dataclass
from typing import Any

import dimod
import numpy as np

from qkanc.solvers.dwave.declarations import Annealing
from qkanc.solvers.dwave.device import model_device
from qkanc.solvers.dwave.embedding import Embedder
from qkanc.solvers.dwave.physical import Placement, lay_out

DEVICE_BITS = 5  # about the precision of a bias on a D-Wave chip, given its control errors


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


def topology_report(
    bqm: dimod.BinaryQuadraticModel, topology: str, chip: Annealing, window_variables: int
) -> dict[str, Any]:
    """How the BQM embeds, and how the stepwise strategy's windows would."""
    tiles = Embedder(model_device(topology)).windows(window_variables, chip.side_by_side)
    windows = {
        "variables": len(tiles[0]),
        "side_by_side": len(tiles),
        "longest_chain": max(len(chain) for tile in tiles for chain in tile),
    }
    fit = asdict(topology_fit(bqm, topology, chip.chain_strength))
    return fit | {"device_bits": DEVICE_BITS, "windows": windows}
