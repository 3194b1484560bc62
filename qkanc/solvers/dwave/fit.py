"""Whether a BQM fits a chip, and how finely the chip would have to hold it. Needs no account."""

from dataclasses import asdict, dataclass
from typing import Any

import dimod
import numpy as np

from qkanc.solvers.dwave.declarations import Annealing
from qkanc.solvers.dwave.device import model_device
from qkanc.solvers.dwave.embedding import Embedder
from qkanc.solvers.dwave.physical import Placement, lay_out

DEVICE_BITS = 5  # about what D-Wave's control errors leave of a bias


@dataclass(frozen=True)
class ChipFit:
    """A BQM on a full-size chip with no dead qubits. The last four are None if it does not fit.

    `precision_bits` spans the coupler range and the smallest coupling of the BQM, once that is
    shared among its couplers. `below_noise` is the share of couplers under the device's resolution.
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
    """The BQM's fit, and that of the windows which the stepwise strategy would send."""
    tiles = Embedder(model_device(topology)).windows(
        min(window_variables, chip.window), chip.side_by_side
    )
    windows = {
        "variables": len(tiles[0]),
        "side_by_side": len(tiles),
        "longest_chain": max(len(chain) for tile in tiles for chain in tile),
    }
    fit = asdict(topology_fit(bqm, topology, chip.chain_strength))
    return fit | {"device_bits": DEVICE_BITS, "windows": windows}
